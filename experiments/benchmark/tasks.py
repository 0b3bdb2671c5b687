"""Other things that users compile, each written once for us and for JAX."""

from __future__ import annotations

import importlib
import statistics
import timeit
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

import tinygrad_hw as tg
from tinygrad_hw.core import tree

# `task(lib, xp, array)` gets the transforms, the array functions and a maker of random arrays. It returns
# a function and its arguments.
Task = Callable[[Any, Any, Callable[..., Any]], tuple[Callable[..., Any], tuple[Any, ...]]]


def _weights(array: Callable[..., Any], *widths: int) -> list[tuple[Any, Any]]:
    return [(array(n, m) * n**-0.5, array(m)) for n, m in pairwise(widths)]


def _mlp(xp: Any, weights: list[tuple[Any, Any]], x: Any) -> Any:
    for w, b in weights[:-1]:
        x = xp.tanh(x @ w + b)
    return x @ weights[-1][0] + weights[-1][1]


def _loss(xp: Any) -> Callable[..., Any]:
    return lambda weights, x: (_mlp(xp, weights, x) ** 2).mean()


def inference(lib: Any, xp: Any, array: Callable[..., Any]) -> Any:
    return lambda weights, x: _mlp(xp, weights, x), (_weights(array, 617, 256, 26), array(1, 617))


def per_sample(lib: Any, xp: Any, array: Callable[..., Any]) -> Any:
    return lib.vmap(lib.grad(_loss(xp)), (None, 0)), (_weights(array, 64, 64, 10), array(64, 64))


def hessian_vector(lib: Any, xp: Any, array: Callable[..., Any]) -> Any:
    def product(weights: Any, direction: Any, x: Any) -> Any:
        return lib.jvp(lambda weights: lib.grad(_loss(xp))(weights, x), (weights,), (direction,))[1]

    return product, (_weights(array, 64, 128, 10), _weights(array, 64, 128, 10), array(128, 64))


def physics_informed(lib: Any, xp: Any, array: Callable[..., Any]) -> Any:
    def loss(weights: Any, xs: Any) -> Any:
        curvature = lib.vmap(lib.grad(lib.grad(lambda x: _mlp(xp, weights, x[None])[0])))(xs)
        return ((curvature + xp.sin(xs)) ** 2).mean()

    return lib.grad(loss), (_weights(array, 1, 32, 32, 1), array(256))


def double_precision(lib: Any, xp: Any, array: Callable[..., Any]) -> Any:
    def doubles(*shape: int) -> Any:
        return array(*shape).astype(np.float64)

    return lib.grad(_loss(xp)), (_weights(doubles, 617, 256, 26), doubles(64, 617))


def embedding(lib: Any, xp: Any, array: Callable[..., Any]) -> Any:
    rows = (abs(array(4096)) * 1e6).astype(np.int32) % 100_000
    return lib.grad(lambda table, rows: xp.tanh(table[rows]).mean()), (array(100_000, 64), rows)


TASKS: dict[str, Task] = {
    "inference, 617-256-26, batch 1": inference,
    "per-sample gradients, 64-64-10, batch 64": per_sample,
    "Hessian-vector product, 64-128-10, batch 128": hessian_vector,
    "gradient of a physics-informed loss, 1-32-32-1, 256 points": physics_informed,
    "float64 gradient, 617-256-26, batch 64": double_precision,
    "gradient of 4,096 rows of a 100,000 x 64 embedding": embedding,
}


def _compiled(task: Task, lib: Any, xp: Any, wait: Callable[[Any], Any]) -> Callable[[], Any]:
    random = np.random.default_rng(0)
    function, arguments = task(lib, xp, lambda *shape: xp.asarray(random.standard_normal(shape, np.float32)))
    compiled = lib.jit(function)
    return lambda: wait(compiled(*arguments))


def compare_task(task: Task, rounds: int) -> tuple[float, float]:
    """Seconds for one call, ours and JAX's, once both have given the same result."""
    jax: Any = importlib.import_module("jax")
    with jax.enable_x64(task is double_precision):
        calls = _compiled(task, tg, tg, lambda x: x), _compiled(task, jax, jax.numpy, jax.block_until_ready)
        for ours, theirs in zip(*(tree.leaves(call()) for call in calls), strict=True):
            np.testing.assert_allclose(ours.numpy(), theirs, rtol=0, atol=1e-3 * abs(theirs).max())
        count = max(int(0.05 / timeit.timeit(calls[1], number=1)), 3)
        times = [[timeit.timeit(call, number=count) / count for call in calls] for _ in range(rounds)]
    ours, theirs = map(statistics.median, zip(*times, strict=True))
    return ours, theirs
