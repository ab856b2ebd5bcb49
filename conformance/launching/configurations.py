"""An autotuner may choose any configuration, and a test sees the results of one. So the others must agree with it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from lanediff.generators.arrays import Bound
from lanediff.generators.casefile.case import Rule
from lanediff.oracle.compare import Check, compare
from lanediff.oracle.variation import largest_finite, share_of_rounding
from lanediff.reference.types import Array, Type

from .checked import Divergence

ROUNDING_PLACES = 4  # of the largest value, in a format so narrow that half its digits would be fewer


@dataclass(frozen=True)
class Configured:
    """What a launch did in one configuration."""

    label: str
    bound: Bound = field(default_factory=Bound)
    changed: Mapping[str, Array] = field(default_factory=dict)
    rules: Mapping[str, Rule] = field(default_factory=dict)

    def contents(self, name: str) -> Array:
        buffer = self.bound.buffers[name]
        return self.changed.get(name, buffer.data).view(buffer.type.storage)


def require_agreement(first: Configured, second: Configured) -> None:
    __tracebackhide__ = True
    buffers = first.bound.buffers | second.bound.buffers
    kinds = [buffer.type for buffer in buffers.values()]
    for name in sorted({*first.changed, *second.changed}):
        rule = first.rules.get(name) or second.rules.get(name)
        if rule and rule.ignored:
            continue
        buffer = buffers[name]
        one, other = (x.contents(name) if name in x.bound.buffers else buffer.data for x in (first, second))
        if not rule and buffer.type.is_float:
            rule = Rule(atol=_rounding(one if name in first.changed else other, kinds))
        if mismatch := compare(Check(name, buffer.type, one, rule=rule or Rule()), other):
            index = int(mismatch.wrong[0])
            raise Divergence(
                f"two configurations disagree in {len(mismatch.wrong):,} elements of `{name}`\n"
                f"  {name}[{index - buffer.lead_elements}] is {one[index]} with {first.label}\n"
                f"  and {other[index]} with {second.label}\n"
                f'Fix: correct the kernel or drop the configuration. If they may differ, pass `compare={{"{name}": '
                '"none"}` or a tolerance, and test each of `kernel.configurations`.'
            )


def _rounding(values: Array, kinds: list[Type]) -> float:
    """Another tiling sums in another order, and rounds elsewhere to the narrowest float that the launch has."""
    bits = min(kind.float_format.mantissa_bits for kind in kinds if kind.is_float)
    return largest_finite(values) * share_of_rounding(bits, ROUNDING_PLACES)
