"""Undoing the calls that are made only to be timed."""

from __future__ import annotations

import gc
import random
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ..compiler.capture.owners import Owner, owner_of, owner_of_class
from ..core.bytecode import names_in
from ..core.tensor import Tensor
from ..core.undo import tensors_kept
from ..nn.dry_run import contents_kept
from ..nn.module import Module
from ..ops.rng.random import counter
from ..optim.group import Group
from ..optim.lr_scheduler import LRScheduler
from ..optim.optimizer import Optimizer

_HOLDERS = (Module, Optimizer, Group, LRScheduler)
_MAY_HOLD_STATE = (Owner.USER, Owner.INSTALLED)  # In their globals and classes.


@contextmanager
def undone(call: Any) -> Iterator[list[Module]]:
    """Put back the tensors that a call can reach, what holds them, and the generators. It gives the modules.

    One call does not show all that a step may change: it might update some weights at every fifth. What it
    cannot reach is left alone, since another thread may be training that.
    """
    found = _reachable([call, counter])
    tensors = [x for x in found if issubclass(type(x), Tensor)]
    holders = [x for x in found if issubclass(type(x), _HOLDERS)]
    pythons, numpys = random.getstate(), np.random.get_state(legacy=False)
    try:
        with tensors_kept(tensors), contents_kept(map(vars, holders)):
            yield [x for x in holders if isinstance(x, Module)]
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)


def _reachable(root: Any) -> list[Any]:
    found, seen = [root], {id(root)}
    for known in found:
        for other in _referents(known):
            if id(other) not in seen and gc.is_tracked(other):
                seen.add(id(other))
                found.append(other)
    return found


def _referents(known: Any) -> list[Any]:
    """Of a Python module, and of a function's globals, only what some code names is in reach."""
    if issubclass(type(known), ModuleType) or (type(known) is dict and "__builtins__" in known):
        return []
    if issubclass(type(known), type) and owner_of_class(known) not in _MAY_HOLD_STATE:
        return []
    if type(known) is not FunctionType:
        return gc.get_referents(known)
    own = [known.__closure__, known.__defaults__, known.__kwdefaults__, vars(known)]
    if owner_of(known.__globals__) not in _MAY_HOLD_STATE:
        return own
    names = set(names_in(known.__code__))
    named = [known.__globals__[name] for name in names if name in known.__globals__]
    modules = {id(x): x for x in named + gc.get_referents(*known.__closure__ or ()) if type(x) is ModuleType}
    pending = list(modules.values())
    for module in pending:  # As in `package.module.model`.
        for value in (vars(module)[name] for name in names if name in vars(module)):
            if type(value) is ModuleType and id(value) not in modules:
                modules[id(value)] = value
                pending.append(value)
            named.append(value)
    return own + named
