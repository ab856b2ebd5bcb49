"""Checks what a case file demands of the emitted PTX. It needs no GPU and no compiler."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from lanediff.backends.emit.ptx import emit_ptx, entry_name
from lanediff.generators.casefile.case import Case, Contract
from lanediff.reference.errors import InputError, LanediffError
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.ptx.parser import parse_ptx
from lanediff.reference.ptx.syntax import Instruction


class BrokenContract(LanediffError):
    pass


def broken_contracts(case: Case) -> list[LanediffError]:
    kernels = (
        {kernel.name: kernel for kernel in case.specification.kernels_of(Kernel)}
        if case.specification and case.contracts
        else {}
    )
    fix = "`lanediff show ID --ptx` prints the PTX: change the program or the contract so that they agree."
    return [
        BrokenContract(f"the PTX for {contract.target} {breach}", fix, contract.where)
        for contract in case.contracts
        for breach in _breaches(contract, kernels[contract.kernel])
    ]


def _has(code: list[Instruction], pattern: str) -> bool:
    """A pattern is an opcode and any of its modifiers, such as `atom.global.add.u64`."""
    opcode, *modifiers = pattern.split(".")
    return any(x.opcode == opcode and set(modifiers) <= set(x.form.split(".")) for x in code)


def _breaches(contract: Contract, kernel: Kernel) -> Iterator[str]:
    try:
        module = parse_ptx(emit_ptx({entry_name(kernel): kernel}, contract.target))
    except InputError as refusal:
        yield from [f"is refused: {refusal.message}"] * (not contract.refused)
        return
    [entry], facts = module.functions.values(), contract.facts
    yield from ["is not refused"] * contract.refused
    yield from [f"targets {module.target}"] * (module.target != contract.target)
    for key, found in {
        "version": [module.version],
        "entry": [entry.name],
        "params": [x.name for x in entry.params],
    }.items():
        if facts.get(key, found) != found:
            yield f"has {key} {' '.join(found)}, not {' '.join(facts[key])}"
    opening = list(itertools.takewhile(lambda x: x.opcode != "ret", entry.body))
    yield from (f"has no `{x}`" for x in facts.get("contains", ()) if not _has(entry.body, x))
    yield from (f"has no `{x}` before its first `ret`" for x in facts.get("before_return", ()) if not _has(opening, x))
    yield from (f"has a `{x}`" for x in facts.get("lacks", ()) if _has(entry.body, x))
