"""Runs a session's jobs on a Dask cluster. Findings come back as bytes, so no file system is shared."""

from __future__ import annotations

import itertools
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from lanediff.isolation.pool import Event, Job, Pool
from lanediff.isolation.runner import Runner
from lanediff.reference.errors import Unavailable
from lanediff.reference.language.support import Support
from lanediff.session.backends import Request, ResolvedBackends, resolve_backends

CONNECT_SECONDS = 10
POLL_SECONDS = 1
DESERTED_SECONDS = 30  # long enough for Dask to restart a worker

Versions = dict[str, str]  # by backend label
_local = threading.local()


class Cluster:
    """An executor. Its backends are those of one worker, and every other must have the same."""

    def __init__(self, address: str, request: Request) -> None:
        self._client = _connect(address)
        self._request = request
        self._token = uuid.uuid4()
        try:
            with _losses_explained():
                if not self.size:
                    raise _no_workers()
                self.backends: ResolvedBackends
                self.supports: list[Support]
                self.backends, self.supports = self._client.submit(_resolve, request, pure=False).result()
        except BaseException:
            self.close()
            raise

    @property
    def size(self) -> int:
        return int(sum(self._client.nthreads().values()))

    def close(self) -> None:
        self._client.close()

    def stream(self, jobs: Iterable[Job]) -> Iterator[Event]:
        from distributed import wait

        settings = (self._token, self._request, _versions(self.backends))
        futures = (self._client.submit(_perform, job, *settings, pure=False) for job in jobs)
        running: set[Any] = set()
        staffed_at = time.monotonic()
        with _losses_explained():
            while True:
                threads = self.size
                if threads:
                    staffed_at = time.monotonic()
                elif time.monotonic() - staffed_at > DESERTED_SECONDS:
                    raise _no_workers()
                running.update(itertools.islice(futures, max(threads + 1 - len(running), 0)))
                if not running:
                    return
                with suppress(TimeoutError):
                    wait(running, POLL_SECONDS, "FIRST_COMPLETED")
                for future in [future for future in running if future.done()]:
                    running.remove(future)
                    yield from future.result()


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise Unavailable("Dask is not installed", "run `pip install distributed`, here and on each worker.") from None
    try:
        return Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as problem:
        raise Unavailable(f"cannot reach a Dask scheduler at {address}: {problem}", "check the address.") from None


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


def _versions(backends: ResolvedBackends) -> Versions:
    return {label: f"{tools.version} {tools.arch}".strip() for label, tools in backends.by_label.items()}


def _resolve(request: Request) -> tuple[ResolvedBackends, list[Support]]:
    runner = Runner()
    try:
        backends = resolve_backends(request, runner)
        return backends, [runner.support(spec) for spec in backends.specs]
    finally:
        runner.close()


def _perform(job: Job, token: uuid.UUID, request: Request, wanted: Versions) -> list[Event]:
    # Checked here and not at the start, because a worker may join at any time.
    if getattr(_local, "checked", None) != token:
        backends, _ = _resolve(request)
        if _versions(backends) != wanted:
            message = f"the workers' toolchains differ: {wanted} and {_versions(backends)}"
            raise Unavailable(message, "install the same CUDA packages on each, on GPUs of one architecture.")
        _local.checked = token
    # Each of Dask's threads drives a process of its own, which ends when the Dask worker does.
    if not hasattr(_local, "pool"):
        _local.pool = Pool(1)
    return list(_local.pool.stream([job]))
