"""Nested state as safetensors can hold it: a flat table of arrays, and an outline in JSON's types."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.dtypes import is_complex, is_numeric
from ..core.graph import Array
from ..core.tensor import Tensor
from ..ops import view_as_complex

_PLAIN = bool | int | float | str | None


def flatten(value: Any, arrays: dict[str, Array], path: tuple[Any, ...] = ()) -> Any:
    """The outline of `value`. Its tensors go into `arrays`, under their dotted paths."""
    name = ".".join(map(str, path))
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, complex):
        return {"complex number": [value.real, value.imag]}
    if isinstance(value, Mapping):
        if odd := [key for key in value if not isinstance(key, _PLAIN)]:
            raise TypeError(
                f"cannot save the key {odd[0]!r} in {name or 'the state'}: use a string or a number"
            )
        return {"dict": [[key, flatten(item, arrays, (*path, key))] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        kind = "list" if isinstance(value, list) else "tuple"
        return {kind: [flatten(item, arrays, (*path, i)) for i, item in enumerate(value)]}
    if not hasattr(value, "__dlpack__"):
        fix = "pass its state_dict()" if hasattr(value, "state_dict") else "use tensors, numbers and strings"
        raise TypeError(f"cannot save {name or 'the state'}, of type {type(value).__name__}: {fix}")
    if name in arrays or name == "__metadata__":
        raise ValueError(
            f"cannot save a tensor as {name!r}, since that name is taken: change one of its keys"
        )
    # safetensors writes an array's memory as it lies, whatever the strides.
    array = np.asarray(value.numpy() if isinstance(value, Tensor) else value, order="C")
    if not is_numeric(array.dtype):
        raise TypeError(f"cannot save {name}, of dtype {array.dtype}: tensors hold booleans or numbers")
    if is_complex(array.dtype):  # safetensors has no complex128.
        arrays[name] = np.stack([array.real, array.imag], -1)
        return {"complex tensor": name}
    arrays[name] = array
    return {"tensor": name}


def holds_complex(outline: Any) -> bool:
    """Whether an outline has complex tensors or numbers anywhere."""
    if isinstance(outline, dict):
        return any(kind.startswith("complex") or holds_complex(item) for kind, item in outline.items())
    return isinstance(outline, list) and any(map(holds_complex, outline))


def unflatten(outline: Any, tensors: dict[str, Tensor]) -> Any:
    """What `flatten` was given. The tensors that it uses are taken out of `tensors`."""
    match outline:
        case {"tensor": name}:
            return tensors.pop(name)
        case {"complex tensor": name}:
            return Tensor(view_as_complex(tensors.pop(name)))
        case {"complex number": [real, imag]}:
            return complex(real, imag)
        case {"dict": pairs}:
            return {key: unflatten(item, tensors) for key, item in pairs}
        case {"list": items}:
            return [unflatten(item, tensors) for item in items]
        case {"tuple": items}:
            return tuple(unflatten(item, tensors) for item in items)
    return outline
