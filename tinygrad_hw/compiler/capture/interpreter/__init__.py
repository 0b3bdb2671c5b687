"""All that the watcher knows about CPython: its bytecode, its frames and its tracing hooks.

An `Observer` is shown each frame that starts in its thread, and can follow it, instruction by instruction.
"""

from .decoding import CALLS, Effect, Instruction, call_of, instructions
from .events import Follower, Observer, observing, unobserved
from .frames import Slots, Unsupported

__all__ = [
    "CALLS",
    "Effect",
    "Follower",
    "Instruction",
    "Observer",
    "Slots",
    "Unsupported",
    "call_of",
    "instructions",
    "observing",
    "unobserved",
]
