"""What a campaign needs of a random program, whichever generator drew it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar, NamedTuple, Protocol, Self

from lanediff.generators.casefile.case import Case
from lanediff.reference.types import Array

from .search import FirstFailing

# The ends of links that are no operations.
LITERAL = "a literal"
LOAD = "a load"
PARAMETER = "a parameter"
ID = "an id"
STORE = "a store"
BRANCH = "a branch"
LOOP = "a loop"
CALL = "a call"


class Link(NamedTuple):
    """One kind of operation gives an operand to another. Kinds that an optimiser treats alike share a label."""

    source: str
    user: str

    def __str__(self) -> str:
        return f"{self.source} into {self.user}"


class Specimen(Protocol):
    generator: ClassVar[str]
    is_checked_by_blame: ClassVar[bool]  # whether a reduction leaves the simpler backends until it is over

    @property
    def statements(self) -> int: ...

    @property
    def links(self) -> frozenset[Link]: ...

    @property
    def operations(self) -> frozenset[str]:
        """By their labels."""

    @property
    def constructs(self) -> frozenset[str]: ...

    def case(self) -> Case: ...

    def saved_case(self, stem: str, path: str, comments: int) -> Case:
        """With the names and the line numbers that it has in a case file, below so many comments."""

    def files(self, stem: str, comments: Sequence[str], answers: Mapping[str, Array]) -> dict[str, bytes]:
        """By name; the first is the case file."""

    def reduced(self, first_failing: FirstFailing[Self], seconds: float) -> Self: ...

    def hiding(self, links: Collection[Link]) -> Self:
        """The same values, but along these links they pass through something that a compiler cannot see into."""

    def without(self, operations: Collection[str]) -> Self:
        """Something harmless stands in for each of them."""
