"""Checks what a case file demands of the PTX of the backend under test. It needs no GPU."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lanediff.backends.descriptor import FrontEnd, Place
from lanediff.backends.emit.ptx import emit_ptx, entry_name
from lanediff.backends.lowering import batch_entry_name
from lanediff.generators.casefile.case import Case, Contract
from lanediff.reference.errors import FailureKind, InputError, LanediffError, Unsupported
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.ptx.syntax.nodes import Instruction, Module, names_in
from lanediff.reference.ptx.syntax.parser import parse_ptx
from lanediff.reference.ptx.syntax.signature import names_reached

from .judge import Judge

FIX = "change the program or the contract so that they agree; `lanediff show ID --ptx --target {}` prints the PTX."
COMPILED_FIX = "this is the backend's compiler at work: change the contract, the program, or that compiler's flags."
UNCHECKED_FIX = "check it with `--backend cpu`, or move it to a case of its own."
EMITTER_FACTS = frozenset({"version", "entry", "params"})


class BrokenContract(LanediffError):
    kind = FailureKind.CONTRACT


def check_contracts(case: Case, judge: Judge) -> tuple[list[LanediffError], list[LanediffError]]:
    """The breaches, and why any contract could not be checked on this backend."""
    broken: list[LanediffError] = []
    unchecked: list[LanediffError] = []
    kernels = case.specification.kernels_of(Kernel) if case.specification else []
    for contract in case.contracts:
        kernel = next(kernel for kernel in kernels if kernel.name == contract.kernel)
        try:
            if _emits(case, judge):
                breaches = list(_of_emitted(contract, kernel))
                fix = FIX.format(contract.target)
                if case.subject.is_own or any(breach.startswith("is refused") for breach in breaches):
                    fix = fix.partition(";")[0] + "."  # that command would print other PTX, or none
            else:
                breaches = list(_of_compiled(contract, kernel, judge))
                fix = COMPILED_FIX
            broken += [BrokenContract(f"the PTX for {contract.target} {x}", fix, contract.where) for x in breaches]
        except Unsupported as reason:
            unchecked.append(reason)
    return broken, unchecked


def _emits(case: Case, judge: Judge) -> bool:
    """Whether lanediff's own emitter is under test. No backend lowers the `program` beside an own kernel."""
    backend = judge.backend
    return backend.front_end is FrontEnd.EMITTER or backend.place is Place.NOWHERE or case.subject.is_own


def _unchecked(reason: str) -> Unsupported:
    return Unsupported(f"{reason}, so the contract is unchecked; the values are right", UNCHECKED_FIX)


def _of_compiled(contract: Contract, kernel: Kernel, judge: Judge) -> Iterator[str]:
    if judge.backend.front_end is FrontEnd.NONE:
        raise _unchecked("the backend makes no PTX")
    if contract.refused or not EMITTER_FACTS.isdisjoint(contract.facts):
        raise _unchecked("only lanediff's emitter chooses a `version`, an `entry`, `params` or what is `refused`")
    try:
        module = parse_ptx(judge.runner.ptx(replace(judge.spec, target=contract.target), kernel))
    except LanediffError as problem:
        raise _unchecked(f"the backend gave no PTX for {contract.target} ({problem.message})") from None
    if module.target != contract.target:
        raise _unchecked(f"the backend compiles for {module.target} and not {contract.target}")
    yield from _wrong_instructions(contract, module, batch_entry_name(0))


def _of_emitted(contract: Contract, kernel: Kernel) -> Iterator[str]:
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
    yield from _wrong_instructions(contract, module, entry.name)


def _wrong_instructions(contract: Contract, module: Module, entry: str) -> Iterator[str]:
    facts = contract.facts
    own = module.functions[entry].body
    body = _with_callees(module, own)
    opening = _with_callees(module, list(itertools.takewhile(lambda code: code.opcode != "ret", own)))
    for pattern in facts.get("contains", ()):
        if not _has(body, pattern):
            yield f"has no `{pattern}`"
    for pattern in facts.get("before_return", ()):
        if not _has(opening, pattern):
            yield f"has no `{pattern}` before its first `ret`"
    for pattern in facts.get("lacks", ()):
        if _has(body, pattern):
            yield f"has a `{pattern}`"


def _with_callees(module: Module, codes: Sequence[Instruction]) -> list[Instruction]:
    """A compiler may leave a helper out of line, and may keep one that nothing calls."""
    functions = module.functions
    called = {name for code in codes for name in names_in(*code.operands)} & functions.keys()
    reached = {name for callee in called for name in names_reached(module, callee)} & functions.keys()
    return [*codes, *(code for name in reached for code in functions[name].body)]


def _has(body: Sequence[Instruction], pattern: str) -> bool:
    """A pattern is an opcode and any of its modifiers, such as `atom.global.add.u64`."""
    opcode, *modifiers = pattern.split(".")
    return any(code.opcode == opcode and set(modifiers) <= set(code.form.split(".")) for code in body)
