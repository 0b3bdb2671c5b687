"""What adds up over each box: its ops, parameters, time and marks, and the values that leave it."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from ...profiling import Profile
from ..diagram import Kind
from ..layout import scale
from ..tracing.backward import size_of
from .grouping import Tree
from .survey import Entry, Flow, Value
from .timing import times_of


@dataclass
class Totals:
    ops: Counter[str] = field(default_factory=Counter)
    weights: dict[int, Entry] = field(default_factory=dict)  # Those that it is or reads, by the value's id.
    seconds: dict[str, float] = field(default_factory=dict)  # By phase.
    inputs: dict[int, Flow] = field(default_factory=dict)  # By the value's id.
    outputs: dict[int, Value] = field(default_factory=dict)
    marked: list[Entry] = field(default_factory=list)
    gradient_size: float | None = None

    @property
    def parameters(self) -> int:
        return sum(map(size, self.weights.values()))

    @property
    def frozen(self) -> int:
        return sum(size(weight) for weight in self.weights.values() if weight.is_frozen)


def size(tensor: Entry) -> int:
    return math.prod(tensor.results[0].shape)


def totals_of(tree: Tree, profile: Profile | None) -> dict[Entry, Totals]:
    totals = {entry: Totals() for entry in tree.entries}
    accounts = {entry: entry.account for entry in tree.entries if entry.account is not None}
    times = {} if profile is None else times_of(accounts, profile)
    for entry in tree.entries:
        if entry.children:
            continue
        totals[entry].outputs = {id(value): value for value in entry.results}
        tensors = [entry] if entry.kind is not Kind.OP else [flow.source for flow in entry.reads]
        weights = {id(tensor.results[0]): tensor for tensor in tensors if tensor.kind is Kind.PARAMETER}
        for box in tree.chains[entry]:
            total = totals[box]
            total.weights |= weights
            if entry.kind is Kind.OP:
                total.ops[entry.name] += 1
            for phase, seconds in times.get(entry, {}).items():
                total.seconds[phase] = total.seconds.get(phase, 0) + seconds
            if entry.marks:
                total.marked.append(entry)
        for flow in entry.reads:
            if flow.source in tree.chains:
                depth = tree.shared_depth(flow.source, entry)
                for box in tree.chains[entry][depth:]:
                    totals[box].inputs.setdefault(id(flow.value), flow)
                for box in tree.chains[flow.source][depth:] if flow.source.results else ():
                    totals[box].outputs[id(flow.value)] = flow.value
    for entry in reversed(tree.entries):
        totals[entry].gradient_size = _gradient_size(entry, totals)
    return totals


def gradient_size(value: Value) -> float | None:
    if value.gradient_size is None and value.gradient_sample is not None:
        return size_of(value.gradient_sample)
    return value.gradient_size


def _gradient_size(entry: Entry, totals: dict[Entry, Totals]) -> float | None:
    """The largest among what it gives. A repeat or a stretch takes that of its worst part."""
    sizes = [size for value in totals[entry].outputs.values() if (size := gradient_size(value)) is not None]
    if sizes and entry.kind not in (Kind.REPEAT, Kind.OMITTED):
        return float(np.max(sizes))  # Unlike `max`, it never passes over NaN.
    sizes = [size for child in entry.children if (size := totals[child].gradient_size) is not None]
    return scale.most_extreme(sizes) if sizes else None
