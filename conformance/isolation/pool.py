"""Spreads tasks over worker processes, and streams back what they yield."""

from __future__ import annotations

import itertools
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from .worker import Died, Worker, take

Task = TypeVar("Task")
Event = TypeVar("Event")
# Given the task whose worker died, what it had yielded, and how it died: events to report, and tasks to run again.
Recovery = Callable[[Task, list[Event], str], tuple[list[Event], list[Task]]]


class Pool:
    """Its workers last until it is closed, so that each makes its CUDA context once."""

    def __init__(self, jobs: int) -> None:
        self.workers = [Worker() for _ in range(jobs)]

    def __enter__(self) -> Pool:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        stopping = [threading.Thread(target=worker.stop) for worker in self.workers if worker.process]
        for thread in stopping:
            thread.start()
        for thread in stopping:
            thread.join()

    def stream(
        self, function: Callable[[Task], Iterator[Event]], tasks: Iterable[Task], recover: Recovery[Task, Event]
    ) -> Iterator[Event]:
        remaining, lock, abandoned = iter(tasks), threading.Lock(), threading.Event()
        events: queue.SimpleQueue[tuple[Any, ...]] = queue.SimpleQueue()

        def drive(worker: Worker) -> None:
            mine: list[Task] = []
            try:
                while not abandoned.is_set():
                    with lock:
                        mine = mine or list(itertools.islice(remaining, 1))
                    if not mine:
                        break
                    task, seen = mine.pop(0), []
                    try:
                        for event in worker.stream(function, task):
                            seen.append(event)
                            events.put((event,))
                    except Died as death:
                        verdicts, again = recover(task, seen, str(death))
                        mine = again + mine
                        for event in verdicts:
                            events.put((event,))
            except BaseException as problem:
                events.put((None, problem))
            events.put(())

        threads = [threading.Thread(target=drive, args=(worker,), daemon=True) for worker in self.workers]
        running = len(threads)
        try:
            for thread in threads:
                thread.start()
            while running:
                message = take(events)
                if len(message) == 2:
                    raise message[1]
                running -= not message
                yield from message
        finally:
            abandoned.set()
            while running and any(thread.is_alive() for thread in threads):
                self.close()
                for thread in filter(threading.Thread.is_alive, threads):
                    thread.join(0.01)
