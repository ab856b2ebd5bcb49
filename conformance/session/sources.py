"""Fingerprints the files that a shard's cases were made from, so that shards of different versions are not merged."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from lanediff.generators.casefile.case import Case
from lanediff.generators.casefile.ledger import fingerprint
from lanediff.generators.casefile.matrix import CaseRef
from lanediff.reference.launch.code import OwnKernel

from .suites import suites_folder

_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n\0]+)[">]', re.MULTILINE)


def kernel_files(case: Case) -> set[Path]:
    """The sources of its own kernels, and every header of the user's that they could include."""
    found: set[Path] = set()
    for kernel in case.subject.kernels_of(OwnKernel):
        pending = [Path(kernel.path)]
        while pending:
            path = Path(os.path.realpath(pending.pop()))
            if path in found or not os.path.isfile(path) or not os.access(path, os.R_OK):
                continue
            found.add(path)
            for name in _INCLUDE.findall(path.read_bytes()):
                pending += [Path(folder, os.fsdecode(name)) for folder in (str(path.parent), *kernel.includes)]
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
