"""A value of a case file, rendered when it is read, that can say where it stands."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from lanediff.reference.language.errors import InputError, suggest
from lanediff.reference.language.source import Source
from lanediff.reference.language.types import TYPES, Type

from . import numbers
from .tree import Tree, read_text

T = TypeVar("T")


@dataclass(frozen=True)
class Context:
    file: str  # as the user named it
    folder: Path
    names: Mapping[str, Any] = field(default_factory=dict)
    templated: bool = True

    def binding(self, name: str, value: Any) -> Context:
        return replace(self, names={**self.names, name: value})


def _is_template(text: str) -> bool:
    return "{{" in text or "{%" in text or "{#" in text


def _tree_of(value: Any, line: int) -> Tree:
    if isinstance(value, dict):
        return Tree({key: _tree_of(item, line) for key, item in value.items()}, line, key_line=line)
    if isinstance(value, list):
        return Tree([_tree_of(item, line) for item in value], line, key_line=line)
    return Tree(str(value), line, '"' if isinstance(value, str) else "", key_line=line)


class Field:
    def __init__(self, tree: Tree, context: Context, name: str = "the case") -> None:
        self._raw, self.context, self.name = tree, context, name

    @property
    def where(self) -> str:
        return f"{self.context.file}:{self._raw.line}"

    def error(self, message: str, fix: str) -> InputError:
        return InputError(message, fix, self.where)

    def key_error(self, message: str, fix: str) -> InputError:
        return InputError(message, fix, f"{self.context.file}:{self._raw.key_line or self._raw.line}")

    def within(self, context: Context) -> Field:
        return Field(self._raw, context, self.name)

    @property
    def _first_line(self) -> int:
        return self._raw.line + (self._raw.style in ("|", ">"))

    @cached_property
    def _tree(self) -> Tree:
        text, context = self._raw.content, self.context
        if not (context.templated and isinstance(text, str) and _is_template(text)):
            return self._raw
        from .templates import render_value  # Jinja is slow to import, and many files never need it

        value = render_value(text, context.names, str(context.folder), context.file, self._first_line)
        return _tree_of(value, self._raw.line)

    def _child(self, tree: Tree, name: str) -> Field:
        # What a template produced is data, and is never rendered again.
        return Field(tree, self.context if self._tree is self._raw else replace(self.context, templated=False), name)

    @property
    def is_list(self) -> bool:
        return isinstance(self._tree.content, list)

    @property
    def written_length(self) -> int:
        """Of a list, without rendering anything; 0 for a template."""
        return len(self._raw.content) if isinstance(self._raw.content, list) else 0

    @property
    def is_mapping(self) -> bool:
        return isinstance(self._tree.content, dict)

    def items(self) -> list[Field]:
        if not isinstance(self._tree.content, list):
            raise self.error(f"{self.name} must be a list", "write it as `[a, b]`.")
        return [self._child(item, f"an item of {self.name}") for item in self._tree.content]

    def one_or_more(self) -> list[Field]:
        return self.items() if self.is_list else [self]

    def mapping(self, allowed: Collection[str] | None = None, required: Collection[str] = ()) -> dict[str, Field]:
        content = {} if self._tree.content == "" else self._tree.content
        if not isinstance(content, dict):
            raise self.error(f"{self.name} must be a mapping", "write it as `key: value` lines, or `{key: value}`.")
        fields = {key: self._child(item, f"`{key}`") for key, item in content.items()}
        for key, item in fields.items():
            if allowed is not None and key not in allowed:
                raise item.key_error(f"`{key}` has no meaning in {self.name}", suggest(key, allowed))
        for key in required:
            if key not in fields:
                raise self.error(f"{self.name} has no `{key}`", f"add `{key}:`.")
        return fields

    def text(self) -> str:
        if not isinstance(self._tree.content, str):
            raise self.error(f"{self.name} must be a single value", "remove the brackets, or put it in quotes.")
        return self._tree.content

    def choice(self, choices: Collection[str]) -> str:
        if (text := self.text()) not in choices:
            raise self.error(f"`{text}` is not a choice for {self.name}", suggest(text, choices))
        return text

    def type(self) -> Type:
        return TYPES[self.choice(TYPES)]

    def _number(self, read: Callable[[str], T]) -> T:
        try:
            return read(self.text())
        except numbers.BadNumber as problem:
            raise self.error(str(problem), problem.fix) from None

    def bits(self, kind: Type) -> int:
        return self._number(lambda text: numbers.to_bits(text, kind))

    def integer(self, low: int, high: int) -> int:
        number = self._number(numbers.exact)
        if number is None or not low <= number <= high or number != int(number):
            message = f"{self.name} must be a whole number from {low:,} to {high:,}, not `{self.text()[:40]}`"
            raise self.error(message, "use one in that range.")
        return int(number)

    def native(self) -> Any:
        """As plain Python values."""
        if self.is_list:
            return [item.native() for item in self.items()]
        if self.is_mapping:
            return {key: item.native() for key, item in self.mapping().items()}
        return self.text() if self._tree.style else self._number(numbers.for_template)

    def path(self, confined: bool = False) -> Path:
        """A file named relative to the case file. `confined` keeps it within that folder."""
        name = self.text()
        path = self.context.folder / name
        try:
            escapes, exists = not path.resolve().is_relative_to(self.context.folder.resolve()), path.exists()
        except (OSError, ValueError):
            escapes, exists = False, False
        if confined and escapes:
            raise self.error(f"`{name}` is outside the case file's folder", "move it beside the case file.")
        if not exists:
            raise self.error(f"there is no file `{name}`", "give its path relative to the case file.")
        return path

    def shown_path(self) -> str:
        return str(Path(self.context.file).parent / self.text())

    def program(self) -> Source:
        if not isinstance(self._raw.content, str) or self._raw.style in ("", ">"):
            raise self.error("YAML joins the lines of this program", "write `program: |` and indent the lines below.")
        return self._source(self._raw.content, self.context.file, self._first_line)

    def template(self) -> Source:
        return self._source(read_text(self.path(confined=True), self.shown_path()), self.shown_path(), 1)

    def _source(self, text: str, file: str, line: int) -> Source:
        if not _is_template(text):
            return Source(text, file, tuple(range(line, line + text.count("\n") + 1)))
        from .templates import render_program

        return render_program(text, self.context.names, str(self.context.folder), file, line)
