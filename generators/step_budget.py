"""Turns away a variant of a plan that loops far longer than the original, sooner than the usual step limit would."""

from __future__ import annotations

from lanediff.reference.errors import InvalidProgram
from lanediff.reference.interpreter.execute import Execution
from lanediff.reference.interpreter.lanes import STEP_LIMIT, Conditions
from lanediff.reference.language import nodes as n
from lanediff.reference.launch.plan import Plan

BUDGETS = (4_000, 20_000, 100_000, 500_000)


def step_budget(plan: Plan) -> int:
    """At least four times the steps that its longest lane takes, up to the usual limit."""
    for steps in BUDGETS:
        if ends_within(plan, steps // 4):
            return steps
    return STEP_LIMIT


def ends_within(plan: Plan, steps: int) -> bool:
    """A plan with loops is run to find out, so this is also False if that run is invalid in another way."""
    has_loops = any(kernel.of_type(n.For) or kernel.of_type(n.While) for kernel in plan.kernels_of(n.Kernel))
    if not has_loops:
        return True
    try:
        Execution(plan, Conditions(step_limit=steps)).run()
    except InvalidProgram:
        return False
    return True
