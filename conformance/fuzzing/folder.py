"""Keeps findings in a folder, so that neither a kill nor another campaign loses any."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from lanediff.reference.errors import InputError
from lanediff.session.files import replace_files

from .causes import Cause

CAUSE_SUFFIX = ".cause.json"


@contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as problem:
        raise InputError(f"cannot write to {folder}: {problem.strerror}", "give `--out` another folder.") from None


@contextmanager
def reserved_prefix(folder: Path, seed: int) -> Iterator[str]:
    """For the names of a campaign's findings: `SEED`, or `SEED_2` if an earlier or a running campaign has that."""
    with _writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for attempt in itertools.count(1):
            prefix = f"{seed}_{attempt}" if attempt > 1 else str(seed)
            marker = folder / f".{prefix}.running"
            with suppress(FileExistsError):
                marker.touch(exist_ok=False)
                if not any(folder.glob(f"{prefix}-*")):
                    break
                marker.unlink()
    try:
        yield prefix
    finally:
        with suppress(OSError):  # a folder that has failed must not cost the campaign its reports
            marker.unlink()


def known_causes(folder: Path) -> dict[str, Cause]:
    """Those of earlier campaigns, by name. Each lies beside its finding, so to delete that is to forget it.

    None is avoided until it has failed again, or a campaign could pass on a bug that is still there.
    """
    causes = {}
    for path in sorted(folder.glob(f"*{CAUSE_SUFFIX}")):
        try:
            cause = msgspec.json.decode(path.read_bytes(), type=Cause)
        except (OSError, msgspec.DecodeError) as problem:
            raise InputError(f"cannot read a known cause: {problem}", "delete the file.", str(path)) from None
        name = path.name.removesuffix(CAUSE_SUFFIX)
        causes[name] = msgspec.structs.replace(cause, name=name, failures=0, is_shown=False)
    return causes


def save(files: Mapping[str, bytes], folder: Path, replacing: Iterable[str] = ()) -> None:
    """Each file appears whole or not at all, whenever the process is killed. Then the rest of `replacing` goes."""
    with _writing_to(folder):
        replace_files({folder / name: content for name, content in files.items()})
        for name in set(replacing) - files.keys():
            path = folder / name
            path.unlink(missing_ok=True)
            if path.parent.is_dir() and not any(path.parent.iterdir()):
                path.parent.rmdir()
