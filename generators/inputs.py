"""Gives a case other inputs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lanediff.generators.casefile.case import Case
from lanediff.generators.casefile.criteria import objections
from lanediff.reference.errors import InputError, InvalidProgram
from lanediff.reference.interpreter.oracle import predict
from lanediff.reference.launch.plan import Launch, Plan
from lanediff.reference.types import Array, Type

from .step_budget import ends_within


def input_types(case: Case) -> dict[str, Type]:
    """Of the buffers that start with data, and of the named scalars."""
    types = {name: x.type for name, x in case.subject.buffers.items() if not (x.blank or x.links or x.sparse)}
    numbers = {name for name, value in case.scalars.items() if not isinstance(value, np.void)}
    for kernel in case.subject.kernels:
        types |= {param.name: param.type for param in kernel.params if param.name in numbers}
    return types


def stored_input(case: Case, name: str) -> Array:
    """A scalar is an array of one element."""
    if name in case.scalars:
        return np.array([case.scalars[name]], input_types(case)[name].storage)
    return case.subject.buffers[name].data


def with_inputs(case: Case, inputs: Mapping[str, Array]) -> Case:
    """Without the answers and the budget, which were for the stored inputs."""
    kinds = input_types(case)
    stored = case.subject.buffers
    scalars = {name: data.view(kinds[name].dtype)[0] for name, data in inputs.items() if name in case.scalars}
    buffers = {name: replace(stored[name], data=data) for name, data in inputs.items() if name not in scalars}

    def rebound(launch: Launch) -> Launch:
        return replace(launch, args={name: scalars.get(name, value) for name, value in launch.args.items()})

    def changed(plan: Plan) -> Plan:
        return replace(plan.map_launches(rebound), buffers={**plan.buffers, **buffers})

    variant = case.map_plans(changed)
    return replace(variant, scalars={**case.scalars, **scalars}, answers=(), budget=(), selector=(), drawn=True)


def with_model_answers(case: Case) -> Case:
    if not case.model:
        return case
    return replace(case, answers=tuple(case.model(case.subject, case.scalars)))


def is_valid(case: Case) -> bool:
    try:
        if case.specification:
            predict(case.specification)
    except InvalidProgram:
        return False
    return True


def guessed(case: Case, inputs: Mapping[str, Array], steps: int) -> Case | None:
    """None if these inputs seem to break what the case assumes of them, which it nowhere states.

    Host functions assume things too, so they are kept only where the reference cannot judge alone.
    """
    variant = with_inputs(case, inputs)
    try:
        return _judgeable(variant, steps)
    except (InputError, InvalidProgram):
        return None


def _judgeable(variant: Case, steps: int) -> Case | None:
    if not variant.specification:
        return with_model_answers(variant)
    if not ends_within(variant.specification, steps):
        return None
    prediction = predict(variant.specification)
    reference_suffices = not variant.subject.is_own and not prediction.inexact
    if reference_suffices:
        return replace(variant, rules={name: rule for name, rule in variant.rules.items() if not rule.check})
    final = prediction.expected.buffers
    if objections(variant, expected=final, actual=final):
        return None
    return variant
