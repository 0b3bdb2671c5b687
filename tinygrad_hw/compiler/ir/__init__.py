"""Translating a traced graph into maps, reductions and views."""
