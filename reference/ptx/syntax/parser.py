"""Reads PTX text: what lanediff emits, what NVRTC writes, and what people write by hand."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from lanediff.reference.errors import InputError

from .declarations import read_variables
from .nodes import Function, Group, Instruction, Location, Module, Name, Variable, names_in, rename, width
from .operands import NAME, read_operands
from .selectors import without_selectors
from .vectors import VectorRegisters, parts_of

MAX_NESTING = 64
MAX_INNER_REGISTERS = 4096  # in a `%r<9>` range that an inner block declares

CONSTANT_WRITE = "a write to constant memory was compiled as a trap:"  # in a comment, before a line and a file

_CONSTANT_WRITE = re.compile(rf"^// {CONSTANT_WRITE} (\d{{1,9}}) (.+)", re.M)
_COMMENT_OR_STRING = re.compile(r'(?P<string>"[^"\n]*")|//[^\n]*|/\*(?:.*?\*/|.*)', re.S)
_STATEMENT = re.compile(
    rf"""\s*+(?:(?P<brace>[{{}}]) | (?P<label>{NAME})\s*:(?!:)
    | (?P<line>\.(?:version|target|address_size|file|loc)\b[^\n]*)
    | (?P<section>\.section\b[^}}]*\}})
    | (?P<function>(?:\.(?:visible|extern|weak)\s+)*+\.(?:entry|func)\b[^{{;]*+[{{;])
    | (?P<other>[^;]*+);)""",
    re.X,
)
_HEADER = re.compile(
    rf"\.(?P<kind>entry|func)\s*+(?:\((?P<results>[^)]*)\))?\s*+(?P<name>{NAME})\s*+(?:\((?P<params>[^)]*)\))?"
)
_INSTRUCTION = re.compile(rf"(?:@\s*(?P<not>!?)\s*(?P<guard>{NAME})\s+)?(?P<form>[a-z][\w.:]*+)\s*(?P<rest>.*)", re.S)
_DIRECTIVE = re.compile(r"\.(maxntid|reqntid|reqnctapercluster|maxclusterrank|explicitcluster)\b([\d\s,]*)")
_IGNORED = (".pragma", ".callprototype", ".calltargets", ".alias")


def parse_ptx(text: str, file: str = "<ptx>") -> Module:
    reader = _Reader()
    try:
        reader.read(_COMMENT_OR_STRING.sub(_without_comment, text).rstrip())
    except (ValueError, IndexError, OverflowError, RecursionError) as problem:
        fix = "check that `ptxas` accepts this file."
        raise InputError(f"cannot read this PTX: {problem}", fix, f"{file}:{reader.line}") from None
    module = reader.module
    for line, path in _CONSTANT_WRITE.findall(text):
        number = max(module.files, default=0) + 1
        module.files[number] = path
        module.constant_writes.append(Location(number, int(line)))
    return module


def _without_comment(found: re.Match[str]) -> str:
    """Line numbers stay as they are."""
    return found["string"] or "\n" * found[0].count("\n") or " "


def _parameters(text: str | None) -> list[Variable]:
    parts = [part for part in (text or "").split(",") if part.strip()]
    return [variable for part in parts for variable in read_variables(part)]


class _InnerBlock(NamedTuple):
    start: int  # in the function's body
    names: dict[str, str]  # new names for what it declares


class _Reader:
    def __init__(self) -> None:
        self.module = Module()
        self.line = 1
        self._open_function: Function | None = None
        self._blocks: list[_InnerBlock] = []
        self._inner_names = 0
        self._vectors = VectorRegisters()
        self._last_label = ""
        self._branch_targets: dict[str, Group] = {}  # by their label
        self._locations: tuple[Location, ...] = ()
        self._locations_at: dict[tuple[int, ...], tuple[Location, ...]] = {}  # by file, line and column

    def read(self, text: str) -> None:
        handlers: dict[str, Callable[[str], None]] = {
            "brace": self._brace,
            "label": self._label,
            "line": self._line_directive,
            "section": lambda text: None,  # debug sections say nothing that `.loc` does not
            "function": self._function_header,
            "other": self._other,
        }
        position = 0
        counted_to = 0
        while position < len(text):
            found = _STATEMENT.match(text, position)
            if not found or not found.lastgroup:
                self.line += text.count("\n", counted_to, len(text) - len(text[position:].lstrip()))
                raise ValueError("a statement has no `;`")
            start = found.start(found.lastgroup)
            self.line += text.count("\n", counted_to, start)
            counted_to = start
            handlers[found.lastgroup](found[found.lastgroup].strip())
            position = found.end()
        if self._open_function:
            raise ValueError(f"`{self._open_function.name}` has no closing brace")

    @property
    def _function(self) -> Function:
        if not self._open_function:
            raise ValueError("this is outside any function")
        return self._open_function

    def _declare(self, name: str) -> str:
        """What an inner block declares gets a name of its own, since it may hide another."""
        if not self._blocks:
            return name
        self._inner_names += 1
        return self._blocks[-1].names.setdefault(name, f"{name}#{self._inner_names}#")

    def _brace(self, brace: str) -> None:
        function = self._function
        if brace == "{":
            if len(self._blocks) >= MAX_NESTING:
                raise ValueError(f"blocks nest more than {MAX_NESTING} deep")
            self._blocks.append(_InnerBlock(len(function.body), {}))
        elif self._blocks:
            start, names = self._blocks.pop()
            function.body[start:] = [rename(instruction, names) for instruction in function.body[start:]]
        else:
            self.module.functions[function.name] = function
            self._open_function = None

    def _label(self, name: str) -> None:
        self._last_label = name
        self._function.labels[self._declare(name)] = len(self._function.body)

    def _line_directive(self, text: str) -> None:
        directive, *words = text.replace(",", " ").split()
        match directive:
            case ".version":
                self.module.version = words[0]
            case ".target":
                self.module.target = words[0]
            case ".address_size" if words != ["64"]:
                raise ValueError("only 64-bit addresses are supported")
            case ".file":
                self.module.files[int(words[0])] = text.split('"')[1]
            case ".loc":
                self._locate(words)

    def _locate(self, words: list[str]) -> None:
        here = tuple(map(int, words[:3]))
        callers: tuple[Location, ...] = ()
        if "inlined_at" in words:
            call = tuple(map(int, words[-3:]))
            callers = self._locations_at.get(call, (Location(call[0], call[1]),))
        self._locations = (Location(here[0], here[1]), *callers[:MAX_NESTING])
        self._locations_at[here] = self._locations

    def _function_header(self, text: str) -> None:
        header = _HEADER.search(text)
        if not header or self._open_function:
            raise ValueError("this is not where or how a function is declared")
        if text.endswith(";"):
            return
        self._vectors = VectorRegisters()
        results = self._vectors.declare_all(_parameters(header["results"]))
        params = self._vectors.declare_all(_parameters(header["params"]))
        function = Function(header["name"], header["kind"] == "entry", params, results)
        function.registers = {x.name: width(x.type) for x in (*params, *results) if x.space == "reg"}
        for directive, numbers in _DIRECTIVE.findall(text):
            function.directives[directive] = tuple(map(int, numbers.replace(",", " ").split()))
        self._open_function = function
        self._locations = ()

    def _other(self, text: str) -> None:
        if not text or text.startswith(_IGNORED):
            return
        if text.startswith(".branchtargets"):
            self._branch_targets[self._last_label] = Group("(", read_operands(text.removeprefix(".branchtargets")))
        elif text[0] == ".":
            for variable in read_variables(text):
                self._declaration(variable)
        else:
            self._instruction(text)

    def _instruction(self, text: str) -> None:
        found = _INSTRUCTION.fullmatch(text)
        if not found:
            raise ValueError(f"`{text[:60]}` is not an instruction")
        guard = Name(found["guard"], bool(found["not"])) if found["guard"] else None
        form, rest = without_selectors(found["form"], found["rest"])
        operands = self._vectors.spelt_out(read_operands(rest))
        if self._branch_targets:
            operands = tuple(self._branch_targets.get("".join(names_in(x)), x) for x in operands)
        self._function.body.append(Instruction(form, operands, guard, self.line, text, self._locations))

    def _declaration(self, variable: Variable) -> None:
        if variable.space != "reg":
            variable.name = self._declare(variable.name)
            (self._open_function or self.module).variables[variable.name] = variable
            return
        names = [variable.name]
        parts, bits = parts_of(variable)
        if (self._blocks or parts > 1) and variable.name.endswith("<"):
            names = [f"{variable.name[:-1]}{number}" for number in range(min(variable.size, MAX_INNER_REGISTERS))]
        for name in names:
            for register in self._vectors.declare(name, parts):
                self._function.registers[self._declare(register)] = bits
