"""Reads what a case is judged by: `expect`, `model`, `compare`, `budget` and `contract`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from lanediff.reference.errors import suggest
from lanediff.reference.launch.plan import Plan, Upload
from lanediff.reference.types import BOOL, F64, Array

from .case import COUNTERS, Answer, Case, Contract, Limit, Rule
from .data import elements_from, read_data
from .fields import Field
from .hosts import read_host

CONTRACT_FACTS = ("version", "entry", "params", "contains", "before_return", "lacks")
_LIMIT = re.compile(r"\s*(<=|>=|==|=|<|>)?\s*([1-9][0-9]{0,17}(?:_[0-9]{3})*|0)\s*(?:\*\s*(\w+)\s*)?")


def read_expect(field: Field, plan: Plan) -> list[Answer]:
    answers = []
    for name, item in field.mapping(plan.buffers).items():
        buffer = plan.buffers[name]
        answers.append(Answer(name, *read_data(item, buffer.type, len(buffer.data)), "`expect`", item.where))
    return answers


def host_inputs(plan: Plan, scalars: Mapping[str, Any]) -> dict[str, Any]:
    """Copies of the arguments as they were last uploaded, for a host function to do with as it likes."""
    arrays: dict[str, Array] = {name: buffer.data.copy() for name, buffer in plan.buffers.items()}
    for _, step in plan.actions():
        if isinstance(step, Upload):
            arrays[step.buffer][step.start : step.start + len(step.data)] = step.data
    typed = {name: data != 0 if plan.buffers[name].type is BOOL else data for name, data in arrays.items()}
    return {name: value.item() for name, value in scalars.items()} | typed


def run_model(field: Field, plan: Plan, scalars: Mapping[str, Any]) -> list[Answer]:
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
        answers.append(Answer(name, 0, data, f"the model `{host.name}`", field.where))
    return answers


def objections(case: Case, expected: Mapping[str, Array] | None, actual: Mapping[str, Array]) -> list[str]:
    """What the case's `compare` functions have against these final buffers."""
    found = []
    for name, rule in case.rules.items():
        if rule.check:
            outputs = {key: data.copy() for key, data in actual.items()}
            results = {"actual": outputs[name], "expected": expected and expected[name].copy(), "outputs": outputs}
            verdict = rule.check(host_inputs(case.subject, case.scalars) | results)
            if isinstance(verdict, str) or not (verdict is None or np.all(verdict)):
                reason = f": {verdict}" if isinstance(verdict, str) else ""
                found.append(f"the `compare` function rejects `{name}`{reason}")
    return found


def read_rules(field: Field, plan: Plan) -> dict[str, Rule]:
    return {name: _rule(item, len(plan.buffers[name].data)) for name, item in field.mapping(plan.buffers).items()}


def _rule(field: Field, count: int) -> Rule:
    if "python" in field.mapping() if field.is_mapping else ".py:" in field.text():
        return Rule(check=partial(read_host(field), verdict=True))
    if not field.is_mapping:
        return Rule(unordered=int(field.choice(["exact", "unordered"]) == "unordered"))
    spec = field.mapping(["unordered", "ulp", "rtol", "atol", "python"])
    record = spec["unordered"].integer(1, max(count, 1)) if "unordered" in spec else 0
    if record and count % record:
        raise field.error(f"{count} elements do not make records of {record}", "change the record size or the count.")
    margins = {key: float(F64.from_bits(spec[key].bits(F64))) for key in ("rtol", "atol") if key in spec}
    if not all(0 <= margin < float("inf") for margin in margins.values()):
        raise field.error("a tolerance is finite and not negative", "write one such as `rtol: 1e-5`.")
    ulp = spec["ulp"].integer(0, 2**62) if "ulp" in spec else 0
    return Rule(record, ulp, margins.get("rtol", 0.0), margins.get("atol", 0.0))


def read_budget(field: Field) -> tuple[Limit, ...]:
    limits = []
    for counter, item in field.mapping(COUNTERS).items():
        found = _LIMIT.fullmatch(item.text())
        if not found or (found[3] and found[3] not in COUNTERS):
            raise item.error(f"`{item.text()}` is not a budget", 'write `8`, `"<= 2"` or `"< 4 * kernel_launches"`.')
        limits.append(Limit(counter, (found[1] or "=").replace("==", "="), int(found[2]), found[3] or "", item.where))
    return tuple(limits)


def read_contracts(field: Field, kernels: list[str]) -> tuple[Contract, ...]:
    contracts = []
    for item in field.one_or_more():
        spec = item.mapping(
            ["kernel", "target", "refused", *CONTRACT_FACTS], ["target"] + ["kernel"] * (len(kernels) != 1)
        )
        kernel = spec["kernel"].choice(kernels) if "kernel" in spec else kernels[0]
        facts = {key: [x.text() for x in spec[key].one_or_more()] for key in CONTRACT_FACTS if key in spec}
        refused = "refused" in spec and bool(spec["refused"].bits(BOOL))
        contracts += [Contract(kernel, x.text(), item.where, refused, facts) for x in spec["target"].one_or_more()]
    return tuple(contracts)
