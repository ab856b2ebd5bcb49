"""The devices behind plug-ins. They count nothing themselves, since only a backend knows what it really did."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from lanediff.reference.launch.code import Code
from lanediff.reference.launch.plan import Plan
from lanediff.reference.types import Array

from . import steps
from .engine import GUARD_BYTES, Device, Dispatch, Engine, Handle, Needs, Observation, Slot, SlotPointer
from .execute import Attempt, execute
from .protocol import Backend
from .steps import Memory, Step

RunSteps: TypeAlias = Callable[[Sequence[Memory], Sequence[Step]], Mapping[str, int]]
UNREAD = 0xDB  # not 0, so that a flag which the backend never reads does not pass for a clear one


class PluginDevice(Device):
    """Writes down the steps of a plan, and hands them over at its end."""

    def __init__(self, run: RunSteps) -> None:
        self.run = run
        self.steps: list[Step] = []

    def begin(self, image: Array, slots: Sequence[Slot]) -> None:
        self.telemetry = Counter(harness_bytes=2 * image.nbytes)
        self.memories = {slot: _memory(image, slot) for slot in slots}

    def start(self) -> None:
        """Nothing runs before `finish`."""

    def upload(self, slot: Slot, offset: int, data: Array) -> None:
        self.steps.append(steps.Upload(self.memories[slot], offset, data))

    def clear(self, slot: Slot) -> None:
        self.steps.append(steps.Clear(self.memories[slot]))

    def launch(self, dispatch: Dispatch) -> None:
        self.steps.append(steps.Launch(dispatch.handle, dispatch.groups, list(map(self._argument, dispatch.args))))

    def _argument(self, arg: SlotPointer | np.generic | bytes) -> Memory | np.generic:
        if isinstance(arg, SlotPointer):
            return self.memories[arg.slot]
        assert isinstance(arg, np.generic)  # the language has no structs
        return arg

    def read(self, slot: Slot, offset: int, size: int) -> Array:
        read = steps.Read(self.memories[slot], offset, np.full(size, UNREAD, np.uint8))
        self.steps.append(read)
        return read.into

    def wait(self) -> None:
        self.steps.append(steps.Wait())

    def finish(self, observation: Observation) -> None:
        self.telemetry.update(self.run(list(self.memories.values()), self.steps))
        observation.counts_everything = False


def _memory(image: Array, slot: Slot) -> Memory:
    with_guards = image[slot.offset - GUARD_BYTES : slot.end + GUARD_BYTES]
    return Memory(with_guards, GUARD_BYTES, slot.buffer.type, len(slot.buffer.data), slot.name)


def launch_by_launch(backend: Backend, memories: Sequence[Memory], all_steps: Sequence[Step]) -> dict[str, int]:
    """For a backend that keeps nothing resident. The host holds the buffers, and there are no counts."""
    for step in all_steps:
        match step:
            case steps.Launch():
                backend.launch(step.compiled, step.groups, step.args)
            case steps.Upload():
                step.memory.elements.view(np.uint8)[step.offset :][: len(step.data)] = step.data
            case steps.Clear():
                step.memory.elements[:] = 0
            case steps.Read():
                step.into[:] = step.memory.elements.view(np.uint8)[step.offset :][: len(step.into)]
    return {}


class Script(NamedTuple):
    memories: Sequence[Memory]
    steps: Sequence[Step]


def script_of(plan: Plan) -> Script:
    """What a resident backend would be given. In place of a compiled kernel stands its position in `plan.kernels`."""
    recorder = _Recorder()
    handles = {id(kernel): position for position, kernel in enumerate(plan.kernels)}
    next(execute(recorder, [Attempt(plan)], handles, timeout=0, pooling=False))
    return recorder.script


class _Recorder(Engine):
    def describe(self) -> Mapping[str, str]:
        return {}

    def code(self, kernel: Code) -> str:
        return kernel.source.text

    def compile(self, kernels: Sequence[Code]) -> Sequence[Handle]:
        return range(len(kernels))

    def device(self, needs: Needs) -> Device:
        return PluginDevice(self._record)

    def _record(self, memories: Sequence[Memory], all_steps: Sequence[Step]) -> dict[str, int]:
        self.script = Script(memories, all_steps)
        return {}
