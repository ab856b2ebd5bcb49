"""Copies and fills, and the symbols that they may name. A call with no stream is one that may make the host wait."""

from __future__ import annotations

import numpy as np

from lanediff.programs.footprints import Deed
from lanediff.programs.memory import Block, Home, address_of
from lanediff.programs.mistakes import Code, Mistake
from lanediff.programs.runtime import Runtime
from lanediff.programs.transfers import Box, End, Place, carry_taint
from lanediff.reference.ptx.machine import taint
from lanediff.reference.ptx.machine.memory import Region

from .table import Extent, Int, Pitched, call

# For each `cudaMemcpyKind`, whether its source and its target are on the device.
DIRECTIONS = {0: (False, False), 1: (False, True), 2: (True, False), 3: (True, True), 4: (None, None)}
DIRECTION_FIX = "put the destination first and the source second, and give the direction that they have."
SYMBOL_FIX = "pass the `__device__` or `__constant__` variable itself, not its address or its name as a string."


def _check_direction(source: End, target: End, kind: int) -> None:
    if kind not in DIRECTIONS:
        raise Mistake("bad direction", f"is given {kind} for its direction", DIRECTION_FIX, Code.INVALID_DIRECTION)
    for role, end, on_device in zip(("source", "destination"), (source, target), DIRECTIONS[kind], strict=True):
        if on_device and end.home is None:
            message = f"is told that its {role} is on the device, and {end.place.address:#x} is not"
            raise Mistake("bad direction", message, DIRECTION_FIX)
        if on_device is False and end.region and end.home is Home.DEVICE:
            message = f"is told that its {role} is on the host, and `{end.region.name}` is on the device"
            raise Mistake("bad direction", message, DIRECTION_FIX)


def _check_apart(source: End, target: End) -> None:
    if not source.region or source.region is not target.region or source.place == target.place:
        return
    shared = source.spans.first_shared(target.spans)
    if shared is not None:
        message = f"has a source and a destination that overlap, from byte {shared:,} of `{source.region.name}`"
        raise Mistake("overlap", message, "copy through a second buffer.")


def _copy(runtime: Runtime, to: Place, origin: Place, box: Box, kind: int, stream: int | None) -> None:
    """The host waits as "API synchronization behavior" in the runtime's manual says, and no more than it promises."""
    if not all(box):
        return
    source = End(runtime.memory, origin, box, Deed.READ)
    target = End(runtime.memory, to, box, Deed.WRITE)
    _check_direction(source, target, kind)
    _check_apart(source, target)
    data = source.read()
    work = runtime.enqueue(stream or 0)
    if target.home is not Home.DEVICE and target.home is not Home.MANAGED:
        _check_written(runtime, source)
    deed = target.deed_of_writing(data, target.region in runtime.unfinished.contested(work))
    target.write(data)
    carry_taint(source, target, data)
    runtime.did(work, source.touches(Deed.READ) + target.touches(deed))

    is_staged = source.home is None and target.home is Home.DEVICE
    is_on_the_device = source.home is Home.DEVICE and target.home is Home.DEVICE
    if stream is None and is_staged:
        runtime.wait_for(work.after)
    elif target.home is None or (stream is None and not is_on_the_device):
        runtime.wait_for(work.stream.clock)


def _check_written(runtime: Runtime, source: End) -> None:
    """Padding, and the unused end of a list, are copied and never read. So only a copy that can mean nothing fails."""
    undefined = source.undefined()
    block = source.region
    if undefined is None or not isinstance(block, Block):
        return
    site = runtime.site
    runtime.memory.has_given_back_poison = True
    assert block.taint is not None
    if (block.taint == taint.UNWRITTEN).all() and not _could_have_been_written(runtime, block):
        message = f"`{runtime.call_name}` reads `{block.name}`, which nothing has written"
        fix = "give it to the kernel that should fill it, or copy from the buffer that the kernel did fill."
    else:
        first = source.first_of(undefined)
        message = f"`{runtime.call_name}` reads bytes of `{block.name}` that nothing has written, from byte {first:,}"
        fix = "see that the grid covers all of it, copy only the part that is written, or clear it with `cudaMemset`."
        if not runtime.record.forbids_unwritten_copies:
            runtime.record.unchecked(f"unwritten {block.name}", f"{message}. The host must not use them", site)
            return
    runtime.record.found_at(site, f"unwritten {block.name}", message, fix)


def _could_have_been_written(runtime: Runtime, block: Block) -> bool:
    """Whether a kernel had its address, as an argument or in memory."""
    if block in runtime.given_to_kernels:
        return True
    regions = [region for space in runtime.memory.device.spaces.values() for region in space.allocations]
    return any((region.words(8) - np.uint64(block.address) <= block.size).any() for region in regions)


@call("cudaMemcpyAsync", without="cudaMemcpy", has_stream=True)
def copy(runtime: Runtime, to: int, origin: int, size: int, kind: Int, stream: int | None = None) -> None:
    _copy(runtime, Place(to), Place(origin), Box(size), kind, stream)


@call("cudaMemcpy2DAsync", without="cudaMemcpy2D", has_stream=True)
def copy_2d(
    runtime: Runtime,
    to: int,
    to_pitch: int,
    origin: int,
    origin_pitch: int,
    width: int,
    height: int,
    kind: Int,
    stream: int | None = None,
) -> None:
    _copy(runtime, Place(to, to_pitch), Place(origin, origin_pitch), Box(width, height), kind, stream)


def _place_3d(runtime: Runtime, description: int) -> Place:
    x, y, z, address, pitch, _, rows = runtime.get(description, "8x7Q")
    return Place(address + (z * rows + y) * pitch + x, pitch, pitch * rows)


@call("cudaMemcpy3DAsync", without="cudaMemcpy3D", has_stream=True)
def copy_3d(runtime: Runtime, parameters: int, stream: int | None = None) -> None:
    *extent, kind = runtime.get(parameters + 128, "3Qi")
    _copy(runtime, _place_3d(runtime, parameters + 64), _place_3d(runtime, parameters), Box(*extent), kind, stream)


def _fill(runtime: Runtime, place: Place, box: Box, value: int, stream: int | None) -> None:
    if not all(box):
        return
    target = End(runtime.memory, place, box, Deed.WRITE)
    if target.home is None:
        message = f"is given {place.address:#x}, which is not device memory"
        raise Mistake("host pointer", message, "use `memset` for the host's memory.")
    work = runtime.enqueue(stream or 0)
    data = np.broadcast_to(np.uint8(value & 0xFF), box[::-1])
    deed = target.deed_of_writing(data, target.region in runtime.unfinished.contested(work))
    target.write(data)
    target.mark_written()
    runtime.did(work, target.touches(deed))
    if stream is None and target.home is not Home.DEVICE:
        runtime.wait_for(work.stream.clock)


@call("cudaMemsetAsync", without="cudaMemset", has_stream=True)
def fill(runtime: Runtime, address: int, value: Int, size: int, stream: int | None = None) -> None:
    _fill(runtime, Place(address), Box(size), value, stream)


@call("cudaMemset2DAsync", without="cudaMemset2D", has_stream=True)
def fill_2d(
    runtime: Runtime, address: int, pitch: int, value: Int, width: int, height: int, stream: int | None = None
) -> None:
    _fill(runtime, Place(address, pitch), Box(width, height), value, stream)


@call("cudaMemset3DAsync", without="cudaMemset3D", has_stream=True)
def fill_3d(runtime: Runtime, pitched: Pitched, value: Int, extent: Extent, stream: int | None = None) -> None:
    address, pitch, _, rows = pitched
    _fill(runtime, Place(address, pitch, pitch * rows), Box(*extent), value, stream)


def _variable(runtime: Runtime, symbol: int) -> Region:
    region = None
    if symbol in runtime.symbols:
        unit, name = runtime.symbols[symbol]
        region = unit.variable(name, runtime.memory.device)
    if not region:
        raise Mistake("bad symbol", "is given something that is no device variable", SYMBOL_FIX, Code.INVALID_SYMBOL)
    return region


@call("cudaMemcpyToSymbolAsync", without="cudaMemcpyToSymbol", has_stream=True)
def copy_to_symbol(
    runtime: Runtime, symbol: int, origin: int, size: int, offset: int, kind: Int, stream: int | None = None
) -> None:
    copy(runtime, address_of(_variable(runtime, symbol)) + offset, origin, size, kind, stream)


@call("cudaMemcpyFromSymbolAsync", without="cudaMemcpyFromSymbol", has_stream=True)
def copy_from_symbol(
    runtime: Runtime, to: int, symbol: int, size: int, offset: int, kind: Int, stream: int | None = None
) -> None:
    copy(runtime, to, address_of(_variable(runtime, symbol)) + offset, size, kind, stream)


@call("cudaGetSymbolAddress")
def symbol_address(runtime: Runtime, result: int, symbol: int) -> None:
    runtime.put(result, "Q", address_of(_variable(runtime, symbol)))


@call("cudaGetSymbolSize")
def symbol_size(runtime: Runtime, result: int, symbol: int) -> None:
    runtime.put(result, "Q", _variable(runtime, symbol).size)
