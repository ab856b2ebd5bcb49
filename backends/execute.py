"""Runs plans on any device, with guard bytes around every buffer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from lanediff.reference.launch.code import Role
from lanediff.reference.launch.plan import Clear, Launch, Plan, Read, Upload
from lanediff.reference.types import Array

from .engine import GUARD_BYTES, STAGING_ALIGNMENT, Device, Engine, Job, Observation, Slot

Attempt = tuple[Plan, int]  # with the seed of its schedule
Compiled = Mapping[int, Any]  # by the id of each kernel

GUARD = (np.arange(3 * GUARD_BYTES) * 29 % 127 + 128).astype(np.uint8)  # no zeros, and no two neighbours alike
SMALL_PLAN_BYTES = 1 << 20


def execute(
    engine: Engine, attempts: Sequence[Attempt], compiled: Compiled, timeout: float, pooling: bool
) -> Iterator[Observation]:
    """With `pooling`, small launches share one upload and one wait, and so one turn on a GPU that workers share."""
    small = [at for at, (plan, _) in enumerate(attempts) if pooling and _is_small(plan)]
    pooled = (
        dict(zip(small, _run(engine, [attempts[at][0] for at in small], compiled, 0, timeout), strict=True))
        if small
        else {}
    )
    if any(outcome.overruns for outcome in pooled.values()):
        pooled = {}  # one of them may have written to another's buffers
    for at, (plan, seed) in enumerate(attempts):
        yield pooled.get(at) or _run(engine, [plan], compiled, seed, timeout)[0]


def _is_small(plan: Plan) -> bool:
    single = len(plan.steps) == 1 and isinstance(plan.steps[0], Launch) and not plan.is_own
    return single and sum(buffer.data.nbytes for buffer in plan.buffers.values()) <= SMALL_PLAN_BYTES


def _run(engine: Engine, plans: Sequence[Plan], compiled: Compiled, seed: int, timeout: float) -> list[Observation]:
    layouts, image = _lay_out(plans)
    device = engine.device(Job(seed, timeout, sum(map(_staging, plans))))
    device.begin(image, [slot for slots in layouts for slot in slots.values()])
    outcomes, counted = [], Counter[str]()
    for plan, slots in zip(plans, layouts, strict=True):
        before = device.telemetry.copy()
        outcomes.append(Observation(reads=_enqueue(device, plan, slots, compiled), telemetry=device.telemetry - before))
        counted.update(outcomes[-1].telemetry)
    device.finish(outcomes[0])
    shared = device.telemetry.copy()
    shared.subtract(counted)
    for outcome, slots in zip(outcomes, layouts, strict=True):
        outcome.reads = [read.copy() for read in outcome.reads]
        outcome.telemetry = {name: outcome.telemetry.get(name, 0) + count for name, count in shared.items()}
        for slot in slots.values():
            _collect(slot, image, outcome)
    return outcomes


def _enqueue(device: Device, plan: Plan, slots: Mapping[str, Slot], compiled: Compiled) -> list[Array]:
    reads = []
    for _, action in plan.actions():
        match action:
            case Launch(kernel=kernel, args=given):
                args = [
                    given[x.name] if x.role is Role.SCALAR else slots[action.buffers[x.name]] for x in kernel.params
                ]
                args += [np.uint32(len(plan.buffers[action.buffers[name]].data)) for name in kernel.measured]
                device.launch(compiled[id(kernel)], kernel, action.groups, args)
            case Upload():
                device.upload(slots[action.buffer], action.start * action.data.itemsize, _bytes(action.data))
            case Clear():
                device.clear(slots[action.buffer])
            case Read():
                for span in action.spans:
                    kind = plan.buffers[span.buffer].type
                    staged = device.read(slots[span.buffer], span.start * kind.size, span.count * kind.size)
                    reads.append(staged.view(kind.storage))
                if not action.is_flag:
                    device.wait()
    return reads


def _bytes(data: Array) -> Array:
    return np.ascontiguousarray(data).view(np.uint8)


def _staging(plan: Plan) -> int:
    sizes = [action.data.nbytes for _, action in plan.actions() if isinstance(action, Upload)]
    sizes += [span.count * plan.buffers[span.buffer].type.size for _, span in plan.spans()]
    return sum(sizes) + STAGING_ALIGNMENT * len(sizes)


def _guards(slot: Slot) -> tuple[slice, slice]:
    padding = -slot.end % GUARD_BYTES
    return slice(slot.offset - GUARD_BYTES, slot.offset), slice(slot.end, slot.end + GUARD_BYTES + padding)


def _lay_out(plans: Sequence[Plan]) -> tuple[list[dict[str, Slot]], Array]:
    layouts, size = [dict[str, Slot]() for _ in plans], 0
    for plan, slots in zip(plans, layouts, strict=True):
        for name, buffer in plan.buffers.items():
            slots[name] = Slot(name, size + GUARD_BYTES, buffer)
            size = _guards(slots[name])[1].stop
    image = np.empty(size, np.uint8)
    for slot in (slot for slots in layouts for slot in slots.values()):
        image[slot.offset : slot.end].view(slot.buffer.data.dtype)[:] = slot.buffer.data
        for guard in _guards(slot):
            image[guard] = GUARD[: guard.stop - guard.start]
    return layouts, image


def _collect(slot: Slot, image: Array, outcome: Observation) -> None:
    kind, contents = slot.buffer.type, image[slot.offset : slot.end]
    if np.count_nonzero(contents.view(kind.raw) != slot.buffer.data.view(kind.raw)):
        outcome.changed[slot.name] = contents.view(kind.storage)
    for guard in _guards(slot):
        if len(hit := (image[guard] != GUARD[: guard.stop - guard.start]).nonzero()[0]):
            outcome.overruns.append((slot.name, (guard.start + int(hit[0]) - slot.offset) // kind.size))
