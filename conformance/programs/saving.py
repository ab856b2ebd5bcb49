"""Writes launches as case files, each with its data and with the interpreter's results as its answers."""

from __future__ import annotations

import hashlib
import os
import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

from lanediff.backends.cuda.ptx_text import to_assemble
from lanediff.reference.launch.plan import MAX_BUFFER_BYTES, MAX_LANES
from lanediff.reference.launch.tensor_map import TENSOR_MAP_BYTES, decode_tensor_map
from lanediff.reference.ptx.machine import taint
from lanediff.reference.ptx.machine.grid import WORKSPACE_NAME
from lanediff.reference.ptx.machine.memory import Region
from lanediff.reference.ptx.machine.tile import Shape
from lanediff.reference.ptx.syntax.nodes import Variable
from lanediff.reference.ptx.syntax.signature import variable_name
from lanediff.reference.types import U8, Array, Type

from .buffer_rules import Launched, rules_for
from .footprints import Footprint
from .memory import Memory, address_of
from .modules import Kernel
from .sites import Site

Description = dict[str, object]
MAX_NAME = 80


class SavedLaunch(NamedTuple):
    id: str
    kernel: str
    path: Path | None
    obstacle: str  # why it cannot be compared with a GPU, if it cannot


class _Unsaveable(Exception):
    pass


class LaunchSaver:
    """Unless it takes every launch, it takes each kernel's 1st, 2nd, 4th, 8th and so on."""

    def __init__(self, folder: Path, program: str, takes_all: bool) -> None:
        self.seconds = 0.0
        self.saved: list[SavedLaunch] = []
        self._folder = folder
        self._program = program
        self._takes_all = takes_all
        self._numbers: Counter[str] = Counter()
        self._before: dict[Region, Array] | None = None
        self._launched_at = 0.0

    def before(self, kernel: Kernel, memory: Memory) -> None:
        self._numbers[kernel.name] += 1
        self._before = None
        if not self._takes_all and kernel.launches.bit_count() > 1:
            return
        started = time.monotonic()
        kernel.unit.variable("", memory.device)  # places them all
        regions = [*memory.live.values(), *kernel.unit.variables.values()]
        self._before = {region: region.data.copy() for region in regions}
        for region in regions:  # a replay starts from these very bytes, however they came about
            region.doubts = taint.CLEAN
            if region.taint is not None:
                region.taint &= ~taint.FLAGS
        self._launched_at = time.monotonic()
        self.seconds += self._launched_at - started

    def after(self, kernel: Kernel, shape: Shape, args: Sequence[bytes], footprint: Footprint, site: Site) -> None:
        if self._before is None:
            return
        started = time.monotonic()
        name = _plain(f"{self._program}-{kernel.name[:MAX_NAME]}-{self._numbers[kernel.name]}")
        touched = dict.fromkeys(touch.region for touch in footprint.touches() if touch.region.name != WORKSPACE_NAME)
        before = {region: self._before[region] for region in touched if region in self._before}
        launched = Launched(kernel, shape, args, before, footprint.stored_sizes, started - self._launched_at)
        try:
            case = _CaseFile(launched, self._folder, name)
            path = case.write(f"Launch {self._numbers[kernel.name]} of {kernel.name}{site.at}")
            obstacle = "" if case.answers else case.why_no_answers
            self.saved.append(SavedLaunch(name, kernel.name, path, obstacle))
        except _Unsaveable as reason:
            self.saved.append(SavedLaunch(name, kernel.name, None, str(reason)))
        self._before = None
        self.seconds += time.monotonic() - started


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


@dataclass
class _CaseFile:
    launched: Launched
    folder: Path
    name: str
    answers: Description = field(default_factory=dict)

    def __post_init__(self) -> None:
        launched = self.launched
        shape = launched.shape
        if shape.group_count * shape.group_size > MAX_LANES or sum(x.size for x in launched.before) > MAX_BUFFER_BYTES:
            raise _Unsaveable("the launch is too large for a case file")
        self._symbols = {region: symbol for symbol, region in launched.kernel.unit.variables.items()}
        self._regions = [region for region in launched.before if not self._is_the_compilers(region)]
        self._changed = [x for x in self._regions if x in launched.stored_sizes]
        self._rules = rules_for(launched)
        self._names: dict[Region, str] = {}
        for number, region in enumerate(self._regions):
            if region in self._symbols:
                self._names[region] = f"::{variable_name(self._symbols[region])}"
            else:
                self._names[region] = f"{_plain(region.name).replace('-', '_')}_{number}"

    @property
    def why_no_answers(self) -> str:
        if not self._changed:
            return "the launch writes nothing"
        return "all that the launch writes may legally vary, or holds addresses"

    def _is_the_compilers(self, region: Region) -> bool:
        """A string or a table, which the PTX itself sets."""
        return self._symbols.get(region, "").startswith(("$", "__cudart", "__unnamed"))

    def write(self, title: str) -> Path:
        launched = self.launched
        shape = launched.shape
        parameters = launched.kernel.declaration.params
        args = {f"arg{place}": self._argument(place, parameter) for place, parameter in enumerate(parameters)}
        compare: Description = {}
        for region in self._regions:
            name = self._names[region]
            args[name] = self._data(f"{name}.before", launched.before[region], self._rules[region].type)
            if region in self._changed:
                self._judge(region, compare)
        cuda: Description = {"file": self._ptx_file(), "entry": launched.kernel.symbol}
        cuda |= {"workgroup": list(shape.workgroup), "shared_bytes": shape.shared_bytes}
        if shape.cluster:
            cuda["cluster"] = list(shape.cluster)
        if shape.cooperative:
            cuda["cooperative"] = True
        document: Description = {"cuda": cuda, "groups": list(shape.groups), "args": args}
        if not self.answers:
            document["compare"] = "none"
        else:
            document["expect"] = self.answers
            if compare:
                document["compare"] = compare
        path = self.folder / f"{self.name}.yaml"
        text = yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=120)
        path.write_text(f"# {_plain_comment(title)}\n{text}")
        return path

    def _judge(self, region: Region, compare: Description) -> None:
        name = self._names[region]
        rule = self._rules[region]
        if rule.compare == "none" or self._links(region.data) or self._links(self.launched.before[region]):
            compare[name] = "none"
            return
        self.answers[name] = {"file": self._array_file(f"{name}.after", region.data, rule.type)}
        if rule.compare:
            compare[name] = rule.compare

    def _argument(self, place: int, parameter: Variable) -> object:
        data = np.frombuffer(self.launched.args[place], np.uint8)
        links = self._links(data, is_argument=True)
        if len(data) == 8 and links and parameter.type != "b8":
            return links[0]
        if (parameter.type == "b8" and len(data) > 1) or len(data) > 8:
            return self._data(f"arg{place}", data, U8, links)
        if parameter.type in ("f32", "f64"):
            return {"type": parameter.type, "value": f"0x{data[::-1].tobytes().hex()}"}
        return {"type": f"u{8 * len(data)}", "value": int.from_bytes(data.tobytes(), "little")}

    def _data(self, name: str, data: Array, kind: Type, links: dict[int, Description] | None = None) -> Description:
        description: Description = {"type": str(kind), "file": self._array_file(name, data, kind)}
        if links := links or self._links(data):
            description["pointers"] = links
        return description

    def _links(self, data: Array, is_argument: bool = False) -> dict[int, Description]:
        """By offset. An address of something that the launch does not touch is a number like any other."""
        words = data[: len(data) // 8 * 8].view(np.uint64)
        links: dict[int, Description] = {}
        for region in self._regions:
            margin = max(region.size, 1 << 16) if is_argument else 0  # as in `values - 1`
            for index in np.flatnonzero(words - np.uint64(address_of(region) - margin) <= region.size + 2 * margin):
                offset = 8 * int(index)
                links[offset] = self._link(region, int(words[index]), data[offset:][:TENSOR_MAP_BYTES].tobytes())
        return links

    def _link(self, region: Region, address: int, context: bytes) -> Description:
        start, rest = divmod(address - address_of(region), self._rules[region].type.size)
        if region.space == "const" or rest:
            raise _Unsaveable("the launch has a pointer that a case file cannot describe")
        pointer: Description = {"pointer": self._names[region], "start": start}
        decoded = decode_tensor_map(context) if len(context) == TENSOR_MAP_BYTES else None
        if not decoded:
            return pointer
        _, layout = decoded
        sizes = {key: list(getattr(layout, key)) for key in ("extents", "strides", "box", "steps")}
        outside = "nan" if layout.fills_nan else "zero"
        return {
            "tensor_map": pointer,
            **sizes,
            "element": layout.element,
            "swizzle": layout.swizzle,
            "outside": outside,
        }

    def _array_file(self, name: str, data: Array, kind: Type) -> str:
        relative = f"{self.name}/{re.sub(r'[^A-Za-z0-9_.]', '_', name)}.npy"
        os.makedirs(self.folder / self.name, exist_ok=True)
        np.save(self.folder / relative, data.view(kind.dtype))
        return relative

    def _ptx_file(self) -> str:
        kernel = self.launched.kernel
        text = to_assemble(kernel.unit.ptx.text, [kernel.symbol]).encode()
        relative = f"ptx/{_plain(kernel.name[:MAX_NAME])}-{hashlib.sha256(text).hexdigest()[:12]}.ptx"
        os.makedirs(self.folder / "ptx", exist_ok=True)
        (self.folder / relative).write_bytes(text)
        return relative


def _plain_comment(text: str) -> str:
    """A case file is a template too."""
    return re.sub(r"[^\w ./:-]", "_", text, flags=re.ASCII)
