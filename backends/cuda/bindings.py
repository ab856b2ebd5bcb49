"""cuda-python, which may not be installed, and the version stamp that NVIDIA's compilers leave in their output."""

from __future__ import annotations

import importlib
import re
from typing import Any, TypeAlias

from lanediff.reference.errors import Unavailable

DriverObject: TypeAlias = Any  # a context, stream, module or the like, as cuda-python wraps it
INSTALL = (
    'run `pip install cuda-bindings "cuda-toolkit[nvcc,nvvm,nvrtc,nvjitlink,cudart,cccl,crt]"`, or use `--backend cpu`.'
)
UNKNOWN_VERSION = "unknown"


def cuda_module(name: str) -> Any:
    try:
        return importlib.import_module(f"cuda.{name}")
    except ImportError as problem:
        raise Unavailable(f"the CUDA packages cannot be imported: {problem}", INSTALL) from None


def stamped_version(output: bytes) -> str:
    """The libraries' own version calls give only the first two numbers."""
    found = re.search(rb"release [\d.]+, V(\d+\.\d+\.\d+)", output)
    return found[1].decode() if found else UNKNOWN_VERSION
