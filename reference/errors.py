"""Everything that lanediff tells a user has gone wrong. Each error has a kind, and says what to do next."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import ClassVar, NamedTuple, TypeVar

CHOICES_SHOWN = 40

SomeError = TypeVar("SomeError", bound="LanediffError")


class FailureKind(StrEnum):
    """Code decides by these, never by a message. They are saved with results."""

    WRONG_RESULT = "wrong-result"
    HAZARD = "hazard"
    UNSAFE = "unsafe"
    BUDGET = "budget"
    CONTRACT = "contract"
    INPUT = "input"
    INVALID = "invalid"
    UNSUPPORTED = "unsupported"
    UNAVAILABLE = "unavailable"
    CRASH = "crash"
    COMPILER_CRASH = "compiler-crash"
    DEVICE_FAULT = "device-fault"
    TIMEOUT = "timeout"
    COMPILER_TIMEOUT = "compiler-timeout"
    HOST = "host"
    INTERNAL = "internal"


class Moment(NamedTuple):
    """Something that one of the two sides of a race did."""

    side: int  # 0 for the one that came first
    actor: str
    deed: str
    quote: str  # its place and its text
    is_access: bool  # one of the two that race, and not the synchronisation between them


class LanediffError(Exception):
    """`detail` tells apart errors of one kind, as a signal's name or a driver's error code does."""

    kind: ClassVar[FailureKind] = FailureKind.WRONG_RESULT
    moments: tuple[Moment, ...] = ()  # for a race, in order
    ptx: str = ""  # the module that is meant by "line N of the PTX"

    def __init__(
        self, message: str, fix: str, where: str = "", lines: tuple[int, ...] = (), *, detail: str = ""
    ) -> None:
        super().__init__(message, fix, where, lines)
        self.message = message
        self.fix = fix
        self.where = where
        self.lines = lines
        self.detail = detail

    @property
    def located(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message

    def recast(self, error: type[SomeError]) -> SomeError:
        """The same words, as an error of another class."""
        recast = error(self.message, self.fix, self.where, self.lines, detail=self.detail)
        recast.moments = self.moments
        recast.ptx = self.ptx
        return recast

    def __str__(self) -> str:
        return f"{self.located}\nFix: {self.fix}"


class InputError(LanediffError):
    """A file, program or option that cannot be read."""

    kind = FailureKind.INPUT


class InvalidProgram(LanediffError):
    """A program that has no defined meaning on these inputs."""

    kind = FailureKind.INVALID


class Hazard(LanediffError):
    """A race, a bad address, a broken barrier or the use of an undefined value, in PTX that ran."""

    kind = FailureKind.HAZARD


class Unsafe(InvalidProgram, AssertionError):
    """A hazard in a user's own kernel. The first of several speaks for all, and has the rest in `others`."""

    kind = FailureKind.UNSAFE
    others: Sequence[LanediffError] = ()

    @staticmethod
    def of(hazards: Sequence[LanediffError]) -> Unsafe:
        error = hazards[0].recast(Unsafe)
        error.others = hazards[1:]
        return error

    def __str__(self) -> str:
        return "\n".join([super().__str__(), *map(str, self.others)])


class Unsupported(LanediffError):
    """A valid program that this backend cannot run."""

    kind = FailureKind.UNSUPPORTED


class Unavailable(LanediffError):
    """A backend that cannot start."""

    kind = FailureKind.UNAVAILABLE


class NoGpu(Unavailable):
    """There is no driver or no device at all, as opposed to a broken one."""


class OldDriver(Unavailable):
    """The driver works, but cannot load what this backend's compiler makes."""


class Crash(LanediffError):
    """A kernel, or whatever was to run it, that failed to finish."""

    kind = FailureKind.CRASH


class CompilerCrash(Crash):
    """A compiler that died, or that refused valid code."""

    kind = FailureKind.COMPILER_CRASH


class DeviceFault(Crash):
    """An error from the CUDA driver, after which the context may be lost."""

    kind = FailureKind.DEVICE_FAULT


class HostFailure(Crash):
    """The machine ran out of memory, or something killed a worker. It says nothing about the code under test."""

    kind = FailureKind.HOST


class InternalError(Crash):
    """A bug in lanediff itself. It says nothing about the code under test."""

    kind = FailureKind.INTERNAL


class Timeout(LanediffError):
    """A kernel that ran past its deadline."""

    kind = FailureKind.TIMEOUT


class CompilerTimeout(Timeout):
    """A compiler that ran past its deadline."""

    kind = FailureKind.COMPILER_TIMEOUT


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """Empty if no choice is close."""
    close = difflib.get_close_matches(name, list(choices), n=1)
    return f"did you mean `{close[0]}`?" if close else ""


def suggest(name: str, choices: Iterable[str]) -> str:
    """A fix for a name that is not among the choices."""
    known = list(choices)
    if not known:
        return "remove it."
    if guess := did_you_mean(name, known):
        return guess
    listed = ", ".join(known[:CHOICES_SHOWN])
    if len(known) > CHOICES_SHOWN:
        listed += f", or {len(known) - CHOICES_SHOWN} others"
    return f"use one of: {listed}."
