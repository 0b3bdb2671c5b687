"""Stage 2: the graph as its author wrote it, an `outline` of ops with their `operands`, nested in modules.

`grouping` adds boxes round losses and derivatives. `broadcasts` and `diagnosis` mark faults.
"""
