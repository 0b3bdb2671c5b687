"""Architectures, as plain compositions of the public interface."""

from . import isolet, isolet_tuned
from .digits import digit_classifier
from .heart import HeartClassifier

__all__ = ["HeartClassifier", "digit_classifier", "isolet", "isolet_tuned"]
