"""Keeps what compilers made, on disk, under a digest of all that they were given."""

from __future__ import annotations

import gzip
import hashlib
import os
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

FORMAT = 1  # raise it when the same input should give another result
MAX_BYTES = 512 << 20
SUFFIX = ".compiled.gz"


def cache_folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("LANEDIFF_CACHE") or os.path.join(caches, "lanediff"))


def cached(key: object, make: Callable[[], bytes]) -> bytes:
    """An entry that is damaged, or a folder that cannot be written, costs only time."""
    path = cache_folder() / (hashlib.sha256(ascii((FORMAT, key)).encode()).hexdigest() + SUFFIX)
    with suppress(OSError, EOFError, zlib.error):
        if found := gzip.decompress(path.read_bytes()):
            with suppress(OSError):
                path.touch()
            return found
    made = make()
    with suppress(OSError):
        _store(path, gzip.compress(made, compresslevel=1))
        _drop_least_used(path.parent)
    return made


def _store(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        whole = Path(folder, path.name)
        whole.write_bytes(data)
        whole.replace(path)


def _drop_least_used(folder: Path) -> None:
    entries = {path: path.stat() for path in folder.glob(f"*{SUFFIX}")}
    kept = 0
    for path in sorted(entries, key=lambda path: entries[path].st_mtime, reverse=True):
        kept += entries[path].st_size
        if kept > MAX_BYTES:
            path.unlink()
