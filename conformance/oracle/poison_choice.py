"""Chooses the poison of blank buffers so that a store which is skipped cannot pass for one that was made."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lanediff.reference.launch.plan import Buffer
from lanediff.reference.launch.sparse import Part
from lanediff.reference.types import Array

from .compare import POISON, Check, compare
from .oracle import Oracle


def unmistakable_poison(oracle: Oracle) -> dict[str, Buffer]:
    """Where the poison would pass for the right answer, its complement is used. Gives the buffers that change."""
    blank = {name: buffer for name, buffer in oracle.case.subject.buffers.items() if buffer.blank}
    if not blank:
        return {}
    copies: dict[str, Array] = {}
    flipped: dict[str, list[Part]] = {}  # views of the copies
    for check in oracle.checks:
        buffer = blank.get(check.buffer)
        if not buffer or (buffer.sparse and not check.origin):
            continue
        passing = _poison_passes(oracle, check, buffer.data)
        if not passing.any():
            continue
        if check.buffer not in copies:
            copies[check.buffer] = buffer.copy_of_data()
        part = Part(check.start, copies[check.buffer][check.elements])
        where: Array | slice = passing
        if check.rule.unordered:  # the answer may land anywhere
            part = Part(0, copies[check.buffer])
            where = slice(None)
        part.data.view(buffer.type.raw)[where] = ~POISON & buffer.type.mask
        flipped.setdefault(check.buffer, []).append(part)
    return {name: blank[name].overwritten(parts) for name, parts in flipped.items()}


def _poison_passes(oracle: Oracle, check: Check, contents: Array) -> Array:
    """Among the elements of a check, those that must be written, and that would pass if they were not."""
    written = oracle.prediction.written.get(check.buffer) if oracle.prediction else None
    passing = np.ones(len(check.expected), bool) if written is None else written[check.elements].copy()
    if check.origin and oracle.self_referential:
        # The kernel may have skipped a store. An answer that spells out the poison says that it should.
        is_a_byte = check.type.size == 1  # which often equals the poison by chance
        passing |= is_a_byte or check.expected.view(check.type.raw) != POISON & check.type.mask
    in_place = replace(check, skip=None, rule=replace(check.rule, unordered=0))
    if mismatch := compare(in_place, contents[check.elements]):
        passing[mismatch.wrong] = False
    return passing


def would_show_old_poison(oracle: Oracle, flipped: Mapping[str, Buffer]) -> bool:
    case = oracle.case
    if case.subject.spans() or oracle.parts or any(rule.unordered for rule in case.rules.values()):
        return True
    if not oracle.prediction or not oracle.self_referential:
        return False
    buffers = case.subject.buffers
    for name, written in oracle.prediction.written.items():
        if name in flipped and flipped[name].data[~written].tobytes() != buffers[name].data[~written].tobytes():
            return True  # the kernel skips a store that an answer asks for
    return False
