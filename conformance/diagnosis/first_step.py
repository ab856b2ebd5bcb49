"""Finds the first step of a sequence after which a backend's buffers are wrong."""

from __future__ import annotations

import bisect
from dataclasses import replace

from lanediff.generators.casefile.case import Case
from lanediff.oracle.build import build_oracle
from lanediff.oracle.judge import Judge
from lanediff.reference.errors import LanediffError
from lanediff.reference.launch.plan import Launch, Read

# Later steps can overwrite an error, so this many are tried in order, and only the rest are bisected.
SCANNED_LAUNCHES = 24


def first_wrong_step(judge: Judge, case: Case) -> str:
    """Nothing for an own kernel, whose answers hold only at the end."""
    plan = case.subject
    actions = [(label, action) for label, action in plan.actions() if not isinstance(action, Read)]
    launches = [position for position, (_, action) in enumerate(actions) if isinstance(action, Launch)]
    if plan.is_own or len(launches) < 2:
        return ""
    tolerances = {name: replace(rule, unordered=0) for name, rule in case.rules.items() if rule.is_tolerance}

    def wrong_after(position: int) -> bool:
        prefix = replace(plan, steps=tuple(action for _, action in actions[: position + 1]))
        shortened = replace(case, subject=prefix, specification=prefix, answers=(), rules=tolerances, budget=())
        try:
            oracle = build_oracle(shortened, judge)
        except LanediffError:
            return False
        return not judge.obstacle(oracle) and judge.verdict(oracle).fails

    found = next(filter(wrong_after, launches[:SCANNED_LAUNCHES]), None)
    if found is None:
        late = launches[SCANNED_LAUNCHES:]
        first_wrong = bisect.bisect_left(late, True, key=wrong_after)
        if first_wrong == len(late):
            return ""
        found = late[first_wrong]
    label, launch = actions[found]
    assert isinstance(launch, Launch)
    return f"the first step to go wrong is {label}, which launches `{launch.kernel.name}`"
