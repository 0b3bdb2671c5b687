"""`Tensor`: a handle to an immutable array, and to the node that computed it."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .dispatch import OPS, dispatch_function, dispatch_ufunc
from .graph import Array, Node, Shape, state

if TYPE_CHECKING:
    from .ops.logits import Logits
    from .writes import View

TensorLike: TypeAlias = "Tensor | ArrayLike"


def _method(name: str) -> Callable[..., Tensor]:
    def method(self: Tensor, *args: Any, **kwargs: Any) -> Any:
        return OPS[name](self, *args, **kwargs)

    method.__name__, method.__doc__ = name, f"See `tinygrad_hw.{name}`."
    return method


def _operator(name: str, reflected: bool = False) -> Callable[[Tensor, TensorLike], Tensor]:
    def operator(self: Tensor, other: TensorLike) -> Any:
        if other is None or type(other) is str:
            return NotImplemented
        return OPS[name](other, self) if reflected else OPS[name](self, other)

    return operator


def _in_place(name: str) -> Callable[..., Tensor]:
    return lambda self, *args, **kwargs: OPS["write"](self, OPS[name](self, *args, **kwargs))


class Tensor:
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
        self, data: Any, dtype: DTypeLike | None = None, requires_grad: bool = False, name: str | None = None
    ) -> None:
        """Copy `data` into a new leaf. Arrays keep their dtype, and Python floats make float64."""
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
        return self._data.size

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

    # Leaving the graph. All of these copy, so that nothing outside can change a recorded value.

    def _concrete(self, action: str) -> Array:
        if state.sealed and self._requires_grad:
            raise TypeError(f"{action} would drop the graph")
        if state.trace is not None:
            state.trace.read_value(self, action)
        return self._data

    def numpy(self) -> Array:
        return self._concrete(".numpy()").copy()

    def item(self) -> Any:
        return self._concrete(".item()").item()

    def tolist(self) -> Any:
        return self._concrete(".tolist()").tolist()

    def __bool__(self) -> bool:
        return bool(self._concrete("branching on a tensor"))

    def __float__(self) -> float:
        return float(self._concrete("float() of a tensor").item())

    def __int__(self) -> int:
        return int(self._concrete("int() of a tensor").item())

    def __index__(self) -> int:
        return self._concrete("using a tensor as a Python integer").__index__()

    def __format__(self, spec: str) -> str:
        return format(self._concrete("formatting a tensor").item(), spec) if spec else str(self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if self._requires_grad and state.grad_enabled:
            raise TypeError(
                "turning a tensor that requires a gradient into an ndarray would drop its graph; "
                "call .numpy() if that is what you want"
            )
        return np.array(self._concrete("turning a tensor into an ndarray"), dtype)

    # Operations. They live in `ops/`, and are reached through the registry that NumPy's dispatch uses.

    __array_ufunc__, __array_function__ = dispatch_ufunc, dispatch_function
    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", reflected=True)
    __mod__, __rmod__ = _operator("remainder"), _operator("remainder", reflected=True)
    __pow__, __rpow__ = _operator("power"), _operator("power", reflected=True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", reflected=True)
    __and__ = __rand__ = _operator("bitwise_and")
    __or__ = __ror__ = _operator("bitwise_or")
    __xor__ = __rxor__ = _operator("bitwise_xor")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")  # type: ignore[assignment]
    __hash__ = object.__hash__
    __neg__, __abs__, __invert__ = _method("negative"), _method("absolute"), _method("invert")
    __pos__ = copy = clone = _method("copy")
    __getitem__, __setitem__ = _method("getitem"), _method("setitem")
    __iadd__ = add_ = _in_place("add")
    __isub__ = sub_ = _in_place("subtract")
    __imul__ = mul_ = _in_place("multiply")
    __itruediv__ = div_ = _in_place("divide")
    __ifloordiv__, __imod__, __ipow__ = _in_place("floor_divide"), _in_place("remainder"), _in_place("power")
    __iand__, __ior__, __ixor__ = _in_place("bitwise_and"), _in_place("bitwise_or"), _in_place("bitwise_xor")
    __imatmul__, clamp_, zero_ = _in_place("matmul"), _in_place("clip"), _in_place("zeros_like")
    copy_ = fill_ = _method("write")

    detach, astype = _method("detach"), _method("astype")
    abs, sign, sqrt, square = _method("absolute"), _method("sign"), _method("sqrt"), _method("square")
    exp, expm1, log, log1p, log2 = map(_method, ("exp", "expm1", "log", "log1p", "log2"))
    sin, cos, tanh, erf, floor, ceil = map(_method, ("sin", "cos", "tanh", "erf", "floor", "ceil"))
    pow, isnan, isinf, isfinite = map(_method, ("power", "isnan", "isinf", "isfinite"))
    clip = clamp = _method("clip")
    relu, sigmoid, softmax, log_softmax = map(_method, ("relu", "sigmoid", "softmax", "log_softmax"))
    sum, mean, var, std, logsumexp = map(_method, ("sum", "mean", "var", "std", "logsumexp"))
    max, min, argmax, argmin, any, all = map(_method, ("max", "min", "argmax", "argmin", "any", "all"))
    matmul, dot = _method("matmul"), _method("dot")
    reshape = view = _method("reshape")
    transpose, permute, swapaxes = _method("transpose"), _method("permute_dims"), _method("swapaxes")
    ravel, flatten, squeeze, unsqueeze = map(_method, ("ravel", "flatten", "squeeze", "expand_dims"))
    masked_fill = _method("masked_fill")
    amax, amin, chunk, split_with_sizes = map(_method, ("amax", "amin", "chunk", "split_with_sizes"))
    tril, triu, flip, cumsum, topk = map(_method, ("tril", "triu", "flip", "cumsum", "topk"))
    rsqrt, gather, prod = map(_method, ("rsqrt", "gather", "prod"))

    @property
    def T(self) -> Tensor:
        return self.transpose()

    @property
    def mT(self) -> Tensor:
        return self.swapaxes(-1, -2)


def wrap(data: Array, node: Node | None = None, kind: type[Tensor] = Tensor) -> Tensor:
    """A handle to an array that nothing else will change. It is not copied."""
    tensor = object.__new__(kind)
    tensor._data, tensor._node = data, node
    tensor._requires_grad = node is not None and node.requires_grad
    tensor._grad = tensor._logits = tensor._name = tensor._view = None
    return tensor
