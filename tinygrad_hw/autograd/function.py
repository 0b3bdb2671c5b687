"""An op written as a class with a `forward` and a `backward`. Each call is one `custom_gradient`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from ..core import tree
from ..core.dispatch import F
from ..core.graph import no_grad, state, switched
from ..core.tensor import Tensor
from ..core.writes import stop_gradient
from ..nn import Parameter
from ..ops import asarray
from ..ops.reducing.reductions import unbroadcast
from ..transforms import custom_gradient
from ..transforms.composite import Composite
from ..transforms.subgraph import PLACE

__all__ = ["Function", "FunctionCtx", "once_differentiable"]


class FunctionCtx:
    """What `forward` leaves for `backward`. It also takes any other attribute.

    Attributes:
        saved_tensors: What `save_for_backward` was given.
        needs_input_grad: For each argument, whether it is a tensor that requires a gradient.
    """

    saved_tensors: tuple[Any, ...] = ()
    needs_input_grad: tuple[bool, ...] = ()
    _dirty: tuple[Tensor, ...] = ()
    _constant: tuple[Tensor, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors. A second derivative flows through those that are arguments or results."""
        self.saved_tensors = tensors

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Name the arguments that `forward` writes to and returns."""
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Name the results that have no gradient."""
        self._constant = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """Has no effect: a result that was not used always has a gradient of zeros."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...


def once_differentiable(backward: F) -> F:
    """Mark a `backward` that runs under `no_grad`. Differentiating its results raises."""
    vars(backward)["is_once_differentiable"] = True
    return backward


def _no_backward(ctx: Any, *gradients: Any) -> NoReturn:
    raise NotImplementedError("this Function has no `backward`, so no gradient can pass through it")


class Function:
    """An op with a gradient of its own. Write `forward` and `backward` as static methods, and call `apply`.

    `forward(ctx, *args)` runs under `no_grad`, and returns a tensor or a tuple. `backward(ctx, *gradients)`
    gets a gradient for each result, and returns one, or None, for each argument. If the class has a
    `setup_context(ctx, inputs, output)`, then `forward` takes no `ctx`.

    Attributes:
        surrogate: Set it to tell the gradient checker that `backward` is not the derivative, on purpose.

    Examples:
        >>> class Cube(tg.autograd.Function):
        ...     @staticmethod
        ...     def forward(ctx, x):
        ...         ctx.save_for_backward(x)
        ...         return x**3
        ...
        ...     @staticmethod
        ...     def backward(ctx, g):
        ...         (x,) = ctx.saved_tensors
        ...         return g * 3 * x**2
        >>> tg.grad(Cube.apply)(tg.tensor(2.0)).item()
        12.0
    """

    forward: Callable[..., Any]
    backward: Callable[..., Any] = staticmethod(_no_backward)
    setup_context: Any = None
    surrogate = False

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(f"a Function is not called as an object; write {type(self).__name__}.apply(...)")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, and record it as one op whose gradient `backward` gives."""
        # A compiled step watches this code, so it notices when one of these is replaced.
        parts = _Parts(cls.__name__, cls.forward, cls.setup_context, cls.backward, cls.surrogate)
        is_split = parts.setup_context is not None
        if is_split or kwargs:
            bound = inspect.signature(cls.forward).bind(*([] if is_split else [None]), *args, **kwargs)
            if is_split:
                bound.apply_defaults()
            if bound.kwargs:
                raise TypeError(f"{cls.__name__}.apply needs {', '.join(bound.kwargs)} by position")
            args = bound.args if is_split else bound.args[1:]
        return _Call(parts, args).run()


class _Parts(NamedTuple):
    """What a subclass of `Function` defines."""

    name: str
    forward: Callable[..., Any]
    setup_context: Callable[..., Any] | None
    backward: Callable[..., Any]
    surrogate: bool


def _position(tensor: Tensor, among: Sequence[Any]) -> int | None:
    return next((i for i, other in enumerate(among) if other is tensor), None)


class _Call:
    """One call of a `Function`.

    A transform may run the op again on other values, so the tensors in `ctx` cannot be kept as they are.
    They are results of the op, which its rule gets back.
    """

    def __init__(self, function: _Parts, args: tuple[Any, ...]) -> None:
        self.function, self.name = function, function.name
        self.given = [x for x in args if isinstance(x, Tensor)]
        self.weights = {i: x for i, x in enumerate(self.given) if isinstance(x, Parameter)}
        self.args = [PLACE if isinstance(x, Tensor) else x for x in args]
        self.needs = tuple(isinstance(x, Tensor) and x.requires_grad and state.grad_enabled for x in args)

    def run(self) -> Any:
        def forward(*inputs: Tensor) -> list[Tensor]:
            with no_grad():
                return self._forward(inputs)

        forward.__name__ = self.name
        given, self.given = self.given, []  # The graph must not keep the caller's handles.
        outputs = custom_gradient(forward, self._backward, self.function.surrogate)(*given)
        for i in self.constants:
            outputs[i] = outputs[i].detach()
        for i, place, is_dirty in self.writes:
            with switched("grad_enabled", state.grad_enabled and is_dirty):
                given[i].copy_(outputs[place])
            if is_dirty:  # Or else the argument keeps its history, and only the result has this op's.
                outputs[place] = given[i]
        supply = iter(outputs)
        results = [next(supply) if x is PLACE else x for x in self.results]
        return tuple(results) if self.is_tuple else results[0]

    def _forward(self, inputs: tuple[Tensor, ...]) -> list[Tensor]:
        """The op's results: the tensors that `forward` returns, then those that it keeps or writes to."""
        before = [x.node for x in inputs]
        supply = iter(inputs)
        args = tuple(next(supply) if x is PLACE else x for x in self.args)
        ctx = FunctionCtx()
        ctx.needs_input_grad = self.needs
        if setup_context := self.function.setup_context:
            result = self.function.forward(*args)
            setup_context(ctx, args, result)
        else:
            result = self.function.forward(ctx, *args)

        self.is_tuple = isinstance(result, tuple)
        results = result if self.is_tuple else (result,)
        if any(tree.select(x, Tensor) for x in results if not isinstance(x, Tensor)):
            raise TypeError(f"{self.name}.forward must return a tensor or a flat tuple, not nested tensors")
        self.results = [PLACE if isinstance(x, Tensor) else x for x in results]
        outputs = [x for x in results if isinstance(x, Tensor)]
        self.count = len(outputs)
        self.constants = [i for i, x in enumerate(outputs) if _position(x, ctx._constant) is not None]

        def place_of(tensor: Tensor) -> int:
            if (place := _position(tensor, outputs)) is not None:
                return place
            outputs.append(tensor)
            return len(outputs) - 1

        unchanged = [x if x.node is node else None for x, node in zip(inputs, before, strict=True)]
        self.writes = [
            (i, place_of(x), _position(x, ctx._dirty) is not None)
            for i, x in enumerate(inputs)
            if unchanged[i] is None
        ]
        # Where the rule finds each tensor of `ctx`, among the inputs and then the outputs.
        kept = {name: value for name, value in vars(ctx).items() if name not in ("_dirty", "_constant")}
        self.places = []
        for tensor in tree.select(kept, Tensor):
            place = _position(tensor, unchanged)
            self.places.append(len(inputs) + place_of(tensor) if place is None else place)
        # `backward` gets a kept weight itself, to differentiate a layer by. Reading it here has
        # `custom_gradient` restore its present value for the rule.
        self.weights = {i: x for i, x in self.weights.items() if i in self.places}
        outputs += map(stop_gradient, self.weights.values())
        self.kept = {name: _emptied(value) for name, value in kept.items()}
        return outputs

    def _backward(self, g: list[Tensor], out: list[Tensor], *inputs: Tensor) -> list[Tensor | None]:
        outputs = [x if i < self.count and i not in self.constants else x.detach() for i, x in enumerate(out)]
        values = [*inputs, *outputs]
        saved = iter([self.weights.get(place, values[place]) for place in self.places])
        ctx = FunctionCtx()
        for name, value in self.kept.items():
            vars(ctx)[name] = tree.replace(value, Tensor, saved) if tree.select(value, Tensor) else value

        supply = iter(g)
        gradients = [next(supply) if x is PLACE else None for x in self.results]
        is_once = getattr(self.function.backward, "is_once_differentiable", False)
        with switched("grad_enabled", state.grad_enabled and not is_once):
            found = self.function.backward(ctx, *gradients)
        parts = self._for_inputs(found if isinstance(found, tuple | list) else [found], inputs)
        if is_once and state.grad_enabled:
            return [x if x is None else self._without_gradient(x, *g, *inputs) for x in parts]
        return parts

    def _for_inputs(self, found: Sequence[Any], inputs: Sequence[Tensor]) -> list[Tensor | None]:
        """The gradients of the tensors among the arguments, each summed to its tensor's shape."""
        count = len(self.args)
        if len(found) < count or any(part is not None for part in found[count:]):
            raise RuntimeError(
                f"{self.name}.backward returned {len(found)} gradients, but forward has {count} arguments. "
                "Return one for each, with None where there is no gradient."
            )
        positions = [i for i, x in enumerate(self.args) if x is PLACE]
        parts: list[Tensor | None] = []
        for i, x in zip(positions, inputs, strict=True):
            part = None if found[i] is None or not self.needs[i] else asarray(found[i])
            if part is not None and (part := unbroadcast(part, x.shape)) is None:
                raise RuntimeError(
                    f"{self.name}.backward returned a gradient of shape {found[i].shape} "
                    f"for argument {i}, which has shape {x.shape}"
                )
            parts.append(part)
        return parts

    def _without_gradient(self, value: Tensor, *sources: Tensor) -> Tensor:
        """The same value, as a function of `sources` whose derivative raises."""

        def refuse(*_: Any) -> NoReturn:
            raise RuntimeError(f"{self.name} has no second derivative: its backward is once_differentiable")

        def first(x: Any, *_: Any) -> tuple[Any]:
            return (x,)

        results: Any = Composite(first, refuse, name=f"{self.name}_gradient", expand=first)(value, *sources)
        return results[0]  # type: ignore[no-any-return]


def _emptied(value: Any) -> Any:
    """With a mark in place of each tensor. What holds no tensor stays the same object."""
    tensors = tree.select(value, Tensor)
    return tree.replace(value, Tensor, [PLACE] * len(tensors)) if tensors else value
