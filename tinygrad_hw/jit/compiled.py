"""One compiled version of a function, with the Python that runs before and after its native code.

Both are generated as straight-line source, since a call has only a few microseconds to spend on them.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import tree
from ..graph import Node, no_grad, state, topological_order
from ..ops import asarray
from ..tensor import Tensor, wrap
from .differentiable import Differentiable
from .program import Program, Slots
from .replay import replay
from .state import SOLE_OWNER, Adopter, Gradient
from .tracing import Output, Record, Touched, Traced

_BIND = """
def bind(args, kwargs):
    try:
        if not ({tests}):
            return None
    except (AttributeError, LookupError, TypeError, ValueError):
        return None
    {prepare}
    return ({slots},)

def argument_values(args, kwargs):
    return [{arguments}]

def finish(slots, args, kwargs, attached=None):
    {update}
    return {result}
"""


class Compiled:
    """`bind(args, kwargs)` gives the program's slots, or None if a guard fails. `finish` gives the result."""

    bind: Callable[[tuple[Any, ...], dict[str, Any]], Slots | None]
    finish: Callable[..., Any]

    def __init__(self, traced: Traced, name: str) -> None:
        self._source = source = traced.guards
        self._name, self.paths = source.name, source.tensors
        source.namespace.update(
            state=state, refs=sys.getrefcount, wrap=wrap, empty=np.empty, contiguous=np.ascontiguousarray
        )
        self._tests = traced.arguments.tests(source) + [
            (f"state.grad_enabled is {state.grad_enabled}", "no_grad")
        ]
        self._tests += [(guard.test, guard.path) for guard in source.guards.values() if guard.at_run_time]
        self._prepare: list[str] = []
        self._update = [f"{self._name(module)}.training = {mode}" for module, mode in traced.modes.items()]
        self._state: list[tuple[Node | None, Node | None, str]] = []
        # Whether the step leaves all as its own guards need it, so that native code can run it again and again.
        self.repeats = all(module.training is mode for module, mode in traced.modes.items())

        self.outputs, self.arguments = traced.outputs, [entry for entry in traced.touched if entry.argument]
        roots = [output.node for output in traced.outputs] + traced.effects
        roots += [node for entry in traced.touched for node in (entry.new_value, entry.new_grad) if node]
        self._used = set(topological_order(roots))
        self._written = {entry.capture.tensor for entry in traced.touched if entry.new_value}
        self._guard_conditions(traced)
        self._guard_aliases(traced)
        for entry in traced.touched:
            self._connect(entry, source.tensors.get(entry.capture.tensor, "a tensor"))
        captured = {entry.capture.tensor for entry in traced.touched}
        for tensor, path in source.tensors.items():
            if tensor not in captured:  # Its shape may have been read all the same.
                self._test(
                    f"(x := {self._name(tensor)}._data).shape == {tensor.shape} and x.dtype == {self._name(tensor.dtype)}",
                    path,
                )

        arguments = [entry.capture.node for entry in self.arguments]
        pairs = [(old, new) for old, new, _ in self._state]
        self.program = Program([output.node for output in self.outputs], arguments, pairs, traced.effects)
        slots = [self._name(self.program.once)]
        slots += [f"empty({x.node.shape}, {self._name(x.node.dtype)})" for x in self.outputs]
        slots += [self._array_of(entry) for entry in self.arguments]
        slots += [array for _, _, array in self._state] + [self._name(array) for array in self.program.own]
        text = _BIND.format(
            tests=" and ".join(f"({test})" for test, _ in self._tests),
            prepare="\n    ".join(self._prepare),
            slots=", ".join(slots),
            arguments=", ".join(entry.argument.path for entry in self.arguments if entry.argument),
            update="\n    ".join(self._update),
            result=self._result(traced.returned),
        )
        functions: dict[str, Any] = {}
        exec(compile(text, "<tg.jit>", "exec"), source.namespace, functions)
        self.bind, self.finish = functions["bind"], functions["finish"]
        self.argument_values: Callable[..., list[Any]] = functions["argument_values"]

        self.differentiable = None
        self._found = [
            entry.capture
            for entry in traced.touched
            if not entry.argument and entry.capture.node in self._used
        ]
        if tracked := [output.node for output in self.outputs if output.tracked]:
            self.differentiable = Differentiable(
                name, arguments + [capture.node for capture in self._found], tracked
            )

    def run_in_graph(self, slots: Slots, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run a function whose results need gradients."""
        assert self.differentiable is not None
        operands = [asarray(value) for value in self.argument_values(args, kwargs)] + [
            x.tensor for x in self._found
        ]
        before = [wrap(x._data.copy() if x in self._written else x._data, x.node) for x in operands]
        if status := self.program.run(slots):
            self.program.fail(status, slots)
        arrays = [array for output, array in zip(self.outputs, slots[1:], strict=False) if output.tracked]
        attached = iter(self.differentiable.attach(before, arrays))
        return self.finish(
            slots, args, kwargs, [next(attached) if output.tracked else None for output in self.outputs]
        )

    def changed(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        """What keeps this version from serving a call."""
        failed = (
            what for test, what in self._tests if not self._source.holds(test, args=args, kwargs=kwargs)
        )
        return next(failed, "nothing")

    def _test(self, test: str, what: str) -> None:
        self._tests.append((test, what))

    def _array_of(self, entry: Touched) -> str:
        assert entry.argument is not None
        data = entry.argument.path + "._data" * isinstance(entry.argument.value, Tensor)
        return f"contiguous({data}, {self._name(entry.capture.node.dtype)})"

    def _guard_conditions(self, traced: Traced) -> None:
        """Where Python looked at something computed from float arguments, it must come out the same."""
        floats = {entry.capture.node: entry.argument.path for entry in self.arguments if entry.argument}
        for node, expected, line in traced.conditions:
            sources = [source for source in topological_order([node]) if source in floats]

            def holds(
                *values: float, node: Node = node, sources: list[Node] = sources, expected: bytes = expected
            ) -> bool:
                given = {source: wrap(np.array(value)) for source, value in zip(sources, values, strict=True)}
                return replay([node], given)[0]._data.tobytes() == expected

            paths = ", ".join(floats[source] for source in sources)
            self._test(
                f"{self._name(holds)}({paths})",
                f"{paths}, whose value Python reads" + (f" on line {line[1]}" if line else ""),
            )

    def _guard_aliases(self, traced: Traced) -> None:
        """Tensors that the trace took to be different ones must be so, if the step changes either."""

        def changes(entry: Touched) -> bool:
            return bool(
                entry.new_value or entry.sets_grad or entry.capture.node.requires_grad or entry.requires_grad
            )

        passed = [
            entry for entry in self.arguments if entry.argument and isinstance(entry.argument.value, Tensor)
        ]
        found = [entry for entry in traced.touched if not entry.argument]
        for i, entry in enumerate(passed):
            assert entry.argument is not None
            path = entry.argument.path
            if rivals := {id(other.capture.tensor) for other in found if changes(entry) or changes(other)}:
                self._test(f"id({path}) not in {self._name(rivals)}", path)
            for other in passed[:i]:
                if other.argument and (changes(entry) or changes(other)):
                    self._test(f"{path} is not {other.argument.path}", path)

    def _connect(self, entry: Touched, path: str) -> None:
        capture, argument, before = entry.capture, entry.argument, entry.capture.fields["_requires_grad"]
        tensor, path = (argument.path, argument.path) if argument else (self._name(capture.tensor), path)
        if argument is None:
            adopter = self._name(Adopter(capture.tensor, entry.new_value is not None, capture.was_leaf))
            ours = f"{tensor}._data is {adopter}.known()"
            ours += f" and refs({tensor}._data) == {SOLE_OWNER}" * (entry.new_value is not None)
            self._test(f"{tensor}._requires_grad is {before}", f"requires_grad of {path}")
            self._test(f"{ours} or {adopter}()", f"the shape or dtype of {path}")
            if entry.new_value or capture.node in self._used:
                self._state.append((capture.node, entry.new_value, f"{tensor}._data"))
        elif entry.new_value:
            array = self._name(np.zeros(capture.node.shape, capture.node.dtype))
            self._state.append((None, entry.new_value, array))
            self._update.append(f"{self._name(_overwrite)}({tensor}, {array})")
            self.repeats = False
        if entry.requires_grad != before:
            self._update.append(f"{tensor}._requires_grad, {tensor}._node = {entry.requires_grad}, None")
            self.repeats = False
        self._connect_grad(entry, tensor, path)

    def _connect_grad(self, entry: Touched, tensor: str, path: str) -> None:
        old, new = entry.old_grad, entry.new_grad
        if entry.capture.grad_read:
            self._test(f"{tensor}._grad is {'not ' * bool(old)}None", f"whether {path} has a gradient")
            self.repeats &= not entry.sets_grad or bool(old) == bool(new)
        self.repeats &= not (entry.argument and (old or entry.sets_grad))
        gradient = "None"
        if node := new or old:
            held = Gradient(node, deferred=old is None)
            gradient = self._name(held)
            self._state += [
                (old, new and part, self._name(array))
                for part, array in zip(held.parts, held.arrays, strict=True)
            ]
            if old:
                self._prepare.append(f"if {tensor}._grad is not {gradient}: {gradient}.load({tensor})")
        if entry.sets_grad:  # The next call may bring another argument, so this one's gradient cannot wait.
            self._update.append(f"{tensor}._grad = {gradient + '()' * bool(entry.argument) if new else None}")

    def _result(self, value: Any) -> str:
        if isinstance(value, Output) and value.tracked:
            return f"attached[{self.outputs.index(value)}]"
        if isinstance(value, Output):
            array = f"slots[{1 + self.outputs.index(value)}]"
            return (
                f"({array}.item() if not {array}.ndim else wrap({array}))"
                if value.is_number
                else f"wrap({array})"
            )
        if isinstance(value, Record):
            return f"{self._name(value)}.build({self._result(value.fields)})"
        if (items := tree.children(value)) is None:
            return self._name(value) + ".copy()" * (
                isinstance(value, np.ndarray) and not self._source.reaches(value)
            )
        parts = "".join(f"{self._result(item)}, " for _, item in items)
        return (
            f"({parts})"
            if type(value) is tuple
            else f"{self._name(tree.rebuild)}({self._name(value)}, [{parts}])"
        )


def _overwrite(tensor: Tensor, array: Any) -> None:
    with no_grad():
        tensor.copy_(array)
