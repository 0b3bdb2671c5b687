"""Tracing code that may never run: a branch of a `cond`, or the body of a `while_loop`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ..core.graph import Array, no_grad, state, switched
from ..core.inspector import Inspector
from ..core.internals import stored_array, value_of
from ..core.primitive import Primitive
from ..core.shapes import abstract, infer, is_abstract
from ..core.tensor import Tensor
from ..core.trace import active_traces
from ..ops import zeros_like
from .composite import Composite
from .residuals import original
from .subgraph import Subgraph, Subtrace


class _NeedsValues(BaseException):
    """Shapes alone will not do. The function's own `except Exception` lets it pass."""


class _ReplacesGrad(BaseException):
    """Its arguments are the tensors to which the function gives another `.grad`."""


class _Evaluator(Inspector):
    """Gives each op a result, without failing on the data and without running a loop, which might not end."""

    def __init__(self) -> None:
        self.on_shapes = True  # It computes only constants, which a cache may keep. Or else all that it can.
        self.inputs: dict[int, Array] = {}  # By id, which holding them keeps their own.

    def add_input(self, array: Array) -> None:
        self.inputs[id(array)] = array

    @np.errstate(all="ignore")
    def forward(self, primitive: Primitive, values: Sequence[Any], settings: dict[str, Any]) -> Any:
        if isinstance(primitive, Composite) and primitive.shape is None:  # Its parts come back here.
            return tuple(abstract(np.shape(x), np.result_type(x)) for x in primitive.forward(*values))
        is_opaque = not (primitive.builtin or primitive.shape or primitive.elementwise)
        if is_opaque and self.on_shapes:
            raise _NeedsValues
        with switched("inspector", None):
            with suppress(Exception):  # If the shapes are at fault, inferring raises it again.
                if self._computes(primitive, values):
                    return primitive.evaluate(values, settings)
            with suppress(Exception):
                return infer(primitive, values, settings)
            return infer(primitive, list(map(_harmless, values)), settings)

    def _computes(self, primitive: Primitive, values: Sequence[Any]) -> bool:
        arrays = [x for x in values if isinstance(x, np.ndarray)]
        if primitive.builtin and primitive.elementwise and arrays and all(map(_is_random_state, arrays)):
            return True  # `vmap` reads how far a case moves it.
        if primitive.subgraphs or any(map(is_abstract, arrays)):
            return False
        return not self.on_shapes or (primitive.builtin and self.inputs.keys().isdisjoint(map(id, arrays)))


def _harmless(x: Any) -> Any:
    """An op with no shape rule has to be run. Few fail on ones, or on identity matrices."""
    if not isinstance(x, np.ndarray):
        return x
    return np.broadcast_to(np.eye(*x.shape[-2:]) if x.ndim > 1 else 1, x.shape).astype(x.dtype)


def _is_random_state(x: Any) -> bool:
    return bool(x.dtype == np.uint64 and not x.ndim)


class SpeculativeTrace(Subtrace):
    """A trace in which nothing fails for its values, and in which `.grad` is state like any other."""

    has_true_values = False

    def __init__(self, evaluator: _Evaluator, title: str) -> None:
        super().__init__(title)
        self.evaluator = evaluator
        self._outer_grads: dict[Tensor, Tensor | None] = {}
        self._own_grads: dict[Tensor, Tensor | None] = {}  # The copies of those that the function is given.

    def evaluate(self, primitive: Primitive, values: list[Any], settings: dict[str, Any]) -> Any:
        with switched("inspector", self.evaluator):
            return super().evaluate(primitive, values, settings)

    def add_capture(self, tensor: Tensor) -> None:
        super().add_capture(tensor)
        self.evaluator.add_input(stored_array(self.shadow(tensor)))

    def read_value(self, tensor: Tensor, action: str) -> None:
        super().read_value(tensor, action)
        if is_abstract(value_of(tensor)):
            if self.evaluator.on_shapes:
                raise _NeedsValues
            raise TypeError(
                f"{action} is impossible inside {self.title}, where this value is not known yet. "
                "Return the tensor, or look at it with tg.callback."
            )

    def write_grad(self, tensor: Tensor) -> None:
        self.capture(tensor)
        if tensor not in self.captures or tensor in self._outer_grads:
            return
        if not self.captures[tensor].was_leaf:
            raise RuntimeError(
                f"a backward pass inside {self.title} cannot reach a tensor that was computed outside it. "
                f"Call backward() before the {self.title}, or compute the loss inside."
            )
        with self.outside():
            self._outer_grads[tensor] = grad = tensor.grad
        tensor.grad = grad
        self._own_grads[tensor] = tensor.grad

    def check_flags(self) -> None:
        """Unlike a value, `requires_grad` cannot depend on the data."""
        for tensor, capture in list(self.captures.items()):
            if capture.was_leaf and tensor.is_leaf and tensor.requires_grad != capture.node.requires_grad:
                raise RuntimeError(
                    f"requires_grad cannot be set inside {self.title} on a tensor from outside; set it before"
                )

    def store_grads(self, renewed: set[Tensor]) -> None:
        """Write each changed `.grad` to the one outside. There, zeros stand for None."""
        replaced = [x for x, own in self._own_grads.items() if x.grad is not own and x not in renewed]
        if replaced:
            raise _ReplacesGrad(*replaced)
        for tensor, outer in self._outer_grads.items():
            new = tensor.grad
            if outer is not None and (new is None or original(new.node) is not original(outer.node)):
                with no_grad():
                    outer.copy_(0 if new is None else new)


def trace_speculatively(
    title: str, functions: Sequence[Callable[..., Any]], arguments: tuple[Tensor, ...] = ()
) -> list[Subgraph]:
    """Trace each function, on shapes alone if that will do. The arguments are only examples."""
    enclosing = next((trace for trace in active_traces() if isinstance(trace, SpeculativeTrace)), None)
    evaluator = enclosing.evaluator if enclosing else _Evaluator()
    for argument in arguments:
        evaluator.add_input(value_of(argument))
    renewed: set[Tensor] = set()

    def call(function: Callable[..., Any], *given: Any) -> Any:
        result = function(*given)
        assert isinstance(state.trace, SpeculativeTrace)
        state.trace.check_flags()
        state.trace.store_grads(renewed)
        return result

    examples, kind = bool(arguments), partial(SpeculativeTrace, evaluator)
    while True:
        try:
            return [Subgraph(title, partial(call, each), arguments, examples, kind) for each in functions]
        except _NeedsValues:
            if enclosing:
                raise
            evaluator.on_shapes = False
        except _ReplacesGrad as signal:
            renewed.update(signal.args)
            for tensor in signal.args:  # A `.grad` that nobody else holds can be overwritten.
                tensor.grad = zeros_like(tensor) if tensor.grad is None else tensor.grad.copy()
