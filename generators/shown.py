"""Hypothesis prints a failing example, so a drawn case should read as the text that a user would save."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Protocol

from lanediff.generators.casefile.case import Case


class _Printer(Protocol):
    def text(self, text: str, /) -> None: ...


@dataclass(frozen=True, repr=False)
class _Shown(Case):
    text: Callable[[], str] = str  # called only for a case that is printed

    def __repr__(self) -> str:
        return f'"""\n{self.text()}"""'

    def _repr_pretty_(self, printer: _Printer, cycle: bool) -> None:
        printer.text(repr(self))


def shown_as(case: Case, text: Callable[[], str]) -> Case:
    contents = {field.name: getattr(case, field.name) for field in fields(Case)}
    return _Shown(**contents, text=text)
