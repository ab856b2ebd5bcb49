"""Known failures, and how a result is held against them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from lanediff.backends.spec import CUDA_BACKENDS
from lanediff.generators.casefile.fields import Context, Field
from lanediff.generators.casefile.selection import selects
from lanediff.generators.casefile.tree import read_documents, read_text
from lanediff.reports.records import FAILING, Result, Run, Status, Toolchain

from .batches import suites_folder

FORMAT = 1
SCOPES = ("backend", "arch", "version")
JUDGED = FAILING | {Status.PASS}  # an entry that expects `pass` makes an exception to a wider one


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
        return selects(self.id, result.id) and all(
            _facts(result.backend, toolchain)[key] in values for key, values in self.scope.items()
        )

    def objection(self, result: Result) -> str:
        """How a result contradicts this entry, if it does."""
        # A flake may fail on every rerun, or on none.
        accepted = {Status.FLAKY, Status.DIVERGED, Status.PASS} if self.status is Status.FLAKY else {self.status}
        if result.status not in accepted:
            what = "passes" if result.status is Status.PASS else f"is now `{result.status}`"
            return f"this case {what}, and {self.where} expects `{self.status}`"
        if self.digests and result.failure and self.status is not Status.FLAKY:
            different = result.failure.digest not in self.digests
            return f"this case is wrong in a different way than {self.where} records" * different
        return ""


def _facts(backend: str, toolchain: Toolchain) -> dict[str, str]:
    return {"backend": backend.partition("@")[0], "arch": toolchain.arch, "version": toolchain.version}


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
            if aliases := {"cuda", "auto"} & {*lists.get("backend", ())}:
                fix = f"name the backends that it stands for: [{', '.join(CUDA_BACKENDS)}]."
                raise spec["backend"].error(f"no result has the backend `{aliases.pop()}`", fix)
            status = Status(spec["status"].choice(sorted(JUDGED))) if "status" in spec else Status.DIVERGED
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


def _entry_for(result: Result, toolchain: Toolchain, expectations: Sequence[Expectation]) -> Expectation | None:
    """The one with the longest id; then the user's own, the one with most scopes, and the last."""
    covering = [x for x in reversed(expectations) if result.status in JUDGED and x.covers(result, toolchain)]
    return max(covering, key=lambda x: (len(x.id), not x.shipped, len(x.scope)), default=None)


def apply_expectations(result: Result, toolchain: Toolchain, expectations: Sequence[Expectation]) -> None:
    """Sets `known` or `surprise`."""
    if (entry := _entry_for(result, toolchain, expectations)) and entry.status is not Status.PASS:
        result.surprise = entry.objection(result)
        result.known = entry.reason if result.status in FAILING and not result.surprise else ""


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
    entries = [_written(x.id, x.scope, x.status, x.digests, x.reason) for x in kept]
    for result in run.results:
        toolchain, failure = run.toolchains[result.backend], result.failure
        entry = _entry_for(result, toolchain, kept)
        if entry.objection(result) if entry else result.status in FAILING and result.known not in vendor_bugs:
            scope = {key: [value] for key, value in _facts(result.backend, toolchain).items() if value}
            reason = _reason(result, _entry_for(result, toolchain, earlier))
            entries.append(_written(result.id, scope, result.status, [failure.digest] if failure else [], reason))
    return yaml.safe_dump({"format": FORMAT, "known": entries}, sort_keys=False, allow_unicode=True, width=120)


def _written(
    case_id: str, scope: Mapping[str, list[str]], status: Status, digests: list[str], reason: str
) -> dict[str, object]:
    lists = {**scope, "status": [str(status)], **({"digest": digests} if any(digests) else {})}
    return {"id": case_id, **{key: x[0] if len(x) == 1 else [*x] for key, x in lists.items()}, "reason": reason}


def _reason(result: Result, before: Expectation | None) -> str:
    if not result.failure:
        return "it passes, though a wider entry covers it"
    if before and before.status is not Status.PASS:
        return before.reason
    return result.known or result.failure.cause or result.failure.message.partition("\n")[0]


def _refuted(entry: Expectation, run: Run) -> bool:
    """Only an entry for one case can be, and only by a run on all that it names. A prefix may cover cases not run."""
    results = [x for x in run.results if x.id == entry.id and x.status in JUDGED]
    covered = [x for x in results if entry.covers(x, run.toolchains[x.backend])]
    tried = [_facts(x.backend, run.toolchains[x.backend]) for x in covered]
    whole = all(set(values) <= {facts[key] for facts in tried} for key, values in entry.scope.items())
    return bool(covered) and whole and all(map(entry.objection, covered))
