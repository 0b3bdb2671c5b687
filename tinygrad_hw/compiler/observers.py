"""Who is shown the output of each pass. `debug.py` adds to them."""

from collections.abc import Callable
from typing import Any

observers: list[Callable[[str, Any], None]] = []  # Each is called with a pass's name and its output.
