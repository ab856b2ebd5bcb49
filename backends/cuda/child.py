"""A forked process for a library that may crash or hang. Replacing it takes milliseconds, and costs no CUDA context."""

from __future__ import annotations

import os
import signal
import warnings
from collections.abc import Callable
from functools import cache
from multiprocessing.connection import Connection, Pipe
from typing import NoReturn


class Child:
    """Forked when first needed, and again after each death. It ends when its parent does."""

    def __init__(self) -> None:
        self._pid = 0

    def call(self, function: Callable[[], bytes], seconds: float) -> bytes:
        """Raises what the function raises, TimeoutError, or ChildProcessError if the child dies."""
        if not self._pid:
            self._fork()
        try:
            self._pipe.send(function)
            if not self._pipe.poll(seconds):
                os.kill(self._pid, signal.SIGKILL)
                self._wait()
                raise TimeoutError
            reply: bytes | Exception = self._pipe.recv()
        except (EOFError, ConnectionError):
            raise ChildProcessError(self._wait()) from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _fork(self) -> None:
        self._pipe, other_end = Pipe()
        with warnings.catch_warnings(action="ignore"):  # about threads, none of whose locks the child takes
            self._pid = os.fork()
        if not self._pid:
            self._pipe.close()
            _serve(other_end)
        other_end.close()

    def _wait(self) -> str:
        status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        self._pid = 0
        self._pipe.close()
        return f"died of signal {-status}" if status < 0 else f"exited with status {status}"


def _serve(pipe: Connection) -> NoReturn:
    try:
        while True:
            function = pipe.recv()
            try:
                reply = function()
            except Exception as problem:
                reply = problem
            pipe.send(reply)
    finally:
        os._exit(1)


@cache
def shared_child() -> Child:
    return Child()
