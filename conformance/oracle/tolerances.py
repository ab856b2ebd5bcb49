"""Refuses a tolerance under which a kernel that computed nothing would pass."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lanediff.reference.errors import InvalidProgram
from lanediff.reference.types import Array

from .compare import Check, compare


def require_tight(checks: Sequence[Check], written: Array | None = None, where: str = "") -> None:
    """The checks are those of one buffer. If only some of its elements hold answers, `written` marks them."""
    largest = 0.0
    for check in checks:
        if not check.rule.is_tolerance:
            return
        with np.errstate(all="ignore"):
            answers = check.expected if written is None else check.expected[written[check.elements]]
            answers = answers[np.isfinite(answers)]
        alone = replace(check, expected=answers, rule=replace(check.rule, unordered=0), bounds=None, skip=None)
        if compare(alone, np.zeros_like(answers)):
            return
        largest = max(largest, abs(answers.astype(np.float64)).max(initial=0))
    if largest:
        message = (
            f"the tolerance of `{checks[0].buffer}` is so loose that all zeros would pass: "
            f"its largest answer is {largest:.3g}"
        )
        fix = (
            "use an `rtol` well below 1, and an `atol` well below that answer. "
            "If the true answers are zeros, give zeros."
        )
        raise InvalidProgram(message, fix, where)
