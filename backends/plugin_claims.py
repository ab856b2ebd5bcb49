"""Checks what a plug-in says of itself, since a slip there would excuse wrong results."""

from __future__ import annotations

import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from lanediff.reference.errors import Unavailable
from lanediff.reference.language.ops import Op
from lanediff.reference.language.support import Accuracy, Edge, Liberty, Support
from lanediff.reference.types import Type

from .steps import Launch, Read, Step, Upload, Wait

SUPPORT_FIX = "build a `lanediff.Support` from members such as `Edge.WIDE_SHIFT`; docs/own-backend.md lists its fields."
_PARTICULARS = re.compile(r"\n|\S*[\d/]|(?<!\w)['\"`]")


def checked_support(support: object) -> Support:
    """An edge under a wrong name would count as left open. The fields may be any collections."""
    if not isinstance(support, Support):
        raise Unavailable(f"its `support` is a {type(support).__name__}", SUPPORT_FIX)
    try:
        return replace(
            support,
            types=frozenset(map(Type, support.types)),
            operations=frozenset(map(Op, support.operations)),
            edges=frozenset(map(Edge, support.edges)),
            atomic_types=frozenset(map(Type, support.atomic_types)),
            gaps=frozenset((Op(op), Type(kind)) for op, kind in support.gaps),
            liberties=frozenset(map(Liberty, support.liberties)),
            accuracies=frozenset(map(_checked_accuracy, support.accuracies)),
        )
    except (TypeError, ValueError) as problem:
        raise Unavailable(f"its `support` cannot be read: {problem}", SUPPORT_FIX) from None


def _checked_accuracy(accuracy: Accuracy) -> Accuracy:
    amounts = (accuracy.ulps, accuracy.ulps_per_unit, accuracy.absolute, accuracy.smallest, accuracy.largest)
    if not all(amount >= 0 for amount in amounts):
        raise ValueError(f"the accuracy of `{accuracy.op}` has an amount that is negative or NaN")
    return replace(accuracy, op=Op(accuracy.op))


def kept_counts(counts: Mapping[str, int], steps: Sequence[Step]) -> dict[str, int]:
    """A counter that stays at 0 though the steps asked for its work is not being kept, and would meet any limit."""
    checked = {name: operator.index(count) for name, count in counts.items()}
    if any(count < 0 for count in checked.values()):
        raise ValueError(f"a count cannot be negative, as in {checked}")
    asked_for = set(map(_counter_of, steps))
    return {name: count for name, count in checked.items() if count or name not in asked_for}


def _counter_of(step: Step) -> str | None:
    match step:
        case Launch():
            return "kernel_launches"
        case Upload() if len(step.data):
            return "upload_bytes"
        case Read() if len(step.into):
            return "readback_bytes"
        case Wait():
            return "sync_points"
    return None


def gist_of(reason: str) -> str:
    """Its words before any name or number, which tell one crash from another and stay as a kernel is reduced."""
    return _PARTICULARS.split(reason.strip(), maxsplit=1)[0].strip()
