"""Checks of a model's wiring and symmetries, and of one implementation against another."""
