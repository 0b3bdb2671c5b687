"""`Tensor`: a handle to an immutable array, and to the node that computed it."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .callsite import is_calling_attribute
from .conversions import Conversions
from .dispatch import OPS
from .graph import Array, Node, Shape, state
from .methods import Methods, check_device

if TYPE_CHECKING:
    from .ops.logits import Logits
    from .writes import View

TensorLike: TypeAlias = "Tensor | ArrayLike"


class Tensor(Methods, Conversions):
    """An array that records how it was computed. Writing to it rebinds the handle to a new value."""

    __slots__ = ("__weakref__", "_data", "_grad", "_logits", "_name", "_node", "_requires_grad", "_view")
    _data: Array
    _grad: Tensor | Callable[[], Tensor] | None  # Compiled steps leave a function that fetches it.
    _logits: Logits | None
    _name: str | None
    _node: Node | None
    _requires_grad: bool
    _view: View | None

    def __init__(
        self,
        data: Any,
        dtype: DTypeLike | None = None,
        requires_grad: bool = False,
        name: str | None = None,
        device: Any = None,
    ) -> None:
        """Copy `data` into a new leaf. Arrays keep their dtype, and Python floats make float64."""
        check_device(device)
        value = OPS["detach"](OPS["asarray"](data, dtype))
        self._data, self._node, self._requires_grad = value._data, value._node, False
        self._grad = self._logits = self._view = None
        self.name = name
        self.requires_grad = requires_grad

    # What a tensor is.

    @property
    def shape(self) -> Shape:
        return self._data.shape  # type: ignore[no-any-return]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._data.dtype

    @property
    def ndim(self) -> int:
        return self._data.ndim

    @property
    def size(self) -> int:
        """NumPy's number of elements. Called, as `x.size()` or `x.size(0)`, it is PyTorch's shape."""
        return self._sizes if is_calling_attribute() else self._data.size  # type: ignore[return-value]

    @property
    def name(self) -> str | None:
        return self._name

    @name.setter
    def name(self, name: str | None) -> None:
        self._name = name
        if self._node is not None:
            self._node.name = name

    @property
    def node(self) -> Node:
        """This value's place in the graph. A value that was not recorded becomes a leaf."""
        if state.trace is not None:
            state.trace.capture(self)
        return self._node or self._new_leaf()

    def _new_leaf(self) -> Node:
        self._node = node = Node(self._data, self._requires_grad)
        node.owner, node.name = weakref.ref(self), self._name
        return node

    def __len__(self) -> int:
        return len(self._data)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        details = f", dtype={self.dtype}" + ", requires_grad=True" * self._requires_grad
        details += f", name={self._name!r}" if self._name else ""
        return f"tensor({np.array2string(self._data, separator=', ', prefix='tensor(')}{details})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self)._restore, (self._concrete("pickling"), self._requires_grad, self._name, self.grad)

    @classmethod
    def _restore(cls, data: Array, requires_grad: bool, name: str | None, grad: Tensor | None) -> Self:
        tensor = cls(data, requires_grad=requires_grad, name=name)
        tensor.grad = grad
        return tensor

    # Gradients.

    @property
    def requires_grad(self) -> bool:
        if state.trace is not None:
            state.trace.capture(self)
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, required: bool) -> None:
        if required != self.requires_grad:
            OPS["set_requires_grad"](self, bool(required))

    def requires_grad_(self, required: bool = True) -> Self:
        self.requires_grad = required
        return self

    @property
    def is_leaf(self) -> bool:
        node = self._node
        return not (node and node.requires_grad and node.primitive and node.primitive.differentiable)

    @property
    def grad(self) -> Tensor | None:
        if state.trace is not None:
            state.trace.read_grad(self)
        if callable(self._grad):
            self._grad = self._grad()
        return self._grad

    @grad.setter
    def grad(self, gradient: TensorLike | None) -> None:
        if gradient is not None and gradient is not self._grad:
            gradient = OPS["asarray"](gradient, self.dtype).copy()
            if gradient.shape != self.shape:
                raise ValueError(
                    f"a gradient of shape {gradient.shape} does not fit a tensor of {self.shape}"
                )
        if state.trace is not None:
            state.trace.write_grad(self)
        self._grad = gradient

    def retain_grad(self) -> None:
        """Have `backward` fill `.grad` although this tensor is not a leaf."""
        self.node.owner = weakref.ref(self)

    def backward(
        self, gradient: TensorLike | None = None, retain_graph: bool = False, create_graph: bool = False
    ) -> None:
        """Add this tensor's gradient to the `.grad` of every leaf that it depends on."""
        OPS["backward"](self, gradient, retain_graph, create_graph)

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, value: TensorLike) -> None:
        OPS["replace"](self, value)


def wrap(data: Array, node: Node | None = None, kind: type[Tensor] = Tensor) -> Tensor:
    """A handle to an array that nothing else will change. It is not copied."""
    tensor = object.__new__(kind)
    tensor._data, tensor._node = data, node
    tensor._requires_grad = node is not None and node.requires_grad
    tensor._grad = tensor._logits = tensor._name = tensor._view = None
    return tensor
