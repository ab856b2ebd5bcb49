"""A program with the steps of its blocks, each made when a lane first gets there."""

from __future__ import annotations

from typing import NamedTuple

from lanediff.reference.errors import Unsupported
from lanediff.reference.ptx.isa.forms import Unknown
from lanediff.reference.ptx.isa.meanings import Missing
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.ptx.syntax.source_map import SourceMap

from .blocks import Block
from .program import Program
from .state import Step
from .steps import step_for


class Line(NamedTuple):
    code: Instruction
    step: Step
    last_uses: list[str]  # registers that the rest of the block has no use for


class Executable:
    def __init__(self, program: Program, source_map: SourceMap) -> None:
        self.program = program
        self.source_map = source_map
        self._lines: dict[tuple[Block, bool], list[Line]] = {}

    def lines_of(self, block: Block, repeats: bool) -> list[Line]:
        """With `repeats`, they are for a launch of several tiles."""
        if (block, repeats) not in self._lines:
            lasting = self.program.lasting_names
            used_later = set(block.end.reads if block.end else ())
            lines = []
            for statement in reversed(block.body):
                names = statement.reads + statement.writes
                last_uses = [name for name in names if name not in lasting and name not in used_later]
                used_later.update(last_uses)
                lines.append(Line(statement.code, step_for(statement, self.program, repeats), last_uses))
            self._lines[block, repeats] = lines[::-1]
        return self._lines[block, repeats]

    @property
    def missing_forms(self) -> list[str]:
        """All that the kernel has and the table lacks, whether or not a lane reaches them."""
        return list(dict.fromkeys(x.code.form for x in self.program.statements if isinstance(x.meaning, Missing)))

    def unsupported(self, code: Instruction, lacking: Unknown) -> Unsupported:
        first = " ".join(str(lacking).split()) or code.form
        listed = ", ".join(f"`{what}`" for what in dict.fromkeys([first, *self.missing_forms]))
        fix = "run the case on a GPU against a `program`, a `model` or `expect`, or avoid the instruction."
        return self.source_map.error_at(Unsupported, code, f"the PTX interpreter does not have {listed}", fix)
