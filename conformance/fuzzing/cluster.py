"""Runs a campaign's tasks on a Dask cluster. Findings come back as bytes, so no file system is shared."""

from __future__ import annotations

import itertools
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from lanediff.isolation.pool import Pool
from lanediff.isolation.runner import Runner
from lanediff.reference.errors import Unavailable
from lanediff.reference.language.support import Support
from lanediff.session.backends import Request, ResolvedBackends, resolve_backends

from .campaign import Executor, on_pool
from .tasks import Event, Task

CONNECT_SECONDS = 10
POLL_SECONDS = 1
DESERTED_SECONDS = 30  # long enough for Dask to restart a worker
Versions = dict[str, str]  # by backend label
_local = threading.local()


def _versions(lineup: ResolvedBackends) -> Versions:
    return {label: f"{x.version} {x.arch}".strip() for label, x in lineup.by_label.items()}


def _resolve_backends(request: Request) -> tuple[ResolvedBackends, list[Support]]:
    runner = Runner()
    try:
        lineup = resolve_backends(request, runner)
        return lineup, [runner.support(spec) for spec in lineup.specs]
    finally:
        runner.close()


def _perform(task: Task, campaign: uuid.UUID, request: Request, wanted: Versions) -> list[Event]:
    # Checked here and not at the start, because a worker may join at any time.
    if getattr(_local, "checked", None) != campaign:
        if (own := _versions(_resolve_backends(request)[0])) != wanted:
            message = f"the workers' toolchains differ: {wanted} and {own}"
            raise Unavailable(message, "install the same CUDA packages on each, on GPUs of one architecture.")
        _local.checked = campaign
    # Each of Dask's threads drives a process of its own, which ends when the Dask worker does.
    if not hasattr(_local, "pool"):
        _local.pool = Pool(1)
    return list(on_pool(_local.pool)([task]))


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


@contextmanager
def _losses_explained() -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.client import ClosedClientError

    try:
        yield
    except (CancelledError, ClosedClientError, KilledWorker, OSError) as problem:
        raise Unavailable(f"the Dask cluster failed: {problem}", "see the scheduler's and the workers' logs.") from None


def _no_workers() -> Unavailable:
    return Unavailable("the Dask cluster has no workers", "start some with `dask worker ADDRESS`.")


def cluster_lineup(client: Any, request: Request) -> tuple[ResolvedBackends, list[Support]]:
    """The backends of one worker, and what each supports."""
    with _losses_explained():
        if not client.nthreads():
            raise _no_workers()
        lineup, supports = client.submit(_resolve_backends, request, pure=False).result()
    return lineup, supports


def on_cluster(client: Any, request: Request, lineup: ResolvedBackends) -> Executor:
    from distributed import wait

    settings = (uuid.uuid4(), request, _versions(lineup))

    def execute(tasks: Iterable[Task]) -> Iterator[Event]:
        futures = (client.submit(_perform, task, *settings, pure=False) for task in tasks)
        running, staffed_at = set[Any](), time.monotonic()
        with _losses_explained():
            while True:
                if threads := sum(client.nthreads().values()):
                    staffed_at = time.monotonic()
                elif time.monotonic() - staffed_at > DESERTED_SECONDS:
                    raise _no_workers()
                running.update(itertools.islice(futures, max(threads + 1 - len(running), 0)))
                if not running:
                    return
                with suppress(TimeoutError):
                    wait(running, POLL_SECONDS, "FIRST_COMPLETED")
                for future in [x for x in running if x.done()]:
                    running.remove(future)
                    yield from future.result()

    return execute
