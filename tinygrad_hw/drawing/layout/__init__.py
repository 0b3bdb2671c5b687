"""Stage 5: one layout of a diagram, as a `sheet` of `geometry`.

`dot` gives the diagram its looks, with `lettering`, `text` and the `scale` of colours. `steering` holds it to
a `course`, `graphviz` places it, and `clearing` moves its words off its lines.
"""
