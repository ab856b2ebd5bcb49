"""What a run found. Every output format is written from these records, and saved results are read back into them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeVar

from .text import joined

Item = TypeVar("Item")

INFERRED = " (inferred, since it fails just as on the toolchains recorded)"  # ends the reason of such a known failure


class Status(StrEnum):
    PASS = "pass"
    DIVERGED = "diverged"
    UNSAFE = "unsafe"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    FLAKY = "flaky"
    INVALID = "invalid"
    UNSUPPORTED = "unsupported"


FAILING = frozenset({Status.DIVERGED, Status.UNSAFE, Status.CRASHED, Status.TIMEOUT, Status.FLAKY})
UNJUDGED = frozenset({Status.INVALID, Status.UNSUPPORTED})


def largest_groups_first(items: Iterable[Item], key: Callable[[Item], str]) -> list[list[Item]]:
    """The items that share each key. They keep their order within a group, as do groups of one size."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return sorted(groups.values(), key=len, reverse=True)


def without_axes(case_id: str) -> str:
    """What the ids of all the cases of one matrix start with."""
    return case_id.partition("[")[0]


def backend_family(label: str) -> str:
    """A run with several toolchains for one backend labels each `backend@version`. This is the backend."""
    if label.startswith("pipe:"):  # a command can hold an `@`, as in `npx @scope/peer`, and has one toolchain
        return label
    return label.partition("@")[0]


@dataclass
class Word:
    """One wrong element. The values are bit patterns in hexadecimal, and the same read by the buffer's type."""

    index: int
    expected: str
    actual: str
    expected_value: str
    actual_value: str
    lane: int | None = None  # the lane that writes it last
    line: int | None = None  # of that write, counted in `Failure.source`
    where: str = ""  # the same line in the user's file, as file:line


@dataclass
class LaneMap:
    """Which lanes wrote wrong values, in a size that does not grow with the launch."""

    lanes: int
    workgroup: int
    wrong: int
    groups: dict[str, str]  # the first workgroups with a wrong lane: number -> hexadecimal mask, bit 0 is local lane 0
    density: list[int]  # wrong lanes in each of up to 256 equal slices of the launch


@dataclass
class Matrix:
    """Where the wrong words of a buffer lie, when it is laid out in rows. Its size does not grow with the buffer."""

    rows: int
    columns: int
    inferred_from: str  # the evidence for the length of a row; empty if the case states it
    wrong_rows: list[int]  # the first and the last that have a wrong word
    wrong_columns: list[int]
    cell: list[int]  # the rows and the columns that one digit of the picture stands for
    picture: list[str]  # 0 for a cell with no wrong word, 9 for one with no other, and the digits between for a share


@dataclass
class Diff:
    buffer: str
    type: str
    compared: int
    differing: int
    words: list[Word]  # the first few
    pattern: str = ""  # what the wrong lanes have in common
    lane_map: LaneMap | None = None
    matrix: Matrix | None = None


@dataclass
class Blame:
    stage: str  # emitter, front end, optimiser, assembler or hardware, driver, flags, kernel, backend
    tool: str  # with its version
    steady: bool
    evidence: dict[str, str] = field(default_factory=dict)  # each rerun, and its status


@dataclass
class Moment:
    """Something that one of the two sides of a race did."""

    side: int  # 0 for the one that came first
    actor: str
    deed: str
    quote: str  # its place and its text
    is_access: bool  # one of the two that race, and not the synchronisation between them


@dataclass
class Excerpt:
    """Consecutive lines round those that a message cites, from another file than the kernel's, or from its PTX."""

    name: str
    first: int  # the number of its first line
    text: str
    cited: list[int]


@dataclass
class Hazard:
    """A race, a stray access, an undefined value or a broken barrier in an own kernel."""

    message: str
    fix: str
    digest: str  # identifies it, wherever its lines move to
    where: str = ""  # as file:line
    lines: list[int] = field(default_factory=list)  # of `Failure.source`
    known: str = ""  # the reason that an expectation file gives for it
    moments: list[Moment] = field(default_factory=list)  # of a race, in order of time

    @property
    def located(self) -> str:
        return joined(": ", [self.where, self.message])


@dataclass
class Failure:
    """Why a result is not a pass."""

    message: str
    fix: str
    cause: str = ""  # failures with the same cause are shown as one finding
    digest: str = ""  # tells this failure from the others that the case could have
    command: str = ""
    diffs: list[Diff] = field(default_factory=list)
    blame: Blame | None = None
    source: str = ""
    lines: list[int] = field(default_factory=list)  # of `source`, to highlight
    code: str = ""  # what the backend compiled: PTX, CUDA C++ or a plug-in's own
    kind: str = ""  # a value of the reference's `FailureKind`; files from before it was saved have none
    outline: str = ""  # a looser digest, which is all that the runs of a flake have in common
    hazards: list[Hazard] = field(default_factory=list)  # if the status is `unsafe`
    besides: Result | None = None  # how an unsafe kernel ends apart from its hazards, if it ran to its end
    source_file: str = ""
    source_numbers: list[int] = field(default_factory=list)  # each line's number in that file; empty if they are 1, 2…
    excerpts: list[Excerpt] = field(default_factory=list)
    moments: list[Moment] = field(default_factory=list)  # of a race that is not among the `hazards`


class Skip(StrEnum):
    """Why some words were not compared in the usual way."""

    REPLAYED = "replayed"  # the order of atomics reaches them, and a replay of that order judged them
    ORDER = "order"  # the same, but the run gave no order to replay
    OPEN = "open"  # the backend's target allows any value
    IGNORED = "ignored"  # by `compare: none`
    UNANSWERED = "unanswered"  # nothing says what they should be


@dataclass
class Result:
    id: str
    backend: str
    status: Status
    words_compared: int = 0
    words_skipped: int = 0
    orders: int = 0  # distinct orders of atomics seen over the repeats
    seconds: float = 0.0
    telemetry: dict[str, int] = field(default_factory=dict)
    failure: Failure | None = None
    required: bool = False  # a user's own kernel, for which `unsupported` is an error
    known: str = ""  # the reason that an expectation file gives for this failure
    surprise: str = ""  # how this result contradicts an expectation file
    counts: dict[str, int] = field(default_factory=dict)  # what the case counted, over all its repeats
    skipped: dict[str, int] = field(default_factory=dict)  # `words_skipped`, by each value of `Skip`
    files: list[str] = field(default_factory=list)  # the case file, and that of an own kernel

    @property
    def suite(self) -> str:
        return without_axes(self.id).partition("/")[0]

    @property
    def message(self) -> str:
        return self.failure.message if self.failure else ""

    @property
    def cause(self) -> str:
        """What it has in common with the other results of its finding. One stale expectation is one cause."""
        if self.surprise:
            return self.surprise
        return self.failure.cause if self.failure else ""

    @property
    def hazards(self) -> list[Hazard]:
        return self.failure.hazards if self.failure else []

    @property
    def besides(self) -> Result | None:
        return self.failure.besides if self.failure else None

    @property
    def failures(self) -> list[Failure]:
        """Its own, and then that of an unsafe kernel apart from its hazards."""
        return [result.failure for result in (self, self.besides) if result and result.failure]

    @property
    def red(self) -> bool:
        """Whether it fails the run, with exit code 1."""
        if self.surprise:
            return True
        return self.status in FAILING and not self.known

    @property
    def refused(self) -> bool:
        """Whether it had to be judged and could not be, which is exit code 2."""
        if self.status is Status.UNSUPPORTED:
            return self.required
        return self.status is Status.INVALID


def _source_length(result: Result) -> int:
    return result.failure.source.count("\n") if result.failure else 0


@dataclass
class Toolchain:
    """What stood behind one backend."""

    compiler: str = ""
    version: str = ""
    device: str = ""
    uuid: str = ""
    arch: str = ""
    driver: str = ""
    flags: str = ""

    def __str__(self) -> str:
        parts = [f"{self.compiler} {self.version} {self.flags}".strip(), self.device, self.arch]
        if self.driver:
            parts.append(f"driver {self.driver}")
        return joined(", ", parts)


@dataclass
class Run:
    results: list[Result] = field(default_factory=list)
    toolchains: dict[str, Toolchain] = field(default_factory=dict)  # by backend
    complete: bool = True
    shard: list[int] = field(default_factory=lambda: [1, 1])  # this one, and how many
    selection: str = ""  # a digest of the ids selected before sharding
    fault: str = ""
    started: str = ""  # ISO 8601
    seconds: float = 0.0
    notes: list[str] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)  # for a shard, a digest of each file that it read
    merged: bool = False  # from shards, so it can be made again without running anything

    def backends(self) -> list[str]:
        """Every backend that has a toolchain or a result, once."""
        used = (result.backend for result in self.results)
        return list(dict.fromkeys([*self.toolchains, *used]))

    def idle_backends(self) -> list[str]:
        """Backends that were given cases and could judge none of them."""
        used = {result.backend for result in self.results}
        busy = {result.backend for result in self.results if result.status not in UNJUDGED}
        return sorted(used - busy)

    @property
    def exit_code(self) -> int:
        if any(result.red for result in self.results):
            return 1
        if not self.complete or not self.results or self.idle_backends():
            return 2
        if any(result.refused for result in self.results):
            return 2
        return 0

    def findings(self) -> list[list[Result]]:
        """Results that need attention, grouped by cause: the largest group first, and its simplest case first."""
        troubled = (result for result in self.results if result.red or result.refused)
        groups = largest_groups_first(troubled, key=lambda result: result.cause or result.id)
        return [sorted(group, key=_source_length) for group in groups]


@dataclass
class Finding:
    """A random program that failed. Its `result` describes the reduced program once `reduced` is set."""

    program: int  # its number in the campaign
    result: Result
    statements: int
    original_statements: int
    reduced: bool = False
    found_after: float = 0.0  # seconds into the campaign
    reduce_seconds: float = 0.0
    case_file: str = ""
    reproducer: str = ""
    case_text: str = ""
    data_files: dict[str, str] = field(default_factory=dict)  # that the case file reads: base64, by name
    generator: str = "language"
    cures: list[str] = field(default_factory=list)  # links between operations; to hide any one of them cures it
    releases: dict[str, Status] = field(default_factory=dict)  # by the assembler's version, the oldest first
    first_bad: str = ""
    first_fixed: str = ""
    repeats: int = 0  # other programs that were recognised as having its cause, and so were not saved
    known_from: str = ""  # the finding of an earlier campaign whose cause it has


@dataclass
class Campaign:
    seed: int
    programs: int = 0
    discarded: int = 0  # generated, but refused by the reference or by the backend's declared support
    discards: dict[str, int] = field(default_factory=dict)  # the same by reason, the commonest first
    findings: list[Finding] = field(default_factory=list)
    toolchains: dict[str, Toolchain] = field(default_factory=dict)
    complete: bool = True
    fault: str = ""
    started: str = ""
    seconds: float = 0.0
    write_error: str = ""  # why it stopped, if a finding could not be saved. That one has no `case_file`
    generators: dict[str, int] = field(default_factory=dict)  # how many of the programs each drew

    @property
    def exit_code(self) -> int:
        if self.write_error:
            return 2
        if self.findings:
            return 1
        if not self.complete or not self.programs:
            return 2
        return 0

    def causes(self) -> list[list[Finding]]:
        """Findings grouped by likely cause: new ones first, then the largest, each from its smallest program."""
        smallest_first = sorted(self.findings, key=lambda x: (not x.reduced, x.statements, x.program))
        groups = largest_groups_first(smallest_first, key=lambda finding: finding.result.cause)
        return sorted(groups, key=lambda group: bool(group[0].known_from))


class Fate(StrEnum):
    KILLED = "killed"
    SURVIVED = "survived"
    EQUIVALENT = "equivalent"  # it cannot change any result
    UNASSEMBLED = "unassembled"
    UNREACHED = "unreached"  # a named fault in something that no passing case uses
    UNDECIDED = "undecided"  # each case that did not pass timed out, or met a failure of the host or of lanediff


@dataclass
class Trial:
    """What became of one named fault or mechanical mutant."""

    name: str
    named: bool
    fate: Fate
    killers: list[str] = field(default_factory=list)
    tried: int = 0  # cases
    reason: str = ""  # why it is equivalent, unassembled or undecided


@dataclass
class Score:
    """`mutants` counts the faults and mutants that were killed or survived."""

    mutants: int = 0
    killed: int = 0
    trials: list[Trial] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)  # of the cases with nothing injected
    toolchains: dict[str, Toolchain] = field(default_factory=dict)
    complete: bool = True

    def trials_of(self, fate: Fate) -> list[Trial]:
        return [trial for trial in self.trials if trial.fate is fate]

    @property
    def exit_code(self) -> int:
        if self.killed < self.mutants or any(result.status is Status.UNSAFE for result in self.results):
            return 1
        if not self.complete or not self.mutants or self.trials_of(Fate.UNDECIDED):
            return 2
        if any(result.refused for result in self.results):
            return 2
        return 0
