"""Facts that are followed through a program's registers before it runs. They hold on any path, whatever the order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from lanediff.reference.ptx.isa.copies import BulkCopy
from lanediff.reference.ptx.isa.meanings import Computation, Fusion, MemoryOperation, Order, Scope
from lanediff.reference.ptx.syntax.nodes import Group, names_in, width
from lanediff.reference.races import Kind

from .blocks import Block, loops, successors
from .special_registers import OF_THE_WORKGROUP, UNCERTAIN
from .statement import Statement

Links = Iterable[tuple[list[str], list[str]]]
ANYWHERE = "*"  # among the sources of a pointer: one that was read from memory


def spread(names: set[str], links: Links) -> set[str]:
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


def _backward(statements: Iterable[Statement]) -> Links:
    """From each result to what it is worked out from. What a load gives does not follow from its address."""
    return ((x.writes, x.reads) for x in statements if not x.meaning.accesses)


def fusable_products(statements: list[Statement]) -> set[str]:
    """The registers that may hold a float product with no rounding of its own."""

    def with_fusion(fusion: Fusion) -> Iterable[Statement]:
        return (x for x in statements if isinstance(x.meaning, Computation) and x.meaning.fusion is fusion)

    products = {name for statement in with_fusion(Fusion.PRODUCT) for name in statement.writes}
    return spread(products, ((x.reads, x.writes) for x in with_fusion(Fusion.PASSES_ON)))


def varying_names(statements: list[Statement]) -> set[str]:
    """The registers and symbols that may differ between tiles, since they follow from memory or from the workgroup."""
    names = {
        name for x in statements for name in x.reads if OF_THE_WORKGROUP.fullmatch(name) or UNCERTAIN.fullmatch(name)
    }
    for statement in statements:
        meaning = statement.meaning
        reads_a_parameter = isinstance(meaning, MemoryOperation) and meaning.space == "param"
        if not isinstance(meaning, Computation) and not reads_a_parameter:
            names.update(statement.writes)
    return spread(names, ((x.reads, x.writes) for x in statements))


def accumulators(statements: list[Statement]) -> set[str]:
    """The registers that a warpgroup's products add to, with their copies and what they are copies of."""
    names = {name for statement in statements if statement.meaning.accumulates for name in statement.writes}
    return spread(names, ((x.reads + x.writes, x.reads + x.writes) for x in statements if x.copies))


def sources_of_written_pointers(statements: list[Statement]) -> set[str]:
    """The parameters and variables from which the address of a write to global memory may come, among other names."""
    bases = set()
    links: list[tuple[list[str], list[str]]] = []
    for statement in statements:
        meaning = statement.meaning
        for operation, address in zip(meaning.accesses, statement.addresses, strict=False):
            if operation.kind is not Kind.READ and operation.space in ("", "global"):
                bases.add(ANYWHERE if isinstance(meaning, BulkCopy) and meaning.rank else address.base)
        links.append((statement.writes, _pointer_sources(statement)))
    return spread(bases, links)


def _pointer_sources(statement: Statement) -> list[str]:
    meaning = statement.meaning
    if isinstance(meaning, MemoryOperation):
        if meaning.space == "param":
            return [ANYWHERE] if any("#" in name for name in statement.reads) else statement.reads  # a call's
        return [ANYWHERE] if width(meaning.type) == 64 else []
    is_packed = statement.copies and isinstance(statement.code.operands[-1], Group)
    return [ANYWHERE] if is_packed and width(meaning.results[0]) == 64 else statement.reads


def mark_strong_reads(statements: list[Statement], blocks: list[Block]) -> None:
    """Says which of them a lane can act on, and which it waits on."""
    strong = [statement for statement in statements if statement.watches]
    if strong:
        acted_on = spread(set(_decisive_names(statements)), _backward(statements))
        waiting = _waiting_reads(blocks)
        for statement in strong:
            assert isinstance(statement.meaning, MemoryOperation)
            observes = not acted_on.isdisjoint(statement.writes)
            statement.meaning = replace(statement.meaning, observes=observes, waits=statement in waiting)
        _strengthen_guesses(statements)


def _decisive_names(statements: list[Statement]) -> Iterator[str]:
    """What steers a lane or picks its addresses, and what it may hand to others."""
    for statement in statements:
        yield from statement.reads if statement.meaning.accesses else names_in(statement.code.guard)


def _waiting_reads(blocks: list[Block]) -> set[Statement]:
    """Those whose result ends a loop that either changes nothing or reads one place, or that lets a lane skip it."""
    waiting: set[Statement] = set()
    statements = [statement for block in blocks for statement in block.statements]
    for loop in loops(blocks):
        inside = [statement for number in loop for statement in blocks[number].statements]
        if not any(statement.watches for statement in inside):
            continue
        exits = {after for number in loop for after in successors(blocks, number)} - loop
        deciding = spread(_conditions(blocks, loop, exits), _backward(inside))
        changed = {name for statement in inside for name in statement.writes}
        stores = any(operation.kind is Kind.WRITE for x in inside for operation in x.meaning.accesses)
        reads = [x for x in inside if x.watches and not deciding.isdisjoint(x.writes)]
        reads = [x for x in reads if not stores or changed.isdisjoint(names_in(*x.addresses))]
        if not reads:
            continue
        # A first try may stand before the loop, with a jump past it.
        leading = {n for n in range(len(blocks)) if n not in loop and not loop.isdisjoint(successors(blocks, n))}
        leading |= {number - 1 for number in leading if number and not blocks[number].end}
        tried = spread(_conditions(blocks, leading, exits) | deciding, _backward(statements))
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
