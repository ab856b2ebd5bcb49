"""The greedy search under both reducers.

A pass lists edits of the best program so far, without caring whether they make sense. Those that give a smaller program
that is well formed are candidates. The caller says which candidate still fails, and that one becomes the best. The
passes repeat until a whole round of them changes nothing.

Asking the caller means compiling, which costs more than all the rest, so candidates go a few at a time.
"""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeAlias, TypeVar

P = TypeVar("P")

# Given some candidates, the position of the first that is valid and fails as the original did.
FirstFailing: TypeAlias = Callable[[Sequence[P]], int | None]
Edits: TypeAlias = Callable[[P], Iterator[Callable[[], P]]]  # each is made only when tried, since most never are

CANDIDATES_AT_ONCE = 4  # compiled as one module; more would be wasted whenever an early one is taken


@dataclass
class Search(Generic[P]):
    best: P
    admit: Callable[[P, P], P | None]  # of an edited program and the best: the candidate, if it is one
    identity: Callable[[P], Hashable]
    first_failing: FirstFailing[P]
    _rejected: set[Hashable] = field(default_factory=set)

    def run(self, passes: Sequence[Edits[P]], seconds: float) -> P:
        deadline = time.monotonic() + seconds
        before = None
        while before is not self.best:
            before = self.best
            for edits in passes:
                self._run_pass(edits, deadline)
        return self.best

    def _run_pass(self, edits: Edits[P], deadline: float) -> None:
        start = 0
        while time.monotonic() < deadline:
            batch = dict(itertools.islice(self._candidates(edits, start), CANDIDATES_AT_ONCE))
            if not batch:
                return
            programs = list(batch.values())
            found = self.first_failing(programs)
            self._rejected.update(map(self.identity, programs[:found]))
            if found is None:
                start = max(batch) + 1
            else:
                self.best = programs[found]
                # The list of edits is now new, but those before this position have mostly been tried.
                start = list(batch)[found]

    def _candidates(self, edits: Edits[P], start: int) -> Iterator[tuple[int, P]]:
        """Each with the position of its edit."""
        for position, edit in itertools.islice(enumerate(edits(self.best)), start, None):
            program = self.admit(edit(), self.best)
            if program and self.identity(program) not in self._rejected:
                yield position, program
