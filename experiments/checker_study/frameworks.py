"""Faults planted in custom rules of PyTorch and JAX, for our checker and for each framework's own."""

from __future__ import annotations

import functools
import importlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_hw.testing import GradientError, InconclusiveError, check_gradients

from .peers import raises

Function = Callable[..., Any]


class Rule(NamedTuple):
    """A function of two matrices or of a matrix and a row. Both halves first take `torch` or `jax.numpy`."""

    shapes: tuple[tuple[int, ...], ...]
    forward: Function
    backward: Function


def _swish_backward(xp: Any, g: Any, x: Any, beta: Any) -> Any:
    gate = 1 / (1 + xp.exp(-beta * x))
    slope = gate * (1 - gate)
    return g * (gate + beta * x * slope), (g * x * x * slope).sum(0)


def _root_mean_square(xp: Any, x: Any) -> Any:
    return xp.sqrt((x * x).mean(-1)[:, None] + 1e-6)


def _rms_norm_backward(xp: Any, g: Any, x: Any, weight: Any) -> Any:
    size = _root_mean_square(xp, x)
    unit, scaled = x / size, g * weight
    return (scaled - unit * (scaled * unit).mean(-1)[:, None]) / size, (g * unit).sum(0)


def _log_cosh_backward(xp: Any, g: Any, x: Any, target: Any) -> Any:
    slope = g * xp.tanh(x - target) / 16
    return slope, -slope


RULES = {
    "linear": Rule(((4, 4), (4, 4)), lambda xp, x, w: x @ w.T, lambda xp, g, x, w: (g @ w, g.T @ x)),
    "swish": Rule(((4, 4), (4,)), lambda xp, x, beta: x / (1 + xp.exp(-beta * x)), _swish_backward),
    "rms_norm": Rule(((4, 4), (4,)), lambda xp, x, w: x / _root_mean_square(xp, x) * w, _rms_norm_backward),
    "log_cosh": Rule(((4, 4), (4, 4)), lambda xp, x, y: xp.log(xp.cosh(x - y)).mean(), _log_cosh_backward),
}

SECOND_ORDER = "second order"
FAULTS = (
    "sign",
    "factor of 1.001",
    "swapped results",
    "no broadcast sum",
    "part of the domain",
    SECOND_ORDER,
)


def _applies(fault: str, rule: Rule) -> bool:
    broadcasts = rule.shapes[0] != rule.shapes[1]
    return {"swapped results": not broadcasts, "no broadcast sum": broadcasts}.get(fault, True)


def _backward(framework: Framework, rule: Rule, fault: str | None, g: Any, x: Any, y: Any) -> Any:
    xp = framework.namespace
    dx, dy = rule.backward(xp, g, framework.detach(x) if fault == SECOND_ORDER else x, y)
    match fault:
        case "sign":
            return dx, -dy
        case "factor of 1.001":
            return 1.001 * dx, dy
        case "swapped results":
            return dy, dx
        case "no broadcast sum":  # Only the first row counts.
            return dx, rule.backward(xp, g[:1], x[:1], y)[1]
        case "part of the domain":
            return xp.where(x == x.min(), 0, dx), dy
    return dx, dy


class PyTorch:
    """Rules as an `autograd.Function`, beside `gradcheck` and `gradgradcheck`."""

    def __init__(self) -> None:
        self.namespace: Any = importlib.import_module("torch")
        self.detach = self.namespace.detach

    def attach(self, name: str, forward: Function, backward: Function) -> Any:
        def saving(context: Any, *inputs: Any) -> Any:
            context.save_for_backward(*inputs)
            return forward(*inputs)

        methods = {"forward": saving, "backward": lambda context, g: backward(g, *context.saved_tensors)}
        base = self.namespace.autograd.Function
        return type(base)(name, (base,), {key: staticmethod(x) for key, x in methods.items()}).apply

    def check(self, function: Function, inputs: Sequence[Any], order: int) -> None:
        tensors = [self.namespace.tensor(x, requires_grad=True) for x in inputs]
        self.namespace.autograd.gradcheck(function, tensors)
        if order == 2:
            self.namespace.manual_seed(0)
            self.namespace.autograd.gradgradcheck(function, tensors)

    def in_float32(self, x: Any) -> Any:
        return x.float()


class Jax:
    """Rules as a `custom_vjp`, beside `check_grads`."""

    def __init__(self) -> None:
        self.jax: Any = importlib.import_module("jax")
        self.namespace, self.detach = self.jax.numpy, self.jax.lax.stop_gradient

    def attach(self, name: str, forward: Function, backward: Function) -> Any:
        def named(x: Any, y: Any) -> Any:
            return forward(x, y)

        named.__name__ = named.__qualname__ = name
        function = self.jax.custom_vjp(named)
        function.defvjp(lambda x, y: (function(x, y), (x, y)), lambda saved, g: backward(g, *saved))
        return function

    def check(self, function: Function, inputs: Sequence[Any], order: int) -> None:
        with self.jax.enable_x64(True):
            arrays = tuple(map(self.namespace.asarray, inputs))
            importlib.import_module("jax.test_util").check_grads(function, arrays, order, modes=["rev"])

    def in_float32(self, x: Any) -> Any:
        return x.astype("float32")


Framework = PyTorch | Jax
FRAMEWORKS: dict[str, type[Framework]] = {"PyTorch": PyTorch, "JAX": Jax}


def _planted(framework: Framework, name: str, fault: str | None, is_narrow: bool) -> Any:
    """If `is_narrow`, the forward half computes in float32 whatever it is given, as many kernels do."""
    rule, xp = RULES[name], framework.namespace

    def forward(x: Any, y: Any) -> Any:
        if not is_narrow:
            return rule.forward(xp, x, y)
        return xp.asarray(rule.forward(xp, framework.in_float32(x), framework.in_float32(y)), dtype=x.dtype)

    return framework.attach(name, forward, functools.partial(_backward, framework, rule, fault))


def _verdict(function: Function, inputs: Sequence[Any], order: int) -> str:
    """The rule that was blamed, or else "right" or "undecided"."""
    try:
        check_gradients(function, *inputs, order=order)
    except InconclusiveError:
        return "undecided"
    except GradientError as error:
        return str(error.primitive)
    return "right"


def _cases(name: str) -> Iterator[tuple[str, str | None, int, bool]]:
    """The row of the table, the fault, the order to check to, and whether the rule computes in float32."""
    for fault in FAULTS:
        if _applies(fault, RULES[name]):
            yield fault, fault, 2 if fault == SECOND_ORDER else 1, False
    yield "factor of 1.001, in float32", "factor of 1.001", 1, True
    yield "true rule, failed", None, 2, False
    yield "true rule in float32, failed", None, 1, True


def tally(
    framework: Framework, names: Sequence[str] = tuple(RULES), seed: int = 0
) -> dict[str, Counter[str]]:
    """For each kind of fault, the "cases", and how many of them "ours" and "theirs" fail."""
    rng, rows = np.random.default_rng(seed), dict[str, Counter[str]]()
    for name in names:
        inputs = [rng.standard_normal(shape) for shape in RULES[name].shapes]
        for row, fault, order, is_narrow in _cases(name):
            function = _planted(framework, name, fault, is_narrow)
            verdict = _verdict(function, inputs, order)
            counts = rows.setdefault(row, Counter())
            counts["cases"] += 1
            counts["ours"] += verdict == name if fault else verdict != "right"
            counts["theirs"] += raises(functools.partial(framework.check, function, inputs, order))
    return rows
