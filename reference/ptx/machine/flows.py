"""Facts that are followed through a program's registers before it runs. They hold on any path, whatever the order."""

from __future__ import annotations

from collections.abc import Iterable

from lanediff.reference.ptx.isa.copies import BulkCopy
from lanediff.reference.ptx.isa.meanings import Computation, Fusion, MemoryOperation
from lanediff.reference.ptx.syntax.nodes import Group, names_in, width
from lanediff.reference.races import Kind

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


def backward(statements: Iterable[Statement]) -> Links:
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


def held_factors(statements: list[Statement]) -> set[str]:
    """The registers from which a warpgroup's products take their left factor."""
    factors = [operand for x in statements if x.meaning.accumulates for operand in x.code.operands[1:2]]
    return set(names_in(*(factor for factor in factors if isinstance(factor, Group))))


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
