"""A value of a case file, rendered when it is read, that can say where it stands."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from lanediff.reference.errors import InputError, suggest
from lanediff.reference.source import Source
from lanediff.reference.types import ARGUMENT_TYPES, Type

from . import numbers
from .ledger import note_use
from .tree import MAX_NESTING, Native, Tree, read_text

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
    names: Mapping[str, Native] = field(default_factory=dict)  # for templates, from `matrix` and `let`
    templated: bool = True
    spent: Spending = field(default_factory=Spending)

    def binding(self, name: str, value: Native) -> Context:
        return replace(self, names={**self.names, name: value})


def _is_template(text: str) -> bool:
    return "{{" in text or "{%" in text or "{#" in text


class Field:
    """Each way of reading it raises an InputError at its line, if the value is not of that form."""

    def __init__(self, tree: Tree, context: Context, name: str = "the case") -> None:
        self._written = tree
        self.context = context
        self.name = name  # as a message calls it

    def within(self, context: Context) -> Field:
        return Field(self._written, context, self.name)

    # Its place

    @property
    def where(self) -> str:
        return f"{self.context.file}:{self._written.line}"

    def error(self, message: str, fix: str) -> InputError:
        return InputError(message, fix, self.where)

    def key_error(self, message: str, fix: str) -> InputError:
        """An error at the line of its key, which may be above the value."""
        line = self._written.key_line or self._written.line
        return InputError(message, fix, f"{self.context.file}:{line}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """For a check that knows nothing of case files."""
        try:
            yield
        except InputError as problem:
            raise self.error(problem.message, problem.fix) from None

    @property
    def _first_line(self) -> int:
        """Of its text, which in a block starts below the `|` or `>`."""
        if self._written.style in ("|", ">"):
            return self._written.line + 1
        return self._written.line

    # Rendering

    @cached_property
    def _tree(self) -> Tree:
        context = self.context
        text = self._written.content
        if not (context.templated and isinstance(text, str) and _is_template(text)):
            return self._written
        from .templates import render_value  # Jinja is slow to import, and many files never need it

        started = time.thread_time()
        value = render_value(text, context.names, str(context.folder), context.file, self._first_line)
        context.spent.seconds += time.thread_time() - started
        return self._tree_of(value, depth=0)

    def _tree_of(self, value: Native, depth: int) -> Tree:
        """What a template gave, as if all of it were written on the template's line."""
        line = self._written.line
        self._spend(len(value) if isinstance(value, str) else 0)
        if depth > MAX_NESTING:
            raise self.error(f"values nest more than {MAX_NESTING} deep", "flatten them.")
        if isinstance(value, dict):
            self._spend(sum(map(len, value)))
            return Tree({key: self._tree_of(item, depth + 1) for key, item in value.items()}, line, key_line=line)
        if isinstance(value, list):
            return Tree([self._tree_of(item, depth + 1) for item in value], line, key_line=line)
        if isinstance(value, str):
            return Tree(value, line, style='"', key_line=line)
        return Tree(str(value), line, key_line=line)

    def _spend(self, characters: int) -> None:
        spent = self.context.spent
        spent.size += VALUE_SIZE + characters
        if spent.size > MAX_EXPANDED or spent.seconds > MAX_TOTAL_SECONDS:
            message = f"the values and templates here come to over {MAX_EXPANDED:,} characters or {MAX_TOTAL_SECONDS} s"
            raise self.error(message, "make data with `fill`, `random` or a Python function, or split the file.")

    def _inner_context(self) -> Context:
        """What a template produced is data, and is never rendered again."""
        if self._tree is self._written:
            return self.context
        return replace(self.context, templated=False)

    # As a list or a mapping

    @property
    def is_list(self) -> bool:
        return isinstance(self._tree.content, list)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self._tree.content, dict)

    @property
    def written_length(self) -> int:
        """Of a list, without rendering anything; 0 for a template."""
        if isinstance(self._written.content, list):
            return len(self._written.content)
        return 0

    def items(self) -> list[Field]:
        if not isinstance(self._tree.content, list):
            raise self.error(f"{self.name} must be a list", "write it as `[a, b]`.")
        context = self._inner_context()
        return [Field(item, context, f"an item of {self.name}") for item in self._tree.content]

    def one_or_more(self) -> list[Field]:
        return self.items() if self.is_list else [self]

    def mapping(self, allowed: Collection[str] | None = None, required: Collection[str] = ()) -> Section:
        content = self._tree.content
        if content == "":
            content = {}
        if not isinstance(content, dict):
            raise self.error(f"{self.name} must be a mapping", "write it as `key: value` lines, or `{key: value}`.")
        context = self._inner_context()
        section = Section()
        for key, tree in content.items():
            section[key] = Field(tree, context, f"`{key}`")
            if allowed is not None and key not in allowed:
                raise section[key].key_error(f"`{key}` has no meaning in {self.name}", suggest(key, allowed))
        for key in required:
            if key not in section:
                raise self.error(f"{self.name} has no `{key}`", f"add `{key}:`.")
        return section

    def find(self, key: str) -> Field | None:
        """None if it lacks the key, or is not a mapping at all."""
        if not self.is_mapping:
            return None
        return self.mapping().get(key)

    def native(self) -> Native:
        """As plain Python values."""
        self._spend(0)
        if self.is_list:
            return [item.native() for item in self.items()]
        if self.is_mapping:
            return {key: item.native() for key, item in self.mapping().items()}
        if self._tree.style:
            return self.text()
        return self._number(numbers.for_template)

    # As a single value

    @property
    def is_text(self) -> bool:
        return isinstance(self._tree.content, str)

    def text(self) -> str:
        if not isinstance(self._tree.content, str):
            raise self.error(f"{self.name} must be a single value", "remove the brackets, or put it in quotes.")
        return self._tree.content

    def choice(self, choices: Collection[str]) -> str:
        text = self.text()
        if text not in choices:
            raise self.error(f"`{text}` is not a choice for {self.name}", suggest(text, choices))
        return text

    def type(self) -> Type:
        return ARGUMENT_TYPES[self.choice(ARGUMENT_TYPES)]

    def bits(self, kind: Type) -> int:
        return self._number(lambda text: numbers.to_bits(text, kind))

    def integer(self, low: int, high: int) -> int:
        number = self._number(numbers.exact)
        if number is None:
            fix = 'write it in digits, or compute it in a template: `"{{ 4 * 8 }}"`.'
        elif low <= number <= high and number == int(number):
            return int(number)
        else:
            fix = "use one in that range."
        shown = self.text()[: numbers.SHOWN_LENGTH]
        raise self.error(f"{self.name} must be a whole number from {low:,} to {high:,}, not `{shown}`", fix)

    def _number(self, read: Callable[[str], T]) -> T:
        try:
            return read(self.text())
        except numbers.BadNumber as problem:
            raise self.error(str(problem), problem.fix) from None

    # As a file or a program

    def path(self, confined: bool = False) -> Path:
        """A file named relative to the case file. `confined` keeps it within that folder."""
        name = self.text()
        path = self.context.folder / name
        absent = self.error(f"there is no file `{name}`", "give its path relative to the case file.")
        try:
            is_inside = path.resolve().is_relative_to(self.context.folder.resolve())
            exists = path.exists()
        except (OSError, ValueError):  # a name that no file could have
            raise absent from None
        if confined and not is_inside:
            raise self.error(f"`{name}` is outside the case file's folder", "move it beside the case file.")
        if not exists:
            raise absent
        if not path.is_file() and not path.is_dir():
            raise self.error(f"`{name}` is not a regular file", "save its contents to one.")
        note_use(path)
        return path

    def shown_path(self) -> str:
        return str(Path(self.context.file).parent / self.text())

    def program(self) -> Source:
        """The program that is written here."""
        text = self._written.content
        if not isinstance(text, str) or self._written.style in ("", ">"):
            raise self.error("YAML joins the lines of this program", "write `program: |` and indent the lines below.")
        return self._source(text, self.context.file, self._first_line)

    def template(self) -> Source:
        """The program in the file that is named here."""
        path = self.path(confined=True)
        shown = self.shown_path()
        return self._source(read_text(path, shown), shown, first_line=1)

    def _source(self, text: str, file: str, first_line: int) -> Source:
        if not _is_template(text):
            last_line = first_line + text.count("\n")
            return Source(text, file, tuple(range(first_line, last_line + 1)))
        from .templates import render_program

        return render_program(text, self.context.names, str(self.context.folder), file, first_line)


class Section(dict[str, Field]):
    """The fields of a mapping. These methods read a key that may be left out."""

    def integer(self, key: str, low: int, high: int, default: int) -> int:
        if key not in self:
            return default
        return self[key].integer(low, high)

    def one_or_more(self, key: str) -> list[Field]:
        if key not in self:
            return []
        return self[key].one_or_more()

    def mapping(self, key: str, allowed: Collection[str] | None = None) -> Section:
        if key not in self:
            return Section()
        return self[key].mapping(allowed)
