"""Undoing the calls that are made only to be timed."""

from __future__ import annotations

import gc
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ..core.tensor import Tensor
from ..core.undo import tensors_kept
from ..nn.dry_run import contents_kept
from ..nn.module import Module
from ..optim.lr_scheduler import LRScheduler
from ..optim.optimizer import Group, Optimizer

_HOLDERS = (Module, Optimizer, Group, LRScheduler)


@contextmanager
def undone() -> Iterator[list[Module]]:
    """Put back every tensor, the attributes of what holds them, and the generators. It gives the modules.

    One call does not show all that a step may change: it might update some weights at every fifth. So this
    asks the collector for all that there are.
    """
    gc.unfreeze()  # Frozen objects are not listed.
    objects = gc.get_objects()
    kinds = {kind for kind in set(map(type, objects)) if issubclass(kind, (Tensor, *_HOLDERS))}
    found = [x for x in objects if type(x) in kinds]
    del objects
    tensors = [x for x in found if issubclass(type(x), Tensor)]
    holders = [x for x in found if issubclass(type(x), _HOLDERS)]
    pythons, numpys = random.getstate(), np.random.get_state(legacy=False)
    try:
        with tensors_kept(tensors), contents_kept(map(vars, holders)):
            yield [x for x in holders if isinstance(x, Module)]
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)
