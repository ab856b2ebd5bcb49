"""The one device, its properties and settings, and errors."""

from __future__ import annotations

import ctypes

from lanediff.backends.cuda.bindings import cuda_module
from lanediff.programs import device
from lanediff.programs.memory import CAPACITY
from lanediff.programs.mistakes import Code, Declined
from lanediff.programs.modules import Unit
from lanediff.programs.runtime import Runtime
from lanediff.reference.launch.plan import MAX_GROUPS
from lanediff.reference.launch.shapes import MAX_WORKGROUP

from .table import Int, call

VERSION = 13_000
DEVICE_NAME = b"lanediff PTX interpreter"
NAME_BYTES = 256
PROPERTIES_BYTES = 1008  # of `cudaDeviceProp`, throughout CUDA 13
LIMITS = (1024, 1 << 20, 8 << 20, 0, 2048, 64, 0)  # by `cudaLimit`, until the program sets one
UNKNOWN_ERROR = b"unrecognized error code"


def _require_ours(number: int) -> None:
    if number != 0:
        raise Declined(Code.INVALID_DEVICE)


@call("cudaGetDeviceCount", needs_the_device=False)
def device_count(runtime: Runtime, result: int) -> None:
    runtime.put(result, "i", 1)


@call("cudaGetDevice cudaChooseDevice", needs_the_device=False)
def current_device(runtime: Runtime, result: int) -> None:
    runtime.put(result, "i", 0)


@call("cudaSetDevice cudaInitDevice", needs_the_device=False)
def choose_device(runtime: Runtime, number: Int) -> None:
    _require_ours(number)


@call("cudaDriverGetVersion cudaRuntimeGetVersion", needs_the_device=False)
def version(runtime: Runtime, result: int) -> None:
    runtime.put(result, "i", VERSION)


@call("cudaDeviceCanAccessPeer")
def can_access_peer(runtime: Runtime, result: int, number: Int, peer: Int) -> None:
    _require_ours(number)
    _require_ours(peer)
    runtime.put(result, "i", 0)


@call("cudaDeviceGetAttribute", needs_the_device=False)
def attribute(runtime: Runtime, result: int, which: Int, number: Int) -> None:
    _require_ours(number)
    names = {known.value: known.name for known in cuda_module("bindings.runtime").cudaDeviceAttr}
    if which not in names:
        raise Declined(Code.INVALID_VALUE)
    _, value = device.attributes(runtime.architecture).get(names[which].removeprefix("cudaDevAttr"), ("", 0))
    runtime.put(result, "i", value)


@call("cudaGetDeviceProperties", needs_the_device=False)
def properties(runtime: Runtime, result: int, number: Int) -> None:
    _require_ours(number)
    memory = ctypes.create_string_buffer(PROPERTIES_BYTES)
    members = cuda_module("bindings.runtime").cudaDeviceProp(_ptr=ctypes.addressof(memory))
    for name, value in device.attributes(runtime.architecture).values():
        if name:
            setattr(members, name, value)
    members.name = DEVICE_NAME.ljust(NAME_BYTES, b"\0")
    members.totalGlobalMem = CAPACITY
    members.maxThreadsDim = list(MAX_WORKGROUP)
    members.maxGridSize = list(MAX_GROUPS)
    runtime.memory.write(result, memory.raw)


@call("cudaSetDeviceFlags")
def set_flags(runtime: Runtime, flags: Int) -> None:
    runtime.settings["flags"] = flags


@call("cudaGetDeviceFlags")
def get_flags(runtime: Runtime, result: int) -> None:
    runtime.put(result, "i", runtime.settings.get("flags", 0))


@call("cudaDeviceSetCacheConfig")
def set_cache(runtime: Runtime, preference: Int) -> None:
    runtime.settings["cache"] = preference


@call("cudaDeviceGetCacheConfig")
def get_cache(runtime: Runtime, result: int) -> None:
    runtime.put(result, "i", runtime.settings.get("cache", 0))


@call("cudaDeviceSetLimit")
def set_limit(runtime: Runtime, which: Int, value: int) -> None:
    if which not in range(len(LIMITS)):
        raise Declined(Code.UNSUPPORTED_LIMIT)
    runtime.settings[f"limit {which}"] = value


@call("cudaDeviceGetLimit")
def get_limit(runtime: Runtime, result: int, which: Int) -> None:
    if which not in range(len(LIMITS)):
        raise Declined(Code.UNSUPPORTED_LIMIT)
    runtime.put(result, "Q", runtime.settings.get(f"limit {which}", LIMITS[which]))


@call("cudaProfilerStart cudaProfilerStop cudaCtxResetPersistingL2Cache cudaDeviceSetSharedMemConfig")
def tune(runtime: Runtime) -> None:
    """These change no result."""


@call("cudaDeviceReset", needs_the_device=False)
def reset(runtime: Runtime) -> None:
    runtime.wait_for()
    units = {handle: unit for handle, unit in runtime.handles.items() if isinstance(unit, Unit)}
    for block in list(runtime.memory.live.values()):
        if block.address not in runtime.symbols:  # the host has the address of a managed variable for good
            runtime.memory.free(block, runtime.site)
    for unit in units.values():
        unit.variables = {name: x for name, x in unit.variables.items() if x.address in runtime.memory.live}
    runtime.handles = dict(units)
    runtime.settings.clear()
    runtime.lasting_error = Code.SUCCESS
    runtime.thread.last_error = Code.SUCCESS


@call("cudaPeekAtLastError", needs_the_device=False)
def peek_at_error(runtime: Runtime) -> int:
    return runtime.thread.last_error


@call("cudaGetLastError", needs_the_device=False)
def take_error(runtime: Runtime) -> int:
    """That of a trap stays, once a call has met it."""
    error = runtime.thread.last_error
    if error != runtime.lasting_error:
        runtime.thread.last_error = Code.SUCCESS
    return error


@call("cudaGetErrorName cudaGetErrorString", needs_the_device=False)
def describe_error(runtime: Runtime, code: Int) -> int:
    bindings = cuda_module("bindings.runtime")
    if code not in list(bindings.cudaError_t):
        return runtime.text(UNKNOWN_ERROR)
    _, text = getattr(bindings, runtime.call_name)(bindings.cudaError_t(code))
    return runtime.text(text)
