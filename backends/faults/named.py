"""All the faults that `--fault` can name."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from lanediff.reference.errors import InputError, suggest
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.launch.plan import Launch, Plan

from . import arithmetic, effects  # noqa: F401  (each registers its faults)
from .rules import FAULTS, Fault

__all__ = ["FAULTS", "fault_named", "with_fault"]


def fault_named(name: str) -> Fault:
    if name not in FAULTS:
        raise InputError(f"there is no fault `{name}`", suggest(name, FAULTS))
    return FAULTS[name]


def with_fault(plan: Plan, name: str) -> Plan:
    inject = cache(fault_named(name).inject)

    def faulty(launch: Launch) -> Launch:
        return replace(launch, kernel=inject(launch.kernel)) if isinstance(launch.kernel, Kernel) else launch

    return plan.map_launches(faulty)
