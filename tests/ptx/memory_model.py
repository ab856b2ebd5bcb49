"""The PTX memory model by brute force: every relation as a set, straight from its definition.

It has the allowances that docs/checks.md states. A trace is a list of events in the order that they ran.
"""

from dataclasses import dataclass, field
from itertools import combinations

GROUP = 64


@dataclass(eq=False)
class Event:
    line: int
    lane: int
    kind: str  # ld, st, atom, fence or meet
    order: str = "weak"
    scope: str = ""
    place: int | None = None
    party: tuple = ()  # for a meeting, the lanes in it
    local: set = field(default_factory=set)  # what precedes it by program order and meetings alone
    before: set = field(default_factory=set)  # what precedes it in base causality order
    observed: list = field(default_factory=list)  # the writes that precede it in observation order
    superseded: list = field(default_factory=list)  # those, and the strong writes that they replaced

    @property
    def is_strong(self):
        return self.order != "weak"

    @property
    def writes(self):
        return self.kind in ("st", "atom")

    @property
    def releases(self):
        return self.order in ("release", "acq_rel")

    @property
    def acquires(self):
        return self.order in ("acquire", "acq_rel")

    def includes(self, lane):
        return self.scope == "gpu" or self.lane // GROUP == lane // GROUP


def morally_strong(a, b):
    return a.is_strong and b.is_strong and a.includes(b.lane) and b.includes(a.lane)


def _observed(read, earlier):
    """The last write to its place, and on back for as long as each is an update."""
    chain = []
    for write in reversed([x for x in earlier if x.place == read.place and x.writes]):
        if not write.is_strong:
            break
        chain.append(write)
        if write.kind != "atom":
            break
    return chain


def _release_heads(write):
    """The first operation of each release pattern that ends in this write."""
    fences = [x for x in write.local if x.kind == "fence"]  # of its own lane, or of one that it has met since
    accesses = [x for x in write.local | {write} if x.lane == write.lane and x.place == write.place]
    return [x for x in fences + accesses if x.releases]


def _heads_seen_by(reads):
    return [(head, read) for read in reads for write in read.observed for head in _release_heads(write)]


def _link(trace):
    for position, event in enumerate(trace):
        earlier = trace[:position]
        for other in earlier:
            has_met = other.kind == "meet" and event.lane in other.party
            is_in_party = event.kind == "meet" and other.lane in event.party
            if other.lane == event.lane or has_met or is_in_party:
                event.local |= other.local | {other}
                event.before |= other.before | {other}
        if event.is_strong and event.kind in ("ld", "atom"):
            event.observed = _observed(event, earlier)
            event.superseded = [x for x in earlier if x.place == event.place and x.writes and x.is_strong]
        if event.acquires:
            for head, _ in _heads_seen_by(event.local if event.kind == "fence" else [event]):
                if morally_strong(head, event):
                    event.before |= head.before | {head}


def _is_ordered(first, second):
    # What an access acquires orders what follows it, and not the access itself.
    known = {x for other in second.local for x in other.before | {other}}
    if first in known or any(first in read.superseded for read in known):
        return True
    glimpsed = [head for head, read in _heads_seen_by(second.local) if head.includes(read.lane)]
    return first.is_strong and second.is_strong and any(first is head or first in head.before for head in glimpsed)


def races(trace):
    """The lines of each pair of accesses that race."""
    _link(trace)
    found = set()
    for first, second in combinations([x for x in trace if x.place is not None], 2):
        conflicts = first.place == second.place and (first.writes or second.writes)
        if conflicts and not morally_strong(first, second) and not _is_ordered(first, second):
            found.add(frozenset({first.line, second.line}))
    return found
