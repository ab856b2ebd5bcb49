"""Turns a mismatch into the record that people read: the first wrong words, who wrote them, and their pattern."""

from __future__ import annotations

import numpy as np

from lanediff.generators.casefile.case import Case
from lanediff.oracle.compare import Mismatch
from lanediff.reference.interpreter.oracle import Prediction, Writers, last_writers
from lanediff.reference.language.nodes import Atomic, Kernel
from lanediff.reference.launch.plan import Launch
from lanediff.reference.types import Array
from lanediff.reports.records import Diff, LaneMap, Word

from .patterns import Evidence, recognise

WORDS_SHOWN = 8
GROUPS_MAPPED = 16
DENSITY_SLICES = 256


def first_words(mismatch: Mismatch) -> Diff:
    check = mismatch.check
    kind = check.type
    words = []
    for position in mismatch.wrong[:WORDS_SHOWN].tolist():
        wanted = int(mismatch.expected.view(kind.raw)[position])
        got = int(mismatch.actual.view(kind.raw)[position])
        index = check.start + position
        words.append(Word(index, kind.hexadecimal(wanted), kind.hexadecimal(got), kind.show(wanted), kind.show(got)))
    skipped = 0 if check.skip is None else int(np.count_nonzero(check.skip))
    return Diff(check.buffer, str(kind), len(check.expected) - skipped, len(mismatch.wrong), words)


def describe_mismatch(case: Case, prediction: Prediction | None, mismatch: Mismatch) -> tuple[Diff, str]:
    """Also gives the advice that its pattern suggests."""
    check = mismatch.check
    diff = first_words(mismatch)
    if check.rule.unordered:
        diff.pattern = "both sides are shown sorted"
        return diff, "a value is missing or repeated"

    index = mismatch.wrong + check.start
    launch = case.subject.launches[0]
    evidence = Evidence(
        type=check.type,
        expected=mismatch.expected[mismatch.wrong],
        actual=mismatch.actual[mismatch.wrong],
        initial=case.subject.buffers[check.buffer].data[index],
        lanes=index,  # with no program to say who wrote what, element i is taken for lane i
        all_lanes=index,
        group_size=launch.kernel.group_size,
    )
    if case.specification and prediction:
        writers = last_writers(case.specification, prediction, check.buffer)
        if writing := _name_writers(diff, writers):
            launch = writing
            evidence.atomic = _has_atomics_on(launch, check.buffer)
        evidence.lanes = writers.lanes[index]
        evidence.all_lanes = writers.lanes[writers.lanes >= 0]
        evidence.group_size = launch.kernel.group_size
        diff.lane_map = _lane_map(evidence.lanes, launch)
    diff.pattern, advice = recognise(evidence)
    return diff, advice


def _name_writers(diff: Diff, writers: Writers) -> Launch | None:
    """Gives each word the lane and line that should have written it. Returns the launch of the last that has one."""
    launch = None
    for word in diff.words:
        if writers.lanes[word.index] >= 0:
            launch, word.line = writers.places[writers.sites[word.index]]
            word.lane = int(writers.lanes[word.index])
            word.where = launch.kernel.source.where(word.line)
    return launch


def _has_atomics_on(launch: Launch, buffer: str) -> bool:
    assert isinstance(launch.kernel, Kernel)
    return any(launch.buffers.get(atomic.buffer) == buffer for atomic in launch.kernel.of_type(Atomic))


def _lane_map(lanes: Array, launch: Launch) -> LaneMap | None:
    wrong = np.unique(lanes[(lanes >= 0) & (lanes < launch.lanes)]).astype(np.int64)
    if not len(wrong):
        return None
    size = launch.kernel.group_size
    group, local = np.divmod(wrong, size)
    masks = {}
    for number in np.unique(group)[:GROUPS_MAPPED]:
        masks[str(number)] = hex(sum(1 << lane for lane in local[group == number].tolist()))
    slices = min(DENSITY_SLICES, launch.lanes)
    density = np.bincount(wrong * slices // launch.lanes, minlength=slices).tolist()
    return LaneMap(launch.lanes, size, len(wrong), masks, density)
