"""Pictures of recorded graphs.

Each stage feeds the next: `recording` (the nodes and their names), `outline` (ops nested in modules),
`folding` (repeats merged), `view` (what is open, as a `diagram` with `labels`), `dot` (the looks),
`layout` (Graphviz), `svg` (tooltips) and `picture` (the files).
"""

from .drawer import draw
from .picture import Picture

__all__ = ["Picture", "draw"]
