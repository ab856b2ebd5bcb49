"""What the PTX interpreter finds wrong with a run, told in the lines of the kernel's source where they are known."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from lanediff.reference.errors import LanediffError
from lanediff.reference.launch.code import OwnKernel
from lanediff.reference.source import Source

from . import marks
from .syntax import Instruction, Module


class Hazard(LanediffError):
    """A race, a bad address, a broken barrier or the use of an undefined value."""


@dataclass
class Reporter:
    module: Module
    kernel: OwnKernel | None = None  # the file that the module was compiled from, or read from
    hazards: list[Hazard] = field(default_factory=list)
    _origins: dict[tuple[str, Instruction | None], int] = field(default_factory=lambda: {("unwritten", None): 1})

    @property
    def source(self) -> Source | None:
        return self.kernel.source if self.kernel else None

    @property
    def path(self) -> str:
        return self.kernel.path if self.kernel else ""

    def line(self, instruction: Instruction) -> int:
        """The innermost line of the user's own file, so that an inlined library call is shown where it is made."""
        if not self.source or self.path.endswith(".ptx"):
            return instruction.line if self.source else 0
        return next((line for file, line in self._locations(instruction) if file == self.path), 0)

    def _locations(self, instruction: Instruction) -> list[tuple[str, int]]:
        files = self.module.files
        return [(files[file], line) for file, line in instruction.locations if line and file in files]

    def place(self, instruction: Instruction) -> str:
        """In an included file, its line is given too."""
        line = self.line(instruction)
        if self.source and line:
            place = self.source.quote(line)
        else:
            place = f"`{' '.join(instruction.text.split())}` (line {instruction.line} of the PTX)"
        included = takewhile(lambda location: location[0] != self.path, self._locations(instruction))
        return place + "".join(f" (in {Path(file).name}:{number})" for file, number in list(included)[-1:])

    def hazard(self, message: str, fix: str, *instructions: Instruction) -> Hazard:
        lines = tuple(filter(None, map(self.line, instructions)))
        return Hazard(message, fix, self.source.where(lines[-1]) if self.source and lines else "", lines)

    def at(self, instruction: Instruction, message: str, fix: str) -> Hazard:
        return self.hazard(f"{message}\n  {self.place(instruction)}", fix, instruction)

    def note(self, hazard: Hazard) -> None:
        """The run goes on, so that its wrong values can be shown too. Later hazards mostly follow from the first."""
        if not self.hazards:
            self.hazards.append(hazard)

    def origin(self, what: str, instruction: Instruction | None) -> int:
        """The mark for a value that is undefined for this reason."""
        number = self._origins.setdefault((what, instruction), len(self._origins) + 1)
        return min(number, marks.MAX_ORIGIN) << marks.ORIGIN_SHIFT

    def undefined_use(self, mark: int, lane: str, use: str, instruction: Instruction) -> Hazard:
        known = list(self._origins)
        what, cause = known[min(mark >> marks.ORIGIN_SHIFT, len(known)) - 1]
        where = f" at {self.place(cause)}" if cause else ""
        message = (
            f"an undefined value reaches {use} in {lane}\n  {what}{where}\n  it is used at {self.place(instruction)}"
        )
        fix = (
            "write it before it is read (with a barrier between, if another lane writes it), or guard its use. "
            "If the host sets the buffer, give it data, such as `fill: 0`."
        )
        return self.hazard(message, fix, cause or instruction, instruction)
