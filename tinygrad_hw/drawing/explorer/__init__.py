"""A picture as a web page, in which every box opens.

- `survey`: the whole graph as text and samples. It is the only stage that runs for every picture.
- `grouping`: repeats and stretches, so that no box holds much.
- `levels`: the rows of each box, and the order within them, which Graphviz finds.
- `totals` with `timing`, `captions` and `panels`: what the page says of each entry.
- `contents`: all that as data, which `document` puts in one file with the scripts.

In the browser, `geometry.js` makes room for open boxes, `canvas.js` draws, `camera.js` pans and zooms,
`panel.js` writes the side panel, and `explorer.js` answers the user.
"""

from .document import Explorer

__all__ = ["Explorer"]
