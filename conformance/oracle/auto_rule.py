"""The rule `auto`: two values agree if each is a legal variation of what the PTX interpreter computes."""

from __future__ import annotations

from dataclasses import replace

from lanediff.backends.engine import Observation, Probe
from lanediff.backends.execute import Attempt
from lanediff.generators.casefile.case import Case
from lanediff.reference.launch.plan import Plan
from lanediff.reference.types import Array

from .compare import EXACT, Mismatch
from .variation import Interpret, Variation, run_trials
from .verdict import Verdict


def allow_variation(case: Case, verdict: Verdict, interpret: Interpret) -> None:
    """Takes the legal differences out of the verdict. Those that may or may not be legal make the case invalid."""
    varying = [found for found in verdict.mismatches if case.rules.get(found.check.buffer, EXACT).may_vary]
    if not varying:
        return
    plan = case.subject
    [interpreted] = interpret([Attempt(plan, probe=Probe.DOUBTS)])
    if not isinstance(interpreted, Observation) or interpreted.halted:
        return
    pairs = [
        [_variation(plan, interpreted, found, side) for side in (found.expected, found.actual)] for found in varying
    ]
    variations = [variation for pair in pairs for variation in pair]
    run_trials(plan, variations, interpret)

    verdict.mismatches = [found for found in verdict.mismatches if not any(found is other for other in varying)]
    for found, (expected, actual) in zip(varying, pairs, strict=True):
        is_wrong = (expected.wrong() | actual.wrong())[found.check.start + found.wrong]
        if is_wrong.any():
            verdict.mismatches.append(replace(found, wrong=found.wrong[is_wrong]))
    undecided = next((variation for variation in variations if variation.needs_a_rule()), None)
    if undecided and not verdict.mismatches:
        refusal = undecided.refusal()
        refusal.where = case.where
        refusal.fix = f"in the case's `compare`, give `{undecided.name}` a tolerance, `unordered` or `none`."
        verdict.errors.append(refusal)


def _variation(plan: Plan, interpreted: Observation, found: Mismatch, side: Array) -> Variation:
    """Of one side of a mismatch, in the words where the two sides differ."""
    name = found.check.buffer
    contents = interpreted.changed.get(name, plan.buffers[name].data).copy()
    contents[found.check.start + found.wrong] = side[found.wrong]
    return Variation(plan, name, interpreted, Observation(changed={name: contents}))
