"""What an ordinary .cu file needs in order to compile under NVRTC, and what to tell its author when it does not."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from lanediff.reference.errors import InputError, suggest
from lanediff.reference.launch.code import OwnKernel

from .bindings import cuda_module
from .host_code import without_host_code
from .own_headers import PRELUDE, STANDARD_HEADERS

FLAGS = ("-lineinfo", "-device-int128", f"--pre-include={PRELUDE}")
ERRORS_SHOWN = 4
ENTRY_FILE = "__nv_name_map"  # where NVRTC places an error in the entry's name
_ERROR = re.compile(r"^(.+)\((\d+)\): (?:catastrophic )?error(?: #[\w-]+)?: (.*)(?:(?:\n.+)*?\n  ( *)\^)?", re.M)
_HOST_CODE = re.compile(r"host (function|variable)s are not allowed|__host__ function is not allowed")
_KERNEL = re.compile(r"__global__\s(?:[^(;]|__launch_bounds__\s*\([^)]*\))*?\b(?!__launch_bounds__)(\w+)\s*\(")

_HIDE = "put it between `#ifndef __CUDACC_RTC__` and `#endif`."
# By what the first error says.
ENTRY_FIXES = {
    "instance of function template": "give arguments that fit the template, as in `entry: {entry}<float, 32>`.",
    "instance of overloaded": "pick one with a cast, as in `entry: (void (*)(float*, int)) {entry}`.",
    "non-__global__": "name a `__global__` function, or write one that calls this.",
}
SOURCE_FIXES = {
    r'source file "(cuda_|cuda/|cub/|crt/|cooperative_groups)': "check its name. If NVIDIA's headers are missing, "
    'set CUDA_HOME to a toolkit, or run `pip install "cuda-toolkit[cudart,cccl,crt]"`.',
    "source file": f"add the header's folder to `include`. If only host code needs it, {_HIDE}",
    '"std" has no member|qualified name is not allowed|JIT mode': "in device code use `cuda::std`, from "
    f"<cuda/std/...>. If this is host code, {_HIDE}",
    "is undefined": "declare it, set it in `define`, or if it is a function that the kernel calls, mark it "
    f"`__device__`. If this is host code, {_HIDE}",
}


@dataclass(frozen=True)
class Diagnostic:
    file: str
    line: int
    column: int
    message: str
    text: str


def _diagnostics(log: str) -> list[Diagnostic]:
    return [Diagnostic(x[1], int(x[2]), len(x[4] or ""), x[3], x[0]) for x in _ERROR.finditer(log)]


class OwnSources:
    """The text, headers and flags to compile. The user's files are only ever changed in memory."""

    def __init__(self, kernel: OwnKernel) -> None:
        self.kernel = kernel
        self.folders = [str(Path(kernel.path).parent), *kernel.includes]
        find = cuda_module("pathfinder").find_nvidia_header_directory
        self.toolkit = tuple(filter(None, map(find, ("cudart", "cccl"))))
        self.files = {kernel.path: kernel.source.text}

    @property
    def text(self) -> str:
        return self.files[self.kernel.path]

    @property
    def flags(self) -> list[str]:
        includes = (f"-I{folder}" for folder in (*self.folders, *self.toolkit))
        return [*FLAGS, *includes, *(f"-D{x}" for x in self.kernel.defines)]

    @property
    def headers(self) -> dict[str, str]:
        """NVRTC finds a header in memory by the name in the #include, so a changed one goes by each that fits."""
        standard = {
            name: text
            for name, text in STANDARD_HEADERS.items()
            if not any(Path(folder, name).is_file() for folder in self.folders)
        }
        return standard | {
            os.path.relpath(path, folder): f'#line 1 "{path}"\n{text}'
            for path, text in self.files.items()
            for folder in self.folders
            if path != self.kernel.path
        }

    def drop_host_code(self, log: str) -> bool:
        """Whether the log showed any that could be taken out, so that compiling again is worthwhile."""
        before = dict(self.files)
        found = [error for error in _diagnostics(log) if _HOST_CODE.search(error.message)]
        for path in filter(self._is_users, {x.file for x in found}):
            text = before.setdefault(path, self.files.get(path) or Path(path).read_text("utf-8", "replace"))
            self.files[path] = without_host_code(text, [(x.line, x.column) for x in found if x.file == path])
        return self.files != before

    def _is_users(self, path: str) -> bool:
        return path in self.files or (os.path.isfile(path) and not path.startswith(self.toolkit))

    def explain(self, log: str) -> InputError:
        kernel = self.kernel
        errors = _diagnostics(log)
        if errors and errors[0].file == ENTRY_FILE:
            return self._bad_entry(errors[0].message)
        own = [x for x in errors if x.file != ENTRY_FILE]
        if not own:
            message = "NVRTC cannot compile it:\n" + "\n".join(log.splitlines()[: 4 * ERRORS_SHOWN])
            return InputError(message, "correct the file, its `define` values or NVRTC's flags.", kernel.source.file)
        first = own[0]
        fix = _choose(SOURCE_FIXES, first.message) or "correct the first error; the others may follow from it."
        shown = "\n".join(x.text for x in own[:ERRORS_SHOWN]).replace(kernel.path, kernel.source.file)
        if first.file == kernel.path:
            return InputError(f"NVRTC cannot compile it:\n{shown}", fix, kernel.source.where(first.line), (first.line,))
        return InputError(f"NVRTC cannot compile it:\n{shown}", fix, f"{first.file}:{first.line}")

    def _bad_entry(self, message: str) -> InputError:
        entry = self.kernel.name
        defined = list(dict.fromkeys(_KERNEL.findall(self.text)))
        bare = entry.partition("<")[0].rpartition("::")[2].strip()
        if fix := _choose(ENTRY_FIXES, message):
            fix = fix.format(entry=entry.partition("<")[0])
        elif bare in defined or not defined:
            fix = "write it as C++ would, with its namespace and template arguments: `ns::softmax<float, 32>`."
        else:
            fix = suggest(bare, defined)
        return InputError(f"`{entry}` does not name a kernel: {message}", fix, self.kernel.source.file)


def _choose(fixes: dict[str, str], message: str) -> str:
    return next((fix for pattern, fix in fixes.items() if re.search(pattern, message)), "")
