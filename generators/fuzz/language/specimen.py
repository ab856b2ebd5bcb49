"""A program in the language, as a campaign sees it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from lanediff.generators.casefile.case import Case
from lanediff.generators.fuzz.search import FirstFailing
from lanediff.generators.fuzz.specimen import Link
from lanediff.reference.language.parser import parse_kernel
from lanediff.reference.language.printer import print_kernel
from lanediff.reference.source import Source
from lanediff.reference.types import Array

from .export import case_files
from .links import Flow, constructs_of, hiding, operations_of, without
from .program import Program
from .reduce import reduce


@dataclass(frozen=True)
class LanguageSpecimen:
    generator: ClassVar[str] = "language"
    is_checked_by_blame: ClassVar[bool] = False

    program: Program

    @property
    def statements(self) -> int:
        return self.program.statements

    @property
    def links(self) -> frozenset[Link]:
        return frozenset(link for _, _, links in Flow(self.program.kernel).uses() for link in links)

    @property
    def operations(self) -> frozenset[str]:
        return operations_of(self.program.kernel)

    @property
    def constructs(self) -> frozenset[str]:
        return constructs_of(self.program.kernel)

    def case(self) -> Case:
        return self.program.case()

    def saved_case(self, stem: str, path: str, comments: int) -> Case:
        text = print_kernel(self.program.kernel)
        first_line = comments + 2
        kernel = parse_kernel(Source(text, path, tuple(range(first_line, first_line + text.count("\n") + 1))))
        return replace(self.program, kernel=kernel).case(stem)

    def files(self, stem: str, comments: Sequence[str], answers: Mapping[str, Array]) -> dict[str, bytes]:
        return case_files(self.program, stem, comments, answers)

    def reduced(self, first_failing: FirstFailing[LanguageSpecimen], seconds: float) -> LanguageSpecimen:
        def of_programs(programs: Sequence[Program]) -> int | None:
            return first_failing(list(map(LanguageSpecimen, programs)))

        return LanguageSpecimen(reduce(self.program, of_programs, seconds))

    def hiding(self, links: Collection[Link]) -> LanguageSpecimen:
        return LanguageSpecimen(hiding(self.program, links))

    def without(self, operations: Collection[str]) -> LanguageSpecimen:
        return LanguageSpecimen(without(self.program, operations))
