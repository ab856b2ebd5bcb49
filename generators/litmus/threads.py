"""The threads of a litmus test, read from a short form of PTX."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from lanediff.reference.errors import InputError

MAX_THREADS = 4
MAX_OPERATIONS = 12
SCOPES = ("cta", "gpu", "sys")
NO_FENCE = "none"  # lets a matrix leave a fence out


class Placement(NamedTuple):
    between: str  # what the threads are spread over: the `workgroups` of a grid, `warps` of one, or `lanes` of a warp
    space: str

    @property
    def scopes(self) -> Sequence[str]:
        """Those that hold every thread, from the narrowest."""
        return SCOPES[1:] if self.between == "workgroups" else SCOPES


PLACEMENTS = {
    "workgroups": Placement("workgroups", "global"),
    "warps": Placement("warps", "global"),
    "warps-shared": Placement("warps", "shared"),
    "lanes": Placement("lanes", "global"),
    "lanes-shared": Placement("lanes", "shared"),
}


@dataclass(frozen=True, eq=False)
class Operation:
    thread: int
    opcode: str
    order: str
    scope: str  # empty if it is weak
    update: str = ""  # what an atomic does
    location: str = ""
    register: str = ""  # that gets what it reads
    value: int | str = 0  # a number, or a register
    guard: str = ""  # it runs only if this register is not 0

    @property
    def reads(self) -> bool:
        return self.opcode in ("ld", "atom", "red")

    @property
    def writes(self) -> bool:
        return self.opcode in ("st", "atom", "red")


@dataclass(frozen=True, eq=False)
class Litmus:
    threads: Sequence[Sequence[Operation]]
    placement: Placement

    @cached_property
    def operations(self) -> list[Operation]:
        return [operation for thread in self.threads for operation in thread]

    @cached_property
    def registers(self) -> list[str]:
        return [operation.register for operation in self.operations if operation.register]

    @cached_property
    def locations(self) -> list[str]:
        return sorted({operation.location for operation in self.operations if operation.location})

    @property
    def observed(self) -> list[str]:
        """An outcome has the last value of each of these. They all start at 0."""
        return self.registers + self.locations


class _Form(NamedTuple):
    pattern: str
    orders: Sequence[str]  # the first is the default
    example: str


_NAME = r"[a-z][a-z0-9_]{0,30}"
_MODIFIERS = rf"(?:\.(?P<order>weak|relaxed|acquire|release|acq_rel|sc|none))?(?:\.(?P<scope>{'|'.join(SCOPES)}))?"
_REGISTER = rf"(?P<register>{_NAME})"
_LOCATION = rf"\[(?P<location>{_NAME})\]"
_VALUE = rf"(?P<value>[0-9]{{1,3}}|{_NAME})"
_FORMS = {
    "ld": _Form(
        rf"(?:@(?P<guard>{_NAME}) )?ld{_MODIFIERS} {_REGISTER}, ?{_LOCATION}",
        ("weak", "relaxed", "acquire"),
        "ld.acquire.gpu r0, [x]",
    ),
    "st": _Form(rf"st{_MODIFIERS} {_LOCATION}, ?{_VALUE}", ("weak", "relaxed", "release"), "st.release.gpu [x], 1"),
    "atom": _Form(
        rf"atom{_MODIFIERS}\.(?P<update>add|exch) {_REGISTER}, ?{_LOCATION}, ?{_VALUE}",
        ("relaxed", "acquire", "release", "acq_rel"),
        "atom.relaxed.gpu.add r0, [x], 1",
    ),
    "red": _Form(
        rf"red{_MODIFIERS}\.(?P<update>add) {_LOCATION}, ?{_VALUE}",
        ("relaxed", "release"),
        "red.relaxed.gpu.add [x], 1",
    ),
    "fence": _Form(rf"fence{_MODIFIERS}", ("acq_rel", "sc", "acquire", "release", NO_FENCE), "fence.sc.gpu"),
}


def read_threads(texts: Sequence[str], placement: Placement) -> Litmus:
    """Each text has a thread's instructions, between semicolons."""
    threads = [[" ".join(part.split()) for part in text.split(";") if part.strip()] for text in texts]
    if not 2 <= len(threads) <= MAX_THREADS or not all(threads) or sum(map(len, threads)) > MAX_OPERATIONS:
        message = f"a litmus test has 2 to {MAX_THREADS} threads, none empty, with up to {MAX_OPERATIONS} instructions"
        raise InputError(message, "give each thread one item of the list, with `;` between its instructions.")
    parsed = [[_operation(text, number, placement) for text in thread] for number, thread in enumerate(threads)]
    test = Litmus([[each for each in thread if each.order != NO_FENCE] for thread in parsed], placement)
    _check_names(test)
    return test


def _operation(text: str, thread: int, placement: Placement) -> Operation:
    for opcode, form in _FORMS.items():
        if found := re.fullmatch(form.pattern, text):
            parts = {name: part for name, part in found.groupdict().items() if part}
            order = parts.pop("order", form.orders[0])
            scope = parts.pop("scope", "")
            value = parts.pop("value", "0")
            if order not in form.orders:
                raise InputError(f"`{text}` cannot be `.{order}`", f"use one of {', '.join(form.orders)}.")
            if order == "weak" and scope:
                raise InputError(f"`{text}` is weak, so it has no scope", "add `.relaxed`, or remove the scope.")
            if order != "weak":
                scope = scope or placement.scopes[0]
            return Operation(thread, opcode, order, scope, value=int(value) if value.isdigit() else value, **parts)
    examples = ", ".join(f"`{form.example}`" for form in _FORMS.values())
    raise InputError(f"`{text[:80]}` is not an instruction of a litmus test", f"write one like {examples}.")


def _check_names(test: Litmus) -> None:
    if not any(operation.writes for operation in test.operations):
        raise InputError("no thread writes, so there is nothing to observe", "add a store.")
    for name in test.observed:
        if test.observed.count(name) > 1:
            raise InputError(f"`{name}` is used twice", "give each load its own register, named unlike any location.")
    for thread in test.threads:
        loaded = {""}
        for operation in thread:
            for used in (operation.guard, operation.value):
                if isinstance(used, str) and used not in loaded:
                    raise InputError(f"`{used}` is used before its thread loads it", "load it first, in that thread.")
            loaded.add(operation.register)
