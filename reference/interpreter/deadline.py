"""Lets a caller limit the time of one prediction. It is processor time, so a busy machine makes nothing late."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from lanediff.reference.errors import Timeout

_limit = ContextVar("limit", default=math.inf)
_deadline = ContextVar("deadline", default=math.inf)


@contextmanager
def _setting(variable: ContextVar[float], value: float) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """For each prediction that is made within."""
    with _setting(_limit, seconds):
        yield


@contextmanager
def timed() -> Iterator[None]:
    with _setting(_deadline, time.thread_time() + _limit.get()):
        yield


def check_deadline() -> None:
    deadline = _deadline.get()
    if deadline < math.inf and time.thread_time() > deadline:
        message = f"the reference did not finish within {_limit.get():g} s"
        raise Timeout(message, "raise `--timeout`, or give the case fewer lanes or shorter loops.", detail="reference")
