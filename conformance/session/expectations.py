"""Known failures, and how a result is held against them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from lanediff.backends.descriptor import Place
from lanediff.backends.registry import ALIASES, listed
from lanediff.generators.casefile.fields import Context, Field
from lanediff.generators.casefile.selection import selects
from lanediff.generators.casefile.tree import read_documents, read_text
from lanediff.reference.errors import FailureKind
from lanediff.reports.records import FAILING, Result, Run, Status, Toolchain

from .suites import suites_folder

FORMAT = 1
SCOPES = ("backend", "arch", "version")
JUDGED = FAILING | {Status.PASS}  # an entry that expects `pass` makes an exception to a wider one
ANY_FLAKE = {Status.FLAKY, Status.DIVERGED, Status.PASS}  # a flake may fail on every rerun, or on none


@dataclass(frozen=True)
class Expectation:
    id: str  # a prefix
    reason: str
    status: Status
    scope: Mapping[str, list[str]]
    digests: list[str]
    where: str = ""
    shipped: bool = False

    def covers(self, result: Result, toolchain: Toolchain) -> bool:
        if not selects(self.id, result.id):
            return False
        facts = _facts(result.backend, toolchain)
        return all(facts[key] in values for key, values in self.scope.items())

    def objection(self, result: Result) -> str:
        """How a result contradicts this entry, if it does."""
        is_flake = self.status is Status.FLAKY
        if result.status not in (ANY_FLAKE if is_flake else {self.status}):
            what = "passes" if result.status is Status.PASS else f"is now `{result.status}`"
            return f"this case {what}, and {self.where} expects `{self.status}`"
        if self.digests and result.failure and not is_flake and result.failure.digest not in self.digests:
            return f"this case is wrong in a different way than {self.where} records"
        return ""


def _facts(backend: str, toolchain: Toolchain) -> dict[str, str]:
    return {"backend": backend.partition("@")[0], "arch": toolchain.arch, "version": toolchain.version}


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
    """One for each of its ids."""
    spec = entry.mapping(["id", "reason", "status", "digest", *SCOPES], ["id", "reason"])

    def texts(key: str) -> list[str]:
        return [item.text() for item in spec[key].one_or_more()] if key in spec else []

    reason = spec["reason"].text()
    if not reason.strip():
        raise spec["reason"].error("the reason is empty", "say why this failure is accepted.")
    if aliases := [name for name in texts("backend") if name in ALIASES]:
        fix = f"name the backends that it stands for: [{', '.join(listed(Place.GPU))}]."
        raise spec["backend"].error(f"no result has the backend `{aliases[0]}`", fix)
    status = Status(spec["status"].choice(sorted(JUDGED))) if "status" in spec else Status.DIVERGED
    scope = {key: texts(key) for key in SCOPES if key in spec}
    return [Expectation(prefix, reason, status, scope, texts("digest"), entry.where, shipped) for prefix in texts("id")]


def load_expectations(paths: Sequence[Path], strict: bool) -> list[Expectation]:
    """`strict` leaves out the vendor bugs that ship with lanediff."""
    entries = [entry for path in paths for entry in read_expectations(path)]
    if not strict:
        entries += read_expectations(suites_folder() / "toolchain" / "expectations.yaml", shipped=True)
    return entries


def _can_be_known(result: Result) -> bool:
    """A bug in lanediff has tested nothing, so no entry speaks for it."""
    is_internal = result.failure is not None and result.failure.kind == FailureKind.INTERNAL
    return result.status in JUDGED and not is_internal


def _entry_for(result: Result, toolchain: Toolchain, expectations: Sequence[Expectation]) -> Expectation | None:
    """The one with the longest id; then the user's own, the one with most scopes, and the last."""
    if not _can_be_known(result):
        return None
    covering = [entry for entry in reversed(expectations) if entry.covers(result, toolchain)]
    return max(covering, key=lambda entry: (len(entry.id), not entry.shipped, len(entry.scope)), default=None)


def apply_expectations(result: Result, toolchain: Toolchain, expectations: Sequence[Expectation]) -> None:
    """Sets `known` or `surprise`."""
    entry = _entry_for(result, toolchain, expectations)
    if not entry or entry.status is Status.PASS:
        return
    result.surprise = entry.objection(result)
    if result.status in FAILING and not result.surprise:
        result.known = entry.reason


def unmatched(expectations: Sequence[Expectation], ids: Sequence[str]) -> list[str]:
    return [
        f"{entry.where}: `{entry.id}` matches no case of this run"
        for entry in expectations
        if not entry.shipped and not any(selects(entry.id, case_id) for case_id in ids)
    ]


def to_expectations(run: Run, earlier: Sequence[Expectation] = ()) -> str:
    """The earlier entries that the run does not refute, then those that it still needs in order to pass."""
    kept = [entry for entry in earlier if not _refuted(entry, run)]
    vendor_bugs = {entry.reason for entry in load_expectations([], strict=False)}
    added = []
    for result in filter(_can_be_known, run.results):
        toolchain = run.toolchains[result.backend]
        if entry := _entry_for(result, toolchain, kept):
            needs_entry = bool(entry.objection(result))
        else:
            needs_entry = result.status in FAILING and result.known not in vendor_bugs
        if needs_entry:
            added.append(_entry_of(result, toolchain, _entry_for(result, toolchain, earlier)))
    document = {"format": FORMAT, "known": [_written(entry) for entry in kept + added]}
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=120)


def _entry_of(result: Result, toolchain: Toolchain, before: Expectation | None) -> Expectation:
    scope = {key: [value] for key, value in _facts(result.backend, toolchain).items() if value}
    digests = [result.failure.digest] if result.failure else []
    return Expectation(result.id, _reason(result, before), result.status, scope, digests)


def _written(entry: Expectation) -> dict[str, object]:
    lists = {**entry.scope, "status": [str(entry.status)]}
    if any(entry.digests):
        lists["digest"] = entry.digests
    values = {key: items[0] if len(items) == 1 else list(items) for key, items in lists.items()}
    return {"id": entry.id, **values, "reason": entry.reason}


def _reason(result: Result, before: Expectation | None) -> str:
    if not result.failure:
        return "it passes, though a wider entry covers it"
    if before and before.status is not Status.PASS:
        return before.reason
    return result.known or result.failure.cause or result.failure.message.partition("\n")[0]


def _refuted(entry: Expectation, run: Run) -> bool:
    """Only an entry for one case can be, and only by a run on all that it names. A prefix may cover cases not run."""
    results = [result for result in run.results if result.id == entry.id and _can_be_known(result)]
    covered = [result for result in results if entry.covers(result, run.toolchains[result.backend])]
    tried = [_facts(result.backend, run.toolchains[result.backend]) for result in covered]
    tried_all = all(set(values) <= {facts[key] for facts in tried} for key, values in entry.scope.items())
    return bool(covered) and tried_all and all(map(entry.objection, covered))
