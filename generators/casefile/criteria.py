"""What the values of a case's buffers are judged by: `expect`, `model` and `compare`."""

from __future__ import annotations

import inspect
import math
from collections.abc import Mapping, Sequence

import numpy as np

from lanediff.reference.errors import InputError, suggest
from lanediff.reference.launch.plan import Plan, Upload
from lanediff.reference.launch.sparse import Part
from lanediff.reference.types import BOOL, F64, Array

from .case import Answer, Case, Rule, Scalars
from .data import elements_from, read_parts
from .fields import Field, Section
from .hosts import read_host

NAMED_RULES = {"exact": Rule(), "unordered": Rule(unordered=1), "none": Rule(ignored=True), "auto": Rule(may_vary=True)}
RULE_KEYS = ("unordered", "ulp", "rtol", "atol", "python")


def read_expect(field: Field, plan: Plan) -> list[Answer]:
    answers = []
    for given, item in field.mapping(plan.names).items():
        name = plan.names[given]
        buffer = plan.buffers[name]
        for part in read_parts(item, buffer.type, len(buffer.data)):
            answers.append(Answer(buffer=name, start=part.start, data=part.data, origin="`expect`", where=item.where))
    return answers


def as_uploaded(plan: Plan, name: str) -> Array:
    """A copy of a buffer's first contents, with all the plan's uploads applied."""
    uploads = [step for _, step in plan.actions() if isinstance(step, Upload) and step.buffer == name]
    return plan.buffers[name].overwritten(Part(upload.start, upload.data) for upload in uploads).data


def host_inputs(plan: Plan, scalars: Scalars) -> dict[str, object]:
    """Copies of the arguments as they were last uploaded, for a host function to do with as it likes."""
    inputs: dict[str, object] = {}
    for name, value in scalars.items():
        inputs[name] = value if isinstance(value, np.void) else value.item()  # a struct keeps its members' names
    for name, buffer in plan.buffers.items():
        data = as_uploaded(plan, name)
        if buffer.type is BOOL:
            data = data.view(bool) if buffer.sparse else data != 0
        inputs[name] = data
    return inputs | {alias: inputs[name] for alias, name in plan.aliases.items()}


def run_model(field: Field, plan: Plan, scalars: Scalars) -> list[Answer]:
    host = read_host(field)
    results = host(host_inputs(plan, scalars))
    if not isinstance(results, Mapping) or not results:
        raise field.error(f"`{host.name}` gave no answers", "return a dict from buffer names to their final contents.")
    answers = []
    for given, values in results.items():
        if given not in plan.names:
            raise field.error(f"`{host.name}` gave `{given}`, which is no buffer", suggest(str(given), plan.names))
        name = plan.names[given]
        buffer = plan.buffers[name]
        data = elements_from(values, buffer.type, field, f"`{name}` from `{host.name}`")
        if len(data) != len(buffer.data):
            message = f"`{host.name}` gave {len(data)} elements for `{name}`, which has {len(buffer.data)}"
            raise field.error(message, "return the whole buffer, or judge it with a `compare` function.")
        answers.append(Answer(name, 0, data, f"the model `{host.name}`", field.where, shape=np.shape(values)))
    return answers


def run_counts(field: Field, buffers: Mapping[str, Array]) -> dict[str, int]:
    host = read_host(field)
    counts = host({name: np.broadcast_to(data, data.shape) for name, data in buffers.items()})  # read-only
    if not isinstance(counts, Mapping) or not all(isinstance(count, int | np.integer) for count in counts.values()):
        raise field.error(f"`{host.name}` gave no counts", "return a dict from names to whole numbers.")
    return {str(name): int(count) for name, count in counts.items()}


def objections(case: Case, expected: Mapping[str, Array], actual: Mapping[str, Array]) -> list[str]:
    """What the case's `compare` functions have against these final buffers."""
    plan = case.subject

    def copied(name: str, data: Array) -> Array:
        return np.broadcast_to(data, data.shape) if plan.buffers[name].sparse else data.copy()  # or read-only

    found = []
    for name, rule in case.rules.items():
        if not rule.check:
            continue
        outputs = {buffer: copied(buffer, data) for buffer, data in actual.items()}
        offered = host_inputs(plan, case.scalars)
        offered["actual"] = outputs[name]
        offered["expected"] = copied(name, expected[name]) if name in expected else None
        offered["outputs"] = outputs | {alias: outputs[buffer] for alias, buffer in plan.aliases.items()}
        verdict = rule.check(offered)
        if isinstance(verdict, str):
            found.append(f"{rule.judge} rejects `{name}`: {verdict}")
        elif not isinstance(verdict, bool | np.bool | None):
            message = f"the `compare` function of `{name}` returned {type(verdict).__name__}, which is no verdict"
            fix = "return True or None to accept, and False or a message to reject, as in `(actual == wanted).all()`."
            raise InputError(message, fix, case.where)
        elif verdict is not None and not verdict:
            found.append(f"{rule.judge} rejects `{name}`")
    return found


def read_rules(field: Field, plan: Plan, answers: Sequence[Answer]) -> dict[str, Rule]:
    rules = {}
    for given, item in field.mapping(plan.names).items():
        name = plan.names[given]
        rule = _rule(item, len(plan.buffers[name].data))
        if name in rules:
            raise item.key_error(f"`{given}` is a buffer that already has a rule, by another name", "keep one of them.")
        if rule.ignored and (not plan.is_own or any(answer.buffer == name for answer in answers)):
            fix = "remove it, or keep it for a buffer of an own kernel that has no `model` or `expect`."
            raise item.error(f"`none` would ignore the answers that `{given}` has", fix)
        if rule.may_vary and (not plan.is_own or plan.spans() or plan.buffers[name].sparse):
            fix = "give a tolerance, or keep it for a buffer of ordinary size, of an own kernel with no `read` step."
            raise item.error(f"`auto` cannot judge `{given}`", fix)
        if rule.unordered and plan.buffers[name].sparse:
            raise item.error(f"`{given}` is too large to sort", "judge it with a function.")
        rules[name] = rule
    return rules


def _rule(field: Field, count: int) -> Rule:
    if _names_a_function(field):
        host = read_host(field)
        return Rule(check=host.verdict, takes_expected="expected" in inspect.signature(host.function).parameters)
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
