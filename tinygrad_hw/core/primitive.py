"""Declaring an operation, and recording a call of it."""

from __future__ import annotations

import copy
import inspect
import itertools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypedDict, Unpack

import numpy as np

from .batching import broadcasting
from .bytecode import reads_metadata, unread_values
from .dispatch import OPS
from .dtypes import NUMBERS, is_complex, is_inexact, is_numeric
from .graph import SEVERAL, Array, Node, state
from .kernels import fused
from .marks import is_marked
from .ownership import is_library_module
from .shapes import check_shape_rule
from .tensor import Tensor, wrap

if TYPE_CHECKING:
    from .replay import Replay

Rule: TypeAlias = Callable[..., Any]

PRIMITIVES: dict[str, Primitive] = {}  # The built-in ones. The test suite is generated from these.


class Domain(NamedTuple):
    """Where tests draw an operand from. `kinds` are NumPy's: f for floats, i for integers, b for booleans.

    An op that takes complex numbers gets them wherever it gets floats, with the real part in the range.
    The kind c alone is for an operand that must be complex.
    """

    low: float = -math.inf
    high: float = math.inf
    kinds: str = "f"


class Primitive:
    """An operation with its own gradient rule. See `primitive` for the arguments."""

    __signature__: inspect.Signature  # Only those that are public functions have one.
    is_slice = False  # Whether its result is `x[index]`, so that backward can add its gradient in place.
    communicates = False  # Whether other processes take part in each call, so that none may be repeated.
    subgraphs: tuple[Replay, ...] = ()  # The graphs that it runs, as a scan does its body.

    def __init__(
        self,
        forward: Callable[..., Any],
        vjp: Rule | Sequence[Rule | None] | None = None,
        *,
        name: str | None = None,
        elementwise: bool = False,
        scalar: Callable[..., Any] | None = None,
        expand: bool | Callable[..., Any] = False,
        core: Sequence[int] | None = None,
        shape: Rule | None = None,
        batch: Rule | None = None,
        identity: bool = False,
        view: bool = False,
        can_fail: bool = False,
        sums: bool = False,
        exact: bool = False,
        random: bool = False,
        surrogate: bool = False,
        holomorphic: bool = False,
        takes_complex: bool = False,
        complex_form: Callable[..., Any] | None = None,
        domain: Domain | Sequence[Domain] = Domain(),  # noqa: B008
        example: Callable[[Any], Any] | None = None,
        builtin: bool = False,
    ) -> None:
        self.name = self.__name__ = name or _default_name(forward, builtin)
        self.__doc__ = forward.__doc__
        self.__module__ = getattr(forward, "__module__", None) or __name__
        if can_fail and (scalar or expand):
            raise ValueError(
                f"{self.name} can fail, so compiled code must call its forward function. "
                "Leave out `scalar` and `expand`."
            )
        self.forward = forward
        self.vjp = vjp
        self.differentiable = vjp is not None
        self.elementwise = elementwise or scalar is not None
        self.scalar = scalar
        self.expand = forward if expand is True else expand or None
        self.core = core
        self.shape = shape
        self.batch = batch
        if batch is None and (self.elementwise or core is not None):
            self.batch = broadcasting
        self.identity = identity
        self.view = view
        self.can_fail = can_fail
        self.sums = sums
        self.exact = exact or identity
        self.random = random
        self.surrogate = surrogate
        self.holomorphic = holomorphic
        self.takes_complex = takes_complex or holomorphic or (builtin and (view or identity))
        self.complex_form = complex_form
        self.domain = domain
        self.example = example
        self.builtin = builtin
        self.reads_metadata = reads_metadata(vjp)
        self._unread: dict[tuple[bool, ...], list[int]] = {}
        if builtin:
            PRIMITIVES[self.name] = self

    @property
    def is_registered(self) -> bool:
        """Whether the library declares it. A user's op is not, nor one that a transform makes for a call."""
        return PRIMITIVES.get(self.name) is self

    def __reduce__(self) -> Any:
        return (_built_in, (self.name,)) if self.is_registered else self.forward.__qualname__

    def __deepcopy__(self, memo: Any) -> Primitive:
        return self

    def __repr__(self) -> str:
        return f"<primitive {self.name}{self._parameters()}>"

    def _parameters(self) -> str:
        """Those of a public function, for `help`, which shows an object's repr and not its signature."""
        if not hasattr(self, "__signature__"):
            return ""
        parameters = [p.replace(annotation=p.empty) for p in self.__signature__.parameters.values()]
        return str(inspect.Signature(parameters))

    def __call__(self, *operands: Any, **settings: Any) -> Tensor:
        """Apply the op. One that has several results returns a tuple of tensors."""
        if not self.builtin:
            settings = copy.deepcopy(settings)
        if state.innermost is not None:
            if state.trace is not None:
                if not self.takes_complex and _holds_complex(operands):
                    return self._call_on_complex(operands, settings)
                return state.trace.apply(self, operands, settings)  # type: ignore[no-any-return]
            operands = tuple(x._now() if isinstance(x, Tensor) else x for x in operands)
        values: list[Any] = []
        tracked = False
        for x in operands:
            if isinstance(x, Tensor):
                values.append(x._array if x._link is None else x._now()._array)
                tracked = tracked or x._requires_grad
            elif type(x) in NUMBERS:
                values.append(x)
            elif is_marked(x):
                return self(*[OPS["asarray"](x) if is_marked(x) else x for x in operands], **settings)
            else:
                values.append(to_array(x))
        if not self.takes_complex:
            for x in values:  # `_holds_complex`, without the cost of its calls.
                if type(x) is complex or (type(x) not in NUMBERS and x.dtype.kind == "c"):
                    return self._call_on_complex(operands, settings)
        result = self.evaluate(values, settings)
        if not (tracked and self.differentiable and state.grad_enabled):
            return tuple(map(wrap, result)) if type(result) is tuple else wrap(result)  # type: ignore[return-value]
        inputs: list[Node] = []
        for x in operands:
            if isinstance(x, Tensor):
                inputs.append(x._node or x._new_leaf())
            else:
                inputs.append(constant(values[len(inputs)]))
        node = self.record(result, inputs, values, settings)
        return results(node, result) if type(result) is tuple else wrap(result, node)

    def _call_on_complex(self, operands: Sequence[Any], settings: dict[str, Any]) -> Tensor:
        if self.complex_form is None:
            raise self._refusal("take")
        return self.complex_form(*map(_as_operand, operands), **settings)  # type: ignore[no-any-return]

    def _refusal(self, verb: str) -> TypeError:
        fix = "Use .real, .imag or .abs() first"
        if not self.builtin:
            fix = "Declare it with holomorphic=True or takes_complex=True"
        place = f", which {state.scope.name} calls," if state.scope and state.scope.name != self.name else ""
        return TypeError(f"{self.name}{place} does not {verb} complex numbers. {fix}.")

    def apply(self, *operands: Any, **settings: Any) -> Any:
        """Call as a NumPy function would be: arrays give an array, tensors a tensor. Rules call this."""
        for operand in operands:
            if isinstance(operand, Tensor):
                return self(*operands, **settings)
        return self.forward(*operands, **settings)

    def evaluate(self, values: Sequence[Any], settings: dict[str, Any]) -> Any:
        """Run the forward function: an array, or a tuple of arrays."""
        if state.inspector is not None:
            return state.inspector.forward(self, values, settings)
        if not self.builtin:  # A user's function may write to what it is given, or keep what it returns.
            result = self.forward(*map(copy.copy, values), **settings)
            result = tuple(map(to_array, result)) if isinstance(result, tuple) else to_array(result)
            self._check_declaration(values, settings, result)
            return result
        result = self.forward(*values, **settings)
        if type(result) is np.ndarray:
            return result
        return tuple(map(np.asarray, result)) if isinstance(result, tuple) else np.asarray(result)

    def _check_declaration(self, values: Sequence[Any], settings: dict[str, Any], result: Any) -> None:
        """Compiled code trusts what a user declares, so each real result is compared with that."""
        if not self.takes_complex and _holds_complex(result):
            raise self._refusal("give")
        if self.shape is not None:
            check_shape_rule(self, values, settings, result)
        if self.identity and not _is_same(result, np.asarray(values[0])):
            raise ValueError(
                f"{self.name} is declared an identity, which compiled code skips, but it did not return "
                "its first operand unchanged. Leave out `identity=True`."
            )

    def record(
        self, result: Any, inputs: Sequence[Node], values: list[Any], settings: dict[str, Any]
    ) -> Node:
        """The node for one call. It keeps only the values that the needed rules read."""
        several = type(result) is tuple
        node = Node(SEVERAL if several else result, False, self, tuple(inputs), settings)
        flags = []  # Every eager op comes this way, and on Python 3.11 a comprehension costs a call.
        for source in inputs:
            flags.append(source.requires_grad)
        if True in flags and self.differentiable and state.grad_enabled and node.dtype.kind in "fc":
            tracked, saved = tuple(flags), [result, *values]
            if (unread := self._unread.get(tracked)) is None:
                unread = self._unread[tracked] = self._find_unread(tracked)
            for position in unread:
                saved[position] = None
            if several:  # An unused result gets zeros like itself.
                saved[0] = result
            # A tuple says that there is nothing to free, so backward may come this way again.
            node.saved = tuple(saved) if len(unread) == len(saved) and not several else saved
            node.requires_grad, node.tracked = True, tracked
            if state.inspector is not None:
                state.inspector.locate(node)
        return node

    def _find_unread(self, tracked: tuple[bool, ...]) -> list[int]:
        """Which of the result and the operands no needed rule reads."""
        assert self.vjp is not None
        if callable(self.vjp):
            return unread_values([self.vjp], len(tracked))
        if len(self.vjp) != len(tracked):
            raise TypeError(
                f"{self.name} has {len(self.vjp)} gradient rules but got {len(tracked)} operands. "
                "Pass arrays by position and settings by keyword; put None for an operand with no gradient."
            )
        return unread_values(filter(None, itertools.compress(self.vjp, tracked)), len(tracked))


class PrimitiveOptions(TypedDict, total=False):
    """The keywords of `primitive`."""

    name: str | None
    elementwise: bool
    scalar: Callable[..., Any] | None
    expand: bool | Callable[..., Any]
    core: Sequence[int] | None
    shape: Rule | None
    batch: Rule | None
    identity: bool
    view: bool
    can_fail: bool
    sums: bool
    exact: bool
    random: bool
    surrogate: bool
    holomorphic: bool
    takes_complex: bool
    complex_form: Callable[..., Any] | None
    domain: Domain | Sequence[Domain]
    example: Callable[[Any], Any] | None


def primitive(
    vjp: Rule | Sequence[Rule | None] | None = None, **options: Unpack[PrimitiveOptions]
) -> Callable[[Callable[..., Any]], Primitive]:
    """Declare an operation from its NumPy forward function.

    Args:
        vjp: `rule(g, out, *operands, **settings)`, which turns the result's gradient `g` into the operand's.
            For several operands, a list of rules (None where there is no gradient), or one rule that
            returns a tuple. For several results, `g` and `out` are tuples.
        name: What drawings and errors call the op. By default it is the forward function's name.
        elementwise: Operands broadcast, and the engine sums each gradient back to its operand's shape.
        scalar: For an elementwise op, its form on the compiler's vector registers.
        expand: True if the forward function also runs on tensors, or an equivalent function that does.
            The compiler then compiles the parts, where it would otherwise call NumPy.
        core: How many trailing axes of each operand the op works on, if it broadcasts over the others, as a
            matrix product does. `vmap` then calls it once, and not once for each case.
        shape: The shape rule. `shape(*operands, **settings)` gives the result's `(shape, dtype)`, or a list
            of such pairs for several results. Its operands are Python numbers, or arrays whose contents
            mean nothing. `jit` can then trace the op without running it. Each real result is checked
            against the rule.
        batch: The batching rule, which `vmap` calls once in place of a call for each case.
            `batch(node, size, *operands, **settings)` returns the results of all `size` cases along a new
            first axis. Each operand has a `.value`, whose first axis holds the cases if it is `.mapped`,
            and `.stacked(size)` has that axis either way. `node.shape` is the shape of one case's result.
        identity: The result is the first operand, unchanged. Unless the op can fail, compiled code and
            `scan` skip the forward function, and ONNX needs no form for it.
        view: It only rearranges the first operand's elements, so `scan` repeats it for the backward pass
            in place of storing its result. The result is still a tensor of its own.
        can_fail: It may raise on some values, so it runs even where nothing uses its result, in the function
            of a `scan` or a `vmap` too.
        sums: It adds up its operands' elements, or products of them, so `jit(verify=True)` allows for the
            rounding of a sum.
        exact: The `scalar` form rounds just as the forward function does, so `verify=True` allows it nothing.
        random: It turns random bits or draws in its operands into samples, so ONNX export refuses it.
        surrogate: The rule is not the true derivative, on purpose.
        holomorphic: It takes complex numbers, and has a complex derivative, as `exp` and products do. Write
            the rule as for real numbers: the engine conjugates `g` before it, and its result after it.
        takes_complex: It takes complex numbers, and its rule is used as it stands. There, `g` and the result
            are each the gradient for the real part plus `1j` times that for the imaginary part.
        complex_form: A function of tensors that is called in the op's place if an operand is complex.
            An op with none of these three refuses complex numbers.
        domain: Where tests draw the operands from; one `Domain`, or one for each operand.
        example: `example(draw)` draws operands and settings, where broadcastable shapes are not enough.

    Returns:
        A decorator for the forward function.

    Examples:
        >>> @tg.primitive(lambda g, out, x: g * 3 * x**2, elementwise=True)
        ... def cube(x):
        ...     return x**3
        >>> x = tg.tensor(2.0, requires_grad=True)
        >>> cube(x).backward()
        >>> x.grad.item()
        12.0

        An op that is not elementwise can say what shape it gives, and how it takes a batch:

        >>> @tg.primitive(
        ...     lambda g, out, x: mirror(g),
        ...     shape=lambda x: (x.shape, x.dtype),
        ...     batch=lambda node, size, x: mirror(x.value),
        ...     view=True,
        ... )
        ... def mirror(x):
        ...     return x[..., ::-1]
        >>> tg.vmap(mirror)(tg.tensor([[1, 2], [3, 4]])).tolist()
        [[2, 1], [4, 3]]
    """

    def declare(forward: Callable[..., Any]) -> Primitive:
        builtin = is_library_module(getattr(forward, "__module__", None))
        return Primitive(forward, vjp, builtin=builtin, **options)

    return declare


def fused_op(op: Primitive) -> Primitive:
    """Give large operands of an elementwise op to its compiled form."""
    op.forward = fused(op.forward, traced=op)
    return op


def _holds_complex(operand: Any) -> bool:
    if type(operand) in NUMBERS:
        return type(operand) is complex
    if isinstance(operand, list | tuple):
        return any(map(_holds_complex, operand))
    return is_complex((operand if isinstance(operand, Tensor) else np.asarray(operand)).dtype)


def _as_operand(x: Any) -> Any:
    return x if type(x) in NUMBERS else OPS["asarray"](x)


def _default_name(forward: Callable[..., Any], builtin: bool) -> str:
    """The library calls a primitive `sum_p` where `sum` is the public function that is built on it."""
    name = forward.__name__.lstrip("_")
    return name.removesuffix("_p") if builtin else name


def _is_same(result: Any, operand: Array) -> bool:
    if isinstance(result, tuple) or result.dtype != operand.dtype:
        return False
    return np.array_equal(result, operand, equal_nan=True)


def _built_in(name: str) -> Primitive:
    return PRIMITIVES[name]


def to_array(data: Any, dtype: Any = None) -> Array:
    """A private copy of numeric data."""
    array = np.array(data, dtype)
    if not is_numeric(array.dtype) or array.dtype.char in "gG":
        raise TypeError(
            "a tensor holds real or complex floats of up to 64 bits a part, integers or booleans, "
            f"not {type(data).__name__} of dtype {array.dtype}"
        )
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def constant(value: Any) -> Node:
    """The leaf for an operand that is no tensor."""
    node = Node(np.asarray(value))
    node.weak = type(value) in NUMBERS
    return node


def results(node: Node, result: Any) -> Any:
    """Handles to what a call returned. Each of several results gets a `pick` node."""
    if type(result) is not tuple:
        return wrap(result, node)
    picks = [
        Node(part, node.requires_grad and is_inexact(part.dtype), pick, (node,), {"index": index})
        for index, part in enumerate(result)
    ]
    for part in picks:
        part.trace_id, part.source, part.scope = node.trace_id, node.source, node.scope
        part.tracked = (part.requires_grad,)
    return tuple(map(wrap, result, picks))


pick = Primitive(lambda parts, index: parts[index], lambda g, out, parts, index: {index: g}, name="pick")
