"""A value of a case file, rendered when it is read, that can say where it stands."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from lanediff.reference.errors import InputError, suggest
from lanediff.reference.source import Source
from lanediff.reference.types import TYPES, Type

from . import numbers
from .tree import MAX_NESTING, Tree, read_text

T = TypeVar("T")
MAX_EXPANDED = 64 << 20  # characters that a case, or the matrices of a file, may expand to
VALUE_SIZE = 32  # what each value counts as, besides its text
MAX_TOTAL_SECONDS = 30


@dataclass
class Spending:
    """A template has its own limits, but aliases and matrices can repeat it."""

    size: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class Context:
    file: str  # as the user named it
    folder: Path
    names: Mapping[str, Any] = field(default_factory=dict)
    templated: bool = True
    spent: Spending = field(default_factory=Spending)

    def binding(self, name: str, value: Any) -> Context:
        return replace(self, names={**self.names, name: value})


def _is_template(text: str) -> bool:
    return "{{" in text or "{%" in text or "{#" in text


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

        started = time.thread_time()
        value = render_value(text, context.names, str(context.folder), context.file, self._first_line)
        context.spent.seconds += time.thread_time() - started
        return self._tree_of(value, 0)

    def _tree_of(self, value: Any, depth: int) -> Tree:
        line = self._raw.line
        self._spend(len(value) if isinstance(value, str) else 0)
        if depth > MAX_NESTING:
            raise self.error(f"values nest more than {MAX_NESTING} deep", "flatten them.")
        if isinstance(value, dict):
            self._spend(sum(map(len, value)))
            return Tree({key: self._tree_of(item, depth + 1) for key, item in value.items()}, line, key_line=line)
        if isinstance(value, list):
            return Tree([self._tree_of(item, depth + 1) for item in value], line, key_line=line)
        return Tree(str(value), line, '"' if isinstance(value, str) else "", key_line=line)

    def _spend(self, characters: int) -> None:
        spent = self.context.spent
        spent.size += VALUE_SIZE + characters
        if spent.size > MAX_EXPANDED or spent.seconds > MAX_TOTAL_SECONDS:
            message = f"the values and templates here come to over {MAX_EXPANDED:,} characters or {MAX_TOTAL_SECONDS} s"
            raise self.error(message, "make data with `fill`, `random` or a Python function, or split the file.")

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
            spelling = 'write it in digits, or compute it in a template: `"{{ 4 * 8 }}"`.'
            raise self.error(message, spelling if number is None else "use one in that range.")
        return int(number)

    def native(self) -> Any:
        """As plain Python values."""
        self._spend(0)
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
        if not path.is_file() and not path.is_dir():
            raise self.error(f"`{name}` is not a regular file", "save its contents to one.")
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
