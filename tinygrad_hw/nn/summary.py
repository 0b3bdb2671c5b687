"""`summary`: a model's layers, with their shapes and parameter counts."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..core import hooks, tree
from ..core.graph import Shape
from ..core.tensor import Tensor
from ..core.trace import Trace
from . import Module
from .dry_run import attributes_kept, with_tensors


@dataclass
class Layer:
    """One module. The shapes are those of its first call, and `parameters` includes the modules in it."""

    path: str
    kind: str
    parameters: int
    calls: int = 0
    inputs: tuple[Shape, ...] = ()
    outputs: tuple[Shape, ...] = ()

    def cells(self) -> list[str]:
        shapes = [", ".join(map(str, each)) or "-" for each in (self.inputs, self.outputs)]
        kind = f"{self.kind} ({self.calls} calls)" if self.calls > 1 else self.kind
        return [self.path or "(model)", kind, *shapes, f"{self.parameters:,}"]


@dataclass(repr=False)
class Summary:
    """Prints as a table. The totals count numbers, and a shared tensor only once."""

    layers: list[Layer]
    parameters: int
    trainable: int
    buffers: int

    def __repr__(self) -> str:
        rows = [["layer", "kind", "input", "output", "parameters"], *(row.cells() for row in self.layers)]
        *widths, last = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = ["  ".join([*map(str.ljust, row[:-1], widths), row[-1].rjust(last)]) for row in rows]
        rule = "-" * len(lines[0])
        totals = f"{self.parameters:,} parameters, {self.trainable:,} trainable; {self.buffers:,} in buffers"
        return "\n".join([lines[0], rule, *lines[1:], rule, totals])


def summary(model: Callable[..., Any], *inputs: Any, depth: int | None = None, **keywords: Any) -> Summary:
    """Run a model once, and list its layers with their shapes and parameter counts.

    The model, its gradients and the random state are left as they were.

    Args:
        model: The module to describe, ours or PyTorch's.
        *inputs: Its arguments.
        depth: The number of levels of modules to list, by default all.
        **keywords: Its keyword arguments.

    Returns:
        An object that prints as a table.

    Examples:
        >>> tg.summary(nn.Linear(3, 2), tg.randn(5, 3)).parameters
        8
    """
    model, inputs, keywords = hooks.as_ours(model, inputs, keywords)
    if not isinstance(model, Module):
        raise TypeError(f"summary takes an nn.Module, not a {type(model).__name__}; tg.draw takes functions")
    if depth is not None and depth < 0:
        raise ValueError(f"depth is the number of module levels to list, 0 or more, not {depth}")
    with attributes_kept([model]), Trace():
        layers = [_watched(path, module) for path, module in _down_to(depth, model)]
        model(*map(with_tensors, inputs), **{name: with_tensors(x) for name, x in keywords.items()})
    trainable = sum(parameter.size for parameter in model.parameters() if parameter.requires_grad)
    return Summary(layers, layers[0].parameters, trainable, sum(buffer.size for buffer in model.buffers()))


def _down_to(depth: int | None, model: Module) -> list[tuple[str, Module]]:
    # Dots do not count levels, since a plain list of modules adds one to the path.
    levels = {id(model): 0}
    for module in model.modules():
        for child in module.children():
            levels.setdefault(id(child), levels[id(module)] + 1)
    return [pair for pair in model.named_modules() if depth is None or levels[id(pair[1])] <= depth]


def _watched(path: str, module: Module) -> Layer:
    """A row that fills itself in when the module is called."""
    layer = Layer(path, type(module).__name__, sum(parameter.size for parameter in module.parameters()))
    if (forward := getattr(module, "forward", None)) is None:
        return layer

    @functools.wraps(forward, updated=())
    def noting_shapes(*args: Any, **kwargs: Any) -> Any:
        result = forward(*args, **kwargs)
        if not layer.calls:
            layer.inputs, layer.outputs = _shapes((args, kwargs)), _shapes(result)
        layer.calls += 1
        return result

    module.forward = noting_shapes
    return layer


def _shapes(nested: Any) -> tuple[Shape, ...]:
    if isinstance(nested, Tensor):
        return (nested.shape,)
    return tuple(shape for _, item in tree.children(nested, records=True) or () for shape in _shapes(item))
