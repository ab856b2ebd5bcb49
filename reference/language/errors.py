"""Everything that lanediff tells a user has gone wrong. Each error says what to do next."""

from __future__ import annotations

import difflib
from collections.abc import Iterable

CHOICES_SHOWN = 40


class LanediffError(Exception):
    def __init__(self, message: str, fix: str, where: str = "", lines: tuple[int, ...] = ()) -> None:
        super().__init__(message, fix, where, lines)
        self.message, self.fix, self.where, self.lines = message, fix, where, lines

    @property
    def located(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message

    def __str__(self) -> str:
        return f"{self.located}\nFix: {self.fix}"


class InputError(LanediffError):
    """A file, program or option that cannot be read."""


class InvalidProgram(LanediffError):
    """A program that has no defined meaning on these inputs."""


class Unsupported(LanediffError):
    """A valid program that this backend cannot run."""


class Unavailable(LanediffError):
    """A backend that cannot start."""


class NoGpu(Unavailable):
    """There is no driver or no device at all, as opposed to a broken one."""


class Crash(LanediffError):
    """A compiler or a kernel that failed to finish."""


class Timeout(LanediffError):
    """A compiler or a kernel that ran past its deadline."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """A fix for a name that is not among the choices."""
    known = list(choices)
    if close := difflib.get_close_matches(name, known, n=1):
        return f"did you mean `{close[0]}`?"
    more = f", or {len(known) - CHOICES_SHOWN} others" if len(known) > CHOICES_SHOWN else ""
    return f"use one of: {', '.join(known[:CHOICES_SHOWN])}{more}." if known else "remove it."
