"""Fingerprints the files that a shard's cases were made from, so that shards of different versions are not merged."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from lanediff.backends.frontend.files import CudaFile
from lanediff.generators.casefile.case import Case
from lanediff.generators.casefile.ledger import fingerprint
from lanediff.generators.casefile.matrix import CaseRef
from lanediff.reference.launch.code import OwnKernel

from .suites import suites_folder


def kernel_files(case: Case) -> set[Path]:
    """The sources of its own kernels, and every header of the user's that they could include."""
    found: set[Path] = set()
    for kernel in case.subject.kernels_of(OwnKernel):
        headers = CudaFile.of_kernel(kernel).headers()
        found.add(Path(kernel.path))
        found |= {Path(os.path.realpath(path)) for path, text in headers.items() if text is not None}
    return found


class Sources:
    """Names each file as any checkout would, wherever that lies."""

    def __init__(self, refs: Sequence[CaseRef]) -> None:
        files = {ref.file for ref in refs}
        own_folders = [file.path.parent.resolve() for file in files if not file.shipped]
        self._suites = suites_folder().resolve()
        self._base = os.path.commonpath(own_folders or [self._suites])
        self.fingerprints: dict[str, str] = {}
        self.add(file.path for file in files)

    def add(self, paths: Iterable[Path]) -> None:
        for path in sorted(paths):
            name = self._name(path.parent.resolve() / path.name)
            if name not in self.fingerprints:
                self.fingerprints[name] = fingerprint(path)

    def _name(self, path: Path) -> str:
        if path.is_relative_to(self._suites):
            return f"lanediff/cases/{path.relative_to(self._suites).as_posix()}"
        return Path(os.path.relpath(path, self._base)).as_posix()
