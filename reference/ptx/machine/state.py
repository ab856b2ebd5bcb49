"""The state of a running tile, and the frame in which some of its lanes run one block."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from lanediff.reference.ptx.isa.forms import Value
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.types import Array

from . import taint
from .events import Access, Observer, UndefinedUse
from .grid import Grid
from .registers import RegisterFile
from .taint import Taint, Tainted
from .tile import Tile


class Machine:
    def __init__(self, grid: Grid, tile: Tile, observers: Sequence[Observer], random: np.random.Generator) -> None:
        self.grid = grid
        self.tile = tile
        self.observers = observers
        self.random = random
        self.origins = grid.origins
        self.alive = tile.local < tile.shape.group_size
        unassigned = self.origins.taint("a variable is read before it is assigned")
        self.registers = RegisterFile(tile.size, grid.program.widths, unassigned)
        self.steered: Array | None = None  # for each lane, the flags of the values that it has branched on
        # Accesses are by far the most frequent events, so only those who listen are told.
        self._access_listeners = [x.accessed for x in observers if type(x).accessed is not Observer.accessed]

    def accessed(self, access: Access) -> None:
        for listener in self._access_listeners:
            listener(access)

    def symbol(self, name: str) -> Value:
        """The address of a variable, or the value of a special register."""
        if region := self.grid.regions.get(name):
            return np.uint64(region.address)
        return np.asarray(self.tile.special_register(name)).astype(np.uint64)

    def require_defined(self, lanes: Array, stain: Taint, use: str, code: Instruction) -> Taint:
        """Tells of the use of an undefined value, and gives the flags that remain."""
        if stain is None:
            return None
        worst = int(stain.max())
        if worst > taint.FLAGS:
            event = UndefinedUse(code, lanes[stain.argmax()], use, self.origins.of(worst))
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
        self.steered[lanes] |= flags


class Frame:
    """Some lanes, with compact copies of the registers that they use."""

    def __init__(self, machine: Machine, lanes: Array) -> None:
        is_everyone = len(lanes) == machine.tile.size
        self.machine = machine
        self.lanes = machine.tile.everyone if is_everyone else lanes
        self.selection = None if is_everyone else lanes
        self.values: dict[str, Tainted] = {}

    def get(self, name: str) -> Tainted:
        if name not in self.values:
            self.values[name] = self.machine.registers.fetch(name, self.selection)
        return self.values[name]

    def spread(self, value: Value) -> Array:
        """With an element for each lane, even if all share it."""
        elements: Array = value if value.ndim else np.full(len(self.lanes), value)
        return elements

    def save(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self.values:
                self.machine.registers.save(name, self.selection, *self.values[name])


Step = Callable[[Frame], None]  # runs one instruction
