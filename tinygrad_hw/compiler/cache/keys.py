"""A name for all that decides a step's machine code, which is the same in every process."""

from __future__ import annotations

import functools
import hashlib
import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import llvmlite
import numpy as np

from ...core.dtypes import operand_dtypes
from ...core.graph import Node, expanded_inputs, topological_order
from ...core.ownership import engine_files
from ...core.primitive import Primitive, pick
from ...core.replay import Replay
from ...core.size import Size
from .. import tuning
from ..codegen.native import Target
from ..ir.lanes import Function, Lanes
from ..ir.lower import TracedGraph, must_run

_LITERALS = {type(None), type(...), bool, int, float, str, Size}


class Uncacheable(Exception):
    """The graph holds an object that another process could not tell from a different one."""


class Key:
    """`name` is a hash. `nodes` lists the graph, with its subgraphs, in an order that equal graphs share."""

    def __init__(self, traced: TracedGraph, target: Target) -> None:
        self.nodes: list[Node] = []
        self.numbers: dict[Node, int] = {}
        before = [old for old, _ in traced.state if old]
        after = [new for _, new in traced.state if new]
        graph = self._graph([*traced.arguments, *before], [*traced.results, *after, *traced.effects])
        constants = {name: value for name, value in vars(tuning).items() if name.isupper()}
        whole = _software(), constants, target, graph, self._plain(traced)
        self.name = hashlib.sha256(repr(whole).encode()).hexdigest()

    def _graph(self, inputs: Sequence[Node], roots: Sequence[Node]) -> list[Any]:
        """The nodes that `lower` would translate, in its order."""
        given = set(inputs)
        order = topological_order(roots, lambda node: () if node in given else expanded_inputs(node))
        varying = set(given)  # The others are folded.
        lines: list[Any] = [self._numbered(node) for node in inputs]
        for node in order:
            if node not in given:
                sources = expanded_inputs(node)
                if not varying.isdisjoint(sources):
                    varying.add(node)
                work = self._work(node, node in varying) if sources is node.inputs else "expanded"
                lines.append((work, [self.numbers[x] for x in sources], self._numbered(node)))
        return lines

    def _numbered(self, node: Node) -> tuple[Any, ...]:
        self.numbers[node] = len(self.nodes)
        self.nodes.append(node)
        return node.shape, node.dtype.char, node.weak, node.several

    def _work(self, node: Node, varies: bool) -> Any:
        primitive = node.primitive
        if primitive is None:
            return self._plain(node.value)
        if primitive.subgraphs:
            added = {name: value for name, value in vars(primitive).items() if name not in vars(pick)}
            return primitive.name, self._plain(added)
        if primitive.builtin or primitive is pick:
            return primitive.name, node.settings and self._plain(node.settings)
        if not varies and (primitive.scalar or primitive.identity):
            raise Uncacheable  # Its forward function is run while compiling.
        return "user's", primitive.identity, primitive.view, must_run(node), _instructions(primitive, node)

    def _plain(self, value: Any) -> Any:
        """A value whose `repr` tells it from all others."""
        if type(value) in _LITERALS or isinstance(value, np.dtype):
            return value
        if isinstance(value, slice | range):
            return self._plain([type(value).__name__, value.start, value.stop, value.step])
        if isinstance(value, tuple | list):
            return [type(value).__name__, *map(self._plain, value)]
        if isinstance(value, dict):
            return {name: self._plain(item) for name, item in value.items()}
        if isinstance(value, np.ndarray | np.generic):
            digest = hashlib.sha256(np.ascontiguousarray(value).data).digest()
            return value.shape, value.dtype.char, digest
        if isinstance(value, Node):
            return self.numbers[value]
        if isinstance(value, Replay):
            roots = [*value.outputs, *filter(must_run, value.nodes)]
            return self._graph(value.inputs, roots), self._plain(roots)
        if isinstance(value, np.ufunc) and getattr(np, value.__name__, None) is value:
            return value
        if isinstance(value, type) and issubclass(value, np.generic):
            return value
        raise Uncacheable


def _instructions(primitive: Primitive, node: Node) -> list[str] | None:
    """A user's scalar form is known by the code that it writes, whatever globals it reads."""
    if primitive.scalar is None:
        return None
    function = Function()
    operands = [Lanes(function, f"%x{i}", dtype, 1) for i, dtype in enumerate(operand_dtypes(node.inputs))]
    try:
        result = primitive.scalar(*operands, **node.settings)
    except (TypeError, ValueError, KeyError) as error:
        raise Uncacheable from error
    return [*function.lines, str(result)]


@functools.cache
def _software() -> str:
    """The engine's source, and the versions of all that generates code or folds constants."""
    scipy = importlib.util.find_spec("scipy")  # It is slow to import.
    assert scipy is not None and scipy.origin is not None
    digest = hashlib.sha256(repr((sys.version, np.__version__, llvmlite.__version__)).encode())
    for path in [Path(scipy.origin).with_name("version.py"), *engine_files()]:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()
