"""What takes the place of `range`, `np.zeros` and the like when the model calls them with a symbolic size."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ... import ops
from ...compiler.sizes import symbols
from ...compiler.sizes.symbols import Symbol, handed, ledger_of, plain
from ...core import tree
from .audit import SizedSequence

symbols.PASS_THROUGH_MODULES.add(__name__)


def _making_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    """An array that is made from a size becomes a tensor, so that what is done with it is recorded."""

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        audit = ledger_of((args, kwargs))
        args, kwargs = tree.map_leaves(handed, (args, kwargs))
        result = function(*args, **kwargs)
        return audit.as_tensor(result) if audit and isinstance(result, np.ndarray) else result

    return stand_in


def _counting(arange: Callable[..., Any]) -> Callable[..., Any]:
    """The length of a range is a rounded quotient, whose formula the exporter must know."""

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        if len(args) > 1 and tree.select(args, Symbol):
            start, stop, step = (*args, kwargs.get("step", 1))[:3]
            span = stop - start if step > 0 else start - stop
            handed(math.ceil(max(span, 0) / abs(step)))
        return arange(*args, **kwargs)

    return stand_in


def _range(*args: Any) -> Any:
    if (audit := ledger_of(args)) is None:
        return range(*args)
    return audit.sequence(range(*map(handed, args)), tree.select(args, Symbol)[0])


def _copy(kind: type, items: Any = ()) -> Any:
    """`list(range(n))` can be looked into no more than the range."""
    if type(items) is SizedSequence and (audit := ledger_of(items)):
        return audit.sequence(kind(plain(items)), items)
    return kind(items)


def _print(*args: Any, **kwargs: Any) -> None:
    print(*tree.map_leaves(plain, args), **kwargs)


def _product(values: Any, *args: Any, **kwargs: Any) -> Any:
    if args or kwargs or not tree.select(values, Symbol):
        return np.prod(values, *args, **kwargs)
    return np.int64(1) * math.prod(values)


_ARRAY_MAKERS = (
    np.linspace, np.zeros, np.ones, np.empty, np.full, np.eye, np.identity, np.tri, np.array,
    np.asarray, np.tile, np.repeat, np.broadcast_to,
)  # fmt: skip

# By the id of what each replaces.
STAND_INS: dict[int, Callable[..., Any]] = {
    **symbols.STAND_INS,
    id(print): _print,
    id(np.arange): _counting(_making_arrays(np.arange)),
    id(ops.arange): _counting(ops.arange),
    id(np.prod): _product,
    id(range): _counting(_range),
    **{id(kind): functools.partial(_copy, kind) for kind in (list, tuple)},
    **{id(function): _making_arrays(function) for function in _ARRAY_MAKERS},
}
