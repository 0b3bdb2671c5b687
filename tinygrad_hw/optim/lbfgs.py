"""L-BFGS. It runs on arrays in eager code, and as native loops in a compiled step."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from ..core.dtypes import real_dtype
from ..core.graph import enable_grad, no_grad
from ..core.live import assign, operand
from ..core.tensor import Tensor
from ..ops import zeros_like
from .line_search import Point, strong_wolfe
from .optimizer import Optimizer
from .parts import from_pairs, repeat, to_pairs, update_if

_LEAST_CURVATURE = 1e-10  # A pair with less would make the estimate singular or indefinite.


class _Memory(NamedTuple):
    """What lasts from step to step. Its pairs lie in rings, whose one spare row takes each new candidate."""

    moves: Any  # Each row is a change of the weights,
    responses: Any  # the change of the gradient that came with it,
    curvatures: Any  # and the product of those two.
    pairs: Any  # How many have ever been kept.
    last_move: Any
    last_gradient: Any
    n_iter: Any
    func_evals: Any


class _Run(NamedTuple):
    """One call of `step`, between two iterations."""

    memory: _Memory
    weights: Any
    loss: Any
    gradient: Any
    is_done: Any


def _empty_memory(size: int, history: int, dtype: Any) -> _Memory:
    rings = [np.zeros((history + 1, size), dtype), np.zeros((history + 1, size), dtype)]
    vector, count = np.zeros(size, dtype), np.int64(0)
    return _Memory(rings[0], rings[1], np.zeros(history + 1, dtype), count, vector, vector, count, count)


def _remember(memory: _Memory, gradient: Any) -> _Memory:
    """Add the last move and the gradient's response to it, if the loss curves upwards along it."""
    response = gradient - memory.last_gradient
    curvature = response @ memory.last_move
    row = memory.pairs % len(memory.curvatures)
    memory.moves[row] = memory.last_move
    memory.responses[row] = response
    memory.curvatures[row] = curvature
    return memory._replace(pairs=memory.pairs + (curvature > _LEAST_CURVATURE), last_gradient=gradient)


def _direction(memory: _Memory, gradient: Any) -> Any:
    """Minus the gradient, times the estimate of the inverse Hessian: the two-loop recursion."""
    moves, responses, curvatures, pairs = memory[:4]
    rows = len(curvatures)
    oldest = np.maximum(pairs - (rows - 1), 0)

    def remove(carry: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
        index, vector, amounts = carry
        row = (index - 1) % rows
        amounts[row] = amount = moves[row] @ vector / curvatures[row]
        return index - 1, vector - amount * responses[row], amounts

    def scale(vector: Any) -> Any:
        row = (pairs - 1) % rows
        return vector * (curvatures[row] / (responses[row] @ responses[row]))

    def restore(carry: tuple[Any, Any]) -> tuple[Any, Any]:
        index, vector = carry
        row = index % rows
        return index + 1, vector + (amounts[row] - responses[row] @ vector / curvatures[row]) * moves[row]

    _, vector, amounts = repeat(
        lambda x: x[0] > oldest, remove, (pairs, -gradient, np.zeros_like(curvatures))
    )
    vector = update_if(pairs > 0, scale, vector)
    return repeat(lambda x: x[0] < pairs, restore, (oldest, vector))[1]


class _Objective:
    """The loss as a function of one vector, which holds all the weights."""

    def __init__(self, parameters: list[Tensor], closure: Callable[[], Any]) -> None:
        self._parameters, self._closure = parameters, enable_grad()(closure)

    def weights(self) -> Any:
        return _flattened(self._parameters)

    def move_to(self, weights: Any) -> None:
        ends = [0, *itertools.accumulate(map(_length, self._parameters))]
        for parameter, (start, end) in zip(self._parameters, itertools.pairwise(ends), strict=True):
            part = weights[start:end].copy()
            value = from_pairs(part.reshape(-1, 2)) if parameter.is_complex() else part
            assign(parameter, value.reshape(parameter.shape))

    def evaluate(self) -> tuple[Any, Any, Any]:
        """What the closure returns at the present weights, that as a number, and the gradient."""
        returned = self._closure()
        if returned is None:
            raise TypeError("the closure of LBFGS returned None; it must return the loss")
        gradient = _flattened([zeros_like(x) if x.grad is None else x.grad for x in self._parameters])
        loss = operand(returned.detach()) if isinstance(returned, Tensor) else np.asarray(returned)
        return returned, loss.reshape(()).astype(gradient.dtype), gradient


def _flattened(tensors: list[Tensor]) -> Any:
    values = [to_pairs(operand(x)) if x.is_complex() else operand(x) for x in tensors]
    return np.concatenate([value.reshape(-1) for value in values])


def _length(tensor: Tensor) -> int:
    """The number of real values in it."""
    return tensor.numel() * (2 if tensor.is_complex() else 1)


class LBFGS(Optimizer):
    """L-BFGS, which estimates the curvature from its last moves. It suits small, smooth, full-batch problems.

    `step` takes a closure that clears the gradients, computes the loss, calls `backward` and returns it.
    You can compile the closure alone, or the whole step.

    Args:
        params: The tensors to train, all in one group.
        lr: The multiple of each direction to move by, or to try first.
        max_iter: The most iterations in one step.
        max_eval: A step ends once it has called the closure this often; by default `1.25 * max_iter`.
        tolerance_grad: A step ends when no element of the gradient is larger than this.
        tolerance_change: A step ends when the loss or the weights change by less than this.
        history_size: How many moves are remembered. Each takes twice the memory of the weights.
        line_search_fn: With "strong_wolfe", each iteration searches for a good distance.

    Examples:
        >>> w = tg.zeros(2, requires_grad=True)
        >>> opt = optim.LBFGS([w], line_search_fn="strong_wolfe")
        >>> def closure():
        ...     opt.zero_grad()
        ...     loss = ((w - 3) ** 2).sum()
        ...     loss.backward()
        ...     return loss
        >>> opt.step(closure).item(), w.round().tolist()
        (18.0, [3.0, 3.0])
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1.0,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: Literal["strong_wolfe"] | None = None,
    ) -> None:
        if line_search_fn not in (None, "strong_wolfe"):
            raise ValueError(f"line_search_fn must be 'strong_wolfe' or None, not {line_search_fn!r}")
        super().__init__(
            params,
            lr=lr,
            max_iter=max_iter,
            max_eval=max_iter * 5 // 4 if max_eval is None else max_eval,
            tolerance_grad=tolerance_grad,
            tolerance_change=tolerance_change,
            history_size=history_size,
            line_search_fn=line_search_fn,
        )
        self._held()  # So that a compiled step's first call is like the others.

    def add_param_group(self, group: Mapping[str, Any]) -> None:
        """Called once, since all the weights move as one vector."""
        if self.param_groups:
            raise ValueError("LBFGS moves all its parameters as one vector, so give them in one group")
        super().add_param_group(group)

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        """Copy in a snapshot of this optimiser. PyTorch's LBFGS lays its state out differently."""
        if any(own and own.keys() != set(_Memory._fields) for own in saved["state"].values()):
            raise ValueError("the saved state is not that of tinygrad_hw's LBFGS; start LBFGS afresh instead")
        super().load_state_dict(saved)

    def _held(self) -> list[Tensor]:
        """The memory's tensors. They start afresh if the weights' size or dtype has changed."""
        group = self.param_groups[0]
        parameters, history = group["params"], int(group["history_size"])
        size = sum(map(_length, parameters))
        dtype = real_dtype(np.result_type(*[parameter.dtype for parameter in parameters]))
        own = self.state[parameters[0]]
        if not own or (own["moves"].shape, own["moves"].dtype) != ((history + 1, size), dtype):
            own.update(zip(_Memory._fields, map(Tensor, _empty_memory(size, history, dtype)), strict=True))
        return [own[name] for name in _Memory._fields]

    @no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Take up to `max_iter` iterations, and return what the closure returned before the first."""
        if closure is None:
            raise TypeError(
                "LBFGS.step needs a closure that computes the loss and its gradients, and returns it"
            )
        settings = self.param_groups[0].now()
        objective = _Objective(settings["params"], closure)
        returned, loss, gradient = objective.evaluate()
        held = self._held()
        memory = _Memory(*[operand(tensor).copy() for tensor in held])
        limits = memory.n_iter + settings["max_iter"], memory.func_evals + settings["max_eval"]
        is_done = (abs(gradient).max() <= settings["tolerance_grad"]) | (memory.n_iter >= limits[0])
        run = _Run(
            memory._replace(func_evals=memory.func_evals + 1), objective.weights(), loss, gradient, is_done
        )
        run = repeat(lambda run: ~run.is_done, lambda run: _iterate(run, objective, settings, *limits), run)
        objective.move_to(run.weights)
        for tensor, value in zip(held, run.memory, strict=True):
            assign(tensor, value)
        return returned


def _iterate(
    run: _Run, objective: _Objective, settings: Mapping[str, Any], last_iteration: Any, last_evaluation: Any
) -> _Run:
    """Choose a direction, and move along it if it leads down."""
    memory = _remember(run.memory, run.gradient)
    direction = _direction(memory, run.gradient)
    start = Point(np.zeros_like(run.loss), run.loss, run.gradient @ direction, run.gradient)
    # With no curvature known yet, the first move is a short one.
    distance = settings["lr"] / np.where(memory.n_iter == 0, np.maximum(abs(run.gradient).sum(), 1), 1)
    is_last = memory.n_iter + 1 >= last_iteration
    tolerance, length = settings["tolerance_change"], abs(direction).max()

    def probe(distance: Any) -> Point:
        objective.move_to(run.weights + distance * direction)
        _, loss, gradient = objective.evaluate()
        return Point(distance, loss, gradient @ direction, gradient)

    def descend(_: tuple[Point, Any]) -> tuple[Point, Any]:
        if settings["line_search_fn"]:
            budget = last_evaluation - memory.func_evals + 1
            return strong_wolfe(probe, start, distance, tolerance / length, budget)
        unseen = start._replace(distance=distance)  # The next step evaluates the last point.
        return update_if(~is_last, lambda _: probe(distance), unseen), (~is_last).astype(np.int64)

    # A NaN goes on into the weights, as it does with any other optimiser.
    end, evaluations = update_if(~(start.slope > -tolerance), descend, (start, np.int64(0)))
    move = end.distance * direction
    memory = memory._replace(
        last_move=move, n_iter=memory.n_iter + 1, func_evals=memory.func_evals + evaluations
    )
    is_flat = abs(end.gradient).max() <= settings["tolerance_grad"]
    has_stalled = (end.distance * length <= tolerance) | (abs(end.loss - start.loss) < tolerance)
    is_done = is_last | (memory.func_evals >= last_evaluation) | is_flat | has_stalled
    return _Run(memory, run.weights + move, end.loss, end.gradient, is_done)
