"""Launches, and the attributes and occupancy of kernels."""

from __future__ import annotations

import math

from lanediff.programs import device
from lanediff.programs.launching import DYNAMIC_SHARED, LARGE_CLUSTERS, Request, launch, most_dynamic_shared
from lanediff.programs.mistakes import Code, Declined, Mistake
from lanediff.programs.modules import Kernel
from lanediff.programs.runtime import Runtime
from lanediff.reference.errors import Unsupported
from lanediff.reference.launch.code import Dim3
from lanediff.reference.launch.shapes import MAX_CLUSTER_SIZE, MAX_GROUP_SIZE
from lanediff.reference.ptx.isa.meanings import WARP
from lanediff.reference.ptx.machine.special_registers import MULTIPROCESSORS
from lanediff.reference.ptx.machine.tile import Shape

from .table import Int, call

# Values of `cudaLaunchAttributeID`. The hints are about caches and priorities, and change no result.
COOPERATIVE = 2
CLUSTER = 4
EARLY_START = 6
HINTS = (0, 1, 3, 5, 8, 9, 10, 11, 14)
ATTRIBUTE_BYTES = 72
CLUSTER_AXES = ("RequiredClusterWidth", "RequiredClusterHeight", "RequiredClusterDepth")
CARVEOUT = "PreferredSharedMemoryCarveout"
SCHEDULING = "ClusterSchedulingPolicyPreference"
# By `cudaFuncAttribute`.
SETTABLE = {8: DYNAMIC_SHARED, 9: CARVEOUT, **dict(enumerate(CLUSTER_AXES, 11)), 14: LARGE_CLUSTERS, 15: SCHEDULING}


@call("__cudaPushCallConfiguration", needs_the_device=False)
def push_configuration(runtime: Runtime, grid: Dim3, block: Dim3, shared_bytes: int, stream: int) -> None:
    runtime.thread.configurations.append((grid, block, shared_bytes, stream))


@call("__cudaPopCallConfiguration", needs_the_device=False)
def pop_configuration(runtime: Runtime, grid_at: int, block_at: int, shared_at: int, stream_at: int) -> None:
    if not runtime.thread.configurations:
        raise Mistake("no configuration", "calls a kernel as a plain function", "launch it with `<<<grid, block>>>`.")
    grid, block, shared_bytes, stream = runtime.thread.configurations.pop()
    runtime.put(grid_at, "3I", *grid)
    runtime.put(block_at, "3I", *block)
    runtime.put(shared_at, "Q", shared_bytes)
    runtime.put(stream_at, "Q", stream)


@call("__cudaGetKernel cudaGetKernel cudaGetFuncBySymbol", needs_the_device=False)
def kernel_handle(runtime: Runtime, result: int, function: int) -> None:
    runtime.kernel(function)
    runtime.put(result, "Q", function)


def _set_cluster(kernel: Kernel) -> Dim3 | None:
    x, y, z = (kernel.attributes.get(axis, 0) for axis in CLUSTER_AXES)
    return (x, y, z) if x and y and z else None


@call("cudaLaunchKernel __cudaLaunchKernel cudaLaunchCooperativeKernel", has_stream=True)
def launch_kernel(
    runtime: Runtime, function: int, grid: Dim3, block: Dim3, arguments: int, shared_bytes: int, stream: int
) -> None:
    kernel = runtime.kernel(function)
    shape = Shape(grid, block, shared_bytes, _set_cluster(kernel), "Cooperative" in runtime.call_name)
    launch(runtime, Request(kernel, shape, arguments, stream))


def _configured(runtime: Runtime, configuration: int, function: int, arguments: int = 0) -> Request:
    """From a `cudaLaunchConfig_t`."""
    kernel = runtime.kernel(function)
    x, y, z, width, height, depth, shared_bytes, stream, first, count = runtime.get(configuration, "6I3QI")
    attributes: dict[int, Dim3] = {}
    for number in range(count):
        which, a, b, c = runtime.get(first + number * ATTRIBUTE_BYTES, "I4x3I")
        if which not in (COOPERATIVE, CLUSTER, EARLY_START, *HINTS):
            message = f"the program launches with `cudaLaunchAttributeID` {which}, which lanediff does not have"
            raise Unsupported(message, "leave that attribute out of this program.", runtime.site.where)
        attributes[which] = a, b, c
    switches = {which for which, value in attributes.items() if value[0]}
    cluster = attributes.get(CLUSTER, _set_cluster(kernel))
    shape = Shape((x, y, z), (width, height, depth), shared_bytes, cluster, COOPERATIVE in switches)
    return Request(kernel, shape, arguments, stream, EARLY_START in switches)


@call("cudaLaunchKernelExC", has_stream=True)
def launch_configured(runtime: Runtime, configuration: int, function: int, arguments: int) -> None:
    launch(runtime, _configured(runtime, configuration, function, arguments))


@call("cudaFuncSetAttribute")
def set_attribute(runtime: Runtime, function: int, which: Int, value: Int) -> None:
    kernel = runtime.kernel(function)
    if which not in SETTABLE:
        raise Declined(Code.INVALID_VALUE)
    if SETTABLE[which] == DYNAMIC_SHARED:
        architecture = kernel.unit.ptx.architecture
        most = device.most_shared(architecture) - kernel.resources.shared_bytes
        if not 0 <= value <= most:
            message = f"asks for {value:,} bytes of dynamic shared memory, and sm_{architecture} has {most:,} to give"
            raise Mistake("too much shared memory", message, "use smaller tiles, or compile for a GPU that has more.")
    kernel.attributes[SETTABLE[which]] = value


@call("cudaFuncSetCacheConfig cudaFuncSetSharedMemConfig")
def tune_kernel(runtime: Runtime, function: int) -> None:
    """These change no result."""
    runtime.kernel(function)


def _most_lanes(kernel: Kernel) -> int:
    directives = kernel.declaration.directives
    bound = math.prod(directives.get("maxntid") or directives.get("reqntid") or [MAX_GROUP_SIZE])
    return min(bound, MAX_GROUP_SIZE, WARP * device.warps_that_fit(kernel.resources.registers))


@call("cudaFuncGetAttributes")
def get_attributes(runtime: Runtime, result: int, function: int) -> None:
    kernel = runtime.kernel(function)
    resources = kernel.resources
    directives = kernel.declaration.directives
    architecture = kernel.unit.ptx.architecture
    constants = sum(x.size for x in kernel.unit.outline.variables.values() if x.space == "const")
    cluster = kernel.declaration.extents("reqnctapercluster") or _set_cluster(kernel)
    sizes = [resources.shared_bytes, constants, resources.local_bytes]
    numbers = [_most_lanes(kernel), resources.registers, architecture, architecture, 0, most_dynamic_shared(kernel)]
    numbers += [kernel.attributes.get(CARVEOUT, -1), "explicitcluster" in directives, *(cluster or (0, 0, 0))]
    numbers += [kernel.attributes.get(SCHEDULING, 0), kernel.attributes.get(LARGE_CLUSTERS, 0)]
    runtime.put(result, f"3Q{len(numbers)}i", *sizes, *numbers)


@call("cudaFuncGetName")
def kernel_name(runtime: Runtime, result: int, function: int) -> None:
    runtime.put(result, "Q", runtime.text(runtime.kernel(function).symbol.encode()))


def _resident(kernel: Kernel, lanes: int, shared_bytes: int) -> int:
    if lanes <= 0:
        raise Declined(Code.INVALID_VALUE)
    if lanes > _most_lanes(kernel) or shared_bytes > most_dynamic_shared(kernel):
        return 0
    return device.resident_groups(kernel.resources, lanes, shared_bytes, kernel.unit.ptx.architecture)


@call("cudaOccupancyMaxActiveBlocksPerMultiprocessor cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags")
def occupancy(runtime: Runtime, result: int, function: int, lanes: Int, shared_bytes: int) -> None:
    runtime.put(result, "i", _resident(runtime.kernel(function), lanes, shared_bytes))


@call("cudaOccupancyAvailableDynamicSMemPerBlock")
def shared_left(runtime: Runtime, result: int, function: int, groups: Int, lanes: Int) -> None:
    kernel = runtime.kernel(function)
    if not 0 < groups <= _resident(kernel, lanes, 0):
        raise Declined(Code.INVALID_VALUE)
    each = (device.most_shared(kernel.unit.ptx.architecture) + device.RESERVED_SHARED) // groups
    left = each - each % device.SHARED_UNIT - device.RESERVED_SHARED - kernel.resources.shared_bytes
    runtime.put(result, "Q", min(left, most_dynamic_shared(kernel)))


@call("cudaOccupancyMaxActiveClusters")
def resident_clusters(runtime: Runtime, result: int, function: int, configuration: int) -> None:
    kernel, shape, *_ = _configured(runtime, configuration, function)
    size = math.prod(kernel.declaration.directives.get("reqnctapercluster") or shape.cluster_extents)
    runtime.put(result, "i", _resident(kernel, shape.group_size, shape.shared_bytes) * (MULTIPROCESSORS // size))


@call("cudaOccupancyMaxPotentialClusterSize")
def largest_cluster(runtime: Runtime, result: int, function: int) -> None:
    is_allowed_more = runtime.kernel(function).attributes.get(LARGE_CLUSTERS)
    runtime.put(result, "i", MAX_CLUSTER_SIZE if is_allowed_more else MAX_CLUSTER_SIZE // 2)
