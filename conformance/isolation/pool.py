"""Spreads jobs over worker processes, and streams back the events that they yield."""

from __future__ import annotations

import queue
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from .worker import Died, Worker, take


class Event:
    """Something that happened in a job. Each kind is a class, and consumers `match` on those they know."""


class Recovery(NamedTuple):
    events: Sequence[Event] = ()
    jobs: Sequence[Job] = ()  # to run again


class Job(ABC):
    """A piece of work that can be sent to any process, on any machine."""

    @abstractmethod
    def perform(self) -> Iterator[Event]: ...

    @abstractmethod
    def recover(self, seen: Sequence[Event], death: Died) -> Recovery:
        """What to do about a worker that died on this job, after yielding `seen`."""


class Executor(Protocol):
    @property
    def size(self) -> int:
        """How many jobs it runs at once."""

    def stream(self, jobs: Iterable[Job]) -> Iterator[Event]:
        """Takes each job only when it can start it."""

    def close(self) -> None: ...


@dataclass
class _DriverEnded:
    problem: BaseException | None = None


class Pool:
    """Its workers last until it is closed, so that each makes its CUDA context once."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._workers = [Worker() for _ in range(size)]

    def close(self) -> None:
        stopping = [threading.Thread(target=worker.stop) for worker in self._workers if worker.process]
        for thread in stopping:
            thread.start()
        for thread in stopping:
            thread.join()

    def stream(self, jobs: Iterable[Job]) -> Iterator[Event]:
        dealer = _Dealer(iter(jobs))
        threads = [threading.Thread(target=dealer.drive, args=(worker,), daemon=True) for worker in self._workers]
        running = len(threads)
        try:
            for thread in threads:
                thread.start()
            while running:
                match take(dealer.outbox):
                    case _DriverEnded(problem=None):
                        running -= 1
                    case _DriverEnded(problem=BaseException() as problem):
                        raise problem
                    case Event() as event:
                        yield event
        finally:
            dealer.abandoned.set()
            while running and any(thread.is_alive() for thread in threads):
                self.close()
                for thread in filter(threading.Thread.is_alive, threads):
                    thread.join(0.01)


class _Dealer:
    """What the threads of one stream share. Each thread drives one worker."""

    def __init__(self, jobs: Iterator[Job]) -> None:
        self.outbox = queue.SimpleQueue[Event | _DriverEnded]()
        self.abandoned = threading.Event()
        self._jobs = jobs
        self._lock = threading.Lock()

    def drive(self, worker: Worker) -> None:
        try:
            while job := self._next_job():
                self._run(worker, job)
        except BaseException as problem:
            self.outbox.put(_DriverEnded(problem))
        else:
            self.outbox.put(_DriverEnded())

    def _next_job(self) -> Job | None:
        with self._lock:
            return None if self.abandoned.is_set() else next(self._jobs, None)

    def _run(self, worker: Worker, job: Job) -> None:
        pending = [job]
        while pending and not self.abandoned.is_set():
            job = pending.pop(0)
            seen = []
            try:
                for event in worker.stream(job.perform):
                    seen.append(event)
                    self.outbox.put(event)
            except Died as death:
                recovery = job.recover(seen, death)
                pending[:0] = recovery.jobs
                for event in recovery.events:
                    self.outbox.put(event)
