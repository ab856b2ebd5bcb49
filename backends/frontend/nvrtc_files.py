"""Compiles an ordinary .cu file with NVRTC, which has no standard headers and takes no host code."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Sequence
from pathlib import Path

from lanediff.backends.cuda.bindings import cuda_module
from lanediff.backends.cuda.nvrtc import Nvrtc, NvrtcRefusal

from .diagnostics import Refused, check_inline_assembly, diagnostics
from .files import Compiled, CudaFile, line_directive
from .host_code import Complaint, without_host_code
from .missing_headers import header_not_found, may_be_left_out, stand_in_for
from .standins import PRELUDE, STANDARD_HEADERS

FLAGS = ("-lineinfo", "-device-int128", f"--pre-include={PRELUDE}")
_HOST_CODE = re.compile(r"host (function|variable)s are not allowed|__host__ function is not allowed")


def toolkit_folders() -> tuple[str, ...]:
    find = cuda_module("pathfinder").find_nvidia_header_directory
    return tuple(filter(None, map(find, ("cudart", "cccl"))))


def compile_with_nvrtc(nvrtc: Nvrtc, file: CudaFile, entries: Sequence[str]) -> tuple[Compiled, list[str]]:
    """Also gives the headers that it did without."""
    sources = _Sources(file)
    includes = [f"-I{folder}" for folder in (*file.folders, *toolkit_folders())]
    flags = [*FLAGS, *includes, *(f"-D{define}" for define in file.defines), *file.flags]
    first_log = ""
    while True:
        try:
            output = nvrtc.run(sources.texts[file.path], file.path, flags, sources.headers, entries)
        except NvrtcRefusal as refusal:
            header = header_not_found(refusal.log)
            if may_be_left_out(header) and header not in sources.missing:
                sources.missing.append(header)
                continue
            first_log = first_log or refusal.log
            if not sources.drop_host_code(refusal.log):
                raise Refused(nvrtc.name, _most_telling(first_log, refusal.log), sources.missing) from None
        else:
            compiled = Compiled(output.ptx, output.symbols, nvrtc.name, output.cubin)
            check_inline_assembly(compiled)
            return compiled, sources.missing


def _most_telling(first_log: str, last_log: str) -> str:
    """The kernel's own errors come first. A mistake in a type that it uses shows only before that type was cut."""
    if not re.search("incomplete type|is undefined", last_log):
        return last_log
    earlier = [error.text for error in diagnostics(first_log) if error.is_syntax]
    return "\n".join([*earlier[:1], last_log])


class _Sources:
    """The user's files, which are only ever changed in memory."""

    def __init__(self, file: CudaFile) -> None:
        self.file = file
        self.missing: list[str] = []
        self._on_disk = {path: text for path, text in file.headers().items() if text is not None}
        self.texts = {file.path: file.contents()}
        for path, text in self._on_disk.items():
            if text.startswith(codecs.BOM_UTF8):  # which NVRTC takes for code
                self.texts.setdefault(path, text.removeprefix(codecs.BOM_UTF8))

    @property
    def headers(self) -> dict[str, bytes]:
        """NVRTC finds a header in memory by the name in the #include, so a changed one goes by each that fits."""
        folders = self.file.folders
        headers = {name: stand_in_for(name).encode() for name in self.missing}
        for name, stand_in in STANDARD_HEADERS.items():
            if not any(Path(folder, name).is_file() for folder in folders):
                headers[name] = stand_in.encode()
        for path, text in self.texts.items():
            if path != self.file.path:
                for folder in folders:
                    headers[os.path.relpath(path, folder)] = line_directive(1, path) + b"\n" + text
        return headers

    def drop_host_code(self, log: str) -> bool:
        """Whether the log showed any that could be taken out, so that compiling again is worthwhile."""
        complaints: dict[str, list[Complaint]] = {}
        for error in diagnostics(log):
            if error.is_deliberate:
                return False
            path, line = error.place
            complaint = Complaint(line, error.column, error.is_syntax, bool(_HOST_CODE.search(error.message)))
            complaints.setdefault(os.path.normpath(path), []).append(complaint)
        has_changed = False
        for path, found in complaints.items():
            before = self.texts.get(path) or self._on_disk.get(path, b"")
            after = without_host_code(before.decode(errors="surrogateescape"), found).encode(errors="surrogateescape")
            if after != before:
                self.texts[path] = after
                has_changed = True
        return has_changed
