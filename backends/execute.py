"""Runs plans on any device, with guard bytes around every buffer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lanediff.reference.launch.plan import Argument, Clear, Launch, Link, Plan, Pointer, Read, Record, TensorMap, Upload
from lanediff.reference.launch.sparse import Part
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
    Probe,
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
    probe: Probe = Probe.NOTHING


def execute(
    engine: Engine, attempts: Sequence[Attempt], handles: Handles, timeout: float, pooling: bool
) -> Iterator[Observation]:
    """With `pooling`, small launches share one upload and one wait, and so one turn on a GPU that workers share."""
    pooled = _run_pooled(engine, attempts, handles, timeout) if pooling else {}
    for position, attempt in enumerate(attempts):
        yield pooled.get(position) or _run(engine, [attempt.plan], handles, attempt.seed, timeout, attempt.probe)[0]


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
    if any(buffer.variable for buffer in attempt.plan.buffers.values()):
        return False
    match attempt.plan.steps:
        case [Launch(kernel=kernel)] if not attempt.unchecked:
            return attempt.plan.nbytes <= SMALL_PLAN_BYTES and engine.can_share_a_device(handles[id(kernel)])
    return False


def _run(
    engine: Engine, plans: Sequence[Plan], handles: Handles, seed: int, timeout: float, probe: Probe = Probe.NOTHING
) -> list[Observation]:
    layouts = _lay_out(plans)
    slots = [slot for layout in layouts for slot in layout.values()]
    image = _image_of(slots)
    used = [handles[id(kernel)] for plan in plans for kernel in plan.kernels]
    device = engine.device(Needs(seed, timeout, sum(map(_staging, plans)), used, probe))
    device.begin(image, slots)
    placed = [link for layout in layouts for link in _placed_links(device, layout)]
    for link in placed:
        image[link.place] = link.data
    device.start()

    observations = []
    by_the_plans: Counter[str] = Counter()
    for plan, layout in zip(plans, layouts, strict=True):
        before = device.telemetry.copy()
        reads = _enqueue(device, plan, layout, handles)
        observations.append(Observation(reads=reads, telemetry=device.telemetry - before))
        by_the_plans.update(observations[-1].telemetry)
    device.finish(observations[0])
    for link in placed:
        # Addresses differ from device to device, and are no part of a result.
        if np.array_equal(image[link.place], link.data):
            image[link.place] = link.stand_in

    shared = device.telemetry.copy()
    shared.subtract(by_the_plans)
    for observation, layout in zip(observations, layouts, strict=True):
        observation.reads = [read.copy() for read in observation.reads]
        observation.telemetry = {name: observation.telemetry.get(name, 0) + count for name, count in shared.items()}
        for slot in layout.values():
            if slot.buffer.sparse:
                _collect_parts(slot, device.touched[slot], observation)
            else:
                _collect(slot, image, observation)
            _check_guards(slot, image, observation)
    return observations


class _PlacedLink(NamedTuple):
    place: slice  # in the image
    data: Array
    stand_in: Array  # what the plan has there


def _placed_links(device: Device, layout: Layout) -> Iterator[_PlacedLink]:
    for slot in layout.values():
        for offset, link in slot.buffer.links.items():
            start = slot.offset + offset
            data = np.frombuffer(_link_bytes(device, layout, link), np.uint8)
            stand_in = slot.buffer.data.view(np.uint8)[offset : offset + link.size]
            yield _PlacedLink(slice(start, start + link.size), data, stand_in)


def _link_bytes(device: Device, layout: Layout, link: Link) -> bytes:
    if isinstance(link, TensorMap):
        return device.tensor_map(_address(device, layout, link.base), link.layout)
    return _address(device, layout, link).to_bytes(link.size, "little")


def _address(device: Device, layout: Layout, pointer: Pointer) -> int:
    return device.addresses[layout[pointer.buffer]] + pointer.offset


def _enqueue(device: Device, plan: Plan, layout: Layout, handles: Handles) -> list[Array]:
    """Gives the ranges that the plan reads back."""
    reads = []
    for _, action in plan.actions():
        match action:
            case Launch():
                device.launch(_dispatch(device, action, layout, handles))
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


def _dispatch(device: Device, launch: Launch, layout: Layout, handles: Handles) -> Dispatch:
    kernel = launch.kernel
    args = [_placed(device, layout, launch.args[param.name]) for param in kernel.params]
    args += [np.uint32(len(layout[launch.buffers[name]].buffer.data)) for name in kernel.measured]
    return Dispatch(handles[id(kernel)], kernel, launch.groups, args, launch.cluster, launch.cooperative)


def _placed(device: Device, layout: Layout, arg: Argument) -> SlotPointer | np.generic | bytes:
    if isinstance(arg, Pointer):
        return SlotPointer(layout[arg.buffer], arg.offset)
    if not isinstance(arg, Record):
        return arg
    data = bytearray(arg.data)
    for offset, link in arg.links.items():
        data[offset : offset + link.size] = _link_bytes(device, layout, link)
    return bytes(data)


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
        if not slot.buffer.sparse:
            image[slot.offset : slot.end].view(slot.buffer.data.dtype)[:] = slot.buffer.data
        for guard in _guards(slot):
            image[guard] = GUARD[: guard.stop - guard.start]
    return image


def _collect(slot: Slot, image: Array, observation: Observation) -> None:
    kind = slot.buffer.type
    contents = image[slot.offset : slot.end]
    if np.count_nonzero(contents.view(kind.raw) != slot.buffer.data.view(kind.raw)):
        observation.changed[slot.name] = contents.view(kind.storage)


def _collect_parts(slot: Slot, touched: Sequence[Part], observation: Observation) -> None:
    kind = slot.buffer.type
    for start, data in touched:
        part = Part(start // kind.size, data.view(kind.storage))
        if data.tobytes() != slot.buffer.data[part.elements].tobytes():
            observation.parts.setdefault(slot.name, []).append(part)


def _check_guards(slot: Slot, image: Array, observation: Observation) -> None:
    for guard, start in zip(_guards(slot), (-GUARD_BYTES, slot.buffer.data.nbytes), strict=True):
        [hit] = (image[guard] != GUARD[: guard.stop - guard.start]).nonzero()
        if len(hit):
            observation.overruns.append((slot.name, (start + int(hit[0])) // slot.buffer.type.size))
