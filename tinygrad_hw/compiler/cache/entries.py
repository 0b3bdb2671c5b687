"""An executable as bytes: a line of JSON, the machine code, and then the arrays.

The format needs no version, since the key covers this file.
"""

from __future__ import annotations

import io
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...core.graph import Node
from ..codegen import native
from ..executable import Executable, Exit, Region
from ..runtime.alignment import aligned_empty


def encode(executable: Executable, numbers: Mapping[Node, int]) -> bytes | None:
    """None if it calls an op that is not one of the graph's numbered nodes."""
    if any(x.node not in numbers for x in executable.exits):
        return None
    code = executable.library.code
    header = executable._asdict() | {
        "library": len(code),
        "exits": [(numbers[x.node], x.is_check, x.operands, x.results) for x in executable.exits],
        "own": [(array.shape, array.dtype) for array in executable.own],
    }
    line = json.dumps(header, default=lambda x: x.str if isinstance(x, np.dtype) else int(x))
    return b"".join([line.encode(), b"\n", code, *(array.tobytes() for array in executable.own)])


def decode(entry: bytes, nodes: Sequence[Node], target: native.Target) -> Executable:
    """The executable for this process's graph, whose nodes are numbered as the first one's were."""
    stream = io.BytesIO(entry)
    header = json.loads(stream.readline())
    library = native.Library(stream.read(header["library"]), target)
    own = [aligned_empty(tuple(shape), np.dtype(dtype)) for shape, dtype in header["own"]]
    for array in own:
        stream.readinto(array.reshape(-1).view(np.uint8).data)
    exits = [
        Exit(nodes[number], is_check, list(map(_region, operands)), [(i, _region(x)) for i, x in results])
        for number, is_check, operands, results in header["exits"]
    ]
    return Executable(**header | {"library": library, "exits": exits, "own": own})


def _region(fields: Sequence[Any]) -> Region:
    shape, dtype, slot, offset, strides = fields
    return Region(tuple(shape), np.dtype(dtype), slot, offset, tuple(strides))
