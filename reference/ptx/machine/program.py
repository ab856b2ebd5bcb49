"""Splits an entry, with its calls inlined, into basic blocks, and follows a few facts through its registers."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from lanediff.reference.ptx.isa.meanings import (
    Collective,
    Computation,
    Control,
    Flow,
    Fusion,
    MemoryOperation,
    Order,
    Scope,
)
from lanediff.reference.ptx.isa.table import meaning_of
from lanediff.reference.ptx.syntax.nodes import Function, Instruction, Module, names_in
from lanediff.reference.races import Kind

from .inline import CARRY, Inlined, flow_of


class Statement:
    """An instruction with its meaning, and the names that it writes and reads."""

    __slots__ = ("code", "meaning", "reads", "writes")

    def __init__(self, code: Instruction) -> None:
        self.code = code
        self.meaning = meaning = meaning_of(code.form)
        first_source = 1 if meaning.results else 0
        self.writes = names_in(*code.operands[:first_source])
        self.reads = names_in(*code.operands[first_source:], code.guard)
        if isinstance(meaning, Computation) and meaning.reads_carry:
            self.reads.append(CARRY)
        if isinstance(meaning, Computation) and meaning.writes_carry:
            self.writes.append(CARRY)

    @property
    def watches(self) -> bool:
        return isinstance(self.meaning, MemoryOperation) and self.meaning.watches

    @property
    def ends_block(self) -> bool:
        return isinstance(self.meaning, Control | Collective)


@dataclass(eq=False)
class Block:
    body: list[Statement] = field(default_factory=list)
    end: Statement | None = None  # a jump, an exit, or a collective instruction
    target: int | None = None  # of its jump
    saved: set[str] = field(default_factory=set)  # registers that it writes and that outlive it
    retries: bool = False  # it jumps back over a read of what another lane may change
    yields: bool = False  # it ends with such a read, so another warp may be scheduled after it


class Program:
    def __init__(self, module: Module, entry: Function) -> None:
        inlined = Inlined(module, entry)
        self.module = module
        self.entry = entry
        self.widths = inlined.widths
        self.variables = inlined.variables
        self.statements = [Statement(code) for code in inlined.code]
        self.blocks = _split(self.statements, inlined.labels)
        self.retries = any(block.retries for block in self.blocks)
        self.products = _fusable_products(self.statements)
        _strengthen_guesses(self.statements)
        self.meanings = {statement.meaning for statement in self.statements}
        self.names_read = {name for statement in self.statements for name in statement.reads}


def _split(statements: list[Statement], labels: dict[str, int]) -> list[Block]:
    landings = {}  # by the position of each jump
    starts = {0, len(statements)}
    for position, statement in enumerate(statements):
        if statement.ends_block or statement.watches:
            starts.add(position + 1)
            if (label := _jump_label(statement.code)) in labels:
                landings[position] = labels[label]
    ordered = sorted(starts | set(landings.values()))
    numbers = {start: number for number, start in enumerate(ordered)}
    watchers_before = [0, *itertools.accumulate(statement.watches for statement in statements)]

    blocks = []
    for start, stop in itertools.pairwise(ordered):
        block = Block(statements[start:stop], yields=statements[stop - 1].watches)
        if block.body[-1].ends_block:
            block.end = block.body.pop()
        if (landing := landings.get(stop - 1)) is not None:
            block.target = numbers[landing]
            block.retries = watchers_before[stop] > watchers_before[landing]
        blocks.append(block)
    _find_saved(blocks)
    return [*blocks, Block(end=Statement(Instruction("ret", (), None, 0, "ret")))]


def _jump_label(instruction: Instruction) -> str:
    is_jump = flow_of(instruction) is Flow.JUMP and len(instruction.operands) == 1
    return "".join(names_in(*instruction.operands)) if is_jump else ""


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


def spread(names: set[str], links: Iterable[tuple[list[str], list[str]]]) -> set[str]:
    """Adds the names that links lead to from these, each from any of its first names to all of its second."""
    if not names:
        return names
    onward: dict[str, list[str]] = {}
    for starts, ends in links:
        for name in starts:
            onward.setdefault(name, []).extend(ends)
    reached = set(names)
    pending = list(names)
    while pending:
        fresh = set(onward.get(pending.pop(), ())) - reached
        reached |= fresh
        pending += fresh
    return reached


def _fusable_products(statements: list[Statement]) -> set[str]:
    """The registers that may hold a float product with no rounding of its own."""

    def with_fusion(fusion: Fusion) -> Iterable[Statement]:
        return (x for x in statements if isinstance(x.meaning, Computation) and x.meaning.fusion is fusion)

    products = {name for statement in with_fusion(Fusion.PRODUCT) for name in statement.writes}
    return spread(products, ((x.reads, x.writes) for x in with_fusion(Fusion.PASSES_ON)))


def _strengthen_guesses(statements: list[Statement]) -> None:
    """CUDA's own recipe for a compare-and-swap loop starts from a plain load, whose value the swap then confirms."""
    guesses = set()
    for statement in statements:
        meaning = statement.meaning
        if isinstance(meaning, MemoryOperation) and meaning.update and meaning.update.compares:
            guesses.update(names_in(*statement.code.operands[2:3]))
    if not guesses:
        return
    copies = (x for x in statements if isinstance(x.meaning, Computation) and x.meaning.copies)
    guesses = spread(guesses, ((copy.writes, copy.reads) for copy in copies))
    for statement in statements:
        meaning = statement.meaning
        if not isinstance(meaning, MemoryOperation) or guesses.isdisjoint(statement.writes):
            continue
        if meaning.kind is Kind.READ and meaning.order is Order.WEAK:
            statement.meaning = replace(meaning, order=Order.RELAXED, scope=Scope.SYS)
