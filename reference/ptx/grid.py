"""One launch of a PTX entry: its shape, its parameters and variables in memory, and its special registers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanediff.reference.errors import InputError, Unsupported
from lanediff.reference.launch.code import OwnKernel
from lanediff.reference.types import Array

from .forms import Unknown
from .hazards import Reporter
from .link import Program
from .memory import WINDOWS, AddressSpace, Region, Storage
from .ordering import WARP, Clocks
from .parser import ARGUMENTS_FIX, check_arguments
from .registers import RAW, constant
from .syntax import Immediate, Instruction, Name, Variable, names_in, width

TILE_LANES = 1 << 14
TILE_BYTES = 1 << 24  # of shared and local memory
AXES = ("x", "y", "z")
Dim3 = tuple[int, int, int]

# PTX does not keep a parameter's sign, and the `b` types, which structs have, say nothing of what they hold.
PARAMETER_KINDS = {
    **{f"{sign}{bits}": f"an integer of {bits} bits" for sign in "us" for bits in (8, 16, 32)},
    **dict.fromkeys(("u64", "s64"), "a pointer or an integer of 64 bits"),
    "f32": "f32",
    "f64": "f64",
}
LANE_REGISTERS: dict[str, Callable[[Any], Any]] = {
    "%laneid": lambda lane: lane,
    "%lanemask_eq": lambda lane: 1 << lane,
    "%lanemask_lt": lambda lane: (1 << lane) - 1,
    "%lanemask_le": lambda lane: (2 << lane) - 1,
    "%lanemask_gt": lambda lane: (1 << WARP) - (2 << lane),
    "%lanemask_ge": lambda lane: (1 << WARP) - (1 << lane),
    "WARP_SZ": lambda lane: WARP,
}


class Grid:
    def __init__(
        self,
        program: Program,
        reporter: Reporter,
        groups: Dim3,
        workgroup: Dim3,
        args: Sequence[Storage | np.generic],
        *,
        shared_bytes: int = 0,
        seed: Sequence[int] = (0,),
        deadline: float = math.inf,
        statics: dict[str, Storage] | None = None,
    ) -> None:
        """`statics` keeps the module's global variables from one launch to the next."""
        self.program, self.reporter, self.deadline = program, reporter, deadline
        self.groups, self.workgroup, self.shared_bytes = groups, workgroup, shared_bytes
        self.group_size = math.prod(workgroup)
        if 0 < (limit := program.entry.max_lanes) < self.group_size:
            message = f"the kernel's launch bounds allow {limit} lanes in a workgroup, not {self.group_size}"
            raise InputError(message, "make `workgroup` smaller, or raise `__launch_bounds__`.")
        self.slots = -(-self.group_size // WARP) * WARP
        self.random = np.random.default_rng(seed)
        self.clocks = Clocks(self.slots, math.prod(groups), program.forms)
        self.memory, self.regions = AddressSpace(), dict[str, Region]()
        self.sites: dict[Instruction, int] = {}
        self._bind(args)
        self._place_variables({} if statics is None else statics)
        per_group = sum(self._group_bytes(region) for region in self.memory.regions if region.copies)
        if per_group > 16 * TILE_BYTES:
            raise Unsupported(f"a workgroup needs {per_group:,} bytes of shared and local memory", "use less.")
        self.tile_groups = max(1, min(TILE_LANES // self.slots, TILE_BYTES // (per_group or 1)))

    def _group_bytes(self, region: Region) -> int:
        return region.stride * (self.slots if region.copies == "lane" else 1)

    def _bind(self, args: Sequence[Storage | np.generic]) -> None:
        if self.reporter.kernel:
            _check_types(self.program.entry.params, self.reporter.kernel)
        check_arguments(self.program.entry.params, [8 if isinstance(x, Storage) else x.itemsize for x in args])
        for param, arg in zip(self.program.entry.params, args, strict=True):
            value = np.uint64(self.memory.add("global", arg, len(arg.data)).base) if isinstance(arg, Storage) else arg
            storage = Storage(param.name, np.frombuffer(value.tobytes(), np.uint8), 1, writable=False)
            self.regions[param.name] = self.memory.add("param", storage, param.size)

    def _needed_variables(self) -> dict[str, Variable]:
        """Those that the code names, and those that their initial values point to."""
        variables = self.program.variables
        names = sorted(self.program.used & (variables.keys() - self.regions.keys()))
        for name in names:
            pointed_to = {x for item in variables[name].initial or () for x in names_in(item)}
            names += sorted((pointed_to & variables.keys()) - {*names})
        return {name: variables[name] for name in names}

    def _place_variables(self, statics: dict[str, Storage]) -> None:
        fresh = []
        for name, variable in self._needed_variables().items():
            if variable.space not in ("global", "const"):
                self.regions[name] = self._private_region(name, variable)
                continue
            if name not in statics:
                data = np.zeros(variable.size, np.uint8)
                statics[name] = Storage(source_name(name), data, 1, writable=variable.space == "global")
                fresh.append((statics[name], variable))
            self.regions[name] = self.memory.add(variable.space, statics[name], variable.size)
        for storage, variable in fresh:
            self._initialise(storage, variable)

    def _private_region(self, name: str, variable: Variable) -> Region:
        """Its storage comes with each tile. All `extern __shared__` arrays are one."""
        label = "a local array" if name.startswith("__local_depot") else source_name(name)
        empty = Storage(label, np.zeros(0, np.uint8), 4)
        if variable.space != "shared":
            return self.memory.add("local", empty, variable.size, "lane")
        if not variable.size and (dynamic := [region for region in self.memory.regions if region.is_dynamic]):
            return dynamic[0]
        region = self.memory.add("shared", empty, variable.size or self.shared_bytes, "group")
        region.is_dynamic = not variable.size
        return region

    def _initialise(self, storage: Storage, variable: Variable) -> None:
        bits = width(variable.type)
        for place, item in zip(range(8 * variable.size // bits), variable.initial or (), strict=False):
            if isinstance(item, Name) and (target := self.regions.get(item.name)):
                item = Immediate(target.base + WINDOWS[target.space] + item.offset)
            if not isinstance(item, Immediate) or bits > 64:
                fix = "fill it in the kernel, or run the case on a GPU against a `program`, a `model` or `expect`."
                raise Unsupported(f"the PTX interpreter cannot initialise `{storage.name}`", fix)
            value = constant(item, variable.type if item.float_bits else f"b{bits}")
            storage.words(bits // 8)[place] = value.view(RAW[bits])

    def begin_tile(self, first_group: int, groups: int) -> None:
        self.clocks.begin(first_group, groups)
        self.forget_shared_accesses()
        for region in self.memory.regions:
            if region.copies:
                data = np.zeros(groups * self._group_bytes(region), np.uint8)
                region.storage = Storage(region.storage.name, data, 4, blank=True)

    def forget_shared_accesses(self) -> None:
        for region in self.memory.regions:
            if region.space == "shared":
                region.shadow, region.atomic_users = None, {}

    def special(self, name: str, group: Array, local: Array) -> Any:
        if name in LANE_REGISTERS:
            return LANE_REGISTERS[name](local % WARP)
        if name == "%dynamic_smem_size":
            return self.shared_bytes
        register, _, axis = name.partition(".")
        if register not in ("%tid", "%ntid", "%ctaid", "%nctaid") or axis not in AXES:
            raise Unknown(name)
        extents, at = self.workgroup if register in ("%tid", "%ntid") else self.groups, AXES.index(axis)
        if register.startswith("%n"):
            return extents[at]
        if extents[at] == 1:
            return 0
        return (local if register == "%tid" else group) // math.prod(extents[:at]) % extents[at]


def _check_types(declared: Sequence[Variable], kernel: OwnKernel) -> None:
    """A launch copies bits, so an integer given for a float of its size would run, as another number."""
    if len(declared) != len(kernel.params):
        return
    for number, (taken, given) in enumerate(zip(declared, kernel.params, strict=True), 1):
        if taken.type not in PARAMETER_KINDS:
            continue
        is_scalar = given.role == "scalar"
        size, is_float = (given.type.size, given.type.is_float) if is_scalar else (8, False)
        if (size, is_float) != (taken.size, taken.type.startswith("f")):
            what = given.type if is_scalar else "a buffer"
            message = f"`{given.name}` is {what}, but the kernel's parameter {number} is {PARAMETER_KINDS[taken.type]}"
            raise InputError(message, ARGUMENTS_FIX, kernel.source.file)


def source_name(symbol: str) -> str:
    """The last name in a mangled C++ symbol, such as `partial` in `_ZZ9block_sumE7partial`."""
    symbol = symbol.split("@")[0].split("#")[0]
    for start in range(len(symbol) - 1, 0, -1) if symbol.startswith("_Z") else ():
        for digits in (2, 1):
            length = symbol[start - digits : start]
            if length.isdecimal() and len(symbol.removesuffix("E")) <= start + int(length) <= len(symbol):
                return symbol[start : start + int(length)]
    return symbol
