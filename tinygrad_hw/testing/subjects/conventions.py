"""The names that people give to the parts of hand-written backprop."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

FORWARD = re.compile(r"_*(forwards?|feed_?forward|fprop|fwd)(_pass|_prop\w*|_step|_fn)?")

# Methods that hold gradient code: those that take the result's gradient, and those that may give a slope.
BACKWARD = re.compile(r"_*(backwards?|back_?prop\w*|bprop|bwd|(def)?(vjp|jvp))(_pass|_prop\w*|_step|_fn)?_*")
DERIVATIVE = re.compile(r"_*(grad|gradient|deriv|derivative|prime)(_fn)?")

# Parameters.
GRADIENT = re.compile(
    r"_?(g|g_?(y|z|out\w*)|d_?([a-z]\d?|al|out\w*|next\w*|values|scores|loss)|d_?[a-z]_?d_?\w+|err|dout\w*"
    r"|\w*(grad|delta|error|upstream|cotangent|adjoint)\w*|\w+_(diff|bar)|[a-z]bar)",
    re.IGNORECASE,
)
INPUT = re.compile(r"x|z|inputs?", re.IGNORECASE)
RESULT = re.compile(r"out|outputs?|result|ans|y")
CACHE = re.compile(r"\w*caches?|ctx|context|memory|saved|residuals")
RATE = re.compile(r"lr|eta|l(earn(ing)?)?_?rate|step_size")
# As attributes, `alpha` and `rate` often mean other things.
RATE_ARGUMENT = re.compile(rf"{RATE.pattern}|alpha|rate")
WEIGHT = re.compile(r"_?([wu][a-z]{0,2}|b[a-z]?|weights?|bias(es)?|kernels?|gamma|beta)(_\w+|\d+)?", re.I)
MOMENTUM = re.compile(r"momentum|beta_?1?|mu|rho")
TARGET = re.compile(r"targets?|labels?|mask|(y|t)_?(true|target|onehot|one_hot)|truth", re.IGNORECASE)
LOSS = re.compile(r"loss|cost|mse|entropy|pred|logit|score|prob|hat", re.IGNORECASE)

_MARKS = re.compile(r"grad(ient)?s?|nabla|(?<![a-z])dl_?d")
_PREFIX = re.compile(r"(?<![a-z])[dg]_?(?=[a-z]\w*(\.\d+)*$)")
_FILLERS = re.compile(r"param(eter)?s?|data|values?|[\W_]")


def _stem(text: str) -> str:
    return _FILLERS.sub("", re.sub(r"bias(es)?", "b", re.sub(r"weights?", "w", text)))


def names_gradient_of(gradient: Sequence[Any], value: Sequence[Any]) -> bool:
    """Whether one path names the other's gradient, as `dW` or `grads["W"]` does `W`'s."""
    marked, plain = (".".join(map(str, path)).lower() for path in (gradient, value))
    unmarked = _MARKS.sub("", marked)
    spellings = {unmarked, _PREFIX.sub("", unmarked)} - {marked}
    return not _MARKS.search(plain) and _stem(plain) in map(_stem, spellings)
