"""The state of a running tile, and the frame in which some of its lanes run one block."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NoReturn

import numpy as np

from lanediff.reference.ptx.isa.forms import Value
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.types import Array

from . import taint
from .access import Access
from .events import Breach, Halt, Observer, Place, StrayAccess, UndefinedUse
from .grid import Grid
from .mbarrier_objects import Mbarriers
from .registers import RegisterFile, pick
from .special_registers import CLOCKS, OF_THE_WORKGROUP, UNCERTAIN, special_register
from .spreads import Owners, Placed
from .statement import Statement
from .taint import Taint, Tainted
from .tile import Tile

Spreads = dict[str, tuple[Value, Placed]]  # by base register, with the value that it then had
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
        self.spreads: Spreads = {}  # for every frame that has all the lanes
        grid.repeats.keep(tile.everyone)
        self.owners = self.owners_of(tile.everyone)
        self._clock = 0
        self._symbols: dict[str, Tainted] = {}
        # These are by far the most frequent events, so only those who listen are told.
        self._access_listeners = [x.accessed for x in observers if type(x).accessed is not Observer.accessed]
        self._run_listeners = [x.ran for x in observers if type(x).ran is not Observer.ran]

    def owners_of(self, lanes: Array) -> Owners:
        return self.grid.repeats.once(Owners, lanes, self.tile.slots)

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
            repeats = self.grid.repeats
            key = name, self.tile.size
            value = repeats.recall(key)
            if value is None:
                value = self._value_of(name)
                if not OF_THE_WORKGROUP.fullmatch(name):
                    repeats.remember(key, value)
            self._symbols[name] = value, taint.ORDERED if UNCERTAIN.fullmatch(name) else None
        return self._symbols[name]

    def _value_of(self, name: str) -> Value:
        value = self.grid.constant(name)
        if value is None:
            value = special_register(self.tile, name)
        return np.asarray(value).astype(np.uint64)[()]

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
        self.repeats = machine.grid.repeats
        self.values: dict[str, Tainted] = {}
        self.owners = machine.owners if is_everyone else machine.owners_of(lanes)
        self.spreads: Spreads = machine.spreads if is_everyone else {}

    def get(self, name: str) -> Tainted:
        if name not in self.values:
            self.values[name] = self._fetch(name)
        return self.values[name]

    def _fetch(self, name: str) -> Tainted:
        if self.selection is None:
            return self.machine.registers.lend(name)
        value, stain = self.machine.registers.whole(name)
        if value.ndim:
            value = self.repeats.once(pick, value, self.selection)
        return value, taint.present(pick(stain, self.selection))

    def spread(self, value: Value) -> Array:
        """With an element for each lane, even if all share it."""
        elements: Array = value if value.ndim else np.full(len(self.lanes), value)
        return elements

    def among(self, condition: Array, wanted: bool) -> Array:
        """Its lanes for which a condition holds, or those for which it does not."""
        return self.repeats.once(_among, self.selection, condition, wanted)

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


def _among(lanes: Array | None, condition: Array, wanted: bool) -> Array:
    [positions] = (condition if wanted else ~condition).nonzero()
    return positions if lanes is None else lanes.take(positions)


Step = Callable[[Frame], None]  # runs one instruction
