"""Answers one message from a process: a call, a call that the table lacks, or a fault."""

from __future__ import annotations

from lanediff.reference.errors import Unsupported

from .calls import EXPORTS
from .calls.table import Export
from .executables import SHARED_FIX
from .memory import Block, Home
from .mistakes import Code, Declined, Mistake
from .peer import FAULT, LACKING, Message, Unreachable
from .runtime import LEGACY_STREAM, PER_THREAD_STREAM, Runtime

FAULTING_FRAME = 3  # after the glue's two, and the one that returns from a signal
WAIT_FIX = "wait for it first, with `cudaStreamSynchronize`, `cudaEventSynchronize` or `cudaDeviceSynchronize`."
LACK_FIX = "do without it in this program, or test the kernels through case files. docs/exec.md lists what is there."
DRIVER_FIX = f"use the runtime API for it. If the program has a runtime of its own, {SHARED_FIX}."


def serve(runtime: Runtime, message: Message) -> None:
    runtime.message = message
    if message.number == FAULT:
        runtime.peer.answer(_may_go_on(runtime, message.args[0]))
    elif message.number == LACKING:
        name = runtime.peer.read(*message.args[:2]).decode()
        fix = LACK_FIX if name.lstrip("_").startswith("cuda") else DRIVER_FIX
        raise Unsupported(f"the program calls `{name}`, which lanediff does not have", fix, runtime.site.where)
    else:
        runtime.peer.answer(_answer(runtime, EXPORTS[message.number], message))


def _answer(runtime: Runtime, export: Export, message: Message) -> int:
    runtime.call_name = export.plain_name
    runtime.default_stream = PER_THREAD_STREAM if export.is_per_thread else LEGACY_STREAM
    try:
        if runtime.lasting_error and export.call.needs_the_device:
            raise Declined(runtime.lasting_error)
        try:
            return export.call.run(runtime, message.args) or Code.SUCCESS
        except Unreachable as problem:
            raise _bad_pointer(runtime, problem) from None
    except Declined as declined:
        if isinstance(declined, Mistake):
            opening = declined.opening or f"`{export.plain_name}`"
            kind = f"{declined.kind} in {export.plain_name}"
            runtime.record.found_at(declined.site or runtime.site, kind, f"{opening} {declined.message}", declined.fix)
        runtime.thread.last_error = declined.code
        return declined.code


def _bad_pointer(runtime: Runtime, problem: Unreachable) -> Mistake:
    if region := runtime.memory.near(problem.address):
        message = f"needs host memory, and is given `{region.name}`, which is on the device"
        return Mistake("device pointer", message, "give it a host variable, and copy that to the device.")
    message = f"is given {problem.size:,} bytes at {problem.address:#x}, and the host does not have them all"
    return Mistake("bad host pointer", message, "correct the pointer, or the size, which is in bytes.")


def _may_go_on(runtime: Runtime, address: int) -> bool:
    """After the host has touched a page that it may not."""
    site = runtime.sites.of([frame + 1 for frame in runtime.message.frames[FAULTING_FRAME:][:1]])
    site = site if site.where else runtime.sites.of(runtime.message.frames[FAULTING_FRAME:])
    region = runtime.memory.near(address)
    if not region:
        runtime.record.hint(f"the host touches {address:#x}{site.quoted}")
        return False
    offset = address - region.address
    name = region.name
    if runtime.guards.covers(region, offset):
        if conflict := runtime.guards.faulted(region, offset):
            work, touch = conflict.earlier
            lines = [
                f"the host uses `{name}`, at byte {offset:,}, without waiting for the device",
                f"{work.name}, in {work.stream.name}, {touch.deed} it{work.site.quoted}",
                f"the host uses it{site.quoted}",
            ]
            runtime.record.found(f"race with the host on {name}", lines, WAIT_FIX, work.site, site)
        return True
    if isinstance(region, Block) and region.is_freed:
        kind = "use after free"
        message = f"the host uses `{name}`, which was freed{region.freed_at.at}"
        fix = "free it only after its last use."
    elif isinstance(region, Block) and region.home is not Home.DEVICE:
        kind = "out of bounds"
        message = f"the host uses byte {offset:,} of `{name}`, out of bounds: it has {region.size:,} bytes"
        fix = "correct the index, or allocate more."
    else:
        kind = "device pointer"
        message = f"the host uses `{name}`, which is device memory"
        fix = "copy it with `cudaMemcpy`, or allocate it with `cudaMallocManaged`."
    runtime.record.found_at(site, f"{kind} on the host", message, fix)
    return False
