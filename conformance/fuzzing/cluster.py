"""Runs a campaign's tasks on a Dask cluster. Findings come back as bytes, so no file system is shared."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from lanediff.reference.language.errors import Unavailable

from ..running.backends import Lineup, Request, line_up
from ..running.pool import Pool
from ..running.runner import Runner
from .campaign import Executor, on_pool
from .tasks import Event, Task

CONNECT_SECONDS = 10
_local = threading.local()


def _perform(task: Task) -> list[Event]:
    # Each of Dask's threads drives a process of its own, which ends when the Dask worker does.
    if not hasattr(_local, "pool"):
        _local.pool = Pool(1)
    return list(on_pool(_local.pool)([task]))


def _line_up(request: Request) -> Any:
    runner = Runner()
    try:
        lineup = line_up(request, runner)
        return lineup, [runner.support(spec) for spec in lineup.specs]
    finally:
        runner.close()


@contextmanager
def connect(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise Unavailable("Dask is not installed", "run `pip install distributed`, here and on each worker.") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as problem:
        raise Unavailable(f"cannot reach a Dask scheduler at {address}: {problem}", "check the address.") from None
    with client:
        yield client


def cluster_lineup(client: Any, request: Request) -> tuple[Lineup, list[Any]]:
    """The backends, and what each supports. Every worker must have the same compilers."""
    workers = list(client.nthreads())
    if not workers:
        raise Unavailable("the Dask cluster has no workers", "start some with `dask worker ADDRESS`.")
    first, *others = client.gather([client.submit(_line_up, request, workers=[x], pure=False) for x in workers])

    def versions(lineup: Lineup) -> dict[str, tuple[str, str]]:
        return {label: (toolchain.version, toolchain.arch) for label, toolchain in lineup.by_label.items()}

    for lineup, _ in others:
        if versions(lineup) != versions(first[0]):
            message = f"the workers' toolchains differ: {versions(first[0])} and {versions(lineup)}"
            raise Unavailable(message, "install the same CUDA packages on each, on GPUs of one architecture.")
    return first[0], first[1]


def on_cluster(client: Any) -> Executor:
    from distributed import as_completed

    def execute(tasks: Iterable[Task]) -> Iterator[Event]:
        futures = (client.submit(_perform, task, pure=False) for task in tasks)
        running = as_completed(list(itertools.islice(futures, sum(client.nthreads().values()) + 1)))
        for future in running:
            yield from future.result()
            running.update(list(itertools.islice(futures, 1)))

    return execute
