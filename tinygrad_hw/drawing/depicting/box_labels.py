"""The words on modules, repeats and omitted stretches, open or closed, and in their tooltips."""

from __future__ import annotations

from collections import Counter

from ...core.wording import counted
from ..diagram import Kind, Label
from ..outlining.outline import Part, is_frozen, is_parameter
from ..summarising import series
from ..summarising.contents import Contents, in_order, settings_of, settings_within, weights_of
from ..summarising.likeness import is_block
from .labels import (
    LONGEST_LINE,
    in_tooltip,
    inner_settings,
    merged,
    module_title,
    parameter_count,
    wrapped,
)

_MOST_LISTED = 8


def of_box(part: Part, contents: Contents, within: str, is_open: bool, is_terse: bool) -> Label:
    """is_terse: whether a layer leaves its parameter count to the tooltip, for want of room."""
    ops = part.ops()
    summary = [counted(len(ops), "op"), _census(ops)]
    if part.kind is Kind.REPEAT:
        return Label("", of_repeat(part), [f"repeated {part.times:,} times", *summary], times=part.times)
    if part.remark:
        details = [] if is_open else wrapped(part.contents)
        return Label(module_title(part), details, [module_title(part), part.remark, *summary])
    weights = weights_of(part)
    # A module that is still alive also knows of parameters that did not run.
    count = _parameters_held(part) if weights else _parameters_read(ops)
    if part.kind is Kind.OMITTED and part.contents:
        names = ", ".join(dict.fromkeys(op.name for op in ops))
        return Label(f"{counted(len(part.children), 'op')} {part.contents}", wrapped(names), summary)
    if part.kind is Kind.OMITTED:
        return Label(counted(len(ops), "more op"), count, summary)
    listed = [f"{name} {_of_weight(shapes)}" for name, shapes in weights.items()]
    if len(listed) > _MOST_LISTED:
        listed[_MOST_LISTED:] = [f"and {len(weights) - _MOST_LISTED:,} more"]
    title, chosen = module_title(part, within), settings_of(part)
    tooltip = [module_title(part), *count, *listed, *summary, *in_tooltip([chosen])]
    if is_open:
        return Label(title, count + wrapped(chosen), tooltip)
    tooltip += in_tooltip([line for each in part.walk() if each is not part for line in inner_settings(each)])
    if layers := contents.listing(part):
        return Label(title, _lines(layers) + count + wrapped(chosen), tooltip)
    like, own, chosen = contents.likes.get(part), _own_weights(weights), settings_within(part)
    held = _lines(contents.census(part) if like is None else [_likeness(part, like)])
    if is_terse and own and not is_block(part) and "frozen" not in "".join(count):
        return Label(title, held + _packed(own + wrapped(chosen)), tooltip)
    return Label(title, held + own + count + wrapped(chosen), tooltip)


def _lines(texts: list[str]) -> list[str]:
    return [line for text in texts for line in wrapped(text)]


def _packed(texts: list[str]) -> list[str]:
    lines = texts[:1]
    for text in texts[1:]:
        if len(joined := f"{lines[-1].rstrip(',')}, {text}") <= LONGEST_LINE:
            lines[-1] = joined
        else:
            lines.append(text)
    return lines


def _of_weight(shapes: list[tuple[int, ...]]) -> str:
    return series.of_shapes(shapes) if shapes[0] else "(scalar)"


def _parameters_read(ops: list[Part]) -> list[str]:
    read = {node for op in ops for node in op.operands}
    frozen = sum(node.size for node in read if is_frozen(node))
    return parameter_count(sum(node.size for node in read if is_parameter(node)), frozen)


def _parameters_held(part: Part) -> list[str]:
    modules = {id(each.module): each.module for each in part.instances if each.module is not None}
    held = [list(module.parameters()) for module in modules.values()]
    is_even = len({sum(weight.size for weight in weights) for weights in held}) == 1
    weights = held[0] if is_even else list({weight for weights in held for weight in weights})
    suffix = "" if len(held) == 1 else " each" if is_even else " in all"
    frozen = sum(weight.size for weight in weights if not weight.requires_grad)
    return parameter_count(sum(weight.size for weight in weights), frozen, suffix)


def _own_weights(weights: dict[str, list[tuple[int, ...]]]) -> list[str]:
    """`weight, bias (8,)`: those of one shape share a line. A module that holds others lists none."""
    names: dict[str, list[str]] = {}
    for name, shapes in weights.items():
        if "." in name:
            return []
        names.setdefault(_of_weight(shapes), []).append(name)
    lines = [
        f"{', '.join(same) if len(same) <= 2 else f'{same[0]} and {len(same) - 1:,} more'} {shape}"
        for shape, same in names.items()
    ]
    return lines[:_MOST_LISTED] + ["…"] * (len(lines) > _MOST_LISTED)


def _likeness(part: Part, like: Part) -> str:
    """`built like layer1.0`, or `built like block1, but x12`."""
    path = merged([call.path for call in like.instances])
    name = f"{path}: {like.module_type}" if like.path.isdigit() else path  # A bare number is no name.
    own, others = ([x.times for x in box.walk() if x.kind is Kind.REPEAT] for box in (part, like))
    return f"built like {name}" + f", but {', '.join(f'x{times:,}' for times in own)}" * (own != others)


def of_repeat(repeat: Part) -> list[str]:
    return [repeat.contents] if repeat.contents else []


def of_widths(part: Part) -> list[str]:
    """What a closed repeat gives in each round, if that changes. No edge shows it."""
    last = [each for each in part.walk() if each.kind is Kind.OP][-1]
    by_round = {op.round[: len(part.round)]: op.result.shape for op in in_order(last) if op.result}
    shapes = list(by_round.values())
    return wrapped(f"gives {series.of_shapes(shapes)}") if len(set(shapes)) > 1 else []


def _census(ops: list[Part]) -> str:
    counts = Counter(op.name for op in ops).most_common(_MOST_LISTED)
    return ", ".join(f"{count:,} {name}" for name, count in counts)
