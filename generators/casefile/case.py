"""A case, ready to run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from lanediff.reference.launch.plan import Plan
from lanediff.reference.types import Array

Scalars: TypeAlias = Mapping[str, np.generic]

COUNTERS = (
    "readback_bytes",
    "upload_bytes",
    "param_upload_bytes",
    "sync_points",
    "kernel_launches",
    "live_allocations",
    "words_compared",
)


@dataclass(frozen=True)
class Rule:
    """How a buffer is compared, if not by bits."""

    unordered: int = 0  # elements in a record
    ulp: int = 0
    rtol: float = 0.0
    atol: float = 0.0
    check: Callable[[Mapping[str, object]], object] | None = None  # a `compare` function; see `objections`
    judge: str = "the `compare` function"  # how a failure names `check`
    takes_expected: bool = False  # the function has a parameter `expected`
    ignored: bool = False  # `none`: nothing judges the buffer
    may_vary: bool = False  # `auto`: as far as the PTX interpreter finds that the kernel's results can

    @property
    def is_tolerance(self) -> bool:
        return bool(self.ulp or self.rtol or self.atol)


@dataclass(frozen=True)
class Answer:
    """Known values, from `expect` or a host model."""

    buffer: str
    start: int
    data: Array
    origin: str  # "`expect`" or the model's name
    where: str = ""
    read: int | None = None  # which of the plan's ranges read back holds them; None for the final contents
    shape: tuple[int, ...] = ()  # that the values came in


@dataclass(frozen=True)
class Limit:
    """An entry of a budget, such as `sync_points: "< 2 * kernel_launches"`."""

    counter: str
    relation: str
    amount: int
    per: str = ""  # another counter, which multiplies the amount
    where: str = ""


@dataclass(frozen=True)
class Contract:
    """What must hold of the PTX that a kernel lowers to, for one target."""

    kernel: str
    target: str
    where: str
    refused: bool = False
    facts: Mapping[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Case:
    id: str
    subject: Plan  # what the backends run
    specification: Plan | None  # in the language, for the reference to run; the subject itself, unless that is own code
    answers: tuple[Answer, ...] = ()
    rules: Mapping[str, Rule] = field(default_factory=dict)
    checks_only: bool = False  # `compare: none`
    drawn: bool = False  # its inputs come from a search, which will also find ones that ask nothing of the kernel
    budget: tuple[Limit, ...] = ()
    contracts: tuple[Contract, ...] = ()
    scalars: Scalars = field(default_factory=dict)
    selector: tuple[str, ...] = ()  # the arguments with which `lanediff run` picks this case
    where: str = ""
    model: Callable[[Plan, Scalars], list[Answer]] | None = None  # gives the answers for other inputs
    needs: str = ""  # the architecture of the device that it tests
    advice: str = ""  # for a result that a rule's `check` rejects
    rehearsal: Plan | None = None  # for the interpreter's checks, if the subject samples too many runs to interpret
    count: Callable[[Mapping[str, Array]], dict[str, int]] | None = None  # what to report of the final buffers

    def map_plans(self, change: Callable[[Plan], Plan]) -> Case:
        """With the same change made to the subject and to its specification."""
        subject = change(self.subject)
        if self.specification is None:
            return replace(self, subject=subject)
        if self.specification is self.subject:
            return replace(self, subject=subject, specification=subject)
        return replace(self, subject=subject, specification=change(self.specification))
