"""What the side panel says of an entry. panel.js writes it out."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np

from ...core.graph import Array
from ...profiling.report import written_time
from ..depicting import labels
from ..diagram import Kind
from ..layout.text import printable
from .grouping import Tree
from .survey import Entry, Value
from .totals import Totals, gradient_size

BINS = 20
_MOST_LISTED = 8
_MOST_RESULTS = 3  # With their histograms.


def panel_of(entry: Entry, total: Totals, tree: Tree, values: dict[int, int]) -> dict[str, Any]:
    """values: the number of each value in the page's list of them, by its id."""
    results = list(total.outputs.values())
    counts = labels.parameter_count(total.parameters, total.frozen)
    facts = {
        "op": [entry.formula if entry.module_type else ""],
        "settings": [entry.settings if entry.settings != entry.formula else ""],
        "parameters": [re.sub(" parameters?", "", text) for text in counts],
        "ops": [f"{n:,} {op}" for op, n in total.ops.most_common(_MOST_LISTED) if entry.children],
        "time": [f"{written_time(time)} {phase}" for phase, time in sorted(total.seconds.items())[::-1]],
        "results": [f"{len(results):,}" * (len(results) > _MOST_RESULTS)],
    }
    if len(total.ops) > _MOST_LISTED:
        facts["ops"].append(f"{total.ops.total():,} in all")
    lines = dict.fromkeys(each.source for each in _own(entry) if each.source)
    flows = [flow for flow in total.inputs.values() if flow.source.kind is not Kind.PARAMETER]
    weights = [] if entry.kind is Kind.PARAMETER else list(total.weights.values())
    tensors = [(flow.source, flow.value) for flow in flows[:_MOST_LISTED]]
    tensors += [(weight, weight.results[0]) for weight in weights[:_MOST_LISTED]]
    return {
        "facts": [[name, "\n".join(map(printable, texts))] for name, texts in facts.items() if any(texts)],
        "marks": list(map(printable, entry.marks)),
        "source": [list(map(printable, line.split("\n", 1))) for line in list(lines)[:_MOST_LISTED]],
        "reads": [
            [tree.numbers.get(x), printable(x.name), str(value.shape) if x.results else ""]
            for x, value in tensors
        ],
        "unlisted": len(flows) + len(weights) - len(tensors),
        "results": [values[id(value)] for value in results[:_MOST_RESULTS]],
    }


def _own(entry: Entry) -> list[Entry]:
    """The ops that a box runs itself, and the first one of each box in it."""
    if not entry.children:
        return [entry]
    firsts = (next((x for x in child.walk() if x.kind is Kind.OP), None) for child in entry.children)
    return [op for op in firsts if op is not None]


def described(value: Value) -> dict[str, Any]:
    count = math.prod(value.shape)
    size = gradient_size(value)
    return {
        "type": f"{value.dtype} {value.shape}",
        "values": histogram(value.sample, count, value.bounds),
        "gradients": histogram(value.gradient_sample, count),
        "gradientSize": "" if size is None else labels.of_sizes([size]),
    }


def histogram(
    sample: Array | None, count: int, bounds: tuple[float, float] | None = None
) -> dict[str, Any] | None:
    """Of a sample of `count` elements. The bins span the `bounds` of them all, where those are known."""
    if sample is None or not sample.size:
        return None
    is_complex = sample.dtype.kind == "c"
    numbers = (np.abs(sample) if is_complex else sample).astype(np.float64)
    finite = numbers[np.isfinite(numbers)]
    notes = ["absolute values"] * is_complex
    if faults := numbers.size - finite.size:
        notes.append(f"{faults / numbers.size:.1%} NaN or infinite")
    elif bounds is not None and not all(map(math.isfinite, bounds)):
        notes.append("holds NaN or infinity")
    bins, low, high = [], math.nan, math.nan
    if finite.size:
        is_known = bounds is not None and all(map(math.isfinite, bounds))
        low, high = map(float, bounds if bounds and is_known else (finite.min(), finite.max()))
        unit = max(-low, high) or 1  # Squares and differences of the numbers themselves could overflow.
        scaled, span = finite / unit, high / unit - low / unit
        places = (scaled - low / unit) / span * BINS if span else np.full(finite.size, BINS // 2)
        bins = np.bincount(places.astype(int).clip(0, BINS - 1), minlength=BINS).tolist()
        notes += [f"mean {unit * scaled.mean():.3g}", f"std {unit * scaled.std():.3g}"] * (low < high)
        if low < high and (zeros := finite.size - np.count_nonzero(finite)):
            notes.append(f"{zeros / numbers.size:.1%} zeros")
    if sample.size < count:
        notes.append(f"in a sample of {sample.size:,} of {count:,}")
    return {"bins": bins, "low": f"{low:.4g}", "high": f"{high:.4g}", "notes": ", ".join(notes)}
