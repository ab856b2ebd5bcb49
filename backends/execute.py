"""Runs plans on any device, with guard bytes around every buffer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lanediff.reference.launch.plan import Clear, Launch, Plan, Pointer, Read, Upload
from lanediff.reference.types import Array

from .engine import (
    GUARD_BYTES,
    STAGING_ALIGNMENT,
    Device,
    Dispatch,
    Engine,
    Handle,
    Needs,
    Observation,
    Slot,
    SlotPointer,
)

Handles = Mapping[int, Handle]  # by the id of each kernel
Layout = dict[str, Slot]
GUARD = (np.arange(3 * GUARD_BYTES) * 29 % 127 + 128).astype(np.uint8)  # no zeros, and no two neighbours alike
SMALL_PLAN_BYTES = 1 << 20


class Attempt(NamedTuple):
    plan: Plan
    seed: int = 0  # of its schedule
    unchecked: bool = False  # nothing has shown that it stays inside its buffers, so it must run alone


def execute(
    engine: Engine, attempts: Sequence[Attempt], handles: Handles, timeout: float, pooling: bool
) -> Iterator[Observation]:
    """With `pooling`, small launches share one upload and one wait, and so one turn on a GPU that workers share."""
    pooled = _run_pooled(engine, attempts, handles, timeout) if pooling else {}
    for position, attempt in enumerate(attempts):
        yield pooled.get(position) or _run(engine, [attempt.plan], handles, attempt.seed, timeout)[0]


def _run_pooled(
    engine: Engine, attempts: Sequence[Attempt], handles: Handles, timeout: float
) -> dict[int, Observation]:
    plans = {position: attempt.plan for position, attempt in enumerate(attempts) if _can_pool(engine, attempt, handles)}
    if not plans:
        return {}
    observations = _run(engine, list(plans.values()), handles, 0, timeout)
    if any(observation.overruns for observation in observations):
        return {}  # one of them may have written to another's buffers
    return dict(zip(plans, observations, strict=True))


def _can_pool(engine: Engine, attempt: Attempt, handles: Handles) -> bool:
    match attempt.plan.steps:
        case [Launch(kernel=kernel)] if not attempt.unchecked:
            return attempt.plan.nbytes <= SMALL_PLAN_BYTES and engine.can_share_a_device(handles[id(kernel)])
    return False


def _run(engine: Engine, plans: Sequence[Plan], handles: Handles, seed: int, timeout: float) -> list[Observation]:
    layouts = _lay_out(plans)
    slots = [slot for layout in layouts for slot in layout.values()]
    image = _image_of(slots)
    used = [handles[id(kernel)] for plan in plans for kernel in plan.kernels]
    device = engine.device(Needs(seed, timeout, sum(map(_staging, plans)), used))
    device.begin(image, slots)

    observations = []
    by_the_plans: Counter[str] = Counter()
    for plan, layout in zip(plans, layouts, strict=True):
        before = device.telemetry.copy()
        reads = _enqueue(device, plan, layout, handles)
        observations.append(Observation(reads=reads, telemetry=device.telemetry - before))
        by_the_plans.update(observations[-1].telemetry)
    device.finish(observations[0])

    shared = device.telemetry.copy()
    shared.subtract(by_the_plans)
    for observation, layout in zip(observations, layouts, strict=True):
        observation.reads = [read.copy() for read in observation.reads]
        observation.telemetry = {name: observation.telemetry.get(name, 0) + count for name, count in shared.items()}
        for slot in layout.values():
            _collect(slot, image, observation)
    return observations


def _enqueue(device: Device, plan: Plan, layout: Layout, handles: Handles) -> list[Array]:
    """Gives the ranges that the plan reads back."""
    reads = []
    for _, action in plan.actions():
        match action:
            case Launch():
                device.launch(_dispatch(action, layout, handles))
            case Upload():
                data = np.ascontiguousarray(action.data).view(np.uint8)
                device.upload(layout[action.buffer], action.start * action.data.itemsize, data)
            case Clear():
                device.clear(layout[action.buffer])
            case Read():
                for span in action.spans:
                    kind = plan.buffers[span.buffer].type
                    staged = device.read(layout[span.buffer], span.start * kind.size, span.count * kind.size)
                    reads.append(staged.view(kind.storage))
                if not action.is_flag:
                    device.wait()
    return reads


def _dispatch(launch: Launch, layout: Layout, handles: Handles) -> Dispatch:
    kernel = launch.kernel
    args: list[SlotPointer | np.generic | bytes] = []
    for param in kernel.params:
        arg = launch.args[param.name]
        args.append(SlotPointer(layout[arg.buffer], arg.offset) if isinstance(arg, Pointer) else arg)
    args += [np.uint32(len(layout[launch.buffers[name]].buffer.data)) for name in kernel.measured]
    return Dispatch(handles[id(kernel)], kernel, launch.groups, args)


def _staging(plan: Plan) -> int:
    sizes = [action.data.nbytes for _, action in plan.actions() if isinstance(action, Upload)]
    sizes += [span.count * plan.buffers[span.buffer].type.size for _, span in plan.spans()]
    return sum(sizes) + STAGING_ALIGNMENT * len(sizes)


def _guards(slot: Slot) -> tuple[slice, slice]:
    padding = -slot.end % GUARD_BYTES
    return slice(slot.offset - GUARD_BYTES, slot.offset), slice(slot.end, slot.end + GUARD_BYTES + padding)


def _lay_out(plans: Sequence[Plan]) -> list[Layout]:
    layouts: list[Layout] = []
    end = 0
    for plan in plans:
        layouts.append({})
        for name, buffer in plan.buffers.items():
            slot = Slot(name, end + GUARD_BYTES, buffer)
            layouts[-1][name] = slot
            end = _guards(slot)[1].stop
    return layouts


def _image_of(slots: Sequence[Slot]) -> Array:
    image = np.empty(_guards(slots[-1])[1].stop if slots else 0, np.uint8)
    for slot in slots:
        image[slot.offset : slot.end].view(slot.buffer.data.dtype)[:] = slot.buffer.data
        for guard in _guards(slot):
            image[guard] = GUARD[: guard.stop - guard.start]
    return image


def _collect(slot: Slot, image: Array, observation: Observation) -> None:
    kind = slot.buffer.type
    contents = image[slot.offset : slot.end]
    if np.count_nonzero(contents.view(kind.raw) != slot.buffer.data.view(kind.raw)):
        observation.changed[slot.name] = contents.view(kind.storage)
    for guard in _guards(slot):
        [hit] = (image[guard] != GUARD[: guard.stop - guard.start]).nonzero()
        if len(hit):
            observation.overruns.append((slot.name, (guard.start + int(hit[0]) - slot.offset) // kind.size))
