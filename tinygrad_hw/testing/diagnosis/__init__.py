"""Deciding whether a gradient is wrong, and which rule or cut in the graph is to blame."""
