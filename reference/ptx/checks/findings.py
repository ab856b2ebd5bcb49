"""The hazards found in one kernel."""

from __future__ import annotations

from lanediff.reference.errors import Hazard
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.ptx.syntax.source_map import SourceMap


class Findings:
    """The run goes on after one, so that its wrong values can be shown too. Later ones mostly follow from the first."""

    def __init__(self, source_map: SourceMap) -> None:
        self.source_map = source_map
        self.hazards: list[Hazard] = []

    def quote(self, instruction: Instruction) -> str:
        return self.source_map.quote(instruction)

    def note(self, lines: list[str], fix: str, *instructions: Instruction) -> None:
        """The lines after the first are indented."""
        if not self.hazards:
            self.hazards.append(self.source_map.error(Hazard, "\n  ".join(lines), fix, *instructions))

    def note_at(self, instruction: Instruction, message: str, fix: str) -> None:
        self.note([message, self.quote(instruction)], fix, instruction)
