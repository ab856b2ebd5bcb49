"""Known failures, and how a result is held against them.

A result has two parts, which entries cover separately: each hazard of an own kernel, and how the case ends apart
from its hazards.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lanediff.backends.registry import COMPILER, SINGLE_GPU_BACKEND
from lanediff.diagnosis.explain import NOT_ABOUT_VALUES, SOLE_REQUIREMENT
from lanediff.generators.casefile.selection import selects
from lanediff.reference.errors import FailureKind
from lanediff.reports.records import FAILING, INFERRED, Failure, Result, Status, Toolchain, backend_family

from .expectation_files import JUDGED, Expectation, read_expectations
from .suites import suites_folder

ANY_FLAKE = {Status.FLAKY, Status.DIVERGED, Status.PASS}  # a flake may fail on every rerun, or on none
NEVER_KNOWN = (FailureKind.INTERNAL, FailureKind.HOST)  # these have tested nothing, so no entry speaks for them
UNFINISHED = (Status.CRASHED, Status.TIMEOUT)  # the kernel may not have got as far as its hazards
# NVIDIA builds one optimiser into all of these, though each may hold another release of it.
SHARE_AN_OPTIMISER = {"ptx-O3", "ptx-jit", "nvrtc"}
ASSEMBLED_AS_A_COMPILER_IS = (SINGLE_GPU_BACKEND, "nvrtc")  # some bugs show only in PTX that came from C++
STAGES_OF_THE_ASSEMBLER = ("optimiser", "assembler or hardware")


class Deciding(NamedTuple):
    """The entries that decide about one result."""

    hazards: list[Expectation]
    ending: Expectation | None

    @property
    def hazard_digests(self) -> set[str]:
        return {digest for entry in self.hazards for digest in entry.digests}


def load_expectations(paths: Sequence[Path], strict: bool) -> list[Expectation]:
    """`strict` leaves out the vendor bugs that ship with lanediff."""
    entries = [entry for path in paths for entry in read_expectations(path)]
    if not strict:
        entries += read_expectations(suites_folder() / "toolchain" / "expectations.yaml", shipped=True)
    return entries


def facts_of(backend: str, toolchain: Toolchain) -> dict[str, str]:
    return {
        "backend": backend_family(backend),
        "arch": toolchain.arch,
        "version": toolchain.version,
        "driver": toolchain.driver,
        "device": toolchain.device,
    }


def covers(entry: Expectation, case_id: str, facts: dict[str, str]) -> bool:
    return selects(entry.id, case_id) and all(facts[key] in values for key, values in entry.scope.items())


def deciding(case_id: str, facts: dict[str, str], expectations: Sequence[Expectation]) -> Deciding:
    """The longest id wins; then the user's own, the one with most scopes, and the last. Entries for hazards add up."""
    covering = [entry for entry in expectations if covers(entry, case_id, facts)]
    covering.sort(key=lambda entry: (len(entry.id), not entry.shipped, len(entry.scope)))
    hazards = []
    ending = None
    for entry in covering:
        if entry.status is Status.UNSAFE:
            hazards.append(entry)
        else:
            ending = entry
        if entry.status is Status.PASS:
            hazards = []
    return Deciding(hazards, ending)


def can_be_known(result: Result) -> bool:
    if result.failure and result.failure.kind in NEVER_KNOWN:
        return False
    return result.status in JUDGED


def ending_of(result: Result) -> Result | None:
    """The result apart from its hazards, if there is one that an entry can speak for."""
    ending = result.besides if result.status is Status.UNSAFE else result
    return ending if ending and can_be_known(ending) else None


def objection(entry: Expectation, result: Result) -> str:
    """How a result contradicts an entry, if it does."""
    if entry.status is Status.UNSAFE:
        return _hazard_objection(entry, result)
    ending = ending_of(result)
    return _ending_objection(entry, ending) if ending else ""


def _hazard_objection(entry: Expectation, result: Result) -> str:
    digests = [hazard.digest for hazard in result.hazards]
    if result.status in UNFINISHED or set(entry.digests) & set(digests):
        return ""
    if digests and not entry.digests:
        return f"{entry.where} does not say which hazard it accepts, as `digest: {digests[0]}` would"
    return f"the hazard that {entry.where} expects no longer occurs"


def _ending_objection(entry: Expectation, result: Result) -> str:
    if result.status not in (ANY_FLAKE if entry.status is Status.FLAKY else {entry.status}):
        what = "passes" if result.status is Status.PASS else f"is now `{result.status}`"
        return f"this case {what}, and {entry.where} expects `{entry.status}`"
    return _failure_objection(entry, result.failure) if result.failure else ""


def _failure_objection(entry: Expectation, failure: Failure) -> str:
    if entry.digests and not any(digest in entry.digests for digest in (failure.digest, failure.outline) if digest):
        return f"this case is wrong in a different way than {entry.where} records"
    names_the_failure = entry.reason == failure.cause and failure.cause.startswith(SOLE_REQUIREMENT)
    if entry.lost_digest and not names_the_failure:
        return f"{entry.where} has no `digest`, so it cannot tell whether this is the failure that it was written for"
    if not entry.digests and failure.diffs and failure.kind in NOT_ABOUT_VALUES:
        return f"this case has wrong values and breaks a {failure.kind}, and {entry.where} accepts one failure"
    if not entry.digests and entry.status is Status.FLAKY and failure.kind in NOT_ABOUT_VALUES:
        return f"this case breaks a {failure.kind}, and {entry.where} accepts only values that are wrong at times"
    return ""


def apply_expectations(result: Result, toolchain: Toolchain, expectations: Sequence[Expectation]) -> None:
    """Sets `known` or `surprise`."""
    if not can_be_known(result):
        return
    facts = facts_of(result.backend, toolchain)
    entries = deciding(result.id, facts, expectations)
    if result.failure and not result.hazards and not entries.ending and not entries.hazards:
        for suspect in _suspects(result.failure, facts):
            if not result.known and not result.surprise:
                _infer(result, result.failure, suspect, expectations)
        return
    surprises = [objection(entry, result) for entry in entries.hazards]
    reasons = {digest: entry.reason for entry in entries.hazards for digest in entry.digests}
    for hazard in result.hazards:
        hazard.known = reasons.get(hazard.digest, "")

    ending = ending_of(result)
    if ending and entries.ending and entries.ending.status is not Status.PASS:
        ending.surprise = objection(entries.ending, ending)
        if ending.status in FAILING and not ending.surprise:
            ending.known = entries.ending.reason
        if ending is result:
            surprises.append(ending.surprise)
        elif ending.surprise:
            surprises.append(f"apart from its hazards, {ending.surprise}")

    result.surprise = "\n".join(filter(None, surprises))
    if result.surprise:
        result.known = ""
    elif result.hazards:
        result.known = _reasons_for_all(result)


def _suspects(failure: Failure, facts: dict[str, str]) -> list[dict[str, str]]:
    """The PTX of `--compiler` goes through NVIDIA's assembler, whose bugs are recorded under other backends."""
    blame = failure.blame
    if facts["backend"] != COMPILER or not blame or blame.stage not in STAGES_OF_THE_ASSEMBLER:
        return [facts]
    version = blame.tool.rpartition(" ")[2]
    return [facts | {"backend": backend, "version": version} for backend in ASSEMBLED_AS_A_COMPILER_IS]


def _infer(result: Result, failure: Failure, facts: dict[str, str], expectations: Sequence[Expectation]) -> None:
    """Recognises a shipped bug on a toolchain that nobody has recorded, by the very same failure."""
    for entry in _recorded_elsewhere(result.id, facts, expectations):
        can_tell = bool(entry.digests) or (entry.status is Status.FLAKY and failure.kind == FailureKind.WRONG_RESULT)
        if not can_tell or objection(entry, result):
            continue
        if _is_fixed_in(entry, facts):
            result.surprise = f"this bug is back: {entry.where} records that release {entry.fixed} fixed it"
        else:
            result.known = entry.reason + INFERRED
        return


def _recorded_elsewhere(case_id: str, facts: dict[str, str], expectations: Sequence[Expectation]) -> list[Expectation]:
    """The shipped entries for this backend. Failing those, the ones for another release of its optimiser."""
    entries = [entry for entry in expectations if entry.shipped and selects(entry.id, case_id)]
    entries = [entry for entry in entries if _is_same_make(entry, facts)]
    own = [entry for entry in entries if facts["backend"] in entry.scope["backend"]]
    if own or facts["backend"] not in SHARE_AN_OPTIMISER:
        return own
    akin = []
    for entry in entries:
        backends = SHARE_AN_OPTIMISER.intersection(entry.scope["backend"])
        was_tried_here = any(covers(entry, case_id, facts | {"backend": backend}) for backend in backends)
        if backends and not was_tried_here:
            akin.append(entry)
    return akin


def _is_same_make(entry: Expectation, facts: dict[str, str]) -> bool:
    """What Mesa gets wrong excuses nobody else. A device's name starts with its maker's, and so may a driver's."""
    key = "device" if "device" in entry.scope else "driver"
    makers = {name.partition(" ")[0] for name in entry.scope.get(key, [])}
    return not makers or facts[key].partition(" ")[0] in makers


def _is_fixed_in(entry: Expectation, facts: dict[str, str]) -> bool:
    """A driver's own compiler goes by the driver's number, which says nothing of a toolkit's release."""
    if not entry.fixed or facts["version"] == facts["driver"]:
        return False
    return _numbers_of(facts["version"]) >= _numbers_of(entry.fixed)


def _numbers_of(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]+", version)]


def _reasons_for_all(result: Result) -> str:
    """Empty unless every part of an unsafe result is known."""
    reasons = [hazard.known for hazard in result.hazards]
    if result.besides and result.besides.failure:
        reasons.append(result.besides.known)
    return "; ".join(dict.fromkeys(reasons)) if all(reasons) else ""


def unmatched(expectations: Sequence[Expectation], ids: Sequence[str]) -> list[str]:
    notes = [
        f"{entry.where}: `{entry.id}` matches no case of this run"
        for entry in expectations
        if not entry.shipped and not any(selects(entry.id, case_id) for case_id in ids)
    ]
    return list(dict.fromkeys(notes))
