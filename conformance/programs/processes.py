"""Starts a program so that nothing of it is left afterwards."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from lanediff.reference.errors import InputError

MARK_VARIABLE = "LANEDIFF_GROUP"
SET_PARENT_DEATH_SIGNAL = 1


class ProcessGroup:
    """In a session of its own, so that Ctrl-C reaches lanediff alone, and the verdict does not depend on a race."""

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        stdin: int | None = None,
        stdout: int | None = None,
        stderr: int | None = None,
    ) -> None:
        self._mark = uuid.uuid4().hex
        prctl = ctypes.CDLL(None).prctl
        try:
            self.leader = subprocess.Popen(
                command,
                env={**environment, MARK_VARIABLE: self._mark},
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                preexec_fn=lambda: prctl(SET_PARENT_DEATH_SIGNAL, signal.SIGKILL),
            )
        except OSError as problem:
            fix = "name an executable for this machine, or a .cu file."
            raise InputError(f"cannot run `{command[0]}`: {problem.strerror}", fix) from None

    def __enter__(self) -> ProcessGroup:
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.leader.pid, signal.SIGKILL)
        self.leader.wait()
        # One that has left the group still carries the mark.
        for environment in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if f"{MARK_VARIABLE}={self._mark}".encode() in environment.read_bytes():
                    os.kill(int(environment.parent.name), signal.SIGKILL)
