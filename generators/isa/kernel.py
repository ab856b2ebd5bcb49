"""Writes a PTX kernel that runs many instructions on a table of operands, and keeps every result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lanediff.reference.launch.code import OwnKernel, Param, Role
from lanediff.reference.launch.plan import Buffer, Plan, single_launch
from lanediff.reference.ptx.isa.forms import is_float
from lanediff.reference.ptx.isa.halves import is_pair
from lanediff.reference.ptx.isa.meanings import Meaning
from lanediff.reference.ptx.syntax.nodes import width
from lanediff.reference.source import Source
from lanediff.reference.types import U32, U64, Array

from . import TARGET

HEADER = f".version 8.4\n.target {TARGET}\n.address_size 64\n"
WORKGROUP = 128
RESULTS = "results"
UNWRITTEN = 0xA5A5A5A5_A5A5A5A5
REGISTER_TYPES = {1: "pred", 8: "b8", 16: "b16", 32: "b32", 64: "b64"}  # by width
REGISTER_PREFIXES = {1: "%p", 8: "%y", 16: "%h", 32: "%r", 64: "%l"}
FLOAT_LITERALS = {"f32": "0f{:08X}", "f64": "0d{:016X}"}
FRAME = """{header}
.visible .entry forms({params})
{{
    .reg .b32 lane, thread;
    .reg .b64 {pointers}, first_operands;
    {declarations}
    mov.u32 thread, %tid.x;
    mov.u32 lane, %ctaid.x;
    mad.lo.u32 lane, lane, {workgroup}, thread;
    {body}
    ret;
}}
"""


class Operand(NamedTuple):
    kind: str
    bits: Array  # for each lane


class Output(NamedTuple):
    kind: str
    row: int  # of the results, which have a word in each for every lane


@dataclass(frozen=True)
class Use:
    """One instruction of the kernel that is under test."""

    text: str
    meaning: Meaning
    operands: Sequence[Operand]
    outputs: Sequence[Output]


def register_bits(kind: str) -> int:
    """A byte is held in a register of 16 bits."""
    return 16 if width(kind) == 8 else width(kind)


def has_literals(kind: str) -> bool:
    return kind in FLOAT_LITERALS or not (is_float(kind) or is_pair(kind) or kind == "pred")


class KernelWriter:
    def __init__(self, lanes: int, word_bits: int) -> None:
        """Every operand and result takes a word of 32 or 64 bits."""
        self.lanes = lanes
        self.word = U64 if word_bits > 32 else U32
        self.uses: list[Use] = []
        self.scratch_words = 0  # for each lane
        self._variables: dict[str, None] = {}
        self._body: list[str] = []
        self._registers: Counter[int] = Counter()
        self._columns: list[Array] = []
        self._loaded: dict[tuple[int, bytes], str] = {}
        self._rows = 0

    def emit(self, text: str) -> None:
        self._body.append(f"{text};")

    def declare(self, variable: str) -> None:
        self._variables[variable] = None

    def register(self, kind: str, exact: bool = False) -> str:
        bits = width(kind) if exact else register_bits(kind)
        self._registers[bits] += 1
        return f"{REGISTER_PREFIXES[bits]}{self._registers[bits]}"

    def load(self, operand: Operand) -> str:
        """A register that holds it. Operands that are alike share one."""
        bits = register_bits(operand.kind)
        if width(operand.kind) == 8:
            operand = Operand("b16", operand.bits | UNWRITTEN & 0xFF00)  # which the instruction must ignore
        key = bits, operand.bits.tobytes()
        if key in self._loaded:
            return self._loaded[key]
        register = self.register(operand.kind)
        if operand.kind == "pred":
            self.emit(f"setp.ne.b32 {register}, {self.load(Operand('b32', operand.bits))}, 0")
        else:
            self.emit(f"ld.global.b{bits} {register}, [operands+{self._offset(len(self._columns))}]")
            self._columns.append(operand.bits)
        self._loaded[key] = register
        return register

    def literal(self, kind: str, bits: int, in_place: bool) -> str:
        """Where PTX has no literal, a register that is set to one."""
        if in_place and has_literals(kind):
            return FLOAT_LITERALS.get(kind, "{:#x}").format(bits)
        register = self.register(kind)
        self.emit(f"mov.{REGISTER_TYPES[register_bits(kind)]} {register}, {bits:#x}")
        return register

    def keep(self, register: str, kind: str) -> Output:
        if kind == "pred":
            number = self.register("b32")
            self.emit(f"selp.b32 {number}, 1, 0, {register}")
            return self.keep(number, "b32")._replace(kind=kind)
        self.emit(f"st.global.b{register_bits(kind)} [{RESULTS}+{self._offset(self._rows)}], {register}")
        self._rows += 1
        return Output(kind, self._rows - 1)

    def _offset(self, row: int) -> int:
        return row * self.lanes * self.word.size

    def plan(self, name: str) -> Plan:
        storage = self.word.storage
        unwritten = UNWRITTEN & self.word.mask
        buffers = {
            "operands": Buffer(self.word, np.array(self._columns or [np.zeros(1)], storage).ravel()),
            RESULTS: Buffer(self.word, np.full(self._rows * self.lanes, unwritten, storage)),
        }
        strides = dict.fromkeys(buffers, self.word.size)
        if self.scratch_words:
            buffers["scratch"] = Buffer(self.word, np.zeros(self.scratch_words * self.lanes, storage))
            self.emit("st.global.v2.b64 [scratch], {0, 0}")  # it could hold any NaN
            strides["scratch"] = self.scratch_words * self.word.size
        params = [Param(buffer, self.word, Role.IN if buffer == "operands" else Role.INOUT) for buffer in buffers]
        file = f"{name}.ptx"
        kernel = OwnKernel("forms", (WORKGROUP, 1, 1), tuple(params), Source(self._text(strides), file), file)
        return single_launch(kernel, (self.lanes // WORKGROUP, 1, 1), buffers)

    def _text(self, strides: dict[str, int]) -> str:
        """Each pointer is moved to the lane's own place in its buffer."""
        prologue = []
        for pointer, stride in strides.items():
            prologue += [
                f"ld.param.u64 {pointer}, [{pointer}_param];",
                f"cvta.to.global.u64 {pointer}, {pointer};",
                f"mad.wide.u32 {pointer}, lane, {stride}, {pointer};",
            ]
        prologue.insert(2, "mov.b64 first_operands, operands;")
        registers = [
            f".reg .{REGISTER_TYPES[bits]} {REGISTER_PREFIXES[bits]}<{count + 1}>;"
            for bits, count in self._registers.items()
        ]
        return FRAME.format(
            header=HEADER,
            params=", ".join(f".param .u64 {pointer}_param" for pointer in strides),
            pointers=", ".join(strides),
            declarations="\n    ".join([*registers, *self._variables]),
            workgroup=WORKGROUP,
            body="\n    ".join(prologue + self._body),
        )
