"""Starts the engine behind a backend's name."""

from __future__ import annotations

from functools import lru_cache

from lanediff.reference.errors import InputError

from .cpu import CpuEngine
from .engine import Engine
from .spec import CUDA_BACKENDS, BackendSpec

CPU_BACKENDS = ("cpu", "nvrtc-cpu")
BUILT_IN = ("cuda", *CUDA_BACKENDS, *CPU_BACKENDS, "auto", "reference")


@lru_cache(maxsize=32)
def engine_for(spec: BackendSpec) -> Engine:
    if spec.name in CPU_BACKENDS:
        return CpuEngine(spec)
    # These two are imported late, to keep a small run on `cpu` quick to start.
    if spec.name in (*CUDA_BACKENDS, "nvrtc-O0"):
        from lanediff.backends.cuda.engine import CudaEngine

        return CudaEngine(spec)
    from .plugins import PluginEngine

    if spec.device:
        raise InputError(f"`--device` chooses a CUDA device, which `{spec.name}` does not use", "leave it out.")
    return PluginEngine(spec.name, BUILT_IN)
