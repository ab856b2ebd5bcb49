"""Finds the cases that paths and ids select."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NoReturn

from lanediff.reference.errors import InputError, did_you_mean

from .build import CODE_KEYS
from .ledger import INCLUDED_TEMPLATES
from .matrix import CaseFile, CaseRef
from .tree import read_text

SUFFIXES = (".yaml", ".yml")
EXPECTATIONS = "expectations"  # a file whose stem ends so is passed over, unless it has something to run
_SOMETHING_TO_RUN = re.compile(rf"^({'|'.join(CODE_KEYS)}) *:", re.MULTILINE)
SEPARATORS = ("/", "[", ",")


def selects(prefix: str, case_id: str) -> bool:
    """A prefix must end at `/`, `[` or `,`, so `add` does not select `add_sat`."""
    if not prefix or not case_id.startswith(prefix):
        return False
    rest = case_id.removeprefix(prefix)
    return not rest or prefix.endswith(SEPARATORS) or rest.startswith((*SEPARATORS, "]"))


def is_case_file(path: Path) -> bool:
    if path.suffix.lower() not in SUFFIXES or path.name.startswith("."):
        return False
    return not path.stem.endswith(EXPECTATIONS) or bool(_SOMETHING_TO_RUN.search(read_text(path, str(path))))


def files_under(folder: Path) -> list[Path]:
    """Links are followed. A folder that several paths lead to is read once."""
    found: list[Path] = []
    visited: set[str] = set()
    for parent, folders, names in os.walk(folder, onerror=_refuse_folder, followlinks=True):
        place = os.path.realpath(parent)
        if place in visited:
            folders.clear()
            continue
        visited.add(place)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = [Path(parent, name) for name in names]
        found += filter(is_case_file, paths)
    return sorted(found)


def _refuse_folder(problem: OSError) -> NoReturn:
    fix = "check its permissions, or name only the folders that hold cases."
    raise InputError(f"cannot read the folder: {problem.strerror}", fix, str(problem.filename))


def case_file(path: Path, suites: Path) -> CaseFile:
    """`suites` is the folder of the shipped suites, whose ids start at the suite."""
    absolute = Path(os.path.abspath(path))
    if not absolute.is_relative_to(suites):
        return CaseFile(absolute, shown=str(path), prefix=path.stem.removesuffix(".lanediff"))
    relative = absolute.relative_to(suites)
    prefix = relative.with_suffix("").as_posix()
    return CaseFile(absolute, shown=f"cases/{relative.as_posix()}", prefix=prefix, shipped=True)


def select(selectors: Sequence[str], suites: Path) -> list[CaseRef]:
    """Ids pick among the files given, if they match there, and otherwise among the shipped suites."""
    INCLUDED_TEMPLATES.forget_if_edited()
    chosen = _selected(selectors, suites) if selectors else _refs(_shipped_files(suites))
    if not chosen:
        raise InputError(f"there are no cases in {', '.join(selectors)}", "add one; docs/case-files.md shows how.")
    return _unique(chosen)


def select_one(selectors: Sequence[str], suites: Path) -> CaseRef:
    refs = select(selectors, suites)
    named_exactly = [ref for ref in refs if ref.id in selectors]
    candidates = named_exactly or refs
    if len(candidates) > 1:
        raise InputError(f"that selects {len(refs)} cases", f"add the id of one, such as '{candidates[0].id}'.")
    return candidates[0]


def _selected(selectors: Sequence[str], suites: Path) -> list[CaseRef]:
    files: dict[Path, CaseFile] = {}
    prefixes: list[str] = []
    for selector in selectors:
        paths = _paths(selector)
        if not paths:
            prefixes.append(selector)
        for path in paths:
            file = case_file(path, suites)
            files[file.path] = file

    given = _unique(_refs(files.values()))
    picked = [ref for ref in given if any(selects(prefix, ref.id) for prefix in prefixes)]
    shipped: list[CaseRef] = []
    for prefix in prefixes:
        if not any(selects(prefix, ref.id) for ref in given):
            shipped += _shipped(prefix, suites, given)
    return (picked or given) + shipped


def _paths(selector: str) -> list[Path]:
    """The case files that a selector names, if it is a path."""
    path = Path(selector)
    if os.path.isfile(path):
        return [path]
    if selector and os.path.isdir(path):
        return files_under(path)
    return []


def _refs(files: Iterable[CaseFile]) -> list[CaseRef]:
    return [ref for file in files for ref in file.refs()]


def _shipped_files(suites: Path) -> list[CaseFile]:
    return [case_file(path, suites) for path in files_under(suites)]


def _shipped(prefix: str, suites: Path, given: list[CaseRef]) -> list[CaseRef]:
    """Only the files that could hold a match are read. `given` serves to suggest an id."""
    files = _shipped_files(suites)
    near = _refs(file for file in files if selects(prefix, file.prefix) or selects(file.prefix, prefix))
    if matched := [ref for ref in near if selects(prefix, ref.id)]:
        return matched
    if prefix.lower().endswith(SUFFIXES):
        raise InputError(f"there is no file `{prefix}`", "check the path.")
    ids = [ref.id for ref in given + near]
    suite_names = sorted({file.prefix.split("/")[0] for file in files})
    fix = did_you_mean(prefix, ids or suite_names) or "`lanediff list` prints the ids."
    raise InputError(f"`{prefix}` selects no case", fix)


def _unique(refs: list[CaseRef]) -> list[CaseRef]:
    """A case that is selected twice runs once, but two files may not share an id."""
    by_id: dict[str, CaseRef] = {}
    for ref in refs:
        first = by_id.setdefault(ref.id, ref)
        if first.file.path != ref.file.path:
            where = ref.file.documents()[ref.id].where
            raise InputError(f"`{ref.id}` is also a case of {first.file.shown}", "rename one of the files.", where)
    return list(by_id.values())
