"""Recognises how a program means to synchronise, and notes that in its statements for the race check."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from lanediff.reference.ptx.isa.barriers import Barrier, MbarrierWait
from lanediff.reference.ptx.isa.meanings import Collective, MemoryOperation, Order, Scope
from lanediff.reference.ptx.syntax.nodes import Immediate, Module, names_in
from lanediff.reference.races import Kind

from .blocks import Block, loops, successors
from .flows import Links, backward, spread
from .statement import Statement

# These headers of NVIDIA's rely on a shuffle or a match to order memory, which the ISA does not promise to others.
TRUSTED_HEADERS = ("/cooperative_groups/details/sync.h", "/cuda/pipeline")


def mark_trusted_exchanges(statements: list[Statement], module: Module) -> None:
    trusted = {number for number, path in module.files.items() if path.endswith(TRUSTED_HEADERS)}
    for statement in statements if trusted else ():
        if isinstance(statement.meaning, Collective) and any(file in trusted for file, _ in statement.code.locations):
            statement.meaning = _ordering_memory(statement.meaning)


@cache
def _ordering_memory(collective: Collective) -> Collective:
    return replace(collective, orders_memory=True)


def mark_unheeded_waits(statements: list[Statement], names_read: set[str]) -> None:
    """A wait on an mbarrier may fail, so one whose answer nothing reads acquires nothing."""
    for statement in statements:
        if isinstance(statement.meaning, MbarrierWait) and names_read.isdisjoint(statement.writes):
            statement.meaning = replace(statement.meaning, order=Order.RELAXED)


def mark_strong_reads(statements: list[Statement], blocks: list[Block]) -> None:
    """Says which of them a lane can act on, and which it waits on."""
    strong = [statement for statement in statements if statement.watches]
    if strong:
        acted_on = spread(set(_decisive_names(statements)), backward(statements))
        waiting = _waiting_reads(blocks) | _steering_reads(statements)
        for statement in strong:
            observes = not acted_on.isdisjoint(statement.writes)
            statement.meaning = replace(_operation(statement), observes=observes, waits=statement in waiting)
        _strengthen_guesses(statements)


def _decisive_names(statements: list[Statement]) -> Iterator[str]:
    """What steers a lane or picks its addresses, and what it may hand to others."""
    for statement in statements:
        yield from statement.reads if statement.meaning.accesses else names_in(statement.code.guard)


def _steering_reads(statements: list[Statement]) -> set[Statement]:
    """The volatile loads from global memory that only decide branches, as that of a flag to give up does."""
    used = {name for x in statements if x.meaning.accesses for name in names_in(*x.code.operands[bool(x.writes) :])}
    as_data = spread(used, backward(statements))
    volatile = (x for x in statements if x.watches and _operation(x).order is Order.VOLATILE)
    return {x for x in volatile if _operation(x).space == "global" and as_data.isdisjoint(x.writes)}


def _operation(statement: Statement) -> MemoryOperation:
    assert isinstance(statement.meaning, MemoryOperation)
    return statement.meaning


def _is_shared(statement: Statement) -> bool:
    return isinstance(statement.meaning, MemoryOperation) and statement.meaning.space == "shared"


def _through_shared_memory(statements: list[Statement]) -> Links:
    """From what any load there gives, to what any store puts there."""
    shared = list(filter(_is_shared, statements))
    stored = [name for x in shared if not x.writes for name in names_in(*x.code.operands[1:])]
    return [([name for x in shared for name in x.writes], stored)]


def _waiting_reads(blocks: list[Block]) -> set[Statement]:
    """Those whose result ends a loop that either changes nothing or reads one place, or that lets a lane skip it."""
    waiting: set[Statement] = set()
    statements = [statement for block in blocks for statement in block.statements]
    for loop in loops(blocks):
        inside = [statement for number in loop for statement in blocks[number].statements]
        if not any(statement.watches for statement in inside):
            continue
        exits = {after for number in loop for after in successors(blocks, number)} - loop
        # Where a whole workgroup goes round together, one lane polls and tells the others.
        is_in_step = any(isinstance(x.meaning, Barrier) and x.code.operands == (Immediate(0),) for x in inside)
        links = [*backward(inside), *(_through_shared_memory(inside) if is_in_step else ())]
        deciding = spread(_conditions(blocks, loop, exits), links)
        changed = {name for statement in inside for name in statement.writes}
        stores = any(operation.kind is Kind.WRITE for x in inside for operation in x.meaning.accesses)
        reads = [x for x in inside if x.watches and not deciding.isdisjoint(x.writes)]
        reads = [x for x in reads if not stores or changed.isdisjoint(names_in(*x.addresses))]
        reads = [x for x in reads if not (is_in_step and _is_shared(x) and _operation(x).order is Order.VOLATILE)]
        if not reads:
            continue
        # A first try may stand before the loop, with a jump past it.
        leading = {n for n in range(len(blocks)) if n not in loop and not loop.isdisjoint(successors(blocks, n))}
        leading |= {number - 1 for number in leading if number and not blocks[number].end}
        tried = spread(_conditions(blocks, leading, exits) | deciding, backward(statements))
        kinds = {x.code.form for x in reads}
        waiting.update(x for x in statements if x.code.form in kinds and not tried.isdisjoint(x.writes))
    return waiting


def _conditions(blocks: list[Block], numbers: set[int], exits: set[int]) -> set[str]:
    """The guards of those among some blocks that can jump, or fall, to an exit."""
    ends = [blocks[number].end for number in numbers if not exits.isdisjoint(successors(blocks, number))]
    return {name for end in ends if end for name in names_in(end.code.guard)}


def _strengthen_guesses(statements: list[Statement]) -> None:
    """CUDA's own recipe for a compare-and-swap loop starts from a plain load, whose value the swap then confirms."""
    guesses = set()
    for statement in statements:
        meaning = statement.meaning
        if isinstance(meaning, MemoryOperation) and meaning.update and meaning.update.compares:
            guesses.update(names_in(*statement.code.operands[2:3]))
    guesses = spread(guesses, ((x.writes, x.reads) for x in statements if x.copies))
    for statement in statements:
        meaning = statement.meaning
        if not isinstance(meaning, MemoryOperation) or guesses.isdisjoint(statement.writes):
            continue
        if meaning.kind is Kind.READ and meaning.order is Order.WEAK:
            statement.meaning = replace(meaning, order=Order.RELAXED, scope=Scope.SYS)
