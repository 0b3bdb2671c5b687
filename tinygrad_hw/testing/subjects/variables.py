"""Finding what there is to check in a call: its floating inputs, its modules and their parameters."""

from __future__ import annotations

import inspect
import random
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np

from ...bridges.gradients import bridge_of
from ...core import tree
from ...core.dtypes import NUMBERS, is_inexact
from ...core.graph import Array, Node, switched
from ...core.internals import value_of
from ...core.tensor import Tensor
from ...drawing.tracing.calls import enclosing
from ...nn import Module
from ...nn.dry_run import attributes_kept, refuse_class
from ...ops.rng.random import default_generator, manual_seed
from ..numerics.subject import Evaluation, Subject


def spells_array(value: Any) -> bool:
    """Whether it is a list of numbers, or of such lists."""
    if type(value) is not list or not value:
        return False
    return all(type(item) in NUMBERS or isinstance(item, np.number) or spells_array(item) for item in value)


def as_array(value: Any) -> Array | None:
    """The values of an array of any library."""
    if isinstance(value, Tensor):
        return value_of(value)
    if hasattr(value, "shape") and bridge_of(value):
        if hasattr(value, "detach"):
            value = value.detach()
            value = value.double() if value.is_floating_point() else value  # NumPy has no bfloat16.
        return np.asarray(value)
    return np.asarray(value) if isinstance(value, np.ndarray) or spells_array(value) else None


def with_our_tensors(inputs: Sequence[Any]) -> tuple[Any, ...]:
    def converted(value: Any) -> Any:
        array = as_array(value) if bridge_of(value) else None
        return value if array is None else Tensor(array)

    return tuple(tree.map_leaves(converted, inputs))


def holds_floats(value: Any) -> bool:
    """Whether an input is a float, an array of floats, or a list that spells out such an array."""
    if spells_array(value):
        return any(map(holds_floats, tree.leaves(value)))
    return isinstance(value, float | complex | np.ndarray | np.inexact) and is_inexact(np.result_type(value))


@contextmanager
def numpy_draws_repeated() -> Iterator[None]:
    """Put NumPy's global generator back, so that a mask drawn from it is the same in every call."""
    before = np.random.get_state()
    try:
        yield
    finally:
        np.random.set_state(before)


def modules_around(node: Node) -> list[Module]:
    """The modules that an op ran in, innermost first."""
    modules = (scope.module() for scope in enclosing(node.scope) if scope.module is not None)
    return [module for module in modules if module is not None]


def subject_of(
    function: Callable[..., Any],
    inputs: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    nondiff: Collection[int | str] = (),
) -> Subject:
    if not callable(function):
        raise TypeError(f"pass a function or a module, and then its inputs, not a {type(function).__name__}")
    refuse_class(function)
    names: dict[Tensor, str] = {}

    def prepare(value: Any, name: str, is_fixed: bool) -> Any:
        is_fixed = is_fixed or name in nondiff
        if holds_floats(value):
            value = Tensor(value)
        elif (items := tree.children(value)) is not None:
            return tree.rebuild(value, [prepare(item, f"{name}[{key!r}]", is_fixed) for key, item in items])
        if isinstance(value, Tensor) and is_inexact(value.dtype):
            if is_fixed:
                return value.detach()
            names.setdefault(value, value.name or name)
        return value

    def call() -> Any:
        with attributes_kept(models), numpy_draws_repeated(), switched("scope", None):
            # On copies, so that the function may write to its arguments.
            return function(*tree.map_leaves(_copied, arguments), **tree.map_leaves(_copied, keywords))

    def named() -> Subject:
        distinct = len(set(names.values())) == len(names)
        variables = {n if distinct else f"{n} ({i})": t for i, (t, n) in enumerate(names.items())}
        return Subject(call, {n: t for n, t in variables.items() if n not in nondiff}, models)

    arguments = [prepare(value, f"input {i}", i in nondiff) for i, value in enumerate(inputs)]
    # By keyword, a Python number is a setting.
    keywords = {
        key: value if type(value) in NUMBERS else prepare(value, key, False)
        for key, value in (kwargs or {}).items()
    }
    models = _outermost(_given_modules(function, [*arguments, keywords]))
    if isinstance(function, Module):
        names.update((tensor, name) for name, tensor in function.named_parameters() if tensor.requires_grad)
    trace = Evaluation(named()).trace
    models = _outermost([*models, *(m for node in trace.nodes for m in modules_around(node)[-1:])])
    paths: dict[Tensor, str] = {x: name for model in models for name, x in model.named_parameters()}
    for tensor in trace.captures:  # Such as the parameters of a model in a closure.
        if tensor.requires_grad:
            names.setdefault(tensor, paths.get(tensor) or tensor.name or f"a tensor of shape {tensor.shape}")
    return named()


def _copied(value: Any) -> Any:
    return value.copy() if isinstance(value, Tensor | np.ndarray) else value


def _given_modules(function: Callable[..., Any], arguments: Sequence[Any]) -> list[Module]:
    owner = getattr(function, "__self__", function)
    return [value for value in (owner, *tree.leaves(arguments)) if isinstance(value, Module)]


def names_a_module(function: Callable[..., Any], arguments: Any) -> bool:
    """Whether one of our modules is the function, an argument, or a variable that the function reads."""
    read: list[Any] = []
    if inspect.isfunction(function):
        with suppress(ValueError):  # A variable of the enclosing function may have no value yet.
            variables = inspect.getclosurevars(function)
            read = [*variables.nonlocals.values(), *variables.globals.values()]
    return bool(_given_modules(function, [arguments])) or any(isinstance(x, Module) for x in read)


def _outermost(modules: Sequence[Module]) -> list[Module]:
    distinct = {id(vars(module)): module for module in reversed(modules)}  # A jitted twin shares its dict.
    inner = {id(part) for module in distinct.values() for part in list(module.modules())[1:]}
    return [module for module in reversed(distinct.values()) if id(module) not in inner] or list(modules[:1])


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """The global generators start at a seed, and are put back afterwards."""
    with ExitStack() as stack:
        stack.callback(default_generator.set_state, default_generator.get_state())
        stack.callback(manual_seed, default_generator.initial_seed())
        stack.enter_context(numpy_draws_repeated())
        stack.callback(random.setstate, random.getstate())
        manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.random.fork_rng(devices=[]))
            torch.manual_seed(seed)
        yield
