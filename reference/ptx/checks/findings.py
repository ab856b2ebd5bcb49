"""The distinct hazards of one kernel. The run goes on after most, so that one run shows them all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lanediff.reference.errors import Hazard, Moment
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.ptx.syntax.source_map import SourceMap

MAX_HAZARDS = 100
RACE = "race"
UNDEFINED = "undefined value"


class _Finding(NamedTuple):
    kind: str
    hazard: Hazard
    codes: Sequence[Instruction]
    weight: int


def is_race(kind: str) -> bool:
    """A kind goes on to name what was raced on, and so does a hazard's detail."""
    return kind.startswith(RACE)


class Findings:
    """Hazards of one kind at the same source lines are one, however often a compiler has copied those lines."""

    def __init__(self, source_map: SourceMap) -> None:
        self.source_map = source_map
        self._found: dict[tuple[str, frozenset[str]], _Finding] = {}

    def __bool__(self) -> bool:
        return bool(self._found)

    def quote(self, instruction: Instruction) -> str:
        return self.source_map.quote(instruction)

    def note(
        self,
        kind: str,
        lines: list[str],
        fix: str,
        codes: Sequence[Instruction],
        weight: int = 0,
        moments: Sequence[Moment] = (),
    ) -> None:
        """The lines after the first are indented. One with more weight replaces another that is the same."""
        key = kind, frozenset(map(self.source_map.place, codes))
        is_new = key not in self._found and len(self._found) < MAX_HAZARDS
        if is_new or (key in self._found and weight > self._found[key].weight):
            hazard = self.source_map.error(Hazard, "\n  ".join(lines), fix, *codes)
            hazard.moments = tuple(moments)
            self._found[key] = _Finding(kind, hazard, codes, weight)

    def note_at(self, kind: str, instruction: Instruction, message: str, fix: str) -> None:
        self.note(kind, [message, self.quote(instruction)], fix, [instruction])

    @property
    def hazards(self) -> list[Hazard]:
        """A read that races may also find nothing written yet, which is the same hazard."""
        racing = {place for (kind, places) in self._found if is_race(kind) for place in places}
        seen: Counter[str] = Counter()
        hazards = []
        for kind, hazard, codes, _ in self._found.values():
            if kind == UNDEFINED and self.source_map.place(codes[0]) in racing:
                continue
            # Line numbers are left out, so that an expectation outlasts edits elsewhere in the file.
            identity = f"{kind}: {' | '.join(sorted(set(map(self.source_map.text, codes))))}"
            seen[identity] += 1
            hazard.detail = identity if seen[identity] == 1 else f"{identity} ({seen[identity]})"
            hazards.append(hazard)
        return hazards
