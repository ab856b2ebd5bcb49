"""Finds what a result that passed was never really held to: a buffer that nothing judges, or poison that slipped by."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from lanediff.backends.engine import Observation
from lanediff.generators.casefile.criteria import as_uploaded
from lanediff.reference.errors import InputError, InvalidProgram, LanediffError
from lanediff.reference.interpreter.execute import Snapshot
from lanediff.reference.launch.plan import Read, Upload
from lanediff.reference.types import Array, Type

from .compare import POISON
from .oracle import Oracle

# Wrong values to try on a `compare` function, as bits, from the bits of the right ones.
SPOILERS: tuple[Callable[[Type, Array], Array | int], ...] = (
    lambda kind, bits: ~bits,
    lambda kind, bits: POISON & kind.mask,
    lambda kind, bits: kind.mask >> 1,  # the highest signed integer, or a NaN
    lambda kind, bits: 0,
)


def blind_spots(oracle: Oracle, ending: Observation, actual: Snapshot, is_interpreted: bool) -> list[LanediffError]:
    found = list(_accepted_poison(oracle, actual))
    case = oracle.case
    if case.specification:
        return found
    for name in _unanswered(oracle):
        if _is_forgotten(oracle, ending, name):
            message = f"`{name}` has only a `count`, so it is an output, and the kernel never wrote to it"
            fix = "check the stores and the launch size. If it may stay unwritten, give it data, such as `fill: 0`."
            found.append(InvalidProgram(message, fix, case.where))
        elif _needs_a_judge(oracle, name, is_interpreted) and _is_changed_unseen(oracle, ending, actual, name):
            found.append(_unjudged(oracle, name))
    return found


def _unanswered(oracle: Oracle) -> list[str]:
    """The buffers that have no known answer, and that the case has not given up on."""
    case = oracle.case
    settled = {check.buffer for check in oracle.checks if check.origin}
    settled |= {name for name, rule in case.rules.items() if rule.ignored}
    settled |= {step.spans[0].buffer for _, step in case.subject.actions() if isinstance(step, Read) and step.is_flag}
    return [name for name in case.subject.buffers if name not in settled]


def _is_forgotten(oracle: Oracle, ending: Observation, name: str) -> bool:
    buffer = oracle.case.subject.buffers[name]
    if not buffer.blank or not len(buffer.data) or oracle.case.drawn:
        return False
    if name in ending.changed or name in ending.parts:
        return False
    return not _written(oracle, name).any()  # a store can happen to equal the poison


def _written(oracle: Oracle, name: str) -> Array:
    """For a blank buffer, as far as is known. It may be one value for all the elements."""
    written = oracle.prediction.written if oracle.prediction else {}
    return written.get(name, np.zeros(1, bool))


def _needs_a_judge(oracle: Oracle, name: str, is_interpreted: bool) -> bool:
    """On a GPU the interpreter is a judge too, of a case that has no other or of a buffer that has a rule."""
    case = oracle.case
    if case.checks_only:
        return False
    if is_interpreted or not oracle.prediction:
        return True
    if name in case.rules:
        return bool(case.rules[name].check)
    return bool(case.answers) or any(rule.check for rule in case.rules.values())


def _is_changed_unseen(oracle: Oracle, ending: Observation, actual: Snapshot, name: str) -> bool:
    """Whether the kernel changed it, and no `compare` function would notice if it had done so wrongly."""
    plan = oracle.case.subject
    buffer = plan.buffers[name]
    raw = buffer.type.raw
    is_uploaded = any(isinstance(step, Upload) and step.buffer == name for _, step in plan.actions())
    if not (is_uploaded or name in ending.changed or name in ending.parts):
        return False
    before = as_uploaded(plan, name)
    if buffer.sparse:
        if name in oracle.case.rules and oracle.case.rules[name].check:
            return False
        return any(part.data.tobytes() != before[part.elements].tobytes() for part in ending.parts.get(name, ()))
    changed = actual.buffers[name].view(raw) != before.view(raw)
    if not changed.any() or name in oracle.watched:
        return False
    if _objects_to_spoiling(oracle, actual, name, changed):
        oracle.watched.add(name)
        return False
    return True


def _unjudged(oracle: Oracle, name: str) -> InvalidProgram:
    rule = oracle.case.rules.get(name)
    if rule and rule.check:
        message = f"the kernel changed `{name}`, and its `compare` function accepts any values there"
        fix = f"have it `return` or `assert` what it finds. For scratch space, write `compare: {{{name}: none}}`."
    else:
        message = f"the kernel changed `{name}`, and nothing says what it should hold"
        fix = (
            "if it is an input, remove the store. If it is an output, give its answer in `expect` or the `model`. "
            f"For scratch space, write `compare: {{{name}: none}}`."
        )
    return InvalidProgram(message, fix, oracle.case.where)


def _accepted_poison(oracle: Oracle, actual: Snapshot) -> Iterator[LanediffError]:
    """A function may ignore unwritten elements, or insist on the poison in them. It may not take them for results."""
    for name, rule in oracle.case.rules.items():
        buffer = oracle.case.subject.buffers[name]
        if not rule.check or not buffer.blank or buffer.sparse:
            continue
        bits = actual.buffers[name].view(buffer.type.raw)
        unwritten = bits == buffer.data.view(buffer.type.raw)
        if buffer.type.size < 4:  # so narrow that a right answer is often the poison
            unwritten &= ~_written(oracle, name)
        if not unwritten.any() or _objects(oracle, actual, name, bits ^ unwritten):
            continue
        if _objects_to_spoiling(oracle, actual, name, unwritten):
            message = (
                f"{np.count_nonzero(unwritten):,} words of `{name}` were never written, from "
                f"{name}[{np.argmax(unwritten)}], and the `compare` function took their poison for results"
            )
            yield LanediffError(message, "write them, or have the function look only at the words that are written.")


def _objects_to_spoiling(oracle: Oracle, actual: Snapshot, name: str, where: Array) -> bool:
    kind = oracle.case.subject.buffers[name].type
    bits = actual.buffers[name].view(kind.raw)
    return any(_objects(oracle, actual, name, np.where(where, spoil(kind, bits), bits)) for spoil in SPOILERS)


def _objects(oracle: Oracle, actual: Snapshot, name: str, bits: Array) -> bool:
    """Whether any function would reject the result, if this buffer held these bits."""
    spoiled = bits.view(actual.buffers[name].dtype)
    try:
        with np.errstate(all="ignore"):
            return bool(oracle.objections(replace(actual, buffers={**actual.buffers, name: spoiled})))
    except InputError:  # it choked on them
        return True
