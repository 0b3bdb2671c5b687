"""All that knows another library. Nothing here imports one before the user does."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each has a module of its name here, which is imported right after it.
_FOLLOWED = ("einops", "scipy.sparse")


class _Follower:
    """An import hook. These libraries have no other way to learn of a new kind of tensor."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _FOLLOWED:
            return None
        others = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, others), None)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_follow(module: ModuleType) -> None:
                execute(module)
                _follow(module.__name__)

            vars(spec.loader)["exec_module"] = execute_and_follow
        return spec


def _follow(name: str) -> None:
    if name in _FOLLOWED:
        importlib.import_module(f"{__name__}.{name.replace('.', '_')}")


def follow_imports() -> None:
    """Connect to the libraries that are imported already, and to the others when they are."""
    sys.meta_path.insert(0, _Follower())
    for name in _FOLLOWED:
        if sys.modules.get(name):
            _follow(name)
