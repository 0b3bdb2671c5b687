"""Pictures of recorded graphs.

Each subpackage is a stage that feeds the next: `tracing`, `outlining`, `summarising`, `depicting`, `layout`
and `page`. The first four decide what a picture shows, which is a `diagram`, and the last two how it looks.
`explorer` makes the web page from the same depiction.

`drawer` runs the stages for `draw`, and `steps` and `storyboard` do for `backward_steps`.
"""

from .drawer import DrawingWarning, draw
from .explorer import Explorer
from .picture import Picture
from .steps import Step, Steps, backward_steps

__all__ = ["DrawingWarning", "Explorer", "Picture", "Step", "Steps", "backward_steps", "draw"]
