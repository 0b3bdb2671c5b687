"""Making a layer's weight a function of other parameters, such as a symmetric matrix of a free one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ...core.graph import no_grad
from ...core.tensor import Tensor
from ..containers import ModuleDict, ModuleList
from ..init import constant_
from ..module import Module, Parameter
from .computed import compute, plain_class, rules_of, stop_computing, take_tensor

__all__ = [
    "ParametrizationList", "is_parametrized", "register_parametrization", "remove_parametrizations",
    "type_before_parametrizations",
]  # fmt: skip

M = TypeVar("M", bound=Module)


def _inverse(functions: Sequence[Module], value: Any) -> Any:
    """What the functions would turn into `value`. One without a `right_inverse` passes it on."""
    with no_grad():
        for function in reversed(functions):
            if hasattr(function, "right_inverse"):
                value = function.right_inverse(value)
    return value


def _store(module: Module, name: str, value: Tensor, like: Tensor) -> None:
    """Keep a value as `like` is kept: as a parameter, or else as a buffer."""
    if isinstance(like, Parameter):
        setattr(module, name, value if value is like else Parameter(value, like.requires_grad))
    else:
        module.register_buffer(name, value)


class ParametrizationList(ModuleList):
    """The functions that compute one tensor, and their input: `original`, or `original0`, `original1`..."""

    def __init__(self, modules: Sequence[Module], original: Tensor) -> None:
        super().__init__(modules)
        source = _inverse(modules, original)
        if isinstance(source, Tensor):  # It stays the same parameter, which an optimiser may already hold.
            self._names: tuple[str, ...] = ("original",)
            if source is not original:
                original.data = source.detach()
            _store(self, "original", original, original)
        else:
            self._names = tuple(f"original{i}" for i in range(len(source)))
            for name, part in zip(self._names, source, strict=True):
                _store(self, name, part.detach().clone(), original)

    def forward(self) -> Tensor:
        """The tensor as it now is."""
        first, *others = self
        value: Tensor = first(*[getattr(self, name) for name in self._names])
        for function in others:
            value = function(value)
        return value

    def right_inverse(self, value: Tensor) -> None:
        """Set the originals so that the tensor becomes `value`."""
        for function in self:
            if not hasattr(function, "right_inverse"):
                raise RuntimeError(
                    f"{type(function).__name__} has no right_inverse, so cannot be assigned to"
                )
        source = _inverse(list(self), value)
        for name, part in zip(self._names, [source] if isinstance(source, Tensor) else source, strict=True):
            constant_(getattr(self, name), part)


@dataclass(frozen=True)
class _Parametrized:
    def read(self, module: Any, name: str) -> Tensor:
        value: Tensor = module.parametrizations[name]()
        return value

    def write(self, module: Any, name: str, value: Tensor) -> None:
        module.parametrizations[name].right_inverse(value)


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether that tensor of the module, or with None any of them, has a parametrization."""
    names = [name for name, rule in rules_of(module).items() if isinstance(rule, _Parametrized)]
    return bool(names) if tensor_name is None else tensor_name in names


def type_before_parametrizations(module: Module) -> type[Module]:
    """The module's own class. While it is parametrized, `type(module)` is a subclass of that."""
    plain: type[Module] = plain_class(module)
    return plain


def register_parametrization(
    module: M, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> M:
    """Compute a tensor of the module as `parametrization(original)`, each time that it is read.

    Args:
        module: The layer, which is changed and returned.
        tensor_name: One of its parameters or buffers. That moves to `parametrizations.<name>.original`.
        parametrization: A module. If it has a method `right_inverse`, that turns the tensor's present value,
            and any that is assigned later, into one original or several. A second one follows the first.
        unsafe: Allow it to change the tensor's shape or dtype.

    Examples:
        >>> class Symmetric(nn.Module):
        ...     def forward(self, x):
        ...         return x.triu() + x.triu(1).T
        >>> layer = nn.utils.parametrize.register_parametrization(nn.Linear(3, 3), "weight", Symmetric())
        >>> tg.allclose(layer.weight, layer.weight.T)
        True
    """
    holder: Any = module
    parametrization.train(module.training)
    is_further = is_parametrized(module, tensor_name)
    before = getattr(module, tensor_name) if is_further else take_tensor(module, tensor_name)
    kind = (before.shape, before.dtype)
    chain = (
        holder.parametrizations[tensor_name] if is_further else ParametrizationList([parametrization], before)
    )
    if not unsafe:
        after = parametrization(before) if is_further else chain()
        if (after.shape, after.dtype) != kind:
            raise ValueError(
                f"the parametrization turns {tensor_name!r} from {kind[1]} of shape {kind[0]} into "
                f"{after.dtype} of shape {after.shape}; pass unsafe=True if that is meant"
            )
    if is_further:
        chain.append(parametrization)
        return module
    if not is_parametrized(module):
        holder.parametrizations = ModuleDict()
    holder.parametrizations[tensor_name] = chain
    compute(module, tensor_name, _Parametrized())
    return module


def remove_parametrizations(module: M, tensor_name: str, leave_parametrized: bool = True) -> M:
    """Make it a plain tensor again: with its present value, or without `leave_parametrized` its original."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"{tensor_name!r} of this {type(module).__name__} has no parametrization")
    holder: Any = module
    chain = holder.parametrizations[tensor_name]
    is_single = hasattr(chain, "original")
    if not (is_single or leave_parametrized):
        raise ValueError(f"{tensor_name!r} has several originals, so only its present value can be kept")
    kept = like = chain.original if is_single else chain.original0
    if leave_parametrized:
        value = chain().detach().clone()
        if is_single:
            like.data = value
        else:
            kept = value
    stop_computing(module, tensor_name)
    del holder.parametrizations[tensor_name]
    if not holder.parametrizations:
        del holder.parametrizations
    _store(module, tensor_name, kept, like)
    return module
