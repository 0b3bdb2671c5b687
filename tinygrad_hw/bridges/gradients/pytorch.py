"""A call of PyTorch code, differentiated by PyTorch."""

from __future__ import annotations

import functools
import inspect
import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from types import FrameType
from typing import Any

import numpy as np

from ...core import tree
from ...core.graph import Array
from .introspection import line_of, profiled
from .program import (
    NOTHING_HELD,
    Call,
    Held,
    Place,
    Program,
    Rule,
    Seeds,
    first_that_runs,
    input_name,
    never_called,
    rounding_of,
    widened,
)
from .torch_sandbox import APPLY, Sandbox, Survey, dtype_for, frames, is_inexact, tensors_in, torch


def load(call: Call) -> Program:
    """In float64 if the code can run so."""
    function: Any = call.function
    if isinstance(function, torch.autograd.Function):
        function = type(function)
    if isinstance(function, type) and issubclass(function, torch.nn.Module):
        raise TypeError(f"pass a module, such as {function.__name__}(...), and not its class")
    if isinstance(function, type(torch.autograd.Function)):
        function = function.apply
    is_apply = getattr(function, "__func__", None) is APPLY
    surrogates = [getattr(x, "__self__", x) for x in call.surrogates]  # A Function, or its `apply`.
    for surrogate in surrogates:
        if not isinstance(surrogate, type(torch.autograd.Function)):
            raise never_called(surrogate)
    rule = _rule_of(function.__self__) if is_apply and function.__self__ not in surrogates else None
    return _loaded(call._replace(function=function, surrogates=surrogates), rule)


def _loaded(call: Call, rule: Rule | None) -> Program:
    dtypes = (torch.float64, torch.float32)
    return first_that_runs(functools.partial(TorchProgram, call, dtype, rule) for dtype in dtypes)


def _rule_of(kind: Any) -> Rule:
    name, backward = kind.__name__, kind.backward
    if backward is torch.autograd.Function.backward:
        backward = kind.vjp
    # `torch.library` generates a Function for each op, around the registered backward function.
    while (wrapped := _closure(backward).get("orig_backward")) is not None:
        backward = wrapped
    if name.startswith("GeneratedBackwardFor_") and (known := _closure(backward)):
        name, backward = known["op"].name(), known["info"]._backward_fn or backward
    backward = inspect.unwrap(backward)
    is_builtin = str(getattr(backward, "__module__", "")).partition(".")[0] == "torch"
    return Rule(name, line_of(backward), is_builtin)


def _closure(function: Any) -> dict[str, Any]:
    is_pytorchs = inspect.isfunction(function) and str(function.__module__).startswith("torch._library")
    return dict(inspect.getclosurevars(function).nonlocals) if is_pytorchs else {}


def _argument_names(function: Any) -> list[str]:
    """Those of a Function's `forward`, after any `ctx`."""
    kind = function.args[0] if isinstance(function, functools.partial) else function.__self__
    has_context = kind.setup_context is torch.autograd.Function.setup_context
    parameters = inspect.signature(kind.forward).parameters.values()
    return [p.name for p in parameters if p.kind < p.VAR_POSITIONAL][has_context:]


def _mapped(function: Callable[[Any, str], Any], value: Any, name: str = "") -> Any:
    """Apply a function to each leaf and its name. A container with no arrays stays the object that it is."""
    items = tree.children(value, records=True)
    if items is None:
        return function(value, name)
    results = [_mapped(function, item, f"{name}[{key!r}]") for key, item in items]
    is_same = all(result is item for result, (_, item) in zip(results, items, strict=True))
    return value if is_same else tree.rebuild(value, results)


def _array(tensor: Any) -> Array:
    dense = tensor.detach().to_dense().resolve_conj().resolve_neg()
    return widened(dense.to(dtype_for(dense, torch.float64)).numpy())


def _tensor(value: Array, dtype: Any) -> Any:
    """It shares the array's memory if it can, so that a rule which writes to its gradient is found out."""
    return torch.from_numpy(np.require(value, requirements=["C", "W"])).to(dtype)


class TorchProgram(Program):
    framework = "PyTorch"

    def __init__(self, call: Call, dtype: Any, rule: Rule | None) -> None:
        self.function, self.dtype, self.notes = call.function, dtype, []
        self.modules: list[Any] = []
        self.outside: list[Any] = []
        self.parameters: list[Any] = []
        rules = {kind: _rule_of(kind) for kind in call.surrogates}
        self.surrogates = {kind: (rule.name, rule.line) for kind, rule in rules.items()}
        self._read_arguments(call, rule)
        self._survey()
        self._name_parameters(call)
        box = self._sandbox()
        with self._running(box, self.values) as (_, results):
            tracked = [x.requires_grad for x in results]
        for kind, place in self.surrogates.items():
            if place not in dict(box.detached):
                raise never_called(kind)
        # A result that is detached, or marked as not differentiable, makes no claim.
        self.kept: list[bool] | None = None
        if any(tracked):
            self.kept = self._moving(tracked) if box.leaks and not all(tracked) else tracked
        self.notes += [
            f"not checked, since it does not require a gradient: result {i}"
            for i, is_kept in enumerate(self.kept or ())
            if not is_kept
        ]
        self.leaks, self.hooks, self.own_detaches = box.leaks, box.hooks, box.own_detaches
        casts = sorted(str(x).removeprefix("torch.") for x in box.widened)
        self.notes += [f"casts to {name} were left out, so that the check ran in float64" for name in casts]

    def _sandbox(self, held: Held = NOTHING_HELD) -> Sandbox:
        return Sandbox(self.dtype, held, self.surrogates)

    def _moving(self, tracked: list[bool]) -> list[bool]:
        """The tracked results, and those that no detach explains, whose graph was lost by way of Python."""
        held = {i: value for i, (_, value) in enumerate(self.detached(self.values))}
        before, after = (self.run([x * factor for x in self.values], held) for factor in (1, 0.999))
        return [x or not np.array_equal(a, b) for x, a, b in zip(tracked, before, after, strict=True)]

    def _read_arguments(self, call: Call, rule: Rule | None) -> None:
        """If some inputs require a gradient, the others are constants, as they are to PyTorch."""
        found: list[tuple[int | str, str, Any]] = []

        def converted(key: int | str, value: Any, name: str) -> Any:
            if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
                value = torch.from_numpy(np.array(value, order="C"))
            if isinstance(value, torch.Tensor):
                found.append((key, name, value))
            return value

        self.arguments = {
            key: _mapped(functools.partial(converted, key), value, input_name(key))
            for key, value in call.arguments.items()
        }
        # A parameter requires one unasked, so it says nothing of what the user wants checked.
        has_flags = any(x.requires_grad and not isinstance(x, torch.nn.Parameter) for _, _, x in found)
        self.names, self.values, self.varies, keys = [], [], [], []
        for key, name, x in found:
            is_wanted = is_inexact(x) and key not in call.nondiff and name not in call.nondiff
            self.varies.append(is_wanted and (x.requires_grad or not has_flags) and x.layout is torch.strided)
            if self.varies[-1]:
                self.names.append(name)
                self.values.append(_array(x))
                keys.append(key)
            elif is_wanted:
                why = "is sparse" if x.layout is not torch.strided else "does not require a gradient"
                self.notes.append(f"not checked, since it {why}: {name}")
        if rule is not None:
            own = _argument_names(self.function)
            positions = [key if isinstance(key, int) else own.index(key) for key in keys]
            labels = [f"argument {i} ({own[i]})" if i < len(own) else f"argument {i}" for i in positions]
            self.rule = replace(rule, positions=positions, labels=labels)

    def _survey(self) -> None:
        """What the call makes for itself is new in each run, so only what two runs share is from outside."""
        surveys = [Survey(self.dtype), Survey(self.dtype)]
        for survey in surveys:
            with self._running(survey, self.values, survey.see_call):
                pass
        first, second = surveys
        self.modules = [module for key, module in first.modules.items() if key in second.modules]
        self.outside = [tensor for key, tensor in first.lent.items() if key in second.lent]

    def _name_parameters(self, call: Call) -> None:
        self.paths: dict[int, str] = {}
        names: dict[int, str] = {}
        for module in sorted(self.modules, key=lambda module: -len(list(module.modules()))):
            if id(module) not in self.paths:
                self.paths |= {id(part): path for path, part in module.named_modules()}
                names |= {id(x): name for name, x in module.named_parameters() if id(x) not in names}
        for tensor in self.outside:
            name = names.get(id(tensor), f"a tensor of shape {tuple(tensor.shape)}")
            if tensor.requires_grad and name not in call.nondiff:
                self.parameters.append(tensor)
                self.names.append(f"{name} ({len(self.names)})" if name in self.names else name)
                self.values.append(_array(tensor))

    @contextmanager
    def _running(
        self, box: Sandbox, values: Sequence[Array], watcher: Callable[[FrameType], None] | None = None
    ) -> Iterator[tuple[list[Any], list[Any]]]:
        """Run the forward pass. Gives the variables and the floating results."""
        leaves: list[Any] = []
        supply, varies = iter(values), iter(self.varies)

        def fresh(like: Any) -> Any:
            return _tensor(next(supply), dtype_for(like, self.dtype)).clone()

        def argument(value: Any, name: str) -> Any:
            if not isinstance(value, torch.Tensor):
                return value
            if not next(varies):
                return value.detach().to(dtype_for(value, self.dtype), copy=True)
            leaves.append(fresh(value).requires_grad_())
            return leaves[-1].clone()  # The function may write to it.

        with box.entered():
            with box.watching(False):
                kwargs = _mapped(argument, self.arguments).copy()
                for parameter in self.parameters:
                    box.lend(parameter, fresh(parameter))
                for tensor in self.outside:
                    box.lend(tensor)
                for module in self.modules:
                    box.keep(module)
            args = [kwargs.pop(key) for key in self.arguments if isinstance(key, int)]
            with profiled(watcher):
                try:
                    result = self.function(*args, **kwargs)
                except RuntimeError as error:  # This is how PyTorch refuses shapes and values.
                    raise ValueError(f"PyTorch cannot run this call: {error}") from error
                with box.watching(False):
                    yield [*leaves, *self.parameters], list(filter(is_inexact, tensors_in(result)))

    def run(self, values: Sequence[Array], held: Held = NOTHING_HELD, seeds: Seeds = ()) -> list[Array]:
        return self._run(self._sandbox(held), values, seeds)

    def _run(
        self,
        box: Sandbox,
        values: Sequence[Array],
        seeds: Seeds,
        watcher: Callable[[FrameType], None] | None = None,
    ) -> list[Array]:
        with self._running(box, values, watcher) as (leaves, results):
            if self.kept and len(self.kept) == len(results):
                results = list(itertools.compress(results, self.kept))
            box.dtypes.update(x.dtype for x in results)
            for order, arrays in enumerate(seeds, start=1):
                is_last = order == len(seeds)
                weights = [
                    _tensor(array, x.dtype).requires_grad_(not is_last)
                    for array, x in zip(arrays, results, strict=True)
                ]
                results = _gradients(box, results, weights, leaves, create_graph=not is_last)
                leaves += weights
            return list(map(_array, results))

    def rehearse(self) -> None:
        box, results = self._sandbox(), self.run(self.values)
        try:
            self._run(box, self.values, [list(map(np.ones_like, results))])
        finally:
            names = (str(dtype).removeprefix("torch.") for dtype in {self.dtype, *box.dtypes})
            self.precision = max(names, key=rounding_of)

    def detached(self, values: Sequence[Array]) -> list[tuple[Place, Array]]:
        self._run(box := self._sandbox(), values, ())
        return [(place, _array(value)) for place, value in box.detached]

    def custom_calls(self, values: Sequence[Array]) -> list[tuple[Rule, Callable[[], Program]]]:
        found: list[tuple[Rule, Callable[[], Program]]] = []
        box = self._sandbox()

        def copied(value: Any, name: str) -> Any:
            if not isinstance(value, torch.Tensor):
                return value
            return value.detach().clone().requires_grad_(value.requires_grad)

        def see_call(frame: FrameType) -> None:
            if frame.f_code is not APPLY.__code__ or torch._C._are_functorch_transforms_active():
                return
            kind, args, kwargs = (frame.f_locals[name] for name in ("cls", "args", "kwargs"))
            with box.watching(False):
                is_tracked = any(x.requires_grad for x in tensors_in((args, kwargs)))
                if torch.is_grad_enabled() and is_tracked and kind not in self.surrogates:
                    call = Call(functools.partial(APPLY, kind), *_mapped(copied, (args, kwargs)))
                    rule = replace(_rule_of(kind), module=self._running_module())
                    found.append((rule, functools.partial(_loaded, call, rule)))

        seeds = [list(map(np.ones_like, self.run(values)))]  # A checkpoint makes its calls during backward.
        with suppress(Exception):  # The check itself reports a backward pass that fails.
            self._run(box, values, seeds, see_call)
        return found

    def _running_module(self) -> str | None:
        owners = (frame.f_locals.get("self") for frame in frames() if "self" in frame.f_code.co_varnames)
        module = next((x for x in owners if isinstance(x, torch.nn.Module)), None)
        return None if module is None else self.paths.get(id(module)) or type(module).__name__


def _gradients(
    box: Sandbox, results: list[Any], weights: list[Any], leaves: list[Any], create_graph: bool
) -> list[Any]:
    """Through `.grad`, since checkpoints and reversible layers leave their parameters' gradients there."""
    pairs = [(x, weight) for x, weight in zip(results, weights, strict=True) if x.requires_grad]
    for leaf in leaves:
        leaf.grad = None
    if pairs:
        with warnings.catch_warnings(), box.watching(True):
            warnings.filterwarnings("ignore", r"Using backward\(\) with create_graph")
            torch.autograd.backward(*zip(*pairs, strict=True), create_graph=create_graph)
    return [torch.zeros_like(leaf) if leaf.grad is None else leaf.grad.to_dense() for leaf in leaves]
