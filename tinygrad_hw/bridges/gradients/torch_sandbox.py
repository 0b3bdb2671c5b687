"""Running PyTorch code in another dtype, and leaving nothing changed."""

from __future__ import annotations

import copy
import importlib
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any

from ...core import tree
from ...core.ownership import is_library
from .introspection import Line, line_of
from .program import NOTHING_HELD, Held, Place, draws_repeated, folded

torch: Any = importlib.import_module("torch")

APPLY = torch.autograd.Function.apply.__func__
_BASE = torch.autograd.Function.__base__
_BACKWARD = torch.autograd.function.BackwardCFunction
_RULE_CALLERS = {APPLY.__code__} | {x.__code__ for name, x in vars(_BACKWARD).items() if "apply" in name}
_DETACHES = {torch.detach, torch.Tensor.detach, torch.Tensor.data.__get__}
_CASTS = {torch.Tensor.float, torch.Tensor.half, torch.Tensor.bfloat16}
_EXITS = {"item", "tolist", "numpy", "__array__", "__float__", "__complex__", "tensor"}
_PASSES_ON = re.compile(r"torch\.(nn\.functional|functional|_tensor|overrides|_jit_internal|nn\.modules)")
_REDISPATCH = getattr(torch.overrides, "redispatch_function", None)
_NARROW = (torch.float32, torch.float16, torch.bfloat16)


def is_inexact(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and (value.dtype.is_floating_point or value.dtype.is_complex)


def dtype_for(tensor: Any, real: Any) -> Any:
    """The dtype that a tensor has in a run whose floats are `real`."""
    if not is_inexact(tensor):
        return tensor.dtype
    return real.to_complex() if tensor.dtype.is_complex else real


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)
    else:
        for _, item in tree.children(value, records=True) or ():
            yield from tensors_in(item)


def frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def _is_inside_rule() -> bool:
    return any(frame.f_code in _RULE_CALLERS for frame in frames())


def _callers() -> Iterator[tuple[str, Line]]:
    """The module and the line of each running call outside this package, the innermost first."""
    for frame in frames():
        module = frame.f_globals.get("__name__", "")
        if not (is_library(frame.f_code.co_filename) or module == "contextlib"):
            yield module, (frame.f_code.co_filename, frame.f_lineno)


def _users_line() -> Line | None:
    return next((line for module, line in _callers() if module.partition(".")[0] != "torch"), None)


def _pytorchs_line() -> Line | None:
    """Where the call was made, if one of PyTorch's own layers made it."""
    module, line = next((x for x in _callers() if not _PASSES_ON.match(x[0])), ("", None))
    return line if module.startswith("torch.") else None


def _cut_by(function: Any, kwargs: Mapping[str, Any]) -> str | None:
    """What keeps a gradient from this call's result, or from a part of it."""
    if function in _DETACHES:
        return "detach"
    if not torch.is_grad_enabled():
        return "no_grad"
    is_padded = function is torch.nn.functional.embedding and kwargs.get("padding_idx") is not None
    return "padding_idx" if is_padded else None


def _is_transformed(tensor: Any) -> bool:
    """Whether it stands for something else, inside `torch.func.vmap` or its like."""
    return bool(torch._C._functorch.is_functorch_wrapped_tensor(tensor))


class Sandbox(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """One run. It sees each of PyTorch's functions that is called, and undoes what they did to outside state.

    Outside a custom Function, casts to narrower floats keep the run's dtype, and `held` values replace what
    is detached, so that finite differences take it for the constant that backward does.
    """

    def __init__(
        self, dtype: Any, held: Held = NOTHING_HELD, surrogates: Mapping[Any, Place] | None = None
    ) -> None:
        """`surrogates` has the Functions whose rules are to be bypassed."""
        super().__init__()
        self.dtype = dtype
        self.lent: dict[int, Any] = {}
        self.modules: dict[int, Any] = {}
        self.dtypes: set[Any] = set()  # Of all that was computed from the variables.
        self.widened: set[Any] = set()  # The dtypes of the casts that were left out.
        self.detached: list[tuple[Place, Any]] = []
        self.own_detaches: list[int] = []
        self.hooks: list[Place] = []
        self.leaks: list[Place] = []
        self.is_watching = True
        self._held, self._surrogates = held, surrogates or {}
        self._live: dict[int, tuple[Any, Any]] = {}  # Each stand-in by its id, with the value that it hides.
        self._generators: set[Any] = set()
        self._undo = ExitStack()
        self._first_node = torch.autograd._get_sequence_nr()

    @contextmanager
    def entered(self) -> Iterator[None]:
        with self._undo, draws_repeated(), torch.inference_mode(False), torch.enable_grad():
            self._keep_generator(torch.default_generator)
            self._undo.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(self.dtype)
            if self._surrogates:  # `Function.apply` ends by calling that of its base.
                _BASE.apply = classmethod(lambda kind, *args, **kwargs: self._apply(kind, args, kwargs))
                self._undo.callback(delattr, _BASE, "apply")
            with self:
                yield

    def _apply(self, kind: Any, args: Any, kwargs: Any) -> Any:
        sources = [x.clone() for x in tensors_in(args) if x.requires_grad and kind in self._surrogates]
        results = super(_BASE, kind).apply(*args, **kwargs)
        if not (sources and torch.is_grad_enabled()):
            return results

        def bypassed(result: Any) -> Any:
            if not is_inexact(result):
                return result
            finite = (x.real.nan_to_num(posinf=0, neginf=0) for x in sources)
            linear: Any = sum(folded(x, result.shape).to(result.dtype) for x in finite)
            value, start = (
                self._hold(x.detach(), self._surrogates[kind], is_own=True) for x in (result, linear)
            )
            return value + (linear - start)

        with self.watching(False):
            return tree.map_leaves(bypassed, results)

    @contextmanager
    def watching(self, is_on: bool) -> Iterator[None]:
        before, self.is_watching = self.is_watching, is_on
        try:
            yield
        finally:
            self.is_watching = before

    def lend(self, tensor: Any, value: Any = None) -> None:
        """Give an outside tensor this value, or a copy of its own, and no gradient, until the run ends."""
        if id(tensor) in self.lent:
            return
        self.lent[id(tensor)] = tensor
        with self.watching(False):
            self._undo.callback(setattr, tensor, "grad", tensor.grad)
            self._undo.callback(setattr, tensor, "data", tensor.data)
            self._see_hooks((tensor._backward_hooks or {}).values())
            tensor.grad = None
            tensor.data = tensor.data.to(dtype_for(tensor, self.dtype), copy=True) if value is None else value

    def keep(self, module: Any) -> None:
        """Lend a module's tensors, and undo any change to its attributes or to the containers among them."""
        if id(module) in self.modules or "_modules" not in vars(module):
            return
        self.modules[id(module)] = module
        self._see_hooks([*module._backward_pre_hooks.values(), *module._backward_hooks.values()])
        for holder in (vars(module), *vars(module).values()):
            if isinstance(holder, dict | list) and type(holder).__module__ in ("builtins", "collections"):
                self._undo.callback(_refill, holder, copy.copy(holder))
        for tensor in (*module.parameters(recurse=False), *module.buffers(recurse=False)):
            if torch.nn.parameter.is_lazy(tensor):
                raise ValueError(
                    f"{type(module).__name__} has no weights yet. Call it once before the check."
                )
            if tensor.is_leaf:
                self.lend(tensor)
        for child in module.children():
            self.keep(child)

    def _see_hooks(self, hooks: Iterable[Any]) -> None:
        self.hooks += [(getattr(hook, "__name__", type(hook).__name__), line_of(hook)) for hook in hooks]

    def _keep_generator(self, generator: Any) -> None:
        if generator is not None and generator not in self._generators:
            self._generators.add(generator)
            self._undo.callback(generator.set_state, generator.get_state())

    def meet(self, tensor: Any) -> None:
        """Called with each tensor that a function is about to be given."""

    def made(self, tensor: Any) -> None:
        """Called with each tensor that a function returns."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if not self.is_watching:
            return function(*args, **kwargs)
        if function is torch.nn.functional.gumbel_softmax and _REDISPATCH:
            with self:  # To see the detach inside it.
                return _REDISPATCH(function, types, args, kwargs)
        given = list(tensors_in((args, kwargs)))
        for tensor in given:
            self.meet(tensor)
        if any(map(self._has_outside_history, given)):
            args, kwargs = tree.map_leaves(self._without_history, (args, kwargs))
        self._keep_generator(kwargs.get("generator"))
        if function is torch.Tensor.register_hook:
            self._see_hooks([*args[1:], *kwargs.values()])
        is_tracked = any(tensor.requires_grad for tensor in given)
        name = getattr(function, "__name__", "")
        if (
            name in _EXITS
            and (is_tracked or any(id(x) in self._live for x in given))
            and not _is_inside_rule()
        ):
            # It was detached only so that it could leave, and whatever is computed from it gets no gradient.
            self.leaks.append((f"{name}()", _users_line()))
            args = tuple(self._live.get(id(x), (x, x))[1] for x in args)
            return function(*args, **kwargs)
        if self.dtype is torch.float64 and given:
            function, args, kwargs = self._without_narrowing(function, args, kwargs)
        result = function(*args, **kwargs)
        if is_tracked and (what := _cut_by(function, kwargs)) and not _is_inside_rule():
            result = self._cut(what, result, args, kwargs)
        for tensor in tensors_in(result):
            self.made(tensor)
            if is_inexact(tensor) and any(map(is_inexact, given)):
                self.dtypes.add(tensor.dtype)
        return result

    def _has_outside_history(self, value: Any) -> bool:
        """Backward must not go on into a graph that the user recorded earlier."""
        node = value.grad_fn if isinstance(value, torch.Tensor) else None
        return node is not None and node._sequence_nr() < self._first_node

    def _without_history(self, value: Any) -> Any:
        if not self._has_outside_history(value):
            return value
        return value.detach().to(dtype_for(value, self.dtype), copy=True)

    def _without_narrowing(self, function: Any, args: Any, kwargs: Any) -> tuple[Any, Any, Any]:
        narrow = [x for x in (*args, *kwargs.values()) if isinstance(x, torch.dtype) and x in _NARROW]
        is_cast = function in _CASTS or (narrow and function is not torch.Tensor.view)
        if not is_cast or _is_inside_rule():
            return function, args, kwargs
        if function in _CASTS:
            self.widened.add(function(torch.zeros(())).dtype)
            return torch.Tensor.double, args, kwargs
        self.widened.update(narrow)
        args, kwargs = tree.map_leaves(
            lambda x: self.dtype if isinstance(x, torch.dtype) and x in narrow else x, (args, kwargs)
        )
        return function, args, kwargs

    def _cut(self, what: str, result: Any, args: Any, kwargs: Any) -> Any:
        """The same result, in which the part that gets no gradient can be held."""
        if what == "padding_idx":
            is_padding = args[0] == kwargs[what] % len(args[1])
            held = self._hold(result.detach(), (what, _users_line()), is_own=True)
            return torch.where(is_padding[..., None], held, result)
        if isinstance(result, tuple) and any(map(is_inexact, result)):
            return type(result)([self._cut(what, part, args, kwargs) for part in result])
        # Under no_grad, a view still requires a gradient, and so what is computed from it is held instead.
        if (
            not is_inexact(result)
            or result.requires_grad
            or any(result is x for x in tensors_in((args, kwargs)))
        ):
            return result
        own_line = _pytorchs_line()
        return self._hold(result, (what, own_line or _users_line()), is_own=own_line is not None)

    def _hold(self, result: Any, place: Place, is_own: bool) -> Any:
        if _is_transformed(result):
            return result
        held = self._held.get(len(self.detached))
        if is_own:
            self.own_detaches.append(len(self.detached))
        self.detached.append((place, result.detach().clone()))
        stand_in = result if held is None else torch.tensor(held, dtype=result.dtype).reshape(result.shape)
        self._live[id(stand_in)] = stand_in, result
        return stand_in


class Survey(Sandbox):
    """The first run, which finds the modules and the outside tensors that a call uses."""

    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype)
        self._made: dict[int, Any] = {}

    def made(self, tensor: Any) -> None:
        self._made[id(tensor)] = tensor

    def meet(self, tensor: Any) -> None:
        if id(tensor) not in self._made and tensor.is_leaf and not _is_transformed(tensor):
            self.lend(tensor)

    def see_call(self, frame: FrameType) -> None:
        code = frame.f_code
        if code.co_varnames[:1] == ("self",) and code.co_argcount:
            owner = frame.f_locals.get("self")
            if self.is_watching and isinstance(owner, torch.nn.Module) and not _is_being_built():
                with self.watching(False):
                    self.keep(owner)


def _is_being_built() -> bool:
    builders = (frame for frame in frames() if frame.f_code.co_name in ("__init__", "__setstate__"))
    return any(isinstance(frame.f_locals.get("self"), torch.nn.Module) for frame in builders)


def _refill(holder: Any, contents: Any) -> None:
    holder.clear()
    (holder.update if isinstance(holder, dict) else holder.extend)(contents)
