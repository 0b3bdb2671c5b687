"""The processor that the benchmark runs on, and the processes that it runs in."""

from __future__ import annotations

import multiprocessing
import os
import platform
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version

import numpy as np
import platformdirs
from llvmlite.binding import get_host_cpu_name

import tinygrad_hw as tg
from tinygrad_hw.compiler.codegen import native

# Each library reads its variable as it loads.
AVX2_SETTINGS = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def _compile_for(target: native.Target) -> None:
    native.host = lambda: target  # type: ignore[assignment]


def limit_to_avx2() -> None:
    """Keep every library from using AVX-512 in the fresh processes that follow."""
    host = native.host()
    if "+avx2" not in host.features.split(","):
        raise ValueError(f"this processor, a {host.cpu}, cannot run AVX2 code")
    extensions = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    wider = [name for name in extensions if name.startswith(("AVX512", "X86_V4"))]
    os.environ.update(AVX2_SETTINGS, NPY_DISABLE_CPU_FEATURES=" ".join(wider))
    # Inductor's cache does not tell the two widths apart, and code from the other one crashes.
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(platformdirs.user_cache_path("tinygrad_hw") / "inductor-avx2")
    _compile_for(host._replace(cpu="haswell", features="+avx,+avx2,+fma"))


def fresh_process() -> ProcessPoolExecutor:
    """A process that loads its libraries anew, and compiles for the same processor as this one."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _compile_for, (native.host(),))


def describe(*peers: str) -> str:
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "llvmlite", *peers))
    processor = f"{get_host_cpu_name()} ({platform.machine()}, {platform.system()})"
    return (
        f"{tg.get_num_threads()} cores of a {processor}, "
        f"with {8 * native.host().vector_bytes}-bit vectors; Python {platform.python_version()}, {versions}."
    )
