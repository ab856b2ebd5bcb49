"""A module's global and constant variables, which outlive a launch, and the addresses of its functions."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from lanediff.reference.errors import Unsupported
from lanediff.reference.ptx.isa.spaces import WINDOWS
from lanediff.reference.ptx.syntax.nodes import Group, Immediate, Module, Name, Operand, Variable, source_name, width

from .literals import literal
from .memory import DeviceMemory, Region
from .registers import RAW

FIRST_FUNCTION = 0x1000
FUNCTION_SPACING = 0x100


def function_address(module: Module, name: str) -> int | None:
    if name not in module.functions:
        return None
    return FIRST_FUNCTION + FUNCTION_SPACING * list(module.functions).index(name)


def lasting_regions(module: Module, variables: dict[str, Variable], memory: DeviceMemory) -> dict[str, Region]:
    """Places and initialises those that no launch has needed yet. They must include all that they point to."""
    fresh = {name: variable for name, variable in variables.items() if name not in memory.variables}
    for name, variable in fresh.items():
        data = np.zeros(variable.size, np.uint8)
        is_global = variable.space == "global"
        region = Region(source_name(name), variable.size, space=variable.space, data=data, writable=is_global)
        memory.variables[name] = memory.spaces[variable.space].add(region)
    for name, variable in fresh.items():
        _initialise(memory.variables[name], variable, [_resolved(x, module, memory) for x in variable.initial or ()])
    return {name: memory.variables[name] for name in variables}


def changed_variables(module: Module, memory: DeviceMemory, leaving_out: Collection[Region]) -> set[str]:
    """Those that no longer hold what their initialisers give."""
    changed = set()
    for name, region in memory.variables.items():
        variable = module.variables.get(name)
        if variable and region.writable and region not in leaving_out:
            first = Region(region.name, variable.size, space=variable.space, data=np.zeros(variable.size, np.uint8))
            _initialise(first, variable, [_resolved(x, module, memory) for x in variable.initial or ()])
            if not np.array_equal(first.data, region.data):
                changed.add(name)
    return changed


def _initialise(region: Region, variable: Variable, items: list[Operand]) -> None:
    bits = width(variable.type)
    for place, item in zip(range(8 * variable.size // bits), items, strict=False):
        if not isinstance(item, Immediate) or bits > 64:
            fix = "fill it in the kernel, or run the case on a GPU against a `program`, a `model` or `expect`."
            raise Unsupported(f"the PTX interpreter cannot initialise `{region.name}`", fix)
        value = literal(item, variable.type if item.float_bits else f"b{bits}")
        region.words(bits // 8)[place] = value.view(RAW[bits])


def _resolved(item: Operand, module: Module, memory: DeviceMemory) -> Operand:
    """A bare name is an address in its variable's own space."""
    match item:
        case Name(name=name, offset=offset) if name in memory.variables:
            return Immediate(memory.variables[name].address + offset)
        case Name(name=name) if address := function_address(module, name):
            return Immediate(address)
        case Group(bracket="(", items=[Name(name=name, offset=offset)]) if name in memory.variables:
            target = memory.variables[name]
            return Immediate(WINDOWS[target.space] + target.address + offset)
    return item
