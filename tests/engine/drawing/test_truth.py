"""On random nested models, the picture and the graph agree on what leads to what."""

from collections import defaultdict
from unittest import mock

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.drawing import drawer
from tinygrad_hw.drawing.depicting import depiction
from tinygrad_hw.drawing.summarising import folding, omitting, opening
from tinygrad_hw.nn import functional as F

from .test_wiring import Unfolded

STEPS = st.sampled_from(
    ["layer", "layer", "shared", "tanh", "table", "keep", "last kept", "first kept", "all kept"]
)
JOINS = ["chain", "loop", "widening", "residual", "concatenated", "summed", "dense"]
PLANS = st.recursive(
    STEPS,
    lambda inner: st.tuples(
        st.sampled_from(JOINS),
        st.lists(inner, min_size=1, max_size=4),
        st.integers(2, 5),  # Rounds or branches.
        st.none() | st.tuples(st.integers(0, 4), STEPS),  # One of them has a step more.
    ),
    max_leaves=7,
)


class Log:
    """The true graph, as the model itself notes it."""

    def __init__(self):
        self.shared, self.kept, self.reads = {}, [], {}

    def run(self, op, *operands):
        result = op(*operands)
        self.reads[result.node] = [x.node for x in operands if isinstance(x, tg.Tensor)]
        return result

    def join(self, *values):
        return self.run(lambda *values: tg.cat(values, 1), *values)

    def behind(self, node):
        """Each op that a node depends on, with what it reads."""
        needed = {node}
        for result, operands in reversed(self.reads.items()):
            needed |= set(operands) if result in needed else set()
        return {result: operands for result, operands in self.reads.items() if result in needed}


class Step(nn.Module):
    def __init__(self, name, width, log):
        self.step, self._width, self._log, self.weight = name, width, log, None
        self.inner = Step("layer", width, log) if name == "table" else None

    def forward(self, x):
        log = self._log
        if self.step == "keep":
            log.kept.append(x)
            return x
        if "kept" in self.step and log.kept:
            taken = log.kept[-3:] if "all" in self.step else [log.kept.pop(-("last" in self.step))]
            x = log.join(x, *taken)
        if self.step == "table":
            x = log.join(x, log.run(tg.sin, log.run(tg.cos, log.run(tg.ones, (2, 1)))))
            return self.inner(x)
        if self.step == "tanh":
            return log.run(tg.tanh, x)
        if self.weight is None:
            weight = nn.Parameter(np.zeros((self._width, x.shape[1]), np.float32))
            self.weight = log.shared.setdefault(weight.shape, weight) if self.step == "shared" else weight
        return log.run(F.linear, x, self.weight)


class Group(nn.Module):
    def __init__(self, plan, width, log):
        self._join, body, times, odd = plan
        self._log, self.parts = log, nn.ModuleList()
        for n in range(1 if self._join in ("chain", "residual") else times):
            plans = [*body, odd[1]] if odd and odd[0] == n else body
            own_width = width + n * (self._join == "widening")
            self.parts.append(nn.Sequential(*(built(each, own_width, log) for each in plans)))

    def forward(self, x):
        if self._join in ("chain", "loop", "widening"):
            for part in self.parts:
                x = part(x)
            return x
        if self._join == "dense":
            features = [x]
            for part in self.parts:
                features.append(part(self._log.join(*features)))
            return self._log.join(*features)
        if self._join == "summed":
            total = 0
            for part in self.parts:
                y = part(x)
                fits = not isinstance(total, tg.Tensor) or total.shape == y.shape
                total = self._log.run(lambda a, b: a + b, total, y) if fits else self._log.join(total, y)
            return total
        return self._log.join(*[x] * (self._join == "residual"), *(part(x) for part in self.parts))


def built(plan, width, log):
    return (Step if isinstance(plan, str) else Group)(plan, width, log)


def size_of(plan):
    return 1 if isinstance(plan, str) else plan[2] * sum(map(size_of, plan[1]))


def models(most_steps):
    return st.lists(PLANS, min_size=1, max_size=3).filter(lambda x: sum(map(size_of, x)) <= most_steps)


class Model(nn.Module):
    def __init__(self, plans):
        self._log = Log()
        self.body = nn.Sequential(*(built(plan, 3, self._log) for plan in ["layer", *plans]))
        self(tg.zeros(2, 3))  # The layers learn their widths.

    def forward(self, x):
        log = self._log
        log.kept, log.reads, log.input = [], {}, x.node
        result = self.body(x)
        log.output = result.node
        return result


def reachable(edges):
    targets = defaultdict(set)
    for source, target in edges:
        targets[source].add(target)
    pairs, pending = set(), list(edges)
    while pending:
        if (pair := pending.pop()) not in pairs:
            pairs.add(pair)
            pending += [(pair[0], further) for further in targets[pair[1]]]
    return pairs


@settings(max_examples=120, deadline=None)
@given(models(120), st.sampled_from([0, 8, 16, 32]), st.sampled_from([0, 30]), st.sampled_from([3, 80]))
def test_whatever_opens_or_folds_each_edge_exists_and_none_is_missing(plans, page, few_ops, longest):
    model, made = Model(plans), []

    def depictions(*arguments):
        made.extend(depiction.depictions(*arguments))
        return made[-1:]

    with (
        mock.patch.object(drawer, "depictions", depictions),
        mock.patch.multiple(
            opening, PAGE=page, SMALL=page, SPARSE=page // 2, FULL_PAGE=page, CROWDED=2 * page
        ),
        mock.patch.object(folding, "FEW_OPS", few_ops),
        mock.patch.multiple(
            omitting, FEW_OPS=few_ops, LONGEST_BOX=longest, KEPT_AT_EACH_END=1, FEWEST_PREPARATIONS=2
        ),
    ):
        tg.draw(model, tg.zeros(2, 3))
    for shown in made:
        check_edges(shown, model._log)


def check_edges(shown, log):
    (output,) = shown.outputs
    true, hidden = {(shown.shape_of(log.output), output)}, defaultdict(set)
    for result, operands in log.behind(log.output).items():
        for node in operands:
            if node in log.reads or node in shown.drawn_as:
                true.add((shown.shape_of(node), shown.shape_of(result)))
            else:
                hidden[node].add(shown.shape_of(result))
    assert log.input not in hidden and all(len(readers) == 1 for readers in hidden.values())
    edges = {(edge.source, edge.target) for edge in shown.diagram.edges}
    edges |= {(a, d) for a, b in edges for c, d in edges if b is c and b.kind == "junction"}
    edges = {edge for edge in edges if all(end.kind != "junction" for end in edge)}
    assert reachable(true) >= reachable(edges) >= {(a, b) for a, b in reachable(true) if a is not b}
    assert true >= edges >= {(a, b) for a, b in true if a is not b}  # A skip adds nothing to what is reached.


class UnfoldedOps(Unfolded):
    counted = ("op", "repeat")


@settings(max_examples=24, deadline=None)
@given(plans=models(45))
@example(plans=[("dense", ["keep"], 3, None), "last kept"])  # A dense repeat of one op.
def test_with_its_repeats_unrolled_an_open_picture_is_the_graph(drawn, plans):
    model = Model(plans)
    with mock.patch.object(folding, "FEW_OPS", 0):
        picture = drawn(model, tg.zeros(2, 3), depth=99, show_parameters=False)
    log = model._log
    reads = log.behind(log.output)
    names = {log.input: "x"} | {node: number for number, node in enumerate(reads)}
    true = {(names[x], names[result]) for result, operands in reads.items() for x in operands if x in names}
    assert UnfoldedOps(picture).edges == true | {(names[log.output], "output")}
