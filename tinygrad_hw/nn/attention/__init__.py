"""Attention, from the arithmetic of one tile up to transformers."""
