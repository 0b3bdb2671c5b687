"""Activations, as functions and as modules."""
