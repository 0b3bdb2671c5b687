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
from ...core.primitive import Primitive
from ...core.tensor import Tensor
from ...core.trace import take_gradient_condition
from .channel import Channel, RankError

# How far a tensor may be from rank 0's after one step: a fraction of its largest element, and a floor.
_RELATIVE, _ABSOLUTE = 1e-3, 1e-6


def summing_op(channel: Channel) -> Primitive:
    """The op for one channel. Nothing of the channel is compiled in, so all ranks can share cached code.

    After the buffer come any tensors that must be equal on all ranks, which have `names`, and then their
    checksums. `needed` has the positions of flags that some rank must have set, with their names.
    """

    def forward(
        is_enabled: Array,
        buffer: Array,
        *shared: Array,
        intent: str,
        names: Sequence[str] = (),
        needed: Sequence[tuple[int, str]] = (),
    ) -> Array:
        if not (is_enabled and effects.may_communicate()):
            return buffer
        channel.agree(intent)
        if shared:
            *tensors, checksums = shared
            bits = channel.stack(checksums).view(np.int64)
            for i in np.flatnonzero((bits != bits[0]).any(axis=0)):
                _reconcile(channel, names[i], tensors[i])
        total = channel.total(buffer)
        for flag, name in needed:
            if not total[flag]:
                raise RankError(
                    f"no rank has a gradient for {name}, and a compiled step can leave such a parameter "
                    "alone only in one of tg.optim's updates, within the same step. Call "
                    "average_gradients just before that update, or freeze it with requires_grad_(False)."
                )
        return total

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
            "that follows the data is averaged over the ranks if its name starts with `running_`."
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
    weight: Any,
    parameters: Mapping[str, Tensor],
    values: Mapping[str, Tensor],
    shared: Mapping[str, Tensor],
) -> list[Tensor]:
    """Average the parameters' gradients in place, and return the averages of the values.

    The buffer holds the weighted gradients, the weighted values, a flag for each parameter that says
    whether this rank has its gradient, and the weight. The `shared` tensors must be equal on all ranks.
    """
    sent = {**parameters, **values}
    own = [parameter.grad for parameter in parameters.values()]
    # Half precision would overflow in the sum.
    is_double = any(x.dtype in (np.float64, np.complex128) for x in parameters.values())
    dtype = np.dtype(np.float64 if is_double else np.float32)
    weight = ops.asarray(weight).astype(dtype)
    if weight.size != 1:
        raise ValueError(f"`rows` must be one number, such as len(x), but it has shape {weight.shape}")
    weight = weight.reshape(())
    effects.check((weight >= 0) & (weight < np.inf), "`rows` must be a finite number of at least 0")
    parts = [
        _weighted(ops.zeros_like(like) if x is None else x, weight, dtype)
        for x, like in zip([*own, *values.values()], sent.values(), strict=True)
    ]
    conditions = [take_gradient_condition(parameter) for parameter in parameters.values()]
    flags = ops.asarray(np.array([gradient is not None for gradient in own], dtype))
    for i, condition in enumerate(conditions):
        if condition is not None:  # This step has exchanged before.
            flags[i] *= condition
    total = op(
        effects.enabled,
        ops.concatenate([*parts, flags, weight.reshape(1)]),
        *shared.values(),
        ops.stack([_reals(x).sum(dtype=np.float64) for x in shared.values()]),
        intent=f"averages {describe(sent)} and compares {len(shared)}",
        names=tuple(shared),
    )

    starts = np.cumsum([0, *(int(part.size) for part in parts)]).tolist()
    divisor = ops.where(total[-1] > 0, total[-1], 1)
    means = [
        _shaped_like(like, total[start:stop] / divisor)
        for like, start, stop in zip(sent.values(), starts, starts[1:], strict=False)
    ]
    unsure = {}
    for i, (name, parameter) in enumerate(parameters.items()):
        flag = starts[-1] + i
        if state.trace is None:
            parameter.grad = means[i] if own[i] is not None or total[flag] else None
            continue
        parameter.grad = means[i]
        if own[i] is None or conditions[i] is not None:
            unsure[parameter] = flag, name
    if unsure:
        _add_conditions(total, unsure)
    return means[len(parameters) :]


def _add_conditions(total: Tensor, unsure: Mapping[Tensor, tuple[int, str]]) -> None:
    """A traced `.grad` cannot be None on some calls only, so it is zeros, with a condition.

    A condition that no optimiser has heeded by the end of the trace must hold on every call.
    """
    assert state.trace is not None
    node, unheeded = total.node, state.trace.gradient_conditions
    added = {parameter: total[flag] > 0 for parameter, (flag, _) in unsure.items()}
    unheeded.update(added)

    def settle() -> None:
        needed = tuple(unsure[x] for x, condition in added.items() if unheeded.get(x) is condition)
        node.settings = {**node.settings, "needed": needed}

    state.trace.at_end.append(settle)


def _reals(x: Tensor) -> Tensor:
    return ops.view_as_real(x) if is_complex(x.dtype) else x


def _weighted(x: Tensor, weight: Tensor, dtype: np.dtype[Any]) -> Tensor:
    """A mean over no rows is NaN, and counts for nothing."""
    return ops.where(weight > 0, _reals(x).astype(dtype) * weight, 0).reshape(-1)


def _shaped_like(like: Tensor, flat: Tensor) -> Tensor:
    if is_complex(like.dtype):
        return ops.view_as_complex(flat.reshape(*like.shape, 2)).astype(like.dtype)
    shaped = flat.reshape(like.shape)
    return shaped.astype(like.dtype) if is_inexact(like.dtype) else shaped
