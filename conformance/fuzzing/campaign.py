"""Deals out a campaign's tasks, and saves each finding the moment it arrives."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from lanediff.backends.spec import BackendSpec
from lanediff.isolation.pool import Pool
from lanediff.reference.errors import Crash
from lanediff.reports.records import Campaign

from .findings import Found, assign_causes
from .folder import save
from .tasks import Checked, Event, Task, perform

PROGRAMS_A_TASK = 32
LATE_REDUCTIONS = 16  # of the findings still waiting when time is up
Executor = Callable[[Iterable[Task]], Iterator[Event]]


@dataclass(frozen=True)
class Limits:
    seconds: float = math.inf
    programs: float = math.inf
    findings: float = math.inf
    reduce: bool = True


def on_pool(pool: Pool) -> Executor:
    def recover(task: Task, seen: list[Event], how: str) -> tuple[list[Event], list[Task]]:
        """The task runs again in halves. A program on which a worker dies alone stops the campaign."""
        if task.reducing or any(isinstance(event, Checked) for event in seen):
            return [], []
        if len(task.numbers) == 1:
            raise Crash(f"a worker {how} on program {task.numbers[0]} of seed {task.seed}", "check the host's memory.")
        middle = len(task.numbers) // 2
        return [], [replace(task, numbers=half) for half in (task.numbers[:middle], task.numbers[middle:])]

    return lambda tasks: pool.stream(perform, tasks, recover)


def run_campaign(
    record: Campaign, first: Task, limits: Limits, execute: Executor, on_progress: Callable[[], None]
) -> None:
    """Fills in `record`, even if it is interrupted. `first` holds the settings of every task."""
    started, found, waiting = time.monotonic(), dict[int, Found](), deque[Task]()

    def elapsed() -> float:
        return time.monotonic() - started

    def tasks() -> Iterator[Task]:
        dealt = 0
        while dealt < limits.programs and elapsed() < limits.seconds and len(found) < limits.findings:
            if waiting:
                yield waiting.popleft()
            else:
                numbers = range(dealt, int(min(dealt + PROGRAMS_A_TASK, limits.programs)))
                dealt = numbers.stop
                yield replace(first, numbers=numbers)

    def keep(item: Found, spec: BackendSpec) -> None:
        number = item.finding.program
        earlier = found.get(number)
        # A task that runs again, because its worker died, must not undo a reduction.
        if not (item.finding.reduced if earlier else len(found) < limits.findings):
            return
        save(item.files, Path(first.folder), earlier.files if earlier else ())
        item.files = dict.fromkeys(item.files, b"")  # only the names are needed again
        item.finding.found_after = earlier.finding.found_after if earlier else round(elapsed(), 2)
        if limits.reduce and not earlier:
            waiting.append(replace(first, numbers=range(number, number + 1), specs=(spec,), reducing=True))
        found[number] = item
        record.findings = [found[key].finding for key in sorted(found)]

    def take(event: Event) -> None:
        if isinstance(event, Checked):
            record.programs += event.programs
            record.discarded += event.discarded
            record.seconds = round(elapsed(), 2)
        else:
            keep(*event)
        on_progress()

    record.complete = False
    try:
        for event in execute(tasks()):
            take(event)
        for event in execute(list(waiting)[: LATE_REDUCTIONS if limits.seconds < math.inf else None]):
            take(event)
        record.complete = True
    except KeyboardInterrupt:
        pass
    finally:
        assign_causes(list(found.values()))
