"""Expands the matrices of a file into ids. A case is built only when it is about to run."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from lanediff.reference.errors import InputError

from .build import build_case, check_keys, read_needs, read_source, with_let
from .case import Case
from .fields import Context, Field, Section
from .ledger import INCLUDED_TEMPLATES
from .own import SignatureReader
from .tree import read_documents, read_text

MAX_CASES = 100_000  # in one file
MAX_AXES = 32


@dataclass(frozen=True)
class CaseFile:
    path: Path
    shown: str  # as the user named it
    prefix: str  # of its ids
    shipped: bool = False

    def refs(self) -> list[CaseRef]:
        return [CaseRef(case_id, self) for case_id in self.documents()]

    def documents(self) -> dict[str, Field]:
        """By id, each with its matrix values bound."""
        return _expand(self, read_text(self.path, self.shown))


@dataclass(frozen=True)
class CaseRef:
    """Small enough to send to a worker, which builds the case itself."""

    id: str
    file: CaseFile
    signatures: SignatureReader | None = None  # without one, a case with an own kernel must state every type

    @property
    def selector(self) -> tuple[str, ...]:
        if self.file.shipped:
            return (self.id,)
        return (self.file.shown, self.id)

    def needs(self) -> str:
        """The device that the case needs, known without building it."""
        return read_needs(self.file.documents()[self.id])

    def build(self) -> Case:
        return build_case(self.id, self._document(), self.selector, self.signatures)

    def program_text(self) -> str:
        """After templating, even if it does not parse. Empty if the case has only an own kernel."""
        source = read_source(self._document())
        return source.text if source else ""

    def _document(self) -> Field:
        return with_let(self.file.documents()[self.id])


class _Axis(NamedTuple):
    name: str
    values: Field


class _Point(NamedTuple):
    """A value of each axis."""

    context: Context  # in which they are bound
    labels: tuple[str, ...]  # such as `op=add`


@lru_cache(maxsize=64)
def _expand(file: CaseFile, text: str) -> dict[str, Field]:
    cases: dict[str, Field] = {}
    top = Context(file.shown, file.path.parent)
    for tree in read_documents(text, file.shown):
        document = Field(tree, top)
        section = check_keys(document)
        axes = [_Axis(name, values) for name, values in section.mapping("matrix").items()]
        if len(axes) > MAX_AXES or len(cases) + _least_size(axes) > MAX_CASES:
            raise _too_many(section.get("matrix", document))
        for point in _points(axes, _Point(top, labels=())):
            case_id = _case_id(file.prefix, section, point)
            if case_id in cases:
                fix = "give each case its own `name`, and each value of an axis once."
                raise document.error(f"`{case_id}` is also the id of the case at {cases[case_id].where}", fix)
            cases[case_id] = document.within(point.context)
            if len(cases) > MAX_CASES:
                raise _too_many(document)
    return cases


INCLUDED_TEMPLATES.clearers.append(_expand.cache_clear)  # a matrix may take its values from one


def _case_id(prefix: str, section: Section, point: _Point) -> str:
    parts = [prefix]
    if "name" in section:
        parts.append(section["name"].within(point.context).text())
    path = "/".join(part for part in parts if part)
    if not point.labels:
        return path
    return f"{path}[{','.join(point.labels)}]"


def _too_many(field: Field) -> InputError:
    return field.error(f"the file has over {MAX_CASES:,} cases or {MAX_AXES} axes", "move an axis into the data.")


def _least_size(axes: list[_Axis]) -> int:
    """Counts only the axes that are written out, since the others depend on the axes before them."""
    return math.prod(axis.values.written_length or 1 for axis in axes)


def _points(axes: list[_Axis], start: _Point) -> Iterator[_Point]:
    """Every way to go on from a point. An axis may be a template over the axes before it."""
    if not axes:
        yield start
        return
    axis, *later_axes = axes
    values = axis.values.within(start.context).items()
    if not values:
        message = f"the axis `{axis.name}` is empty, so the matrix has no cases"
        raise axis.values.error(message, "give it a value, or remove it.")
    for value in values:
        label = f"{axis.name}={_name_of(value, axis)}"
        context = start.context.binding(axis.name, value.native())
        yield from _points(later_axes, _Point(context, (*start.labels, label)))


def _name_of(value: Field, axis: _Axis) -> str:
    if name := value.find("name"):
        return name.text()
    if value.is_list or value.is_mapping:
        raise value.error(f"a value of `{axis.name}` has no name for the id", "write it as `{name: small, ...}`.")
    return value.text()
