"""An `autograd.Function` in a model. It stays whole and calls PyTorch, so that its `backward` is kept."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch._subclasses import FakeTensor
from torch.autograd.function import _SingleLevelFunction
from torch.utils.checkpoint import CheckpointFunction

from . import marks
from .copying import reachable
from .errors import TorchImportError
from .fallback import calling_pytorch
from .marks import Compute, Results
from .structure import SYMBOLS, Structure, flatten, unflatten
from .values import aside, version_of


class Outcome(NamedTuple):
    """All that the graph assumes of a call."""

    returned: Structure
    results: Results
    written: list[int]  # The places of the arguments that it writes to.

    @property
    def form(self) -> tuple[Any, ...]:
        """It leaves out the dtypes, which a gradient check widens."""
        return self.returned, [shape for shape, _ in self.results]


def apply(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Takes the place of `Function.apply` during an export."""
    name, original = function.__name__, super(_SingleLevelFunction, function).apply
    # PyTorch wraps custom ops and `torch.cond` in functions of its own. The graph keeps those whole.
    is_wrapper = name.startswith("GeneratedBackwardFor_") or function.__module__.startswith("torch._")
    if is_wrapper or not marks.is_collecting():
        return original(*args, **kwargs)
    if function is CheckpointFunction:  # It saves memory, and changes no gradient.
        return args[0](*args[2:])
    leaves, structure = flatten((args, kwargs), torch.Tensor | SYMBOLS)
    if any(isinstance(x, torch.nn.Module | FakeTensor) for x in reachable(structure)):
        raise TorchImportError(
            f"{name} is handed a module, or a function that holds tensors, whose gradients would be lost "
            "here. Pass it the tensors themselves. If it only saves memory, use torch.utils.checkpoint."
        )
    tensors = [x for x in leaves if isinstance(x, torch.Tensor)]
    numbers = [None if isinstance(x, torch.Tensor) else x.node.pytype(x) for x in leaves]

    def call(*tensors: torch.Tensor) -> Any:
        supply = iter(tensors)
        args, kwargs = unflatten(structure, [next(supply) if x is None else x for x in numbers])
        return original(*args, **kwargs)

    return _marked(name, call, tensors)


def _marked(name: str, call: Callable[..., Any], tensors: list[torch.Tensor]) -> Any:
    kinds: Results = [([int(size) for size in x.shape], x.dtype) for x in tensors]
    expected = aside(lambda: _rehearse(call, kinds))

    def checked(*tensors: torch.Tensor) -> list[torch.Tensor]:
        results, outcome = _observe(call, tensors)
        if outcome.form != expected.form or not set(outcome.written) <= set(expected.written):
            raise TorchImportError(
                f"the shapes or numbers that {name} returns, or the arguments that it writes to, depend on "
                "its inputs' values, which one graph cannot hold. Have it return tensors of a fixed shape."
            )
        return [*results, *(tensors[i] for i in expected.written)]

    count = len(expected.results)
    results = expected.results + [kinds[i] for i in expected.written]
    outputs = marks.add(Compute(calling_pytorch(name, checked), results, name), tensors)
    for i, value in zip(expected.written, outputs[count:], strict=True):
        marks.add(Compute(_write, []), [tensors[i], value])
    return unflatten(expected.returned, outputs[:count])


def _write(tensor: Any, value: Any) -> None:
    """A computed tensor takes the function's history, as by `mark_dirty`. A weight only takes the values."""
    if tensor.is_leaf:
        tensor.detach().copy_(value.detach())
    else:
        tensor.copy_(value)


def _rehearse(call: Callable[..., Any], kinds: Results) -> Outcome:
    """Call on real tensors, since a `Function` often leaves PyTorch, or else on their shapes alone."""
    examples = [torch.rand(shape).to(dtype) for shape, dtype in kinds]
    try:
        return _observe(call, examples)[1]
    except Exception:  # It may need special values, such as a positive definite matrix.
        return _observe(call, [x.to("meta") for x in examples])[1]


def _observe(call: Callable[..., Any], tensors: Any) -> tuple[list[torch.Tensor], Outcome]:
    before = [(version_of(x), x.detach().clone()) for x in tensors]
    results, returned = flatten(call(*tensors), torch.Tensor)
    written = [i for i, x in enumerate(tensors) if _has_changed(x, *before[i])]
    return results, Outcome(returned, marks.like(results), written)


def _has_changed(tensor: torch.Tensor, version: int, values: torch.Tensor) -> bool:
    """A write through `.data` leaves the version as it was."""
    if version_of(tensor) != version:
        return True
    return not tensor.is_meta and tensor.numpy(force=True).tobytes() != values.numpy(force=True).tobytes()
