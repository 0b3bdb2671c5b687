"""Deciding which kernels there are, in what order they run, and which threads run them."""
