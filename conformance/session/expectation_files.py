"""Reads and writes the entries of an expectation file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from lanediff.backends.descriptor import Place
from lanediff.backends.registry import ALIASES, listed
from lanediff.generators.casefile.fields import Context, Field, Section
from lanediff.generators.casefile.tree import read_documents, read_text
from lanediff.reports.records import FAILING, Status

FORMAT = 1
SCOPES = ("backend", "arch", "version", "driver", "device")
KEYS = ("id", "reason", "status", "digest", *SCOPES)
SHIPPED_KEYS = (*KEYS, "fixed")
JUDGED = FAILING | {Status.PASS}  # an entry that expects `pass` makes an exception to a wider one
ANY_DIGEST = "any"
PINNED = (Status.DIVERGED, Status.CRASHED, Status.TIMEOUT)


@dataclass(frozen=True)
class Expectation:
    id: str  # a prefix
    reason: str
    status: Status
    scope: Mapping[str, list[str]]
    digests: list[str]  # an entry for a hazard has at most one
    where: str = ""
    shipped: bool = False
    # It has the form that `--write-expectations` gives the entry for one failure, but has no digest to tell which.
    lost_digest: bool = False
    fixed: str = ""  # of a shipped bug, the first release of the compiler that was seen without it


def read_expectations(path: Path, shipped: bool = False) -> list[Expectation]:
    shown = f"cases/toolchain/{path.name}" if shipped else str(path)
    entries = []
    for tree in read_documents(read_text(path, shown), shown):
        file = Field(tree, Context(shown, path.parent, templated=False), "an expectation file")
        document = file.mapping(["format", "known"], ["known"])
        if "format" in document:
            document["format"].choice([str(FORMAT)])
        for entry in document["known"].items():
            entries += _read_entry(entry, shipped)
    return entries


def _read_entry(entry: Field, shipped: bool) -> list[Expectation]:
    """One for each of its ids, and for each of its hazards."""
    spec = entry.mapping(SHIPPED_KEYS if shipped else KEYS, ["id", "reason"])

    def texts(key: str) -> list[str]:
        return [item.text() for item in spec.one_or_more(key)]

    reason = spec["reason"].text()
    if not reason.strip():
        raise spec["reason"].error("the reason is empty", "say why this failure is accepted.")
    if aliases := [name for name in texts("backend") if name in ALIASES]:
        fix = f"name the backends that it stands for: [{', '.join(listed(Place.GPU))}]."
        raise spec["backend"].error(f"no result has the backend `{aliases[0]}`", fix)
    if "digest" in spec and not texts("digest"):
        raise spec["digest"].error("the list of digests is empty", "write the failure's digest, or `any`.")
    status = Status(spec["status"].choice(sorted(JUDGED))) if "status" in spec else Status.DIVERGED
    scope = {key: texts(key) for key in SCOPES if key in spec}
    digests = [digest for digest in texts("digest") if digest != ANY_DIGEST]
    lost_digest = status in PINNED and _is_written_without_digest(spec)
    common = Expectation("", reason, status, scope, digests, entry.where, shipped, lost_digest)
    if "fixed" in spec:
        common = replace(common, fixed=spec["fixed"].text())
    variants = [common]
    if status is Status.UNSAFE and digests:
        variants = [replace(common, digests=[digest]) for digest in digests]
    return [replace(variant, id=prefix) for prefix in texts("id") for variant in variants]


def _is_written_without_digest(spec: Section) -> bool:
    has_the_keys = {"backend", "status"} <= spec.keys() and "digest" not in spec
    return has_the_keys and not any(field.is_list for field in spec.values())


def to_yaml(entries: Sequence[Expectation]) -> str:
    document = {"format": FORMAT, "known": [_written(entry) for entry in entries]}
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=120)


def _written(entry: Expectation) -> dict[str, object]:
    lists = {**entry.scope, "status": [str(entry.status)]}
    if entry.digests:
        lists["digest"] = entry.digests
    elif _would_seem_to_have_lost_its_digest(entry):
        lists["digest"] = [ANY_DIGEST]
    values = {key: items[0] if len(items) == 1 else list(items) for key, items in lists.items()}
    return {"id": entry.id, **values, "reason": entry.reason}


def _would_seem_to_have_lost_its_digest(entry: Expectation) -> bool:
    has_one_scope = "backend" in entry.scope and all(len(values) == 1 for values in entry.scope.values())
    return has_one_scope and entry.status in PINNED and not entry.lost_digest
