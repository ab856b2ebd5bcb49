"""Finds the cases that paths and ids select."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from lanediff.reference.errors import InputError, suggest

from .matrix import CaseFile, CaseRef

SUFFIXES = (".yaml", ".yml")
EXPECTATIONS = "expectations"  # a file whose stem ends so holds no cases


def selects(prefix: str, case_id: str) -> bool:
    """A prefix must end at `/`, `[` or `,`, so `add` does not select `add_sat`."""
    if not prefix or not case_id.startswith(prefix):
        return False
    return prefix[-1] in "/[," or case_id[len(prefix) : len(prefix) + 1] in ("", "/", "[", ",", "]")


def is_case_file(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.stem.endswith(EXPECTATIONS) and not path.name.startswith(".")


def files_under(folder: Path) -> list[Path]:
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += filter(is_case_file, (Path(parent, name) for name in names))
    return sorted(found)


def case_file(path: Path, suites: Path) -> CaseFile:
    """`suites` is the folder of the shipped suites, whose ids start at the suite."""
    absolute = Path(os.path.abspath(path))
    if absolute.is_relative_to(suites):
        relative = absolute.relative_to(suites)
        return CaseFile(absolute, f"cases/{relative.as_posix()}", relative.with_suffix("").as_posix(), shipped=True)
    return CaseFile(absolute, str(path), path.stem.removesuffix(".lanediff"))


def select(selectors: Sequence[str], suites: Path) -> list[CaseRef]:
    """Ids pick among the files given, if they match there, and otherwise among the shipped suites."""
    paths: list[Path] = []
    prefixes: list[str] = []
    for selector in selectors:
        path = Path(selector)
        found = [path] if os.path.isfile(path) else files_under(path) if selector and os.path.isdir(path) else []
        paths += found
        if not found:
            prefixes.append(selector)
    files = {file.path: file for file in (case_file(path, suites) for path in paths)}
    given = _unique([ref for file in files.values() for ref in file.refs()])
    chosen = [ref for ref in given if any(selects(prefix, ref.id) for prefix in prefixes)] or given
    for prefix in prefixes if selectors else [None]:
        if prefix is None or not any(selects(prefix, ref.id) for ref in given):
            chosen += _shipped(prefix, suites, given)
    if not chosen:
        raise InputError(f"there are no cases in {', '.join(selectors)}", "add one; docs/case-files.md shows how.")
    return _unique(chosen)


def select_one(selectors: Sequence[str], suites: Path) -> CaseRef:
    refs = select(selectors, suites)
    first, *others = [ref for ref in refs if ref.id in selectors] or refs
    if others:
        raise InputError(f"that selects {len(refs)} cases", f"add the id of one, such as '{first.id}'.")
    return first


def _shipped(prefix: str | None, suites: Path, given: list[CaseRef]) -> list[CaseRef]:
    files = [case_file(path, suites) for path in files_under(suites)]
    if prefix is None:
        return [ref for file in files for ref in file.refs()]
    near = [ref for x in files if selects(prefix, x.prefix) or selects(x.prefix, prefix) for ref in x.refs()]
    if matched := [ref for ref in near if selects(prefix, ref.id)]:
        return matched
    if prefix.lower().endswith(SUFFIXES):
        raise InputError(f"there is no file `{prefix}`", "check the path.")
    known = [ref.id for ref in given + near] or sorted({file.prefix.split("/")[0] for file in files})
    hint = suggest(prefix, known)
    raise InputError(
        f"`{prefix}` selects no case", hint if hint.startswith("did") else "`lanediff list` prints the ids."
    )


def _unique(refs: list[CaseRef]) -> list[CaseRef]:
    by_id: dict[str, CaseRef] = {}
    for ref in refs:
        if (first := by_id.setdefault(ref.id, ref)).file.path != ref.file.path:
            where = ref.file.documents()[ref.id].where
            raise InputError(f"`{ref.id}` is also a case of {first.file.shown}", "rename one of the files.", where)
    return list(by_id.values())
