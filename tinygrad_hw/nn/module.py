"""`Module`: an object that owns parameters, buffers and other modules."""

from __future__ import annotations

import functools
import inspect
import os
import reprlib
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, ParamSpec, Protocol, Self, TypeVar

import numpy as np

from ..core import foreign, tree
from ..core.dtypes import complex_dtype, is_inexact, is_signed
from ..core.graph import Scope, no_grad, state
from ..core.internals import stored_link
from ..core.methods import check_device
from ..core.optional_gradients import gradient_exists, make_optional
from ..core.ownership import is_library_module
from ..core.tensor import Tensor, TensorLike
from ..core.user_hooks import Hook, RemovableHandle, add_hook
from ..ops import asarray, zeros_like
from ..ops.dialects.pytorch import target_dtype
from .hooks import call_with_hooks

P = ParamSpec("P")
R = TypeVar("R", covariant=True)


class _HasForward(Protocol[P, R]):
    """Lets a type checker give a module's call the signature of its `forward`."""

    @property
    def forward(self) -> Callable[P, R]: ...


class Parameter(Tensor):
    """A tensor that a module trains. As an attribute of a module, it appears in `parameters()`.

    Args:
        data: The initial values.
        requires_grad: False freezes the parameter.
        name: A label for drawings.

    Examples:
        >>> nn.Parameter(tg.zeros(3)).requires_grad
        True
    """

    def __init__(self, data: Any, requires_grad: bool = True, name: str | None = None) -> None:
        if requires_grad and isinstance(data, Tensor) and not data.ndim and is_signed(data.dtype):
            raise TypeError(
                "a Parameter holds floats, not a whole number. For PyTorch's Tensor(n), write tg.empty(n)."
            )
        super().__init__(data, None, requires_grad, name)


class Buffer(Tensor):
    """A tensor that a module keeps but does not train. Assigning one does what `register_buffer` does.

    Args:
        data: The initial values.
        persistent: Whether it is saved with the weights.
    """

    def __init__(self, data: Any, *, persistent: bool = True) -> None:
        super().__init__(data)
        self.persistent = persistent


_COMMON = frozenset({Parameter, Tensor, bool, int, float, str, type(None)})  # Attributes that hold nothing.


class IncompatibleKeys(NamedTuple):
    """What `load_state_dict(strict=False)` passed over."""

    missing_keys: list[str]
    unexpected_keys: list[str]


class Module:
    """The base class of layers and models.

    A subclass writes `forward`, which runs when the module is called. It holds parameters and other modules
    as attributes, directly or in lists and dicts.

    Attributes:
        training: Whether layers such as `Dropout` behave as in training. See `train` and `eval`.

    Examples:
        >>> class Residual(nn.Module):
        ...     def __init__(self, width):
        ...         super().__init__()
        ...         self.layer = nn.Linear(width, width)
        ...
        ...     def forward(self, x):
        ...         return x + self.layer(x).relu()
        >>> model = Residual(4)
        >>> model(tg.randn(2, 4)).shape
        (2, 4)
        >>> [name for name, _ in model.named_parameters()]
        ['layer.weight', 'layer.bias']
    """

    training = True
    _buffers: tuple[str, ...] = ()
    _unsaved: tuple[str, ...] = ()  # The buffers that `state_dict` leaves out.
    _registered_hooks: tuple[Hook, ...] = ()
    forward: Callable[..., Any]

    def __init_subclass__(cls, **options: Any) -> None:
        """Look at what a user's `__init__` has stored. A `__setattr__` would slow every later write."""
        super().__init_subclass__(**options)
        initialize = vars(cls).get("__init__")
        if not inspect.isfunction(initialize) or is_library_module(cls.__module__):
            return

        @functools.wraps(initialize)
        def initialize_and_adopt(self: Module, /, *args: Any, **kwargs: Any) -> None:
            initialize(self, *args, **kwargs)
            for name, value in list(vars(self).items()):
                if foreign.is_pytorchs(type(value)):
                    setattr(self, name, self._adopted(value, name))
                elif isinstance(value, Buffer):  # The name stays a buffer's when it gets another tensor.
                    self.register_buffer(name, value, value.persistent)

        cls.__init__ = initialize_and_adopt  # type: ignore[method-assign, assignment]

    def _adopted(self, value: Any, name: str) -> Any:
        """What to hold for `value`. A PyTorch module or parameter is refused, unless we have its like."""
        if foreign.is_pytorchs(type(value)):
            if replacement := foreign.REPLACEMENTS.get(foreign.full_name(type(value))):
                return replacement(value)
            raise foreign.refusal(type(value), f"{type(self).__name__}.{name}")
        return value

    def __call__(self: _HasForward[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Run `forward`, and any hooks. A shape error from it gains the layer's path in the model."""
        outer = state.scope
        state.scope = Scope(type(self).__name__, outer, weakref.ref(self))
        try:
            forward = self.forward
            if self._registered_hooks:  # type: ignore[attr-defined]
                forward = functools.partial(call_with_hooks, self, forward)
            if state.trace is not None:
                return state.trace.call(forward, args, kwargs)  # type: ignore[no-any-return]
            return forward(*args, **kwargs)
        except ValueError as error:
            _name_the_layer(error, self)
            raise
        finally:
            state.scope = outer

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)` before each `forward`. It may return new `args`.

        Args:
            hook: The function.
            prepend: Call it before the hooks that are already there.
            with_kwargs: Call `hook(module, args, kwargs)`, which returns None or the new pair.

        Returns:
            A handle, whose `remove()` takes the hook off again.
        """
        return add_hook(self, Hook(hook, "forward_pre", with_kwargs), prepend)

    def register_forward_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Call `hook(module, args, output)` after each `forward`. It may return a new output.

        Args:
            hook: The function.
            prepend: Call it before the hooks that are already there.
            with_kwargs: Call `hook(module, args, kwargs, output)`.
            always_call: Call it even if `forward` raises, with None for the output.

        Returns:
            A handle, whose `remove()` takes the hook off again.

        Examples:
            >>> layer = nn.ReLU()
            >>> with layer.register_forward_hook(lambda module, args, output: output + 1):
            ...     layer(tg.tensor([-1.0, 2.0])).tolist()
            [1.0, 3.0]
        """
        return add_hook(self, Hook(hook, "forward", with_kwargs, always_call), prepend)

    def register_full_backward_pre_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, grad_output)` when backward reaches the outputs. It may return a new tuple."""
        return add_hook(self, Hook(hook, "backward_pre"), prepend)

    def register_full_backward_hook(self, hook: Callable[..., Any], prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)` when backward has passed through the module.

        Args:
            hook: It gets tuples of the gradients of the positional arguments and of the outputs, as in
                PyTorch. Unless it returns None, it gives the new `grad_input`.
            prepend: Call it before the hooks that are already there.

        Returns:
            A handle, whose `remove()` takes the hook off again.
        """
        return add_hook(self, Hook(hook, "backward"), prepend)

    def register_backward_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """PyTorch's older name. Here it is `register_full_backward_hook`."""
        return self.register_full_backward_hook(hook)

    def register_buffer(self, name: str, tensor: TensorLike | None, persistent: bool = True) -> None:
        """Add a tensor that is not trained. A persistent one is saved with the weights."""
        if name not in self._buffers:
            self._buffers = (*self._buffers, name)
        if persistent and name in self._unsaved:
            self._unsaved = tuple(other for other in self._unsaved if other != name)
        elif not persistent and name not in self._unsaved:
            self._unsaved = (*self._unsaved, name)
        shareable = type(tensor) is Tensor and not tensor.requires_grad and stored_link(tensor) is None
        setattr(self, name, tensor if tensor is None or shareable else Tensor(tensor))

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter, as assigning it to the attribute `name` does."""
        setattr(self, name, self._adopted(param, name))

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child module, as assigning it to the attribute `name` does."""
        setattr(self, name, self._adopted(module, name))

    register_module = add_module

    @property
    def _modules(self) -> dict[str, Module]:
        """The children by name. PyTorch programs read this private attribute."""
        return dict(self.named_children())

    def get_submodule(self, target: str) -> Module:
        """The module at a dotted path, such as "blocks.0.attention"."""
        found = dict(self.named_modules(remove_duplicate=False))
        if target not in found:
            raise AttributeError(f"{type(self).__name__} has no module {target!r}; see named_modules()")
        return found[target]

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a dotted path, such as "blocks.0.weight"."""
        found = dict(self.named_parameters(remove_duplicate=False))
        if target not in found:
            raise AttributeError(f"{type(self).__name__} has no parameter {target!r}; see named_parameters()")
        return found[target]

    def _members(self) -> Iterator[tuple[str, Any]]:
        """The attributes, with lists and dicts opened up, under dotted names."""
        pending = [item for item in reversed(vars(self).items()) if item[0] != "_registered_hooks"]
        while pending:
            name, value = pending.pop()
            if type(value) in _COMMON:
                yield name, value
            elif (items := tree.children(value)) is None:
                if not isinstance(value, Module) and foreign.is_pytorchs(type(value)):
                    raise foreign.refusal(type(value), f"{type(self).__name__}.{name}")
                yield name, value
            else:
                pending += [(f"{name}.{key}", item) for key, item in reversed(items)]

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The modules that this one holds directly, with their names.

        A module held only in a wrapper, such as `tg.checkpoint`, goes by the wrapper's name.
        """
        members = [(name, value) for name, value in self._members() if callable(value)]
        held = {id(value) for _, value in members}
        for name, value in members:
            inner = value if isinstance(value, Module) else inspect.unwrap(value)
            if isinstance(inner, Module) and (inner is value or id(inner) not in held):
                yield name, inner

    def named_modules(self, remove_duplicate: bool = True, prefix: str = "") -> Iterator[tuple[str, Module]]:
        """This module, under the name `prefix`, and all below it."""
        seen: set[int] = set()
        pending: list[tuple[str, Module, frozenset[int]]] = [(prefix, self, frozenset())]
        while pending:
            path, module, ancestors = pending.pop()
            if id(module) not in (seen if remove_duplicate else ancestors):
                seen.add(id(module))
                yield path, module
                children = reversed(list(module.named_children()))
                pending += [(_join(path, name), child, ancestors | {id(module)}) for name, child in children]

    def _require_weights(self) -> None:
        """A lazy layer raises here, so that its weights are never silently left out."""

    def _named_tensors(
        self, remove_duplicate: bool = True, prefix: str = "", recurse: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        seen: set[Tensor] = set()
        modules = self.named_modules(remove_duplicate, prefix) if recurse else [(prefix, self)]
        for path, module in modules:
            module._require_weights()
            for name, value in module._members():
                is_registered = name in module._buffers and isinstance(value, Tensor)
                is_state = is_registered or isinstance(value, Parameter | Buffer)
                if is_state and not (remove_duplicate and value in seen):
                    seen.add(value)
                    yield _join(path, name), value

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters, with their dotted names.

        Args:
            prefix: A path to put before each name.
            recurse: Include the parameters of the modules below this one.
            remove_duplicate: List a shared parameter only under its first name.
        """
        tensors = self._named_tensors(remove_duplicate, prefix, recurse)
        return ((name, value) for name, value in tensors if isinstance(value, Parameter))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers, with their dotted names. The arguments are those of `named_parameters`."""
        tensors = self._named_tensors(remove_duplicate, prefix, recurse)
        return ((name, value) for name, value in tensors if not isinstance(value, Parameter))

    def children(self) -> Iterator[Module]:
        """The modules that this one holds directly."""
        return (module for _, module in self.named_children())

    def modules(self) -> Iterator[Module]:
        """This module and all below it, each once, with parents before their children."""
        return (module for _, module in self.named_modules())

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Each parameter once, as an optimiser takes them. Without `recurse`, only this module's own."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Each buffer once. Without `recurse`, only this module's own."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def apply(self, function: Callable[[Module], object]) -> Self:
        """Call `function` on every module, each after those that it holds."""
        seen = {id(self)}

        def visit(module: Module) -> None:
            for child in module.children():
                if id(child) not in seen:
                    seen.add(id(child))
                    visit(child)
            function(module)

        visit(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Set `training` to `mode` on this module and all below it, and return this module.

        A part that has a `train` of its own is left to that, with all that it holds. So it can stay frozen.
        """
        plain: list[Module] = [self]
        special: list[Module] = []
        seen = {id(self)}
        for module in plain:
            module.training = mode
            for child in module.children():
                if id(child) not in seen:
                    seen.add(id(child))
                    group = special if _has_own_train(child) else plain
                    group.append(child)
        for module in special:  # Last, so that they decide for any parts that they share.
            module.train(mode)
        return self

    def eval(self) -> Self:
        """`train(False)`: dropout stops, and batch norm uses its running statistics.

        Gradients are still recorded. `tg.no_grad()` stops that.
        """
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Unfreeze every parameter, or with False freeze them, and return this module."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Set every parameter's gradient to None, or without `set_to_none` to zeros."""
        clear_gradients(self.parameters(), set_to_none)

    def to(self, *targets: Any, dtype: Any = None, device: Any = None, non_blocking: bool = False) -> Self:
        """Cast the floating parameters and buffers, in place. The targets are those of `Tensor.to`.

        Complex ones stay complex, and take the precision of the dtype.
        """
        dtype = target_dtype(targets, dtype, device)
        if dtype is None:
            return self
        for _, tensor in self._named_tensors():
            wanted = complex_dtype(np.dtype(dtype)) if tensor.is_complex() else dtype
            if is_inexact(tensor.dtype) and tensor.dtype != wanted:
                tensor.data = tensor.detach().astype(wanted)
        return self

    def cuda(self, device: Any = None) -> None:
        """Refused, since tinygrad_hw runs on the CPU only."""
        check_device("cuda")

    def cpu(self) -> Self:
        """Return this module, which is always on the CPU."""
        return self

    def float(self) -> Self:
        """Cast the floating parameters and buffers to float32, in place."""
        return self.to(np.float32)

    def half(self) -> Self:
        """Cast the floating parameters and buffers to float16, in place."""
        return self.to(np.float16)

    def double(self) -> Self:
        """Cast the floating parameters and buffers to float64, in place."""
        return self.to(np.float64)

    def _saved_tensors(self) -> dict[str, Tensor]:
        modules = self.named_modules(remove_duplicate=False)
        unsaved = {_join(path, name) for path, module in modules for name in module._unsaved}
        tensors = dict(self._named_tensors(remove_duplicate=False))
        unsaved |= {name for name, t in tensors.items() if isinstance(t, Buffer) and not t.persistent}
        return {name: t for name, t in tensors.items() if name not in unsaved}

    def state_dict(self) -> dict[str, Tensor]:
        """A snapshot of the parameters and persistent buffers, under PyTorch's keys.

        An entry keeps its value when the model changes. Until then, writing to it changes the model too.
        """
        tensors = self._saved_tensors()
        snapshots = {tensor: tensor.detach() for tensor in tensors.values()}  # Tied weights stay tied.
        return {name: snapshots[tensor] for name, tensor in tensors.items()}

    def load_state_dict(self, values: Mapping[str, TensorLike], strict: bool = True) -> IncompatibleKeys:
        """Copy values into the parameters and buffers. On any mismatch, nothing is changed.

        Args:
            values: Tensors or arrays, under the keys of `state_dict`.
            strict: Whether a missing or unexpected key is an error. A wrong shape always is.

        Returns:
            The missing and the unexpected keys.

        Examples:
            >>> source, copy = nn.Linear(3, 2), nn.Linear(3, 2)
            >>> copy.load_state_dict(source.state_dict())
            IncompatibleKeys(missing_keys=[], unexpected_keys=[])
        """
        if isinstance(values, str | os.PathLike):
            raise TypeError("load_state_dict takes the weights, not a file's name; pass tg.load(path)")
        own = self._saved_tensors()
        missing = [name for name in own if name not in values]
        unexpected = [name for name in values if name not in own]
        new = {name: asarray(values[name], tensor.dtype) for name, tensor in own.items() if name in values}
        faults = [
            f"{name} has shape {value.shape}, but the model's is {own[name].shape}"
            for name, value in new.items()
            if value.shape != own[name].shape
        ]
        if strict:
            faults += [f"{name} is missing" for name in missing]
            faults += [f"{name} is not in the model" for name in unexpected]
        if faults:
            raise ValueError(f"these weights do not fit {type(self).__name__}: {'; '.join(faults)}")
        with no_grad():
            for name, value in new.items():
                own[name].copy_(value)
        return IncompatibleKeys(missing, unexpected)

    def extra_repr(self) -> str:
        """What printing the module shows before its children. By default, its plain attributes."""
        return ", ".join(
            f"{name}={value!r}"
            for name, value in vars(self).items()
            if name != "training" and not name.startswith("_") and _is_plain(value)
        )

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        children = "".join(f"\n({name}): {child!r}" for name, child in self.named_children())
        indented = children.replace("\n", "\n  ") + "\n" if children else ""
        return f"{type(self).__name__}({self.extra_repr()}{indented})"


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _has_own_train(module: Module) -> bool:
    """Programs that freeze a part often assign a function to its `train`, in place of subclassing it."""
    return type(module).train is not Module.train or inspect.isroutine(vars(module).get("train"))


def _is_plain(value: Any) -> bool:
    return all(map(_is_plain, value)) if type(value) is tuple else type(value) in (bool, int, str, float)


def clear_gradients(parameters: Iterable[Tensor], set_to_none: bool) -> None:
    """Set each `.grad` to None, or those that there are to zeros."""
    for parameter in parameters:
        if set_to_none or parameter.grad is None:
            parameter.grad = None
            continue
        exists = gradient_exists(parameter)
        parameter.grad = zeros_like(parameter)
        if exists is not None:
            make_optional(parameter, exists)


def _name_the_layer(error: ValueError, layer: object) -> None:
    """Add to an error's message where in the model it arose. The innermost layer sees the error first."""
    if type(error) is not ValueError or len(error.args) != 1 or hasattr(error, "layer_path"):
        return
    path, model, scope = "", layer, state.scope
    while scope is not None:  # The outermost running module that holds the layer is the model.
        if scope.module is not None and isinstance(caller := scope.module(), Module):
            held = (name for name, module in caller.named_modules() if module is layer)
            if (found := next(held, None)) is not None:
                path, model = found, caller
        scope = scope.parent
    place = f"layer {path} ({type(layer).__name__}) of " if path else ""
    error.args = (f"{error.args[0]} [in {place}{type(model).__name__}]",)
    vars(error)["layer_path"] = path
