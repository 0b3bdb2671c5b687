"""Phrases that messages, reports and pictures share."""


def counted(count: int, noun: str) -> str:
    """`1 op`, `2,048 ops`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
