"""Naming the place in the user's program that a piece of work belongs to."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from ..core.graph import Node, Scope, state, switched
from ..core.primitive import pick
from ..nn.module import Module
from ..transforms.composite import Composite
from .report import Row

Line: TypeAlias = tuple[str, int] | None


class Site(NamedTuple):
    """What a row of the report is about."""

    path: str
    op: str
    phase: str = ""


PYTHON = Site("(Python)", "(Python)")
WAITING = Site("(between kernels)", "(between kernels)")
COPIES = Site("(copies)", "(copies)")  # Of a kernel that serves no op, as when a step returns its argument.


class _Rule(Scope):
    """The scope of a gradient rule's ops. They keep it when `vmap` replays them."""


class Sites:
    """Knows each module's path, which starts at the class of the largest module that holds it."""

    def __init__(self, modules: Iterable[Module]) -> None:
        self._roots: dict[int, Module] = {}
        families = [[x for _, x in root.named_modules()] for root in modules]  # Each starts with its root.
        for family in sorted(families, key=len, reverse=True):
            for module in family:
                self._roots.setdefault(_key(module), family[0])
        self._paths: dict[int, str] = {}
        self._modules: dict[str, tuple[Module, str]] = {}  # By path, with the name of its group.
        self._kinds: Counter[str] = Counter()

    def at(self, scope: Scope | None, op: str, line: Line, phase: str) -> Site:
        """The site of an op that runs in this scope. Outside any module, its path is the user's line."""
        if phase == "forward" and _is_in_rule(scope):
            phase = "backward"
        scope, op = self._within_module(scope, op)
        if phase == "update":
            return Site(op, op, phase)
        if scope is not None and scope.module is not None:
            return Site(self._path(scope.module()), op, phase)
        return Site(f"{os.path.basename(line[0])}:{line[1]}" if line else "(no line)", op, phase)

    def of(self, node: Node, phase: str) -> Site:
        """The site of a recorded op."""
        return self.at(node.scope, _name(node), node.source, phase)

    @contextmanager
    def in_rule_of(self, node: Node) -> Iterator[None]:
        """The ops of a rule belong to its node's site. Those that a transform replays keep their own."""
        scope = node.scope
        if not isinstance(node.primitive, Composite):
            outer, op = self._within_module(scope, _name(node))
            scope = _Rule(op, outer)
        with switched("scope", scope), switched("source", node.source or state.source):
            yield

    def row(self, site: Site, seconds: float, share: float, operations: int) -> Row:
        """A site with its figures."""
        module, group = self._modules.get(site.path, (None, site.path))
        return Row(*site, seconds, share, operations, module, group)

    def _within_module(self, scope: Scope | None, op: str) -> tuple[Scope | None, str]:
        """The innermost module's scope, and the call that it made, which may be of a brand-new module."""
        while scope is not None and not (scope.module and self._is_known(scope.module())):
            op, scope = scope.name, scope.parent
        return scope, op

    def _is_known(self, module: Module | None) -> bool:
        return module is not None and _key(module) in self._roots

    def _path(self, module: Module | None) -> str:
        assert module is not None
        if (key := _key(module)) not in self._paths:
            root = self._roots[key]
            kind = type(root).__name__
            self._kinds[kind] += 1
            name = kind if self._kinds[kind] == 1 else f"{kind}#{self._kinds[kind]}"
            self._learn(root, name, name)
            self._paths.setdefault(key, name)  # The step has taken it out of its parent.
        return self._paths[key]

    def _learn(self, module: Module, path: str, group: str) -> None:
        if _key(module) not in self._paths:
            self._paths[_key(module)], self._modules[path] = path, (module, group)
            children = dict(module.named_children())
            ranges = _ranges(children)
            for name, child in children.items():
                self._learn(child, f"{path}.{name}", f"{group}.{ranges.get(name, name)}")


def updating(optimizer: object) -> Scope:
    """The scope of an optimiser's update."""
    return Scope(f"{type(optimizer).__name__}.step", None)


def _is_in_rule(scope: Scope | None) -> bool:
    while scope is not None and not isinstance(scope, _Rule):
        scope = scope.parent
    return scope is not None


def _key(module: Module) -> int:
    return id(vars(module))  # A jitted module shares these with the original.


def _name(node: Node) -> str:
    call = node.inputs[0] if node.primitive is pick else node
    return call.primitive.name if call.primitive else "copy"


def _ranges(children: dict[str, Module]) -> dict[str, str]:
    """One name, such as `0-11`, for numbered children that are alike."""
    alike: dict[object, list[int]] = defaultdict(list)
    for name, child in children.items():
        if name.isdecimal():
            kinds = tuple(type(x).__name__ for _, x in child.named_modules())
            alike[kinds, tuple(x.shape for _, x in child.named_parameters())].append(int(name))
    return {str(number): _range(numbers) for numbers in alike.values() for number in numbers}


def _range(numbers: list[int]) -> str:
    first, last = numbers[0], numbers[-1]
    if len(numbers) > 1 and last - first == len(numbers) - 1:
        return f"{first}-{last}"
    return ",".join(map(str, numbers)) if len(numbers) < 4 else f"{first},{numbers[1]}~{last}"
