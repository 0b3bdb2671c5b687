"""A plain NumPy forward function and its hand-written backward, made into a primitive to be checked."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...bridges.gradients.introspection import line_of
from ...bridges.gradients.program import Call
from ...core import tree
from ...core.graph import switched
from ...core.tensor import Tensor
from ...core.wording import counted
from ..numerics.float64_trace import promoted
from ..numerics.subject import Named, Subject
from .conventions import BACKWARD, LOSS, RESULT, TARGET, names_gradient_of
from .foreign import refuse_foreign_values
from .forms import form_of, input_names, parameter_names, takes_context
from .layers import Layers, Path, layers_of, passes_of
from .parameters import Parameters, Pass, spelled
from .variables import holds_floats, numpy_draws_repeated, spells_array

_FIRST_INPUT = ("inputs", "input", "x")  # Its usual names.


class _Context(SimpleNamespace):
    """The `ctx` of `forward(ctx, *inputs)`."""

    def save_for_backward(self, *values: Any) -> None:
        self.saved_tensors = values


def _as_arrays(value: Any) -> Any:
    if isinstance(value, Tensor | np.ndarray) or spells_array(value):
        return promoted(value.numpy() if isinstance(value, Tensor) else np.array(value))
    items = tree.children(value)
    return value if items is None else tree.rebuild(value, [_as_arrays(item) for _, item in items])


def _is_floating_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and holds_floats(value)


def _is_nothing(gradients: list[Any]) -> bool:
    return all(x is None for x in gradients)


def _is_among(gradient: Any, gradients: list[Any]) -> bool:
    return any(gradient is x for x in gradients)


def _copied(arguments: Any) -> Any:
    return tree.map_leaves(lambda x: copy.copy(x) if isinstance(x, np.ndarray | np.generic) else x, arguments)


class _Pair:
    """The forward function and the rule of a primitive.

    Its operands are the leaves of the inputs, and then the parameters of any layers.
    """

    def __init__(
        self,
        forward: Callable[..., Any],
        backward: Callable[..., Any],
        inputs: tuple[Any, ...],
        nondiff: Collection[int | str],
    ):
        self.nondiff = [i for i in range(len(inputs)) if i in nondiff]
        self.forward, self.backward, self.inputs = forward, backward, inputs
        self.leaves, self.names = tree.leaves(inputs), input_names(forward)[: len(inputs)]
        self.has_context = takes_context(forward)
        self.layers = Layers([*layers_of(forward), *layers_of(backward)])
        constants = self.layers.constants(lambda: self._run(_copied(inputs))) if self.layers.roots else []
        with self.layers.lent({}):
            self.form = form_of(forward, backward, len(inputs), self._run(_copied(inputs))[0])
        self.parameters = Parameters(self.layers, constants)
        self.out = self._result(_copied(inputs), {})
        if self.form[:1] == [0] and self._takes_gradient_by_the_inputs_name():
            self.form[0] = "g"
        is_like_input = all(
            np.shape(self.out) == np.shape(x) for x in self.leaves[:1] if np.size(self.out) > 1
        )
        if "g" not in self.form and (isinstance(self.out, tuple) or not is_like_input):
            raise TypeError(
                "backward must take the result's gradient first, unless the result is one number, or the "
                "function is elementwise and backward gives its derivative"
            )
        if constants:
            with suppress(Exception):  # The check itself reports a backward that fails.
                self._find_parameters()

    def _takes_gradient_by_the_inputs_name(self) -> bool:
        """A layer's `backward(self, x)` may. It is then linear in `x`."""
        if {*self.form} - {0, "rate"} or not BACKWARD.fullmatch(getattr(self.backward, "__name__", "")):
            return False
        g = np.random.default_rng(0).uniform(1, 2, np.shape(self.out))

        def gradient(factor: float) -> Any:
            with self.layers.lent({}):
                self._run(_copied(self.inputs))
                return self.backward(factor * g, *[1.0] * ("rate" in self.form))

        with suppress(Exception):
            once = gradient(1)
            is_square = np.array_equal(once, 2 * g)  # The one usual derivative that is linear too.
            return not is_square and np.allclose(gradient(2), 2 * once, 1e-9, 0)
        return False

    def _find_parameters(self) -> None:
        rng = np.random.default_rng(0)
        most = 2 if "g" in self.form else 1  # A backward that takes no gradient acts as if given ones.
        g = tree.map_leaves(lambda x: rng.uniform(1, most, np.shape(x)), self.out)

        def backprop(values: Mapping[Path, Any], rate: float, factor: float = 1) -> Pass:
            seed = tree.map_leaves(lambda x: factor * x, g)
            return self._backprop(seed, _copied(self.inputs), values, rate)

        def total(values: Mapping[Path, Any]) -> float:
            return sum(np.sum(a * b) for a, b in tree.pairs(g, self._result(_copied(self.inputs), values)))

        rows = next((len(x) for x in self.leaves if isinstance(x, np.ndarray) and x.ndim), 1)
        self.parameters.find(backprop, total, rows, factor=most)

    def _split(self, operands: Sequence[Any]) -> tuple[Any, dict[Path, Any]]:
        """The inputs and the parameters with the operands' values. Other leaves stay as they were."""
        values = [
            x if isinstance(leaf, np.ndarray) else x[()] if holds_floats(leaf) else leaf
            for x, leaf in zip(operands, self.leaves, strict=False)
        ]
        parameters = dict(zip(self.parameters.paths, operands[len(values) :], strict=True))
        return tree.replace(self.inputs, object, values), parameters

    def _run(self, arguments: Sequence[Any]) -> tuple[Any, _Context]:
        context = _Context(needs_input_grad=(True,) * len(arguments))
        with numpy_draws_repeated():
            result = self.forward(*[context] * self.has_context, *arguments)
        if result is None:  # Some layers only store it.
            result = next(
                (x for path, x in self.layers.values().items() if RESULT.fullmatch(str(path[-1]))), None
            )
        return result, context

    def _out_and_cache(self, arguments: Sequence[Any]) -> tuple[Any, Any]:
        result, context = self._run(arguments)
        if self.has_context or "cache" not in self.form:
            return result, context
        *outs, cache = result
        return tuple(outs) if self.form.count("g") > 1 else outs[0], cache

    def _result(self, arguments: Sequence[Any], values: Mapping[Path, Any]) -> Any:
        """In floats, also where the function returns a whole number, as `max(0, x)` does."""
        with self.layers.lent(values):
            out = self._out_and_cache(arguments)[0]
        is_whole = isinstance(out, int | np.ndarray | np.generic) and np.result_type(out).kind in "iub"
        return np.asarray(out, float) if is_whole else out

    def evaluate(self, *operands: Any) -> Any:
        return self._result(*self._split(operands))

    def _backprop(
        self, g: Any, arguments: Sequence[Any], values: Mapping[Path, Any], rate: float, out: Any = None
    ) -> Pass:
        with self.layers.lent(values):
            takes_inputs = any(isinstance(role, int) for role in self.form)
            cache, is_pure = None, not self.layers.roots and (takes_inputs or "out" in self.form)
            # A layer remembers only its latest call. A pure function need not be able to run on tensors.
            if not (is_pure and tree.select(out, Tensor) and "cache" not in self.form):
                out, cache = self._out_and_cache(_copied(arguments) if takes_inputs else arguments)
            before = _copied(self.layers.values())
            known: dict[Any, Any] = {"out": out, "cache": cache, "rate": rate, **dict(enumerate(arguments))}
            seeds = iter(g if self.form.count("g") > 1 else [g])
            watching: AbstractContextManager[dict[Path, Any]] = nullcontext({})
            if self.parameters.watches_locals:
                watching = self.layers.locals_seen()
            with numpy_draws_repeated(), watching as local:
                returned = self.backward(*(next(seeds) if role == "g" else known[role] for role in self.form))
            after = self.layers.values()
        if returned is None:
            # An attribute with an input's own name is that input, which forward has cached.
            cached = [(name,) for name in (*self.names, *_FIRST_INPUT)]
            stored = {path: x for path, x in after.items() if path not in cached}
            returned = self._by_input(stored) or None
        elif isinstance(returned, dict) and not any(isinstance(x, dict) for x in self.inputs[:1]):
            of_inputs = self._by_input({(key,): x for key, x in returned.items()})
            spare = {(0, key): x for key, x in returned.items() if not _is_among(x, [None, *of_inputs])}
            return Pass(of_inputs, spare, before, after, local)
        return Pass(*self._sorted(returned, has_parameters=bool(before)), before, after, local)

    def _by_input(self, gradients: Mapping[Path, Any]) -> list[Any]:
        """Those that are named for the inputs, as `dx` is."""
        names = [[name, *_FIRST_INPUT] if i == 0 else [name] for i, name in enumerate(self.names)]
        found = (
            [
                x
                for path, x in gradients.items()
                for name in own
                if path == (name,) or names_gradient_of(path, [name])
            ]
            for own in names
        )
        return [matches[-1] for matches in found if matches]

    def _sorted(self, returned: Any, has_parameters: bool) -> tuple[list[Any], dict[Path, Any]]:
        """What backward returned: the inputs' gradients, and any further ones, which are for parameters."""
        count = len(self.inputs)
        is_one = not isinstance(returned, tuple | list) or (spells_array(returned) and count == 1)
        parts = [returned] if is_one else list(returned)
        if count == 1 and isinstance(self.inputs[0], tuple | list):
            return [parts], {}
        if len(parts) <= count or not has_parameters:
            return parts, {}
        shapes = [
            np.shape(x) if isinstance(x, np.ndarray) else None
            for x in (*self.inputs[:1], parts[0], parts[-1])
        ]
        if count == 1 and shapes[0] == shapes[2] != shapes[1]:  # As in `return dW, db, dx`.
            parts.insert(0, parts.pop())
        spare: dict[Path, Any] = {}
        for i, part in enumerate(parts[count:]):
            items = tree.children(part)
            spare |= {(i,): part} if items is None else {(i, key): item for key, item in items}
        return parts[:count], {place: x for place, x in spare.items() if x is not None}

    @functools.cached_property
    def fixed(self) -> list[int]:
        """The inputs that need no gradient: a loss's targets, and a dict of settings with a mode."""
        words = " ".join([getattr(self.forward, "__qualname__", type(self.forward).__name__), *self.names])
        is_loss = LOSS.search(words) or (self.layers.roots and np.isscalar(self.out))
        targets = [
            i for i, name in enumerate(self.names)
            if TARGET.fullmatch(name) or (name.lower() in ("y", "t") and is_loss)
        ]  # fmt: skip
        settings = [i for i, x in enumerate(self.inputs) if isinstance(x, dict) and tree.select(x, str)]
        return [*self.nondiff, *targets, *settings]

    def _answered(self, count: int) -> list[int]:
        """Which inputs so many gradients are for: all, those with floats, or those with floating arrays."""
        kinds: list[Callable[[Any], bool]] = [lambda x: True, holds_floats, _is_floating_array]
        choices = [[i for i, x in enumerate(self.inputs) if any(map(kind, tree.leaves(x)))] for kind in kinds]
        choices += [
            [i for i in choice if i not in left_out]
            for left_out in (self.nondiff, self.fixed)
            for choice in choices[1:]
        ]
        if answered := next((choice for choice in choices if len(choice) == count), None):
            return answered
        raise ValueError(
            f"backward returned {counted(count, 'gradient')} for {counted(len(choices[1]), 'floating input')}"
            ". Return one for each, or list an input that needs none in `nondiff`."
        )

    def _gradients(self, g: Any, operands: Sequence[Any], out: Any = None) -> list[Any]:
        """One for each operand."""
        arguments, values = self._split(operands)
        parts, learned = self.parameters.gradients(
            functools.partial(self._backprop, g, arguments, out=out), values
        )
        needs_some = any(map(holds_floats, self.leaves)) and not (learned and _is_nothing(parts))
        given = dict(zip(self._answered(len(parts)), parts, strict=True)) if needs_some else {}
        return [part for i, x in enumerate(self.inputs) for _, part in tree.pairs(x, given.get(i))] + learned

    def rule(self, g: Any, out: Any, *operands: Any) -> Any:
        parts = self._gradients(g, operands, out)
        if "g" not in self.form:
            factor = g.reshape(()) if np.size(g) == 1 else g
            parts = [x if x is None else factor * x for x in parts]
        return parts if len(parts) > 1 else parts[0]

    def operands(self) -> list[Any]:
        return [*self.leaves, *(np.array(self.layers.start[path], float) for path in self.parameters.paths)]

    def varying(self) -> list[bool]:
        """Which leaves to check. Those that need no gradient are left out only if they get none."""
        has_arrays = any(map(_is_floating_array, self.leaves))
        is_optional = [
            i in self.fixed or (type(leaf) is float and has_arrays)  # A Python float may be a rate.
            for i, x in enumerate(self.inputs)
            for leaf in tree.leaves(x)
        ]
        if any(is_optional) or self.parameters.paths:
            with suppress(Exception):  # The check itself reports a backward that fails.
                operands = [np.array(x) if holds_floats(x) else copy.copy(x) for x in self.operands()]
                parts = self._gradients(tree.map_leaves(np.ones_like, self.out), operands)
                if self.parameters.paths and _is_nothing(parts[: len(self.leaves)]):
                    return [False] * len(self.leaves)  # A whole network has no use for its input's gradient.
                return [
                    holds_floats(leaf) and not (optional and part is None)
                    for leaf, optional, part in zip(self.leaves, is_optional, parts, strict=False)
                ]
        return list(map(holds_floats, self.leaves))

    def inner_layers(self) -> Iterator[tuple[str, Subject]]:
        """Each by itself, on the inputs that it gets."""
        for path, layer, inputs in self.layers.inner_calls(lambda: self._run(_copied(self.inputs))):
            forward, backward = passes_of(layer)
            count = len(input_names(forward))
            options = dict(zip(parameter_names(forward)[count:], inputs[count:], strict=False))
            call = Call(forward, tuple(inputs[:count]), options)
            assert backward is not None
            with suppress(Exception):  # It may not run out of its network.
                yield spelled(path), handwritten_subject(call, backward, is_layer=False)

    def unchecked(self) -> list[Path]:
        return self.parameters.unchecked(lambda values: self._result(_copied(self.inputs), values))


def handwritten_subject(call: Call, backward: Callable[..., Any], is_layer: bool) -> Subject:
    """With `is_layer`, the user gave a whole layer, and so expects its weights to be checked."""
    forward, inputs = call.function, call.args
    if not callable(backward):
        raise TypeError(f"backward must be a function, not {backward!r}")
    if isinstance(forward, type) or not callable(forward):
        forward = getattr(forward, "forward", forward)
    refuse_foreign_values(inputs)
    name, line = _name(forward), line_of(backward)
    if call.kwargs:
        forward = functools.partial(forward, **call.kwargs)
    pair = _Pair(forward, backward, tuple(map(_as_arrays, inputs)), call.nondiff)
    op = Named(pair.evaluate, pair.rule, name=name, takes_complex=True)
    op.names = dict(enumerate(map(spelled, pair.parameters.paths), start=len(pair.leaves)))
    operands = [Tensor(x) if isinstance(x, np.ndarray) or holds_floats(x) else 0 for x in pair.operands()]
    marked = [i in pair.nondiff for i, x in enumerate(pair.inputs) for _ in tree.leaves(x)]
    marked += [name in call.nondiff for name in op.names.values()]
    varying = pair.varying() + [True] * len(op.names)
    variables = {
        op.names.get(i, f"input {i}"): x
        for i, x in enumerate(operands)
        if varying[i] and not marked[i] and isinstance(x, Tensor)
    }
    skipped = [
        f"input {i}"
        for i, x in enumerate(pair.leaves)
        if _is_floating_array(x) and not (varying[i] or marked[i])
    ]
    unchecked = [path for path in pair.unchecked() if spelled(path) not in call.nondiff]
    notes = [
        f"not checked, since no gradient was found for it: {x}" for x in (*skipped, *map(spelled, unchecked))
    ]
    expects_all = is_layer or pair.parameters.paths or pair.parameters.moved
    missing = [spelled(path) for path in unchecked if expects_all and pair.parameters.seems_trained(path)]

    def function() -> Any:
        with switched("source", line):
            return op(*operands)

    return Subject(
        function,
        variables,
        notes=notes,
        unchecked=list(map(spelled, unchecked)),
        missing=missing,
        inner_layers=pair.inner_layers,
    )


def _name(forward: Callable[..., Any]) -> str:
    """A layer goes by the name of its class."""
    owner = getattr(forward, "__self__", None) if inspect.ismethod(forward) else None
    if owner is not None:
        return owner.__name__ if isinstance(owner, type) else type(owner).__name__
    return getattr(forward, "__name__", "forward")
