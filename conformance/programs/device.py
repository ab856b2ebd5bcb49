"""The device that a program sees: an H100, with the limits of the architecture that the program was compiled for."""

from __future__ import annotations

from lanediff.reference.launch import shapes
from lanediff.reference.launch.plan import MAX_GROUPS
from lanediff.reference.ptx.isa.meanings import WARP
from lanediff.reference.ptx.machine import limits
from lanediff.reference.ptx.machine.special_registers import MULTIPROCESSORS, WARPS_IN_A_MULTIPROCESSOR

from .modules import Resources

KIB = 1024
REGISTERS = 64 * KIB  # of a multiprocessor, and the most for a workgroup
PARTITIONS = 4  # of a multiprocessor, each with its share of the registers
REGISTER_UNIT = 8
SHARED_UNIT = 128
RESERVED_SHARED = KIB
MAX_RESIDENT_GROUPS = 32
FIRST_WITH_CLUSTERS = 90


def most_shared(architecture: int) -> int:
    """For a workgroup whose kernel has asked for more than the usual 48 KiB."""
    return limits.SMALLER_SHARED.get(f"sm_{architecture}", shapes.MAX_SHARED // KIB) * KIB


def warps_that_fit(registers: int) -> int:
    for_a_warp = WARP * max(registers + -registers % REGISTER_UNIT, REGISTER_UNIT)
    return min(REGISTERS // PARTITIONS // for_a_warp * PARTITIONS, WARPS_IN_A_MULTIPROCESSOR)


def resident_groups(resources: Resources, lanes: int, shared_bytes: int, architecture: int) -> int:
    """On one multiprocessor."""
    shared = resources.shared_bytes + shared_bytes + RESERVED_SHARED
    by_shared = (most_shared(architecture) + RESERVED_SHARED) // (shared + -shared % SHARED_UNIT)
    return min(warps_that_fit(resources.registers) // -(-lanes // WARP), by_shared, MAX_RESIDENT_GROUPS)


def attributes(architecture: int) -> dict[str, tuple[str, int]]:
    """By the name of each `cudaDeviceAttr`, its member of `cudaDeviceProp` if it has one, and its value.

    All the others are 0: they are features that the stand-in lacks.
    """
    shared = most_shared(architecture)
    return {
        "ComputeCapabilityMajor": ("major", architecture // 10),
        "ComputeCapabilityMinor": ("minor", architecture % 10),
        "MultiProcessorCount": ("multiProcessorCount", MULTIPROCESSORS),
        "WarpSize": ("warpSize", WARP),
        "MaxThreadsPerBlock": ("maxThreadsPerBlock", shapes.MAX_GROUP_SIZE),
        **{f"MaxBlockDim{axis}": ("", most) for axis, most in zip("XYZ", shapes.MAX_WORKGROUP, strict=True)},
        **{f"MaxGridDim{axis}": ("", most) for axis, most in zip("XYZ", MAX_GROUPS, strict=True)},
        "MaxThreadsPerMultiProcessor": ("maxThreadsPerMultiProcessor", WARPS_IN_A_MULTIPROCESSOR * WARP),
        "MaxBlocksPerMultiprocessor": ("maxBlocksPerMultiProcessor", MAX_RESIDENT_GROUPS),
        "MaxRegistersPerBlock": ("regsPerBlock", REGISTERS),
        "MaxRegistersPerMultiprocessor": ("regsPerMultiprocessor", REGISTERS),
        "MaxSharedMemoryPerBlock": ("sharedMemPerBlock", limits.MAX_STATIC_SHARED),
        "MaxSharedMemoryPerBlockOptin": ("sharedMemPerBlockOptin", shared),
        "MaxSharedMemoryPerMultiprocessor": ("sharedMemPerMultiprocessor", shared + RESERVED_SHARED),
        "ReservedSharedMemoryPerBlock": ("reservedSharedMemPerBlock", RESERVED_SHARED),
        "TotalConstantMemory": ("totalConstMem", limits.MAX_CONSTANT),
        "MaxPitch": ("memPitch", 2**31 - 1),
        "TextureAlignment": ("textureAlignment", 512),
        "TexturePitchAlignment": ("texturePitchAlignment", 32),
        "ClockRate": ("", 1_980_000),
        "MemoryClockRate": ("", 2_619_000),
        "GlobalMemoryBusWidth": ("memoryBusWidth", 5120),
        "L2CacheSize": ("l2CacheSize", 50 << 20),
        "MaxPersistingL2CacheSize": ("persistingL2CacheMaxSize", 30 << 20),
        "MaxAccessPolicyWindowSize": ("accessPolicyMaxWindowSize", 128 << 20),
        "SingleToDoublePrecisionPerfRatio": ("", 2),
        "AsyncEngineCount": ("asyncEngineCount", 3),
        "MemSyncDomainCount": ("", 1),
        "GpuOverlap": ("", 1),
        "ConcurrentKernels": ("concurrentKernels", 1),
        "CanMapHostMemory": ("canMapHostMemory", 1),
        "UnifiedAddressing": ("unifiedAddressing", 1),
        "ManagedMemory": ("managedMemory", 1),
        "ConcurrentManagedAccess": ("concurrentManagedAccess", 1),
        "HostRegisterSupported": ("hostRegisterSupported", 1),
        "CanUseHostPointerForRegisteredMem": ("canUseHostPointerForRegisteredMem", 1),
        "MemoryPoolsSupported": ("memoryPoolsSupported", 1),
        "StreamPrioritiesSupported": ("streamPrioritiesSupported", 1),
        "GlobalL1CacheSupported": ("globalL1CacheSupported", 1),
        "LocalL1CacheSupported": ("localL1CacheSupported", 1),
        "ComputePreemptionSupported": ("computePreemptionSupported", 1),
        "CooperativeLaunch": ("cooperativeLaunch", 1),
        "ClusterLaunch": ("clusterLaunch", int(architecture >= FIRST_WITH_CLUSTERS)),
    }
