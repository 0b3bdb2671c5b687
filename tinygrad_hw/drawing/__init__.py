"""Pictures of recorded graphs.

Each stage feeds the next: `recording` (the nodes and their names, with help from `calls`), `outline` (ops
nested in modules, or in `kernels`), `diagnosis` (which watches a `backward` pass), `folding` (repeats
merged), `view` (what is open, as a `diagram` with `labels` and `annotations`), `dot` (the looks, with
`lettering`, `text` and the `scale`), `scene` (placed by Graphviz, in `layout`), `svg` or `painting`, and
`picture` (the files). `drawer` drives them, and so do `steps` and their `storyboard`.
"""

from .drawer import DrawingWarning, draw
from .picture import Picture
from .steps import Step, backward_steps

__all__ = ["DrawingWarning", "Picture", "Step", "backward_steps", "draw"]
