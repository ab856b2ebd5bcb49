"""Keeps a launch to its deadline, and tells how far a long one has come."""

from __future__ import annotations

import math
import time

from lanediff.reference.progress import tell_progress

from .tile import Tile

SECONDS_BETWEEN_NEWS = 1.0


class OutOfSteps(Exception):
    pass


class Clock:
    def __init__(self, deadline: float, kernel: str, max_steps: float = math.inf) -> None:
        self.steps = 0  # blocks that have been run
        self._max_steps = max_steps
        self._deadline = deadline
        self._kernel = kernel
        self._started = time.monotonic()
        self._last_news = self._started

    def has_run_out(self, tile: Tile) -> bool:
        self.steps += 1
        if self.steps > self._max_steps:
            raise OutOfSteps
        now = time.monotonic()
        if now - self._last_news >= SECONDS_BETWEEN_NEWS:
            self._last_news = now
            running = f"{tile.first_group + 1:,} to {tile.first_group + tile.groups:,} of {tile.shape.group_count:,}"
            tell_progress(f"{self._kernel}: interpreting workgroups {running}, after {now - self._started:.0f} s")
        return now > self._deadline
