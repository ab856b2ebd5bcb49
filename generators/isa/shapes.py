"""How a kernel tries an instruction, by the class of its meaning: what goes before it, and what is kept after it."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from lanediff.generators.noise import random_words
from lanediff.reference.ptx.isa.meanings import WARP, Collective, Computation, Meaning, MemoryOperation
from lanediff.reference.ptx.syntax.nodes import width
from lanediff.reference.ptx.syntax.selectors import as_written
from lanediff.reference.races import Kind
from lanediff.reference.types import Array

from .kernel import WORKGROUP, KernelWriter, Operand, Output, Use
from .operands import draw, operands_for

CELL_BYTES = 16
FULL_MASK = 0xFFFFFFFF
SPLIT_MASK = 0x0F0F3C51  # it and its complement divide a warp


def has_shape(meaning: Meaning) -> bool:
    """The rest need a protocol, and so a case that is written by hand."""
    match meaning:
        case Collective():
            return bool(meaning.results)
        case MemoryOperation():
            return meaning.space != "param"
    return isinstance(meaning, Computation)


def operands_of(meaning: Meaning, lanes: int) -> list[Array]:
    """For a memory operation, the last is what its cell held before."""
    if isinstance(meaning, MemoryOperation):
        return draw((*meaning.sources, meaning.type), lanes)
    operands = operands_for(meaning, lanes)
    if isinstance(meaning, Collective):
        return _for_warps(meaning, operands)
    return operands


def _for_warps(meaning: Collective, operands: list[Array]) -> list[Array]:
    """Lanes that all differ would never agree in a vote or a match."""
    warp, lane = np.divmod(np.arange(len(operands[0])), WARP)
    distinct = np.array([WARP, 1, 3])[warp % 3]
    values = operands[0][warp * WARP + lane % distinct]
    masks = np.full(len(lane), FULL_MASK, np.uint64)
    if not meaning.shuffles:  # which could read a lane outside the mask
        halves = np.where(SPLIT_MASK >> lane & 1, SPLIT_MASK, FULL_MASK ^ SPLIT_MASK)
        masks = np.where(warp % 2, halves, FULL_MASK).astype(np.uint64)
    return [values, *operands[1:-1], masks]


def add_use(
    writer: KernelWriter, form: str, meaning: Meaning, operands: Sequence[Array], literals: Collection[int] = ()
) -> None:
    """`literals` are the positions of the operands that are written out, and so are the same in every lane."""
    given = [Operand(kind, bits) for kind, bits in zip(meaning.sources, operands, strict=False)]
    in_place = not isinstance(meaning, Computation) or meaning.takes_literals
    sources = [
        writer.literal(operand.kind, int(operand.bits[0]), in_place) if place in literals else writer.load(operand)
        for place, operand in enumerate(given)
    ]
    targets = [writer.register(kind) for kind in meaning.results]
    if isinstance(meaning, MemoryOperation):
        before = Operand(meaning.type, operands[-1])
        text, outputs = _access(writer, form, meaning, targets, sources, before)
        if meaning.kind is Kind.UPDATE:
            given.insert(0, before)
    elif "bf16" in form and 8 in map(width, (*meaning.sources, *meaning.results)):
        text, outputs = _convert_byte(writer, form, meaning, targets[0], sources[0])
    else:
        text, outputs = _compute(writer, form, meaning, targets, sources)
    writer.uses.append(Use(text, meaning, given, outputs))


def _compute(
    writer: KernelWriter, form: str, meaning: Meaning, targets: list[str], sources: list[str]
) -> tuple[str, list[Output]]:
    """The carry goes in and comes out through additions, or for a subtraction through subtractions."""
    subtracts = form.startswith("sub")
    writes_carry = isinstance(meaning, Computation) and meaning.writes_carry
    if isinstance(meaning, Computation) and meaning.reads_carry:
        setter = "sub.cc.u32 {}, {}, 1" if subtracts else "add.cc.u32 {}, {}, 0xffffffff"
        writer.emit(setter.format(writer.register("u32"), sources.pop()))
    text = as_written(form, ["|".join(targets[:-1] if writes_carry else targets), *sources])
    writer.emit(text)
    if writes_carry:
        writer.emit(f"subc.u32 {targets[-1]}, 1, 0" if subtracts else f"addc.u32 {targets[-1]}, 0, 0")
    return text, list(map(writer.keep, targets, meaning.results))


def _convert_byte(
    writer: KernelWriter, form: str, meaning: Meaning, target: str, source: str
) -> tuple[str, list[Output]]:
    """Beside a bf16, a byte cannot be in a wider register."""
    [kind] = meaning.results
    byte = writer.register("b8", exact=True)
    if kind == "bf16":
        writer.emit(f"cvt.u8.u16 {byte}, {source}")
        text = as_written(form, [target, byte])
        writer.emit(text)
    else:
        text = as_written(form, [byte, source])
        writer.emit(text)
        writer.emit(f"cvt.{kind[0]}16.{kind} {target}, {byte}")
    return text, [writer.keep(target, kind)]


def _access(
    writer: KernelWriter, form: str, meaning: MemoryOperation, targets: list[str], sources: list[str], before: Operand
) -> tuple[str, list[Output]]:
    """Each lane has a cell of its own. What a write leaves in it is kept too, with the bytes beside."""
    space = meaning.space or "global"
    if meaning.kind is Kind.READ and space in ("global", "const"):
        cell = _fixed_cell(writer, space, is_uniform=form.startswith("ldu"))
    else:
        cell = _fresh_cell(writer, space, before)
    address = cell
    if not meaning.space:
        address = writer.register("b64")
        writer.emit(f"cvta.global.u64 {address}, {cell}")
    if meaning.count > 1:
        vector = f"{{{', '.join(targets or sources)}}}"
        operands = [vector, f"[{address}]"] if targets else [f"[{address}]", vector]
    else:
        operands = [*targets, f"[{address}]", *sources]
    text = as_written(form, operands)
    writer.emit(text)
    outputs = list(map(writer.keep, targets, meaning.results))
    if meaning.kind is not Kind.READ:
        after = [writer.register("b64"), writer.register("b64")]
        writer.emit(f"ld.{space}.v2.b64 {{{', '.join(after)}}}, [{cell}]")
        outputs += [writer.keep(after[0], "b64")._replace(kind=meaning.type), writer.keep(after[1], "b64")]
    return text, outputs


def _background(writer: KernelWriter, seed: int) -> str:
    return writer.load(Operand("b64", random_words(seed, 0, writer.lanes)))


def _fixed_cell(writer: KernelWriter, space: str, is_uniform: bool) -> str:
    """One that the kernel never writes."""
    if space == "const":
        words = ", ".join(map(hex, random_words(0, 0, WORKGROUP * 2).tolist()))
        return _in_variable(writer, space, f".const .align 16 .b64 const_cells[{WORKGROUP * 2}] = {{{words}}};")
    _background(writer, 0)  # so that there are operands to read
    if is_uniform:
        return "first_operands"
    cell = writer.register("b64")
    writer.emit(f"and.b64 {cell}, operands, {-CELL_BYTES}")
    return cell


def _fresh_cell(writer: KernelWriter, space: str, before: Operand) -> str:
    if space == "global":
        writer.scratch_words = CELL_BYTES // writer.word.size
        cell = "scratch"
    elif space == "shared":
        cell = _in_variable(writer, space, f".shared .align 16 .b8 shared_cells[{WORKGROUP * CELL_BYTES}];")
    else:
        cell = "local_cell"
        writer.declare(f".local .align 16 .b8 {cell}[{CELL_BYTES}];")
    beside = random_words(2, 0, writer.lanes) << width(before.kind)
    filling = writer.load(Operand("b64", beside | before.bits))
    writer.emit(f"st.{space}.v2.b64 [{cell}], {{{filling}, {_background(writer, 1)}}}")
    return cell


def _in_variable(writer: KernelWriter, space: str, declaration: str) -> str:
    writer.declare(declaration)
    cell = writer.register("b64")
    writer.emit(f"mov.u64 {cell}, {space}_cells")
    writer.emit(f"mad.wide.u32 {cell}, thread, {CELL_BYTES}, {cell}")
    return cell
