"""Runs a whole plan on the reference interpreter."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from lanediff.reference.errors import InvalidProgram
from lanediff.reference.launch.plan import Action, Clear, Launch, Plan, Read, Upload
from lanediff.reference.types import Array

from .deadline import check_deadline
from .lanes import Conditions
from .machine import Machine
from .state import Memory, Tile, memory_key, tiles_of

# Given a launch's position among the plan's actions, and a workgroup of it that has looped for long.
OnLongRun: TypeAlias = Callable[[int, int], None]


@dataclass
class Snapshot:
    """The final contents of each buffer, and of each range that was read on the way."""

    buffers: dict[str, Array]
    reads: list[Array]


class Execution:
    def __init__(self, plan: Plan, conditions: Conditions, on_long_run: OnLongRun | None = None) -> None:
        self.conditions = conditions
        self.on_long_run = on_long_run
        self.actions = list(plan.actions())
        self.reads: list[Array] = []
        self.unconverged: InvalidProgram | None = None  # for the first window whose flag stayed set

        host_writes = {action.buffer for _, action in self.actions if isinstance(action, Upload | Clear)}
        self.resident: dict[str, Memory] = {}
        for name, buffer in plan.buffers.items():
            data = buffer.data
            if name in plan.writable or name in host_writes:
                data = data.copy()
            self.resident[name] = Memory(name, buffer.type, data, len(data))

    def run(self, until: int | None = None) -> Snapshot:
        """All the actions, or those before the one at position `until`."""
        with np.errstate(all="ignore"):
            for position, (label, action) in enumerate(self.actions[:until]):
                self._perform(position, label, action)
        return Snapshot({name: memory.data for name, memory in self.resident.items()}, self.reads)

    def _perform(self, position: int, label: str, action: Action) -> None:
        match action:
            case Launch():
                self._launch(position, action)
            case Upload():
                self._write(action.buffer, slice(action.start, action.start + len(action.data)), action.data)
            case Clear():
                self._write(action.buffer, slice(None), 0)
            case Read():
                self._read(label, action)

    def _write(self, name: str, elements: slice, data: Array | int) -> None:
        self.resident[name].data[elements] = data
        for observer in self.conditions.observers:
            observer.host_write(name, elements)

    def _read(self, label: str, read: Read) -> None:
        for span in read.spans:
            self.reads.append(self.resident[span.buffer].data[span.elements].copy())
        if read.is_flag and self.reads[-1].any() and self.unconverged is None:
            self.unconverged = unconverged(label, read.spans[0].buffer)

    def _launch(self, position: int, launch: Launch) -> None:
        for observer in self.conditions.observers:
            observer.launch(launch)
        for tile in tiles_of(launch):
            check_deadline()
            for observer in self.conditions.observers:
                observer.tile(tile)
            on_long_run = None
            if self.on_long_run and tile.groups > 1:
                on_long_run = partial(self.on_long_run, position)
            Machine(tile, self.memory_of(tile), self.conditions, on_long_run).run()

    def memory_of(self, tile: Tile) -> dict[str, Memory]:
        """The launch's buffers and fresh shared arrays, by the names that the kernel uses."""
        memory = {param: self.resident[buffer] for param, buffer in tile.launch.buffers.items()}
        for array in tile.kernel.shared:
            data = np.zeros(array.count * tile.groups, array.type.storage)
            copies = Memory(memory_key(tile.launch, array.name), array.type, data, array.count, shared=True)
            if tile.groups > 1:
                copies.starts = tile.group * array.count
            memory[array.name] = copies
        return memory


def unconverged(label: str, flag: str) -> InvalidProgram:
    message = f"the window at {label} did not converge: `{flag}` is still set after its last pass"
    return InvalidProgram(message, "raise its `repeat`; the last pass must find nothing left to change.")
