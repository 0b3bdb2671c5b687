"""The random generators that loaders shuffle with: Python's, NumPy's and PyTorch's."""

from __future__ import annotations

import random
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np


def loader_states(loader: Any) -> dict[str, Any]:
    """Their states, in a form that `tg.save` can write."""
    of_torch = {name: each.get_state().numpy() for name, each in _torch_generators(loader).items()}
    version, words, normal = random.getstate()
    return {"python": (version, np.array(words), normal), "numpy": np.random.get_state(), **of_torch}


def restore_loader_states(loader: Any, states: Mapping[str, Any]) -> None:
    """Go back to what `loader_states` gave."""
    version, words, normal = states["python"]
    random.setstate((version, tuple(words.tolist()), normal))
    kind, words, *rest = states["numpy"]
    np.random.set_state((kind, np.asarray(words), *rest))  # type: ignore[arg-type]
    for name, generator in _torch_generators(loader).items():
        if name in states:
            generator.set_state(sys.modules["torch"].tensor(np.asarray(states[name])))


def _torch_generators(loader: Any) -> dict[str, Any]:
    if (torch := sys.modules.get("torch")) is None:
        return {}
    owners = {"loader": loader, "sampler": getattr(loader, "sampler", None)}
    found = {name: getattr(owner, "generator", None) for name, owner in owners.items()}
    own = {name: generator for name, generator in found.items() if isinstance(generator, torch.Generator)}
    return {"torch": torch.default_generator, **own}
