"""YAML as a tree that keeps each scalar's text and line, since YAML's own guesses (010, on, 1e-3) are wrong here."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from lanediff.reference.errors import InputError

MAX_FILE_BYTES = 4 << 20
MAX_NESTING = 32
MAX_VALUES = 2_000_000  # with aliases expanded

_PROGRAM_BLOCK = re.compile(r"^(program: *\|[-+]?[ \t]*(?:#.*)?\n)((?:[ \t].*\n?|\n)*+)", re.M)
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(slots=True)
class Tree:
    content: str | list[Tree] | dict[str, Tree]
    line: int
    style: str = ""  # of a scalar: empty if plain, else its quote or block character
    size: int = 1
    depth: int = 0
    key_line: int = 0  # in a mapping, where its key is


def read_text(path: Path, shown: str) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"the file is over {MAX_FILE_BYTES:,} bytes", "move its data to a .npy file.", shown)
        return path.read_text(encoding="utf-8-sig")
    except OSError as problem:
        raise InputError(
            f"cannot read the file: {problem.strerror}", "check its path and permissions.", shown
        ) from None
    except UnicodeDecodeError as problem:
        line = problem.object.count(b"\n", 0, problem.start) + 1
        raise InputError("the file is not UTF-8 text", "save it as UTF-8.", f"{shown}:{line}") from None


def read_documents(text: str, file: str) -> list[Tree]:
    """The documents that are not empty."""
    text = text.replace("\xa0", " ")  # text copied from a web page has no-break spaces
    # YAML takes no tab for a block's margin, though an editor puts them in a program.
    text = _PROGRAM_BLOCK.sub(lambda block: block[1] + textwrap.indent(textwrap.dedent(block[2]), "  "), text)
    builder = _Builder(yaml.parse(text, _Loader), file)
    try:
        roots = [
            builder.node(next(builder.events), 0) for x in builder.events if isinstance(x, yaml.DocumentStartEvent)
        ]
    except yaml.MarkedYAMLError as problem:
        mark = problem.context_mark if "expected ':'" in str(problem.problem) else problem.problem_mark
        line = mark.line + 1 if mark else 1
        shown = (text.split("\n")[line - 1 :] or [""])[0]
        fix = next(fix for sign, fix in _SYNTAX_FIXES.items() if sign in shown)
        raise InputError(f"this is not valid YAML: {problem.problem}", fix, f"{file}:{line}") from None
    except yaml.reader.ReaderError as problem:
        line = text.count("\n", 0, text.find(chr(problem.character))) + 1
        raise InputError("the file holds a control character", "remove it; save as UTF-8.", f"{file}:{line}") from None
    return [root for root in roots if root.content != ""]


_QUOTE = 'put quotes around a value that holds a template, as in `lanes: "{{ n }}"`.'
# By what the line holds.
_SYNTAX_FIXES = {
    "```": "remove the Markdown fence, here and at the end.",
    "{{": _QUOTE,
    "{%": _QUOTE,
    "[" * MAX_NESTING: f"nest values at most {MAX_NESTING} deep.",
    "": "check the indentation (spaces, not tabs), and quote a value that holds `:`, `#` or brackets.",
}


class _Builder:
    def __init__(self, events: Iterator[Any], file: str) -> None:
        self.events, self.file = events, file
        self.anchors: dict[str, Tree] = {}
        self.values = 0

    def error(self, line: int, message: str, fix: str) -> InputError:
        return InputError(message, fix, f"{self.file}:{line}")

    def node(self, event: Any, depth: int) -> Tree:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.error(line, f"`*{event.anchor}` names no finished anchor", "define it above, or quote it.")
            known = self.anchors[event.anchor]
            self._count(line, known.size, depth + known.depth)
            return Tree(known.content, known.line, known.style, known.size, known.depth)
        self._count(line, 1, depth)
        if event.tag:
            raise self.error(line, f"the tag `{event.tag}` has no meaning here", "remove it, or quote the value.")
        if isinstance(event, yaml.ScalarEvent):
            tree = Tree(event.value, line, event.style or "")
        else:
            items = []
            while not isinstance(inner := next(self.events), yaml.CollectionEndEvent):
                items.append(self.node(inner, depth + 1))
            content = items if isinstance(event, yaml.SequenceStartEvent) else self._mapping(items)
            tree = Tree(content, line, "", 1 + sum(x.size for x in items), 1 + max((x.depth for x in items), default=0))
        if event.anchor:
            self.anchors[event.anchor] = tree
        return tree

    def _count(self, line: int, values: int, depth: int) -> None:
        self.values += values
        if depth > MAX_NESTING:
            raise self.error(line, f"values nest more than {MAX_NESTING} deep", "flatten them.")
        if self.values > MAX_VALUES:
            raise self.error(line, f"with its aliases the file has over {MAX_VALUES:,} values", "use `fill` or `file`.")

    def _mapping(self, items: list[Tree]) -> dict[str, Tree]:
        own: dict[str, Tree] = {}
        merged: dict[str, Tree] = {}
        for key, value in zip(items[::2], items[1::2], strict=True):
            if not isinstance(key.content, str):
                raise self.error(key.line, "YAML reads an unquoted `{{` as a mapping", _QUOTE)
            if key.content in own:
                first = own[key.content].key_line
                fix = "keep one of them, or put `---` between two cases."
                raise self.error(key.line, f"`{key.content}` is given twice, here and on line {first}", fix)
            if key.content != "<<":
                own[key.content], value.key_line = value, key.line
                continue
            for base in value.content if isinstance(value.content, list) else [value]:
                if not isinstance(base.content, dict):
                    raise self.error(key.line, "`<<` merges mappings", "give it an alias of one.")
                merged = base.content | merged
        return merged | own
