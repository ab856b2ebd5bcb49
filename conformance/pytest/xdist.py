"""Carries a pytest-xdist worker's questions to the controller's desk, over a channel of the worker's own gateway."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from lanediff.generators.casefile.matrix import CaseRef
from lanediff.isolation.worker import as_error
from lanediff.reference.errors import LanediffError, Unavailable
from lanediff.session.session import Key

from .results import Answer, Desk


class Channel(Protocol):
    def send(self, message: bytes) -> None: ...

    def receive(self) -> bytes: ...


class Question(NamedTuple):
    method: str
    args: tuple[object, ...]


class RemoteDesk:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def labels(self) -> list[str]:
        return list(self._ask("labels"))

    def expect(self, wanted: Sequence[tuple[CaseRef, str]], notes: Sequence[str]) -> None:
        self._ask("expect", wanted, notes)

    def answer(self, key: Key) -> Answer:
        return Answer(*self._ask("answer", key))

    def _ask(self, method: str, *args: object) -> Any:
        question = Question(method, args)
        self._channel.send(pickle.dumps(question))
        answered = None
        while answered != question:  # a test that was stopped while it waited has left its answer unread
            answered, reply = pickle.loads(self._channel.receive())
        if isinstance(reply, LanediffError):
            raise reply
        return reply


def reply_over(channel: Channel, message: bytes, open_desk: Callable[[], Desk], is_local: bool) -> None:
    question: Question = pickle.loads(message)
    try:
        if not is_local:
            fix = "use `-n`, or give each machine a `lanediff run --shard`."
            raise Unavailable("cases would run on this pytest-xdist controller, and not where `--tx` asks", fix)
        reply = getattr(open_desk(), question.method)(*question.args)
    except Exception as problem:
        reply = as_error(problem)
    with suppress(OSError):  # the worker has gone, as after Ctrl-C
        channel.send(pickle.dumps((question, reply)))
