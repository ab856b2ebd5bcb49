"""Turns a mismatch into the record that people read: the first wrong words, who wrote them, and their pattern."""

from __future__ import annotations

import numpy as np

from lanediff.oracle.compare import Mismatch
from lanediff.oracle.oracle import Oracle
from lanediff.reference.interpreter.oracle import Prediction, last_writers
from lanediff.reference.language.nodes import Atomic, Kernel
from lanediff.reference.types import Array
from lanediff.reports.records import Diff, LaneMap, Word

from .patterns import Evidence, recognise

WORDS_SHOWN = 8
GROUPS_MAPPED = 16
DENSITY_SLICES = 256


def first_words(mismatch: Mismatch) -> Diff:
    check, wrong = mismatch.check, mismatch.wrong
    kind, index = check.type, wrong + check.start
    words = [
        Word(int(at), kind.hexadecimal(wanted), kind.hexadecimal(got), kind.show(wanted), kind.show(got))
        for at, wanted, got in zip(
            index[:WORDS_SHOWN],
            mismatch.expected[wrong[:WORDS_SHOWN]].view(kind.raw).tolist(),
            mismatch.actual[wrong[:WORDS_SHOWN]].view(kind.raw).tolist(),
            strict=True,
        )
    ]
    compared = len(check.expected) - (0 if check.skip is None else int(np.count_nonzero(check.skip)))
    return Diff(check.buffer, str(kind), compared, len(wrong), words)


def describe_mismatch(oracle: Oracle, prediction: Prediction | None, mismatch: Mismatch) -> tuple[Diff, str]:
    """Also gives the advice that its pattern suggests."""
    check, wrong, case, diff = mismatch.check, mismatch.wrong, oracle.case, first_words(mismatch)
    kind, index = check.type, wrong + check.start
    if check.rule.unordered:
        diff.pattern = "both sides are shown sorted"
        return diff, "a value is missing or repeated"
    launch, atomic = case.subject.launches[0], False
    lanes = all_lanes = index  # with no program to say who wrote what, element i is taken for lane i
    if case.specification and prediction:
        writers = last_writers(case.specification, prediction, check.buffer)
        lanes, all_lanes = writers.lanes[index], writers.lanes[writers.lanes >= 0]
        for word in diff.words:
            if writers.lanes[word.index] >= 0:
                launch, word.line = writers.places[writers.sites[word.index]]
                assert isinstance(launch.kernel, Kernel)
                word.lane, word.where = int(writers.lanes[word.index]), launch.kernel.source.where(word.line)
                atomic = any(
                    isinstance(x, Atomic) and launch.buffers.get(x.buffer) == check.buffer for x in launch.kernel.nodes
                )
    initial = case.subject.buffers[check.buffer].data[index]
    size = launch.kernel.group_size
    diff.pattern, advice = recognise(
        Evidence(kind, mismatch.expected[wrong], mismatch.actual[wrong], initial, lanes, all_lanes, size, atomic)
    )
    if case.specification and len(culprits := np.unique(lanes[(lanes >= 0) & (lanes < launch.lanes)])):
        diff.lane_map = _lane_map(culprits.astype(np.int64), launch.lanes, size)
    return diff, advice


def _lane_map(wrong: Array, lanes: int, size: int) -> LaneMap:
    groups = {
        str(group): hex(sum(1 << local for local in (wrong[wrong // size == group] % size).tolist()))
        for group in np.unique(wrong // size)[:GROUPS_MAPPED]
    }
    slices = min(DENSITY_SLICES, lanes)
    return LaneMap(lanes, size, len(wrong), groups, np.bincount(wrong * slices // lanes, minlength=slices).tolist())
