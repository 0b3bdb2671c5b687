"""`tg.jit`: finding or making the compiled version that suits a call."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import inspect
import sys
import threading
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Protocol, Self, TypeVar, overload

from ...core.effects import Unexpected
from ...core.graph import state
from ...core.ownership import users_line
from ...nn import Module
from ...ops.movement.indexing import BY_MASK
from ..errors import Overlap, TraceError, warn_of_recompiling
from ..locks import compiling, renew_after_fork
from .module import compiled_module

if TYPE_CHECKING:
    from ..capture.tracing import Traced
    from ..sizes.varying import Varying
    from .compiled import Compiled
    from .program import Slots

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R", covariant=True)
M = TypeVar("M", bound=Module)

MAX_VERSIONS = 64  # The version used longest ago makes room for a new one.
WARN_AFTER = 8  # Compilations with the same cause.


class Jit(Generic[P, R]):
    """A function that runs as native code, as `jit` returns it.

    It gives eager code's result, or raises `TraceError`.

    Attributes:
        verify: Whether each call is also run eagerly and compared.
    """

    # The instance's own attributes are the user's, and are guarded as any object's are.
    __slots__ = (
        "__dict__",
        "__weakref__",
        "_causes",
        "_compilations",
        "_hits",
        "_lock",
        "_varying",
        "_versions",
        "verify",
    )

    def __init__(self, function: Callable[P, R], verify: bool = False) -> None:
        if not callable(function):
            raise TypeError(f"tg.jit takes a function or a module, not {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self.__wrapped__, self.verify = function, verify
        self._compilations = 0
        self._versions: list[Compiled] = []  # The one used last comes first.
        self._varying: Varying | None = None
        self._hits = 0  # Calls that a version was ready for.
        self._causes: Counter[str] = Counter()
        self._lock = threading.RLock()  # A version's buffers serve one call at a time.
        renew_after_fork.add(self)

    @property
    def compilations(self) -> int:
        """The number of versions that it has compiled."""
        return self._compilations + (self._varying.compilations if self._varying else 0)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """Run the compiled version that suits these arguments, compiling one first if there is none."""
        if state.innermost is not None:
            return self.__wrapped__(*args, **kwargs)
        if state.inspector is not None:
            return state.inspector.call_jitted(self, args, kwargs)  # type: ignore[no-any-return]
        try:
            with self._lock:
                if self.verify:
                    from .verify import verified_call

                    return verified_call(self, args, kwargs)  # type: ignore[no-any-return]
                return self.run(args, kwargs)  # type: ignore[no-any-return]
        except (Overlap, Unexpected):
            pass
        return self._varying.run_eagerly(args, kwargs) if self._varying else self.__wrapped__(*args, **kwargs)

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run a call, as native code unless its sizes are too rare for that. The caller holds the lock."""
        found = self._varying and self._bind(args, kwargs)
        if self._varying and not found and (served := self._varying.serve(args, kwargs, self._hits)):
            return served.result
        compiled, slots = found or self.find(args, kwargs)
        if compiled.differentiable is not None:
            return compiled.run_in_graph(slots, args, kwargs)
        compiled.program.run(slots)
        return compiled.finish(slots, args, kwargs)

    def loop(self, *args: Any, times: int | None = None, batch_size: int | None = None, **kwargs: Any) -> Any:
        """Call the function many times in native code, and stack the results.

        By default, it is called once for each row of the array arguments.

        Args:
            *args: The function's arguments.
            times: Call it this many times instead, with the arguments as they are.
            batch_size: Call it for each batch of this many rows instead, the short last one included.
            **kwargs: The function's keyword arguments.

        Examples:
            >>> total = tg.jit(lambda x: x.sum())
            >>> total.loop(tg.arange(5.0), batch_size=2).tolist()
            [1.0, 5.0, 4.0]
        """
        from .loop import Feed, run_loop

        feed = Feed((args, kwargs), times, batch_size)
        self._hits += feed.steps  # Its sizes repeat, so the short last batch is worth a version too.
        # A trace must wait for nothing.
        with self._lock if state.trace is None else contextlib.nullcontext():
            return run_loop(self, feed)

    def kernels(self, *args: P.args, **kwargs: P.kwargs) -> str:
        """The kernels that such a call would run, one on each line. Nothing is run."""
        from .listing import describe

        with self._lock:
            steps = self.find(args, kwargs)[0].program.statements
        return "\n".join(f"{i:3}  {describe(step)}" for i, step in enumerate(steps))

    def find(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Compiled, Slots]:
        """The version whose guards accept a call, compiled now if need be, and the call's bound buffers."""
        if found := self._bind(args, kwargs):
            return found
        with compiling():
            compiled = self._compile(args, kwargs)
        _release_freed_memory()
        if (slots := compiled.bind(args, kwargs)) is None:
            guard = compiled.first_failing_guard(args, kwargs)
            path = _readable(guard.path, self.__wrapped__) if guard else "a value"
            raise TraceError(
                f"{path} changed while it was being compiled",
                "Keep other threads from changing it, or pass it in as an argument.",
                guard.line if guard else None,
            )
        return compiled, slots

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Compiled, Slots] | None:
        versions = self._versions
        for compiled in versions:
            if (slots := compiled.bind(args, kwargs)) is not None:
                if compiled is not versions[0]:
                    versions.remove(compiled)
                    versions.insert(0, compiled)
                self._hits += 1
                return compiled, slots
        return None

    def trace(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], begin: Callable[..., Any] | None = None
    ) -> Traced:
        """The graph of a call, and its guards."""
        from ..capture.tracing import trace_step

        try:
            return trace_step(self.__wrapped__, args, kwargs, begin)
        except TraceError as error:
            if not error.args[0].startswith(BY_MASK):
                raise
            refusal = error
        from ..sizes.selections import trace_with_selections

        return trace_with_selections(self.__wrapped__, args, kwargs, refusal)

    def build(self, args: tuple[Any, ...], kwargs: dict[str, Any], title: str) -> Compiled:
        """Trace a call, and compile it."""
        from ..sizes.eager import ArrayUse
        from ..sizes.varying import Varying
        from .compiled import Compiled  # LLVM is slow to import.

        use = ArrayUse()
        traced = self.trace(args, kwargs, use.start)
        compiled = Compiled(traced, title)
        self._varying = self._varying or Varying(self.__wrapped__, title)
        self._varying.note(args, kwargs, traced, use.as_tensor)
        return compiled

    def _compile(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Compiled:
        title = getattr(self, "__name__", type(self.__wrapped__).__name__)
        try:
            compiled = self.build(args, kwargs, title)
        except TraceError as error:
            error.args = (_readable(error.args[0], self.__wrapped__), *error.args[1:])
            raise
        cause = self._versions[0].first_failing_guard(args, kwargs) if self._versions else None
        self._versions[:] = [compiled, *self._versions[: MAX_VERSIONS - 1]]
        self._compilations += 1
        if cause is not None:
            self._causes[cause.path] += 1
            if self._causes[cause.path] == WARN_AFTER:
                path = _readable(cause.path, self.__wrapped__)
                warn_of_recompiling(title, WARN_AFTER, path, cause.line or users_line())
        return compiled

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: Jit[Concatenate[Any, Q], R], instance: object, owner: type | None = None
    ) -> Jit[Q, R]: ...
    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else _Method(self, instance)

    def __reduce__(self) -> Any:
        if getattr(sys.modules.get(self.__module__), getattr(self, "__name__", ""), None) is self:
            return self.__name__
        return Jit, (self.__wrapped__, self.verify)  # A copy compiles for itself.


def _release_freed_memory() -> None:
    """glibc would keep the megabytes that LLVM has just freed, beside the buffers that the step now fills."""
    if sys.platform == "linux" and (trim := getattr(ctypes.pythonapi, "malloc_trim", None)):
        trim(ctypes.c_size_t(0))


def _readable(path: str, function: Callable[..., Any]) -> str:
    """Call the arguments by their names."""
    with contextlib.suppress(ValueError):  # Some built-in functions have no signature.
        for position, parameter in enumerate(inspect.signature(function).parameters.values()):
            if parameter.kind is not parameter.VAR_POSITIONAL:
                path = path.replace(f"args[{position}]", parameter.name)
                path = path.replace(f"kwargs[{parameter.name!r}]", parameter.name)
    return path


class _Method(functools.partial[Any]):
    """A jitted method, bound to its instance."""

    func: Jit[..., Any]

    def loop(self, *args: Any, **kwargs: Any) -> Any:
        return self.func.loop(*self.args, *args, **kwargs)

    def kernels(self, *args: Any, **kwargs: Any) -> Any:
        return self.func.kernels(*self.args, *args, **kwargs)


class _Decorator(Protocol):
    """What `jit(verify=True)` returns."""

    @overload
    def __call__(self, function: M) -> M: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, function: Callable[P, R]) -> Jit[P, R]: ...


@overload
def jit(function: M, *, verify: bool = False) -> M: ...  # type: ignore[overload-overlap]
@overload
def jit(function: Callable[P, R], *, verify: bool = False) -> Jit[P, R]: ...
@overload
def jit(*, verify: bool = False) -> _Decorator: ...
def jit(function: Callable[..., Any] | None = None, *, verify: bool = False) -> Any:
    """Compile a function of tensors, such as a whole training step, on its first call.

    It compiles again when something that the code depends on changes, such as a layer. Sizes that keep
    changing share a version, or run eagerly until one would pay. What cannot be compiled raises `TraceError`.

    Args:
        function: A function, a method or a module. Without it, `jit` returns a decorator.
        verify: Also run every call eagerly, and raise `VerificationError` if the two disagree.

    Returns:
        A callable with the same signature, which also has `loop`, `kernels` and `compilations`. For a
        module, it is a module that shares the original's parameters and other attributes.

    Examples:
        >>> w = tg.ones(2, requires_grad=True)
        >>> opt = optim.SGD([w], lr=0.25)
        >>> @tg.jit
        ... def step(target):
        ...     opt.zero_grad()
        ...     loss = ((w - target) ** 2).sum()
        ...     loss.backward()
        ...     opt.step()
        ...     return loss
        >>> [step(tg.zeros(2)).item() for _ in range(3)]
        [2.0, 0.5, 0.125]
        >>> step.compilations
        1
    """
    if function is None:
        return functools.partial(jit, verify=verify)
    compiled = Jit(function, verify)
    return compiled_module(function, compiled) if isinstance(function, Module) else compiled
