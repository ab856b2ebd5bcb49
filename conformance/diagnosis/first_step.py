"""Finds the first step of a sequence after which a backend's buffers are wrong."""

from __future__ import annotations

import bisect
from dataclasses import replace

from lanediff.oracle.oracle import Oracle, build_oracle
from lanediff.oracle.verdict import Judge
from lanediff.reference.errors import LanediffError
from lanediff.reference.launch.plan import Launch, Read
from lanediff.reports.records import FAILING

# Later steps can overwrite an error, so this many are tried in order, and only the rest are bisected.
SCANNED_LAUNCHES = 24


def first_wrong_step(judge: Judge, oracle: Oracle) -> str:
    case = oracle.case
    if not case.specification or case.subject.is_own:
        return ""
    plan = case.specification
    actions = [(label, action) for label, action in plan.actions() if not isinstance(action, Read)]
    launches = [at for at, (_, action) in enumerate(actions) if isinstance(action, Launch)]
    tolerances = {name: replace(rule, unordered=0) for name, rule in case.rules.items() if rule.is_tolerance}

    def wrong_after(at: int) -> bool:
        prefix = replace(plan, steps=tuple(action for _, action in actions[: at + 1]))
        shortened = replace(case, subject=prefix, specification=prefix, answers=(), rules=tolerances, budget=())
        try:
            oracle = build_oracle(shortened, judge.runner, judge.spec, judge.timeout)
        except LanediffError:
            return False
        return judge.verdict(oracle).status in FAILING

    if len(launches) < 2:
        return ""
    early, late = launches[:SCANNED_LAUNCHES], launches[SCANNED_LAUNCHES:]
    found = next(filter(wrong_after, early), None)
    if found is None:
        found = [*late, None][bisect.bisect_left(late, True, key=wrong_after)]
    if found is None:
        return ""
    label, launch = actions[found]
    assert isinstance(launch, Launch)
    return f"the first step to go wrong is {label}, which launches `{launch.kernel.name}`"
