"""Builds one case from its document, with its matrix values bound.

A case has one subject: the plan that the backends run. Its code is the user's own kernel if there is a `cuda:`, and
otherwise the program, and either is planned in the same way. The program, wherever there is one, is also the
specification, which the reference runs.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

from lanediff.generators.isa import MATRIX_TARGET, TARGET
from lanediff.generators.litmus import OLDEST_TARGET
from lanediff.reference.errors import InputError
from lanediff.reference.language.parser import parse
from lanediff.reference.launch.code import Code
from lanediff.reference.launch.plan import Plan
from lanediff.reference.source import Source

from .arguments import Arguments
from .case import COUNTERS, Answer, Case, Contract, Rule
from .criteria import read_expect, read_rules, run_counts, run_model
from .fields import Field, Section, Spending
from .own import OwnLauncher, SignatureReader
from .programs import ProgramLauncher
from .requirements import read_contracts, read_limit
from .steps import read_plan

FORMAT = 1
KEYS = (
    "format", "name", "matrix", "let", "program", "template", "cuda", "lanes", "groups", "args", "inputs", "steps",
    "expect", "model", "compare", "budget", "contract", "needs", "forms", "litmus", "counts",
)  # fmt: skip
CODE_KEYS = {"program", "template", "cuda", "forms", "litmus"}
EXCLUSIVE = (("program", "template"), ("steps", "lanes"), ("steps", "groups"))

# Cases that differ only in their data then share one kernel, which is compiled once.
_parse = lru_cache(maxsize=64)(parse)


def check_keys(document: Field) -> Section:
    # The format comes first, since a later one may have keys that this one lacks.
    stated = document.find("format")
    if stated and stated.text() != str(FORMAT):
        raise stated.error(f"this lanediff reads format {FORMAT}, not `{stated.text()}`", "upgrade lanediff.")
    section = document.mapping(KEYS)
    for first, second in EXCLUSIVE:
        if first in section and second in section:
            raise section[second].key_error(f"a case cannot have both `{first}` and `{second}`", "keep one of them.")
    if CODE_KEYS.isdisjoint(section):
        raise document.error("the case has nothing to run", "add `program:`, `template:` or `cuda:`.")
    return section


def with_let(document: Field) -> Field:
    """Each value of `let` can use those before it."""
    context = replace(document.context, spent=Spending())
    for name, field in document.within(context).mapping().mapping("let").items():
        context = context.binding(name, field.within(context).native())
    return document.within(context)


def read_source(document: Field) -> Source | None:
    """The text of the program, if the case has one."""
    section = document.mapping()
    if "program" in section:
        return section["program"].program()
    if "template" in section:
        return section["template"].template()
    return None


def read_needs(document: Field) -> str:
    """The architecture of the device that the case needs, if it needs one."""
    if forms := document.find("forms"):
        return MATRIX_TARGET if forms.find("matrix") else TARGET
    field = document.find("needs")
    if field and not re.fullmatch(r"sm_[1-9][0-9]{1,2}a?", field.text()):
        raise field.error(f"`{field.text()}` is not an architecture", "write one such as `sm_90` or `sm_90a`.")
    if field:
        return field.text()
    return OLDEST_TARGET if document.find("litmus") else ""


def build_case(case_id: str, document: Field, selector: tuple[str, ...], signatures: SignatureReader | None) -> Case:
    section = document.mapping()
    if "forms" in section:
        from .forms import build_forms_case

        return build_forms_case(case_id, document, selector)
    if "litmus" in section:
        from .litmus import build_litmus_case

        return build_litmus_case(case_id, document, selector, read_needs(document))
    source = read_source(document)
    program = _parse(source) if source else {}
    arguments = Arguments(document, section)
    subject, specification, answers, own = _read_plans(document, program, arguments, signatures)

    if "expect" in section:
        answers += read_expect(section["expect"], subject)
    model = None
    if "model" in section:
        model = partial(run_model, section["model"])
        answers += model(subject, arguments.scalars)

    checks_only = _is_checks_only(section, has_answers=bool(specification or answers))
    rules: dict[str, Rule] = {}
    if "compare" in section and not checks_only:
        rules = read_rules(section["compare"], subject, answers)
        if own:
            own.check_rules(section["compare"], rules)

    budget = [read_limit(counter, field) for counter, field in section.mapping("budget", COUNTERS).items()]
    contracts: list[Contract] = []
    for field in section.one_or_more("contract"):
        contracts += read_contracts(field, specification)

    return Case(
        id=case_id,
        subject=subject,
        specification=specification,
        answers=tuple(answers),
        rules=rules,
        checks_only=checks_only,
        budget=tuple(budget),
        contracts=tuple(contracts),
        scalars=arguments.scalars,
        selector=selector,
        where=document.where,
        model=model,
        needs=read_needs(document),
        count=partial(run_counts, section["counts"]) if "counts" in section else None,
    )


class _Plans(NamedTuple):
    subject: Plan
    specification: Plan | None
    answers: list[Answer]  # for the ranges that the subject reads back
    own: OwnLauncher | None = None


def _read_plans(
    document: Field, program: Mapping[str, Code], arguments: Arguments, signatures: SignatureReader | None
) -> _Plans:
    has_own_code = bool(document.find("cuda"))
    specification = None
    if program:
        specification, answers = read_plan(document, ProgramLauncher(program, arguments, has_own_code), arguments)
        if not has_own_code:
            arguments.check_all_used(specification.kernels)
            return _Plans(specification, specification, answers)

    declared = {param.name: param.type for kernel in program.values() for param in kernel.params}
    own = OwnLauncher(document, arguments, declared, signatures)
    try:
        subject, answers = read_plan(document, own, arguments)
        arguments.check_all_used(subject.kernels)
    except InputError as error:
        raise own.failure or error from None  # without its signatures, a right case can look wrong
    return _Plans(subject, specification, answers, own)


def _is_checks_only(section: Section, has_answers: bool) -> bool:
    compare = section.get("compare")
    if not compare or compare.is_mapping or compare.text() != "none":
        return False
    if has_answers:
        fix = "remove it, or keep it for an own kernel with no `program`, `model` or `expect`."
        raise compare.error("`compare: none` would ignore the answers that this case has", fix)
    return True
