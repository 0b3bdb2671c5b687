"""The benchmark's steps in JAX, on weights named as in our `state_dict`."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from .workloads import Workload

jax: Any = importlib.import_module("jax")
jnp = jax.numpy

Weights = dict[str, Any]


def in_by_out(weights: Weights) -> Weights:
    """With the layers' matrices transposed, as most JAX libraries keep them. Neither layout always wins."""
    flipped = {
        key for key, x in weights.items() if x.ndim == 2 and not key.startswith(("tokens", "positions"))
    }
    return {key + ".T" * (key in flipped): x.T if key in flipped else x for key, x in weights.items()}


def _times(w: Weights, key: str, x: Any) -> Any:
    return x @ (w[key].T if key in w else w[f"{key}.T"])


def _linear(w: Weights, name: str, x: Any) -> Any:
    return _times(w, f"{name}.weight", x) + w[f"{name}.bias"]


def _norm(w: Weights, name: str, x: Any) -> Any:
    return jax.nn.standardize(x, epsilon=1e-5) * w[f"{name}.weight"] + w[f"{name}.bias"]


def mlp(w: Weights, x: Any, widths: tuple[int, ...], activation: str) -> Any:
    for layer in range(len(widths) - 1):
        x = _linear(w, str(2 * layer), getattr(jax.nn, activation)(x) if layer else x)
    return x


def cnn(w: Weights, x: Any, **_: Any) -> Any:
    x = x.transpose(0, 2, 3, 1)  # Channels last, and pooling by a reshape, are the fast ways on a CPU.
    for name in ("0", "3"):
        x = jax.lax.conv_general_dilated(
            x, w[f"{name}.weight"], (1, 1), "VALID", dimension_numbers=("NHWC", "OIHW", "NHWC")
        )
        x, side = jax.nn.relu(x + w[f"{name}.bias"]), x.shape[1] // 2
        x = x[:, : 2 * side, : 2 * side].reshape(len(x), side, 2, side, 2, -1).max(axis=(2, 4))
    return _linear(w, "7", x.transpose(0, 3, 1, 2).reshape(len(x), -1))


def gpt(w: Weights, tokens: Any, heads: int, layers: int, **_: Any) -> Any:
    x = w["tokens.weight"][tokens] + w["positions.weight"]
    for block in (f"blocks.{i}" for i in range(layers)):
        parts = _linear(w, f"{block}.attention.query_key_value", _norm(w, f"{block}.attention_norm", x))
        parts = [part.reshape(*tokens.shape, heads, -1) for part in jnp.split(parts, 3, axis=-1)]
        gathered = jax.nn.dot_product_attention(*parts, is_causal=True).reshape(x.shape)
        x = x + _linear(w, f"{block}.attention.output", gathered)
        hidden = jax.nn.gelu(_linear(w, f"{block}.mlp.0", _norm(w, f"{block}.mlp_norm", x)))
        x = x + _linear(w, f"{block}.mlp.2", hidden)
    return _norm(w, "norm", x) @ w["tokens.weight"].T


def lstm(w: Weights, x: Any, hidden: int, **_: Any) -> Any:
    def step(state: Any, incoming: Any) -> Any:
        write, keep, candidate, read = jnp.split(
            incoming + _times(w, "lstm.weight_hh_l0", state[0]), 4, axis=-1
        )
        memory = jax.nn.sigmoid(keep) * state[1] + jax.nn.sigmoid(write) * jnp.tanh(candidate)
        return (jax.nn.sigmoid(read) * jnp.tanh(memory), memory), None

    incoming = _times(w, "lstm.weight_ih_l0", x.swapaxes(0, 1)) + (
        w["lstm.bias_ih_l0"] + w["lstm.bias_hh_l0"]
    )
    return _linear(w, "head", jax.lax.scan(step, (jnp.zeros((len(x), hidden)),) * 2, incoming)[0][0])


def training_step(work: Workload, weights: Weights) -> tuple[Callable[[Any, Any], Any], Any]:
    """`step(state, (x, y))` gives the next state and the loss. The first state comes with it."""
    model: Any = {"mlp": mlp, "cnn": cnn, "gpt": gpt, "lstm": lstm}[work.family]

    def loss(w: Weights, x: Any, y: Any) -> Any:
        scores = model(w, x, **work.sizes)
        if work.classes == 1:
            return (jax.nn.softplus(scores) - y * scores).mean()
        return -jnp.take_along_axis(jax.nn.log_softmax(scores), y[..., None], axis=-1).mean()

    def sgd(w: Weights, batch: Any) -> Any:
        value, g = jax.value_and_grad(loss)(w, *batch)
        return {key: w[key] - work.rate * g[key] for key in w}, value

    def adam(state: Any, batch: Any) -> Any:
        w, mean, square, count = state
        (value, g), count = jax.value_and_grad(loss)(w, *batch), count + 1
        mean = {key: 0.9 * mean[key] + 0.1 * g[key] for key in w}
        square = {key: 0.999 * square[key] + 0.001 * g[key] ** 2 for key in w}
        root = jnp.sqrt(1 - 0.999**count)
        rate = work.rate * root / (1 - 0.9**count)
        w = {key: w[key] - rate * mean[key] / (jnp.sqrt(square[key]) + 1e-8 * root) for key in w}
        return (w, mean, square, count), value

    w = jax.tree.map(jnp.array, weights)
    if work.optimizer == "SGD":
        return sgd, w
    return adam, (w, jax.tree.map(jnp.zeros_like, w), jax.tree.map(jnp.zeros_like, w), jnp.float32(0))
