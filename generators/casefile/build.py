"""Builds one case from its document, with its matrix values bound."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, partial

from lanediff.reference.language.nodes import Kernel
from lanediff.reference.language.parser import parse
from lanediff.reference.launch.code import Code
from lanediff.reference.launch.plan import Plan
from lanediff.reference.source import Source

from . import criteria
from .case import Answer, Case
from .fields import Field, Spending
from .own import read_own_kernel
from .steps import Arguments, Steps

FORMAT = 1
KEYS = (
    "format", "name", "matrix", "let", "program", "template", "cuda", "lanes", "groups", "args", "inputs", "steps",
    "expect", "model", "compare", "budget", "contract",
)  # fmt: skip
EXCLUSIVE = (("program", "template"), ("steps", "lanes"), ("steps", "groups"))

# Cases that differ only in their data then share one kernel, which is compiled once.
_parse = lru_cache(maxsize=64)(parse)


def check_keys(document: Field) -> dict[str, Field]:
    if document.is_mapping and (stated := document.mapping().get("format")) and stated.text() != str(FORMAT):
        raise stated.error(f"this lanediff reads format {FORMAT}, not `{stated.text()}`", "upgrade lanediff.")
    spec = document.mapping(KEYS)
    for first, second in EXCLUSIVE:
        if first in spec and second in spec:
            raise spec[second].key_error(f"a case cannot have both `{first}` and `{second}`", "keep one of them.")
    if not spec.keys() & {"program", "template", "cuda"}:
        raise document.error("the case has nothing to run", "add `program:`, `template:` or `cuda:`.")
    return spec


def with_let(document: Field) -> Field:
    """Each value of `let` can use those before it."""
    document = document.within(replace(document.context, spent=Spending()))
    let = document.mapping().get("let")
    for name, value in let.mapping().items() if let else ():
        document = document.within(document.context.binding(name, value.within(document.context).native()))
    return document


def read_source(document: Field) -> Source | None:
    spec = document.mapping()
    return (
        spec["program"].program() if "program" in spec else spec["template"].template() if "template" in spec else None
    )


def build_case(case_id: str, document: Field, selector: tuple[str, ...]) -> Case:
    spec, source = document.mapping(), read_source(document)
    kernels: dict[str, Kernel] = _parse(source) if source else {}
    arguments = Arguments(document, spec)
    plan, answers = _plan(document, spec, kernels, arguments) if kernels else (None, [])
    own = None
    if "cuda" in spec:
        kernel = read_own_kernel(spec["cuda"], arguments.fields, next(iter(kernels.values()), None))
        if kernels:
            arguments.check_all_used([param.name for x in kernels.values() for param in x.params])
        own, answers = _plan(document, spec, {kernel.name: kernel}, arguments)
    subject = own or plan
    assert subject
    arguments.check_all_used([param.name for kernel in subject.kernels for param in kernel.params])
    if "expect" in spec:
        answers += criteria.read_expect(spec["expect"], subject)
    model = partial(criteria.run_model, spec["model"]) if "model" in spec else None
    answers += model(subject, arguments.scalars) if model else []
    compare = spec.get("compare")
    checks_only = bool(compare and not compare.is_mapping and compare.text() == "none")
    if compare and checks_only and (plan or answers):
        fix = "remove it, or keep it for an own kernel with no `program`, `model` or `expect`."
        raise compare.error("`compare: none` would ignore the answers that this case has", fix)
    return Case(
        case_id,
        subject,
        plan,
        tuple(answers),
        criteria.read_rules(compare, subject) if compare and not checks_only else {},
        checks_only,
        criteria.read_budget(spec["budget"]) if "budget" in spec else (),
        criteria.read_contracts(spec["contract"], [x.name for x in plan.kernels] if plan else [])
        if "contract" in spec
        else (),
        arguments.scalars,
        selector,
        document.where,
        model,
    )


def _plan(
    document: Field, spec: Mapping[str, Field], kernels: Mapping[str, Code], arguments: Arguments
) -> tuple[Plan, list[Answer]]:
    steps = Steps(kernels, arguments)
    return steps.sequence(spec["steps"]) if "steps" in spec else (steps.single(document, spec), [])
