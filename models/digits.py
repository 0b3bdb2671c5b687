"""The demo's network."""

from __future__ import annotations

from tinygrad_hw import nn


def digit_classifier(hidden: int = 64) -> nn.Sequential:
    """From the 64 pixels of an 8x8 image to a logit for each digit."""
    return nn.Sequential(nn.Linear(64, hidden), nn.Tanh(), nn.Linear(hidden, 10))
