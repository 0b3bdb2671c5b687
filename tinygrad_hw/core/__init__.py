"""Tensors, the graph that they record, and the backward pass. Nothing here imports the other packages."""
