"""Undefined values that decide something."""

from __future__ import annotations

from lanediff.reference.ptx.machine.events import Observer, UndefinedUse

from .findings import Findings

FIX = (
    "write it before it is read (with a barrier between, if another lane writes it), or guard its use. "
    "If the host sets the buffer, give it data, such as `fill: 0`."
)


class UndefinedValues(Observer):
    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    def used_undefined(self, use: UndefinedUse) -> None:
        quote = self._findings.quote
        reason, cause = use.origin
        lines = [
            f"an undefined value reaches {use.use} in {self.tile.name(use.lane)}",
            f"{reason} at {quote(cause)}" if cause else reason,
            f"it is used at {quote(use.code)}",
        ]
        self._findings.note(lines, FIX, cause or use.code, use.code)
