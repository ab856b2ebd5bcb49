"""Runs a whole plan on the reference interpreter."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from lanediff.reference.errors import InvalidProgram
from lanediff.reference.launch.plan import Action, Clear, Launch, Plan, Read, Upload
from lanediff.reference.types import Array

from .lanes import Conditions
from .machine import Machine
from .state import Memory, Tile

# Given a launch's position among the plan's actions, and a workgroup of it that has looped for long.
LongRun = Callable[[int, int], None]


@dataclass
class Snapshot:
    """The final contents of each buffer, and of each range that was read on the way."""

    buffers: dict[str, Array]
    reads: list[Array]


class Execution:
    def __init__(self, plan: Plan, conditions: Conditions, on_long_run: LongRun | None = None) -> None:
        self.conditions, self.on_long_run = conditions, on_long_run
        self.actions = list(plan.actions())
        self.reads: list[Array] = []
        self.unconverged: InvalidProgram | None = None
        changed = plan.writable | {step.buffer for _, step in self.actions if isinstance(step, Upload | Clear)}
        self.resident = {
            name: Memory(name, buffer.type, buffer.data.copy() if name in changed else buffer.data, len(buffer.data))
            for name, buffer in plan.buffers.items()
        }

    def run(self, until: int | None = None) -> Snapshot:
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
                self.reads += [self.resident[span.buffer].data[span.elements].copy() for span in action.spans]
                if action.is_flag and self.reads[-1].any():
                    self.unconverged = self.unconverged or unconverged(label, action.spans[0].buffer)

    def _write(self, name: str, elements: slice, data: Array | int) -> None:
        self.resident[name].data[elements] = data
        for observer in self.conditions.observers:
            observer.host_write(name, elements)

    def _launch(self, position: int, launch: Launch) -> None:
        for observer in self.conditions.observers:
            observer.launch(launch)
        for first, groups in Tile.cover(launch):
            tile = Tile(launch, first, groups)
            for observer in self.conditions.observers:
                observer.tile(tile)
            machine = Machine(tile, self.memory_of(tile), self.conditions)
            if self.on_long_run and groups > 1:
                machine.on_long_run = partial(self.on_long_run, position)
            machine.run()

    def memory_of(self, tile: Tile) -> dict[str, Memory]:
        kernel = tile.kernel
        memory = {param: self.resident[buffer] for param, buffer in tile.launch.buffers.items()}
        for array in kernel.shared:
            data = np.zeros(array.count * tile.groups, array.type.storage)
            key, starts = f"{kernel.name}.{array.name}", tile.group * array.count
            memory[array.name] = Memory(key, array.type, data, array.count, shared=True, starts=starts)
        return memory


def unconverged(label: str, flag: str) -> InvalidProgram:
    message = f"the window at {label} did not converge: `{flag}` is still set after its last pass"
    return InvalidProgram(message, "raise its `repeat`; the last pass must find nothing left to change.")
