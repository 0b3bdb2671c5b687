"""A plain NumPy forward function and its hand-written backward, made into a primitive to be checked."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .. import tree
from ..drawing.labels import counted
from ..primitive import Primitive
from ..tensor import Tensor
from .recording import promoted
from .subject import Subject
from .variables import holds_floats, numpy_draws_repeated, spells_array

_GRADIENT_NAMES = ("g", "grad", "dout", "dy", "grad_out", "grad_output", "upstream")
_RESULT_NAMES = ("out", "output", "result", "y")


def positional_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Those that a call must fill, and `*args`."""
    with suppress(ValueError):  # Some built-in functions have no signature.
        parameters = inspect.signature(function).parameters.values()
        return [p for p in parameters if p.kind < p.KEYWORD_ONLY and p.default is p.empty]
    return []


def _form(forward: Callable[..., Any], backward: Callable[..., Any], count: int, result: Any) -> list[Any]:
    """What to pass for each of `backward`'s parameters: "g", "out", "cache", or an input's position."""
    parameters, inputs = positional_parameters(backward), list(range(count))
    names = [p.name for p in parameters if p.kind is not p.VAR_POSITIONAL]
    own = [p.name for p in positional_parameters(forward)][:count]
    if len(names) < len(parameters):
        return [*["g", "out"][: len(names) or 1], *inputs]
    others = [name for name in names if name not in own]
    if len(names) == 2 and len(others) == 2 and isinstance(result, tuple) and len(result) == 2:
        return ["cache", "g"] if names[0] in ("cache", "ctx") else ["g", "cache"]
    named = len(names) - len(others)
    if named and len(others) <= 2 and (named == count or (len(others) == 1 and others[0] in _GRADIENT_NAMES)):
        roles = iter(["out", "g"] if len(others) == 2 and others[0] in _RESULT_NAMES else ["g", "out"])
        return [own.index(name) if name in own else next(roles) for name in names]
    if (
        len(others) == 2 == len(names)
        and names[1] in _RESULT_NAMES
        and (count == 1 or names[0] in _GRADIENT_NAMES)
    ):
        return ["g", "out"]
    if len(names) == count + 1 and names[-1] in _GRADIENT_NAMES and names[0] not in _GRADIENT_NAMES:
        return [*inputs, "g"]
    if 0 <= len(names) - count <= 2:
        return [*["g", "out"][: len(names) - count], *inputs]
    raise TypeError(
        f"backward takes {len(names)} arguments, and the forward function was given {count}. Write it as "
        "backward(g, *inputs), backward(g, out, *inputs), or backward(g, cache) after `return out, cache`."
    )


def _as_arrays(value: Any) -> Any:
    if isinstance(value, Tensor | np.ndarray) or spells_array(value):
        return promoted(value.numpy() if isinstance(value, Tensor) else np.array(value))
    items = tree.children(value)
    return value if items is None else tree.rebuild(value, [_as_arrays(item) for _, item in items])


class _Pair:
    """The forward function and the rule of a primitive whose operands are the leaves of the inputs."""

    def __init__(self, forward: Callable[..., Any], backward: Callable[..., Any], inputs: tuple[Any, ...]):
        self.forward, self.backward, self.inputs = forward, backward, inputs
        self.leaves = tree.leaves(inputs)
        result = self._run(copy.deepcopy(inputs))
        self.form = _form(forward, backward, len(inputs), result)
        if "g" not in self.form and (isinstance(result, tuple) or np.size(result) != 1):
            raise TypeError("backward must take the result's gradient first, unless the result is one number")

    def _arguments(self, operands: Sequence[Any]) -> Any:
        """The inputs with the operands' values. A leaf that is no array or float stays as it was."""
        values = [
            x if isinstance(leaf, np.ndarray) else x[()] if holds_floats(leaf) else leaf
            for x, leaf in zip(operands, self.leaves, strict=True)
        ]
        return tree.replace(self.inputs, object, values)

    def _run(self, arguments: Sequence[Any]) -> Any:
        with numpy_draws_repeated():
            return self.forward(*arguments)

    def evaluate(self, *operands: Any) -> Any:
        result = self._run(self._arguments(operands))
        return result[0] if "cache" in self.form else result

    def _backward(self, g: Any, out: Any, arguments: Sequence[Any]) -> list[Any]:
        known: dict[Any, Any] = {"g": g, "out": out, **dict(enumerate(arguments))}
        if "cache" in self.form:
            known["cache"] = self._run(arguments)[1]
        with numpy_draws_repeated():
            returned = self.backward(*(known[role] for role in self.form))
        is_one = not isinstance(returned, tuple | list) or (spells_array(returned) and len(self.inputs) == 1)
        return [returned] if is_one else list(returned)

    def _answered(self, count: int) -> list[int]:
        """Which inputs so many gradients are for: all, those with floats, or those with floating arrays."""
        kinds: list[Callable[[Any], bool]] = [
            lambda x: True,
            holds_floats,
            lambda x: holds_floats(x) and isinstance(x, np.ndarray),
        ]
        choices = [[i for i, x in enumerate(self.inputs) if any(map(kind, tree.leaves(x)))] for kind in kinds]
        if answered := next((choice for choice in choices if len(choice) == count), None):
            return answered
        raise ValueError(
            f"backward returned {counted(count, 'gradient')} for {counted(len(choices[1]), 'floating input')}"
            ". Return one for each, or fix an input that needs none with functools.partial."
        )

    def _gradients(self, g: Any, out: Any, arguments: Sequence[Any]) -> list[Any]:
        """One for each leaf."""
        parts = self._backward(g, out, arguments)
        if len(self.inputs) == 1 and isinstance(self.inputs[0], tuple | list):
            parts = [parts]
        given = dict(zip(self._answered(len(parts)), parts, strict=True))
        return [part for i, x in enumerate(self.inputs) for _, part in tree.pairs(x, given.get(i))]

    def rule(self, g: Any, out: Any, *operands: Any) -> Any:
        parts = self._gradients(g, out, self._arguments(operands))
        parts = [x if x is None or "g" in self.form else g.reshape(()) * np.asarray(x) for x in parts]
        return parts if len(parts) > 1 else parts[0]

    def varying(self) -> list[bool]:
        """Which leaves to check. A Python float that gets no gradient is a setting, such as a rate."""
        is_setting = [type(leaf) is float for leaf in self.leaves]
        if any(is_setting) and any(
            isinstance(leaf, np.ndarray) and holds_floats(leaf) for leaf in self.leaves
        ):
            with suppress(Exception):  # The check itself reports a backward that fails.
                out = self.evaluate(*(np.array(x) if holds_floats(x) else copy.copy(x) for x in self.leaves))
                parts = self._gradients(tree.map_leaves(np.ones_like, out), out, copy.deepcopy(self.inputs))
                return [
                    holds_floats(leaf) and not (setting and part is None)
                    for leaf, setting, part in zip(self.leaves, is_setting, parts, strict=True)
                ]
        return list(map(holds_floats, self.leaves))


def handwritten_subject(
    forward: Callable[..., Any], backward: Callable[..., Any], inputs: Sequence[Any]
) -> Subject:
    if not callable(backward):
        raise TypeError(f"backward must be a function, not {backward!r}")
    pair = _Pair(forward, backward, tuple(map(_as_arrays, inputs)))
    op = Primitive(pair.evaluate, pair.rule, name=getattr(forward, "__name__", "forward"))
    operands = [Tensor(x) if isinstance(x, np.ndarray) or holds_floats(x) else 0 for x in pair.leaves]
    variables = {
        f"input {i}": x for i, (x, varies) in enumerate(zip(operands, pair.varying(), strict=True))
        if varies and isinstance(x, Tensor)
    }  # fmt: skip
    return Subject(lambda: op(*operands), variables)
