"""Giving the kernels layouts, tiles and memory, and turning them into machine code."""
