"""Telling a thread's observers of the frames that start in it, and of the instructions that these run.

Python 3.11 has only `sys.settrace` for this. Later ones have `sys.monitoring`, and there `sys.settrace` will
not do: another thread that runs the same code switches its instruction events off.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any, Protocol, TypeVar

from .decoding import instructions
from .frames import Unsupported

T = TypeVar("T")


class Follower(Protocol):
    """Is told of each instruction of one frame."""

    def step(self, frame: FrameType, offset: int) -> None:
        """The instruction at this offset is about to run."""

    def leave(self) -> None:
        """The frame returns, yields or raises."""


class Observer(Protocol):
    """Is told of each frame that starts in its thread, and may give a `Follower` for it."""

    def ignores(self, frame: FrameType) -> bool:
        """Whether no observer ever needs to hear of this frame's code."""

    def enter(self, frame: FrameType) -> Follower | None:
        """The frame starts, or resumes."""

    def on_debugger(self) -> None:
        """Some of the events were missed."""


class _Thread(threading.local):
    observers: tuple[Observer, ...] = ()
    followers: dict[int, list[Follower]]  # By the id of the frame.
    debugger: Any = None  # The trace function that was there first. It goes on getting its events.


_thread = _Thread()


def _enter(frame: FrameType) -> list[Follower]:
    return [follower for observer in _thread.observers if (follower := observer.enter(frame))]


if sys.version_info < (3, 12):
    _ignored: dict[int, CodeType] = {}  # By id, since hashing code is slow.

    def _to_debugger(function: Any, frame: FrameType, event: str, argument: Any) -> Any:
        result = function(frame, event, argument)
        if sys.gettrace() is not None:  # A coverage tool puts itself back.
            sys.settrace(_on_call)
        return result

    def _stop_opcodes(frame: FrameType | None) -> None:
        while frame is not None:
            frame.f_trace_opcodes, frame.f_trace_lines = False, True
            frame = frame.f_back

    def _on_call(frame: FrameType, event: str, argument: Any) -> Any:
        theirs = _thread.debugger and _to_debugger(_thread.debugger, frame, event, argument)
        if id(frame.f_code) in _ignored or not _thread.observers:
            return theirs
        if _thread.observers[0].ignores(frame):
            _ignored[id(frame.f_code)] = frame.f_code
            return theirs
        if frame.f_code.co_name == "set_trace" and frame.f_globals.get("__name__") == "bdb":
            _stop_opcodes(frame)  # The debugger takes these frames over, and knows no such event.
            return theirs
        if not (followers := _enter(frame)):
            return theirs
        offsets = instructions(frame.f_code)

        def on_event(frame: FrameType, event: str, argument: Any) -> Any:
            if event == "opcode":
                if (offset := frame.f_lasti) in offsets:
                    for follower in followers:
                        follower.step(frame, offset)
                return on_event
            if theirs:
                _to_debugger(theirs, frame, event, argument)
            if event != "return":
                return on_event
            frame.f_trace, frame.f_trace_opcodes, frame.f_trace_lines = None, False, True
            for follower in reversed(followers):
                follower.leave()
            return None

        frame.f_trace_opcodes, frame.f_trace_lines = True, bool(theirs)
        return on_event

    @contextmanager
    def _events(observer: Observer) -> Iterator[None]:
        previous, debugger = sys.gettrace(), _thread.debugger
        if previous is not _on_call:
            _thread.debugger = previous
        sys.settrace(_on_call)
        try:
            yield
            if sys.gettrace() is not _on_call:
                previous = sys.gettrace()
                observer.on_debugger()
        finally:
            sys.settrace(previous)
            _thread.debugger = debugger

    def unobserved(function: Callable[..., T], *args: Any) -> T:
        """Call a function out of the observers' sight."""
        if sys.gettrace() is not _on_call:
            return function(*args)
        observers, _thread.observers = _thread.observers, ()
        sys.settrace(_thread.debugger)
        try:
            return function(*args)
        finally:
            _thread.observers = observers
            sys.settrace(_on_call)

else:
    _EVENTS, _DISABLE = sys.monitoring.events, sys.monitoring.DISABLE
    _STARTS = _EVENTS.PY_START, _EVENTS.PY_RESUME, _EVENTS.PY_THROW
    _users: set[object] = set()  # Events are on for all threads, while any of them is observed.
    _instrumented: dict[int, tuple[CodeType, dict[int, Any]]] = {}
    _switching = threading.RLock()
    _tool = next((tool for tool in (4, 3, 5, 2) if sys.monitoring.get_tool(tool) is None), None)

    def _on_start(code: CodeType, offset: int, *thrown: Any) -> Any:
        if not _thread.observers:
            return None
        frame = sys._getframe(1)
        if _thread.observers[0].ignores(frame):
            return None if thrown else _DISABLE
        if followers := _enter(frame):
            _thread.followers[id(frame)] = followers
            with _switching:
                if id(code) not in _instrumented:
                    _instrumented[id(code)] = code, instructions(code)
                    events = _EVENTS.INSTRUCTION | _EVENTS.PY_RETURN | _EVENTS.PY_YIELD
                    sys.monitoring.set_local_events(_tool, code, events)
        return None

    def _on_instruction(code: CodeType, offset: int) -> Any:
        if _thread.observers:
            if offset not in _instrumented[id(code)][1]:
                return _DISABLE
            frame = sys._getframe(1)
            for follower in _thread.followers.get(id(frame), ()):
                follower.step(frame, offset)
        return None

    def _on_end(code: CodeType, offset: int, value: Any) -> None:
        if _thread.observers:
            for follower in reversed(_thread.followers.pop(id(sys._getframe(1)), [])):
                follower.leave()

    def _in_child() -> None:
        global _switching
        _switching = threading.RLock()  # Another thread may have held it.

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_in_child)
    if _tool is not None:
        sys.monitoring.use_tool_id(_tool, "tinygrad_hw")
        sys.monitoring.register_callback(_tool, _EVENTS.INSTRUCTION, _on_instruction)
        for _event in _STARTS:
            sys.monitoring.register_callback(_tool, _event, _on_start)
        for _event in (_EVENTS.PY_RETURN, _EVENTS.PY_YIELD, _EVENTS.PY_UNWIND):
            sys.monitoring.register_callback(_tool, _event, _on_end)

    @contextmanager
    def _events(observer: Observer) -> Iterator[None]:
        if _tool is None:
            raise Unsupported("other tools have taken all of sys.monitoring")
        with _switching:
            _users.add(user := object())
            sys.monitoring.set_events(_tool, sum(_STARTS) | _EVENTS.PY_UNWIND)
        try:
            yield
        finally:
            with _switching:
                _users.remove(user)
                if not _users:
                    sys.monitoring.set_events(_tool, 0)
                    for code, _ in _instrumented.values():
                        sys.monitoring.set_local_events(_tool, code, 0)
                    _instrumented.clear()

    def unobserved(function: Callable[..., T], *args: Any) -> T:
        """Call a function out of the observers' sight."""
        observers, _thread.observers = _thread.observers, ()
        try:
            return function(*args)
        finally:
            _thread.observers = observers


def observing(observer: Observer, function: Callable[[], T]) -> T:
    """Call a function in the sight of one more observer."""
    outer = _thread.observers
    if not outer:
        _thread.followers = {}
    with _events(observer):
        _thread.observers = (*outer, observer)
        try:
            return function()
        finally:
            _thread.observers = outer
