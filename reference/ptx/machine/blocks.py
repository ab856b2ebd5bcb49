"""Splits statements into basic blocks, and says how those lead to each other."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field

from lanediff.reference.ptx.isa.meanings import Control, Flow
from lanediff.reference.ptx.syntax.nodes import Instruction, names_in

from .statement import Statement


@dataclass(eq=False)
class Block:
    body: list[Statement] = field(default_factory=list)
    end: Statement | None = None  # a jump, an exit, or an instruction that waits
    target: int | None = None  # of its jump
    saved: set[str] = field(default_factory=set)  # registers that it writes and that outlive it
    retries: bool = False  # it jumps back over a read of what another lane may change
    yields: bool = False  # it ends with such a read, so another warp may be scheduled after it
    together: int = 1  # how many neighbouring lanes must be here before they run it

    @property
    def statements(self) -> list[Statement]:
        return [*self.body, self.end] if self.end else self.body


def split(statements: list[Statement], labels: dict[str, int]) -> list[Block]:
    landings = {}  # by the position of each jump
    starts = {0, len(statements)}
    for position, statement in enumerate(statements):
        if statement.ends_block or statement.watches:
            starts.add(position + 1)
            if (label := _jump_label(statement)) in labels:
                landings[position] = labels[label]
    starts |= set(landings.values())
    ordered = sorted(starts | set(_gates(statements, starts)))
    numbers = {start: number for number, start in enumerate(ordered)}
    watchers_before = [0, *itertools.accumulate(statement.watches for statement in statements)]

    blocks = []
    for start, stop in itertools.pairwise(ordered):
        block = Block(statements[start:stop], yields=statements[stop - 1].watches)
        block.together = block.body[0].meaning.together
        if block.body[-1].ends_block:
            block.end = block.body.pop()
        if (landing := landings.get(stop - 1)) is not None:
            block.target = numbers[landing]
            block.retries = watchers_before[stop] > watchers_before[landing]
        blocks.append(block)
    _find_saved(blocks)
    return [*blocks, Block(end=Statement(Instruction("ret", (), None, 0, "ret")))]


def _gates(statements: list[Statement], starts: set[int]) -> Iterable[int]:
    """A statement that needs more lanes than its block has gathered starts another."""
    gathered = 1
    for position, statement in enumerate(statements):
        if position in starts:
            gathered = 1
        if statement.meaning.together > gathered:
            gathered = statement.meaning.together
            yield position


def _jump_label(statement: Statement) -> str:
    is_jump = isinstance(statement.meaning, Control) and statement.meaning.flow is Flow.JUMP
    operands = statement.code.operands
    return "".join(names_in(*operands)) if is_jump and len(operands) == 1 else ""


def _find_saved(blocks: list[Block]) -> None:
    """A register outlives its block if some block reads it before writing it."""
    exposed: set[str] = set()
    for block in blocks:
        written = block.saved
        for statement in block.body:
            exposed.update(name for name in statement.reads if name not in written)
            if statement.code.guard:  # the other lanes keep what they had
                exposed.update(name for name in statement.writes if name not in written)
            written.update(statement.writes)
        if block.end:
            exposed.update(name for name in block.end.reads if name not in written)
    for block in blocks:
        block.saved &= exposed


def successors(blocks: list[Block], number: int) -> list[int]:
    block = blocks[number]
    if not block.end or not isinstance(block.end.meaning, Control):
        return [number + 1]
    if block.target is None:
        return []
    return [block.target, number + 1] if block.end.code.guard else [block.target]


def reachable(blocks: list[Block], start: int, avoiding: int | None = None) -> set[int]:
    """The start is among them. So is the block that is avoided, if a way leads to it, but no way leads on from it."""
    reached = {start}
    pending = [start]
    while pending:
        number = pending.pop()
        fresh = set(successors(blocks, number) if number != avoiding else ()) - reached
        reached |= fresh
        pending += fresh
    return reached


def loops(blocks: list[Block]) -> list[set[int]]:
    """For each jump back, the blocks on the way from where it lands to itself."""
    sources: dict[int, list[int]] = {}
    for number in range(len(blocks)):
        for successor in successors(blocks, number):
            sources.setdefault(successor, []).append(number)
    found = []
    for number, block in enumerate(blocks):
        if block.target is None or block.target > number:
            continue
        members = {block.target, number}
        pending = [number] if number != block.target else []
        while pending:
            fresh = set(sources.get(pending.pop(), ())) - members
            members |= fresh
            pending += fresh
        members &= reachable(blocks, block.target)
        if number in members:
            found.append(members)
    return found
