"""Stage 4: the `depiction`, which turns what is open into a diagram of shapes, edges and words.

`wiring` makes the edges, and `labels` and `box_labels` the words. `overview`, `annotations` and `styling`
then finish the diagram. `kernels` depicts a compiled function.
"""
