"""The settings of layers and ops: what tells apart two that have the same name and shapes."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ... import nn
from ...core import hooks
from ...core.graph import Node
from ...core.primitive import Primitive
from ...nn import functional
from ...nn.module import Module
from .calls import BLANK, literal

if TYPE_CHECKING:
    from ..outlining.outline import Part

_LONGEST_SETTING = 24  # Anything longer is data.
_IDLE = {"inplace", "training", "layer_idx"}  # They say nothing of how a model is built.


def is_built_in(module: Module | None) -> bool:
    """Whether it is one of the modules of `nn`, ours or PyTorch's."""
    return hooks.written_class(module).__module__.startswith((f"{nn.__name__}.", "torch.nn."))


def of_module(module: Module) -> dict[str, str]:
    """The constructor's arguments that it keeps as attributes, unless they go without saying."""
    settings = {}
    for name, default in defaults_of_module(module).items():
        if (value := _once(vars(module).get(name))) is None or value is default or name in _IDLE:
            continue
        text = value.__name__ if inspect.isfunction(value) else literal(value)
        if BLANK in text or len(text) > _LONGEST_SETTING or text == literal(_once(default)):
            continue
        has_default = default is not None and default is not inspect.Parameter.empty
        if has_default or not _shows_in_weights(value, default, module):
            settings[name] = text
    return settings


def layer_function(op: Part) -> Callable[..., Any] | None:
    """The function of `nn.functional` that an op is a call of, unless it is an array op too."""
    is_layer = op.composed and op.function is None and op.name in functional.__all__
    return getattr(functional, op.name) if is_layer else None


@functools.lru_cache(maxsize=1024)
def of_written(function: Callable[..., Any], written: str, has_weights: bool) -> dict[str, str]:
    """The options of a call such as `conv2d(·, ·, None, 2)` that are not their defaults.

    has_weights: if so, the sizes that the function requires show in those.
    """
    try:
        call = ast.parse(written.replace(BLANK, "_"), mode="eval").body
    except SyntaxError:  # It has no options, or a slice among them.
        return {}
    assert isinstance(call, ast.Call)
    defaults = defaults_of(function)
    given = dict(zip(defaults, call.args, strict=False)) | {str(x.arg): x.value for x in call.keywords}
    settings = {}
    for name, expression in given.items():
        with suppress(ValueError):  # It is a tensor.
            value, default = _once(ast.literal_eval(expression)), defaults.get(name)
            shows = has_weights and default is inspect.Parameter.empty
            if not shows and value not in (default, None) and name not in _IDLE:
                settings[name] = literal(value)
    return settings


def unstated(defaults: dict[str, Any], name: str) -> str:
    """The value of a setting in a round that does not state it."""
    default = defaults.get(name)
    return "…" if default is None or default is inspect.Parameter.empty else literal(_once(default))


def _shows_in_weights(value: Any, default: Any, module: Module) -> bool:
    """As a width does in their shapes, or `affine=True` in there being any."""
    if type(value) is bool:
        return default is None and any(True for _ in (*module.parameters(), *module.buffers()))
    numbers = value if type(value) is tuple else [value]
    return all(type(n) is int and any(n in weight.shape for weight in module.parameters()) for n in numbers)


def defaults_of_module(module: Module) -> dict[str, Any]:
    return defaults_of(hooks.written_class(module).__init__)


@functools.lru_cache(maxsize=256)
def defaults_of(function: Callable[..., Any]) -> dict[str, Any]:
    return {name: parameter.default for name, parameter in inspect.signature(function).parameters.items()}


def _once(value: Any) -> Any:
    """A stride of (2, 2) is a stride of 2."""
    is_uniform = type(value) is tuple and value and all(type(n) is int and n == value[0] for n in value)
    return value[0] if is_uniform else value


def of_node(node: Node) -> list[str]:
    """A primitive's settings, as `axes=(0,)`."""
    return _keywords(node.settings)


def of_primitives(nodes: Sequence[Node]) -> list[str]:
    """The settings and plain numbers of each primitive that has any."""
    lines = []
    for node in nodes:
        numbers = [x.value.item() for x in node.inputs if x.weak and x.value is not None]
        if node.primitive is not None and (numbers or node.settings):
            lines.append(of_call(node.primitive, numbers, node.settings))
    return lines


def of_call(primitive: Primitive, numbers: Sequence[Any], settings: dict[str, Any]) -> str:
    given = ", ".join([*map(literal, numbers), *_keywords(settings)])
    return f"{primitive.name}: {given}" if given else primitive.name


def _keywords(settings: dict[str, Any]) -> list[str]:
    texts = {name: literal(value) for name, value in settings.items()}
    return [f"{name}={text}" for name, text in texts.items() if text != BLANK]
