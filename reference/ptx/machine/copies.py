"""Runs the asynchronous copies. The data moves at once; the checks hold it to be in flight until it is waited for."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lanediff.reference.launch.tensor_map import TENSOR_MAP_BYTES, TensorLayout, decode_tensor_map
from lanediff.reference.ptx.isa.copies import WHOLE_SOURCE, AsyncCopy, AsyncStore, BulkCopy
from lanediff.reference.ptx.isa.forms import Unknown, dtype
from lanediff.reference.ptx.isa.meanings import MemoryOperation
from lanediff.reference.ptx.isa.memory import update_for
from lanediff.reference.ptx.isa.spaces import RANK_MASK, RANK_SHIFT
from lanediff.reference.ptx.syntax.nodes import Immediate, Name, width
from lanediff.reference.types import Array

from . import taint
from .access import Access
from .addressing import Addressing
from .atomics import apply_update
from .events import Halt, Place
from .mbarriers import deliver, numbers_at
from .operands import bind
from .program import Program
from .registers import pick
from .state import Frame, Machine, Step
from .statement import Statement
from .taint import Tainted
from .tensors import CHUNK, Box, box_at, filler, rounded_for_loading
from .transfers import load, stacked, store

WORD = 4
MAP_ALIGNMENT = 64
TENSOR_ALIGNMENT = 128  # of a box in shared memory


def async_copy_step(statement: Statement, meaning: AsyncCopy, program: Program) -> Step:
    match statement.code.operands[2:]:
        case [Immediate(value=4 | 8 | 16 as size), *rest]:
            is_switched = any(isinstance(x, Name) and program.widths.get(x.name) == 1 for x in rest)
        case _:
            raise Unknown
    sources = ["u32", "pred"] if is_switched else meaning.sources
    _, [_, read_amount], addresses = bind(statement, program.widths, sources)
    target, source = (Addressing(statement.code, *x, program) for x in zip(meaning.through, addresses, strict=True))

    def step(frame: Frame) -> None:
        amounts = frame.defined(read_amount(frame), "a size", statement.code)
        amounts = np.where(amounts, 0, size) if is_switched else np.where(amounts == WHOLE_SOURCE, size, amounts)
        if amounts.min() == amounts.max() == size:
            rows, stain = load(frame.machine, source.accesses(frame, size), (len(amounts), size // WORD), WORD)
        else:
            rows, stain = _partly_read(frame, source, amounts, size)
        store(frame.machine, target.accesses(frame, size), rows, stain)

    return step


def _partly_read(frame: Frame, source: Addressing, amounts: Array, size: int) -> Tainted:
    """The first bytes of each lane's source, and then zeros."""
    machine = frame.machine
    if amounts.max() > size:
        place = Place(f"{machine.tile.name(frame.lanes[amounts.argmax()])} reads {amounts.max()}", source.code)
        machine.breach(f"a copy of {size} bytes is told to read more", f"keep its source size up to {size}.", place)
    unit = math.gcd(size, int(np.bitwise_or.reduce(amounts)))
    element = min(unit, WORD)
    position, part = np.nonzero(np.arange(size // unit) * unit < amounts[:, None])
    rows = np.zeros((len(amounts), size // unit, unit // element), f"u{element}")
    stains = np.zeros(rows.shape, np.uint16)
    if len(position):
        addresses, flags = source.addresses(frame)
        accesses = source.at(
            machine, frame.lanes[position], addresses[position] + part * unit, unit, pick(flags, position)
        )
        rows[position, part], stain = load(machine, accesses, (len(position), unit // element), element)
        stains[position, part] = taint.or_clean(stain)
    return rows.reshape(len(rows), -1), taint.present(stains.reshape(len(rows), -1))


def async_store_step(statement: Statement, meaning: AsyncStore, program: Program) -> Step:
    _, readers, addresses = bind(statement, program.widths)
    target, signal = (Addressing(statement.code, *x, program) for x in zip(meaning.through, addresses, strict=True))
    operation = target.operation

    def step(frame: Frame) -> None:
        machine = frame.machine
        rows, stain = stacked(frame, [read(frame) for read in readers], width(operation.type))
        numbers = numbers_at(machine, signal.accesses(frame, 8), len(frame.lanes), for_a_copy=True)
        places, flags = target.addresses(frame)
        for number in np.unique(numbers):
            chosen = np.flatnonzero(numbers == number)
            barrier = machine.mbarriers.all[number]
            accesses = target.at(machine, frame.lanes[chosen], places[chosen], operation.size, pick(flags, chosen))
            _write(machine, _in_name_of(barrier.agent, accesses), rows[chosen], pick(stain, chosen))
            deliver(machine, barrier, len(chosen) * operation.size)

    return step


def _in_name_of(agent: int | None, accesses: list[Access]) -> list[Access]:
    for access in accesses:
        access.agent = agent
    return accesses


def _write(machine: Machine, accesses: list[Access], rows: Array, stain: taint.Taint) -> None:
    for access in accesses:
        if access.operation.update:
            operand = pick(rows, access.chosen)[:, 0].view(dtype(access.operation.type))
            apply_update(machine, access, [operand], pick(stain, access.chosen), needs_old=False)
        else:
            store(machine, [access], rows, stain)


@dataclass
class _Issue:
    """One lane's bulk copy."""

    machine: Machine
    lane: int
    target: int
    source: int
    signal: int | None
    operands: list[int]

    def accesses(self, side: Addressing, addresses: Array, size: int, agent: int | None) -> list[Access]:
        return _in_name_of(agent, side.at(self.machine, np.full(len(addresses), self.lane), addresses, size))


class BulkCopyStep:
    def __init__(self, statement: Statement, meaning: BulkCopy, program: Program) -> None:
        _, self._readers, addresses = bind(statement, program.widths)
        self._code = statement.code
        self._meaning = meaning
        self._program = program
        self._sides = [Addressing(self._code, *x, program) for x in zip(meaning.through, addresses, strict=True)]
        self._is_store = meaning.through[0].space == "global"
        self._reducers: dict[str, Addressing] = {}  # by the type of the elements

    def __call__(self, frame: Frame) -> None:
        places = [side.addresses(frame)[0].tolist() for side in self._sides]
        operands = [frame.defined(read(frame), "a copy's size or place", self._code).tolist() for read in self._readers]
        for position, lane in enumerate(frame.lanes.tolist()):
            target, source, signal, *_ = [*(place[position] for place in places), None]
            self._copy(_Issue(frame.machine, lane, target, source, signal, [x[position] for x in operands]))

    def _require(self, issue: _Issue, holds: bool, message: str, fix: str) -> None:
        if not holds:
            issue.machine.breach(message, fix, Place(f"{issue.machine.tile.name(issue.lane)} starts it", self._code))

    def _tensor(self, issue: _Issue, address: int) -> tuple[int, TensorLayout]:
        region, start = issue.machine.grid.locate("", address) or (None, 0)
        found = None
        if (
            region
            and region.space in ("global", "const", "param")
            and 0 <= address - start <= region.size - TENSOR_MAP_BYTES
        ):
            found = decode_tensor_map(region.data[address - start :][:TENSOR_MAP_BYTES].tobytes())
        fix = "pass a tensor map as a `const __grid_constant__` parameter, or in global or constant memory."
        self._require(issue, bool(found) and address % MAP_ALIGNMENT == 0, "a tensor copy has no tensor map", fix)
        assert found
        rank = len(found[1].extents)
        message = f"a copy in {self._meaning.rank} dimensions is given a tensor map of {rank}"
        self._require(issue, rank == self._meaning.rank, message, "make the two agree.")
        return found

    def _box(self, issue: _Issue) -> Box:
        far, near = (issue.target, issue.source) if self._is_store else (issue.source, issue.target)
        if not self._meaning.rank:
            size = issue.operands[0]
            message = f"a bulk copy of {size} bytes is not made of aligned chunks of {CHUNK}"
            fix = f"make its size and both its addresses multiples of {CHUNK}."
            self._require(issue, (size | far | near) % CHUNK == 0, message, fix)
            unit = width(self._meaning.type) // 8 if self._meaning.reduction else CHUNK
            offsets = np.arange(0, min(size, 1 << RANK_SHIFT), unit)
            return Box(near + offsets, far + offsets, np.ones(len(offsets), bool), unit)
        address, layout = self._tensor(issue, far)
        corner = issue.operands[: self._meaning.rank]
        message = f"a tensor copy's shared address is {near % TENSOR_ALIGNMENT} past a multiple of {TENSOR_ALIGNMENT}"
        self._require(issue, near % TENSOR_ALIGNMENT == 0, message, f"declare the tile `alignas({TENSOR_ALIGNMENT})`.")
        message = f"a tensor copy starts {corner[0]} elements into a row, which is not a multiple of {CHUNK} bytes"
        self._require(issue, corner[0] * layout.element_size % CHUNK == 0, message, "round the coordinate down.")
        message = f"a tensor copy stores at the negative coordinates {corner}"
        self._require(issue, not self._is_store or min(corner) >= 0, message, "start it inside the tensor.")
        return box_at(address, layout, corner, near, by_element=bool(self._meaning.reduction))

    def _destinations(self, issue: _Issue) -> Iterator[tuple[int, int]]:
        """For each workgroup that gets the data, the bits to keep of its addresses and the bits to set."""
        if not self._meaning.multicast:
            yield -1, 0
            return
        mask = issue.operands[-1]
        for rank in range(mask.bit_length()):
            if mask >> rank & 1:
                yield ~(RANK_MASK << RANK_SHIFT), rank + 1 << RANK_SHIFT

    def _copy(self, issue: _Issue) -> None:
        box = self._box(issue)
        if self._is_store:
            self._move(issue, box, box.far[box.inside], box.near[box.inside], None)
            return
        assert issue.signal is not None
        for kept, rank in self._destinations(issue):
            signal = issue.accesses(self._sides[2], np.array([issue.signal & kept | rank]), 8, None)
            barrier = issue.machine.mbarriers.all[numbers_at(issue.machine, signal, 1, for_a_copy=True)[0]]
            self._move(issue, box, box.near & kept | rank, box.far[box.inside], barrier.agent)
            deliver(issue.machine, barrier, len(box.near) * box.unit)

    def _move(self, issue: _Issue, box: Box, targets: Array, sources: Array, agent: int | None) -> None:
        element = box.unit if self._meaning.reduction else min(box.unit, WORD)
        shape = (len(sources), box.unit // element)
        accesses = issue.accesses(self._sides[1], sources, box.unit, agent) if len(sources) else []
        if sum(len(access.lanes) for access in accesses) < len(sources) > 1 << 16:
            raise Halt  # a wild size, which has been told of
        rows, stain = load(issue.machine, accesses, shape, element) if len(sources) else (np.zeros(shape, "u1"), None)
        if box.layout and not self._is_store:
            rows = rounded_for_loading(rows, box.layout)
        if len(sources) < len(targets):
            assert box.layout
            filled = np.tile(filler(box.layout, box.unit).view(f"u{element}"), (len(targets), 1))
            stains = np.zeros(filled.shape, np.uint16)
            filled[box.inside] = rows
            stains[box.inside] = taint.or_clean(stain)
            rows, stain = filled, taint.present(stains)
        if len(targets):
            _write(issue.machine, issue.accesses(self._target(box), targets, box.unit, agent), rows, stain)

    def _target(self, box: Box) -> Addressing:
        plain = self._sides[0]
        if not self._meaning.reduction:
            return plain
        kind = box.layout.element.removesuffix("_ftz") if box.layout else self._meaning.type
        if kind not in self._reducers:
            operation: MemoryOperation = replace(
                plain.operation, type=kind, update=update_for(self._meaning.reduction, kind)
            )
            self._reducers[kind] = Addressing(self._code, operation, plain.address, self._program)
        return self._reducers[kind]
