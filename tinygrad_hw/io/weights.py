"""`save` and `load`, in the safetensors format. Loading a file never runs code."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..core.graph import Array
from ..core.tensor import Tensor
from .atomic import write_whole
from .nesting import flatten, holds_complex, unflatten

REAL_VERSION, FORMAT_VERSION = "1", "2"  # Only a file with complex numbers needs the second.
VERSION_KEY, OUTLINE_KEY = "tinygrad_hw.format_version", "tinygrad_hw.outline"

_READABLE = {"BOOL", "U8", "U16", "U32", "U64", "I8", "I16", "I32", "I64", "BF16", "F16", "F32", "F64"}
_READABLE |= {"C64"}


def save(state: Any, path: str | os.PathLike[str]) -> None:
    """Write a `state_dict`, or any nest of dicts, lists and tuples that holds tensors, numbers and strings.

    An earlier file is replaced only once the new one is whole. Missing folders are made.

    Example:
        >>> tg.save({"epoch": 3, "model": nn.Linear(4, 2).state_dict()}, "run.safetensors")
        >>> tg.load("run.safetensors")["epoch"]
        3
    """
    import safetensors.numpy

    path = Path(path)
    arrays: dict[str, Array] = {}
    outline = flatten(state, arrays)
    version = FORMAT_VERSION if holds_complex(outline) else REAL_VERSION
    metadata = {VERSION_KEY: version, OUTLINE_KEY: json.dumps(outline)}
    write_whole(path, safetensors.numpy.save(arrays, metadata))


def load(path: str | os.PathLike[str]) -> Any:
    """What `save` was given, with tensors for arrays. Another program's file gives a dict of its tensors."""
    from safetensors import SafetensorError, safe_open

    path = Path(path)
    with path.open("rb") as raw:
        is_pickle = raw.read(4).startswith((b"PK\x03\x04", b"\x80\x02"))
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if (version := metadata.get(VERSION_KEY, REAL_VERSION)) not in (REAL_VERSION, FORMAT_VERSION):
                raise ValueError(
                    f"{path} has format version {version}, but this tinygrad_hw reads up to version "
                    f"{FORMAT_VERSION}; use the release that wrote it"
                )
            tensors = _tensors(file, path)
    except SafetensorError as error:
        fault = (
            "looks like a zip or a pickle, as torch.save writes; save it with safetensors.torch.save_file"
            if is_pickle
            else f"is cut short, damaged or not a safetensors file ({error}); copy or save it again"
        )
        raise ValueError(f"{path} {fault}") from error
    return _nested(tensors, metadata, path) if OUTLINE_KEY in metadata else tensors


def _tensors(file: Any, path: Path) -> dict[str, Tensor]:
    dtypes = {name: file.get_slice(name).get_dtype() for name in file.offset_keys()}
    for name, dtype in dtypes.items():
        if dtype not in _READABLE:
            raise ValueError(f"{name} in {path} has dtype {dtype}, which we lack; save it again as float32")
    widened = _widened_bfloat16(path) if "BF16" in dtypes.values() else {}
    return {name: Tensor(widened.pop(name) if name in widened else file.get_tensor(name)) for name in dtypes}


def _widened_bfloat16(path: Path) -> dict[str, Array]:
    """NumPy has no bfloat16, which is the upper half of a float32."""
    from safetensors import deserialize

    return {
        name: (np.frombuffer(entry["data"], "<u2").astype(np.uint32) << 16).view("f4").reshape(entry["shape"])
        for name, entry in deserialize(path.read_bytes())  # type: ignore[no-untyped-call]
        if entry["dtype"] == "BF16"
    }


def _nested(tensors: dict[str, Tensor], metadata: Mapping[str, str], path: Path) -> Any:
    fault = f"the tensors in {path} do not match its metadata; save it again, or remove the key {OUTLINE_KEY}"
    try:
        state = unflatten(json.loads(metadata[OUTLINE_KEY]), tensors)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(fault) from error
    if tensors:
        raise ValueError(fault)
    return state
