"""`Ranks`: one model, trained by several processes that each take a share of every batch."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ... import ops
from ...core import tree
from ...core.graph import no_grad, state
from ...core.internals import value_of
from ...core.live import assign
from ...core.tensor import Tensor, TensorLike
from ...nn import Module
from ...ops.rng import random
from ...optim import Optimizer
from .channel import channel_of
from .exchange import average, describe, summed, summing_op

if TYPE_CHECKING:
    from mpi4py import MPI

T = TypeVar("T")

_FEWEST_ROWS = 2  # For a rank, since batch norm needs as many.


class Ranks:
    """The processes that `mpiexec` has started, training one model. Without `mpiexec`, there is one.

    Making it calls `synchronize`, and divides a machine's cores among its ranks. All ranks must make it,
    and then call the same methods in the same order. If they do not, all raise `RankError`.

    Args:
        *parts: What is to be the same on all ranks: modules, tensors, optimisers and schedules.
        comm: An mpi4py communicator. The default is `MPI.COMM_WORLD`.

    Attributes:
        rank: This process's number, from 0.
        size: The number of ranks.

    Examples:
        >>> model = nn.Linear(4, 1)
        >>> optimizer = optim.SGD(model.parameters(), lr=0.1)
        >>> ranks = tg.Ranks(model, optimizer)
        >>> @tg.jit
        ... def step(x):
        ...     optimizer.zero_grad()
        ...     model(x).square().mean().backward()
        ...     ranks.average_gradients(len(x))
        ...     optimizer.step()
        >>> step(ranks.share(tg.ones(8, 4)))
    """

    def __init__(self, *parts: Any, comm: MPI.Intracomm | None = None) -> None:
        for part in parts:
            if not (isinstance(part, Tensor) or hasattr(part, "load_state_dict")):
                raise TypeError(
                    f"Ranks takes modules, tensors, optimisers and schedules, not {type(part).__name__}. "
                    "Write Ranks(model, optimizer), and pass a communicator as comm=."
                )
        self._parts = parts
        if not self._tensors():
            raise ValueError("Ranks got nothing to train; write Ranks(model, optimizer)")
        self._channel = channel_of(comm)
        self._sum = summing_op(self._channel)
        self.rank, self.size = self._channel.rank, self._channel.size
        self.synchronize()

    def average_gradients(self, rows: TensorLike, *values: TensorLike) -> tuple[Tensor, ...]:
        """Replace each `.grad` by its mean over the ranks. Call it after `backward`, and before clipping.

        Buffers named `running_*` of modules in training mode are averaged too, as batch norm's are.

        Args:
            rows: This rank's weight, which is the count that its loss is a mean over. That is usually
                `len(x)`, or the number of targets that are not padding. It may be 0.
            *values: More means to average, such as the loss.

        Returns:
            The averages of the values, which need no gradient.

        Raises:
            RankError: The ranks' weights differ by more than rounding.
        """
        tensors, running, own = self._tensors(), self._running_statistics(), self._unshared_buffers()
        parameters = [x for x in tensors.values() if x.requires_grad]
        averaged = [x for x in tensors.values() if x in running]
        shared = {name: x for name, x in tensors.items() if x not in running and x not in own}
        with no_grad():
            given = [ops.asarray(value) for value in values]
            means, total_rows = average(self._sum, rows, parameters, averaged + given, shared)
            for buffer, mean in zip(averaged, means, strict=False):
                buffer.copy_(ops.where(total_rows > 0, mean, buffer))
        return tuple(means[len(averaged) :])

    def share(self, batch: T) -> T:
        """This rank's rows of a whole batch: anything that can be sliced, or a tuple or dict of such.

        Shares differ by one row at most. Too few rows to give each rank two are cut into fewer shares,
        each of which goes to equally many ranks, so that every row still has the same weight.
        """
        rows: T = self._rows_of(batch)
        return rows

    def _rows_of(self, whole: Any) -> Any:
        if isinstance(whole, Mapping):
            return {key: self._rows_of(part) for key, part in whole.items()}
        if isinstance(whole, tuple):
            return tree.rebuild(whole, [self._rows_of(part) for part in whole])
        if isinstance(whole, list) and any(getattr(item, "ndim", 0) for item in whole):
            raise TypeError(
                "a list of arrays could be a batch's rows, or its inputs and targets. For the latter, as a "
                "DataLoader gives them, write share(tuple(batch)); for rows, share(range(len(batch)))"
            )
        start, stop, _ = self._bounds(len(whole))
        return whole[start:stop]

    def join(self, output: Tensor, rows: int) -> Tensor:
        """All ranks' outputs as one batch, for a loss that is no mean over rows, such as a contrastive one.

        Compute that loss on every rank. After `average_gradients`, given the number of rows in this rank's
        share, the gradients are then those of one process.

        Args:
            output: What was computed from this rank's `share`, with the same number of rows.
            rows: The number of rows in the whole batch.
        """
        start, stop, shares = self._bounds(rows)
        if not output.ndim or len(output) != stop - start:
            raise ValueError(
                f"join got shape {output.shape}, but this rank's share of {rows} rows has {stop - start}"
            )
        before, after = (ops.zeros((n, *output.shape[1:]), dtype=output.dtype) for n in (start, rows - stop))
        own = output if self.rank < shares else ops.zeros_like(output)  # A repeated share counts once.
        whole = summed(self._sum, ops.concatenate([before, own, after]))
        if not output.requires_grad:
            return whole
        # Only this rank has the gradient through these rows, and averaging will shrink it by their share.
        zeros_with_gradient = ops.where(ops.isfinite(output), output - output.detach(), 0)
        amplified = zeros_with_gradient * (rows / max(stop - start, 1))
        return whole + ops.concatenate([before, amplified, after])

    def _bounds(self, rows: int) -> tuple[int, int, int]:
        """Where this rank's share starts and stops, and the number of different shares."""
        shares = self.size
        while shares > 1 and (self.size % shares or rows < shares * _FEWEST_ROWS):
            shares -= 1
        own = self.rank % shares
        return rows * own // shares, rows * (own + 1) // shares, shares

    def broadcast(self, value: T) -> T:
        """Rank 0's value, such as an order of the rows or a decision to stop. It must be picklable."""
        self._begin("calls broadcast")
        return self._channel.first(value)

    def gather(self, value: T) -> list[T]:
        """Every rank's value, in the order of the ranks. It must be picklable."""
        self._begin("calls gather")
        return self._channel.gather(value)

    def synchronize(self) -> None:
        """Give all ranks the weights, buffers and optimiser state of rank 0, to the bit.

        Each other rank also gets a random stream of its own, which follows from the state of rank 0's.
        """
        tensors = self._tensors()
        self._begin(f"synchronizes {describe(tensors)}")
        for tensor in tensors.values():
            first = self._channel.first_array(value_of(tensor))
            if self.rank:
                assign(tensor, first)
        owners = [part for part in self._parts if not isinstance(part, Module | Tensor)]
        own = None if self.rank else ([owner.state_dict() for owner in owners], int(random.counter))
        first_state = self._channel.first(own)
        if self.rank and first_state:
            states, counter = first_state
            for owner, saved in zip(owners, states, strict=True):
                owner.load_state_dict(saved)
            random.set_rng_state(np.array([random.start_of(counter + self.rank)]))

    def _begin(self, intent: str) -> None:
        if state.trace is not None:
            raise RuntimeError(f"a traced step {intent}, which must be done between steps")
        self._channel.agree(intent)

    def _tensors(self) -> dict[str, Tensor]:
        """Each tensor once, by name. They are listed afresh, so that layers can be added or thawed."""
        names: dict[Tensor, str] = {}
        for i, part in enumerate(self._parts):
            prefix = f"part {i}: " if i else ""
            for name, tensor in _named_tensors(part):
                names.setdefault(tensor, prefix + name)
        return {name: tensor for tensor, name in names.items()}

    def _running_statistics(self) -> set[Tensor]:
        return {
            buffer
            for part in self._parts
            if isinstance(part, Module)
            for module in part.modules()
            if module.training
            for name, buffer in module.named_buffers(recurse=False)
            if name.startswith("running_")
        }

    def _unshared_buffers(self) -> set[Tensor]:
        """Those that are not saved, such as caches, and counts of batches, which branches can skip."""
        modules = [part for part in self._parts if isinstance(part, Module)]
        saved = {x for module in modules for x in module._saved_tensors().values()}
        return {
            buffer
            for module in modules
            for name, buffer in module.named_buffers()
            if buffer not in saved or name.endswith("num_batches_tracked")
        }


def _named_tensors(part: Any) -> list[tuple[str, Tensor]]:
    if isinstance(part, Module):
        return [*part.named_parameters(), *part.named_buffers()]
    if isinstance(part, Optimizer):
        trained = [parameter for group in part.param_groups for parameter in group["params"]]
        return [(f"parameter {i}", parameter) for i, parameter in enumerate(trained)]
    return [("the tensor", part)] if isinstance(part, Tensor) else []
