"""Writes a case to start from, with guesses at all that a kernel's signature and code leave open."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lanediff.reference.launch.code import Dim3
from lanediff.reference.launch.shapes import dim3
from lanediff.reference.launch.signature import (
    ArrayOf,
    Descriptor,
    Layout,
    Member,
    Number,
    Parameter,
    PointerTo,
    Struct,
    element_type,
)
from lanediff.reference.ptx.syntax.nodes import Module
from lanediff.reference.ptx.syntax.signature import names_reached
from lanediff.reference.types import BOOL, U8

HEADING = """\
# Written by `lanediff init`. Every size and value is a guess, so make them those of a real launch:
# with wrong ones, an overrun can be the case's fault, or can go unseen.
"""
CHECKS_ONLY = "compare: none  # only the checks. To judge the results too, replace this with `model: model.py:function`"
GROUPS = 2  # on each axis that the kernel tells apart, so that a race between workgroups can show
WORKGROUPS: dict[str, Dim3] = {"z": (8, 8, 2), "y": (16, 16, 1), "x": (128, 1, 1)}  # by the last axis that is read
SIDE = 32  # each of several integers, which are mostly the extents of a matrix
HIGHEST_INDEX = 15  # of integer data, so that it can serve as indices
SHARED_PER_LANE = 16
LISTED = 2  # items in a buffer that has to be written out
MAP_DATA = "{type: f16, random: 1, count: 4096}"
MAP_SHAPE = "extents: [64, 64], box: [16, 16]"
_PLAIN = re.compile(r"[\w$][\w$./+-]*", re.A)
_OPENS_A_TEMPLATE = re.compile(r"\{(?=[{%#])")


@dataclass(frozen=True)
class LaunchGuess:
    workgroup: Dim3
    groups: Dim3
    shared_bytes: int

    @property
    def lanes(self) -> int:
        return math.prod(self.workgroup) * math.prod(self.groups)


def guess_launch(module: Module, symbol: str, workgroup: Dim3 | None = None) -> LaunchGuess:
    names = names_reached(module, symbol)
    entry = module.functions[symbol]
    if not workgroup:
        last_axis = next((axis for axis in "zy" if f"%tid.{axis}" in names), "x")
        workgroup = WORKGROUPS[last_axis]
        bound = math.prod(entry.directives.get("maxntid", ()))
        if required := entry.extents("reqntid"):
            workgroup = required
        elif "maxntid" in entry.directives and (last_axis == "x" or bound < math.prod(workgroup)):
            workgroup = (bound, 1, 1)
    clusters = entry.extents("reqnctapercluster") or (1, 1, 1)
    groups = [size * (GROUPS if f"%ctaid.{axis}" in names else 1) for axis, size in zip("xyz", clusters, strict=True)]
    is_dynamic = any(x.space == "shared" and not x.size for name, x in module.variables.items() if name in names)
    return LaunchGuess(workgroup, dim3(groups), SHARED_PER_LANE * math.prod(workgroup) if is_dynamic else 0)


def quoted(text: str) -> str:
    """As YAML and then Jinja give it back."""
    if _PLAIN.fullmatch(text):
        return text
    return json.dumps(_OPENS_A_TEMPLATE.sub('{{ "{" }}', text), ensure_ascii=False)


def starter_case(name: str, keys: Mapping[str, str], parameters: Sequence[Parameter], launch: LaunchGuess) -> str:
    """`keys` are those under `cuda` that say what to compile, as YAML."""
    lines = [f"name: {quoted(name)}"] if name else []
    lines += ["cuda:", *(f"  {key}: {value}" for key, value in keys.items())]
    lines.append(f"  workgroup: {list(launch.workgroup)}")
    if launch.shared_bytes:
        lines.append(f"  shared_bytes: {launch.shared_bytes}")
    lines.append(f"groups: {list(launch.groups)}")
    if arguments := _Arguments(parameters, launch.lanes).written:
        lines += ["args:", *(f"  {quoted(name)}: {value}" for name, value in arguments.items())]
    return "\n".join([*lines, CHECKS_ONLY, ""])


class _Arguments:
    """A lone integer is taken for the number of lanes, and several for the sides of a matrix."""

    def __init__(self, parameters: Sequence[Parameter], lanes: int) -> None:
        integers = sum(_integers_in(parameter.layout) for parameter in parameters)
        self._integer = lanes if integers < 2 else SIDE
        self._count = lanes if integers < 2 else max(lanes, SIDE * SIDE)
        self._seed = 0
        self.written = {parameter.name: "" for parameter in parameters}  # and after them, what is only pointed to
        for parameter in parameters:
            layout = parameter.layout
            if isinstance(layout, PointerTo):
                self.written[parameter.name] = self._buffer(parameter.name, layout.target)
            else:
                self.written[parameter.name] = self._value(parameter.name, layout)

    def _value(self, name: str, layout: Layout) -> str:
        match layout:
            case Number(kind) if kind is BOOL:
                return "true"
            case Number(kind) if kind.is_float:
                return "0.5"
            case Number():
                return str(self._integer if self._integer < 1 << 8 * layout.size - 1 else SIDE)
            case PointerTo():
                return self._added(name, self._buffer(name, layout.target))
            case Descriptor():
                return f"{{tensor_map: {self._added(name, MAP_DATA)}, {MAP_SHAPE}}}"
            case ArrayOf():
                return self._list(name, layout.item, layout.count)
            case Struct() if layout.members:
                members = [f"{quoted(x.name)}: {self._member(name, x)}" for x in _settable(layout)]
                return f"{{{', '.join(members)}}}"
        return f"{{type: u8, fill: 0, count: {layout.size}}}"

    def _member(self, owner: str, member: Member) -> str:
        return "0" if member.bits else self._value(f"{owner}_{member.name}", member.layout)

    def _list(self, name: str, item: Layout, count: int) -> str:
        return f"[{', '.join(self._value(f'{name}_{index}', item) for index in range(count))}]"

    def _added(self, owner: str, description: str) -> str:
        name = f"{owner}_data"
        while name in self.written:
            name += "_"
        self.written[name] = description
        return quoted(name)

    def _buffer(self, name: str, target: Layout | None) -> str:
        if isinstance(target, Descriptor):
            return self._value(name, target)
        if target and _holds_addresses(target):
            return self._list(name, target, LISTED)
        kind = element_type(target)
        if not target or not kind:
            size = target.size if target and target.size else SHARED_PER_LANE
            return f"{{type: {U8}, fill: 0, count: {self._count * size}}}"
        self._seed += 1
        limits = f", range: [0, {HIGHEST_INDEX}]" if kind.is_integer else ""
        stated = f"type: {kind}, " if isinstance(target, Struct) else ""  # or `count` could be a member's name
        return f"{{{stated}random: {self._seed}{limits}, count: {self._count * target.size // kind.size}}}"


def _settable(struct: Struct) -> list[Member]:
    """Of a union, only one."""
    members: list[Member] = []
    for member in struct.members:
        if not (member.in_union and members and member.offset < members[-1].offset + members[-1].layout.size):
            members.append(member)
    return members


def _integers_in(layout: Layout) -> int:
    match layout:
        case Number(kind):
            return int(kind.is_integer)
        case ArrayOf():
            return layout.count * _integers_in(layout.item)
        case Struct():
            return sum(_integers_in(member.layout) for member in layout.members)
    return 0


def _holds_addresses(layout: Layout) -> bool:
    match layout:
        case ArrayOf():
            return _holds_addresses(layout.item)
        case Struct():
            return any(_holds_addresses(member.layout) for member in layout.members)
    return isinstance(layout, PointerTo | Descriptor)
