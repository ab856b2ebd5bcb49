"""Turns a mismatch into the record that people read: the first wrong words, who wrote them, and their pattern."""

from __future__ import annotations

import numpy as np

from lanediff.generators.casefile.case import Case
from lanediff.oracle.compare import Mismatch
from lanediff.reference.interpreter.oracle import Prediction, last_writers
from lanediff.reference.language.nodes import Atomic, Kernel
from lanediff.reference.launch.authors import NO_WRITER, Authors, Site
from lanediff.reference.launch.plan import Launch
from lanediff.reference.types import Array
from lanediff.reports.records import Diff, LaneMap, Word

from .matrices import matrix_of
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


def describe_mismatch(
    case: Case, prediction: Prediction | None, mismatch: Mismatch, own_authors: Authors | None = None
) -> tuple[Diff, str]:
    """Also gives the advice that its pattern suggests. `own_authors` are those of an own kernel, if it has any."""
    check = mismatch.check
    diff = first_words(mismatch)
    if check.rule.unordered:
        diff.pattern = "both sides are shown sorted"
        return diff, "a value is missing or repeated"

    index = mismatch.wrong + check.start
    buffer = case.subject.buffers[check.buffer]
    evidence = Evidence(
        type=check.type,
        expected=mismatch.expected[mismatch.wrong],
        actual=mismatch.actual[mismatch.wrong],
        initial=buffer.data[index],
        started_blank=buffer.blank,
    )
    authors = own_authors
    if case.specification and prediction:
        specified = last_writers(case.specification, prediction, check.buffer)
        evidence.stray = bool((specified.lanes[index] == NO_WRITER).all())
        evidence.atomic = any(_has_atomics_on(launch, check.buffer) for launch in case.specification.launches)
        if not case.subject.is_own:
            authors = specified
    if authors and (site := _name_writers(diff, authors)):
        evidence.lanes = authors.lanes[index]
        evidence.all_lanes = authors.lanes[authors.lanes != NO_WRITER]
        evidence.group_size = site.group_size
        diff.lane_map = _lane_map(evidence.lanes, site)
    diff.pattern, advice = recognise(evidence)
    for word in diff.words:
        word.index -= buffer.lead_elements
    diff.matrix = matrix_of(case, check.buffer, index - buffer.lead_elements)
    return diff, advice


def _name_writers(diff: Diff, authors: Authors) -> Site | None:
    """Gives each word the lane and line that wrote it last. Returns the site of the last that has one."""
    last = None
    for word in diff.words:
        if site := authors.site_of(word.index):
            word.lane = int(authors.lanes[word.index])
            word.line = site.line or None
            word.where = site.where
            last = site
    return last


def _has_atomics_on(launch: Launch, buffer: str) -> bool:
    assert isinstance(launch.kernel, Kernel)
    return any(launch.buffers.get(atomic.buffer) == buffer for atomic in launch.kernel.of_type(Atomic))


def _lane_map(lanes: Array, site: Site) -> LaneMap:
    size = site.group_size
    total = site.groups * size
    wrong = np.unique(lanes[(lanes >= 0) & (lanes < total)]).astype(np.int64)
    group, local = np.divmod(wrong, size)
    masks = {}
    for number in np.unique(group)[:GROUPS_MAPPED]:
        masks[str(number)] = hex(sum(1 << lane for lane in local[group == number].tolist()))
    slices = min(DENSITY_SLICES, total)
    density = np.bincount(wrong * slices // total, minlength=slices).tolist()
    return LaneMap(total, size, len(wrong), masks, density)
