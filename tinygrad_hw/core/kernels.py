"""Running a function of large arrays as compiled kernels, which pass over memory once and use every core.

The function is plain NumPy that also runs on tensors, as every rule is. Its operands are seen in the order of
their memory, with as few axes as may be, and the outermost of those holds the rows. Sizes and dtypes alone
decide whether a call is compiled, so the same call always gives the same bits.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from .dtypes import NUMBERS
from .graph import Array, Shape, state
from .hooks import Constant
from .memory_order import Layout
from .row_blocks import RowBlocks, block_sizes, row_blocks

F = TypeVar("F", bound=Callable[..., Any])

LARGE = 2**14  # Elements. NumPy has finished with fewer by the time a kernel has been found and called.
_WIDEST_COLUMNS = 512  # Elements. A kernel that goes down the columns of longer rows is slower than NumPy.
_FEWEST_SUMMED = 8  # Rows in a block of a sum, since each block's result is stored.

enabled = True  # Tests switch it off, to have plain NumPy as their reference.

# Code may choose its method by one of these, as `x ** 2` does. Other numbers are arguments of the kernel.
CONSTANTS = frozenset({None, *(n / 2 for n in range(-8, 9))})


def is_round(size: int) -> bool:
    """Whether it has four significant bits, or one digit. A length that keeps changing meets few such."""
    lowest_bit = size & -size
    return size <= 15 * lowest_bit or len(str(size).rstrip("0")) == 1


def are_steady(sides: Shape) -> bool:
    """Whether the sides of an image are likely to come again. Only resizing makes images square."""
    return all(map(is_round, sides)) or (len(sides) > 1 and len(set(sides)) == 1)


def are_allowed() -> bool:
    """Not within a trace, whose arrays may be abstract, and whose watcher must not see the compiler."""
    if not enabled or state.innermost is not None:
        return False
    return "raise" not in np.geterr().values()  # Kernels raise no FloatingPointError.


def fused(function: F, traced: Callable[..., Any] | None = None, sums: bool = False) -> F:
    """Make a function run as kernels when an operand is large. If it cannot run on tensors, `traced` does."""

    @functools.wraps(function)
    def call(*operands: Any, **settings: Any) -> Any:
        for x in operands:
            if type(x) is np.ndarray and x.size >= LARGE:
                result = compiled(traced or function, operands, settings, sums)
                return function(*operands, **settings) if result is None else result
        return function(*operands, **settings)

    return cast(F, call)


def fused_sum(function: F) -> F:
    """`fused`, for a function that ends in a sum over its `axes`."""
    return fused(function, sums=True)


def compiled(
    function: Callable[..., Any],
    operands: Sequence[Any],
    settings: dict[str, Any],
    sums: bool = False,
) -> Any:
    """Run a function of operands that broadcast, one of them large. None if NumPy must.

    It is elementwise, but for any `axes` among its settings, which its results keep. With `sums`, it ends in
    a sum over those.
    """
    if not are_allowed():
        return None
    types: list[Any] = []
    arrays = []
    for x in operands:
        if type(x) is np.ndarray:
            types.append((x.shape, x.dtype, x.strides))
            arrays.append(x)
        elif x is not None and (type(x) not in NUMBERS or type(x) is complex):
            return None
        elif x in CONSTANTS and (x != 0 or math.copysign(1, x) > 0):  # As a key, -0.0 would equal 0.0.
            types.append(Constant(type(x), x))
        elif type(x) is float or abs(x) < 2**63:
            types.append(float if type(x) is float else int)
            arrays.append(np.array(x, types[-1]))
        else:
            return None
    call = _call(function, tuple(types), tuple(settings.items()), sums)
    if call is None:
        return None
    for i, index, order in call.copies:
        arrays[i] = np.ascontiguousarray(arrays[i][index].transpose(order))
    if call.rest is None:
        results = [np.empty(shape, dtype) for shape, dtype, _ in call.results]
        call.blocks.fill(results, arrays)
    else:
        rest = call.rest(function, operands) if call.blocks.left else None
        results = [call.blocks.sum(arrays, rest).reshape(call.results[0][0])]
    results = [x.transpose(back) for x, (_, _, back) in zip(results, call.results, strict=True)]
    return tuple(results) if call.blocks.several else results[0]


class _Call(NamedTuple):
    """All that the operands' types decide."""

    blocks: RowBlocks
    copies: list[tuple[int, tuple[slice, ...], Shape]]  # Arrays that lie otherwise, and how they must.
    results: list[tuple[Shape, np.dtype[Any], Shape]]  # Each as it is stored, and the order of its axes.
    rest: Callable[..., Array] | None  # For a sum over the rows: NumPy's, over those that no block covers.


@functools.lru_cache(1024)
def _call(
    function: Callable[..., Any],
    types: tuple[Any, ...],
    settings: tuple[tuple[str, Any], ...],
    sums: bool,
) -> _Call | None:
    if not _has_native_dtypes(types):
        return None
    arrays = {i: kind for i, kind in enumerate(types) if type(kind) is tuple and kind[0]}
    axes = dict(settings).get("axes", ())
    try:
        layout = Layout({i: (shape, strides) for i, (shape, _, strides) in arrays.items()}, axes, sums)
    except ValueError:  # The shapes do not broadcast, as NumPy will say.
        return None
    inner = [axis for group in layout.groups[1:] for axis in group]
    # A kernel is not worth compiling for rows whose shape may never come again.
    if 0 in layout.whole or not all(is_round(layout.whole[axis]) for axis in inner):
        return None

    gapped = [i for i, (_, dtype, _) in arrays.items() if not layout.is_dense(i, dtype.itemsize)]
    # NumPy sums a view where it lies, and a copy of windows or of a broadcast could be far larger than they.
    if gapped and ((sums and len(arrays) == 1) or any(map(layout.overlaps, gapped))):
        return None
    if not layout.groups[0] and inner[-1] not in axes and layout.merged(layout.whole)[-1] > _WIDEST_COLUMNS:
        return None

    merged_axes = tuple(i for i, group in enumerate(layout.groups) if group and group[0] in axes)
    if axes:
        settings = tuple((dict(settings) | {"axes": merged_axes}).items())
    seen = {i: layout.merged(shape) for i, shape in layout.shapes.items()}
    own = tuple((seen.get(i, ()), kind[1]) if type(kind) is tuple else kind for i, kind in enumerate(types))
    rows, *sides = layout.merged(layout.whole)
    has_rows = tuple(i in seen and seen[i][0] == rows for i in range(len(types)))
    sums_rows = 0 in merged_axes
    sizes = block_sizes(math.prod(sides), _FEWEST_SUMMED if sums_rows else 1)
    blocks = row_blocks(function, own, has_rows, settings, sizes, sums_rows)
    if blocks is None:
        return None

    def rest(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
        operands = list(operands)
        for i, shape in seen.items():
            x = operands[i][layout.distinct(i)].transpose(layout.own_order(i)).reshape(shape)
            operands[i] = x[-blocks.left :] if has_rows[i] else x
        return function(*operands, **dict(settings))

    passed = [i for i, kind in enumerate(types) if not isinstance(kind, Constant)]
    copies = [(passed.index(i), layout.distinct(i), layout.own_order(i)) for i in gapped]
    back = tuple(map(layout.order.index, range(len(layout.order))))
    results = [
        (layout.stored(shape), dtype, back) if shape else ((), dtype, ()) for shape, dtype in blocks.results
    ]
    return _Call(blocks, copies, results, rest if sums_rows else None)


def _has_native_dtypes(types: tuple[Any, ...]) -> bool:
    """Kernels take no float16 arrays. Only NumPy refuses an int that a dtype cannot hold."""
    chars = {kind[1].char for kind in types if type(kind) is tuple}
    return "e" not in chars and (int not in types or chars <= {"f", "d", "?"})
