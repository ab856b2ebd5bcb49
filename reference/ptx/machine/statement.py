"""An instruction, with what its row says of it."""

from __future__ import annotations

from lanediff.reference.ptx.isa.barriers import Barrier, MbarrierWait
from lanediff.reference.ptx.isa.meanings import Collective, Computation, Control, MemoryOperation
from lanediff.reference.ptx.isa.table import meaning_of
from lanediff.reference.ptx.syntax.nodes import Address, Group, Instruction, names_in

CARRY = "%carry"  # a register of the interpreter's own
Stopping = Control | Collective | Barrier | MbarrierWait  # the scheduler runs these


class Statement:
    __slots__ = ("code", "meaning", "reads", "writes")

    def __init__(self, code: Instruction) -> None:
        self.code = code
        self.meaning = meaning = meaning_of(code.form)
        first_source = 1 if meaning.results else 0
        self.writes = names_in(*code.operands[:first_source])
        self.reads = names_in(*code.operands[first_source:], code.guard)
        if meaning.accumulates:
            self.reads += self.writes
        if isinstance(meaning, Computation) and meaning.reads_carry:
            self.reads.append(CARRY)
        if isinstance(meaning, Computation) and meaning.writes_carry:
            self.writes.append(CARRY)

    @property
    def addresses(self) -> list[Address]:
        """That of a tensor is the address of its map."""
        found = []
        for operand in self.code.operands:
            match operand:
                case Address():
                    found.append(operand)
                case Group(bracket="[", items=[Address() as tensor_map, *_]):
                    found.append(tensor_map)
        return found

    @property
    def watches(self) -> bool:
        return isinstance(self.meaning, MemoryOperation) and self.meaning.watches

    @property
    def copies(self) -> bool:
        return isinstance(self.meaning, Computation) and self.meaning.copies

    @property
    def ends_block(self) -> bool:
        return isinstance(self.meaning, Stopping)
