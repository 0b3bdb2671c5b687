"""The one device."""

from __future__ import annotations

from typing import Self

from .methods import check_device


class Device(str):
    """The string "cpu", with the `type` that PyTorch's devices have. Any other device is refused."""

    __slots__ = ()
    type = "cpu"

    def __new__(cls, type: str = "cpu") -> Self:
        check_device(type)
        return super().__new__(cls, "cpu")
