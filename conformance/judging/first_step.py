"""Finds the first step of a sequence after which a backend's buffers are wrong."""

from __future__ import annotations

import bisect
from dataclasses import replace

from lanediff.reference.language.errors import LanediffError
from lanediff.reference.language.plan import Launch, Read
from lanediff.reports.records import FAILING

from .standard import Standard, establish
from .verdict import Judge

# Later steps can overwrite an error, so this many are tried in order, and only the rest are bisected.
SCANNED_LAUNCHES = 24


def first_wrong_step(judge: Judge, standard: Standard) -> str:
    case = standard.case
    if not case.plan or case.own:
        return ""
    plan = case.plan
    actions = [(label, action) for label, action in plan.actions() if not isinstance(action, Read)]
    launches = [at for at, (_, action) in enumerate(actions) if isinstance(action, Launch)]
    tolerances = {name: replace(rule, unordered=0) for name, rule in case.rules.items() if rule.is_tolerance}

    def wrong_after(at: int) -> bool:
        prefix = replace(plan, steps=tuple(action for _, action in actions[: at + 1]))
        shortened = replace(case, plan=prefix, answers=(), rules=tolerances, budget=())
        try:
            standard = establish(shortened, judge.runner, judge.spec, judge.timeout)
        except LanediffError:
            return False
        return judge.verdict(standard).status in FAILING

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
