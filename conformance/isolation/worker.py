"""A spawned process that runs generator functions for its parent, and that can die or hang without harming it."""

from __future__ import annotations

import gc
import math
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import IO, Any, NamedTuple, TypeVar

from lanediff.reference.errors import HostFailure, InternalError, LanediffError
from lanediff.reference.progress import listening, tell_progress

T = TypeVar("T")

# The driver would otherwise answer from its disk cache, and NumPy would start a thread for each core in each worker.
# Python would skip the assertions of a `compare` function's helpers.
ENVIRONMENT = {"CUDA_CACHE_DISABLE": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONOPTIMIZE": ""}
WAKE_SECONDS = 0.2
_START = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from lanediff.isolation.worker import serve; serve()"
)


@dataclass
class _Yielded:
    item: Any


@dataclass
class _Ended:
    error: LanediffError | None = None


class Errand(NamedTuple):
    """Someone else's code that a worker runs, and that is to blame if the worker hangs or dies meanwhile."""

    what: str
    where: str
    seconds: float


class _ErrandOver:
    """The latest errand has ended."""


@dataclass
class _Progress:
    text: str


class _Gone:
    """The pipe has closed."""


class Died(Exception):
    def __init__(self, status: int, errand: Errand | None = None, was_late: bool = False) -> None:
        super().__init__(status)
        self.status = status
        self.errand = errand
        self.was_late = was_late  # so it was killed
        self.signal = signal.Signals(-status).name if status < 0 else ""

    def __str__(self) -> str:
        return f"was killed by {self.signal}" if self.signal else f"exited with status {self.status}"


class Overdue(Exception):
    def __str__(self) -> str:
        return "hung"


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def take(inbox: queue.SimpleQueue[T], patience: float = math.inf) -> T:
    """Wakes now and then, since a signal that another thread received does not end the main thread's wait."""
    deadline = time.monotonic() + patience
    while True:
        with suppress(queue.Empty):
            return inbox.get(timeout=WAKE_SECONDS)
        if time.monotonic() > deadline:
            raise Overdue


def _pump(source: IO[bytes], inbox: queue.SimpleQueue[Any]) -> None:
    with suppress(EOFError, OSError, pickle.UnpicklingError), source:
        while True:
            inbox.put(pickle.load(source))


def _send(message: object, sink: IO[bytes]) -> None:
    pickle.dump(message, sink, pickle.HIGHEST_PROTOCOL)
    sink.flush()


def _kill_group(pid: int) -> None:
    """A worker leads a process group, which holds any `ptxas` that it started."""
    with suppress(ProcessLookupError, PermissionError):
        if hasattr(os, "killpg"):
            os.killpg(pid, signal.SIGKILL)
        else:
            os.kill(pid, signal.SIGTERM)


class Worker:
    """Started when first needed, and again after each death."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None

    def _start(self) -> subprocess.Popen[bytes]:
        # A session of its own keeps Ctrl-C for the parent, which decides what to stop.
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ENVIRONMENT,
            start_new_session=True,
        )
        inbox = queue.SimpleQueue[_Yielded | _Ended | Errand | _ErrandOver | _Progress | _Gone]()
        self.process = process
        self._inbox = inbox

        def listen() -> None:
            assert process.stdout
            try:
                _pump(process.stdout, inbox)
            finally:
                inbox.put(_Gone())

        threading.Thread(target=listen, daemon=True).start()
        assert process.stdin
        with suppress(OSError):
            _send(sys.path, process.stdin)
        return process

    def stream(self, function: Callable[..., Iterator[T]], *args: object, patience: float = math.inf) -> Iterator[T]:
        """What the function yields there. `patience` is how long to wait for each item."""
        if self.process and self.process.poll() is not None:
            self.stop()
        process = self.process or self._start()
        is_idle = False
        errands: list[Errand] = []
        try:
            assert process.stdin
            with suppress(OSError, ValueError):
                _send((function, args), process.stdin)
            while not is_idle:
                match take(self._inbox, errands[-1].seconds if errands else patience):
                    case Errand() as begun:
                        errands.append(begun)
                    case _ErrandOver():
                        errands.pop()
                    case _Progress(text):
                        tell_progress(text)
                    case _Yielded(item):
                        yield item
                    case _Ended(error):
                        is_idle = True
                        if error:
                            raise error
                    case _Gone():
                        self.stop()
                        raise Died(process.wait(), errands[-1] if errands else None)
        except Overdue:
            if not errands:
                raise
            self.stop()
            raise Died(process.wait(), errands[-1], was_late=True) from None
        finally:
            if not is_idle:
                self.stop()

    def stop(self) -> None:
        process = self.process
        self.process = None
        if process:
            _kill_group(process.pid)
            process.wait()
            assert process.stdin
            with suppress(OSError):
                process.stdin.close()


_to_parent = ContextVar[IO[bytes] | None]("to_parent", default=None)  # only a worker has one


@contextmanager
def errand(what: str, where: str, seconds: float) -> Iterator[None]:
    """In a worker, the parent keeps the time, since code that hangs may never let another thread run."""
    replies = _to_parent.get()
    if replies:
        _send(Errand(what, where, seconds), replies)
    try:
        yield
    finally:
        if replies:
            _send(_ErrandOver(), replies)


def serve() -> None:
    # Whatever a compiler or a plug-in prints must stay out of the pipe.
    replies = os.fdopen(os.dup(1), "wb")
    _to_parent.set(replies)
    os.dup2(2, 1)
    inbox = queue.SimpleQueue[Any]()

    def listen() -> None:
        try:
            _pump(sys.stdin.buffer, inbox)
        except Exception:
            traceback.print_exc()
        _kill_group(os.getpid())  # the parent has gone

    threading.Thread(target=listen, daemon=True).start()
    gc.set_threshold(50_000)  # program trees are many small objects with no cycles
    with suppress(BrokenPipeError), listening(lambda text: _send(_Progress(text), replies)):
        while True:
            function, args = inbox.get()
            try:
                for item in function(*args):
                    _send(_Yielded(item), replies)
                _send(_Ended(), replies)
            except BrokenPipeError:
                raise  # the parent has gone, which is no fault of lanediff's
            except Exception as problem:
                _send(_Ended(as_error(problem)), replies)
    _kill_group(os.getpid())


def as_error(problem: Exception) -> LanediffError:
    if isinstance(problem, LanediffError):
        return problem
    if isinstance(problem, MemoryError):
        return HostFailure("the host ran out of memory", "lower `--jobs`, or use smaller buffers.")
    frame = traceback.extract_tb(problem.__traceback__)[-1]
    message = f"lanediff itself failed at {frame.filename}:{frame.lineno}: {type(problem).__name__}: {problem}"
    return InternalError(message, "report this to lanediff's maintainers, with the case.")
