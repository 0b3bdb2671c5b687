"""Layers that pad, cut, resize or rearrange the spatial axes."""
