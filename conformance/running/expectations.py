"""Known failures, and how a result is held against them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from lanediff.generators.casefile.fields import Context, Field
from lanediff.generators.casefile.selection import selects
from lanediff.generators.casefile.tree import read_documents, read_text
from lanediff.reports.records import FAILING, Result, Run, Status, Toolchain

from .batches import suites_folder

FORMAT = 1
SCOPES = ("backend", "arch", "version")


@dataclass(frozen=True)
class Expectation:
    id: str  # a prefix
    reason: str
    status: Status
    scope: Mapping[str, list[str]]
    digests: list[str]
    where: str
    shipped: bool = False

    def covers(self, result: Result, toolchain: Toolchain) -> bool:
        facts = {"backend": result.backend.partition("@")[0], "arch": toolchain.arch, "version": toolchain.version}
        return selects(self.id, result.id) and all(facts[key] in values for key, values in self.scope.items())


def read_expectations(path: Path, shipped: bool = False) -> list[Expectation]:
    shown, entries = f"cases/toolchain/{path.name}" if shipped else str(path), []
    for tree in read_documents(read_text(path, shown), shown):
        document = Field(tree, Context(shown, path.parent, templated=False), "an expectation file").mapping(
            ["format", "known"], ["known"]
        )
        if "format" in document:
            document["format"].choice([str(FORMAT)])
        for entry in document["known"].items():
            spec = entry.mapping(["id", "reason", "status", "digest", *SCOPES], ["id", "reason"])
            if not spec["reason"].text().strip():
                raise spec["reason"].error("the reason is empty", "say why this failure is accepted.")
            lists = {
                key: [x.text() for x in spec[key].one_or_more()] for key in ("id", "digest", *SCOPES) if key in spec
            }
            status = Status(spec["status"].choice(sorted(FAILING))) if "status" in spec else Status.DIVERGED
            scope = {key: lists[key] for key in SCOPES if key in lists}
            entries += [
                Expectation(x, spec["reason"].text(), status, scope, lists.get("digest", []), entry.where, shipped)
                for x in lists["id"]
            ]
    return entries


def load_expectations(paths: Sequence[Path], strict: bool) -> list[Expectation]:
    """`strict` leaves out the vendor bugs that ship with lanediff."""
    own = [entry for path in paths for entry in read_expectations(path)]
    return own if strict else own + read_expectations(suites_folder() / "toolchain" / "expectations.yaml", shipped=True)


def hold(result: Result, toolchain: Toolchain, expectations: Sequence[Expectation]) -> None:
    """Sets `known` or `surprise`, by the entry with the longest id."""
    entry = max((x for x in expectations if x.covers(result, toolchain)), key=lambda x: len(x.id), default=None)
    if not entry or result.status in (Status.INVALID, Status.UNSUPPORTED):
        return
    digest = result.failure.digest if result.failure else ""
    # A flake may fail on every rerun, or on none.
    accepted = {Status.FLAKY, Status.DIVERGED, Status.PASS} if entry.status is Status.FLAKY else {entry.status}
    if result.status not in accepted:
        what = "passes" if result.status is Status.PASS else f"is now `{result.status}`"
        result.surprise = f"this case {what}, and {entry.where} expects `{entry.status}`"
    elif entry.digests and entry.status is not Status.FLAKY and digest not in entry.digests:
        result.surprise = f"this case is wrong in a different way than {entry.where} records"
    elif result.status in FAILING:
        result.known = entry.reason


def unmatched(expectations: Sequence[Expectation], ids: Sequence[str]) -> list[str]:
    return [
        f"{entry.where}: `{entry.id}` matches no case of this run"
        for entry in expectations
        if not entry.shipped and not any(selects(entry.id, case_id) for case_id in ids)
    ]


def to_expectations(run: Run, kept: Iterable[Expectation] = ()) -> str:
    """An entry for each failure of the run, after those of `kept` that the run says nothing about."""
    entries: list[dict[str, object]] = [
        {
            "id": x.id,
            **x.scope,
            "status": str(x.status),
            **({"digest": x.digests} if x.digests else {}),
            "reason": x.reason,
        }
        for x in kept
        if not x.shipped and not _replaced(x, run)
    ]
    for result in run.results:
        if result.status in FAILING and result.failure:
            toolchain = run.toolchains[result.backend]
            facts = {"backend": result.backend.partition("@")[0], "arch": toolchain.arch, "version": toolchain.version}
            facts |= {"status": str(result.status), "digest": result.failure.digest}
            reason = result.known or result.failure.cause or result.failure.message.partition("\n")[0]
            entries.append({"id": result.id, **{key: value for key, value in facts.items() if value}, "reason": reason})
    return yaml.safe_dump({"format": FORMAT, "known": entries}, sort_keys=False, allow_unicode=True, width=120)


def _replaced(entry: Expectation, run: Run) -> bool:
    covered = [result for result in run.results if entry.covers(result, run.toolchains[result.backend])]
    contradicted = any(result.surprise for result in covered)
    exact = any(result.id == entry.id and result.status in FAILING for result in covered)
    return contradicted or (
        exact and len(entry.scope) == len(SCOPES) and all(len(x) == 1 for x in entry.scope.values())
    )
