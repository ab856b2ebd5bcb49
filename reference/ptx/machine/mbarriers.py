"""Runs the instructions on mbarriers.

A lane whose wait cannot succeed yet is put aside, which is a legal schedule and saves it spinning. It is given `false`
only when the scheduler has nothing else to run.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lanediff.reference.ptx.isa.barriers import PENDING_SHIFT, MbarrierSetup, MbarrierUpdate, MbarrierWait
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.types import Array

from .access import Access
from .addressing import Addressing
from .events import Halt, Place, Signal
from .mbarrier_objects import MAX_COUNT, Mbarrier
from .operands import Bound, bind
from .program import Program
from .registers import pick
from .state import Frame, Machine, Step
from .statement import Statement
from .transfers import write_taint

INIT_FIX = "let one lane run `mbarrier.init`, and put a `__syncthreads()` (in a cluster, a `cluster.sync()`) after it."
COUNT_FIX = "make its count the number of arrivals in each phase, and wait for each phase before arriving for the next."


def _all_inside(accesses: list[Access], count: int) -> list[Access]:
    """A stray access to an mbarrier has been told of, and would only lead to a deadlock."""
    if sum(len(access.lanes) for access in accesses) < count:
        raise Halt
    return accesses


def numbers_at(machine: Machine, accesses: list[Access], count: int, for_a_copy: bool = False) -> Array:
    """Of the mbarrier at each of an instruction's addresses."""
    numbers = np.empty(count, np.int64)
    for access in _all_inside(accesses, count):
        found = machine.mbarriers.numbers(access.read(8)[:, 0])
        if found.min() < 0:
            place = Place(f"{machine.tile.name(access.lanes[found.argmin()])} uses it", access.code)
            machine.breach(f"an mbarrier in shared {access.region.name} is not initialised", INIT_FIX, place)
        access.is_for_a_copy = for_a_copy
        machine.accessed(access)
        numbers[slice(None) if access.chosen is None else access.chosen] = found
    return numbers


def _end_phases(machine: Machine, barriers: list[Mbarrier]) -> None:
    if ended := [barrier.number for barrier in barriers if barrier.end_phase_if_complete()]:
        machine.mbarriers.changes += 1
        for observer in machine.observers:
            observer.phases_ended(ended)


def deliver(machine: Machine, barrier: Mbarrier, size: int) -> None:
    """Counts the bytes of a copy."""
    barrier.bytes_pending -= size
    for observer in machine.observers:
        observer.delivered(barrier.number, barrier.agent)
    _end_phases(machine, [barrier])


def setup_step(statement: Statement, meaning: MbarrierSetup, program: Program) -> Step:
    _, readers, [address] = bind(statement, program.widths)
    memory = Addressing(statement.code, meaning.through[0], address, program)

    def initialise(machine: Machine, access: Access, counts: Array) -> None:
        if not 1 <= counts.min() <= counts.max() <= MAX_COUNT:
            place = Place(f"{machine.tile.name(access.lanes[0])} initialises it", statement.code)
            machine.breach("an mbarrier's count is out of range", f"give it from 1 to {MAX_COUNT:,}.", place)
        for group, index, count in zip(access.spread.groups, access.index(8), counts.tolist(), strict=True):
            machine.mbarriers.add(int(group), access.region, int(index), count, statement.code).publish()

    def step(frame: Frame) -> None:
        machine = frame.machine
        for access in _all_inside(memory.accesses(frame, 8), len(frame.lanes)):
            machine.accessed(access)
            write_taint(machine, access, 8, None)
            access.region.words(8)[access.index(8)] = 0
            for read in readers:
                initialise(machine, access, pick(frame.defined(read(frame), "a count", statement.code), access.chosen))

    return step


def update_step(statement: Statement, meaning: MbarrierUpdate, program: Program) -> Step:
    writers, readers, [address] = bind(statement, program.widths)
    memory = Addressing(statement.code, meaning.through[0], address, program)

    def step(frame: Frame) -> None:
        machine = frame.machine
        numbers = numbers_at(machine, memory.accesses(frame, 8), len(frame.lanes))
        amounts = frame.defined(readers[0](frame), "a count", statement.code) if readers else None
        distinct, first, which = np.unique(numbers, return_index=True, return_inverse=True)
        barriers = [machine.mbarriers.all[number] for number in distinct]
        states = np.array([x.pending << PENDING_SHIFT | x.phase & 1 for x in barriers], np.uint64)
        sizes = np.bincount(which, amounts).astype(np.int64)
        arrivals = np.bincount(which) if meaning.bytes_sign else sizes
        for barrier, lane, size, count in zip(barriers, frame.lanes[first], sizes, arrivals, strict=True):
            barrier.bytes_pending += meaning.bytes_sign * int(size)
            if meaning.arrives and not meaning.adds_pending:
                _arrive(machine, barrier, int(count), lane, statement.code)
            if meaning.drops:
                barrier.expected -= int(count)
        machine.ran(statement, frame.lanes)
        if meaning.arrives:
            for observer in machine.observers:
                observer.arrived(Signal(frame.lanes, numbers, meaning.order, meaning.for_copies))
        _end_phases(machine, barriers)
        for write in writers:
            write(frame, states[which], None)

    return step


def _arrive(machine: Machine, barrier: Mbarrier, count: int, lane: int, code: Instruction) -> None:
    if count > barrier.pending or not barrier.is_heard:
        message = f"the mbarrier {barrier.name} gets more arrivals than the {barrier.expected} that a phase expects"
        made = Place("it is initialised", barrier.made_at)
        machine.breach(message, COUNT_FIX, made, Place(f"{machine.tile.name(lane)} arrives", code))
    barrier.pending -= count


@dataclass(eq=False)
class _Waiting:
    block: int
    statement: Statement
    access: Access
    parities: Array
    is_waiting: Array  # among the access's lanes

    def words(self) -> Array:
        words: Array = self.access.read(8)[:, 0]
        return words


class MbarrierWaits:
    """The lanes that wait for phases to end."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._waiting: list[_Waiting] = []
        self._bound: dict[int, tuple[Bound, Addressing]] = {}  # by block
        self._changes_seen = -1

    @property
    def waiting(self) -> bool:
        return bool(self._waiting)

    @property
    def has_news(self) -> bool:
        return self.waiting and self._changes_seen != self._machine.mbarriers.changes

    def arrive(self, frame: Frame, block: int, statement: Statement) -> None:
        program = self._machine.grid.program
        if block not in self._bound:
            bound = bind(statement, program.widths)
            memory = Addressing(statement.code, statement.meaning.through[0], bound.addresses[0], program)
            self._bound[block] = bound, memory
        bound, memory = self._bound[block]
        parities = frame.defined(bound.readers[0](frame), "a phase", statement.code) & 1
        accesses = memory.accesses(frame, 8)
        numbers_at(self._machine, accesses, len(frame.lanes))
        for access in accesses:
            everyone = np.ones(len(access.lanes), bool)
            self._waiting.append(_Waiting(block, statement, access, pick(parities, access.chosen), everyone))
        self._changes_seen = -1

    def release(self) -> Iterator[tuple[int, Array]]:
        """Gives the lanes whose phases have ended, by the block they were in."""
        machine = self._machine
        self._changes_seen = machine.mbarriers.changes
        for waiting in list(self._waiting):
            words = waiting.words()
            numbers = machine.mbarriers.numbers(words)
            done = waiting.is_waiting & (words & np.uint64(1) != waiting.parities) & (numbers >= 0)
            if not done.any():
                continue
            lanes = waiting.access.lanes[done]
            for number in np.unique(numbers[done]):
                machine.mbarriers.all[number].is_heard = True
            assert isinstance(waiting.statement.meaning, MbarrierWait)
            machine.ran(waiting.statement, lanes)
            for observer in machine.observers:
                observer.resumed(Signal(lanes, numbers[done], waiting.statement.meaning.order))
            yield self._answer(waiting, done, np.True_)

    def give_up(self) -> Iterator[tuple[int, Array]]:
        for waiting in list(self._waiting):
            yield self._answer(waiting, waiting.is_waiting.copy(), np.False_)

    def _answer(self, waiting: _Waiting, chosen: Array, answer: np.bool_) -> tuple[int, Array]:
        frame = Frame(self._machine, waiting.access.lanes[chosen])
        bound, _ = self._bound[waiting.block]
        bound.writers[0](frame, answer, None)
        frame.save(frame.values)
        waiting.is_waiting &= ~chosen
        if not waiting.is_waiting.any():
            self._waiting.remove(waiting)
        return waiting.block, frame.lanes

    def waiters(self) -> Iterator[tuple[int, str, Instruction]]:
        for waiting in self._waiting:
            first = int(waiting.is_waiting.argmax())
            number = self._machine.mbarriers.numbers(waiting.words())[first]
            awaited = self._machine.mbarriers.all[number].describe_wait() if number >= 0 else "a lost mbarrier"
            yield int(waiting.access.lanes[first]), f"for {awaited},", waiting.statement.code
