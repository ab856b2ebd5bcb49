"""Carries a pytest-xdist worker's questions to the controller's bench, over a channel of the worker's own gateway."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from lanediff.isolation.worker import as_error
from lanediff.reference.errors import LanediffError, Unavailable

from .bench import Bench

Ask = Callable[..., Any]  # as `Bench.answer`


def ask_over(channel: Any) -> Ask:
    def ask(*question: Any) -> Any:
        channel.send(pickle.dumps(question))
        # A test that was stopped while it waited has left its answer unread.
        while (reply := pickle.loads(channel.receive()))[0] != question:
            pass
        if isinstance(reply[1], LanediffError):
            raise reply[1]
        return reply[1]

    return ask


def reply_over(channel: Any, message: bytes, open_bench: Callable[[], Bench], gateway: Any) -> None:
    question = pickle.loads(message)
    try:
        if not gateway.popen or gateway.python:
            fix = "use `-n`, or give each machine a `lanediff run --shard`."
            raise Unavailable("cases would run on this pytest-xdist controller, and not where `--tx` asks", fix)
        answer = open_bench().answer(*question)
    except Exception as problem:
        answer = as_error(problem)
    with suppress(OSError):  # the worker has gone, as after Ctrl-C
        channel.send(pickle.dumps((question, answer)))
