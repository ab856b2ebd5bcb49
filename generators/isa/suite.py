"""The cases of the `isa` suite: every listed form of one opcode and its types, in one kernel."""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from lanediff.reference.ptx.isa.meanings import Collective, Computation, Meaning, MemoryOperation
from lanediff.reference.ptx.isa.table import meaning_of
from lanediff.reference.ptx.syntax.nodes import width
from lanediff.reference.types import Array

from .kernel import WORKGROUP, KernelWriter
from .operands import is_left_open
from .shapes import FULL_MASK, add_use, has_shape, operands_of
from .verdict import objection

# A kernel with few forms spends what it saves on more lanes, or on more literals.
RESULTS_IN_A_KERNEL = 1 << 18
LANES = range(1280, 8192)
LANES_OF_A_TRANSFER = 256  # its operands do not interact
LITERALS_IN_A_KERNEL = 120
LEAST_LITERALS = 2  # for each form


def writer_for(meanings: Sequence[Meaning], lanes: int) -> KernelWriter:
    if any(isinstance(meaning, MemoryOperation) for meaning in meanings):
        return KernelWriter(lanes, 64)
    return KernelWriter(lanes, max(width(kind) for x in meanings for kind in (*x.sources, *x.results)))


def from_registers(forms: Sequence[str]) -> KernelWriter:
    meanings = _runnable(forms)
    uses = [(form, immediates) for form, meaning in meanings.items() for immediates in _immediates(meaning)]
    lanes = min(max(RESULTS_IN_A_KERNEL // len(uses), LANES.start), LANES.stop) // WORKGROUP * WORKGROUP
    if all(isinstance(meaning, MemoryOperation) and not meaning.update for meaning in meanings.values()):
        lanes = LANES_OF_A_TRANSFER
    writer = writer_for(list(meanings.values()), lanes)
    for form, immediates in uses:
        _add(writer, form, operands_of(meanings[form], lanes), immediates)
    return writer


def from_literals(forms: Sequence[str]) -> KernelWriter:
    """By turns, all the operands are literals, which an assembler can fold, or one is, which it can specialise."""
    meanings = _runnable(forms)
    writer = writer_for(list(meanings.values()), WORKGROUP)
    for form, meaning in meanings.items():
        if not meaning.sources:
            continue
        table = operands_of(meaning, LANES.start)
        start = zlib.crc32(form.encode())
        for turn in range(max(LITERALS_IN_A_KERNEL // len(meanings), LEAST_LITERALS)):
            lane = (start + turn) % LANES.start
            places = range(len(meaning.sources))
            if turn % 2:
                only = (start + turn // 2) % len(places)
                places = range(only, only + 1)
            literals = {place: int(table[place][lane]) for place in places}
            literals |= _required_literals(meaning, start + turn)
            operands = [column[:WORKGROUP] for column in table]
            _add(writer, form, _kept_specified(meaning, operands, literals, [x[lane] for x in table]), literals)
    return writer


def _runnable(forms: Sequence[str]) -> dict[str, Meaning]:
    return {form: meaning_of(form) for form in forms if has_shape(meaning_of(form))}


def _immediates(meaning: Meaning) -> Iterator[dict[int, int]]:
    """Every choice of the operands that cannot be registers."""
    ranges = meaning.immediates if isinstance(meaning, Computation) else {}
    for values in itertools.product(*ranges.values()):
        yield dict(zip(ranges, values, strict=True))


def _required_literals(meaning: Meaning, turn: int) -> dict[int, int]:
    if isinstance(meaning, Collective):
        return {len(meaning.sources) - 1: FULL_MASK}  # the only mask that holds every lane
    choices = list(_immediates(meaning))
    return choices[turn % len(choices)]


def _with_literals(operands: Sequence[Array], literals: Mapping[int, int]) -> list[Array]:
    return [np.full_like(x, literals[place]) if place in literals else x for place, x in enumerate(operands)]


def _kept_specified(
    meaning: Meaning, operands: list[Array], literals: Mapping[int, int], good_lane: Sequence[np.uint64]
) -> list[Array]:
    """Beside a literal from another lane, a lane's operands may have no result. It then takes all of that lane's."""
    is_open = is_left_open(meaning, _with_literals(operands, literals))
    return [np.where(is_open, good, column) for good, column in zip(good_lane, operands, strict=True)]


def _add(writer: KernelWriter, form: str, operands: Sequence[Array], literals: Mapping[int, int]) -> None:
    add_use(writer, form, meaning_of(form), _with_literals(operands, literals), literals)


def check(writer: KernelWriter, offered: Mapping[str, object]) -> str | None:
    """Judges the kernel's results, as a case's `compare` function does."""
    expected, actual = (np.asarray(offered[side]).reshape(-1, writer.lanes) for side in ("expected", "actual"))
    return objection(writer.uses, expected, actual)
