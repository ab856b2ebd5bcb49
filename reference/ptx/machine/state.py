"""The state of a running tile, and the frame in which some of its lanes run one block."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NoReturn

import numpy as np

from lanediff.reference.ptx.isa.forms import Value
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.types import Array

from . import taint
from .access import Access, Spread
from .events import Breach, Halt, Observer, Place, StrayAccess, UndefinedUse
from .grid import Grid
from .mbarrier_objects import Mbarriers
from .registers import RegisterFile, pick
from .special_registers import CLOCKS, UNCERTAIN, special_register
from .statement import Statement
from .taint import Taint, Tainted
from .tile import Tile

TICKS_BETWEEN_READS = 10_000  # so that a loop which waits for a clock soon ends


class Machine:
    def __init__(self, grid: Grid, tile: Tile, observers: Sequence[Observer], random: np.random.Generator) -> None:
        self.grid = grid
        self.tile = tile
        self.observers = observers
        self.random = random
        self.origins = grid.memory.origins
        self.alive = tile.local < tile.shape.group_size
        unassigned = self.origins.taint("a variable is read before it is assigned")
        self.registers = RegisterFile(tile.size, grid.program.widths, unassigned)
        self.mbarriers = Mbarriers()
        self.steered: Array | None = None  # for each lane, the flags of the values that it has branched on
        self._clock = 0
        self._symbols: dict[str, Tainted] = {}
        # These are by far the most frequent events, so only those who listen are told.
        self._access_listeners = [x.accessed for x in observers if type(x).accessed is not Observer.accessed]
        self._run_listeners = [x.ran for x in observers if type(x).ran is not Observer.ran]

    def accessed(self, access: Access) -> None:
        for listener in self._access_listeners:
            listener(access)

    def ran(self, statement: Statement, lanes: Array) -> None:
        for listener in self._run_listeners:
            listener(statement, lanes)

    def strayed(self, access: StrayAccess) -> None:
        for observer in self.observers:
            observer.strayed(access)

    def breach(self, message: str, fix: str, *places: Place) -> NoReturn:
        for observer in self.observers:
            observer.breached(Breach(message, fix, places))
        raise Halt

    def symbol(self, name: str) -> Tainted:
        """The address of a variable or a function, or the value of a special register."""
        if name in CLOCKS:
            self._clock += TICKS_BETWEEN_READS
            return np.uint64(self._clock >> CLOCKS[name]), taint.ORDERED
        if name not in self._symbols:
            value = self.grid.constant(name)
            if value is None:
                value = special_register(self.tile, name)
            stain = taint.ORDERED if UNCERTAIN.fullmatch(name) else None
            self._symbols[name] = np.asarray(value).astype(np.uint64)[()], stain
        return self._symbols[name]

    def require_defined(self, lanes: Array, stain: Taint, use: str, code: Instruction) -> Taint:
        """Tells of the use of an undefined value, and gives the flags that remain."""
        if not taint.has_origin(stain):
            return stain
        event = UndefinedUse(code, lanes[stain.argmax()], use, self.origins.of(int(stain.max())))
        for observer in self.observers:
            observer.used_undefined(event)
        return taint.present(stain & taint.FLAGS)

    def branch_on(self, lanes: Array, stain: Taint, code: Instruction) -> None:
        """Whatever these lanes store from now on is as uncertain as the condition was."""
        flags = self.require_defined(lanes, stain, "a branch", code)
        if flags is None:
            return
        if self.steered is None:
            self.steered = np.zeros(self.tile.size, np.uint16)
        self.steered[slice(None) if lanes is self.tile.everyone else lanes] |= flags


class Frame:
    """Some lanes, in order, with compact copies of the registers that they use."""

    def __init__(self, machine: Machine, lanes: Array) -> None:
        is_everyone = len(lanes) == machine.tile.size
        self.machine = machine
        self.lanes = machine.tile.everyone if is_everyone else lanes
        self.selection = None if is_everyone else lanes
        self.values: dict[str, Tainted] = {}
        self.spreads: dict[str, tuple[Value, Spread]] = {}  # by base register, with the value that it then had

    @cached_property
    def groups(self) -> Array:
        groups: Array = pick(self.machine.tile.group, self.selection)
        return groups

    def get(self, name: str) -> Tainted:
        if name not in self.values:
            self.values[name] = self.machine.registers.fetch(name, self.selection)
        return self.values[name]

    def spread(self, value: Value) -> Array:
        """With an element for each lane, even if all share it."""
        elements: Array = value if value.ndim else np.full(len(self.lanes), value)
        return elements

    def defined(self, operand: Tainted, use: str, code: Instruction) -> Array:
        """Each lane's value of an operand that steers an instruction."""
        self.machine.require_defined(self.lanes, operand[1], use, code)
        return self.spread(operand[0])

    def save(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self.values:
                self.machine.registers.save(name, self.selection, *self.values[name])

    def forget(self, names: Iterable[str]) -> None:
        """Their arrays can then be used again while they are still in the cache."""
        for name in names:
            self.values.pop(name, None)
            self.spreads.pop(name, None)


Step = Callable[[Frame], None]  # runs one instruction
