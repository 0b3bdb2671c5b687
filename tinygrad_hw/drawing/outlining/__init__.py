"""Stage 2: the graph as its author wrote it, an `outline` of ops with their `operands`, nested in modules.

`grouping` adds boxes round derivatives, and round losses with their `formulas`. `broadcasts` and
`diagnosis` mark faults.
"""
