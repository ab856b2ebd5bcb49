"""Holds a launch's arguments against an entry's parameters. A driver would copy whatever bits it was given."""

from __future__ import annotations

from lanediff.reference.errors import InputError
from lanediff.reference.launch.code import POINTER_BYTES, OwnKernel, Param, Role

from .nodes import Function, Variable

FIX = "list `args` in parameter order, each with the type that the kernel declares."
# PTX does not keep a parameter's sign, and the `b` types, which structs have, say nothing of what they hold.
DESCRIPTIONS = {
    **{f"{sign}{bits}": f"an integer of {bits} bits" for sign in "us" for bits in (8, 16, 32)},
    **dict.fromkeys(("u64", "s64"), "a pointer or an integer of 64 bits"),
    "f32": "f32",
    "f64": "f64",
}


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
    return param.type.size if param.role is Role.SCALAR else POINTER_BYTES


def _fits(declared: Variable, given: Param) -> bool:
    """An integer given for a float of its size would run, as another number."""
    if declared.type not in DESCRIPTIONS:
        return True
    is_float = given.role is Role.SCALAR and given.type.is_float
    return _size(given) == declared.size and is_float == declared.type.startswith("f")
