"""What a lower layer needs from a higher one. The higher one fills these in when it is imported."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

# `call_watched(transform, function, args, kwargs)` calls the function of a `scan`, `vmap` or `checkpoint`,
# and refuses its side effects. The compiler's watcher does that.
call_watched: Callable[[str, Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]
