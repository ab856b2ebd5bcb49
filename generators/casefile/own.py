"""Reads `cuda:`, which names a user's own kernel."""

from __future__ import annotations

from collections.abc import Mapping

from lanediff.reference.language.nodes import Kernel
from lanediff.reference.language.parser import MAX_GROUP_SIZE, WORKGROUP_FIX, dim3, is_workgroup
from lanediff.reference.launch.code import OwnKernel, Param, Role
from lanediff.reference.source import Source

from .data import SOURCES
from .fields import Field
from .tree import read_text

MAX_DYNAMIC_SHARED = 227 * 1024


def read_own_kernel(field: Field, args: Mapping[str, Field], program: Kernel | None) -> OwnKernel:
    spec = field.mapping(
        ["file", "entry", "workgroup", "include", "define", "shared_bytes"], ["file", "entry", "workgroup"]
    )
    path, shown = spec["file"].path(), spec["file"].shown_path()
    sizes = [size.integer(1, MAX_GROUP_SIZE) for size in spec["workgroup"].one_or_more()]
    if not is_workgroup(sizes):
        raise spec["workgroup"].error("this is not a workgroup that a GPU can launch", WORKGROUP_FIX)
    declared = {param.name: param for param in program.params} if program else {}
    defines = spec["define"].mapping() if "define" in spec else {}
    return OwnKernel(
        spec["entry"].text(),
        dim3(sizes),
        tuple(declared.get(name) or _parameter(name, arg) for name, arg in args.items()),
        Source(read_text(path, shown), shown),
        str(path.resolve()),
        tuple(str(item.path().resolve()) for item in spec["include"].one_or_more()) if "include" in spec else (),
        tuple(f"{name}={value.text()}" for name, value in defines.items()),
        spec["shared_bytes"].integer(0, MAX_DYNAMIC_SHARED) if "shared_bytes" in spec else 0,
    )


def _parameter(name: str, arg: Field) -> Param:
    if not arg.is_mapping or "type" not in (spec := arg.mapping()):
        raise arg.error(f"`{name}` has no type", "write `{type: u32, value: 7}` or `{type: f32, fill: 0, count: 64}`.")
    if "value" in spec and not spec["value"].is_list:
        return Param(name, spec["type"].type(), Role.SCALAR)
    return Param(name, spec["type"].type(), Role.INOUT if spec.keys() & SOURCES.keys() else Role.OUT)
