"""Searches for an order of one cell's atomics that keeps each lane's own order and its workgroup's barriers.

It is needed only where the cell holds some value twice, so that the values alone do not give the order. The problem is
then NP-complete, so the search has a budget, and finds fault only if it has tried everything.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

MOST_STEPS = 128  # of a chain that is searched
BUDGET = 50_000  # steps looked at, for all the chains of one piece of memory


class Step(NamedTuple):
    group: int
    barriers: int  # that its workgroup had passed
    old: int
    new: int


# What each lane has left to do. It is sorted, so that lanes with the same steps are not told apart.
Remaining: TypeAlias = tuple[tuple[Step, ...], ...]
State: TypeAlias = tuple[int, Remaining]  # with the cell's value


class OrderSearch:
    def __init__(self) -> None:
        self.budget = BUDGET

    def is_impossible(self, start: int, steps: Iterable[tuple[int, Step]]) -> bool:
        """Each step comes with its lane, and those of one lane in its order."""
        by_lane: dict[int, list[Step]] = defaultdict(list)
        for lane, step in steps:
            by_lane[lane].append(step)
        first: State = start, tuple(sorted(map(tuple, by_lane.values())))
        seen = {first}
        trail = [_successors(*first)]
        while trail:
            state = next(trail[-1], None)
            if state is None:
                trail.pop()
                continue
            _, remaining = state
            self.budget -= sum(map(len, remaining))
            if not remaining or self.budget <= 0:
                return False
            if state not in seen:
                seen.add(state)
                trail.append(_successors(*state))
        return True


def _successors(value: int, remaining: Remaining) -> Iterator[State]:
    fewest_barriers: dict[int, int] = {}
    for own in remaining:
        fewest_barriers.setdefault(own[0].group, own[0].barriers)
    ready = [own for own in remaining if own[0].old == value and own[0].barriers == fewest_barriers[own[0].group]]
    # A step that changes nothing may as well go at once.
    idle = [own for own in ready if own[0].new == value]
    for own in dict.fromkeys(idle[:1] or ready):
        others = list(remaining)
        others.remove(own)
        if len(own) > 1:
            others.append(own[1:])
        yield own[0].new, tuple(sorted(others))
