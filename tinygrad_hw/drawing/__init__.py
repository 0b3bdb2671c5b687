"""Pictures of recorded graphs.

Each stage feeds the next:

- `recording`: the nodes and their names. `drawing_trace` runs a model, and notes its `calls`.
- `story`: the `units` of a training step, and derivatives without their `plumbing`. Names come from the
  `surroundings` and the `callers`.
- `outline`: ops nested in modules, in `kernels`, or by `grouping`, with `broadcasts` marked.
  `diagnosis` watches a `backward` pass over it.
- `folding`: repeats merged, where `regularity` and their `settings` allow.
- `depiction`: what is open, as a `diagram` with `wiring`, `labels`, `annotations` and an `overview`.
  The labels use `notation` and `series`.
- `dot`: the looks, with `lettering`, `text` and the `scale`, and the `course` that the graph takes.
- `sheet`: one `layout` by Graphviz, as `geometry`, with `clearing` for its words.
- `fitting`: the sheet that suits a page, by `bending`, or by `wrapping` into `lanes` with `gutters`, in
  `frames`.
- `scene`: that with its title, footer and theme.
- `picture`: the files, from `svg` and `painting`, and the web page, from `explorer` and its `samples`.

`drawer` drives them, and so do `steps` and their `storyboard`.
"""

from .drawer import DrawingWarning, draw
from .explorer import Explorer
from .picture import Picture
from .steps import Step, Steps, backward_steps

__all__ = ["DrawingWarning", "Explorer", "Picture", "Step", "Steps", "backward_steps", "draw"]
