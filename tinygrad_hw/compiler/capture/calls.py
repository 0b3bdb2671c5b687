"""What a call means for a trace. Python functions are watched as they run, so this is about compiled code.

A compiled function is known to read only its arguments; or it is called again before each step, to see that
it still gives the same; or it is refused.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import itertools
import re
import sys
import threading
import types
import weakref
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core import tree
from ...core.live import Number
from .libraries import silent_twin
from .natives import (
    ASK_TYPE,
    HAND_ON,
    NUMERIC_SETTINGS,
    READ_ATTRIBUTES,
    SETTINGS,
    Native,
    acts,
    asks,
    changed_by,
    describe,
    draws,
    given,
    is_harmless,
    is_native,
    unbound,
    written_by,
)
from .objects import (
    MISSING,
    PURE_MODULES,
    Category,
    category_of,
    is_global_generator,
    is_pandas,
    lookup,
    tensors_in,
    unproxied,
)
from .owners import Owner, callers, is_engines, owner_of, sees_arguments_of
from .places import Variable

if TYPE_CHECKING:
    from .watch import Watcher


class Calls:
    """Decides for each call whether it is pure, must be repeated before each step, or is refused."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher, self._reach = watcher, watcher.reach
        self._attributes, self._writes = watcher.attributes, watcher.writes
        self.filled: list[tuple[Any, Any, Any]] = []  # Each cache that got a tensor, its result and the line.
        self.evicting: set[Any] = set()  # Those of them that dropped an entry for it.
        self.bypassed: set[Any] = set()  # Those whose functions are traced in their place.
        self._variables: dict[contextvars.ContextVar[Any], Variable] = {}
        self._context = contextvars.copy_context()  # As the caller has it, outside any `with np.errstate`.

    def call(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> None:
        called = function
        function, args, kwargs = unbound(function, args, kwargs)
        if args and is_pandas(type(args[0])) and type(function) is types.FunctionType:
            is_method = lookup(type(args[0]), function.__name__) is function
            for target in changed_by(function.__name__, args, kwargs) if is_method else ():
                self._writes.contents(target)
        if function is threading.Thread:
            self._watcher.stop_for_effect("it starts a thread")
        elif type(function) is functools._lru_cache_wrapper:
            if function not in self.bypassed or not self._bypass(called, function):
                self._cached(function, args, kwargs)
        elif self._watcher.guards_reads and (twin := silent_twin(called)):
            self._watcher.replace(called, twin)
            for value in (*args, kwargs.get("iterable")):
                self._watcher.operations.use(value)
        elif function is functools.partial and args and sees_arguments_of(args[0]):
            pass  # What it holds is seen if it is called.
        elif is_native(function):
            self._native(describe(function, args, kwargs))
        elif is_engines(function):
            for value in (*args, *kwargs.values()):
                self._watcher.operations.use(value)
        elif not sees_arguments_of(function):
            for value in (*args, *kwargs.values()):
                self._reach.read_whole(value)

    def _native(self, call: Native, is_direct: bool = True) -> None:
        """A call that is not direct is made by other compiled code, on items of these arguments."""
        self._check_generators(call)
        if call.name == "RandomState" and any(type(x) is int for x in call.values):
            return self._watcher.pause()  # It draws a seed from the system, and then takes the given one.
        if call.package in ("numpy", "scipy") and call.name in NUMERIC_SETTINGS:
            self._guard_settings(call)
        elif call.package in PURE_MODULES and call.name not in SETTINGS:
            self._check_exceptions(call)
            if not (is_direct and self._as_instruction(call)):
                self._pure(call)
        elif call.package not in sys.stdlib_module_names and self._watcher.owner is Owner.TRUSTED:
            self._pure(call)
        else:
            self._impure(call, is_direct)

    def _guard_settings(self, call: Native) -> None:
        """What the step reads follows from what it started with, whatever it has set since."""
        source = f"{self._reach.guards.name(call.function)}()"
        self._reach.compare(source, self._context.run(call.function), f"a setting of {call.package}")

    def _check_generators(self, call: Native) -> None:
        has_generator = any(category_of(type(value)) is Category.RANDOM for value in call.values)
        for value in call.values if has_generator else ():
            if category_of(type(value)) is Category.RANDOM and call.name not in ASK_TYPE | {
                "getattr",
                "hasattr",
            }:
                if is_global_generator(value):
                    self._watcher.stop_for_draw("random" if call.package == "random" else "np.random")
                if value in self._reach and (call.name not in HAND_ON or call.package == "numpy"):
                    self._watcher.stop_for_draw(self._reach.path(value))
        if call.package == "numpy" and call.name in ("seed", "ranf", "sample") and not has_generator:
            self._watcher.stop_for_draw("np.random")
        if call.package == "random" and call.name == "seed" and all(x is None for x in call.args[1:]):
            self._watcher.stop_for_draw("the system")

    def _check_exceptions(self, call: Native) -> None:
        """The functions of pure modules that are not pure themselves."""
        watcher, name = self._watcher, call.name
        if name in ("now", "today", "utcnow"):
            watcher.stop_for_effect(f"it uses the clock ({name})")
        elif call.package in ("numpy", "pandas") and any(
            type(x) is str and x in ("now", "today") for x in call.args
        ):
            watcher.stop_for_effect("it uses the clock")
        elif call.package == "thread" and name.startswith("start_"):
            watcher.stop_for_effect("it starts a thread")
        elif name in ("print", "input", "breakpoint", "fromfile", "tofile"):
            watcher.stop_for_effect(f"it calls {name}()")
        elif name == "update" and call.is_method and hasattr(type(call.args[0]), "digest"):
            if call.args[0] in self._reach:
                watcher.stop_for_change(self._reach.path(call.args[0]))
        elif name in ("eval", "exec") and call.package == "builtins" and watcher.owner is Owner.USER:
            watcher.stop_unseen(
                f"it calls {name}(), which hides what it reads", "Name the variables in the code."
            )

    def _as_instruction(self, call: Native) -> bool:
        """Deal with a built-in function that does what an instruction could. Says whether it is one."""
        watcher, reach, name = self._watcher, self._reach, call.name.lstrip("_").rstrip("_")
        first, second, *_ = [*call.args, MISSING, MISSING]
        if name in ("getattr", "hasattr", "getattribute") and type(second) is str:
            watcher.operations.read_attribute(first, second, natively=call.is_method)
        elif name in ("setattr", "delattr") and type(second) is str:
            self._writes.attribute(first, second, natively=call.is_method)
        elif name == "vars" and call.args:
            watcher.operations.read_attribute(first, "__dict__")
        elif name in ("len", "bool") and not call.is_method:
            watcher.operations.test(first)
        elif name == "globals":
            reach.add(watcher.frame.f_globals, "globals()")
        elif call.name in ASK_TYPE or call.name.lstrip("_") in ASK_TYPE:
            self._attributes.read_class(first)
            for value in call.args[1:]:
                reach.read_whole(value)
        elif type(unproxied(first)) is dict and call.is_method and name in ("get", "getitem", "contains"):
            reach.read_item(unproxied(first), second)
        elif type(first) is dict and call.is_method and name in ("pop", "setdefault", "setitem", "delitem"):
            self._writes.item(first, second)
        elif first in reach and issubclass(type(first), weakref.ref) and call.function is first:
            reach.follow(f"{reach.guards.name(first)}()", first(), reach.path(first))
        elif first in reach and type(first) is contextvars.ContextVar:
            self._use_variable(first, name)
        else:
            return False
        return True

    def _use_variable(self, variable: contextvars.ContextVar[Any], method: str) -> None:
        place, path = self._variables.setdefault(variable, Variable(variable)), self._reach.path(variable)
        self._reach.follow(f"{self._reach.guards.name(variable)}.get(MISSING)", place.get(), path)
        with contextlib.suppress(LookupError):
            self._reach.add(variable.get(), path)  # It may be the default.
        if method in ("set", "reset"):
            self._writes.record(place, path)
        if method == "set":
            self._watcher.afterwards(place.note)

    def _pure(self, call: Native) -> None:
        watcher, values = self._watcher, call.values
        for target in written_by(call):
            self._writes.contents(target)
        for value in values:
            watcher.operations.use(value)
            if type(value) is np.ndarray and (call.package == "scipy" or call.package not in PURE_MODULES):
                self._writes.contents(value)  # SciPy's routines write to whichever arguments they like.
        if call.package == "itertools" or call.name in HAND_ON:
            self._check_callbacks(call)
            return
        if watcher.owner is Owner.LAYERS:  # That code neither compares nor prints a user's objects.
            return
        template = call.args[0] if call.name in ("format", "format_map") and call.is_method else None
        everything = (
            call.name in READ_ATTRIBUTES
            or call.package in ("pickle", "pydantic_core")
            or (isinstance(template, str) and re.search(r"\{[^}:]*\.", template) is not None)
        )
        found = self._attributes.read_inside(values, everything)
        if call.name in ("call", "methodcaller"):  # They call what their arguments hold.
            self._check_callbacks(call._replace(args=found, kwargs={}), always=True)

    def _check_callbacks(self, call: Native, always: bool = False) -> None:
        """`map(time.time, ...)` is a call of `time.time` that no instruction makes."""
        takes_function = (
            always or call.package == "itertools" or call.name in ("map", "filter", "reduce", "iter")
        )
        for candidate in call.values if takes_function else [call.kwargs.get("key")]:
            others = [x for x in call.values if x is not candidate]
            function, args, kwargs = unbound(candidate, others, {})
            if type(function) is functools._lru_cache_wrapper and function in self._reach:
                cause = (
                    f"it has {call.name}() call {self._reach.path(function)}, whose cache cannot be followed"
                )
                self._watcher.stop_unseen(cause, "Call it in a comprehension.")
            elif is_native(function):
                inner = describe(function, args, kwargs)
                self._check_indirect_use(inner)
                self._native(inner, is_direct=False)

    def _check_indirect_use(self, call: Native) -> None:
        """Its operands are items, which no instruction sees."""
        for value in self._attributes.read_inside(call.values, everything=False):
            if call.name in ("setattr", "delattr") and category_of(type(value)) is Category.OBJECT:
                self._watcher.stop_for_change(self._reach.path(value))
            elif category_of(type(value)) is Category.ITERATOR and call.name not in ASK_TYPE:
                self._watcher.operations.use(value)

    def _impure(self, call: Native, is_direct: bool) -> None:
        watcher, name, package = self._watcher, call.name, call.package
        is_standard = package in sys.stdlib_module_names or f"_{package}" in sys.stdlib_module_names
        if draws(name):
            watcher.stop_for_draw("the system" if is_standard else package)
        elif name in SETTINGS or not is_standard:
            self._call_again(call, is_direct)
        elif is_harmless(call, [x for x in call.values if x in self._reach]):
            for value in call.values:
                self._reach.read_whole(value)
        elif package == "queue":
            watcher.stop_for_change("a queue", verb="uses")
        elif package == "io" and name.startswith("read") and call.args and call.args[0] in self._reach:
            watcher.stop_for_change(self._reach.path(call.args[0]), verb="reads from")
        else:
            if package == "ctypes":  # It calls other people's code.
                watcher.note_foreign_call(f"{name}()")
            watcher.stop_for_effect(
                f"it uses the clock ({name})" if package == "time" else f"it calls {name}()"
            )

    def _call_again(self, call: Native, is_direct: bool) -> None:
        """Foreign code may read anything, so each step first checks that the call still gives the same."""
        watcher, reach = self._watcher, self._reach
        title = f"{call.package}'s {call.name}()"
        way_out = "Call it outside the step and pass the result in, or declare it with tg.primitive."
        effect = f"it calls {title} for an effect that cannot be seen"
        targets = changed_by(call.name, call.args, call.kwargs)
        for target in targets:
            self._writes.contents(target)
        if not is_direct:
            watcher.stop_unseen(f"it hands {title} to other compiled code, which hides what it does", way_out)
        for value in self._attributes.read_inside(call.values, everything=False):
            if category_of(type(value)) is Category.ITERATOR:
                watcher.operations.use(value)
        if (
            targets and all(category_of(type(x)) is Category.ARRAY_LIKE for x in targets)
        ) or self._is_paired():
            return  # It changes only what the step has made, or what it puts back.
        if acts(call.name) and call.name not in SETTINGS:
            watcher.stop_unseen(effect, way_out)
        if call.name not in SETTINGS:
            watcher.note_foreign_call(title)
        again = functools.partial(call.function, *given(call), **call.kwargs)

        def compare(result: Any) -> None:
            if result is MISSING or (result is None and not asks(call.name)):
                watcher.stop_unseen(effect, way_out)
            reach.compare(f"{reach.guards.name(again)}()", result, f"the result of {title}")

        watcher.afterwards(compare)

    def _is_paired(self) -> bool:
        """Whether a library's context manager, such as `torch.no_grad`, is switching a mode on or off."""
        frames = callers(self._watcher.frame)
        inside = itertools.takewhile(lambda frame: owner_of(frame.f_globals) is Owner.INSTALLED, frames)
        return any(frame.f_code.co_name in ("__enter__", "__exit__") for frame in inside)

    def _bypass(self, called: Any, cache: Any) -> bool:
        """No guard can follow tensors that a cache keeps making anew. Says whether it can be skipped."""
        function = cache.__wrapped__
        if type(called) is types.MethodType and called.__func__ is cache:
            function = types.MethodType(function, called.__self__)
        elif called is not cache:
            return False
        self._watcher.replace(called, function)
        return True

    def _cached(self, cache: Any, args: list[Any], kwargs: dict[str, Any]) -> None:
        """A cached function runs once in eager code too, so only its result matters."""
        reach = self._reach
        if cache not in reach or cache.cache_parameters()["maxsize"] == 0:
            return
        args, kwargs = tree.map_leaves(self._as_key, (args, kwargs))
        keys = [x for x in tree.leaves((args, kwargs)) if x not in reach and x is not None]
        if tensors_in(keys) or any(_is_known_by_identity(x) for x in keys):
            return  # No later call finds this entry, so the function is watched as any other is.
        again, before = functools.partial(cache, *args, **kwargs), cache.cache_info()

        def follow(result: Any) -> None:
            if result is MISSING:
                return
            source, path, info = f"{reach.guards.name(again)}()", f"{reach.path(cache)}()", cache.cache_info()
            if info.misses > before.misses and tensors_in(result):
                if before.currsize == before.maxsize and not any(x.requires_grad for x in tensors_in(result)):
                    self.evicting.add(cache)
                self.filled.append((cache, result, self._watcher.users_line()))
            if info.currsize == info.maxsize and type(result) is np.ndarray:  # It may be made anew each time.
                reach.compare(source, result, path)
                reach.add(result, path)
            else:
                reach.follow(source, result, path)

        self._watcher.pause()
        self._watcher.afterwards(follow)

    def _as_key(self, value: Any) -> Any:
        """A cache must not keep the stand-in for a float argument."""
        if type(value) is not Number:
            return value
        self._watcher.replace(value, number := value.item())
        return number


def _is_known_by_identity(key: Any) -> bool:
    return lookup(type(key), "__hash__") is object.__hash__ and not isinstance(key, type)
