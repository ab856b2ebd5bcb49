"""What the values of a case's buffers are judged by: `expect`, `model` and `compare`."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from lanediff.reference.errors import suggest
from lanediff.reference.launch.plan import Plan, Upload
from lanediff.reference.types import BOOL, F64, Array

from .case import Answer, Case, Rule, Scalars
from .data import elements_from, read_part
from .fields import Field, Section
from .hosts import read_host

NAMED_RULES = {"exact": Rule(), "unordered": Rule(unordered=1)}
RULE_KEYS = ("unordered", "ulp", "rtol", "atol", "python")


def read_expect(field: Field, plan: Plan) -> list[Answer]:
    answers = []
    for name, item in field.mapping(plan.buffers).items():
        buffer = plan.buffers[name]
        part = read_part(item, buffer.type, len(buffer.data))
        answers.append(Answer(buffer=name, start=part.start, data=part.data, origin="`expect`", where=item.where))
    return answers


def host_inputs(plan: Plan, scalars: Scalars) -> dict[str, object]:
    """Copies of the arguments as they were last uploaded, for a host function to do with as it likes."""
    arrays = {name: buffer.data.copy() for name, buffer in plan.buffers.items()}
    for _, action in plan.actions():
        if isinstance(action, Upload):
            arrays[action.buffer][action.start : action.start + len(action.data)] = action.data
    for name, buffer in plan.buffers.items():
        if buffer.type is BOOL:
            arrays[name] = arrays[name] != 0
    numbers = {name: value.item() for name, value in scalars.items()}
    return {**numbers, **arrays}


def run_model(field: Field, plan: Plan, scalars: Scalars) -> list[Answer]:
    host = read_host(field)
    results = host(host_inputs(plan, scalars))
    if not isinstance(results, Mapping) or not results:
        raise field.error(f"`{host.name}` gave no answers", "return a dict from buffer names to their final contents.")
    answers = []
    for name, values in results.items():
        if name not in plan.buffers:
            raise field.error(f"`{host.name}` gave `{name}`, which is no buffer", suggest(str(name), plan.buffers))
        buffer = plan.buffers[name]
        data = elements_from(values, buffer.type, field, f"`{name}` from `{host.name}`")
        if len(data) != len(buffer.data):
            message = f"`{host.name}` gave {len(data)} elements for `{name}`, which has {len(buffer.data)}"
            raise field.error(message, "return the whole buffer, or judge it with a `compare` function.")
        answers.append(Answer(buffer=name, start=0, data=data, origin=f"the model `{host.name}`", where=field.where))
    return answers


def objections(case: Case, expected: Mapping[str, Array] | None, actual: Mapping[str, Array]) -> list[str]:
    """What the case's `compare` functions have against these final buffers."""
    found = []
    for name, rule in case.rules.items():
        if not rule.check:
            continue
        outputs = {buffer: data.copy() for buffer, data in actual.items()}
        offered = host_inputs(case.subject, case.scalars)
        offered["actual"] = outputs[name]
        offered["expected"] = expected[name].copy() if expected else None
        offered["outputs"] = outputs
        verdict = rule.check(offered)
        if isinstance(verdict, str):
            found.append(f"the `compare` function rejects `{name}`: {verdict}")
        elif verdict is not None and not np.asanyarray(verdict).all():
            found.append(f"the `compare` function rejects `{name}`")
    return found


def read_rules(field: Field, plan: Plan) -> dict[str, Rule]:
    return {name: _rule(item, len(plan.buffers[name].data)) for name, item in field.mapping(plan.buffers).items()}


def _rule(field: Field, count: int) -> Rule:
    if _names_a_function(field):
        return Rule(check=read_host(field).verdict)
    if not field.is_mapping:
        return NAMED_RULES[field.choice(NAMED_RULES)]
    section = field.mapping(RULE_KEYS)
    record = section.integer("unordered", 1, max(count, 1), default=0)
    if record and count % record:
        raise field.error(f"{count} elements do not make records of {record}", "change the record size or the count.")
    rtol = _margin(section, "rtol")
    atol = _margin(section, "atol")
    if not (0 <= rtol < math.inf and 0 <= atol < math.inf):
        raise field.error("a tolerance is finite and not negative", "write one such as `rtol: 1e-5`.")
    ulp = section.integer("ulp", 0, 2**62, default=0)
    return Rule(unordered=record, ulp=ulp, rtol=rtol, atol=atol)


def _names_a_function(field: Field) -> bool:
    if field.is_mapping:
        return "python" in field.mapping()
    return ".py:" in field.text()


def _margin(section: Section, key: str) -> float:
    if key not in section:
        return 0.0
    return float(F64.from_bits(section[key].bits(F64)))
