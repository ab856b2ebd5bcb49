"""Gives a case other inputs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lanediff.generators.casefile.case import Case
from lanediff.generators.casefile.criteria import objections
from lanediff.reference.errors import InputError, InvalidProgram
from lanediff.reference.interpreter.oracle import predict
from lanediff.reference.launch.plan import Buffer, Launch, Plan
from lanediff.reference.types import Array, Type

from .step_budget import ends_within


def input_types(case: Case) -> dict[str, Type]:
    plan = case.subject
    scalars = {x.name: x.type for kernel in plan.kernels for x in kernel.params if x.name in case.scalars}
    return {name: buffer.type for name, buffer in plan.buffers.items() if not buffer.blank} | scalars


def stored_input(case: Case, name: str) -> Array:
    """A scalar is an array of one element."""
    if name in case.scalars:
        return np.array([case.scalars[name]], input_types(case)[name].storage)
    return case.subject.buffers[name].data


def with_inputs(case: Case, inputs: Mapping[str, Array]) -> Case:
    """Without the answers and the budget, which were for the stored inputs."""
    kinds = input_types(case)
    scalars = {name: data.view(kinds[name].dtype)[0] for name, data in inputs.items() if name in case.scalars}
    buffers = {name: Buffer(kinds[name], data) for name, data in inputs.items() if name not in scalars}

    def rebound(launch: Launch) -> Launch:
        return replace(launch, args={name: scalars.get(name, value) for name, value in launch.args.items()})

    def changed(plan: Plan) -> Plan:
        return replace(plan.map_launches(rebound), buffers={**plan.buffers, **buffers})

    return replace(case.map_plans(changed), scalars={**case.scalars, **scalars}, answers=(), budget=(), selector=())


def with_model_answers(case: Case) -> Case:
    return replace(case, answers=tuple(case.model(case.subject, case.scalars))) if case.model else case


def is_valid(case: Case) -> bool:
    try:
        return case.specification is None or bool(predict(case.specification))
    except InvalidProgram:
        return False


def guessed(case: Case, inputs: Mapping[str, Array], steps: int) -> Case | None:
    """None if these inputs seem to break what the case assumes of them, which it nowhere states.

    Host functions assume things too, so they are kept only where the reference cannot judge alone.
    """
    variant = with_inputs(case, inputs)
    try:
        if not variant.specification:
            return with_model_answers(variant)
        if not ends_within(variant.specification, steps):
            return None
        prediction = predict(variant.specification)
        if not (variant.subject.is_own or prediction.inexact):
            return replace(variant, rules={name: rule for name, rule in variant.rules.items() if not rule.check})
        final = prediction.expected.buffers
        return None if objections(variant, final, final) else variant
    except (InputError, InvalidProgram):
        return None
