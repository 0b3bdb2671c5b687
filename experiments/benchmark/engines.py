"""Each engine's way to run a workload, set up as an expert would."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import tinygrad_hw as tg
from tinygrad_hw.models import gpt

from . import networks
from .architectures import Architecture, Kit
from .memory import on_pytorch
from .workloads import Workload

OURS = ("loop", "call", "eager")
PEERS = ("PyTorch", "torch.compile", "jax.jit", "lax.scan")
IN_BY_OUT = ", in x out"  # JAX runs with either layout of the weights, and the faster counts.
ENGINES = (*OURS, *PEERS, f"jax.jit{IN_BY_OUT}", f"lax.scan{IN_BY_OUT}")

Work = Workload | Architecture
Run = Callable[[int], Any]  # Takes at least so many steps, and returns their losses.


def _library(engine: str) -> Any:
    return tg if engine in OURS else importlib.import_module("torch")


def _forward(engine: str, function: Callable[..., Any], options: dict[str, Any] | None = None) -> Any:
    if engine != "torch.compile":
        return function
    dynamo: Any = importlib.import_module("torch._dynamo")
    dynamo.config.trace_autograd_ops = True  # Without it, a loss that holds a gradient is refused.
    return _library(engine).compile(function, options=options)


def _training_step(forward: Callable[..., Any], optimizer: Any) -> Callable[..., Any]:
    def step(*batch: Any) -> Any:
        optimizer.zero_grad()
        value = forward(*batch)
        value.backward()
        optimizer.step()
        return value.detach()

    return step


def _model(work: Workload, library: Any) -> Any:
    small, large = (networks, gpt) if library is tg else map(on_pytorch, (networks, gpt))
    builders: Any = {"mlp": small.mlp, "cnn": small.cnn, "lstm": small.Recurrent, "gpt": large.GPT}
    return builders[work.family](**work.sizes)


def initial_weights(work: Workload) -> dict[str, Any]:
    tg.manual_seed(0)
    return {name: value.numpy() for name, value in _model(work, tg).state_dict().items()}


def _pairs(work: Workload, convert: Callable[[Any], Any]) -> list[tuple[Any, Any]]:
    pairs = [(convert(x), convert(y)) for x, y in zip(*work.batches(), strict=True)]
    return pairs * work.steps if work.full_batch else pairs


def _with_modules(engine: str, work: Workload) -> Run:
    """PyTorch and we take the same code."""
    library = _library(engine)
    model, functional = _model(work, library), library.nn.functional
    model.load_state_dict({name: library.tensor(value) for name, value in initial_weights(work).items()})
    optimizer = getattr(library.optim, work.optimizer)(model.parameters(), lr=work.rate, fused=True)

    def loss(x: Any, y: Any) -> Any:
        if work.classes == 1:
            return functional.binary_cross_entropy_with_logits(model(x), y)
        return functional.cross_entropy(model(x).reshape(-1, work.classes), y.reshape(-1))

    step = _training_step(_forward(engine, loss), optimizer)
    if engine == "loop":
        looped, (xs, ys) = tg.jit(step), work.batches()
        return lambda n: (
            looped.loop(xs[0], ys[0], times=n) if work.full_batch else looped.loop(xs[:n], ys[:n])
        )
    call, pairs = tg.jit(step) if engine == "call" else step, _pairs(work, library.tensor)
    return lambda n: [call(x, y) for x, y in pairs[:n]]


def _with_jax(engine: str, work: Workload) -> Run:
    """The data is on the device already, the state is donated, and there is one wait, at the end."""
    from .on_jax import in_by_out, jax, training_step

    weights, per_call = initial_weights(work), engine.startswith("jax.jit")
    step, state = training_step(work, in_by_out(weights) if engine.endswith(IN_BY_OUT) else weights)

    def scan(state: Any, data: Any) -> Any:
        if work.full_batch:
            return jax.lax.scan(
                lambda state, _: step(state, (data[0][0], data[1][0])), state, length=work.steps
            )
        return jax.lax.scan(step, state, data)

    call = jax.jit(step if per_call else scan, donate_argnums=0)
    batches = _pairs(work, jax.device_put) if per_call else [jax.device_put(work.batches())]

    def run(n: int) -> Any:
        nonlocal state
        losses = []
        for batch in batches[:n]:
            state, loss = call(state, batch)
            losses.append(loss)
        jax.block_until_ready(state)
        return losses if per_call else losses[0]

    return run


def _groups(model: Any) -> list[dict[str, Any]]:
    """PyTorch's fused optimisers refuse complex weights, so only the real ones take them."""
    kinds = {fused: [w for w in model.parameters() if w.is_complex() != fused] for fused in (True, False)}
    return [{"params": weights, "fused": fused} for fused, weights in kinds.items() if weights]


def _repeated(engine: str, work: Architecture) -> Run:
    """Every step takes the same batch, and every engine the weights that we draw."""
    library = _library(engine)
    model, function, batch = work.build(Kit(library))
    tg.manual_seed(0)
    weights = work.build(Kit(tg)).model.state_dict()
    model.load_state_dict({name: library.tensor(value.numpy()) for name, value in weights.items()})
    forward = _forward(engine, function, work.inductor_options)
    if work.trains:
        step = _training_step(forward, library.optim.AdamW(_groups(model), lr=1e-4))
    else:
        step = library.no_grad()(forward)
    call = tg.jit(step) if engine == "call" else step
    return lambda n: [call(*batch) for _ in range(n)]


def prepare(engine: str, work: Work) -> Run:
    if isinstance(work, Architecture):
        return _repeated(engine, work)
    return _with_jax(engine, work) if engine.startswith(("jax", "lax")) else _with_modules(engine, work)
