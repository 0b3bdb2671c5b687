"""Going through a graph and the bodies of its loops, with the rule of each op."""

from __future__ import annotations

from collections.abc import Sequence
from types import FunctionType
from typing import Any

from ...core.closures import Pinned
from ...core.graph import Node, expanded_inputs
from ...core.primitive import Primitive, pick
from ...core.replay import Replay
from ...core.shapes import abstract
from ...ops.pointwise.elementwise import where_p
from ...transforms.branches import Cond
from ...transforms.loops import Scan
from ..capture.guards import same, snapshot
from ..capture.objects import content_of
from ..ir.lower import must_run
from . import indexing, rules
from .constants import rewrite_constant
from .formulas import Unsupported, varies
from .padding import Axis, Padding, become, renumber
from .probes import in_order, outline

_RULES: dict[Primitive, rules.Rule] = rules.RULES | indexing.RULES
# Their rules read these from every probe.
_SIZED_SETTINGS = {"shape", "index", "sizes", "sides", "low", "high", "message"}


def rewrite(pad: Padding, graphs: Sequence[Sequence[Node]]) -> None:
    """Change the first graph in place. The others are the same at other probes. The inputs have axes."""
    pad.twins = {twins[0]: twins for twins in zip(*graphs, strict=True)}
    for node in graphs[0]:
        if node in pad.axes:
            continue
        if node.several:
            pad.parts[node] = _several(pad, node)
        else:
            pad.axes[node] = axes = tuple(_rewrite(pad, node))
            shapes = zip(*(twin.shape for twin in pad.twins[node]), strict=True)
            if [pad.formulas.at_probes(axis.length) for axis in axes] != list(shapes):
                raise Unsupported(f"the shape of {_name(node)} changes by a rule that is not known")
        renumber(node)


def _name(node: Node) -> str:
    return node.primitive.name if node.primitive else "a constant"


def _rewrite(pad: Padding, node: Node) -> Sequence[Axis]:
    primitive = node.primitive
    if (parts := expanded_inputs(node)) is not node.inputs:
        become(node, parts[0])
        return pad.axes[parts[0]]
    if primitive is None:
        return rewrite_constant(pad, node)
    if primitive is pick:
        return pad.parts[node.inputs[0]][int(node.settings["index"])]
    if primitive in _RULES:
        _compare(pad, node, ignored=_SIZED_SETTINGS)
        return _RULES[primitive](pad, node, *node.inputs, **node.settings)
    if primitive.elementwise and not must_run(node):
        _compare(pad, node)
        return rules.elementwise(pad, node, *node.inputs)
    _require_fixed(pad, node)
    return [pad.axis(n) for n in node.shape]


def _compare(pad: Padding, node: Node, ignored: Any = ()) -> None:
    """It must be the same op, with the same settings, at every probe."""
    for twin in pad.twins[node][1:]:
        pairs = [(x, twin.settings.get(key)) for key, x in node.settings.items() if key not in ignored]
        is_same_op = _is_same_op(_op(node), _op(twin))
        if not (is_same_op and all(a is b or same(snapshot(a), snapshot(b)) for a, b in pairs)):
            raise Unsupported(f"the settings of {_name(node)} change with the sizes")


def _is_same_op(a: Primitive, b: Primitive) -> bool:
    """Some are made afresh for each call, as a callback's is. Subgraphs are compared in their turn."""
    return a is b or bool(a.subgraphs) or (not a.elementwise and _are_alike(a.forward, b.forward))


def _are_alike(a: Any, b: Any, depth: int = 6) -> bool:
    """Whether two functions are the same code over the same values. A symbol is like no other value."""
    if type(a) is not type(b) or not depth or type(a) not in (FunctionType, Pinned):
        return same(a, b)
    if type(a) is Pinned:
        return _are_alike(a.function, b.function, depth - 1)
    if a is b or a.__code__ is not b.__code__:
        return a is b
    return all(_are_alike(x, y, depth - 1) for x, y in zip(_held(a), _held(b), strict=True))


def _held(function: FunctionType) -> list[Any]:
    variables = map(content_of, function.__closure__ or ())
    return [*(function.__defaults__ or ()), function.__kwdefaults__, *variables]


def _require_fixed(pad: Padding, node: Node) -> None:
    """An op with no rule may see no padding."""
    assert node.primitive is not None
    _compare(pad, node)
    is_fixed = not any(map(pad.varying, node.inputs)) and (pad.active is None or not must_run(node))
    for i, subgraph in enumerate(node.primitive.subgraphs if is_fixed else ()):
        inner = Padding(pad.formulas, pad)
        inner.axes = {x: tuple(map(pad.axis, x.shape)) for x in subgraph.inputs}
        _rewrite_body(inner, [_op(twin).subgraphs[i] for twin in pad.twins[node]])
        is_fixed = is_fixed and not inner.tables and not any(map(inner.varying, inner.axes))
    if not is_fixed:
        raise Unsupported(f"{_name(node)} cannot work on padded operands")


def _op(node: Node) -> Primitive:
    assert node.primitive is not None
    return node.primitive


def _several(pad: Padding, node: Node) -> list[tuple[Axis, ...]]:
    if node.expansion is not None or node.primitive is None:  # Its parts are read in its place.
        return []
    if node.primitive.subgraphs:
        if node.primitive in pad.done:
            raise Unsupported("one loop is run twice, as under checkpoint")
        pad.done.add(node.primitive)
    if isinstance(node.primitive, Scan):
        return _scan(pad, node, [_op(twin) for twin in pad.twins[node]])
    if isinstance(node.primitive, Cond) and pad.active is None:
        return _cond(pad, node)
    _require_fixed(pad, node)
    picks = [x for x in pad.twins if x.primitive is pick and x.inputs[0] is node]
    axes = {x.settings["index"]: tuple(map(pad.axis, x.shape)) for x in picks}
    return [axes.get(i, ()) for i in range(max(axes, default=-1) + 1)]


def _rewrite_body(inner: Padding, bodies: Sequence[Replay]) -> None:
    ends = [[*body.outputs, *body.effects] for body in bodies]
    graphs = [in_order(x, set(body.inputs)) for x, body in zip(ends, bodies, strict=True)]
    outlines = [
        outline(nodes, [*x, *body.inputs]) for nodes, x, body in zip(graphs, ends, bodies, strict=True)
    ]
    if any(x != outlines[0] for x in outlines):
        raise Unsupported("the body of a loop runs other ops at other sizes")
    rewrite(inner, graphs)


def _scan(pad: Padding, node: Node, scans: Sequence[Any]) -> list[tuple[Axis, ...]]:
    """It runs all the iterations of the bound. Those that are padding leave the carry as it is."""
    loop = scans[0].loop
    if len({scan.loop._replace(body=None, length=0) for scan in scans}) > 1:
        raise Unsupported("a loop has another form at other sizes")
    steps = pad.axis(pad.formulas.whole([int(scan.loop.length) for scan in scans]))
    carry, sequences, shared = loop.split([pad.like(x, pad.layout(x)) for x in node.inputs])
    sequences = [pad.laid_out(x, 0, steps) for x in sequences]
    inner = Padding(pad.formulas, pad)
    given = [
        *(pad.axes[x] for x in carry),
        *(pad.axes[x][1:] for x in sequences),
        *(pad.axes[x] for x in shared),
    ]
    inner.axes = dict(zip(loop.body.inputs, given, strict=True))
    old, items, constants = loop.split(loop.body.inputs)
    if pad.active is not None:
        raise Unsupported("a loop is inside one whose length varies")
    if varies(steps.length):
        inner.active = Node(abstract((), bool))
        items.append(inner.active)
        sequences.append(pad.mask(steps))
    _rewrite_body(inner, [scan.loop.body for scan in scans])

    outputs = list(loop.body.outputs)
    for i, before in enumerate(old):
        outputs[i] = inner.like(outputs[i], inner.axes[before])
        if inner.active is not None:
            outputs[i] = inner.emit(where_p, inner.active, outputs[i], before)
    for table in inner.tables.values():
        constants.append(table.node)
        shared.append(pad.input_for(table))
    body = Replay([*old, *items, *constants], outputs, loop.body.effects)
    node.primitive = Scan(loop._replace(body=body, scanned=len(items)))
    node.inputs = (*carry, *sequences, *shared)
    return [*given[: loop.carried], *((steps, *inner.axes[x]) for x in outputs[loop.carried :])]


def _cond(pad: Padding, node: Node) -> list[tuple[Axis, ...]]:
    """Both branches take the tables of either, and give their results in one layout."""
    branches = _op(node).subgraphs
    inners = [Padding(pad.formulas, pad) for _ in branches]
    for i, inner in enumerate(inners):
        inner.axes = {x: pad.axes[y] for x, y in zip(branches[i].inputs, node.inputs[1:], strict=True)}
        _rewrite_body(inner, [_op(twin).subgraphs[i] for twin in pad.twins[node]])
    axes = [inners[0].layout(x) for x in branches[0].outputs]
    outputs = [list(map(inner.like, x.outputs, axes)) for inner, x in zip(inners, branches, strict=True)]
    tables = [*(inners[0].tables | inners[1].tables).values()]
    graphs = [
        Replay([*branch.inputs, *map(inner.input_for, tables)], results, branch.effects)
        for branch, inner, results in zip(branches, inners, outputs, strict=True)
    ]
    node.primitive, node.inputs = Cond(*graphs), (*node.inputs, *map(pad.input_for, tables))
    return axes
