"""Writing a model's forward graph as ONNX."""

from .draft import ExportError
from .export import export_onnx

__all__ = ["ExportError", "export_onnx"]
