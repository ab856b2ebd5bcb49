"""Reads PTX text: what lanediff emits, what NVRTC writes, and what people write by hand."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from lanediff.reference.errors import InputError

from .operands import NAME, read_operands, read_variables
from .syntax import Function, Group, Instruction, Location, Module, Name, Variable, names_in, rename, width

MAX_NESTING = 64
MAX_INNER_REGISTERS = 4096  # in a `%r<9>` range that an inner block declares
ARGUMENTS_FIX = "list `args` in parameter order, each with the type that the kernel declares."

_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*(?:.*?\*/|.*)', re.S)
_STATEMENT = re.compile(
    rf"""\s*+(?:(?P<brace>[{{}}]) | (?P<label>{NAME})\s*:(?!:)
    | (?P<line>\.(?:version|target|address_size|file|loc)\b[^\n]*)
    | (?P<section>\.section\b[^}}]*\}})
    | (?P<function>(?:\.(?:visible|extern|weak)\s+)*+\.(?:entry|func)\b[^{{;]*+[{{;])
    | (?P<other>[^;]*+);)""",
    re.X,
)
_HEADER = re.compile(rf"\.(entry|func)\s*+(?:\(([^)]*)\))?\s*+({NAME})\s*+(?:\(([^)]*)\))?")
_INSTRUCTION = re.compile(rf"(?:@\s*(!?\s*{NAME})\s+)?([a-z][\w.:]*+)\s*(.*)", re.S)
_LANE_LIMIT = re.compile(r"\.(?:maxntid|reqntid)([\d\s,]+)")
_IGNORED = (".pragma", ".callprototype", ".calltargets", ".alias")


def parse_ptx(text: str, file: str = "<ptx>") -> Module:
    reader = _Reader()
    text = _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n") or " ", text).rstrip()
    position, counted = 0, 0
    try:
        while position < len(text):
            found = _STATEMENT.match(text, position)
            start = found.start(found.lastgroup or 0) if found else len(text) - len(text[position:].lstrip())
            reader.line += text.count("\n", counted, start)
            counted = start
            if not found or not found.lastgroup:
                raise ValueError("a statement has no `;`")
            getattr(reader, found.lastgroup + "_statement")(found[found.lastgroup].strip())
            position = found.end()
        if reader.function:
            raise ValueError(f"`{reader.function.name}` has no closing brace")
    except (ValueError, IndexError, OverflowError, RecursionError) as problem:
        fix = "check that `ptxas` accepts this file."
        raise InputError(f"cannot read this PTX: {problem}", fix, f"{file}:{reader.line}") from None
    return reader.module


def check_arguments(params: Sequence[Variable], sizes: Sequence[int]) -> None:
    if (taken := [param.size for param in params]) != list(sizes):
        message = f"the kernel takes parameters of {taken} bytes, and was given {list(sizes)}"
        raise InputError(message, ARGUMENTS_FIX)


def _parameters(text: str) -> list[Variable]:
    return [variable for part in text.split(",") if part.strip() for variable in read_variables(part)]


class _Reader:
    def __init__(self) -> None:
        self.module, self.line = Module(), 1
        self.function: Function | None = None
        # Each open inner block: where it starts, and new names for what it declares.
        self.blocks: list[tuple[int, dict[str, str]]] = []
        self.inner_names, self.label = 0, ""
        self.branch_targets: dict[str, Group] = {}  # by their label
        self.locations: tuple[Location, ...] = ()
        self.inlined: dict[tuple[int, ...], tuple[Location, ...]] = {}

    def _inside(self) -> Function:
        if not self.function:
            raise ValueError("this is outside any function")
        return self.function

    def _declare(self, name: str) -> str:
        if not self.blocks:
            return name
        self.inner_names += 1
        return self.blocks[-1][1].setdefault(name, f"{name}#{self.inner_names}#")

    def brace_statement(self, brace: str) -> None:
        function = self._inside()
        if brace == "{":
            if len(self.blocks) >= MAX_NESTING:
                raise ValueError(f"blocks nest more than {MAX_NESTING} deep")
            self.blocks.append((len(function.body), {}))
        elif self.blocks:
            start, names = self.blocks.pop()
            function.body[start:] = [rename(instruction, names) for instruction in function.body[start:]]
        else:
            self.module.functions[function.name], self.function = function, None

    def label_statement(self, name: str) -> None:
        self.label = name
        self._inside().labels[self._declare(name)] = len(self._inside().body)

    def section_statement(self, text: str) -> None:
        """Debug sections say nothing that `.loc` does not."""

    def line_statement(self, text: str) -> None:
        directive, *words = text.replace(",", " ").split()
        if directive in (".version", ".target"):
            setattr(self.module, directive[1:], words[0])
        elif directive == ".address_size" and words != ["64"]:
            raise ValueError("only 64-bit addresses are supported")
        elif directive == ".file":
            self.module.files[int(words[0])] = text.split('"')[1]
        elif directive == ".loc":
            self._locate(words)

    def _locate(self, words: list[str]) -> None:
        here = tuple(map(int, words[:3]))
        outer: tuple[Location, ...] = ()
        if "inlined_at" in words:
            call = tuple(map(int, words[-3:]))
            outer = self.inlined.get(call, ((call[0], call[1]),))
        self.locations = self.inlined[here] = ((here[0], here[1]), *outer[:MAX_NESTING])

    def function_statement(self, text: str) -> None:
        header = _HEADER.search(text)
        if not header or self.function:
            raise ValueError("this is not where or how a function is declared")
        if text.endswith(";"):
            return
        results, params = (_parameters(part or "") for part in header.group(2, 4))
        self.function, self.locations = Function(header[3], header[1] == "entry", params, results), ()
        self.function.registers = {x.name: width(x.type) for x in (*params, *results) if x.space == "reg"}
        if limit := _LANE_LIMIT.search(text):
            self.function.max_lanes = math.prod(map(int, limit[1].replace(",", " ").split()))

    def other_statement(self, text: str) -> None:
        if not text or text.startswith(_IGNORED):
            return
        if text.startswith(".branchtargets"):
            self.branch_targets[self.label] = Group("(", read_operands(text.removeprefix(".branchtargets")))
        elif text[0] == ".":
            self._declaration(text)
        else:
            self._instruction(text)

    def _instruction(self, text: str) -> None:
        found = _INSTRUCTION.fullmatch(text)
        if not found:
            raise ValueError(f"`{text[:60]}` is not an instruction")
        guard = Name(found[1].lstrip("! \t"), found[1][0] == "!") if found[1] else None
        form, operands = found[2], read_operands(found[3])
        if form.startswith("brx"):
            operands = tuple(self.branch_targets.get("".join(names_in(x)), x) for x in operands)
        self._inside().body.append(Instruction(form, operands, guard, self.line, text, self.locations))

    def _declaration(self, text: str) -> None:
        for variable in read_variables(text):
            if variable.space != "reg":
                variable.name = self._declare(variable.name)
                (self.function or self.module).variables[variable.name] = variable
            elif self.blocks and variable.name.endswith("<"):
                for number in range(min(variable.size, MAX_INNER_REGISTERS)):
                    self._inside().registers[self._declare(f"{variable.name[:-1]}{number}")] = width(variable.type)
            else:
                self._inside().registers[self._declare(variable.name)] = width(variable.type)
