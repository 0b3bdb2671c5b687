"""One compiled version of a function, with the Python that runs before and after its native code.

Both are generated as straight-line source, since a call has only a few microseconds to spend on them.
"""

from __future__ import annotations

import re
import sys
import weakref
from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.effects import communicates
from ...core.graph import Array, Node, state, topological_order
from ...core.internals import SOLE_OWNER, Fields, stored_link, value_of
from ...core.marks import mark
from ...core.strides import is_row_major
from ...core.tensor import Tensor, wrap
from ...core.user_hooks import registry
from ...core.views import View
from ...ops import asarray
from ...ops.rng import random
from ..capture.arguments import Argument
from ..capture.batches import parts_of, with_parts
from ..capture.changes import Touched
from ..capture.guards import MISSES, Guard, Guards
from ..capture.places import Place
from ..capture.results import Assembled, Earlier, Once, Output, Outside, Passed
from ..capture.tracing import Traced
from ..errors import Overlap
from .aliases import Aliases, are_distinct
from .alignment import aligned_empty
from .conditions import Recheck
from .differentiable import Differentiable
from .effects import CallbackProgram, RandomProgram
from .gradients import Gradient
from .program import Program, Slots
from .state import ArrayGuard, NoHooksGuard, make_leaf, overwrite

if TYPE_CHECKING:
    from .clocks import Clocks  # It would import the passes, which a cached step does not need.

_SOURCE = """
def bind(args, kwargs):
    try:
        if not ({tests}):
            return None
    except MISSES:
        return None
    {prepare}
    return ({slots},)

def finish(slots, args, kwargs, attached=None, stacked=False):
    {update}
    return {result}

def argument_values(args, kwargs):
    return [{arguments}]

def places(args, kwargs):
    return [{places}]
"""
_NAMES = {
    "MISSES": MISSES, "state": state, "refs": sys.getrefcount, "wrap": wrap, "rebuild": with_parts,
    "overwrite": overwrite, "make_leaf": make_leaf, "mark": mark,
    "empty": np.empty, "contiguous": np.ascontiguousarray, "are_distinct": are_distinct,
}  # fmt: skip


class Compiled:
    """`bind(args, kwargs)` gives the program's slots, or None if a guard fails. `finish` gives the result."""

    def __init__(self, traced: Traced, title: str, clocks: Clocks | None = None) -> None:
        self.paths, self.modes = traced.reach.tensors, traced.modes
        # What is stored is state, so that a loop keeps only the last. A graph needs an output, though.
        self.outputs = [x for x in traced.outputs if x.tracked or not x.is_stored]
        self.stored_paths = [path for _, path, _ in traced.stores]
        self.changes_arguments = any(id(x.holder) in traced.arguments.copies for x, _, _ in traced.stores)
        self.trains = any(
            entry.new_grad or (entry.new_value and entry.requires_grad) for entry in traced.touched
        )
        self.communicates = any(map(communicates, traced.effects))
        self._guards = guards = traced.reach.guards
        name = guards.name
        self._guard_call(traced)
        guards.namespace |= _NAMES
        # The namespace is in reference cycles, and would keep the buffers alive.
        weakref.finalize(self, guards.namespace.clear).atexit = False

        self._counters: dict[Tensor, Array] = {}  # The step's copy of each generator's state.
        self._prepare: list[str] = []
        self._update = [f"{name(module)}.training = {mode}" for module, mode in traced.modes.items()]
        self._state: list[tuple[Node | None, Node | None, str]] = []  # Before, after, and its array.
        # Whether the step leaves all as its guards need it, so that native code can run it again at once.
        self.repeats = all(module.training is mode for module, mode in traced.modes.items())
        self.repeats &= not traced.arguments.array_likes  # Python takes the inputs from those.
        # Whether the first step of a loop does what later ones do not: write to a `.grad` that it then drops.
        self.starts_alone = any(x.rewritten_grad not in (None, x.new_grad) for x in traced.touched)

        self._used = set(topological_order(traced.roots()))
        passed = {entry.capture.node: entry.argument for entry in traced.touched if entry.argument}
        self._guard_conditions(traced)
        for entry in traced.touched:
            self._connect(entry)
        self._guard_aliases(traced.touched)
        self._arrays = {output: f"slots[{1 + i}]" for i, output in enumerate(self.outputs)}
        self._built: dict[Once, str] = {}
        carried = self._connect_stores(traced)
        passed = {node: x for node, x in passed.items() if node not in carried}
        for tensor in self.paths.keys() - {entry.capture.tensor for entry in traced.touched}:
            self._guard_array(tensor, written=False)  # Its shape may have been read all the same.

        self.program = self._compile(traced, list(passed), clocks)
        slots = self._slots(passed, calls_back=bool(traced.read_later))
        source = _SOURCE.format(
            tests=" and ".join(f"({test})" for test in guards.all),
            prepare="\n    ".join(self._prepare),
            slots=", ".join(slots),
            update="\n    ".join(self._update),
            result=self._result(traced.returned),
            places=self._places(traced),
            arguments=", ".join(argument.path for argument in (passed | carried).values()),
        )
        functions: dict[str, Any] = {}
        exec(compile(source, "<tg.jit>", "exec"), guards.namespace, functions)
        self.bind: Callable[..., Slots | None] = functions["bind"]
        self.places: Callable[..., list[Place]] = functions["places"]
        self.finish: Callable[..., Any] = functions["finish"]
        self.argument_values: Callable[..., list[Any]] = functions["argument_values"]

        found = [x for x in traced.touched if not x.argument and x.capture.node in self._used]
        self._found = [(x.capture.tensor, bool(x.new_value)) for x in found]  # A capture holds an old value.
        tracked = [output.node for output in self.outputs if output.tracked]
        inputs = [*passed, *carried, *(entry.capture.node for entry in found)]
        self.differentiable = Differentiable(title, inputs, tracked) if tracked else None

    def run_in_graph(self, slots: Slots, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run a function whose results need gradients."""
        assert self.differentiable is not None
        before = [wrap(value_of(x), x.node) for x in map(asarray, self.argument_values(args, kwargs))]
        with random.lock if self._counters else nullcontext():  # Backward repeats these draws.
            before += [
                wrap(value_of(x).copy() if written else value_of(x), x.node) for x, written in self._found
            ]
            self.program.run(slots)
        arrays = [array for output, array in zip(self.outputs, slots[1:], strict=False) if output.tracked]
        attached = iter(self.differentiable.attach(before, arrays))
        return self.finish(slots, args, kwargs, [next(attached) if x.tracked else None for x in self.outputs])

    def first_failing_guard(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Guard | None:
        guards = self._guards
        return next((x for x in guards.all.values() if not guards.holds(x, args=args, kwargs=kwargs)), None)

    def _guard_call(self, traced: Traced) -> None:
        """Add the guards of the arguments, the mode and the hooks to those that the watcher has made."""
        guards, name = self._guards, self._guards.name
        watched, guards.all = guards.all, {}  # The arguments go first: they differ most often.
        traced.arguments.add_guards(guards)
        guards.add(f"state.grad_enabled is {state.grad_enabled}", "no_grad")
        for entry in traced.touched:
            if not entry.argument:
                self._guard_view(entry)
        guards.all |= watched
        if traced.reach.unhooked:
            unhooked = name(NoHooksGuard(list(traced.reach.unhooked.values())))
            guards.add(f"{name(registry)}.version == {unhooked}.version or {unhooked}()", "a hook")

    def _compile(self, traced: Traced, arguments: list[Node], clocks: Clocks | None) -> Program:
        """The simplest kind of program that serves the step's random draws and its callbacks."""
        pairs = [(old, new) for old, new, _ in self._state]
        calls_back = bool(traced.read_later)
        kind = CallbackProgram if calls_back else Program
        if self._counters:
            kind = RandomProgram
        results = [output.node for output in self.outputs]
        program = kind(results, arguments, pairs, traced.effects, clocks)
        if isinstance(program, RandomProgram):
            program.counters = self._counters
            program.calls_users = any(x.primitive and not x.primitive.builtin for x in self._used)
        if calls_back and isinstance(program, CallbackProgram):
            self._watch_callbacks(program, traced)
        return program

    def _slots(self, passed: dict[Node, Argument], calls_back: bool) -> list[str]:
        """Source for each of the arrays that the program runs on."""
        name = self._guards.name
        slots = [name(self.program.once)]
        slots += [f"empty({output.node.shape}, {name(output.node.dtype)})" for output in self.outputs]
        for node, x in passed.items():  # A callback might change an ndarray that has been read.
            array = f"contiguous({x.array}, {name(node.dtype)})"
            slots.append(f"{array}.copy()" if calls_back and isinstance(x.value, np.ndarray) else array)
        slots += [array for _, _, array in self._state] + [name(array) for array in self.program.own]
        return slots

    def _watch_callbacks(self, program: CallbackProgram, traced: Traced) -> None:
        found = [x for x in traced.touched if not x.argument]
        needed = self._used.union(topological_order([condition.node for condition in traced.conditions]))
        program.watched = {
            callback: [
                (x.capture.tensor, self._path(x.capture.tensor))
                for x in found
                if x.new_value or (x.capture.node in read and x.capture.node in needed)
            ]
            for callback, read in traced.read_later.items()
        }
        with_new_grads = [x for x in traced.touched if x.capture.grad_written or x.rewritten_grad]
        program.with_new_grads = [
            (x.capture.tensor, self._path(x.capture.tensor)) for x in with_new_grads if not x.argument
        ]
        program.find_changed = _finder_of_changes(self._guards, traced.read_after_effect)
        read = set().union(*traced.read_later.values())
        used = [x for x in traced.touched if x.new_value or x.capture.node in read]
        self._hand_arguments(program, "arguments", used, Tensor)
        self._hand_arguments(program, "arrays", used, np.ndarray)
        self._hand_arguments(program, "arguments_with_new_grads", with_new_grads, Tensor)

    def _hand_arguments(self, program: Program, attribute: str, entries: list[Touched], kind: type) -> None:
        """For the length of each call, the program knows these of its arguments, with their paths."""
        paths = [x.argument.path for x in entries if x.argument and isinstance(x.argument.value, kind)]
        if pairs := ", ".join(f"({path}, {path!r})" for path in paths):
            self._prepare.append(f"{self._guards.name(program)}.{attribute} = [{pairs}]")
            self._update.append(f"{self._guards.name(program)}.{attribute} = ()")

    def _guard_conditions(self, traced: Traced) -> None:
        entries = {entry.capture.node: entry for entry in traced.touched}
        tests: dict[Hashable, Recheck] = {}  # An optimiser makes the same test for each of its parameters.
        for condition in traced.conditions:
            test = Recheck(condition, entries)
            sources = [entries[node] for node in test.sources]
            self.repeats &= not any(x.new_value for x in sources)  # Python must look before each step.
            values = ", ".join(
                x.argument.path if x.argument else Fields(self._source(x)).array for x in sources
            )
            paths = ", ".join(x.argument.path if x.argument else "a setting" for x in sources)
            name = self._guards.name(tests.setdefault(test.form, test).holds)
            self._guards.add(f"{name}({values})", f"{paths}, which Python reads,", condition.line)

    def _guard_aliases(self, touched: list[Touched]) -> None:
        """Tensors that the trace took to be different ones must be so, if the step may change either."""
        mutable = {
            x
            for x in touched
            if x.new_value or x.sets_grad or x.requires_grad or x.capture.node.requires_grad
        }
        passed = {x: x.argument.path for x in touched if x.argument and isinstance(x.argument.value, Tensor)}
        name, found = self._guards.name, [x for x in touched if not x.argument]
        all_ids = {id(x.capture.tensor) for x in found}
        mutable_ids = {id(x.capture.tensor) for x in found if x in mutable}
        for entry, path in passed.items():
            if ids := all_ids if entry in mutable else mutable_ids:
                self._guards.add(f"id({path}) not in {name(ids)}", path)
        handles = {path: entry in mutable for entry, path in passed.items()}
        if passed:  # An argument might also be a `.grad`.
            handles |= {Fields(self._source(x)).grad: bool(x.rewritten_grad) for x in touched if x.old_grad}
        if len(handles) > 1 and any(handles.values()):
            changing, others = (", ".join(x for x in handles if handles[x] is kind) for kind in (True, False))
            self._guards.add(f"are_distinct([{changing}], [{others}])", "which arguments are one tensor")
        self._refuse_views_of_gradients(touched, passed)
        self.aliases = Aliases(
            [x.capture.tensor for x in found], [x.capture.tensor for x in found if x.new_value]
        )
        written = [path for entry, path in passed.items() if entry.new_value]
        read = [path for entry, path in passed.items() if not entry.new_value]
        replaced = [path for entry, path in passed.items() if entry.capture.is_replaced]
        lists = ", ".join(f"[{', '.join(paths)}]" for paths in (written, read, replaced))
        check = f"{name(self.aliases)}.check({lists})"
        if written:
            self._prepare.append(check)
        elif read and self.aliases.written:  # A slice of a data set, which is usual, passes a quick test.
            may_be_written = (
                f"({Fields('x.base').link} is not None or id(x.base) in {name(self.aliases.written)})"
            )
            tests = [f"type(x := {Fields(path).link}) is {name(View)} and {may_be_written}" for path in read]
            self._prepare.append(f"if {' or '.join(tests)}: {check}")

    def _refuse_views_of_gradients(self, touched: list[Touched], passed: dict[Touched, str]) -> None:
        """A call runs eagerly if an argument is a view of a `.grad`, and the step writes to either."""
        name = self._guards.name
        for entry, path in passed.items():
            linked = [x for x in touched if x.old_grad and (x.rewritten_grad or entry.new_value)]
            if tests := " or ".join(f"x.base is {Fields(self._source(x)).grad}" for x in linked):
                is_view = f"type(x := {Fields(path).link}) is {name(View)}"
                self._prepare.append(f"if {is_view} and ({tests}): raise {name(Overlap)}")

    def _guard_view(self, entry: Touched) -> None:
        """A view must stay that view, and be up to date unless the step takes it from its base."""
        tensor, link = entry.capture.tensor, stored_link(entry.capture.before)
        name = self._guards.name
        if isinstance(link, View):
            own = Fields(name(tensor)) if entry.is_followed else Fields(name(tensor)).present
            test = f"(x := {own.link}).path is {name(link.path)} and x.recorded is {link.recorded}"
            self._guards.add(test, self._path(tensor))
        elif link is not None and not is_row_major(tensor.shape, link.strides):
            self._guards.add(f"{Fields(name(tensor)).link}.strides == {link.strides}", self._path(tensor))

    def _guard_array(self, tensor: Tensor, written: bool) -> None:
        name, namespace = self._guards.name(tensor), self._guards.namespace
        guard = ArrayGuard(tensor, written, partial(namespace.__setitem__, f"{name}_array"))
        array = Fields(name).array
        test = f"{array} is {name}_array()"
        if written:
            test += f" and refs({array}) == {SOLE_OWNER}"
        self._guards.add(
            f"{test} or {self._guards.name(guard)}()", f"the shape or dtype of {self._path(tensor)}"
        )

    def _path(self, tensor: Tensor) -> str:
        return self.paths.get(tensor) or tensor.name or "a tensor"

    def _source(self, entry: Touched) -> str:
        return entry.argument.path if entry.argument else self._guards.name(entry.capture.tensor)

    def _connect(self, entry: Touched) -> None:
        capture, name, tensor = entry.capture, self._guards.name, self._source(entry)
        path = entry.argument.path if entry.argument else self._path(capture.tensor)
        if isinstance(capture.tensor, random.Counter) and not entry.argument:
            own = self._counters[capture.tensor] = np.zeros((), np.uint64)
            self._state.append((capture.node, entry.new_value, name(own)))
        elif entry.argument is None:
            self._guards.add(
                f"{Fields(tensor).requires_grad} is {capture.node.requires_grad}", f"{path}.requires_grad"
            )
            self._guard_array(capture.tensor, written=entry.new_value is not None)
            if entry.new_value or capture.node in self._used:
                self._state.append((capture.node, entry.new_value, Fields(tensor).array))
        elif entry.new_value:
            array = name(np.zeros(capture.node.shape, capture.node.dtype))
            self._state.append((None, entry.new_value, array))
            self._update.append(f"overwrite({tensor}, {array})")
            self.repeats = False
        if entry.requires_grad != capture.node.requires_grad:
            self._update.append(f"make_leaf({tensor}, {entry.requires_grad})")
            self.repeats = False
        self._connect_grad(entry, tensor, path)

    def _connect_grad(self, entry: Touched, tensor: str, path: str) -> None:
        old, new, name = entry.old_grad, entry.new_grad, self._guards.name
        grad = Fields(tensor).grad
        if entry.capture.grad_read:
            test = f"{grad} is not None" if old else f"{grad} is None"
            self._guards.add(test, f"whether {path} has a gradient")
            self.repeats &= not entry.sets_grad or bool(old) == bool(new)
        self.repeats &= not (entry.argument and (old or entry.sets_grad))
        held = None
        if node := new or old:
            held = Gradient(node, deferred=old is None)
            self._state += [
                (old, new and part, name(array)) for part, array in zip(held.parts, held.arrays, strict=True)
            ]
        if old:
            self._prepare.append(f"if {grad} is not {name(held)}: {name(held)}.load({tensor})")
        value = "None"
        if new:  # The next call may bring another argument, so this one's gradient cannot wait.
            value = f"{name(held)}()" if entry.argument else name(held)
        if rewritten := entry.rewritten_grad:  # Whoever holds the `.grad` sees the write.
            kept = held if rewritten is new else None
            array = kept.arrays[0] if kept else np.zeros(rewritten.shape, rewritten.dtype)
            if not kept:
                self._state.append((None, rewritten, name(array)))
            is_held = f"not callable({grad}) and refs({grad}) > {SOLE_OWNER}"
            self._update.append(f"if held := {is_held}: overwrite({grad}, {name(array)})")
            value = f"{grad} if held else {value}" if kept else value
        if entry.grad_exists:
            exists = name(np.zeros((), bool))
            self._state.append((None, entry.grad_exists, exists))
            value = f"({value}) if {exists} else None"
            self.repeats &= not entry.capture.grad_read
        if entry.sets_grad:
            self._update.append(f"{grad} = {value}")

    def _connect_stores(self, traced: Traced) -> dict[Node, Argument]:
        """It returns the arguments that have become state, since the step stores their successors."""
        carried = {}
        read = set(topological_order([condition.node for condition in traced.conditions]))
        for entry in traced.touched:
            if entry.argument not in traced.carried or entry.argument is None:
                continue
            old, new = entry.capture.node, traced.carried[entry.argument]
            self.repeats &= old not in read  # Python must look at it before each step.
            fits = new is not None and (new.node.shape, new.node.dtype) == (old.shape, old.dtype)
            if new is None or not fits or new in self._arrays or entry.new_value or old not in self._used:
                self.repeats &= old not in self._used
                continue
            array = self._keep(new, old)
            self._prepare.append(f"{array}[...] = {entry.argument.array}")
            carried[old] = entry.argument
        for output in traced.outputs:
            if output not in self._arrays:
                self._keep(output, None)
        if traced.stores:
            # All values come first, since one may be what another place held.
            self._update.append(f"stored = [{', '.join(self._result(x) for _, _, x in traced.stores)}]")
            self._update.append(
                f"for place, value in zip([{self._places(traced)}], stored): place.put(value)"
            )
            # A user's op may read what the step before has stored.
            self.repeats &= all(x.primitive and x.primitive.builtin for x in traced.effects)
            self.starts_alone = True  # If the guards hold after one step, they hold after all.
        self.repeats &= not (traced.needs_python or any(x.is_stored for x in self.outputs))
        return carried

    def _places(self, traced: Traced) -> str:
        """Source for the places that a call stores to. One in an argument is in that call's own."""
        name, copies = self._guards.name, traced.arguments.copies
        return ", ".join(
            f"{name(type(x))}({copies[id(x.holder)]}, {name(x.key)})" if id(x.holder) in copies else name(x)
            for x, _, _ in traced.stores
        )

    def _keep(self, output: Output, old: Node | None) -> str:
        array = self._guards.name(aligned_empty(output.node.shape, output.node.dtype))
        self._state.append((old, output.node, array))
        self._arrays[output] = f"{array}.copy()"
        return array

    def _result(self, value: Any) -> str:
        if isinstance(value, Once):
            if value in self._built:
                return self._built[value]
            self._built[value] = variable = f"stored_{len(self._built)}"
            return f"({variable} := {self._result(value.value)})"
        if isinstance(value, Passed):
            return value.path
        if isinstance(value, Earlier):  # It is fetched before the program overwrites it.
            held = self._guards.name([None])
            self._prepare.append(f"{held}[:] = [{self._result(value.owner)}.grad]")
            return f"{held}.pop()"
        if isinstance(value, Output):
            array = self._arrays[value]
            if value.kind != "tensor":  # A loop stacks every kind of result into a tensor.
                single = {
                    "number": f"{array}.item()",
                    "array": f"{array}[()]",
                    "marked": f"mark({array}[()])",
                }
                if value.is_stored:
                    return single[value.kind]
                return f"(wrap({array}) if stacked else {single[value.kind]})"
            if value.tracked:
                return f"(attached[{self.outputs.index(value)}] if attached else wrap({array}))"
            return f"wrap({array})"
        if isinstance(value, Assembled):
            return f"{self._guards.name(value.function)}({', '.join(map(self._result, value.parts))})"
        if isinstance(value, Outside):
            return self._guards.name(value.value)
        if (items := parts_of(value)) is None:
            name = self._guards.name(value)
            return f"{name}.copy()" if isinstance(value, np.ndarray) else name
        parts = "".join(f"{self._result(item)}, " for _, item in items)
        return f"({parts})" if type(value) is tuple else f"rebuild({self._guards.name(value)}, [{parts}])"


def _finder_of_changes(guards: Guards, later: Sequence[Guard]) -> Callable[[], str | None]:
    """A function that names a Python value which the step has yet to read, if one has changed."""
    outside = [guard for guard in later if not re.search(r"\b(kw)?args\b", guard.test)]
    together = compile(" and ".join(["True", *(f"({x.test})" for x in outside)]), "<tg.jit>", "eval")

    def find() -> str | None:
        with suppress(MISSES):
            if eval(together, guards.namespace):
                return None
        return next((guard.path for guard in outside if not guards.holds(guard)), None)

    return find
