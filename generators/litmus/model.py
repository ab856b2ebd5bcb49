"""The outcomes that PTX's memory consistency model allows, by the axioms in chapter 8 of the ISA.

An execution chooses the write that each read takes its value from, an order for the writes of each location, and an
order for the `fence.sc` operations. Every such choice is tried, and those that break an axiom are dropped. The names
and section numbers are the ISA's. It shares no code with the race detector, so that each can check the other.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from lanediff.reference.errors import InputError

from .threads import Litmus, Operation

Outcome: TypeAlias = tuple[int, ...]  # a value for each name in `Litmus.observed`
Relation: TypeAlias = set[tuple[Operation, Operation]]
Sources: TypeAlias = Mapping[Operation, Operation | None]  # for each read, its write; None for the initial 0

MAX_EXECUTIONS = 20_000
RELEASING = ("release", "acq_rel", "sc")
ACQUIRING = ("acquire", "acq_rel", "sc")


def allowed_outcomes(test: Litmus) -> set[Outcome]:
    guarded = [operation for operation in test.operations if operation.guard]
    if _Program(test, skipped=()).count_executions() << len(guarded) > MAX_EXECUTIONS:
        raise InputError(f"the test has over {MAX_EXECUTIONS:,} executions to try", "use fewer accesses to a location.")
    outcomes: set[Outcome] = set()
    for count in range(len(guarded) + 1):
        for skipped in itertools.combinations(guarded, count):
            outcomes.update(_Program(test, skipped).outcomes())
    return outcomes


def _then(first: Relation, second: Relation) -> Relation:
    return {(start, end) for start, middle in first for other, end in second if middle is other}


def _transitive(relation: Relation) -> Relation:
    while longer := _then(relation, relation) - relation:
        relation = relation | longer
    return relation


def _has_cycle(relation: Relation) -> bool:
    return any(first is second for first, second in _transitive(relation))


def _reversed(relation: Relation) -> Relation:
    return {(second, first) for first, second in relation}


class _Program:
    """The operations that run when some guarded loads are skipped."""

    def __init__(self, test: Litmus, skipped: Sequence[Operation]) -> None:
        self.test = test
        self.skipped = skipped
        operations = [each for each in test.operations if each not in skipped]
        self.reads = [each for each in operations if each.reads]
        self.writes = {name: [x for x in operations if x.writes and x.location == name] for name in test.locations}
        self.sc_fences = [each for each in operations if each.order == "sc"]

        pairs = set(itertools.product(operations, repeat=2))
        self.overlap = {(a, b) for a, b in pairs if a.location and a.location == b.location}
        self.both_write = {(a, b) for a, b in self.overlap if a.writes and b.writes}
        self.program_order = {(a, b) for a, b in itertools.combinations(operations, 2) if a.thread == b.thread}
        # 8.7: they are of one thread, or each has a scope that holds the other's.
        wide = test.placement.scopes
        self.morally_strong = {
            (a, b) for a, b in pairs if a.thread == b.thread or (a.scope in wide and b.scope in wide)
        }

        # 8.8: each pattern, as its first and its last operation.
        spans = self.program_order | {(each, each) for each in operations}
        spans = {(a, b) for a, b in spans if (a, b) in self.overlap or "fence" in (a.opcode, b.opcode)}
        self.releases = {(a, b) for a, b in spans if a.order in RELEASING and b.writes and b.scope}
        self.acquires = {(a, b) for a, b in spans if a.opcode in ("ld", "atom") and a.scope and b.order in ACQUIRING}

    def _sources_for(self, read: Operation) -> list[Operation | None]:
        return [None, *(write for write in self.writes[read.location] if write is not read)]

    def count_executions(self) -> int:
        orders = [math.factorial(len(group)) for group in (self.sc_fences, *self.writes.values())]
        return math.prod(orders) * math.prod(len(self._sources_for(read)) for read in self.reads)

    def _orders_of(self, groups: Sequence[Sequence[Operation]]) -> Iterator[Relation]:
        """8.9.3 and 8.9.6: every way to order the morally strong pairs within each group."""
        for chosen in itertools.product(*map(itertools.permutations, groups)):
            yield {pair for order in chosen for pair in itertools.combinations(order, 2)} & self.morally_strong

    def outcomes(self) -> Iterator[Outcome]:
        for chosen in itertools.product(*map(self._sources_for, self.reads)):
            sources = dict(zip(self.reads, chosen, strict=True))
            values = self._values(sources)
            if values is None:
                continue
            registers, stored = values
            if any(bool(registers[x.guard]) == (x in self.skipped) for x in self.test.operations if x.guard):
                continue
            for coherence in self._consistent_coherence_orders(sources):
                overwritten = {earlier for earlier, _ in coherence}
                finals = [[stored[x] for x in writes if x not in overwritten] or [0] for writes in self.writes.values()]
                for final in itertools.product(*finals):
                    yield (*registers.values(), *final)

    def _values(self, sources: Sources) -> tuple[dict[str, int], dict[Operation | None, int]] | None:
        """What each register gets and each write stores. None if a value depends on itself (8.10.4, no thin air)."""
        writes = [write for group in self.writes.values() for write in group]
        source_of = {read.register: source for read, source in sources.items() if read.register}
        stored: dict[Operation | None, int] = {None: 0}
        for write in writes * len(writes):  # each pass settles one more at least
            inputs = [source_of.get(write.value)] if isinstance(write.value, str) else []
            if write.update == "add":
                inputs.append(sources[write])
            if all(each in stored for each in inputs):
                literal = write.value if isinstance(write.value, int) else 0
                stored[write] = literal + sum(stored[each] for each in inputs)
        if any(write not in stored for write in writes):
            return None
        return {name: stored[source_of.get(name)] for name in self.test.registers}, stored

    def _consistent_coherence_orders(self, sources: Sources) -> Iterator[Relation]:
        reads_from = {(write, read) for read, write in sources.items() if write}
        reads_initial = {(read, write) for read in sources if not sources[read] for write in self.writes[read.location]}
        for causality in self._causality_orders(reads_from):
            for chosen in self._orders_of(list(self.writes.values())):
                coherence = _transitive(chosen | (causality & self.both_write))  # 8.10.1
                missed = reads_initial | _then(_reversed(reads_from), coherence)
                missed = {(read, write) for read, write in missed if read is not write}
                communication = reads_from | coherence | missed  # 8.9.7
                if _has_cycle(coherence) or _reversed(communication) & causality:  # 8.10.6
                    continue
                # 8.10.5. An atomic is one operation here, so this also rules out what 8.10.3 does.
                if not _has_cycle((self.program_order & self.overlap) | (communication & self.morally_strong)):
                    yield coherence

    def _causality_orders(self, reads_from: Relation) -> Iterator[Relation]:
        """One for each Fence-SC order."""
        observation = _transitive(reads_from & self.morally_strong)  # 8.9.2; only an atomic can link two steps
        synchronises = _then(_then(self.releases, observation), self.acquires) & self.morally_strong  # 8.9.4
        for fence_order in self._orders_of([self.sc_fences]):
            base = _transitive(self.program_order | synchronises | fence_order)  # 8.9.5
            if not _reversed(fence_order) & base:  # 8.10.2
                base &= self.overlap
                yield base | _then(observation, base)
