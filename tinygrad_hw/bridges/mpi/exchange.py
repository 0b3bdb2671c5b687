"""The op that sums one buffer over the ranks, and meanwhile holds their weights together.

Its first operand is the `enabled` of all effects, so it runs once each time that the program reaches it,
eagerly or from native code, and never while the program is traced.
"""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ... import ops
from ...core import effects
from ...core.dtypes import is_complex, is_inexact
from ...core.graph import Array, state
from ...core.optional_gradients import gradient_exists, make_optional
from ...core.primitive import Primitive
from ...core.tensor import Tensor, TensorLike
from .channel import Channel, RankError

# How far a tensor may be from rank 0's after one step: a fraction of its largest element, and a floor.
_RELATIVE, _ABSOLUTE = 1e-3, 1e-6


def summing_op(channel: Channel) -> Primitive:
    """The op for one channel. Nothing of the channel is compiled in, so all ranks can share cached code.

    After the buffer come any tensors that must be equal on all ranks, which have `names`, and then their
    checksums.
    """

    def forward(
        is_enabled: Array,
        buffer: Array,
        *shared: Array,
        intent: str,
        names: Sequence[str] = (),
    ) -> Array:
        if not effects.may_communicate():
            return buffer
        if not is_enabled:
            raise RankError(
                "the backward pass would have to repeat an exchange between the ranks. Call join and "
                "average_gradients outside tg.checkpoint, and outside a jitted function unless it calls "
                "backward itself."
            )
        channel.agree(intent)
        if shared:
            *tensors, checksums = shared
            bits = channel.stack(checksums).view(np.int64)
            for i in np.flatnonzero((bits != bits[0]).any(axis=0)).tolist():
                _reconcile(channel, names[i], tensors[i])
        return channel.total(buffer)

    def shape(is_enabled: Any, buffer: Any, *others: Any, **settings: Any) -> Any:
        return buffer.shape, buffer.dtype

    op = Primitive(forward, name="all_reduce", shape=shape, can_fail=True, takes_complex=True)
    op.builtin = op.communicates = True
    return op


def _reconcile(channel: Channel, name: str, own: Array) -> None:
    """Take rank 0's values where they differ by rounding, as eager and compiled updates do. Or else raise."""
    first = channel.first_array(own)
    is_close = _is_close(own, first)
    strays = np.flatnonzero(~channel.stack(np.array(is_close)))
    if strays.size:
        raise RankError(
            f"{name} differs between rank 0 and rank {strays[0]}. Every rank must make the same updates, "
            "with the same settings. After loading or changing weights, call ranks.synchronize(). A buffer "
            "that follows the data needs a name that starts with `running_`, to be averaged, or else "
            "persistent=False, to stay each rank's own."
        )
    # Values are otherwise immutable. But this is the memory that a native step goes on to update, and
    # whoever else holds it sees no more than another rounding.
    if channel.rank and own.flags.writeable:
        own[...] = first


@np.errstate(all="ignore")
def _is_close(own: Array, first: Array) -> bool:
    if not is_inexact(own.dtype):
        return np.array_equal(own, first)
    largest = float(np.max(abs(first), initial=0, where=np.isfinite(first)))
    allowed = max(_RELATIVE, 4 * float(np.finfo(own.dtype).eps)) * largest + _ABSOLUTE
    return np.allclose(own, first, rtol=0, atol=allowed, equal_nan=True)


def describe(tensors: Mapping[str, Tensor]) -> str:
    """A few words that differ between ranks whose tensors do not match."""
    layout = [(name, tuple(map(int, x.shape)), x.dtype.name) for name, x in tensors.items()]
    count = sum(int(x.size) for x in tensors.values())
    return f"{count} numbers in {len(layout)} tensors (layout {zlib.crc32(repr(layout).encode()):08x})"


def summed(op: Primitive, x: Tensor) -> Tensor:
    """The sum of a tensor over the ranks, with no gradient."""
    wide = x.detach().astype(np.promote_types(x.dtype, np.float32))  # MPI adds no halves or booleans.
    return op(effects.enabled, wide, intent=f"joins {describe({'rows': x})}").astype(x.dtype)


def average(
    op: Primitive,
    rows: TensorLike,
    parameters: Sequence[Tensor],
    values: Sequence[Tensor],
    shared: Mapping[str, Tensor],
) -> tuple[list[Tensor], Tensor]:
    """Average the parameters' gradients in place. It returns the values' averages, and the total weight.

    The buffer holds the weighted gradients, the weighted values, a flag for each parameter that says
    whether this rank has its gradient, and the weight. `shared` must be equal on all ranks.
    """
    # Half precision would overflow in the sum.
    is_double = any(x.dtype in (np.float64, np.complex128) for x in parameters)
    weight = _as_weight(rows, np.dtype(np.float64 if is_double else np.float32))
    is_sure = [x.grad is not None and gradient_exists(x) is None for x in parameters]
    sent = [*(ops.zeros_like(x) if x.grad is None else x.grad for x in parameters), *values]
    parts = [_weighted(x, weight) for x in sent]
    buffer = ops.concatenate([*parts, _flags(parameters, weight.dtype), weight.reshape(1)])
    total = op(
        effects.enabled,
        buffer,
        *shared.values(),
        ops.stack([_reals(x).sum(dtype=np.float64) for x in shared.values()]),
        intent=f"averages {int(buffer.size)} values for a model of {describe(shared)}",
        names=tuple(shared),
    )

    starts = np.cumsum([0, *(int(part.size) for part in parts)]).tolist()
    divisor = ops.where(total[-1] > 0, total[-1], 1)
    means = [
        _shaped_like(like, total[start:stop] / divisor)
        for like, start, stop in zip(sent, starts, starts[1:], strict=False)
    ]
    for i, parameter in enumerate(parameters):
        parameter.grad = means[i]
        if not is_sure[i]:
            _keep_if(parameter, total[starts[-1] + i] > 0)
    return means[len(parameters) :], total[-1]


def _as_weight(rows: TensorLike, dtype: np.dtype[Any]) -> Tensor:
    weight: Tensor = ops.asarray(rows).astype(dtype)
    if weight.size != 1:
        raise ValueError(f"`rows` must be one number, such as len(x), but it has shape {weight.shape}")
    effects.check((weight >= 0) & (weight < np.inf), "`rows` must be a finite number of at least 0")
    return weight.reshape(())


def _flags(parameters: Sequence[Tensor], dtype: np.dtype[Any]) -> Tensor:
    """A 1 for each parameter that has a gradient on this rank."""
    flags = ops.asarray(np.array([x.grad is not None for x in parameters], dtype))
    for i, parameter in enumerate(parameters):
        if (exists := gradient_exists(parameter)) is not None:  # This step has exchanged before.
            flags[i] *= exists
    return flags


def _keep_if(parameter: Tensor, exists: Tensor) -> None:
    """A parameter that no rank has used gets no gradient, so that weight decay and momentum pass it by."""
    if state.trace is not None:
        make_optional(parameter, exists)
    elif not exists:
        parameter.grad = None


def _reals(x: Tensor) -> Tensor:
    return ops.view_as_real(x) if is_complex(x.dtype) else x


def _weighted(x: Tensor, weight: Tensor) -> Tensor:
    """A mean over no rows is NaN, and counts for nothing."""
    return ops.where(weight > 0, _reals(x).astype(weight.dtype) * weight, 0).reshape(-1)


def _shaped_like(like: Tensor, flat: Tensor) -> Tensor:
    if is_complex(like.dtype):
        return ops.view_as_complex(flat.reshape(*like.shape, 2)).astype(like.dtype)
    shaped = flat.reshape(like.shape)
    return shaped.astype(like.dtype) if is_inexact(like.dtype) else shaped
