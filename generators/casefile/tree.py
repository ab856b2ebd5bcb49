"""YAML as a tree that keeps each scalar's text and line, since YAML's own guesses (010, on, 1e-3) are wrong here."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import yaml

from lanediff.reference.errors import InputError

# A value of a case file as templates and host functions see it.
Native: TypeAlias = "bool | int | float | str | list[Native] | dict[str, Native]"

MAX_FILE_BYTES = 4 << 20
MAX_NESTING = 32
MAX_VALUES = 2_000_000  # with aliases expanded

_PROGRAM_BLOCK = re.compile(r"^(?P<head>program: *\|[-+]?[ \t]*(?:#.*)?\n)(?P<body>(?:[ \t].*\n?|\n)*+)", re.M)
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

_QUOTE_FIX = 'put quotes around a value that holds a template, as in `lanes: "{{ n }}"`.'
_INDENTATION_FIX = "check the indentation (spaces, not tabs), and quote a value that holds `:`, `#` or brackets."
# By what the line holds.
_SYNTAX_FIXES = {
    "```": "remove the Markdown fence, here and at the end.",
    "{{": _QUOTE_FIX,
    "{%": _QUOTE_FIX,
    "[" * MAX_NESTING: f"nest values at most {MAX_NESTING} deep.",
}


@dataclass(slots=True)
class Tree:
    content: str | list[Tree] | dict[str, Tree]
    line: int
    style: str = ""  # of a scalar: empty if plain, else its quote or block character
    size: int = 1  # in values, itself included
    depth: int = 0
    key_line: int = 0  # in a mapping, where its key is


def read_text(path: Path, shown: str) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"the file is over {MAX_FILE_BYTES:,} bytes", "move its data to a .npy file.", shown)
        return path.read_text(encoding="utf-8-sig")
    except OSError as problem:
        message = f"cannot read the file: {problem.strerror}"
        raise InputError(message, "check its path and permissions.", shown) from None
    except UnicodeDecodeError as problem:
        line = problem.object.count(b"\n", 0, problem.start) + 1
        raise InputError("the file is not UTF-8 text", "save it as UTF-8.", f"{shown}:{line}") from None


def read_documents(text: str, file: str) -> list[Tree]:
    """The documents that are not empty."""
    text = text.replace("\xa0", " ")  # text copied from a web page has no-break spaces
    text = _PROGRAM_BLOCK.sub(_with_margin_of_spaces, text)
    try:
        roots = _Builder(yaml.parse(text, _Loader), file).documents()
    except yaml.MarkedYAMLError as problem:
        raise _syntax_error(problem, text, file) from None
    except yaml.reader.ReaderError as problem:
        line = text.count("\n", 0, text.find(chr(problem.character))) + 1
        raise InputError("the file holds a control character", "remove it; save as UTF-8.", f"{file}:{line}") from None
    return [root for root in roots if root.content != ""]


def _with_margin_of_spaces(program: re.Match[str]) -> str:
    """YAML takes no tab for a block's margin, though an editor puts them in a program."""
    return program["head"] + textwrap.indent(textwrap.dedent(program["body"]), "  ")


def _syntax_error(problem: yaml.MarkedYAMLError, text: str, file: str) -> InputError:
    mark = problem.problem_mark
    if "expected ':'" in str(problem.problem):
        mark = problem.context_mark  # the line that lacks the colon, not the one where YAML noticed
    index = mark.line if mark else 0
    lines = text.split("\n")
    faulty_line = lines[index] if index < len(lines) else ""
    return InputError(f"this is not valid YAML: {problem.problem}", _syntax_fix(faulty_line), f"{file}:{index + 1}")


def _syntax_fix(line: str) -> str:
    for sign, fix in _SYNTAX_FIXES.items():
        if sign in line:
            return fix
    return _INDENTATION_FIX


class _Builder:
    """Builds from the parser's events, so that a limit is met before the values past it exist."""

    def __init__(self, events: Iterator[yaml.Event], file: str) -> None:
        self.events = events
        self.file = file
        self.anchors: dict[str, Tree] = {}
        self.values = 0

    def documents(self) -> list[Tree]:
        roots = []
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                roots.append(self._node(next(self.events), depth=0))
        return roots

    def _error(self, line: int, message: str, fix: str) -> InputError:
        return InputError(message, fix, f"{self.file}:{line}")

    def _node(self, event: yaml.Event, depth: int) -> Tree:
        assert event.start_mark
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, line, depth)
        assert isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        self._count(line, 1, depth)
        if event.tag:
            raise self._error(line, f"the tag `{event.tag}` has no meaning here", "remove it, or quote the value.")
        if isinstance(event, yaml.ScalarEvent):
            tree = Tree(event.value, line, style=event.style or "")
        else:
            tree = self._collection(event, line, depth)
        if event.anchor:
            self.anchors[event.anchor] = tree
        return tree

    def _alias(self, event: yaml.AliasEvent, line: int, depth: int) -> Tree:
        if event.anchor not in self.anchors:
            raise self._error(line, f"`*{event.anchor}` names no finished anchor", "define it above, or quote it.")
        known = self.anchors[event.anchor]
        self._count(line, known.size, depth + known.depth)
        return Tree(known.content, known.line, style=known.style, size=known.size, depth=known.depth)

    def _collection(self, start: yaml.CollectionStartEvent, line: int, depth: int) -> Tree:
        items = []
        for event in self.events:
            if isinstance(event, yaml.CollectionEndEvent):
                break
            items.append(self._node(event, depth + 1))
        return Tree(
            content=items if isinstance(start, yaml.SequenceStartEvent) else self._mapping(items),
            line=line,
            size=1 + sum(item.size for item in items),
            depth=1 + max((item.depth for item in items), default=0),
        )

    def _count(self, line: int, values: int, depth: int) -> None:
        self.values += values
        if depth > MAX_NESTING:
            raise self._error(line, f"values nest more than {MAX_NESTING} deep", "flatten them.")
        if self.values > MAX_VALUES:
            message = f"with its aliases the file has over {MAX_VALUES:,} values"
            raise self._error(line, message, "use `fill` or `file`.")

    def _mapping(self, items: list[Tree]) -> dict[str, Tree]:
        """The items are keys and values in turn."""
        own: dict[str, Tree] = {}
        merged: dict[str, Tree] = {}
        for key, value in zip(items[::2], items[1::2], strict=True):
            name = key.content
            if not isinstance(name, str):
                raise self._error(key.line, "YAML reads an unquoted `{{` as a mapping", _QUOTE_FIX)
            if name in own:
                message = f"`{name}` is given twice, here and on line {own[name].key_line}"
                raise self._error(key.line, message, "keep one of them, or put `---` between two cases.")
            if name == "<<":
                for base in self._bases(value, key.line):
                    merged = base | merged  # the first to give a key wins
            else:
                value.key_line = key.line
                own[name] = value
        return merged | own

    def _bases(self, value: Tree, line: int) -> Iterator[dict[str, Tree]]:
        """The mappings that `<<` names."""
        bases = value.content if isinstance(value.content, list) else [value]
        for base in bases:
            if not isinstance(base.content, dict):
                raise self._error(line, "`<<` merges mappings", "give it an alias of one.")
            yield base.content
