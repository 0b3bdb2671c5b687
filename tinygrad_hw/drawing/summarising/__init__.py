"""Stage 3: making an outline short enough for a page.

`folding` merges repeats, where `likeness` and `regularity` allow, and `series` writes what differs between
their rounds. `omitting` and `chaining` put several ops in one vertex. `opening` chooses the modules to open,
by their `contents`.
"""
