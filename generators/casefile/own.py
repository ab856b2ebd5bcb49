"""Reads `cuda:`, which names a user's own kernel."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from lanediff.reference.language.parser import MAX_GROUP_SIZE, WORKGROUP_FIX, dim3, is_workgroup
from lanediff.reference.launch.code import Dim3, OwnKernel, Param, Role
from lanediff.reference.source import read_source

from .data import SOURCES
from .fields import Field

MAX_DYNAMIC_SHARED = 227 * 1024
REQUIRED_KEYS = ("file", "entry", "workgroup")
OPTIONAL_KEYS = ("include", "define", "flags", "shared_bytes")


def read_own_kernel(field: Field, args: Mapping[str, Field], declared: Iterable[Param]) -> OwnKernel:
    """It takes the case's `args` in order. Those that no program has `declared` must state their types."""
    section = field.mapping([*REQUIRED_KEYS, *OPTIONAL_KEYS], REQUIRED_KEYS)
    path = section["file"].path()
    shown = section["file"].shown_path()
    workgroup = _workgroup(section["workgroup"])
    defines = section.mapping("define")
    known = {param.name: param for param in declared}
    return OwnKernel(
        name=section["entry"].text(),
        workgroup=workgroup,
        params=tuple(known.get(name) or _parameter(name, arg) for name, arg in args.items()),
        source=read_source(path, shown),
        path=str(path.resolve()),
        includes=tuple(str(folder.path().resolve()) for folder in section.one_or_more("include")),
        defines=tuple(f"{name}={value.text()}" for name, value in defines.items()),
        flags=tuple(flag.text() for flag in section.one_or_more("flags")),
        shared_bytes=section.integer("shared_bytes", 0, MAX_DYNAMIC_SHARED, default=0),
    )


def _workgroup(field: Field) -> Dim3:
    sizes = [size.integer(1, MAX_GROUP_SIZE) for size in field.one_or_more()]
    if not is_workgroup(sizes):
        raise field.error("this is not a workgroup that a GPU can launch", WORKGROUP_FIX)
    return dim3(sizes)


def _parameter(name: str, arg: Field) -> Param:
    if not arg.find("type"):
        raise arg.error(f"`{name}` has no type", "write `{type: u32, value: 7}` or `{type: f32, fill: 0, count: 64}`.")
    section = arg.mapping()
    if "value" in section and not section["value"].is_list:
        role = Role.SCALAR
    elif section.keys() & SOURCES.keys():
        role = Role.INOUT
    else:
        role = Role.OUT
    return Param(name, section["type"].type(), role)
