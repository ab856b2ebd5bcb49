"""Writes a program as PTX, with the buffers and parameters of its launch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from lanediff.generators.casefile.case import Answer, Case, Rule
from lanediff.generators.fuzz.spelling import DataWriter
from lanediff.generators.isa.kernel import FLOAT_LITERALS, HEADER
from lanediff.reference.launch.code import Param, RandomPtx, Role
from lanediff.reference.launch.plan import Buffer, single_launch
from lanediff.reference.ptx.isa.matrices import MatrixProduct
from lanediff.reference.ptx.isa.meanings import MemoryOperation
from lanediff.reference.ptx.isa.table import meaning_of
from lanediff.reference.ptx.syntax.selectors import as_written
from lanediff.reference.source import Source
from lanediff.reference.types import U32, U64, Array

from .evaluate import UNWRITTEN, Evaluation
from .forms import VECTOR_MOVES, shape_of
from .program import (
    CELL_BYTES,
    Block,
    Branch,
    Call,
    Input,
    Instruction,
    Keep,
    Loop,
    Operand,
    Origin,
    Program,
    parameters_of,
    registers_of,
    result_of,
    walk,
    width_of,
)

RESULTS = "out"
SCRATCH = "cells"
INPUT_BUFFERS = {Origin.LANE: "xs", Origin.UNIFORM: "uniform"}
TYPES = {1: "pred", 16: "b16", 32: "b32", 64: "b64"}
ORIGIN = "the instruction table"


def _braced(operands: Sequence[str]) -> str:
    return f"{{{', '.join(operands)}}}"


@cache
def _template(form: str, targets: int) -> str:
    """The text of an instruction, with a `%s` for each target, then for its address, and then for each source."""
    results = ["%s"] * targets
    sources = ["%s"] * len(shape_of(form).sources)
    if form in VECTOR_MOVES:
        sides = [_braced(side) if len(side) > 1 else side[0] for side in (results, sources)]
        return f"mov.{form.partition('.')[2]} {', '.join(sides)};"
    meaning = meaning_of(form)
    if isinstance(meaning, MatrixProduct):
        operands = [_braced(["%s"] * len(side.registers)) for side in (meaning.d, meaning.a, meaning.b, meaning.c)]
    elif not isinstance(meaning, MemoryOperation):
        operands = ["|".join(results), *sources]
    elif meaning.count == 1:
        operands = [*results, "[%s]", *sources]
    elif results:
        operands = [_braced(results), "[%s]"]
    else:
        operands = ["[%s]", _braced(sources)]
    return f"{as_written(form, operands)};"


def _spelled(operand: Operand, kind: str) -> str:
    if isinstance(operand, str):
        return operand
    if kind in FLOAT_LITERALS:
        return FLOAT_LITERALS[kind].format(operand)
    return str(operand) if operand < 100 else hex(operand)


def _declarations(registers: Sequence[str]) -> list[str]:
    by_width: dict[int, list[str]] = {}
    for register in registers:
        by_width.setdefault(width_of(register), []).append(register)
    return [f".reg .{TYPES[bits]} {', '.join(names)};" for bits, names in sorted(by_width.items())]


def _function(heading: str, lines: Sequence[str]) -> str:
    return "{}\n{{\n    {}\n    ret;\n}}\n".format(heading, "\n    ".join(lines))


class _Writer:
    """Each buffer has a row of words for each lane, but `uniform` has one row for all."""

    def __init__(self, program: Program) -> None:
        self.program = program
        ends = [x.source for x in walk(program.body) if isinstance(x, Keep)]
        ends += [x.target for x in program.body if isinstance(x, Input) and x.origin in INPUT_BUFFERS]
        self.word = U64 if 64 in map(width_of, ends) else U32
        self.columns: dict[str, list[Array]] = {}  # by buffer
        self.scalars: dict[str, np.generic] = {}
        self.keeps: list[Keep] = []
        self.addresses: dict[str, tuple[str, str]] = {}  # a register for each cell: its space, and that of the address
        self.functions: list[str] = []
        self.temporaries = dict.fromkeys(["group"] if program.groups > 1 else [])
        self.labels = 0
        self.lines = self._block(program.body)

    def _block(self, block: Block) -> list[str]:
        lines = []
        for statement in block:
            if isinstance(statement, Instruction):
                lines.append(self._instruction(statement))
            elif isinstance(statement, Input):
                lines += self._input(statement)
            elif isinstance(statement, Keep):
                lines += self._keep(statement)
            elif isinstance(statement, Branch):
                lines += self._branch(statement)
            elif isinstance(statement, Loop):
                start = self._label("again")
                lines += [f"{start}:", *self._indented(statement.body), f"@{statement.again} bra {start};"]
            else:
                lines.append(self._call(statement))
        return lines

    def _indented(self, block: Block) -> list[str]:
        return [f"    {line}" for line in self._block(block)]

    def _label(self, stem: str) -> str:
        self.labels += 1
        return f"{stem}{self.labels}"

    def _instruction(self, instruction: Instruction) -> str:
        form = instruction.form
        operands = list(instruction.targets)
        if instruction.cell:
            operands.append(f"{self._address(instruction)}+{instruction.offset}")
        operands += map(_spelled, instruction.sources, shape_of(form).sources)
        text = _template(form, len(instruction.targets)) % tuple(operands)
        return f"@{instruction.guard} {text}" if instruction.guard else text

    def _address(self, instruction: Instruction) -> str:
        meaning = meaning_of(instruction.form)
        assert isinstance(meaning, MemoryOperation)
        register = f"in_{instruction.cell}" if meaning.space else f"to_{instruction.cell}"
        self.addresses[register] = instruction.cell, meaning.space
        return register

    def _input(self, given: Input) -> list[str]:
        bits = width_of(given.target)
        if bits == 1:
            self.temporaries["flag"] = None
            return [self._load(given, "flag", 32), f"setp.ne.b32 {given.target}, flag, 0;"]
        return [self._load(given, given.target, bits)]

    def _load(self, given: Input, register: str, bits: int) -> str:
        if given.origin is Origin.PARAMETER:
            name = f"s{len(self.scalars)}"
            self.scalars[name] = given.bits.astype(np.uint64 if bits == 64 else np.uint32)[0]
            return f"ld.param.b{bits} {register}, [{name}];"
        buffer = INPUT_BUFFERS[given.origin]
        columns = self.columns.setdefault(buffer, [])
        columns.append(given.bits)
        return f"ld.global.b{bits} {register}, [{buffer}_at+{(len(columns) - 1) * self.word.size}];"

    def _keep(self, keep: Keep) -> list[str]:
        address = f"[{RESULTS}_at+{len(self.keeps) * self.word.size}]"
        self.keeps.append(keep)
        if width_of(keep.source) > 1:
            return [f"st.global.b{width_of(keep.source)} {address}, {keep.source};"]
        self.temporaries["flag"] = None
        return [f"selp.b32 flag, 1, 0, {keep.source};", f"st.global.b32 {address}, flag;"]

    def _branch(self, branch: Branch) -> list[str]:
        skip = self._label("skip")
        lines = [f"@!{branch.condition} bra {skip};", *self._indented(branch.then)]
        if not branch.otherwise:
            return [*lines, f"{skip}:"]
        done = self._label("done")
        return [*lines, f"    bra {done};", f"{skip}:", *self._indented(branch.otherwise), f"{done}:"]

    def _call(self, call: Call) -> str:
        name = f"{RandomPtx.name}_function{len(self.functions)}"
        result = result_of(call)
        parameters = parameters_of(call)
        declared = ", ".join(f".reg .{TYPES[width_of(register)]} {register}" for register in parameters)
        heading = f".func (.reg .{TYPES[width_of(result)]} {result}) {name}({declared})"
        own = [register for register in registers_of(call.body) if register != result]
        self.functions.append(_function(heading, _declarations(own) + self._block(call.body)))
        return f"call ({result}), {name}, ({', '.join(parameters)});"

    def buffers(self) -> dict[str, Buffer]:
        word = self.word
        buffers = {name: Buffer(word, _rows(columns, word.storage)) for name, columns in self.columns.items()}
        if self.keeps:
            unwritten = UNWRITTEN.astype(word.storage)
            buffers[RESULTS] = Buffer(word, np.full(len(self.keeps) * self.program.lanes, unwritten))
        if any(cell == "global" for cell, _ in self.addresses.values()):
            buffers[SCRATCH] = Buffer(word, np.zeros(self.program.lanes * CELL_BYTES // word.size, word.storage))
        return buffers

    def text(self, buffers: Mapping[str, Buffer]) -> str:
        params = [f".param .u64 {name}" for name in buffers]
        params += [f".param .b{8 * value.itemsize} {name}" for name, value in self.scalars.items()]
        pointers = [*(f"{name}_at" for name in buffers), *self.addresses]
        lines = _declarations(registers_of(self.program.body))
        lines += [f".reg .b32 {', '.join(['lane', *self.temporaries])};", f".reg .b64 {', '.join(pointers)};"]
        lines += self._prologue(buffers)
        entry = _function(f".visible .entry {RandomPtx.name}({', '.join(params)})", lines + self.lines)
        return "".join([HEADER, *self.functions, entry])

    def _prologue(self, buffers: Mapping[str, Buffer]) -> list[str]:
        program = self.program
        lines = ["mov.u32 lane, %tid.x;"]
        if program.groups > 1:
            lines += ["mov.u32 group, %ctaid.x;", f"mad.lo.u32 lane, group, {program.workgroup}, lane;"]
        for name, buffer in buffers.items():
            lines += [f"ld.param.u64 {name}_at, [{name}];", f"cvta.to.global.u64 {name}_at, {name}_at;"]
            if name != INPUT_BUFFERS[Origin.UNIFORM]:
                lines.append(f"mad.wide.u32 {name}_at, lane, {buffer.data.nbytes // program.lanes}, {name}_at;")
        sizes = {"shared": CELL_BYTES * program.lanes, "local": CELL_BYTES}
        for cell in sorted({cell for cell, _ in self.addresses.values()} & sizes.keys()):
            lines.append(f".{cell} .align {CELL_BYTES} .b8 {cell}_cells[{sizes[cell]}];")
        for register, (cell, space) in self.addresses.items():
            start = f"{SCRATCH}_at" if cell == "global" else f"{cell}_cells"
            lines.append(f"mov.u64 {register}, {start};")
            if cell == "shared":
                lines.append(f"mad.wide.u32 {register}, lane, {CELL_BYTES}, {register};")
            if not space:
                lines.append(f"cvta.{cell}.u64 {register}, {register};")
        return lines


def _rows(columns: Sequence[Array], storage: np.dtype[np.generic]) -> Array:
    return np.array(columns).T.astype(storage, order="C").ravel()


def case_of(program: Program, evaluation: Evaluation, case_id: str = "program", file: str = "program.ptx") -> Case:
    """The program must keep something."""
    writer = _Writer(program)
    buffers = writer.buffers()
    params = [Param(name, writer.word, Role.INOUT) for name in buffers]
    params += [Param(name, U64 if value.itemsize == 8 else U32, Role.SCALAR) for name, value in writer.scalars.items()]
    kernel = RandomPtx((program.workgroup, 1, 1), tuple(params), Source(writer.text(buffers), file))
    answers = [Answer(RESULTS, 0, _rows([evaluation.kept[id(x)] for x in writer.keeps], writer.word.storage), ORIGIN)]
    rules = {SCRATCH: Rule(ignored=True)} if SCRATCH in buffers else {}
    plan = single_launch(kernel, (program.groups, 1, 1), {**buffers, **writer.scalars})
    return Case(case_id, plan, None, tuple(answers), rules)


def case_files(case: Case, stem: str, comments: Sequence[str] = ()) -> dict[str, bytes]:
    """For a case from `case_of`. The first of the files is the case file."""
    writer = DataWriter(stem)
    [launch] = case.subject.launches
    kernel = launch.kernel
    lines = [f"# {' '.join(comment.split())}" for comment in comments]
    lines.append(f"cuda: {{file: {stem}.ptx, entry: {kernel.name}, workgroup: {kernel.group_size}}}")
    lines += [f"lanes: {kernel.group_size * launch.groups[0]}", "args:"]
    for param in kernel.params:
        value = launch.args[param.name]
        if isinstance(value, np.generic):
            data = writer.argument(param.name, param.type, value)
        else:
            data = writer.array(param.name, param.type, case.subject.buffers[param.name].data)
        settings = data.removeprefix("{").removesuffix("}") if data.startswith("{") else f"value: {data}"
        lines.append(f"  {param.name}: {{type: {param.type}, {settings}}}")
    [answer] = case.answers
    expected = writer.array(f"{RESULTS}.expected", case.subject.buffers[RESULTS].type, answer.data)
    lines += ["expect:", f"  {RESULTS}: {expected}"]
    if case.rules:
        lines.append(f"compare: {{{SCRATCH}: none}}")
    text = "\n".join(lines) + "\n"
    return {f"{stem}.yaml": text.encode(), f"{stem}.ptx": kernel.source.text.encode(), **writer.files}
