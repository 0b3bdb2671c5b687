"""The pair that PyTorch's `max`, `min`, `sort` and `topk` return."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

if TYPE_CHECKING:
    from .tensor import Tensor

_ADVICE = (
    "this is a pair, (values, indices), not a tensor. Take its .values or .indices; "
    "amax and amin give the values alone."
)


class _Fields(NamedTuple):
    values: Tensor
    indices: Tensor


class ValuesAndIndices(_Fields):
    """Chosen values, and their positions. It raises if it is used as an array."""

    __slots__ = ()

    def refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raise. A plain tuple would be stacked or repeated without a word."""
        raise TypeError(_ADVICE)

    __array__ = __float__ = __int__ = __neg__ = __abs__ = refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = refuse
    __pow__ = __rpow__ = __matmul__ = __rmatmul__ = __lt__ = __le__ = __gt__ = __ge__ = refuse
    __hash__ = tuple.__hash__

    def __eq__(self, other: object) -> bool:
        return tuple.__eq__(self, other) if isinstance(other, tuple) else self.refuse()

    def __ne__(self, other: object) -> bool:
        return not self == other

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            raise AttributeError(f"no attribute {name!r}: {_ADVICE}")
