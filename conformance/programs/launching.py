"""Runs one launch on the interpreter, unless a GPU would refuse it."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lanediff.reference.errors import Crash, Hazard, LanediffError, Timeout, Unsupported
from lanediff.reference.ptx.checks.bounds import POINTER_FIX
from lanediff.reference.ptx.checks.undefined import FIX as UNDEFINED_FIX
from lanediff.reference.ptx.isa.meanings import WARP
from lanediff.reference.ptx.machine.grid import WORKSPACE_NAME
from lanediff.reference.ptx.machine.limits import MAX_STATIC_SHARED, RefusedLaunch, accepted_shape
from lanediff.reference.ptx.machine.special_registers import MULTIPROCESSORS
from lanediff.reference.ptx.machine.tile import Shape

from . import device
from .footprints import Deed, Footprint, Touch
from .memory import Block, Home, home_of, is_shared
from .mistakes import Code, Mistake
from .modules import Kernel
from .record import KernelRecord
from .runtime import Runtime
from .sites import Site
from .streams import Work

PORTABLE_CLUSTER = 8
MOST_REGISTERS = 255
DYNAMIC_SHARED = "MaxDynamicSharedMemorySize"
LARGE_CLUSTERS = "NonPortableClusterSizeAllowed"
HOST_POINTER_FIX = "copy the data into memory from `cudaMalloc` and pass that, or use `cudaMallocManaged`."
# The checks give their advice in the words of case files.
REWORDED = {
    POINTER_FIX: "correct the pointer or its index, and see that it was allocated.",
    UNDEFINED_FIX: "write it before it is read (with a barrier between, if another lane writes it), or guard its use. "
    "`cudaMalloc` does not clear memory, so copy to it or call `cudaMemset`.",
    "`shared_bytes`": "the launch's bytes of dynamic shared memory",
    "`workgroup`": "the block",
    "a `cluster`": "the attribute `cudaLaunchAttributeClusterDimension`",
    "`cluster`": "the cluster's dimensions",
    "run the case on a GPU against a `program`, a `model` or `expect`": "test this kernel on a GPU through a case file",
}


class Request(NamedTuple):
    kernel: Kernel
    shape: Shape
    arguments: int  # the address of a pointer to each
    stream: int
    may_start_early: bool = False  # before the kernel ahead of it in its stream has ended


class _Refusal(NamedTuple):
    message: str
    fix: str
    code: Code


class Stopped(Exception):
    """The program cannot go on after a launch. The kernel's record says why."""


def reworded(fix: str) -> str:
    for old, new in REWORDED.items():
        fix = fix.replace(old, new)
    return fix


def most_dynamic_shared(kernel: Kernel) -> int:
    return kernel.attributes.get(DYNAMIC_SHARED, max(MAX_STATIC_SHARED - kernel.resources.shared_bytes, 0))


def _refusals(kernel: Kernel, shape: Shape, is_cooperative: bool) -> Iterator[_Refusal]:
    """Those that only a runtime knows of. The assembler is asked only where its answer could matter."""
    declared = sum(x.size + x.alignment for x in kernel.executable.program.variables.values() if x.space == "shared")
    may_be_too_much = DYNAMIC_SHARED in kernel.attributes or declared + shape.shared_bytes > MAX_STATIC_SHARED
    if may_be_too_much and shape.shared_bytes > (most := most_dynamic_shared(kernel)):
        message = f"it asks for {shape.shared_bytes:,} bytes of dynamic shared memory, and may have {most:,}"
        fix = f"first raise `cudaFuncAttribute{DYNAMIC_SHARED}` with `cudaFuncSetAttribute`."
        yield _Refusal(message, fix, Code.INVALID_VALUE)
    warps = shape.slots // WARP
    if warps > device.warps_that_fit(MOST_REGISTERS) and warps > device.warps_that_fit(kernel.resources.registers):
        message = f"{shape.group_size} lanes with {kernel.resources.registers} registers each are too many for a block"
        fix = f"use a smaller block, or give the kernel `__launch_bounds__({shape.group_size})`."
        yield _Refusal(message, fix, Code.OUT_OF_RESOURCES)
    if shape.cluster_size > PORTABLE_CLUSTER and not kernel.attributes.get(LARGE_CLUSTERS):
        fix = f"use at most {PORTABLE_CLUSTER}, or set `cudaFuncAttribute{LARGE_CLUSTERS}`."
        yield _Refusal(f"a cluster has {shape.cluster_size} blocks", fix, Code.INVALID_CLUSTER_SIZE)
    if is_cooperative:
        architecture = kernel.unit.ptx.architecture
        each = device.resident_groups(kernel.resources, shape.group_size, shape.shared_bytes, architecture)
        if shape.group_count > each * MULTIPROCESSORS:
            message = f"{shape.group_count:,} blocks cannot all be resident, as a cooperative launch needs"
            fix = "size the grid with `cudaOccupancyMaxActiveBlocksPerMultiprocessor`."
            yield _Refusal(message, fix, Code.COOPERATIVE_TOO_LARGE)


def launch(runtime: Runtime, request: Request) -> None:
    kernel = request.kernel
    site = runtime.sites.of(runtime.message.frames, skipped=(kernel.symbol, kernel.name))
    try:
        shape = accepted_shape(kernel.executable.program, request.shape)
        refusal = next(_refusals(kernel, shape, request.shape.cooperative), None)
        if not refusal:
            _run(runtime, request, site)
            return
    except RefusedLaunch as refused:
        code = Code.COOPERATIVE_TOO_LARGE if request.shape.cooperative else Code.INVALID_VALUE
        refusal = _Refusal(refused.message, reworded(refused.fix), code)
    opening = f"a GPU refuses to launch `{kernel.name}`:"
    raise Mistake(f"refused launch of {kernel.name}", refusal.message, refusal.fix, refusal.code, opening, site)


def _arguments(runtime: Runtime, request: Request) -> list[bytes]:
    parameters = request.kernel.declaration.params
    pointers = runtime.get(request.arguments, f"{len(parameters)}Q")
    args = [
        runtime.memory.read(pointer, parameter.size) for pointer, parameter in zip(pointers, parameters, strict=True)
    ]
    for arg in args:
        words = np.frombuffer(arg, np.uint64, len(arg) // 8).tolist()
        runtime.given_to_kernels.update(filter(None, map(runtime.memory.near, words)))
    return args


def _enqueued(runtime: Runtime, request: Request, site: Site) -> Work:
    stream = runtime.stream(request.stream)
    work = runtime.timeline.enqueue(stream, f"`{request.kernel.name}`", site)
    waits = any(x.code.form == "griddepcontrol.wait" for x in request.kernel.executable.program.statements)
    if request.may_start_early and not waits and 0 < stream.last_kernel == work.number - 1:
        work.after[stream] = max(work.number - 2, runtime.timeline.host.get(stream, 0))
    stream.last_kernel = work.number
    return work


def _run(runtime: Runtime, request: Request, site: Site) -> None:
    kernel = request.kernel
    interpreter = runtime.interpreter
    args = _arguments(runtime, request)
    work = _enqueued(runtime, request, site)
    source = kernel.executable.source_map.kernel
    record = runtime.record.kernels.setdefault(kernel.name, KernelRecord(source.source if source else None))
    record.launches += 1
    kernel.launches += 1
    runtime.record.architecture = kernel.unit.outline.target
    runtime.memory.before_a_launch()
    interpreter.memory.variables = kernel.unit.variables
    if runtime.saver:
        runtime.saver.before(kernel, runtime.memory)
    footprint = Footprint(runtime.unfinished.contested(work))
    started = time.perf_counter()
    try:
        interpreter.launch(kernel.executable, request.shape, args, [footprint])
    except RefusedLaunch:
        record.launches -= 1
        raise
    except Crash as trap:
        record.failure = record.failure or trap
        runtime.lasting_error = Code.ASSERT if "__assertfail" in kernel.ptx else Code.LAUNCH_FAILURE
        return
    except LanediffError as error:
        if isinstance(error, Timeout) and time.perf_counter() - started < runtime.record.seconds:
            raise TimeoutError from None  # most of the time went to other launches
        error.fix = reworded(error.fix)
        record.failure = _late(error, footprint) if isinstance(error, Timeout) else error
        raise Stopped(kernel.name) from None
    finally:
        record.seconds += time.perf_counter() - started
        _keep_hazards(runtime, kernel, footprint, site)
    if interpreter.halted and time.monotonic() > interpreter.deadline:
        raise TimeoutError
    if interpreter.halted:
        raise Stopped(kernel.name)
    touches = footprint.touches()
    _finish(runtime, request, work, touches)
    if runtime.saver:
        runtime.saver.after(kernel, request.shape, args, footprint, site)


def _late(timeout: Timeout, footprint: Footprint) -> LanediffError:
    """A launch ends before its call returns, so a kernel that waits for the host would wait in vain."""
    for region, deed, _ in footprint.touches():
        if deed is Deed.WATCH and home_of(region) is not Home.DEVICE:
            message = f"{timeout.message}\n  it watches `{region.name}`, which the host cannot change during a launch"
            fix = "if it waits for the host, set the flag before the launch. Otherwise look for a loop that never ends."
            return Unsupported(message, fix, timeout.where)
    timeout.fix += " A kernel cannot wait here for work that is enqueued after it."
    return timeout


def _finish(runtime: Runtime, request: Request, work: Work, touches: Sequence[Touch]) -> None:
    for touch in touches:
        if home_of(touch.region) is Home.REGISTERED and touch.deed.changes:
            for start, stop in zip(touch.spans.starts.tolist(), touch.spans.stops.tolist(), strict=True):
                runtime.peer.write(touch.region.address + start, touch.region.data[start:stop].tobytes())
    if not request.shape.cooperative and any(touch.region.name == WORKSPACE_NAME for touch in touches):
        name = request.kernel.name
        message = f"`{name}` synchronises its grid, and its launch is not cooperative"
        fix = "launch it with `cudaLaunchCooperativeKernel`."
        runtime.record.found_at(work.site, f"uncooperative launch of {name}", message, fix)
    program = request.kernel.executable.program
    may_publish = any(x.code.opcode in ("fence", "membar") or ".release" in x.code.form for x in program.statements)
    signals = may_publish and any(touch.deed is Deed.UPDATE and is_shared(touch.region) for touch in touches)
    runtime.did(work._replace(signals_the_host=signals), touches)


def _keep_hazards(runtime: Runtime, kernel: Kernel, footprint: Footprint, site: Site) -> None:
    """With what only the whole program shows: the launch, and what became of the memory."""
    record = runtime.record.kernels[kernel.name]
    for found in runtime.interpreter.hazards_of(kernel.executable):
        if found.detail in record.hazards:
            continue
        hazard = found.recast(Hazard)
        hazard.fix = reworded(hazard.fix)
        record.hazards[hazard.detail] = hazard
        for address in footprint.wild:
            stray = f"{address:#x}, which is in no buffer"
            if stray in hazard.message and runtime.peer.has_mapped(address):
                hazard.message = hazard.message.replace(stray, f"{address:#x}, which is a host pointer")
                hazard.fix = HOST_POINTER_FIX
        for block in footprint.freed:
            if (
                isinstance(block, Block)
                and hazard.detail.startswith(f"freed in {block.name}:")
                and block.freed_at.where
            ):
                hazard.message += f"\n  freed{block.freed_at.quoted}"
        if site.where:
            hazard.message += f"\n  launched{site.quoted}"
