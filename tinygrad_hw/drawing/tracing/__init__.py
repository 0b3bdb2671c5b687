"""Stage 1: what is to be drawn, as a `recording` of nodes and their names.

`drawing_trace` runs a model, and notes its `calls`, their `settings` and `samples` of their values. Names
come from the function's `surroundings` and from the `callers` on the stack, and `notation` says how ops are
written. `story` finds the `units` of a training step, and derivatives without their `plumbing`. `backward`
watches a backward pass.
"""
