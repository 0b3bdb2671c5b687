"""The variables and the stack of a running frame, which Python has no interface to."""

from __future__ import annotations

import ctypes
import functools
import itertools
import sys
from _ctypes import Py_DECREF, Py_INCREF, PyObj_FromPtr
from collections.abc import Iterator
from types import FrameType, FunctionType
from typing import Any

_Words = ctypes.c_size_t * (1 << 24)
_DATA = object.__basicsize__ // ctypes.sizeof(ctypes.c_size_t) + 1  # A frame object's pointer to its data.
_HEADER = 16  # The data's header has fewer words than this.
# Newer Pythons mark a borrowed reference by its lowest bit, and put small integers where both bits are set.
_BORROWED, _TAGS = 1, 3
_UNTAGGED = (~_TAGS).__and__


class Unsupported(Exception):
    """This interpreter does not work as the watcher expects."""


@functools.cache
def _layout() -> tuple[int, int]:
    """Where a frame's data has its function and its first variable. They are found by their addresses."""

    def probe(marker: Any) -> tuple[int, int]:
        frame = sys._getframe()
        words = _Words.from_address(id(frame))
        tracer, frame.f_trace = frame.f_trace, marker  # This field comes right after the pointer.
        is_as_expected = words[_DATA + 1] == id(marker)
        frame.f_trace = tracer
        if not is_as_expected:
            raise Unsupported("its frames have an unknown layout")
        data = _Words.from_address(words[_DATA])
        header = (data[i] & ~_TAGS for i in range(_HEADER))
        before = list(itertools.takewhile(id(marker).__ne__, header))
        if len(before) == _HEADER or id(probe) not in before:
            raise Unsupported("its frames have an unknown layout")
        return before.index(id(probe)), len(before)

    if sys.implementation.name != "cpython":
        raise Unsupported("it is not CPython")
    return probe(lambda *event: None)


class Slots:
    """A frame's variables, and then its stack. Use it only while the frame waits for an observer."""

    __slots__ = ("_first", "_function", "_words")

    def __init__(self, frame: FrameType) -> None:
        self._function, self._first = _layout()
        self._words: Any = _Words.from_address(_Words.from_address(id(frame))[_DATA])

    def function(self) -> FunctionType:
        function: FunctionType = PyObj_FromPtr(self._words[self._function] & ~_TAGS)
        return function

    def values(self, start: int, stop: int) -> list[Any]:
        """The objects in these slots. Empty slots are left out."""
        words = self._words[self._first + start : self._first + stop]
        return [PyObj_FromPtr(word & ~_TAGS) for word in words if word > _TAGS and word & _TAGS != _TAGS]

    def addresses(self, start: int, stop: int) -> Iterator[int]:
        """The ids of the objects in these slots, which are quicker to get than the objects."""
        return map(_UNTAGGED, self._words[self._first + start : self._first + stop])

    def replace(self, start: int, stop: int, old: Any, new: Any) -> None:
        """Have the frame go on with one object in place of another, in these slots of its stack."""
        for slot in range(self._first + start, self._first + stop):
            word = self._words[slot]
            if word & ~_BORROWED == id(old):
                self._words[slot] = id(Py_INCREF(new))
                if not word & _BORROWED:
                    Py_DECREF(old)
