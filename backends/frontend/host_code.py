"""Takes host code that does not compile out of a file. The compiler says where it is; this finds where it ends.

Nothing may change what a kernel means. So device code is never touched, and a type loses all of its members or none:
a kernel that needs what is gone fails to compile, and does not quietly get something else.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

# Text whose brackets and semicolons do not count.
_OPAQUE = re.compile(
    r"""
      //(?:\\\n|[^\n])*                             # a line comment
    | /\*.*?\*/                                     # a block comment
    | R"(\w*)\(.*?\)\1"                             # a raw string
    | "(?:\\.|[^"\\\n])*"                           # a string
    | '(?<![0-9a-fA-F]')(?:\\.|[^'\\\n])*'          # a character, and not the separator in a number
    | (?P<directive>^[ \t]*\#(?:\\\r?\n|[^\n])*)
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_PUNCTUATION = re.compile(r"[;(){}]|\b(?:public|private|protected)\s*:(?!:)")
_DEPTH_CHANGES = {"(": 1, "{": 1, ")": -1, "}": -1}
_OPEN_SCOPE = re.compile(r"\s*(?:(?:inline\s+)?namespace\b[^;{]*|extern\s*)")  # whose members stand on their own
_CONTINUATION = re.compile(r"\s*(?:[,;{.()]|catch\b)")  # after a `}` that does not end the declaration
_MACRO_CALL = re.compile(r"\s*[A-Z][A-Z0-9_]*\s*\(")
_BLANK_LINE = re.compile(r"[ \t\r]*\n[ \t\r]*\n(?!\s*[{;])")
_ATTRIBUTE = re.compile(r"\b(?:__attribute__|alignas|__align__)\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)")
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")
_TYPE_HEAD = re.compile(r"[^(=]*\b(?:struct|class|union|enum)\b[^(=]*")
_FUNCTION_HEAD = re.compile(r"(?![^(]*\b(?:typedef|using|static_assert)\b)(?:[^=]*\boperator\b|[^(=]*\((?!\s*\*))")
_DEVICE = re.compile(r"__(?:device|global|constant|managed)__|__attribute__\(\((?:device|global|constant|managed)\)\)")
_CONSTANT = re.compile(r"\bconst(?:expr|eval)\b")
_ENTERS_A_HEADER = re.compile(r'^# \d+ ".*" 1', re.M)  # in preprocessed text
_LONE_COLON = re.compile(r"(?<!:):(?!:)")  # before base classes or a constructor's initialisers


class Complaint(NamedTuple):
    line: int
    column: int
    is_syntax: bool = False  # the compiler may have lost its place, so that later complaints are of sound code
    is_only_for_host: bool = False  # NVRTC's complaint about a function or a variable that is otherwise sound


@dataclass(frozen=True)
class _Declaration:
    code: str  # of the whole file
    start: int
    body: int  # where its braces open, or `stop` if it has none
    stop: int

    @property
    def head(self) -> str:
        return self.code[self.start : self.body]

    @property
    def outline(self) -> str:
        """The head without attributes and template arguments, whose brackets and keywords would mislead."""
        head = _ATTRIBUTE.sub(" ", self.head)
        while _TEMPLATE_ARGUMENTS.search(head):
            head = _TEMPLATE_ARGUMENTS.sub(" ", head)
        return head

    @property
    def is_type(self) -> bool:
        return self.body < self.stop and bool(_TYPE_HEAD.fullmatch(self.outline))

    @property
    def is_function(self) -> bool:
        return bool(_FUNCTION_HEAD.match(self.outline))

    @property
    def definition(self) -> int:
        """Where that begins which can go and leave a declaration."""
        colon = _LONE_COLON.search(self.code, self.start, self.body)
        return colon.start() if colon else self.body


class _Edit(NamedTuple):
    start: int
    stop: int
    insertion: str = ""


def without_host_code(text: str, complaints: Iterable[Complaint]) -> str:
    """Blanks what each complaint is about, and keeps line numbers and directives."""
    code = _OPAQUE.sub(lambda found: _spaces(found[0]), text)
    line_starts = [0, *(found.end() for found in re.finditer("\n", text))]
    declarations = list(_declarations(code, 0, len(code)))
    edits: set[_Edit] = set()
    is_lost = False
    for complaint in complaints:
        if not 0 < complaint.line <= len(line_starts):
            continue
        position = line_starts[complaint.line - 1] + complaint.column
        declaration = _innermost(declarations, position)
        if declaration and not (is_lost and _could_serve_a_kernel(declaration)):
            edits.update(_edits(declaration, position, complaint))
        if declaration and complaint.is_syntax and not is_lost:
            edits.update(_later_bodies(text, declarations, declaration))
            is_lost = True
    return _edited(text, edits)


def _declarations(code: str, start: int, stop: int) -> Iterator[_Declaration]:
    depth = 0
    body = None
    for found in _PUNCTUATION.finditer(code, start, stop):
        mark = found[0]
        opens_scope = mark == "{" and depth == 0 and _OPEN_SCOPE.fullmatch(code, start, found.start())
        if depth == 0 and (opens_scope or mark in ")}" or mark.endswith(":")):
            start = found.end()
            continue
        if depth == 0 and mark == "{":
            body = found.start()
        depth += _DEPTH_CHANGES.get(mark, 0)
        if depth:
            continue
        declaration = _Declaration(code, start, found.end() if body is None else body, found.end())
        if _ends_here(declaration, mark):
            yield declaration
            start = found.end()
            body = None


def _ends_here(declaration: _Declaration, mark: str) -> bool:
    code = declaration.code
    if mark == "}":
        return not _CONTINUATION.match(code, declaration.stop) and not declaration.is_type
    if mark == ")":  # a macro from a missing header may stand alone, with no semicolon
        return bool(_BLANK_LINE.match(code, declaration.stop) and _MACRO_CALL.match(code, declaration.start))
    return mark == ";"


def _innermost(declarations: list[_Declaration], position: int) -> _Declaration | None:
    """A member, if it can go without changing what objects of its type hold."""
    index = bisect_right(declarations, position, key=lambda declaration: declaration.stop)
    if index == len(declarations) or position < declarations[index].start:
        return None
    outer = declarations[index]
    if not outer.is_type or position <= outer.body:
        return outer
    member = _innermost(list(_declarations(outer.code, outer.body + 1, outer.stop)), position)
    if not member:
        return outer
    is_static_variable = re.search(r"\bstatic\b", member.head) and not re.search(r"\bconst", member.head)
    return member if member.is_function or member.is_type or is_static_variable else outer


def _later_bodies(text: str, declarations: list[_Declaration], first: _Declaration) -> Iterator[_Edit]:
    """A compiler that has lost its place may say no more, and a compilation for each launcher would be slow."""
    if _could_serve_a_kernel(first) or _DEVICE.search(first.head):
        return
    next_header = _ENTERS_A_HEADER.search(text, first.stop)
    stop = next_header.start() if next_header else len(text)
    for later in declarations:
        if not first.stop <= later.start < later.body < later.stop <= stop or _could_serve_a_kernel(later):
            continue
        if not _DEVICE.search(later.head) and not re.search(r"\bauto\b", later.head):
            yield _Edit(later.definition, later.stop, ";")


def _could_serve_a_kernel(declaration: _Declaration) -> bool:
    return not declaration.is_function or bool(_CONSTANT.search(declaration.head))


def _edits(declaration: _Declaration, position: int, complaint: Complaint) -> Iterator[_Edit]:
    head = declaration.head
    if _DEVICE.search(head):
        return
    constant = _CONSTANT.search(head)
    if complaint.is_only_for_host and constant and declaration.is_function:
        after = declaration.start + constant.end()
        yield _Edit(after, after, " __host__ __device__")  # constants are worked out with it
    elif (declaration.is_type or declaration.is_function) and position >= declaration.definition:
        yield _Edit(declaration.definition, declaration.stop, ";")
    elif not _is_value_of_a_specialisation(declaration, position):
        yield _Edit(declaration.start, declaration.stop)


def _is_value_of_a_specialisation(declaration: _Declaration, position: int) -> bool:
    """Without it, the general template's value would be used."""
    before = declaration.code[declaration.start : position]
    return bool(re.search(r"\btemplate\b.*\bconst.*\w\s*<.*>\s*[={]", before, re.S)) and not declaration.is_function


def _edited(text: str, edits: set[_Edit]) -> str:
    pieces = []
    done = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, -edit.stop)):
        if edit.start >= done:
            pieces += [text[done : edit.start], edit.insertion, _blanked(text, edit.start, edit.stop)]
            done = edit.stop
    return "".join([*pieces, text[done:]])


def _blanked(text: str, start: int, stop: int) -> str:
    pieces = []
    done = start
    for found in _OPAQUE.finditer(text, start, stop):
        if found["directive"]:
            pieces += [_spaces(text[done : found.start()]), found[0]]
            done = found.end()
    return "".join([*pieces, _spaces(text[done:stop])])


def _spaces(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))
