"""The one training loop, which serves any module, any loss, and arrays or any iterable of batches."""

from .checkpoint import Checkpoint
from .evaluation import evaluate, predict
from .history import Convergence, DivergenceError, History, Score
from .loop import fit

__all__ = ["Checkpoint", "Convergence", "DivergenceError", "History", "Score", "evaluate", "fit", "predict"]
