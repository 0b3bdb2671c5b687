"""Noticing gradient code that a check with the engine's tensors would leave unrun.

Our tensors can flow through the forward half of a `torch.autograd.Function` or of a NumPy layer. The engine
then differentiates that itself, and a pass would say nothing of the backward half. A function that turns out
to be PyTorch's or JAX's goes to that framework, and any other such code is refused.
"""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np

from ...bridges.gradients import bridge_among, bridge_for, bridge_of
from ...bridges.gradients.introspection import Line, profiler
from ...bridges.gradients.program import Call
from ...core import tree
from ...core.collector import collector_paused
from ...core.graph import state
from ...core.ownership import is_library, is_library_module, quoted
from ...core.tensor import Tensor
from ...nn import Module
from ..numerics.subject import Evaluation, Subject
from .conventions import BACKWARD, CACHE, DERIVATIVE, GRADIENT, RESULT
from .variables import names_a_module, subject_of, with_our_tensors

_FRAMEWORKS = {
    "torch": "PyTorch", "jax": "JAX", "jaxlib": "JAX", "autograd": "autograd", "tensorflow": "TensorFlow",
    "keras": "Keras", "mlx": "MLX", "chainer": "Chainer", "mygrad": "MyGrad", "paddle": "Paddle",
    "mxnet": "MXNet", "tinygrad": "tinygrad",
}  # fmt: skip
_OUR_DERIVATIVES = frozenset({"grad", "value_and_grad", "gradients", "vjp", "jvp", "jacobian", "hessian"})
_QUESTION = re.compile(r"_*is_\w+|__(instance|subclass)check__")  # As `torch.is_tensor`, it computes nothing.


class OtherFramework(BaseException):
    """The function is PyTorch's or JAX's. No handler in the code that finds this out should catch it."""

    def __init__(self, bridge: str) -> None:
        self.bridge = bridge


class _Unrun(NamedTuple):
    """Gradient code that is not the engine's: another framework's, or a function of the user's."""

    name: str
    line: Line | None
    code: CodeType | None = None
    bridge: str | None = None

    def refusal(self) -> BaseException:
        if self.bridge is not None:
            return OtherFramework(self.bridge)
        if self.code is None:
            return TypeError(
                f"this check would never run {self.name}'s backward pass, so it cannot judge it."
                f"{quoted(self.line)}\nUse that framework's own checker, or wrap its forward and backward "
                "passes in functions of NumPy arrays, for check_gradients(forward, x, backward=backward)."
            )
        return TypeError(
            f"this check would never run {self.name}: the engine would differentiate the forward code itself."
            f"{quoted(self.line)}\nPass it as `backward=`, as in check_gradients(layer.forward, x, "
            "backward=layer.backward), or attach it with tg.custom_gradient. If it is not the gradient "
            "that you mean to check, pass traced=True."
        )


def _framework(module: Any) -> str | None:
    """Walking nested containers, as `jax.tree.map` does, differentiates nothing."""
    is_relevant = isinstance(module, str) and "tree" not in module
    return _FRAMEWORKS.get(module.partition(".")[0]) if is_relevant else None


def _is_ours(value: Any) -> bool:
    name = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
    return is_library_module(str(name))


def is_frameworks(kind: type) -> bool:
    """Whether a class belongs to this engine or to another."""
    return _is_ours(kind) or _framework(kind.__module__) is not None


def _is_gradient_code(function: Any, owner: type) -> bool:
    """Not a flow's `backward(z)`, a trainer's `backward(loss)`, or a wrapper of `tg.grad`."""
    code = function.__code__
    parameters = code.co_varnames[: code.co_argcount]
    if is_library(code.co_filename) or ("loss" in parameters and "backward" in code.co_names):
        return False
    if _OUR_DERIVATIVES & set(code.co_names) and any(
        _is_ours(function.__globals__.get(x)) for x in code.co_names
    ):
        return any(map(GRADIENT.fullmatch, parameters)) and "vjp" not in code.co_names
    return not issubclass(owner, Module) or any(map(GRADIENT.fullmatch, parameters))


@functools.lru_cache(4096)
def _is_gradient_name(name: str) -> bool:
    return bool(BACKWARD.fullmatch(name) or DERIVATIVE.fullmatch(name))


def gradient_code(owner: Any) -> CodeType | None:
    """The code of an object's or a class's own backward method."""
    kind = owner if isinstance(owner, type) else type(owner)
    spaces = [*map(vars, kind.__mro__[:-1])]
    if kind.__dictoffset__ and owner is not kind:
        spaces.insert(0, object.__getattribute__(owner, "__dict__"))
    found = [(name, x) for space in spaces for name, x in space.items() if _is_gradient_name(str(name))]
    for _, method in sorted(found, key=lambda item: not BACKWARD.fullmatch(item[0])):
        function = method.func if isinstance(method, functools.partial) else method
        function = inspect.unwrap(getattr(function, "__func__", function))
        if inspect.isfunction(function) and _is_gradient_code(function, kind):
            return function.__code__
    return None


def _users(code: CodeType) -> _Unrun:
    return _Unrun(code.co_qualname, (code.co_filename, code.co_firstlineno), code)


@functools.lru_cache(256)
def _classes_with(code: CodeType) -> list[type]:
    """Those that have this code as a static method or a class method."""
    pending: list[type] = [object]
    classes: dict[int, type] = {}
    while pending:
        if id(kind := pending.pop()) not in classes:
            classes[id(kind)] = kind
            pending += type.__subclasses__(kind)
    functions = ((kind, getattr(vars(kind).get(code.co_name), "__func__", None)) for kind in classes.values())
    return [kind for kind, function in functions if getattr(function, "__code__", None) is code]


def _companions(frame: FrameType) -> Iterator[CodeType | None]:
    """The gradient code that goes with a running function: its object's, an inner function, or its twin."""
    code = frame.f_code
    class_name = code.co_qualname.rpartition(".")[0]
    is_method = bool(class_name) and not class_name.endswith("<locals>")
    first = frame.f_locals.get(code.co_varnames[0]) if is_method and code.co_argcount else None
    if any(kind.__qualname__ == class_name for kind in type(first).__mro__):
        yield gradient_code(first)
    elif is_method:
        yield from map(gradient_code, _classes_with(code))
    elif inspect.isfunction(itself := frame.f_globals.get(code.co_name)) and itself.__code__ is code:
        yield gradient_code(itself)
    yield from (x for x in code.co_consts if isinstance(x, CodeType) and BACKWARD.fullmatch(x.co_name))
    twin = frame.f_globals.get(code.co_name.replace("forward", "backward"))
    if "forward" in code.co_name and not is_method and inspect.isfunction(twin):
        yield twin.__code__ if _is_gradient_code(twin, object) and _takes_more(twin.__code__, code) else None


def _takes_more(backward: CodeType, forward: CodeType) -> bool:
    """A gradient needs something new. An inverse warp, or a pass from right to left, takes the same."""
    ours, theirs = (set(code.co_varnames[: code.co_argcount]) for code in (backward, forward))
    is_telling = any(form.fullmatch(name) for name in ours - theirs for form in (GRADIENT, CACHE, RESULT))
    return is_telling or len(ours) > len(theirs)


def _callers_line(frame: FrameType | None) -> Line | None:
    """The innermost line that is the user's."""
    while frame:
        file = frame.f_code.co_filename
        if not (
            is_library(file)
            or _framework(frame.f_globals.get("__name__"))
            or "hypothesis" in Path(file).parts
        ):
            return file, frame.f_lineno
        frame = frame.f_back
    return None


class _Watcher:
    """A profiler that notes what runs, and the gradient code beside any that gets tracked tensors."""

    def __init__(self) -> None:
        self.ran: set[CodeType] = set()
        self.unrun: list[_Unrun] = []
        self.beside: list[_Unrun] = []  # Frameworks that ran on values other than our tensors.

    @contextmanager
    def watching(self) -> Iterator[None]:
        """A garbage collection would run JAX's callback, as if the function had called JAX."""
        with collector_paused(), profiler(self):
            yield

    def __call__(self, frame: FrameType, event: str, value: Any) -> None:
        if event not in ("call", "return", "c_exception") or is_library(frame.f_code.co_filename):
            return
        self.ran.add(frame.f_code)
        if state.trace is None:  # Inside an op, whose rule is what is checked.
            return
        module = value.__module__ if event == "c_exception" else frame.f_globals.get("__name__")
        if framework := _framework(module):
            if _QUESTION.fullmatch(frame.f_code.co_name):
                return
            found = [_Unrun(framework, _callers_line(frame), bridge=bridge_for(str(module)))]
            self.beside = self.beside or found
        else:
            found = [_users(code) for code in _companions(frame) if code is not None]
        if found and any(x.requires_grad for x in tree.select([value, *frame.f_locals.values()], Tensor)):
            self.unrun += found
            if found[0].bridge:  # At once, before that code changes any state of its own.
                raise found[0].refusal()


def refuse_foreign_values(values: Any) -> None:
    """Another framework's floating tensors would be neither moved nor differentiated."""
    for value in tree.leaves(values):
        framework = _framework(type(value).__module__)
        if framework and "float" in str(getattr(value, "dtype", "")):
            raise _Unrun(framework, _callers_line(inspect.currentframe())).refusal()


def evident_bridge(call: Call) -> str | None:
    """The framework that the function belongs to, or else its inputs, unless those are data for our model."""
    given = bridge_among(call.arguments, floats_only=True)
    is_data = given is not None and names_a_module(call.function, call.arguments)
    return bridge_of(call.function) or (None if is_data else given)


def own_subject(call: Call) -> Subject:
    """The subject of a call that only the engine's rules, and those declared to it, differentiate."""
    watcher, function = _Watcher(), call.function
    if bridge_among(call.arguments) and names_a_module(function, call.arguments):
        args, kwargs = with_our_tensors([call.args, call.kwargs])
        call = call._replace(args=args, kwargs=kwargs)
    refuse_foreign_values(call.arguments)
    if not callable(function) and (code := gradient_code(function)):
        raise _users(code).refusal()

    def refuse_unrun() -> None:
        if unrun := next((x for x in watcher.unrun if x.code not in watcher.ran), None):
            raise unrun.refusal()

    try:
        with watcher.watching():
            subject = subject_of(function, call.args, call.kwargs, call.nondiff)
    except Exception:  # Code that is not written for our tensors often fails on them.
        watcher.unrun += [x for x in watcher.beside if x.bridge]
        refuse_unrun()
        raise
    if inspect.isfunction(function) and (code := gradient_code(function)):
        watcher.unrun.append(_users(code))
    if watcher.unrun or watcher.beside:
        run = Evaluation(replace(subject, cutting=False))  # So that surrogate rules run too.
        if run.trace.reads or not run.outputs:  # The values went round by way of arrays.
            watcher.unrun += watcher.beside
        with watcher.watching(), suppress(Exception):  # The check itself reports a rule that fails.
            run.backward(np.ones_like(run.results))
        refuse_unrun()
    return subject
