"""The words on ops, tensors and edges, and in their tooltips.

A label gives the value and gradient of a tensor that has at most `largest_value` elements.
`within` is the path of an enclosing box, which names need not repeat.
"""

from __future__ import annotations

import math
import os
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ...core.dtypes import is_complex
from ...core.graph import Array, Node
from ...core.wording import counted
from ...ops import reshape
from ...ops.movement.indexing import getitem
from ...transforms.composite import Composite
from ..diagram import Kind, Label
from ..outlining.outline import Outline, Part, is_frozen, is_parameter
from ..summarising import series
from ..summarising.contents import in_order, settings_of
from ..summarising.likeness import starts_a_sum
from ..tracing import settings
from ..tracing.calls import BLANK, enclosing
from ..tracing.drawing_trace import NO_OP, READ, range_of
from ..tracing.notation import COMMUTATIVE, ORDERED_CALLS, SYMBOLS
from ..tracing.recording import kept_gradient, kept_value

_ORDINALS = {0: "1st", 1: "2nd", 2: "3rd"}
LONGEST_LINE = 36
_SHAPE = re.compile(rf"\([\d/…, ]{{1,{LONGEST_LINE - 3}}}\)")
_GLUE = "\N{NO-BREAK SPACE}"
_NUMBERS_PER_LINE = 4
_MOST_LINES = 4  # Of one fact on a shape. Its tooltip has more room.
_TOOLTIP_WIDTH, _TOOLTIP_LINES = 100, 40


def inner_settings(part: Part) -> list[str]:
    """What a closed module's tooltip says of one thing in it."""
    if chosen := settings_of(part):
        return [f"{module_title(part)}, {chosen}"]
    if part.kind is not Kind.OP or not (_has_numbers(part) or arguments_of(part)):
        return []
    formula, by_round = _in_all_rounds(lambda op: arguments_of(op) or formula_of(op), part)
    return [formula, *by_round]


def wrapped(text: str) -> list[str]:
    """The lines of a text. A shape stays on one, if it can."""
    glued = _SHAPE.sub(lambda shape: shape[0].replace(" ", _GLUE), text)
    lines = textwrap.wrap(
        glued, LONGEST_LINE, max_lines=_MOST_LINES, placeholder=" …", break_on_hyphens=False
    )
    return [line.replace(_GLUE, " ") for line in lines]


def in_tooltip(texts: Iterable[str]) -> list[str]:
    lines = [line for text in texts for line in textwrap.wrap(text, _TOOLTIP_WIDTH, break_on_hyphens=False)]
    return lines[:_TOOLTIP_LINES] + ["…"] * (len(lines) > _TOOLTIP_LINES)


def module_title(part: Part, within: str = "") -> str:
    path = merged([call.path for call in part.instances], within)
    return f"{path}: {part.module_type}" if path else part.module_type


def parameter_count(count: int, frozen: int, suffix: str = "") -> list[str]:
    return [", ".join([counted(count, "parameter") + suffix, *frozen_note(frozen, count)])] if count else []


def frozen_note(count: int, total: int) -> list[str]:
    return ["frozen" if count == total else f"{count:,} frozen"] if count else []


def of_op(op: Part, outline: Outline, within: str, largest_value: int) -> Label:
    assert op.result is not None
    formula, by_round = _in_all_rounds(formula_of, op)
    label = Label(formula, tooltip=[op.name, *_facts(op.result, outline)])
    failure = outline.recording.failure
    if (op.result.primitive is READ and not op.composed) or (failure and op.result is failure.node):
        label.tooltip[1:2] = []  # It has no dtype or shape.
    if len(formula) > LONGEST_LINE or formula == "…":
        label.title = "[…]" if op.function is getitem else op.name
        label.details += wrapped(formula.removeprefix(op.name).strip("…"))
    if op.module_type:
        says_more = op.name.replace("_", "") not in op.module_type.lower()
        label.details = [label.title, *label.details] if says_more else []
        label.details += wrapped(settings_of(op))
        label.title = module_title(op, within)
        label.tooltip.insert(0, module_title(op))
    label.details += [line for text in by_round for line in wrapped(text)]
    if not op.composed:
        label.details += _of_transform(op.result)
        if any(node.primitive is not None and not node.primitive.builtin for node in op.members):
            label.details += wrapped(arguments_of(op))
    arguments, by_round = _in_all_rounds(arguments_of, op)
    label.tooltip += in_tooltip([arguments] * (arguments != label.title) + by_round)
    label.tooltip += in_tooltip(["; ".join(op.inside)])
    if op.copies:
        label.tooltip.append(f"the first of {len(op.instances):,}")
    elif op.result in outline.results:
        pass  # The output that follows has the name and the value.
    elif 0 < op.result.size <= largest_value:
        _add_values(label, outline, op.result, f"{op.result.name} =" if op.result.name else "value")
    elif op.result.name:
        label.details.append(op.result.name)
    return label


def of_chain(chain: Part, outline: Outline) -> Label:
    """A line for each op. No edge shows what a reshape in the middle gives, so its line does."""
    lines, tooltip = list[str](), []
    for op in chain.children:
        label = of_op(op, outline, within="", largest_value=0)
        words = [label.title, *label.details]
        if op.function is reshape and op is not chain.children[-1]:
            words.append(series.of_shapes([each.result.shape for each in in_order(op) if each.result]))
        lines += wrapped(" ".join(["→", *words] if lines else words))
        tooltip += label.tooltip
    return Label(lines[0], lines[1:], tooltip)


def _of_transform(result: Node) -> list[str]:
    """What a node that holds a graph of its own does."""
    primitive = result.inputs[0].primitive if result.inputs and result.inputs[0].several else None
    return [primitive.caption] if isinstance(primitive, Composite) else []


def name_of(node: Node, outline: Outline) -> str:
    """What to call a value in a sentence."""
    if (op := outline.producers.get(node)) is None:
        return outline.leaf_name(node) or f"a tensor of shape {node.shape}"
    modules = (scope.module() for scope in enclosing(node.scope) if scope.module is not None)
    path = outline.module_paths.get(id(next(modules, None)))
    return (node.name or op.name) + f" in {path}" * bool(path)


def formula_of(op: Part) -> str:
    """The op with the numbers that it was given: `tanh`, `*`, `** 2`, `1 -`, `maximum(·, 0)`."""
    if op.call is not None and op.call.is_users and op.call.written:
        return op.call.written
    if op.function is getitem:
        return "index" if op.users_call is None else "[…]"
    symbol = SYMBOLS.get(op.function)
    if not _has_numbers(op):
        return symbol or op.name
    slots = [_format(x.value.item()) if x.weak and x.value is not None else BLANK for x in op.operands]
    return f" {symbol} ".join(slots).strip(f"{BLANK} ") if symbol else f"{op.name}({', '.join(slots)})"


def _in_all_rounds(describe: Callable[[Part], str], op: Part) -> tuple[str, list[str]]:
    can_differ = op.composed or _has_numbers(op) or any(node.settings for node in op.members)
    rounds = op.instances if can_differ else [op]
    later = [each for each in rounds if not starts_a_sum(each)]
    text, by_round = series.of_texts([describe(each) for each in later or rounds])
    return text, by_round + ["starts from 0"] * (0 < len(later) < len(rounds))


def _has_numbers(op: Part) -> bool:
    return any(node.weak for node in op.operands)


def arguments_of(op: Part) -> str:
    """A call as it was written. Where that was not recorded, the settings of its primitives."""
    if op.call is not None:
        return op.call.written
    if op.composed:
        return "; ".join(settings.of_primitives(op.members))
    return ", ".join([text for node in op.members for text in settings.of_node(node)])


def of_leaves(kind: Kind, leaves: Sequence[Node], outline: Outline, within: str, largest_value: int) -> Label:
    names = [outline.leaf_name(leaf) for leaf in leaves]
    label = _of_tensors(kind, names, leaves, outline, largest_value)
    label.title = merged(names, within) or kind
    if kind is Kind.PARAMETER:
        if _are_one_weight(names, leaves):
            label.details = [series.of_shapes([leaf.shape for leaf in leaves])]
        elif len({leaf.shape for leaf in leaves}) > 1:
            label.details.append(counted(sum(leaf.size for leaf in leaves), "value"))
        elif leaves[0].ndim > 1:
            label.details.append(f"{leaves[0].shape} = {leaves[0].size:,}")
        elif not label.values:
            label.details.append(str(leaves[0].shape) if leaves[0].ndim else "scalar")
        label.details += frozen_note(sum(x.size for x in leaves if is_frozen(x)), sum(x.size for x in leaves))
    return label


def _are_one_weight(names: Sequence[str], leaves: Sequence[Node]) -> bool:
    """Whether they are one layer's weight, at the widths of several rounds."""
    kinds = {(re.sub(r"\d+", "", name), leaf.ndim) for name, leaf in zip(names, leaves, strict=True)}
    return len(kinds) == 1 and len({leaf.shape for leaf in leaves}) > 1


def of_outputs(outputs: Sequence[tuple[str, Node]], outline: Outline, largest_value: int) -> Label:
    names, nodes = zip(*outputs, strict=True)
    return _of_tensors(Kind.OUTPUT, names, nodes, outline, largest_value)


def _of_tensors(
    kind: Kind, names: Sequence[str], nodes: Sequence[Node], outline: Outline, largest_value: int
) -> Label:
    name = merged(names)
    label = Label(name or kind, tooltip=[f"{kind} {name}" if name else kind, *_facts(nodes[0], outline)])
    if len(nodes) > 1:
        label.tooltip.append(f"the first of {len(nodes):,}")
        if kind is not Kind.PARAMETER or len({node.shape for node in nodes}) > 1:
            label.details.append(counted(len(nodes), "tensor"))
    elif 0 < nodes[0].size <= largest_value:
        _add_values(label, outline, nodes[0], "value")
    return label


def of_operand(op: Part, position: int | None) -> str:
    """An operand's place, where that matters."""
    if position is None or not _order_matters(op):
        return ""
    return _ORDINALS.get(position, f"{position + 1}th")


def _order_matters(op: Part) -> bool:
    if op.name == NO_OP or (op.result and _of_transform(op.result)):
        return False
    has_weights = any(map(is_parameter, op.operands))  # Their names say which operand they are.
    is_known = (
        op.function in ORDERED_CALLS or (not has_weights and op.users_call is not None) or not op.composed
    )
    return is_known and op.function not in COMMUTATIVE and sum(not node.weak for node in op.operands) > 1


def _facts(node: Node, outline: Outline) -> list[str]:
    facts = [f"{node.dtype} {node.shape}"]
    values = kept_value(node), outline.recording.values.get(node), node.saved and node.saved[0]
    if node in outline.recording.ranges:
        facts.append(of_range(outline.recording.ranges[node], node))
    elif node.size:
        facts += [of_range(range_of(value), node) for value in values if isinstance(value, np.ndarray)][:1]
    if node.source is not None and (node.primitive is not None or node.owner is None):
        file, line = node.source
        facts.append(f"{os.path.basename(file)}:{line}")  # A whole path would differ between machines.
    return facts


def of_range(bounds: tuple[float, float], node: Node, digits: int = 4, constant: str = "value") -> str:
    low, high = bounds
    if math.isnan(low):
        return "holds NaN"
    start, end = (_format(float(f"{x:.{digits}g}") if isinstance(x, float) else x) for x in (low, high))
    if is_complex(node.dtype):
        return f"abs from {start} to {end}" if low < high else f"abs {start}"
    return f"from {start} to {end}" if low < high else f"{constant} {start}"


def of_sizes(sizes: Sequence[float]) -> str:
    """The gradient's size, or for a repeat its size in the first round and in the last."""
    first, last = (f"{size:.2g}".replace("nan", "NaN") for size in (sizes[0], sizes[-1]))
    return f"grad size {first}" + f" … {last}" * (first != last)


def _add_values(label: Label, outline: Outline, node: Node, caption: str) -> None:
    label.values = of_array(caption, node.value)
    label.gradients = of_array("grad", outline.recording.gradients.get(node, kept_gradient(node)))


def of_array(caption: str, array: Array | None) -> list[str]:
    if array is None:
        return []
    numbers = [_format(number) for number in array.ravel().tolist()]
    if array.ndim == 0:
        return [f"{caption} {numbers[0]}"]
    is_table = array.ndim > 1 and 1 < array.shape[-1] <= 2 * _NUMBERS_PER_LINE
    width = array.shape[-1] if is_table else _NUMBERS_PER_LINE
    rows = [", ".join(numbers[start : start + width]) for start in range(0, len(numbers), width)]
    lines = [f"[{row}]" for row in rows] if is_table else ("[" + ",\n".join(rows) + "]").split("\n")
    return [f"{caption} {lines[0]}"] if len(lines) == 1 else [caption, *lines]


def _format(number: complex) -> str:
    if not isinstance(number, float | complex):
        return str(number)
    return f"{number + type(number)(0):.4g}"  # Adding 0 turns -0 into 0.


def merged(names: Sequence[str], within: str = "") -> str:
    """One name for several, without the path of the box that they are in."""
    if within and names[0].startswith(f"{within}."):
        names = [name.split(".", within.count(".") + 1)[-1] for name in names]
    return series.of_names(names)
