"""Runs a plan on any device, with guard bytes around every buffer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from lanediff.reference.language.nodes import Role
from lanediff.reference.language.plan import Clear, Launch, Plan, Read, Upload
from lanediff.reference.language.types import Array

from .engine import GUARD_BYTES, Engine, Job, Outcome, Slot

GUARD = (np.arange(3 * GUARD_BYTES) * 29 % 127 + 128).astype(np.uint8)  # no zeros, and no two neighbours alike
STAGING_ALIGNMENT = 8


def execute(engine: Engine, plan: Plan, compiled: Mapping[int, Any], seed: int, timeout: float) -> Outcome:
    """`compiled` is keyed by the id of each kernel."""
    slots, image = _lay_out(plan)
    actions = [action for _, action in plan.actions()]
    device = engine.device(Job(seed, timeout, _staging(plan)))
    device.begin(image, list(slots.values()))
    reads = []
    for action in actions:
        match action:
            case Launch(kernel=kernel, args=given):
                args = [given[x.name] if x.role is Role.SCALAR else slots[given[x.name]] for x in kernel.params]
                args += [np.uint32(len(plan.buffers[given[name]].data)) for name in kernel.measured]
                device.launch(compiled[id(kernel)], kernel, action.groups, args)
            case Upload():
                device.upload(slots[action.buffer], action.start * action.data.itemsize, _bytes(action.data))
            case Clear():
                device.clear(slots[action.buffer])
            case Read():
                for span in action.spans:
                    kind = plan.buffers[span.buffer].type
                    reads.append(
                        device.read(slots[span.buffer], span.start * kind.size, span.count * kind.size).view(
                            kind.storage
                        )
                    )
                if not action.is_flag:
                    device.wait()
    outcome = Outcome()
    device.finish(outcome)
    outcome.reads, outcome.telemetry = [read.copy() for read in reads], dict(device.telemetry)
    for slot in slots.values():
        _collect(slot, image, outcome)
    return outcome


def _bytes(data: Array) -> Array:
    return np.ascontiguousarray(data).view(np.uint8)


def _staging(plan: Plan) -> int:
    sizes = [action.data.nbytes for _, action in plan.actions() if isinstance(action, Upload)]
    sizes += [span.count * plan.buffers[span.buffer].type.size for _, span in plan.spans()]
    return sum(sizes) + STAGING_ALIGNMENT * len(sizes)


def _guards(slot: Slot) -> tuple[slice, slice]:
    return slice(slot.offset - GUARD_BYTES, slot.offset), slice(
        slot.end, slot.end + GUARD_BYTES + -slot.end % GUARD_BYTES
    )


def _lay_out(plan: Plan) -> tuple[dict[str, Slot], Array]:
    slots, size = {}, 0
    for name, buffer in plan.buffers.items():
        slots[name] = Slot(name, size + GUARD_BYTES, buffer)
        size = _guards(slots[name])[1].stop
    image = np.empty(size, np.uint8)
    for slot in slots.values():
        image[slot.offset : slot.end] = _bytes(slot.buffer.data)
        for guard in _guards(slot):
            image[guard] = GUARD[: guard.stop - guard.start]
    return slots, image


def _collect(slot: Slot, image: Array, outcome: Outcome) -> None:
    kind, contents = slot.buffer.type, image[slot.offset : slot.end]
    if not np.array_equal(contents.view(kind.raw), slot.buffer.data.view(kind.raw)):
        outcome.changed[slot.name] = contents.view(kind.storage)
    for guard in _guards(slot):
        if len(hit := (image[guard] != GUARD[: guard.stop - guard.start]).nonzero()[0]):
            outcome.overruns.append((slot.name, (guard.start + int(hit[0]) - slot.offset) // kind.size))
