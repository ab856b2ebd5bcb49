"""Replaces files so that each is whole at every moment, whatever fails and whoever else writes."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd", "/proc")  # these may lead to a file that the shell holds open


def is_stream(path: Path) -> bool:
    """Such as a pipe or a device, which can be written to but not replaced."""
    if any(path.is_relative_to(place) for place in DESCRIPTORS):
        return True
    return os.path.exists(path) and not os.path.isfile(path)


def replace_files(contents: Mapping[Path, bytes]) -> None:
    """None is touched until all are safely on the disk. A link keeps leading to its file."""
    staged: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            target = Path(os.path.realpath(path))
            staged[target] = target.with_name(f".lanediff-{secrets.token_hex(6)}.partial")
            _stage(staged[target], content, target)
        for target, partial in staged.items():
            partial.replace(target)
    finally:
        for partial in staged.values():
            with suppress(OSError):
                partial.unlink()


def _stage(partial: Path, content: bytes, target: Path) -> None:
    partial.parent.mkdir(parents=True, exist_ok=True)
    with partial.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())  # some file systems report a full disk no sooner
    with suppress(FileNotFoundError):
        shutil.copymode(target, partial)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps out other runs that would read this file and then replace it. The system releases a dead run's lock."""
    import fcntl

    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = target.with_name(f".{target.name}.lock")
    while True:
        with lock.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if os.fstat(file.fileno()).st_nlink == 0:
                continue  # the run before has removed this lock, so the next may have made another
            try:
                yield
            finally:
                lock.unlink(missing_ok=True)
            return
