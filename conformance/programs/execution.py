"""Runs a program to its end, answering each of its processes that calls the runtime."""

from __future__ import annotations

import os
import resource
import selectors
import signal
import socket
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from lanediff.reference.errors import Crash, Timeout

from .glue import RUNTIME, SOCKET_VARIABLE
from .peer import Gone, Peer
from .processes import ProcessGroup
from .record import Record
from .runtime import Runtime, Saver
from .serving import serve

POLL_SECONDS = 0.05
SLOW_FIX = "look for a wait that never ends, use a smaller size or fewer repeats, or raise `--timeout`."


class Execution:
    """`folder` holds the stand-in runtime."""

    def __init__(self, folder: Path, record: Record, timeout: float, saver: Saver | None) -> None:
        self._folder = folder
        self._record = record
        self._timeout = timeout
        self._saver = saver
        self._started = time.monotonic()
        self._selector = selectors.DefaultSelector()
        self._runtimes: list[Runtime] = []

    def _deadline(self) -> float:
        """Saving launches is lanediff's own time."""
        return self._started + self._timeout + (self._saver.seconds if self._saver else 0)

    def run(self, command: Sequence[str]) -> None:
        """Raises a LanediffError unless the program ends with status 0."""
        with ExitStack() as stack:
            stack.enter_context(self._selector)
            # This name for the folder is short enough for a socket, and has no space or colon to split a list of paths.
            handle = os.open(self._folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            folder = f"/proc/{os.getpid()}/fd/{handle}"
            listener = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            listener.bind(f"{folder}/socket")
            listener.listen()
            self._selector.register(listener, selectors.EVENT_READ)
            stack.callback(self._close_runtimes)
            group = stack.enter_context(ProcessGroup(command, _environment(folder)))
            _allow_many_files()
            try:
                while (status := group.leader.poll()) is None or self._runtimes:
                    self._answer_some(listener)
            except TimeoutError:
                message = f"the program was still running after {self._timeout:g} s"
                raise Timeout(message, SLOW_FIX) from None
        if status:
            raise _failure(status)

    def _answer_some(self, listener: socket.socket) -> None:
        if time.monotonic() > self._deadline():
            raise TimeoutError
        for key, _ in self._selector.select(POLL_SECONDS):
            runtime: Runtime | None = key.data
            try:
                if runtime:
                    runtime.interpreter.deadline = self._deadline()
                    serve(runtime, runtime.peer.receive())
                else:
                    self._welcome(listener.accept()[0])
            except Gone:
                if runtime:
                    self._selector.unregister(runtime.peer.channel)
                    self._runtimes.remove(runtime)
                    runtime.close()

    def _welcome(self, channel: socket.socket) -> None:
        runtime = Runtime(Peer(channel, self._deadline), self._record, self._saver)
        runtime.peer.on_call = partial(serve, runtime)
        self._runtimes.append(runtime)
        self._selector.register(channel, selectors.EVENT_READ, runtime)

    def _close_runtimes(self) -> None:
        for runtime in self._runtimes:
            runtime.close()


def _environment(folder: str) -> dict[str, str]:
    additions = {
        "LD_PRELOAD": f"{folder}/{RUNTIME}",
        "LD_LIBRARY_PATH": folder,
        "ASAN_OPTIONS": "verify_asan_link_order=0",
    }
    environment = {**os.environ, SOCKET_VARIABLE: f"{folder}/socket"}
    for name, first in additions.items():
        environment[name] = ":".join(filter(None, [first, os.environ.get(name)]))
    return environment


def _allow_many_files() -> None:
    """Python keeps one open for each block of pinned or managed memory."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _failure(status: int) -> Crash:
    if status > 0:
        fix = "read its own output above, and mend any hazard first, since that may be the cause."
        return Crash(f"the program exited with status {status}", fix, detail=f"status {status}")
    name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
    fix = "mend any hazard first, since that may be the cause. Otherwise debug its host code."
    return Crash(f"the program was ended by {name}", fix, detail=name)
