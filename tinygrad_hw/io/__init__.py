"""Reading and writing files."""

from .atomic import replacing, write_whole
from .weights import load, save

__all__ = ["load", "replacing", "save", "write_whole"]
