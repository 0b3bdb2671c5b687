"""Tracing one call of a step, and finding all that the result depends on."""
