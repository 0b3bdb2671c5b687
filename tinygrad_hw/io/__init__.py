"""Reading and writing files."""

from .atomic import replacing
from .weights import load, save

__all__ = ["load", "replacing", "save"]
