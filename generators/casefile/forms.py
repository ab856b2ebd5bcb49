"""Reads `forms:`, which makes a case from the PTX interpreter's instruction table."""

from __future__ import annotations

from functools import partial

from lanediff.generators.isa import MATRIX_TARGET, TARGET
from lanediff.generators.isa.kernel import RESULTS
from lanediff.generators.isa.matrices import matrix_plan, matrix_trials
from lanediff.generators.isa.suite import check, from_literals, from_registers
from lanediff.reference.ptx.isa.table import listed_forms, listed_types

from .case import Case, Rule
from .fields import Field

WRITERS = {"registers": from_registers, "literals": from_literals}
KEYS = ("opcode", "types", "operands")
MAX_TEAMS = 1 << 16
ADVICE = "check the instruction against the PTX ISA; `lanediff show ID` prints the kernel."


def build_forms_case(case_id: str, document: Field, selector: tuple[str, ...]) -> Case:
    forms = document.mapping(("format", "name", "matrix", "let", "forms"))["forms"]
    if forms.find("matrix"):
        return _matrix_case(case_id, document, selector, forms)
    section = forms.mapping(KEYS, KEYS)
    opcode = section["opcode"].choice(listed_types())
    types = section["types"].choice(listed_types()[opcode])
    writer = WRITERS[section["operands"].choice(WRITERS)](listed_forms(opcode, types))
    if not writer.uses:
        raise section["operands"].error(f"`{opcode}` takes no literals", "write `operands: registers`.")
    return Case(
        id=case_id,
        subject=writer.plan(f"{opcode}.{types}"),
        specification=None,
        rules={RESULTS: Rule(check=partial(check, writer), judge="the ISA", takes_expected=True)},
        selector=selector,
        where=document.where,
        needs=TARGET,
        advice=ADVICE,
    )


def _matrix_case(case_id: str, document: Field, selector: tuple[str, ...], forms: Field) -> Case:
    section = forms.mapping(("matrix", "teams", "seed"), ("matrix", "teams"))
    trial = matrix_trials()[section["matrix"].choice(matrix_trials())]
    plan = matrix_plan(trial, section["teams"].integer(1, MAX_TEAMS), section.integer("seed", 0, 2**32, default=0))
    return Case(case_id, plan, None, selector=selector, where=document.where, needs=MATRIX_TARGET, advice=ADVICE)
