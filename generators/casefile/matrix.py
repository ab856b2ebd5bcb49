"""Expands the matrices of a file into ids. A case is built only when it is about to run."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from .build import build_case, check_keys, read_source, with_let
from .case import Case
from .fields import Context, Field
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
        return _expand(self, read_text(self.path, self.shown))


@dataclass(frozen=True)
class CaseRef:
    """Small enough to send to a worker, which builds the case itself."""

    id: str
    file: CaseFile

    @property
    def selector(self) -> tuple[str, ...]:
        return (self.id,) if self.file.shipped else (self.file.shown, self.id)

    def build(self) -> Case:
        return build_case(self.id, with_let(self.file.documents()[self.id]), self.selector)

    def source(self) -> str:
        """The program after templating, even if it does not parse."""
        source = read_source(with_let(self.file.documents()[self.id]))
        return (source or self.build().subject.kernels[0].source).text


@lru_cache(maxsize=64)
def _expand(file: CaseFile, text: str) -> dict[str, Field]:
    cases: dict[str, Field] = {}
    top = Context(file.shown, file.path.parent)
    for tree in read_documents(text, file.shown):
        document = Field(tree, top)
        spec, before = check_keys(document), len(cases)
        axes = list(spec["matrix"].mapping().items()) if "matrix" in spec else []
        if len(axes) > MAX_AXES or _least_size(axes) + before > MAX_CASES:
            raise _too_many(spec["matrix"])
        for context, labels in _combinations(axes, document.context, ()):
            name = spec["name"].within(context).text() if "name" in spec else ""
            case_id = "/".join(filter(None, (file.prefix, name))) + (f"[{','.join(labels)}]" if labels else "")
            if case_id in cases:
                fix = "give each case its own `name`, and each value of an axis once."
                raise document.error(f"`{case_id}` is also the id of the case at {cases[case_id].where}", fix)
            cases[case_id] = document.within(context)
            if len(cases) > MAX_CASES:
                raise _too_many(document)
    return cases


def _too_many(field: Field) -> Exception:
    return field.error(f"the file has over {MAX_CASES:,} cases or {MAX_AXES} axes", "move an axis into the data.")


def _least_size(axes: list[tuple[str, Field]]) -> int:
    """Counts only the axes that are written out, since the others depend on the axes before them."""
    size = 1
    for _, axis in axes:
        size *= axis.written_length or 1
    return size


def _combinations(
    axes: list[tuple[str, Field]], context: Context, labels: tuple[str, ...]
) -> Iterator[tuple[Context, tuple[str, ...]]]:
    if not axes:
        yield context, labels
        return
    name, axis = axes[0]
    values = axis.within(context).items()
    if not values:
        raise axis.error(f"the axis `{name}` is empty, so the matrix has no cases", "give it a value, or remove it.")
    for value in values:
        if value.is_list or (value.is_mapping and "name" not in value.mapping()):
            raise value.error(f"a value of `{name}` has no name for the id", "write it as `{name: small, ...}`.")
        label = (value.mapping()["name"] if value.is_mapping else value).text()
        yield from _combinations(axes[1:], context.binding(name, value.native()), (*labels, f"{name}={label}"))
