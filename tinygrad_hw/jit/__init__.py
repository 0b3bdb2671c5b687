"""The compiler. docs/architecture.md walks through its stages."""

from .errors import RecompileWarning, TraceError, VerificationError
from .function import Jit, jit

__all__ = ["Jit", "RecompileWarning", "TraceError", "VerificationError", "jit"]
