"""A host function may hang or end its process, so a case that has one is built in a worker that says when it runs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import partial

from lanediff.generators.casefile import hosts
from lanediff.generators.casefile.case import Case
from lanediff.generators.casefile.matrix import CaseRef
from lanediff.generators.casefile.tree import read_text
from lanediff.isolation.worker import Died, Worker, errand
from lanediff.reference.errors import HostFailure, InputError, LanediffError

# A Python file, or a template from elsewhere that could name one.
_MAY_NAME_PYTHON = re.compile(r"\.py\b|\{%[-+]?\s*(from|import|include)\b")


def may_run_python(refs: Iterable[CaseRef]) -> bool:
    return any(_MAY_NAME_PYTHON.search(read_text(ref.file.path, ref.file.shown)) for ref in refs)


def supervise_hosts(timeout: float) -> None:
    """From now on in this worker, each call of a host function has this long."""
    hosts.WATCH.set(partial(errand, seconds=timeout))


def host_error(death: Died) -> LanediffError:
    assert death.errand
    what, where, seconds = death.errand
    if death.was_late:
        fix = "make it end, or raise `--timeout` if it is only slow."
        return InputError(f"{what} did not finish within {seconds:g} s", fix, where)
    fix = "make it return, or raise an exception to refuse its input. If it was killed, it may need too much memory."
    return HostFailure(f"{what} ended its process, which {death}", fix, where)


def build_safely(ref: CaseRef, timeout: float) -> Case:
    """For a command that needs the case in its own process. Host functions are tried in a worker first."""
    if may_run_python([ref]):
        worker = Worker()
        try:
            list(worker.stream(_try_building, ref, timeout))
        except Died as death:
            if death.errand:
                raise host_error(death) from None
        finally:
            worker.stop()
    return ref.build()


def _try_building(ref: CaseRef, timeout: float) -> Iterator[None]:
    supervise_hosts(timeout)
    ref.build()
    yield
