"""The words on each entry, as the picture would write them."""

from __future__ import annotations

import dataclasses
import textwrap

from ...core.wording import counted
from ..depicting import labels
from ..diagram import Kind, Label
from ..summarising import series
from .grouping import Tree, is_tensor
from .survey import Entry, Survey
from .totals import Totals

_LONGEST_LINE, _MOST_LINES = 36, 4
_MOST_WEIGHTS = 4


class Captions:
    def __init__(self, survey: Survey, tree: Tree, totals: dict[Entry, Totals]) -> None:
        self._survey, self._tree, self._totals = survey, tree, totals

    def closed(self, entry: Entry) -> Label:
        """On a vertex, or on a box while it is closed."""
        if entry.label is not None:
            return dataclasses.replace(entry.label)
        total, label = self._totals[entry], self._heading(entry)
        if entry.kind is Kind.OP:
            label.details += _wrapped(entry.settings) if entry.module_type else []
        elif entry.children:
            label.details = self._contents(entry) + label.details
        elif entry.kind is Kind.PARAMETER:
            label.details += [str(entry.results[0].shape or "scalar"), *["frozen"] * entry.is_frozen]
        if self._survey.has_scale and total.gradient_size is not None:
            label.shades = [total.gradient_size]
            label.gradients = [labels.of_sizes(label.shades)]
        texts = list(dict.fromkeys(text for each in total.marked for text in each.marks))
        label.marks = _wrapped("; ".join(texts))
        return label

    def opened(self, box: Entry) -> Label:
        label = self._heading(box)
        label.details = label.details[:2]
        return label

    def name(self, entry: Entry) -> str:
        """In full, for lists and the panel."""
        label = self._heading(entry, within="")
        if entry.formula and not any(map(str.isalpha, label.title)):
            return entry.name if len(label.title) <= 2 else f"{entry.name} {label.title}"
        return f"{label.title} x{label.times:,}".strip() if label.times > 1 else label.title

    def _heading(self, entry: Entry, within: str | None = None) -> Label:
        total = self._totals[entry]
        whole = self._title(entry, "")
        label = Label(self._title(entry, self._within(entry) if within is None else within), tooltip=[whole])
        if entry.children:
            label.times = entry.rounds or 1
            label.details = labels.parameter_count(total.parameters, total.frozen) + _wrapped(entry.settings)
        elif len(entry.formula) > _LONGEST_LINE and not entry.module_type:
            label.title, label.details = entry.name, _wrapped(entry.formula.removeprefix(entry.name))
        if self._survey.is_backward and not entry.children:
            label.title += ".grad" if is_tensor(entry) else " backward"
        label.title = self._survey.style.title_of(label)
        return label

    def _title(self, entry: Entry, within: str) -> str:
        def short(path: str) -> str:
            return path.removeprefix(f"{within}.") if within else path

        if entry.module_type:
            return f"{short(entry.path)}: {entry.module_type}" if entry.path else entry.module_type
        if not entry.children:
            return entry.formula or short(entry.name)
        if entry.kind is Kind.OMITTED:
            return counted(self._totals[entry].ops.total(), "op")
        if is_tensor(entry):
            return series.of_names([short(each.name) for each in entry.walk() if not each.children])
        if entry.kind is Kind.MODULE:
            return entry.name
        first, *_ = rounds = _rounds(entry)
        if first.module_type:
            paths = series.of_names([short(each.path) for each in rounds])
            return f"{paths}: {first.module_type}" if paths else first.module_type
        return series.of_names([each.name for each in rounds])

    def _within(self, entry: Entry) -> str:
        """The path that a name need not repeat: that of its module, unless that is one word."""
        boxes = self._tree.chains[entry][:-1]
        path = next((box.path for box in reversed(boxes) if box.module_type), "")
        return path if is_tensor(entry) or "." in path else ""

    def _contents(self, box: Entry) -> list[str]:
        """What a closed box says that it holds."""
        total = self._totals[box]
        if is_tensor(box):
            return [counted(sum(not each.children for each in box.walk()), "tensor")]
        if not box.module_type and not (box.kind is Kind.REPEAT and _rounds(box)[0].module_type):
            names = [name for name, _ in total.ops.most_common(_MOST_WEIGHTS + 1)]
            return _wrapped(", ".join(names[:_MOST_WEIGHTS] + ["…"] * (len(names) > _MOST_WEIGHTS)))
        if any(child.children for child in box.children) or len(total.weights) > _MOST_WEIGHTS:
            return []
        return [
            f"{x.name.rpartition('.')[2]} {x.results[0].shape or '(scalar)'}" for x in total.weights.values()
        ]


def _rounds(repeat: Entry) -> list[Entry]:
    parts = [child for child in repeat.children if not is_tensor(child)]
    return [each for part in parts for each in (_rounds(part) if part.rounds else [part])]


def _wrapped(text: str) -> list[str]:
    if len(text) <= _LONGEST_LINE:
        return [text] if text else []
    return textwrap.wrap(text, _LONGEST_LINE, max_lines=_MOST_LINES, placeholder=" …", break_on_hyphens=False)
