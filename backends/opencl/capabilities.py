"""What an OpenCL device promises, as the part of the language that it must then get right."""

from __future__ import annotations

from typing import Protocol

from lanediff import Edge, Op, Support, Type

from .rows import OPENCL_TYPES, OPERATIONS

# Bits of cl_device_fp_config.
KEEPS_SUBNORMALS = 1 << 0
CORRECTLY_ROUNDED_DIVIDE_SQRT = 1 << 7

DOUBLES = "cl_khr_fp64"
WIDE_ATOMICS = ("cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics")


class Device(Protocol):
    """What is read here of a `pyopencl.Device`."""

    extensions: str
    single_fp_config: int
    max_work_group_size: int
    local_mem_size: int


def extensions(device: Device) -> list[str]:
    """Those that the emitted code can use, and the device has."""
    return [name for name in (DOUBLES, *WIDE_ATOMICS) if name in device.extensions.split()]


def build_flags(device: Device) -> list[str]:
    flags = ["-cl-std=CL1.2", "-w"]
    if device.single_fp_config & CORRECTLY_ROUNDED_DIVIDE_SQRT:
        flags.append("-cl-fp32-correctly-rounded-divide-sqrt")
    return flags


def support_of(device: Device) -> Support:
    available = set(extensions(device))
    types = frozenset(OPENCL_TYPES)
    if DOUBLES not in available:
        types -= {Type.F64}
    atomic_types = types
    if not available.issuperset(WIDE_ATOMICS):
        atomic_types -= {Type.U64, Type.I64, Type.F64}
    operations = OPERATIONS
    if not device.single_fp_config & CORRECTLY_ROUNDED_DIVIDE_SQRT:
        operations -= {Op.DIV, Op.SQRT}
    edges = frozenset(Edge)
    if not device.single_fp_config & KEEPS_SUBNORMALS:
        edges -= {Edge.SUBNORMALS}
    return Support(
        types=types,
        operations=operations,
        edges=edges,
        atomic_types=atomic_types,
        max_workgroup=min(device.max_work_group_size, Support.max_workgroup),
        max_shared_bytes=min(device.local_mem_size, Support.max_shared_bytes),
    )
