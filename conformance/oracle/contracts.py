"""Checks what a case file demands of the PTX of the backend under test. It needs no GPU."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from lanediff.backends.descriptor import Descriptor, FrontEnd, Place
from lanediff.backends.emit.ptx import emit_ptx, entry_name
from lanediff.generators.casefile.case import Case, Contract
from lanediff.reference.errors import FailureKind, InputError, LanediffError, Unsupported
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.ptx.syntax.nodes import Instruction, Module
from lanediff.reference.ptx.syntax.parser import parse_ptx

FIX = "`lanediff show ID --ptx` prints the PTX: change the program or the contract so that they agree."


class BrokenContract(LanediffError):
    kind = FailureKind.CONTRACT


def _makes_ptx(backend: Descriptor) -> bool:
    return backend.place is Place.NOWHERE or backend.front_end is not FrontEnd.NONE


def unchecked_contract(case: Case, backend: Descriptor) -> Unsupported | None:
    if not case.contracts or _makes_ptx(backend):
        return None
    message = "the backend makes no PTX, so the contract is unchecked; the values are right"
    return Unsupported(message, "check it with `--backend cpu`, or move it to a case of its own.")


def broken_contracts(case: Case, backend: Descriptor) -> list[LanediffError]:
    if not case.specification or not case.contracts or not _makes_ptx(backend):
        return []
    kernels = {kernel.name: kernel for kernel in case.specification.kernels_of(Kernel)}
    return [
        BrokenContract(f"the PTX for {contract.target} {breach}", FIX, contract.where)
        for contract in case.contracts
        for breach in _breaches(contract, kernels[contract.kernel])
    ]


def _breaches(contract: Contract, kernel: Kernel) -> Iterator[str]:
    try:
        module = parse_ptx(emit_ptx({entry_name(kernel): kernel}, contract.target))
    except InputError as refusal:
        if not contract.refused:
            yield f"is refused: {refusal.message}"
        return
    if contract.refused:
        yield "is not refused"
    if module.target != contract.target:
        yield f"targets {module.target}"
    yield from _wrong_facts(contract, module)


def _wrong_facts(contract: Contract, module: Module) -> Iterator[str]:
    [entry] = module.functions.values()
    facts = contract.facts
    actual = {"version": [module.version], "entry": [entry.name], "params": [param.name for param in entry.params]}
    for key, found in actual.items():
        if facts.get(key, found) != found:
            yield f"has {key} {' '.join(found)}, not {' '.join(facts[key])}"
    opening = list(itertools.takewhile(lambda code: code.opcode != "ret", entry.body))
    for pattern in facts.get("contains", ()):
        if not _has(entry.body, pattern):
            yield f"has no `{pattern}`"
    for pattern in facts.get("before_return", ()):
        if not _has(opening, pattern):
            yield f"has no `{pattern}` before its first `ret`"
    for pattern in facts.get("lacks", ()):
        if _has(entry.body, pattern):
            yield f"has a `{pattern}`"


def _has(body: Sequence[Instruction], pattern: str) -> bool:
    """A pattern is an opcode and any of its modifiers, such as `atom.global.add.u64`."""
    opcode, *modifiers = pattern.split(".")
    return any(code.opcode == opcode and set(modifiers) <= set(code.form.split(".")) for code in body)
