"""`Tensor`: a handle to an immutable array, and to the node that computed it."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .conversions import Conversions
from .device import Device
from .dispatch import OPS
from .dtypes import is_complex, is_floating
from .graph import Array, Node, Shape, state
from .methods import Methods, check_device
from .shapes import is_abstract
from .size import Size, size_of

if TYPE_CHECKING:
    from .logits import Logits
    from .views import Snapshot, Version, View

TensorLike: TypeAlias = "Tensor | ArrayLike"


class LeafOptions(TypedDict, total=False):
    """The keywords that every function that makes a leaf takes. See `tg.tensor`."""

    requires_grad: bool
    name: str | None
    device: Any


class CreationOptions(LeafOptions, total=False):
    """The same, with a dtype."""

    dtype: DTypeLike


class Tensor(Methods, Conversions):
    """An array that records how it was computed. Writing to it rebinds the handle to a new value."""

    __slots__ = (
        "__weakref__",
        "_array",
        "_grad",
        "_link",
        "_logits",
        "_name",
        "_node",
        "_registered_hooks",  # Unset unless a leaf has some.
        "_requires_grad",
        "_version",
    )  # fmt: skip
    # These can be out of date. Read them on `_now()`, or through the properties.
    _array: Array
    _grad: Tensor | Callable[[], Tensor] | None  # Compiled steps leave a function that fetches it.
    _link: View | Snapshot | None
    _logits: Logits | None
    _name: str | None
    _node: Node | None
    _requires_grad: bool
    _version: Version | None

    device = Device()
    is_cuda = is_sparse = False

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
        value = compacted(OPS["stop_gradient"](OPS["asarray"](data, dtype)))
        self._array, self._node, self._requires_grad = value._array, value._node, False
        self._grad = self._link = self._logits = self._version = None
        self.name = name
        self.requires_grad = requires_grad

    def _now(self) -> Tensor:
        """The handle that holds the present value: this one, or its shadow in a trace. Views catch up."""
        own = self
        if state.innermost is not None:
            if self._link is not None and state.trace is not None:
                state.trace.capture(self)
            own = state.innermost.shadow(self)
        if own._link is not None and own._link.is_behind():
            OPS["catch_up"](self, own)
        return own

    def _captured(self) -> Tensor:
        """`_now()`, for a use that a trace must know of."""
        if state.trace is not None:
            state.trace.capture(self)
        return self._now()

    @property
    def _data(self) -> Array:
        """The present value. It must not be changed."""
        if self._link is None and state.innermost is None:
            return self._array
        return self._now()._array

    # What a tensor is.

    @property
    def shape(self) -> Shape:
        """The size of each axis."""
        return self._array.shape if state.innermost is None else state.innermost.shape_of(self)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy dtype of the elements."""
        own = self if self._link is None and state.innermost is None else self._now()
        return own._array.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        own = self if state.innermost is None else state.innermost.shadow(self)
        return own._array.ndim

    @property
    def size(self) -> Size:
        """NumPy's number of elements. Called, as `x.size()` or `x.size(0)`, it is PyTorch's shape."""
        return size_of(self._array.shape) if state.innermost is None else state.innermost.size_of(self)

    @property
    def name(self) -> str | None:
        """The tensor's label in drawings. It can be set."""
        return self._name

    @name.setter
    def name(self, name: str | None) -> None:
        self._name = name
        if self._node is not None:
            self._node.name = name

    @property
    def node(self) -> Node:
        """This value's place in the graph. A value that was not recorded becomes a leaf."""
        return self._captured()._node or self._new_leaf()

    def _new_leaf(self) -> Node:
        own = self if state.innermost is None else state.innermost.shadow(self)
        own._node = node = Node(own._array, own._requires_grad)
        node.owner, node.name = weakref.ref(self), self._name
        return node

    def dim(self) -> int:
        """The number of axes, like `ndim`."""
        return len(self.shape)

    ndimension = dim

    def numel(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def element_size(self) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    def is_floating_point(self) -> bool:
        """Whether the elements are real floats."""
        return is_floating(self.dtype)

    def is_complex(self) -> bool:
        """Whether the elements are complex numbers."""
        return is_complex(self.dtype)

    def cuda(self, device: Any = None, non_blocking: bool = False) -> None:
        """Refused, since tinygrad_hw runs on the CPU only."""
        check_device("cuda")

    @property
    def T(self) -> Tensor:
        """A view with the axes in reverse order."""
        return OPS["transpose"](self)  # type: ignore[no-any-return]

    @property
    def mT(self) -> Tensor:
        """A view with the last two axes exchanged: the transpose of each matrix in a batch."""
        return self.swapaxes(-1, -2)

    @property
    def H(self) -> Tensor:
        """The conjugate of `T`."""
        if self.ndim == 2:
            return self.mH
        return self.conj().T if self.is_complex() else self.T

    @property
    def mH(self) -> Tensor:
        """The conjugate transpose of each matrix in a batch."""
        return self.adjoint()

    @property
    def real(self) -> Tensor:
        """A view of the real parts. Setting it writes them."""
        part: Tensor = OPS["real"](self)
        return part

    @real.setter
    def real(self, value: TensorLike) -> None:
        self.real.copy_(value)

    @property
    def imag(self) -> Tensor:
        """A view of the imaginary parts, or zeros for a real tensor. Setting it writes them."""
        part: Tensor = OPS["imag"](self)
        return part

    @imag.setter
    def imag(self, value: TensorLike) -> None:
        if not self.is_complex():
            raise TypeError(f"a tensor of {self.dtype} has no imaginary part to set")
        self.imag.copy_(value)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a tensor with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        details = f", dtype={self.dtype}"
        if self._now()._requires_grad:
            details += ", requires_grad=True"
        if self._name:
            details += f", name={self._name!r}"
        if is_abstract(self._data):  # As a debugger may find it.
            return f"tensor(<no values while it is traced>, shape={self._data.shape}{details})"
        return f"tensor({np.array2string(self._data, separator=', ', prefix='tensor(')}{details})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self)._restore, (self._concrete("pickling"), self.requires_grad, self._name, self.grad)

    @classmethod
    def _restore(cls, data: Array, requires_grad: bool, name: str | None, grad: Tensor | None) -> Self:
        tensor = cls(data, requires_grad=requires_grad, name=name)
        tensor.grad = grad
        return tensor

    # New tensors like this one, and new values for it.

    def _new(self, name: str, /, *args: Any, **options: Any) -> Tensor:
        options.setdefault("dtype", self.dtype)
        made: Tensor = OPS[name](*args, **options)
        return made

    def new_zeros(self, *shape: Any, **options: Unpack[CreationOptions]) -> Tensor:
        """`tg.zeros`, by default with this tensor's dtype."""
        return self._new("zeros", *shape, **options)

    new_empty = new_zeros

    def new_ones(self, *shape: Any, **options: Unpack[CreationOptions]) -> Tensor:
        """`tg.ones`, by default with this tensor's dtype."""
        return self._new("ones", *shape, **options)

    def new_full(self, shape: Any, fill_value: Any, **options: Unpack[CreationOptions]) -> Tensor:
        """`tg.full`, by default with this tensor's dtype."""
        return self._new("full", shape, fill_value, **options)

    def new_tensor(self, data: Any, **options: Unpack[CreationOptions]) -> Tensor:
        """`tg.tensor`, by default with this tensor's dtype."""
        return self._new("tensor", data, **options)

    def copy_(self, value: Any) -> Tensor:
        """Write `value`, cast to this tensor's dtype and broadcast to its shape. Return this tensor."""
        written: Tensor = OPS["write"](self, value)
        return written

    fill_ = copy_

    def uniform_(
        self, low: TensorLike = 0, /, to: TensorLike = 1, *, generator: Any = None, **bound: TensorLike
    ) -> Tensor:
        """Fill with random floats from `low`, whose keyword is `from`, up to `to`. Return this tensor."""
        low = bound.pop("from", low)
        return self.copy_(self._new("uniform", low, to, size=self.shape, generator=generator, **bound))

    def normal_(self, mean: TensorLike = 0, std: TensorLike = 1, *, generator: Any = None) -> Tensor:
        """Fill with draws from a normal distribution, and return this tensor."""
        return self.copy_(self._new("normal", mean, std, size=self.shape, generator=generator))

    def bernoulli_(self, p: TensorLike = 0.5, *, generator: Any = None) -> Tensor:
        """Fill with 1 with probability `p` and otherwise 0, and return this tensor."""
        return self.copy_(self._new("bernoulli", p, size=self.shape, generator=generator))

    # Gradients.

    @property
    def requires_grad(self) -> bool:
        """Whether operations on this tensor are recorded for `backward`. It can be set on a leaf."""
        if self._link is None and state.innermost is None:
            return self._requires_grad
        return self._captured()._requires_grad

    @requires_grad.setter
    def requires_grad(self, required: bool) -> None:
        if required != self.requires_grad:
            OPS["set_requires_grad"](self, bool(required))

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad`, and return this tensor."""
        self.requires_grad = requires_grad
        return self

    @property
    def is_leaf(self) -> bool:
        """Whether no recorded operation computed this tensor, so that gradients stop here."""
        node = self._now()._node
        return node is None or not node.is_result

    @property
    def grad_fn(self) -> Node | None:
        """The node of the recorded operation that computed this tensor, or None for a leaf."""
        return None if self.is_leaf else self.node

    @property
    def grad(self) -> Tensor | None:
        """The sum of the gradients that `backward` has left here, or None. Set it to None to clear it."""
        if state.trace is not None:
            state.trace.read_grad(self)
        own = self if state.innermost is None else state.innermost.shadow(self)
        if callable(own._grad):
            own._grad = own._grad()
        return own._grad

    @grad.setter
    def grad(self, gradient: TensorLike | None) -> None:
        own = self if state.innermost is None else self._captured()
        if gradient is not None and gradient is not own._grad:
            gradient = OPS["asarray"](gradient, self.dtype).copy()
            if gradient.shape != self.shape:
                raise ValueError(
                    f"a gradient of shape {gradient.shape} does not fit a tensor of {self.shape}"
                )
        if state.trace is not None:
            state.trace.write_grad(self)
        own._grad = gradient

    def retain_grad(self) -> None:
        """Have `backward` fill `.grad` although this tensor is not a leaf."""
        self.node.refuse_if_bypassed()
        self.node.owner = weakref.ref(self)

    def backward(
        self, gradient: TensorLike | None = None, retain_graph: bool = False, create_graph: bool = False
    ) -> None:
        """Add this tensor's gradient to the `.grad` of every leaf that it depends on.

        Args:
            gradient: The gradient to start from, in this tensor's shape. A single number needs none.
            retain_graph: Keep the graph's saved values, so that `backward` can run through it again.
            create_graph: Record the backward pass too, so that the gradients can be differentiated.

        Examples:
            >>> x = tg.tensor(3.0, requires_grad=True)
            >>> (x * x).backward()
            >>> x.grad.item()
            6.0
        """
        OPS["backward"](self, gradient, retain_graph, create_graph)

    @property
    def data(self) -> Tensor:
        """The same as `detach()`. Setting it replaces the value, and records nothing."""
        return self.detach()

    @data.setter
    def data(self, value: TensorLike) -> None:
        OPS["replace"](self, value)


def wrap(data: Array, node: Node | None = None, kind: type[Tensor] = Tensor) -> Tensor:
    """A handle to an array that nothing else will change. It is not copied."""
    tensor = object.__new__(kind)
    tensor._array, tensor._node = data, node
    tensor._requires_grad = node is not None and node.requires_grad
    tensor._grad = tensor._link = tensor._logits = tensor._name = tensor._version = None
    return tensor


def tensor_list(tensors: Any) -> list[Any]:
    """An argument that is one tensor or an iterable of them, as a list."""
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def twin(own: Tensor) -> Tensor:
    """Another handle with the same fields."""
    other = wrap(own._array, own._node)
    other._requires_grad, other._grad, other._name = own._requires_grad, own._grad, own._name
    other._link, other._logits, other._version = own._link, own._logits, own._version
    return other


def copy_value_fields(own: Tensor, source: Tensor) -> None:
    """Give a handle another's value, history and links. Its name and its `.grad` stay."""
    own._array, own._node, own._requires_grad = source._array, source._node, source._requires_grad
    own._link, own._logits, own._version = source._link, source._logits, source._version


def compacted(new: Tensor) -> Tensor:
    """A fresh copy of a slice must not keep the whole array alive."""
    whole = new._array.base
    if isinstance(whole, np.ndarray) and whole.size > new._array.size and state.trace is None:
        new._array = new._array.copy()
    return new
