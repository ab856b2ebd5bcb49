"""A PTX program, as a campaign sees it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import msgspec

from lanediff.generators.casefile.case import Case
from lanediff.generators.fuzz.search import FirstFailing
from lanediff.generators.fuzz.specimen import Link
from lanediff.reference.errors import InvalidProgram
from lanediff.reference.types import Array

from .evaluate import Evaluation
from .generate import mended, without
from .links import constructs_of, hiding, label_of, links_of, operations_of
from .program import Program, instructions
from .reduce import reduce
from .text import case_files, case_of
from .validity import is_well_formed

TREE_SUFFIX = ".tree.json"  # of the file beside the PTX, from which a saved program can be reduced


@dataclass(frozen=True)
class PtxSpecimen:
    generator: ClassVar[str] = "ptx"
    is_checked_by_blame: ClassVar[bool] = True

    program: Program
    # As the generator left it. It names statements by their ids, so it is not sent to another process.
    evaluation: Evaluation | None = field(default=None, compare=False)

    def __reduce__(self) -> tuple[type[PtxSpecimen], tuple[Program]]:
        return PtxSpecimen, (self.program,)

    @staticmethod
    def beside(ptx_file: Path) -> PtxSpecimen | None:
        """The program from which a finding's PTX was written, if that is still as it was."""
        try:
            tree = ptx_file.with_suffix(TREE_SUFFIX).read_bytes()
            specimen = PtxSpecimen(msgspec.json.decode(tree, type=Program))
        except (OSError, msgspec.DecodeError):
            return None
        return specimen if specimen.case().subject.kernels[0].source.text == ptx_file.read_text() else None

    @property
    def statements(self) -> int:
        return self.program.statements

    @property
    def links(self) -> frozenset[Link]:
        return links_of(self.program)

    @property
    def operations(self) -> frozenset[str]:
        return operations_of(self.program)

    @property
    def constructs(self) -> frozenset[str]:
        return constructs_of(self.program)

    def case(self) -> Case:
        return self.saved_case("program", "program.yaml", 0)

    def saved_case(self, stem: str, path: str, comments: int) -> Case:
        evaluation = self.evaluation
        if not evaluation and is_well_formed(self.program):
            evaluation = Evaluation(self.program)
        if not evaluation or not evaluation.is_specified:
            raise InvalidProgram("the ISA gives this program no one result", "draw another.")
        return case_of(self.program, evaluation, stem, path.removesuffix(".yaml") + ".ptx")

    def files(self, stem: str, comments: Sequence[str], answers: Mapping[str, Array]) -> dict[str, bytes]:
        return case_files(self.case(), stem, comments) | {stem + TREE_SUFFIX: msgspec.json.encode(self.program)}

    def reduced(self, first_failing: FirstFailing[PtxSpecimen], seconds: float) -> PtxSpecimen:
        def of_programs(programs: Sequence[Program]) -> int | None:
            return first_failing(list(map(PtxSpecimen, programs)))

        return PtxSpecimen(reduce(self.program, of_programs, seconds))

    def hiding(self, links: Collection[Link]) -> PtxSpecimen:
        return PtxSpecimen(hiding(self.program, links))

    def without(self, operations: Collection[str]) -> PtxSpecimen:
        program = without(self.program, [x for x in instructions(self.program.body) if label_of(x) in operations])
        return PtxSpecimen(*mended(program)) if is_well_formed(program) else PtxSpecimen(program)
