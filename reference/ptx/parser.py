"""Reads PTX text: what lanediff emits, what NVRTC writes, and what people write by hand."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Sequence
from functools import lru_cache

from ..language.errors import InputError
from .syntax import (
    Address,
    Function,
    Group,
    Immediate,
    Instruction,
    Location,
    Module,
    Name,
    Operand,
    Variable,
    renamed,
    width,
)

MAX_VARIABLE_BYTES = 1 << 30
MAX_NESTING = 64

_NAME = r"[A-Za-z_$%][\w$]*"
_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*(?:.*?\*/|.*)', re.S)
_STATEMENT = re.compile(
    rf"""\s*+(?:(?P<brace>[{{}}]) | (?P<label>{_NAME})\s*:(?!:)
    | (?P<line>\.(?:version|target|address_size|file|loc)\b[^\n]*)
    | (?P<section>\.section\b[^}}]*\}})
    | (?P<function>(?:\.(?:visible|extern|weak)\s+)*+\.(?:entry|func)\b[^{{;]*+[{{;])
    | (?P<other>[^;]*+);)""",
    re.X,
)
_HEADER = re.compile(rf"\.(entry|func)\s*+(?:\(([^)]*)\))?\s*+({_NAME})\s*+(?:\(([^)]*)\))?")
_INSTRUCTION = re.compile(rf"(?:@\s*(!?\s*{_NAME})\s+)?([a-z][\w.:]*+)\s*(.*)", re.S)
_ITEM = re.compile(r"(?:\{[^{}]*\}|\([^()]*\)|\[[^\]]*\]|[^,])++")
_TYPE = re.compile(r"\.(pred|[bsuf](?:8|16|32|64)|b128|bf16|b?f16x2)\b")
_DECLARED = re.compile(rf"({_NAME})\s*(?:<\s*(\d+)\s*>|((?:\[\s*\w*\s*\]\s*)*))\s*$")
_SPACE = re.compile(r"\.(reg|param|local|shared|global|const)\b")
_SYMBOL = re.compile(rf"(!?)\s*({_NAME}(?:\.[xyz])?)\s*(?:\+\s*(-?\w+)|(-\s*\w+))?")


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
    if [param.size for param in params] != list(sizes):
        message = (
            f"the kernel takes parameters of {[param.size for param in params]} bytes, and was given {list(sizes)}"
        )
        raise InputError(message, "list `args` in parameter order, each with the type that the kernel declares.")


class _Reader:
    def __init__(self) -> None:
        self.module, self.line = Module(), 1
        self.function: Function | None = None
        # Each open inner block: where it starts, and new names for what it declares.
        self.blocks: list[tuple[int, dict[str, str]]] = []
        self.inner_names = 0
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
            here, caller = tuple(map(int, words[:3])), ()
            outer: tuple[Location, ...] = caller
            if "inlined_at" in words:
                at = tuple(map(int, words[-3:]))
                outer = self.inlined.get(at, ((at[0], at[1]),))
            self.locations = self.inlined[here] = ((here[0], here[1]), *outer[:MAX_NESTING])

    def function_statement(self, text: str) -> None:
        header = _HEADER.search(text)
        if not header or self.function:
            raise ValueError("this is not where or how a function is declared")
        if text.endswith("{"):
            results, params = (
                [_variables(x)[0] for x in (part or "").split(",") if x.strip()] for part in header.group(2, 4)
            )
            self.function, self.locations = Function(header[3], header[1] == "entry", params, results), ()
            self.function.registers = {x.name: width(x.type) for x in (*params, *results) if x.space == "reg"}

    def other_statement(self, text: str) -> None:
        if not text or text.startswith((".pragma", ".callprototype", ".branchtargets", ".calltargets", ".alias")):
            return None
        if text[0] == ".":
            return self._declaration(text)
        found = _INSTRUCTION.fullmatch(text)
        if not found:
            raise ValueError(f"`{text[:60]}` is not an instruction")
        guard = Name(found[1].lstrip("! \t"), found[1][0] == "!") if found[1] else None
        operands = tuple(map(operand, _ITEM.findall(found[3])))
        return self._inside().body.append(Instruction(found[2], operands, guard, self.line, text, self.locations))

    def _declaration(self, text: str) -> None:
        for variable in _variables(text):
            if variable.space != "reg":
                variable.name = self._declare(variable.name)
                (self.function or self.module).variables[variable.name] = variable
            elif self.blocks and variable.name.endswith("<"):
                for number in range(min(variable.size, 4096)):
                    self._inside().registers[self._declare(f"{variable.name[:-1]}{number}")] = width(variable.type)
            else:
                self._inside().registers[self._declare(variable.name)] = width(variable.type)


def rename(instruction: Instruction, names: dict[str, str]) -> Instruction:
    guard = instruction.guard
    guard = guard and guard._replace(name=names.get(guard.name, guard.name))
    return instruction._replace(operands=tuple(renamed(x, names) for x in instruction.operands), guard=guard)


def _variables(text: str) -> list[Variable]:
    """A range of registers such as `%r<9>` comes back as `%r<`, with its count for a size."""
    head, equals, values = text.partition("=")
    space, kind, vector = _SPACE.search(head), _TYPE.search(head), re.search(r"\.v([248])\b", head)
    if not space or not kind or (vector and space[1] == "reg"):
        raise ValueError(f"`{text.strip()[:60]}` is not a declaration that lanediff reads")
    initial = None
    if equals:
        items = re.sub(r"generic\(([^()]*)\)", r"\1", values).replace("{", "").replace("}", "")
        initial = [operand(item) for item in items.split(",") if item.strip()]
    variables = []
    for part in re.sub(r"\.align\s+\d+|\.\w+", "", head[kind.end() :]).split(","):
        declared = _DECLARED.fullmatch(part.strip())
        if not declared:
            raise ValueError(f"`{part.strip()[:60]}` is not a name")
        extents = [_integer(x) if x else len(initial or ()) for x in re.findall(r"\[\s*(\w*)\s*\]", declared[3] or "")]
        size = int(declared[2] or math.prod(extents) * int(vector[1] if vector else 1) * (width(kind[1]) // 8))
        if size > MAX_VARIABLE_BYTES:
            raise ValueError(f"`{declared[1]}` is larger than {MAX_VARIABLE_BYTES:,} bytes")
        variables.append(Variable(declared[1] + "<" * bool(declared[2]), space[1], kind[1], size, initial))
    return variables


def _integer(text: str) -> int:
    text = text.replace(" ", "").rstrip("U")
    return int(text, 8 if re.fullmatch(r"[-+]?0\d+", text) else 0)


@lru_cache(maxsize=1 << 14)
def operand(text: str) -> Operand:
    text = text.strip()
    if text[0] in "{(" and text[-1] in "})":
        return Group(text[0], tuple(operand(item) for item in _ITEM.findall(text[1:-1]) if item.strip()))
    if text[0] == "[" and text[-1] == "]":
        if "," in text:
            return Group("[", tuple(map(operand, _ITEM.findall(text[1:-1]))))
        inner = operand(text[1:-1])
        if isinstance(inner, Name | Immediate):
            return Address(inner.name, inner.offset) if isinstance(inner, Name) else Address("", inner.value)
    if "|" in text:
        return Group("|", tuple(map(operand, text.split("|"))))
    if symbol := _SYMBOL.fullmatch(text):
        return Name(symbol[2], bool(symbol[1]), _integer(symbol[3] or symbol[4] or "0"))
    if exact := re.fullmatch(r"(-?)0(?:[fF]([\da-fA-F]{8})|[dD]([\da-fA-F]{16}))", text):
        bits = 32 if exact[2] else 64
        return Immediate(int(exact[2] or exact[3], 16) ^ bool(exact[1]) << bits - 1, bits)
    if re.fullmatch(r"[-+]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d+)?", text):
        return Immediate(int.from_bytes(struct.pack("<d", float(text)), "little"), 64)
    try:
        return Immediate(_integer(text))
    except ValueError:
        raise ValueError(f"`{text[:60]}` is not an operand") from None
