"""Refuses the launches that a GPU would refuse."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from lanediff.reference.errors import InputError
from lanediff.reference.launch.plan import MAX_GROUPS
from lanediff.reference.launch.shapes import MAX_CLUSTER_SIZE, MAX_GROUP_SIZE, MAX_SHARED, MAX_WORKGROUP
from lanediff.reference.ptx.syntax.nodes import Function

from .grid import RESIDENT_LANES, WORKSPACE_HALVES, Grid
from .program import Program
from .special_registers import MULTIPROCESSORS
from .tile import Shape

KIB = 1024
MAX_STATIC_SHARED = 48 * KIB
MAX_CONSTANT = 64 * KIB
MAX_PARAMETERS = 32764
MAX_RESIDENT_GROUPS = 32 * MULTIPROCESSORS
SMALLER_SHARED = {"sm_75": 64, "sm_80": 163, "sm_86": 99, "sm_87": 163, "sm_89": 99, "sm_120": 99, "sm_121": 99}  # KiB

Refusal = tuple[str, str]  # a message and its fix


class RefusedLaunch(InputError):
    """A launch that no GPU of the kernel's architecture accepts."""


def accepted_shape(program: Program, shape: Shape) -> Shape:
    """With what the kernel itself settles."""
    cluster = shape.cluster or program.entry.extents("reqnctapercluster")
    is_cooperative = shape.cooperative or not program.names_read.isdisjoint(WORKSPACE_HALVES)
    shape = replace(shape, cluster=cluster, cooperative=is_cooperative)
    for refusal in (*_bad_sizes(program.entry, shape), *_bad_clusters(program.entry, shape)):
        raise RefusedLaunch(*refusal)
    return shape


def check_memory(grid: Grid) -> None:
    for refusal in _too_much_memory(grid):
        raise RefusedLaunch(*refusal)


def _bad_sizes(entry: Function, shape: Shape) -> Iterator[Refusal]:
    for name, extents, limits in (("workgroup", shape.workgroup, MAX_WORKGROUP), ("grid", shape.groups, MAX_GROUPS)):
        if not all(1 <= extent <= limit for extent, limit in zip(extents, limits, strict=True)):
            yield f"no GPU launches a {name} of {list(extents)}", f"keep each extent from 1 up to {list(limits)}."
    if shape.group_size > MAX_GROUP_SIZE:
        yield f"no GPU launches a workgroup of {shape.group_size} lanes", f"use at most {MAX_GROUP_SIZE}."
    bound = math.prod(entry.extents("maxntid") or shape.workgroup)
    if bound < shape.group_size:
        message = f"the kernel's launch bounds allow {bound} lanes in a workgroup, not {shape.group_size}"
        yield message, "make `workgroup` smaller, or raise `__launch_bounds__`."
    required = entry.extents("reqntid") or shape.workgroup
    if required != shape.workgroup:
        message = f"the kernel's `.reqntid` asks for a workgroup of {list(required)}, not {list(shape.workgroup)}"
        yield message, f"set `workgroup` to {list(required)}."
    resident = min(MAX_RESIDENT_GROUPS, RESIDENT_LANES // MULTIPROCESSORS // max(shape.slots, 1) * MULTIPROCESSORS)
    if shape.cooperative and shape.group_count > resident:
        message = f"a cooperative launch must be resident all at once, and {shape.group_count:,} workgroups cannot be"
        yield message, f"launch at most {resident:,}, and let each loop over the work."


def _bad_clusters(entry: Function, shape: Shape) -> Iterator[Refusal]:
    if shape.cluster is None:
        if "explicitcluster" in entry.directives:
            yield "the kernel must be launched in clusters", "give the launch a `cluster`."
        return
    required = entry.extents("reqnctapercluster") or shape.cluster
    if required != shape.cluster:
        yield f"the kernel asks for clusters of {list(required)}, not {list(shape.cluster)}", "leave `cluster` out."
    most = min(MAX_CLUSTER_SIZE, *entry.directives.get("maxclusterrank", ()), MAX_CLUSTER_SIZE)
    if not 1 <= shape.cluster_size <= most:
        yield f"a cluster of {shape.cluster_size} workgroups cannot be launched", f"use from 1 to {most}."
    elif any(groups % extent for groups, extent in zip(shape.groups, shape.cluster, strict=True)):
        message = f"a grid of {list(shape.groups)} is not made of whole clusters of {list(shape.cluster)}"
        yield message, "round the grid up to a multiple of the cluster."


def shared_limit(target: str) -> int:
    """The bytes that a workgroup can have."""
    return SMALLER_SHARED.get(target.rstrip("af"), MAX_SHARED // KIB) * KIB


def _too_much_memory(grid: Grid) -> Iterator[Refusal]:
    program = grid.program
    target = program.module.target
    # sm_90a allows more, but a file is compiled for it here whether or not its author would.
    if grid.shared.static_bytes > MAX_STATIC_SHARED and not program.accumulators:
        message = f"the kernel declares {grid.shared.static_bytes:,} bytes of shared memory, and 48 KiB is the most"
        yield message, "declare it `extern __shared__`, and ask for its size with `shared_bytes`."
    most = shared_limit(target) // KIB
    needed = grid.shared.static_bytes + grid.shape.shared_bytes
    if needed > most * KIB:
        yield f"a workgroup needs {needed:,} bytes of shared memory, and {target} has {most} KiB", "use smaller tiles."
    constants = sum(variable.size for variable in program.variables.values() if variable.space == "const")
    if constants > MAX_CONSTANT:
        yield f"the file has {constants:,} bytes of constant memory, and 64 KiB is the most", "pass a buffer instead."
    parameters = sum(param.size for param in program.entry.params)
    if parameters > MAX_PARAMETERS:
        yield f"the parameters take {parameters:,} bytes, and {MAX_PARAMETERS:,} is the most", "pass a buffer instead."
