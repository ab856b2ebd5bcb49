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
        self._lines: dict[Block, list[Line]] = {}

    def lines_of(self, block: Block) -> list[Line]:
        if block not in self._lines:
            needed = block.saved | set(block.end.reads if block.end else ())
            lines = []
            for statement in reversed(block.body):
                last_uses = [name for name in statement.reads + statement.writes if name not in needed]
                needed.update(last_uses)
                lines.append(Line(statement.code, step_for(statement, self.program), last_uses))
            self._lines[block] = lines[::-1]
        return self._lines[block]

    @property
    def missing_forms(self) -> list[str]:
        """All that the kernel has and the table lacks, whether or not a lane reaches them."""
        return list(dict.fromkeys(x.code.form for x in self.program.statements if isinstance(x.meaning, Missing)))

    def unsupported(self, code: Instruction, lacking: Unknown) -> Unsupported:
        first = " ".join(str(lacking).split()) or code.form
        listed = ", ".join(f"`{what}`" for what in dict.fromkeys([first, *self.missing_forms]))
        fix = "run the case on a GPU against a `program`, a `model` or `expect`, or avoid the instruction."
        return self.source_map.error_at(Unsupported, code, f"the PTX interpreter does not have {listed}", fix)
