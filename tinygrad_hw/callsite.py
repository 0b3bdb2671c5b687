"""What the calling line is about to do, where that alone tells PyTorch's spelling from NumPy's."""

import dis
import sys

_UNPACK, _LOAD_ATTR, _LOAD_METHOD = map(dis.opmap.get, ("UNPACK_SEQUENCE", "LOAD_ATTR", "LOAD_METHOD"))


def _instruction() -> tuple[int, int]:
    """The opcode and argument that reached the method that asks."""
    frame = sys._getframe(3)
    code = frame.f_code.co_code
    return code[frame.f_lasti], code[frame.f_lasti + 1]


def is_unpacking_pair() -> bool:
    """In `__iter__`: whether the line is `a, b = x`."""
    return _instruction() == (_UNPACK, 2)


def is_calling_attribute() -> bool:
    """In a property: whether the line is `x.name(...)` and not `x.name`."""
    opcode, argument = _instruction()
    if sys.version_info >= (3, 12):
        return opcode == _LOAD_ATTR and argument % 2 == 1
    else:
        return opcode == _LOAD_METHOD
