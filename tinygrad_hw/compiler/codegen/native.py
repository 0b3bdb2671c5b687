"""Turning LLVM IR into machine code for this processor."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import threading
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from .. import tuning

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.py_object)
_CACHE_SIZE = Path("/sys/devices/system/cpu/cpu0/cache/index2/size")
_lock = threading.Lock()


class Target(NamedTuple):
    """The facts about a processor that the passes depend on."""

    triple: str
    cpu: str
    features: str
    cores: int = 2  # Work is divided for these, whatever the thread limit, so that sums keep one order.
    cache_bytes: int = 2**20  # Of a core's second-level cache. Recent processors have at least the default.

    @property
    def vector_bytes(self) -> int:
        features = self.features.split(",")
        if "+avx512vl" in features:
            return 64
        return 32 if "+avx" in features else 16

    @property
    def registers(self) -> int:
        return 16 if self.triple.startswith("x86") and self.vector_bytes < 64 else 32

    def machine(self) -> Any:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        # Higher levels take longer, and make these kernels no faster.
        return llvm.Target.from_triple(self.triple).create_target_machine(
            self.cpu, self.features, opt=1, jit=True
        )


@functools.cache
def host() -> Target:
    """The processor that this process runs on."""
    features = llvm.get_host_cpu_features().flatten()
    cores = min(max(os.cpu_count() or 1, 2), tuning.MAX_CORES)
    target = Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features, cores)
    with contextlib.suppress(OSError):  # Only Linux says.
        kilobytes = int(_CACHE_SIZE.read_text().rstrip("K\n"))
        target = target._replace(cache_bytes=min(1024 * kilobytes, tuning.MAX_CACHE))
    return target


_generator = functools.cache(Target.machine)


class Library:
    """Machine code, which lives as long as this object does."""

    def __init__(self, code: bytes, target: Target) -> None:
        self.code = code  # An object file.
        with _lock:
            # An engine that generates its own code keeps most of a megabyte of tables.
            self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target.machine())
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            self._engine.finalize_object()

    def function(self, name: str) -> Callable[[tuple[Any, ...]], int]:
        return _SIGNATURE(self._engine.get_function_address(name))


def load(text: str, target: Target) -> Library:
    """The text names no address, so models of one shape share their code."""
    return _load_packed(zlib.compress(text.encode(), 1), target)  # As a key, it would outweigh the code.


@functools.lru_cache(tuning.KEPT_LIBRARIES)
def _load_packed(packed: bytes, target: Target) -> Library:
    return Library(_object_code(zlib.decompress(packed).decode(), target), target)


def _object_code(text: str, target: Target) -> bytes:
    """The kernels are vectorised and tiled already, so LLVM only has to generate code for them."""
    with _lock, llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.verify()
        generator = _generator(target)
        module.triple, module.data_layout = target.triple, str(generator.target_data)
        code: bytes = generator.emit_object(module)
        return code
