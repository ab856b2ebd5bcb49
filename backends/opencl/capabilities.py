"""What an OpenCL device promises, as the part of the language that it must then get right."""

from __future__ import annotations

from typing import Any

from lanediff import Edge, Op, Support, Type

from .rows import OPERATIONS

# Bits of cl_device_fp_config.
DENORM, CORRECTLY_ROUNDED_DIVIDE_SQRT = 1 << 0, 1 << 7
DOUBLES = "cl_khr_fp64"
WIDE_ATOMICS = ("cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics")


def extensions(device: Any) -> list[str]:
    """Those that the emitted code can use, and the device has."""
    return [name for name in (DOUBLES, *WIDE_ATOMICS) if name in device.extensions.split()]


def build_flags(device: Any) -> list[str]:
    rounds = device.single_fp_config & CORRECTLY_ROUNDED_DIVIDE_SQRT
    return ["-cl-std=CL1.2", "-w", *["-cl-fp32-correctly-rounded-divide-sqrt"] * bool(rounds)]


def support_of(device: Any) -> Support:
    has, floats = set(extensions(device)), device.single_fp_config
    types = frozenset(kind for kind in Type if kind is not Type.F64 or DOUBLES in has)
    return Support(
        types=types,
        operations=OPERATIONS if floats & CORRECTLY_ROUNDED_DIVIDE_SQRT else OPERATIONS - {Op.DIV, Op.SQRT},
        edges=frozenset(edge for edge in Edge if edge is not Edge.SUBNORMALS or floats & DENORM),
        atomic_types=frozenset(kind for kind in types if kind.bits < 64 or has.issuperset(WIDE_ATOMICS)),
        max_workgroup=min(device.max_work_group_size, Support.max_workgroup),
        max_shared_bytes=min(device.local_mem_size, Support.max_shared_bytes),
    )
