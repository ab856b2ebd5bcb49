"""Undefined values that decide something."""

from __future__ import annotations

from lanediff.reference.ptx.machine.events import Observer, UndefinedUse

from .findings import UNDEFINED, Findings

FIX = (
    "write it before it is read (with a barrier between, if another lane writes it), or guard its use. "
    "If the host sets the buffer, give it data, such as `fill: 0`."
)
COMPUTED_FIX = "keep its operands out of that case, or guard the use of its result."


class UndefinedValues(Observer):
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._told: set[tuple[str, str]] = set()

    def used_undefined(self, use: UndefinedUse) -> None:
        """Each origin is told of once, with its first use."""
        quote = self._findings.quote
        origin = use.origin
        cause = origin.instruction or use.code
        if (key := (origin.reason, self._findings.source_map.place(cause))) in self._told:
            return
        self._told.add(key)
        lines = [
            f"an undefined value reaches {use.use} in {self.tile.name(use.lane)}",
            f"{origin.reason} at {quote(cause)}" if origin.instruction else origin.reason,
            f"it is used at {quote(use.code)}",
        ]
        fix = COMPUTED_FIX if origin.instruction and not origin.variable else FIX
        self._findings.note(UNDEFINED, lines, fix, [cause, use.code])
