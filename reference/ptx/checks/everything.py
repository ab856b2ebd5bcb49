"""All the checks, put together for one run of a launch."""

from __future__ import annotations

from lanediff.reference.ptx.machine.events import Observer
from lanediff.reference.ptx.machine.grid import Grid

from .accumulators import Accumulators
from .barriers import Barriers
from .bounds import Bounds
from .clusters import Clusters
from .completions import Completions
from .findings import Findings
from .gaps import Gaps
from .handoffs import Handoffs
from .journal import Journal
from .ordering import Ordering
from .proxies import Proxies
from .race_reports import RaceReports
from .races import Races
from .undefined import UndefinedValues


class Checks:
    def __init__(self, grid: Grid, findings: Findings) -> None:
        program = grid.program
        ordering = Ordering(grid)
        journal = Journal(ordering)
        self._handoffs = Handoffs(grid, ordering)
        reports = RaceReports(findings, ordering, self._handoffs, journal)
        self.races = Races(grid, ordering, self._handoffs, reports)

        # An access is checked and stamped before it hands anything over.
        self.observers: list[Observer] = [Barriers(findings, program), Bounds(findings), UndefinedValues(findings)]
        self.observers += [ordering, self.races]
        if any(operation.in_async_proxy for operation in program.operations):
            self.observers.append(Proxies(grid, ordering, reports))
        if any(region.gaps is not None for region in grid.spaces["global"].allocations):
            self.observers.append(Gaps(findings))
        if grid.maps_addresses:
            self.observers.append(Clusters(findings, ordering))
        if ordering.stamps.is_asynchronous:
            completions = Completions(ordering)
            self.observers.append(completions)
            if program.accumulators:
                self.observers.append(Accumulators(grid, findings, completions))
        self.observers += [self._handoffs, journal]

    @property
    def depended_on_the_schedule(self) -> bool:
        """Whether lanes were ordered through flags, which another schedule could pass the other way."""
        return self._handoffs.has_delivered or self.races.relied_on_observing
