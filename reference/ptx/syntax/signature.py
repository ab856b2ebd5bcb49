"""Holds a launch's arguments against an entry's parameters. A driver would copy whatever bits it was given."""

from __future__ import annotations

import re
from collections.abc import Sequence

from lanediff.reference.errors import InputError, suggest
from lanediff.reference.launch import signature
from lanediff.reference.launch.code import POINTER_BYTES, OwnKernel, Param, Role
from lanediff.reference.types import F32, F64, NARROW_FLOATS, Type

from .nodes import Function, Module, Variable, names_in
from .parser import parse_ptx

FIX = "list `args` in parameter order, each with the type that the kernel declares."
# PTX does not keep a parameter's sign, and the `b` types, which structs have, say nothing of what they hold.
DESCRIPTIONS = {
    **{f"{sign}{bits}": f"an integer of {bits} bits" for sign in "us" for bits in (8, 16, 32)},
    **dict.fromkeys(("u64", "s64"), "a pointer or an integer of 64 bits"),
    "f32": "f32",
    "f64": "f64",
}
LAYOUTS: dict[str, signature.Layout] = {
    "f32": signature.Number(F32),
    "f64": signature.Number(F64),
    "b64": signature.Opaque(POINTER_BYTES, may_point=True),
    **{
        f"{sign}{8 * size}": signature.Opaque(size, may_point=size == POINTER_BYTES, is_integer=True)
        for sign in "us"
        for size in (1, 2, 4, 8)
    },
}
# The driver puts the address of a cooperative launch's barrier in these.
GRID_REGISTERS = frozenset({"%envreg1", "%envreg2"})
_MANGLED_VARIABLE = re.compile(r"_Z[NL]*(\d.*)")
_NAME_LENGTH = re.compile(r"L?([1-9]\d*)")
_UNNAMED_SCOPES = ("_INTERNAL", "_GLOBAL__N")


def check_signature(entry: Function, kernel: OwnKernel) -> None:
    if len(entry.params) == len(kernel.params):
        for number, (declared, given) in enumerate(zip(entry.params, kernel.params, strict=True), 1):
            if not _fits(declared, given):
                what = given.type if given.role is Role.SCALAR else "a buffer"
                wanted = DESCRIPTIONS[declared.type]
                message = f"`{given.name}` is {what}, but the kernel's parameter {number} is {wanted}"
                raise InputError(message, FIX, kernel.source.file)
    check_sizes(entry, [_size(param) for param in kernel.params])


def check_sizes(entry: Function, sizes: list[int]) -> None:
    taken = [param.size for param in entry.params]
    if taken != sizes:
        raise InputError(f"the kernel takes parameters of {taken} bytes, and was given {sizes}", FIX)


def _size(param: Param) -> int:
    return param.type.size * param.count if param.role is Role.SCALAR else POINTER_BYTES


def _fits(declared: Variable, given: Param) -> bool:
    """An integer given for a float of its size would run, as another number."""
    if declared.type not in DESCRIPTIONS:
        return True
    is_float = given.role is Role.SCALAR and given.type in (F32, F64)
    return _size(given) == declared.size and is_float == declared.type.startswith("f")


def synchronises_its_grid(module: Module, entry: str) -> bool:
    """Whether it only works in a cooperative launch."""
    return not names_reached(module, entry).isdisjoint(GRID_REGISTERS)


def names_reached(module: Module, entry: str) -> set[str]:
    """The registers, variables and functions that the entry names, or a function that it calls."""
    named = {entry}
    waiting = [entry]
    while waiting:
        body = module.functions[waiting.pop()].body
        fresh = {name for code in body for name in names_in(*code.operands)} - named
        named |= fresh
        waiting += fresh & module.functions.keys()
    return named


def variable_name(symbol: str) -> str:
    """As C++ names it, such as `ns::table` for `_ZN2ns5tableE`. A symbol that is no such name stays as it is."""
    mangled = _MANGLED_VARIABLE.fullmatch(symbol)
    if not mangled:
        return symbol
    rest = mangled[1]
    names = []
    while length := _NAME_LENGTH.match(rest):
        end = length.end() + int(length[1])
        names.append(rest[length.end() : end])
        rest = rest[end:]
    if rest not in ("", "E"):
        return symbol
    return "::".join(name for name in names if not name.startswith(_UNNAMED_SCOPES))


def variables_of(module: Module) -> dict[str, Variable]:
    """Those that the host can reach, by the names that users know."""
    lasting = [variable for variable in module.variables.values() if variable.space in ("global", "const")]
    return {variable_name(variable.name): variable for variable in lasting}


def narrow_floats_in(ptx: str) -> frozenset[Type]:
    return frozenset(kind for kind in NARROW_FLOATS if f".{kind}" in ptx)


def ptx_signatures(ptx: str, file: str, entries: Sequence[str]) -> signature.Signatures:
    """What PTX itself says, which is little more than sizes."""
    module = parse_ptx(ptx, file)
    kernels = {}
    for entry in entries:
        if entry not in module.entries:
            raise InputError(f"there is no entry `{entry}`", suggest(entry, module.entries), file)
        kernels[entry] = tuple(signature.Parameter(x.name, _layout(x)) for x in module.functions[entry].params)
    variables = {name: signature.Variable(_layout(x), x.space == "const") for name, x in variables_of(module).items()}
    return signature.Signatures(kernels, variables, narrow_floats_in(ptx))


def _layout(variable: Variable) -> signature.Layout:
    layout = LAYOUTS.get(variable.type)
    return layout if layout and layout.size == variable.size else signature.Opaque(variable.size)


def find_variable(module: Module, name: str, size: int) -> Variable:
    variables = variables_of(module)
    if name not in variables:
        raise InputError(f"the compiled code has no variable `{name}`", suggest(name, variables))
    if variables[name].size != size:
        message = f"`{name}` has {variables[name].size:,} bytes in the compiled code, and was given {size:,}"
        raise InputError(message, "give it data of that size.")
    return variables[name]
