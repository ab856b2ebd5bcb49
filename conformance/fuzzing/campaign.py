"""Deals out a campaign's tasks, and saves each finding the moment it arrives."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from lanediff.reference.language.errors import Crash
from lanediff.reports.records import Campaign

from ..running.pool import Pool
from .findings import Found, assign_causes, save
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

    def tasks() -> Iterator[Task]:
        number = 0
        while number < limits.programs and time.monotonic() - started < limits.seconds and len(found) < limits.findings:
            if waiting:
                yield waiting.popleft()
            else:
                yield replace(
                    first, numbers=range(number, number := int(min(number + PROGRAMS_A_TASK, limits.programs)))
                )

    def take(event: Event) -> None:
        elapsed = round(time.monotonic() - started, 2)
        if isinstance(event, Checked):
            record.programs, record.discarded = record.programs + event.programs, record.discarded + event.discarded
            record.seconds = elapsed
        elif (number := event[0].finding.program) in found or len(found) < limits.findings:
            item, spec = event
            save(item.files, Path(first.folder))
            item.files = {}
            item.finding.found_after = found[number].finding.found_after if number in found else elapsed
            if number not in found and limits.reduce:
                waiting.append(replace(first, numbers=range(number, number + 1), specs=(spec,), reducing=True))
            found[number] = item
            record.findings = [found[key].finding for key in sorted(found)]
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
