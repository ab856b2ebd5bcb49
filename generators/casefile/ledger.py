"""Which files cases were made from, so that neither a cache nor a merge of shards mixes two versions of one."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

_used: set[Path] = set()


def fingerprint(path: Path) -> str:
    """By content, since an edit may leave a file's size and time as they were. Empty if it cannot be read."""
    if not os.path.isfile(path):
        return ""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError:
        return ""


def note_use(path: Path) -> None:
    _used.add(path)


def take_used() -> set[Path]:
    """The files that this process has used since it was last asked."""
    used = set(_used)
    _used.clear()
    return used


class CachedFiles:
    """The files behind some caches, each as it was when it was read."""

    def __init__(self) -> None:
        self.clearers: list[Callable[[], None]] = []
        self._fingerprints: dict[Path, str] = {}

    def note(self, path: Path) -> None:
        note_use(path)
        if path not in self._fingerprints:
            self._fingerprints[path] = fingerprint(path)

    def forget_if_edited(self) -> None:
        if all(fingerprint(path) == before for path, before in self._fingerprints.items()):
            return
        self._fingerprints.clear()
        for clear in self.clearers:
            clear()


INCLUDED_TEMPLATES = CachedFiles()
