"""A kernel and its data for each matrix instruction. Every register and every stored element is kept."""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from lanediff.reference.launch.code import OwnKernel, Param, Role
from lanediff.reference.launch.plan import Buffer, Plan, single_launch
from lanediff.reference.ptx.isa.forms import is_float
from lanediff.reference.ptx.isa.fragments import Fragment
from lanediff.reference.ptx.isa.matrices import TILE, MatrixProduct, TileTransfer, WarpgroupProduct
from lanediff.reference.ptx.isa.meanings import WARP, WARPGROUP
from lanediff.reference.ptx.isa.table import meaning_of
from lanediff.reference.ptx.syntax.nodes import width
from lanediff.reference.source import Source
from lanediff.reference.types import U32, Array

from . import MATRIX_TARGET
from .matrix_values import draw

FP8_PAIRS = [f"{a}.{b}" for a in ("e4m3", "e5m2") for b in ("e4m3", "e5m2")]
BYTE_PAIRS = [f"{a}.{b}" for a in ("s8", "u8") for b in ("s8", "u8")]
SWIZZLE_NUMBERS = {0: 0, 128: 1, 64: 2, 32: 3}
FRAME = """.version 8.7
.target {target}
.address_size 64
.extern .shared .align 1024 .b8 tile[];
.visible .entry matrices(.param .u64 operands_param, .param .u64 results_param)
{{
    .reg .pred p;
    .reg .b32 lane, team, place, shared, %b32_<{registers}>;
    .reg .b64 operands, results, mine, kept, %b64_<{registers}>;
    mov.u32 lane, %tid.x;
    mov.u32 team, %ctaid.x;
    mov.u32 shared, tile;
    ld.param.u64 operands, [operands_param];
    ld.param.u64 results, [results_param];
    mad.wide.u32 operands, team, {operand_bytes}, operands;
    mad.wide.u32 results, team, {result_bytes}, results;
    {body}
    ret;
}}
"""


class Trial(NamedTuple):
    form: str
    swizzle: int = 0
    options: tuple[str, ...] = ()  # of `wgmma`: held, transposed, negated or fresh

    @property
    def name(self) -> str:
        words = [self.form.replace(".sync.aligned", ""), *self.options]
        return "-".join([*words, f"swizzle{self.swizzle}"] if self.swizzle else words)


def _forms(start: str, *slots: Sequence[str]) -> Iterator[Trial]:
    for words in itertools.product(*slots):
        yield Trial(".".join(filter(None, (start, *words))))


def _warp_trials() -> Iterator[Trial]:
    mma = "mma.sync.aligned"
    ways = ["row.col"]
    yield from _forms(mma, ["m16n8k8", "m16n8k16"], ways, ["f32.f16.f16.f32", "f16.f16.f16.f16", "f32.bf16.bf16.f32"])
    yield from _forms(mma, ["m16n8k4", "m16n8k8"], ways, ["f32.tf32.tf32.f32"])
    yield from _forms(mma, ["m16n8k16", "m16n8k32"], ways, [f"{x}.{y}.{x}" for x in ("f32", "f16") for y in FP8_PAIRS])
    yield from _forms(mma, ["m8n8k16", "m16n8k16", "m16n8k32"], ways, ["", "satfinite"], ["s32"], BYTE_PAIRS, ["s32"])
    yield from _forms(mma, ["m8n8k4", "m16n8k4", "m16n8k8", "m16n8k16"], ways, ["f64.f64.f64.f64"])
    yield from _forms(mma, ["m8n8k4"], ways, ["f64.f64.f64.f64"], ["rn", "rz", "rm", "rp"])
    wmma = "wmma.mma.sync.aligned"
    ways = ["row.col", "col.row"]
    types = [
        "f32.f32",
        "f16.f16",
        "f32.f16",
        "f16.f32",
        "f32.bf16.bf16.f32",
        "s32.s8.s8.s32",
        "s32.u8.u8.s32.satfinite",
    ]
    yield from _forms(wmma, ways, ["m16n16k16", "m32n8k16", "m8n32k16"], types)
    yield from _forms(wmma, ways, ["m16n16k8.f32.tf32.tf32.f32", "m8n8k4.f64.f64.f64.f64"])
    for opcode in ("ldmatrix", "stmatrix"):
        yield from _forms(f"{opcode}.sync.aligned.m8n8", ["x1", "x2", "x4"], ["", "trans"], ["shared.b16"])
    yield Trial("movmatrix.sync.aligned.m8n8.trans.b16")


def _warpgroup_trials() -> Iterator[Trial]:
    depths = {"f32.f16.f16": 16, "f16.f16.f16": 16, "f32.bf16.bf16": 16, "f32.tf32.tf32": 8}
    depths |= {f"{kind}.{pair}": 32 for kind in ("f32", "f16") for pair in FP8_PAIRS}
    depths |= {f"{kind}.{pair}": 32 for kind in ("s32", "satfinite.s32") for pair in BYTE_PAIRS}
    for types, depth in depths.items():
        form = f"wgmma.mma_async.sync.aligned.m64n64k{depth}.{types}"
        yield Trial(form, 128)
        yield Trial(form, 0, ("held",) if "s32" in types else ("held", "negated"))
    for swizzle, options in itertools.product(SWIZZLE_NUMBERS, [("fresh",), ("transposed",)]):
        yield Trial("wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16", swizzle, options)
    for columns in (8, 24, 256):
        yield Trial(f"wgmma.mma_async.sync.aligned.m64n{columns}k16.f32.bf16.bf16", 64, ("negated",))


@cache
def matrix_trials() -> dict[str, Trial]:
    return {trial.name: trial for trial in (*_warp_trials(), *_warpgroup_trials())}


class _Writer:
    """A team is a workgroup: one warp, or one warpgroup. Each has a stretch of both buffers."""

    def __init__(self, trial: Trial, teams: int, seed: int) -> None:
        self.lanes = max(meaning_of(trial.form).together, WARP)
        self.teams = teams
        self.random = np.random.default_rng((zlib.crc32(trial.name.encode()), seed))
        self.shared_bytes = 0
        self.body: list[str] = []
        self.operands: list[Array] = []  # with a row of bytes for each team
        self.result_bytes = 0
        self.registers = 0

    def emit(self, *lines: str) -> None:
        self.body += [f"{line};" for line in lines]

    def fresh(self, kinds: Sequence[str]) -> list[str]:
        self.registers += len(kinds)
        return [f"%{kind}_{self.registers - 1 - number}" for number, kind in enumerate(kinds)]

    def add_operands(self, kind: str, count: int, addend_for: str = "") -> int:
        """Gives their offset."""
        offset = sum(operands.shape[1] for operands in self.operands)
        self.operands.append(draw(self.random, kind, self.teams, count, addend_for).view(np.uint8))
        return offset

    def reserve_results(self, size: int) -> int:
        self.result_bytes += size
        return self.result_bytes - size

    def load(self, fragment: Fragment, addend_for: str = "") -> list[str]:
        registers = self.fresh(fragment.registers)
        for register, kind in zip(registers, fragment.registers, strict=True):
            offset = self.add_operands(fragment.kind, self.lanes * fragment.packing, addend_for)
            self.emit(
                f"mad.wide.u32 mine, lane, {width(kind) // 8}, operands", f"ld.{kind} {register}, [mine+{offset}]"
            )
        return registers

    def keep(self, registers: Sequence[str]) -> None:
        for register in registers:
            kind = register[1:4]
            offset = self.reserve_results(self.lanes * width(kind) // 8)
            self.emit(f"mad.wide.u32 kept, lane, {width(kind) // 8}, results", f"st.{kind} [kept+{offset}], {register}")

    def fill_shared(self, kind: str, size: int) -> int:
        """Gives the offset there."""
        offset = self.add_operands(kind, 8 * size // width(kind))
        words = _braced(self.fresh(["b32"] * 4))
        self.emit("mad.wide.u32 mine, lane, 16, operands", "mad.lo.u32 place, lane, 16, shared")
        for part in range(0, size, 16 * self.lanes):
            self.emit(f"ld.v4.b32 {words}, [mine+{offset + part}]")
            self.emit(f"st.shared.v4.b32 [place+{self.shared_bytes + part}], {words}")
        self.emit("fence.proxy.async", "bar.sync 0")
        self.shared_bytes += size
        return self.shared_bytes - size

    def plan(self, name: str) -> Plan:
        operands = np.hstack(self.operands)
        text = FRAME.format(
            target=MATRIX_TARGET,
            registers=self.registers,
            operand_bytes=operands.shape[1],
            result_bytes=self.result_bytes,
            body="\n    ".join(self.body),
        )
        params = (Param("operands", U32, Role.IN), Param("results", U32, Role.INOUT))
        source = Source(text, f"{name}.ptx")
        kernel = OwnKernel("matrices", (self.lanes, 1, 1), params, source, source.file, shared_bytes=self.shared_bytes)
        buffers = {
            "operands": Buffer(U32, operands.ravel().view(np.uint32)),
            "results": Buffer.unwritten(U32, self.teams * self.result_bytes // 4),
        }
        return single_launch(kernel, (self.teams, 1, 1), buffers)


def _braced(registers: Sequence[str]) -> str:
    return f"{{{', '.join(registers)}}}"


def _mma(writer: _Writer, form: str, meaning: MatrixProduct) -> None:
    sources = [writer.load(meaning.a), writer.load(meaning.b), writer.load(meaning.c, meaning.a.kind)]
    d = writer.fresh(meaning.d.registers)
    writer.emit(f"{form} {', '.join(map(_braced, [d, *sources]))}")
    writer.keep(d)


def _wmma(writer: _Writer, form: str, meaning: MatrixProduct) -> None:
    """Through memory, since the ISA does not say which register has which element."""
    a_way, b_way, shape = form.split(".")[4:7]
    sources = []
    for letter, way, fragment in (("a", a_way, meaning.a), ("b", b_way, meaning.b), ("c", a_way, meaning.c)):
        addend_for = meaning.a.kind if letter == "c" else ""
        offset = writer.add_operands(fragment.kind, fragment.shape[0] * fragment.shape[1], addend_for)
        sources.append(writer.fresh(fragment.registers))
        writer.emit(
            f"wmma.load.{letter}.sync.aligned.{way}.{shape}.{fragment.kind} {_braced(sources[-1])}, [operands+{offset}]"
        )
        writer.keep(sources[-1])
    d = writer.fresh(meaning.d.registers)
    writer.emit(f"{form} {', '.join(map(_braced, [d, *sources]))}")
    writer.keep(d)
    offset = writer.reserve_results(meaning.d.shape[0] * meaning.d.shape[1] * width(meaning.d.kind) // 8)
    writer.emit(f"wmma.store.d.sync.aligned.{b_way}.{shape}.{meaning.d.kind} [results+{offset}], {_braced(d)}")


def _tiles(writer: _Writer, form: str, meaning: TileTransfer) -> None:
    writer.fill_shared("b16", 16 * WARP)
    registers = writer.load(meaning.tiles)
    writer.emit("mul.lo.u32 place, lane, 13", "and.b32 place, place, 31", "mad.lo.u32 place, place, 16, shared")
    if meaning.results:
        writer.emit(f"{form} {_braced(registers)}, [place]")
    else:
        writer.emit(f"{form} [place], {_braced(registers)}", "bar.sync 0", "mad.lo.u32 place, lane, 16, shared")
        registers = writer.fresh(["b32"] * 4)
        writer.emit(f"ld.shared.v4.b32 {_braced(registers)}, [place]")
    writer.keep(registers)


def _descriptor(writer: _Writer, trial: Trial, kind: str, rows: int) -> str:
    span = trial.swizzle or 16
    start = writer.fill_shared(kind, max(rows, 64) // 16 * 16 * WARPGROUP)
    leading, stride = (128, 256) if not trial.swizzle else (16 * span, 8 * span)
    if "transposed" not in trial.options and span > 32:
        start += 32  # a step along the row, inside the swizzle's span
    fields = SWIZZLE_NUMBERS[trial.swizzle] << 62 | stride >> 4 << 32 | leading >> 4 << 16
    [register] = writer.fresh(["b64"])
    writer.emit(f"add.u32 place, shared, {start}", "bfe.u32 place, place, 4, 14", f"cvt.u64.u32 {register}, place")
    writer.emit(f"or.b64 {register}, {register}, {fields:#x}")
    return register


def _wgmma(writer: _Writer, trial: Trial, meaning: WarpgroupProduct) -> None:
    is_held = "held" in trial.options
    a = _braced(writer.load(meaning.a)) if is_held else _descriptor(writer, trial, meaning.a.kind, 64)
    b = _descriptor(writer, trial, meaning.b_kind, meaning.d.shape[1])
    d = writer.load(meaning.d, meaning.a.kind)
    settings = []
    if is_float(meaning.a.kind):
        settings += [-1, 1 if is_held else -1] if "negated" in trial.options else [1, 1]
    if width(meaning.a.kind) == 16:
        transposed = int("transposed" in trial.options)
        settings += [transposed] if is_held else [transposed, transposed]  # for each matrix in shared memory
    writer.emit(
        f"setp.{'gt' if 'fresh' in trial.options else 'le'}.u32 p, lane, {WARPGROUP}", "wgmma.fence.sync.aligned"
    )
    writer.emit(f"{trial.form} {', '.join([_braced(d), a, b, 'p', *map(str, settings)])}")
    writer.emit("wgmma.commit_group.sync.aligned", "wgmma.wait_group.sync.aligned 0")
    writer.keep(d)


def matrix_plan(trial: Trial, teams: int, seed: int = 0) -> Plan:
    writer = _Writer(trial, teams, seed)
    match meaning_of(trial.form):
        case MatrixProduct() as product if trial.form.startswith("wmma"):
            _wmma(writer, trial.form, product)
        case MatrixProduct() as product:
            _mma(writer, trial.form, product)
        case TileTransfer() as transfer:
            _tiles(writer, trial.form, transfer)
        case WarpgroupProduct() as product:
            _wgmma(writer, trial, product)
        case _:
            [register] = writer.load(TILE)
            writer.emit(f"{trial.form} {register}, {register}")
            writer.keep([register])
    return writer.plan(trial.name)
