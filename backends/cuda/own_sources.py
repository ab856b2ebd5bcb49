"""What an ordinary .cu file needs in order to compile under NVRTC, which has no host headers."""

from __future__ import annotations

import re
from pathlib import Path

from lanediff.reference.language.errors import InputError
from lanediff.reference.language.plan import OwnKernel

from .bindings import cuda_module

STANDARD_HEADERS = {
    "stdint.h": "#pragma once\n#include <cuda/std/cstdint>\n",
    "cmath": "#pragma once\n#include <cuda/std/cmath>\n",
}


def own_flags(kernel: OwnKernel) -> list[str]:
    find = cuda_module("pathfinder").find_nvidia_header_directory
    folders = [str(Path(kernel.path).parent), *kernel.includes, *filter(None, map(find, ("cudart", "cccl")))]
    return ["-lineinfo", *(f"-I{folder}" for folder in folders), *(f"-D{define}" for define in kernel.defines)]


def explain(kernel: OwnKernel, log: str) -> InputError:
    line = re.search(rf"{re.escape(kernel.path)}\((\d+)\)", log)
    where = kernel.source.where(int(line[1])) if line else kernel.source.file
    return InputError(f"NVRTC cannot compile it:\n{log}", "correct the file.", where)
