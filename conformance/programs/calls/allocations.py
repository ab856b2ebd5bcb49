"""Device, pitched, pinned, registered and managed memory."""

from __future__ import annotations

import re

from lanediff.programs.footprints import Deed, Spans, Touch
from lanediff.programs.memory import CAPACITY, Block, Home, address_of, home_of
from lanediff.programs.mistakes import Code, Declined, Mistake
from lanediff.programs.runtime import Runtime
from lanediff.programs.sites import Site

from .table import Extent, Int, call

PITCH = 512
POOL = 0x1000  # the handle of the device's one memory pool
MEMORY_TYPES = {None: 0, Home.PINNED: 1, Home.REGISTERED: 1, Home.DEVICE: 2, Home.MANAGED: 3}
NO_DEVICE = -2
RELEASED_BY = {
    Home.DEVICE: "cudaFree",
    Home.MANAGED: "cudaFree",
    Home.PINNED: "cudaFreeHost",
    Home.REGISTERED: "cudaHostUnregister",
}
_NAMES = (
    re.compile(r"(?:Alloc|Malloc)\w*\s*\([^,&]*&\s*\(?\s*([\w.>-]+)"),  # cudaMalloc((void**) &name, ...
    re.compile(r"Register\s*\(\s*([\w.>-]+)\s*,"),
    re.compile(r"_vector\s*<.*>\s+(\w+)\s*[({=]"),  # thrust::device_vector<int> name(...
)


def _name(site: Site, home: Home) -> str:
    """What the source calls it, if the line shows that."""
    for pattern in _NAMES:
        if found := pattern.search(site.text):
            return found[1]
    return f"{home}_memory"


def _allocate(runtime: Runtime, result: int, size: int, home: Home) -> Block | None:
    site = runtime.site
    block = runtime.memory.allocate(_name(site, home), size, home, site) if size else None
    runtime.put(result, "Q", block.address if block else 0)
    return block


def _to_release(runtime: Runtime, address: int, function: str) -> Block:
    block = runtime.memory.near(address)
    if not isinstance(block, Block):
        fix = "release memory with the counterpart of the call that allocated it."
        raise Mistake("bad free", f"is given {address:#x}, which the CUDA runtime did not allocate", fix)
    if block.is_freed:
        message = f"frees `{block.name}`, which was already freed{block.freed_at.at}"
        raise Mistake("double free", message, "free it once.")
    if address != block.address:
        message = f"is given byte {address - block.address:,} of `{block.name}`, which is not its start"
        raise Mistake("bad free", message, "pass the pointer that the allocation gave.")
    if RELEASED_BY[block.home] != function:
        raise Mistake(
            "bad free", f"is given `{block.name}`, which is {block.home}", f"use `{RELEASED_BY[block.home]}`."
        )
    return block


def _whole(block: Block) -> list[Touch]:
    return [Touch(block, Deed.WRITE, Spans.of_rows([0], block.size))]


@call("cudaMalloc")
def allocate(runtime: Runtime, result: int, size: int) -> None:
    _allocate(runtime, result, size, Home.DEVICE)


@call("cudaMallocManaged")
def allocate_managed(runtime: Runtime, result: int, size: int) -> None:
    _allocate(runtime, result, size, Home.MANAGED)


@call("cudaHostAlloc", without="cudaMallocHost")
def allocate_pinned(runtime: Runtime, result: int, size: int, flags: Int = 0) -> None:
    if block := _allocate(runtime, result, size, Home.PINNED):
        block.flags_given = flags


@call("cudaMallocPitch")
def allocate_pitched(runtime: Runtime, result: int, pitch_result: int, width: int, height: int) -> None:
    pitch = width + -width % PITCH
    _allocate(runtime, result, pitch * height, Home.DEVICE)
    runtime.put(pitch_result, "Q", pitch)


@call("cudaMalloc3D")
def allocate_3d(runtime: Runtime, result: int, extent: Extent) -> None:
    width, height, depth = extent
    allocate_pitched(runtime, result, result + 8, width, height * depth)
    runtime.put(result + 16, "QQ", width, height)


@call("cudaMallocAsync", has_stream=True)
def allocate_in_stream(runtime: Runtime, result: int, size: int, stream: int) -> None:
    """Another stream that does not wait for this conflicts with it, as with a write."""
    work = runtime.enqueue(stream)
    if block := _allocate(runtime, result, size, Home.DEVICE):
        runtime.did(work, _whole(block))


@call("cudaMallocFromPoolAsync", has_stream=True)
def allocate_from_pool(runtime: Runtime, result: int, size: int, pool: int, stream: int) -> None:
    allocate_in_stream(runtime, result, size, stream)


@call("cudaFreeAsync", has_stream=True)
def free_in_stream(runtime: Runtime, address: int, stream: int) -> None:
    if address:
        block = _to_release(runtime, address, "cudaFree")
        runtime.did(runtime.enqueue(stream), _whole(block))
        runtime.memory.free(block, runtime.site)


@call("cudaFree cudaFreeHost cudaHostUnregister")
def free(runtime: Runtime, address: int) -> None:
    if address:
        block = _to_release(runtime, address, runtime.call_name)
        runtime.wait_for()
        runtime.memory.free(block, runtime.site)


@call("cudaHostRegister")
def register(runtime: Runtime, address: int, size: int, flags: Int) -> None:
    if not size:
        raise Declined(Code.INVALID_VALUE)
    if any(x.address < address + size and address < x.address + x.size for x in runtime.memory.live.values()):
        raise Declined(Code.ALREADY_REGISTERED)
    site = runtime.site
    runtime.record.unchecked("registered", "the host is taken to wait before it uses this registered memory", site)
    runtime.memory.register(_name(site, Home.REGISTERED), address, size).flags_given = flags


def _pinned(runtime: Runtime, address: int) -> Block:
    block = runtime.memory.locate(address, 0, "uses")
    if not isinstance(block, Block) or block.home is Home.DEVICE:
        raise Declined(Code.INVALID_VALUE)
    return block


@call("cudaHostGetDevicePointer")
def device_pointer(runtime: Runtime, result: int, address: int) -> None:
    _pinned(runtime, address)
    runtime.put(result, "Q", address)


@call("cudaHostGetFlags")
def pinned_flags(runtime: Runtime, result: int, address: int) -> None:
    runtime.put(result, "I", _pinned(runtime, address).flags_given)


@call("cudaPointerGetAttributes")
def pointer_attributes(runtime: Runtime, result: int, address: int) -> None:
    region = runtime.memory.near(address)
    is_inside = region and not region.is_freed and 0 <= address - address_of(region) < region.size
    home = home_of(region) if is_inside else None
    on_device = address if home else 0
    on_host = 0 if home is Home.DEVICE else address
    runtime.put(result, "iiQQ", MEMORY_TYPES[home], 0 if home else NO_DEVICE, on_device, on_host)


@call("cudaMemGetInfo")
def memory_left(runtime: Runtime, free_result: int, total_result: int) -> None:
    runtime.put(free_result, "Q", CAPACITY - runtime.memory.used)
    runtime.put(total_result, "Q", CAPACITY)


@call("cudaMemPrefetchAsync cudaMemAdvise", has_stream=True)
def advise(runtime: Runtime, address: int, size: int) -> None:
    """Where the pages lie changes no result."""
    if home_of(runtime.memory.locate(address, size, "covers")) is not Home.MANAGED:
        raise Mistake("not managed", "is given memory that is not managed", "allocate it with `cudaMallocManaged`.")


@call("cudaStreamAttachMemAsync", has_stream=True)
def attach(runtime: Runtime, stream: int, address: int, size: int) -> None:
    runtime.stream(stream)
    advise(runtime, address, size)


@call("cudaDeviceGetDefaultMemPool cudaDeviceGetMemPool")
def default_pool(runtime: Runtime, result: int) -> None:
    runtime.put(result, "Q", POOL)


@call("cudaMemPoolSetAttribute cudaMemPoolTrimTo")
def tune_pool(runtime: Runtime, pool: int) -> None:
    """How much a pool keeps changes no result."""
    if pool != POOL:
        raise Declined(Code.INVALID_VALUE)
