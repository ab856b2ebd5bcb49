"""Runs the matrix instructions. Their frames always hold whole warps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from lanediff.reference.ptx.isa.forms import Unknown, is_float
from lanediff.reference.ptx.isa.fragments import Fragment
from lanediff.reference.ptx.isa.matrices import (
    TILE,
    MatrixProduct,
    MatrixTransfer,
    TileTransfer,
    Transposition,
    WarpgroupProduct,
)
from lanediff.reference.ptx.isa.meanings import WARP, WARPGROUP
from lanediff.reference.ptx.syntax.nodes import Address, Group, Immediate, width
from lanediff.reference.races import Kind
from lanediff.reference.types import Array

from . import taint
from .addressing import Addressing
from .events import Place
from .operands import Reader, Writer, bind
from .program import Program
from .registers import RAW, pick
from .state import Frame, Step
from .statement import Statement
from .taint import Origins, Taint, Tainted
from .tensors import CHUNK, described_chunks
from .transfers import load, store

ROWS_OF_A_WARP = 16


def _element_taints(frame: Frame, fragment: Fragment, stains: Sequence[Taint]) -> Taint:
    """By register, lane and place. Flags that every element has stay a scalar."""
    if all(stain is None or (not stain.ndim and stain <= taint.FLAGS) for stain in stains):
        return reduce(taint.merge, stains)
    registers = np.stack([frame.spread(taint.or_clean(stain)) for stain in stains])
    return frame.machine.origins.split(registers, fragment.packing, width(fragment.kind))


def _read_elements(frame: Frame, fragment: Fragment, readers: Sequence[Reader]) -> Tainted:
    values, stains = zip(*[read(frame) for read in readers], strict=True)
    registers = np.stack([frame.spread(value) for value in values])
    elements = registers.view(RAW[width(fragment.kind)]).reshape(len(readers), -1, fragment.packing)
    return elements, _element_taints(frame, fragment, stains)


def _write_elements(frame: Frame, fragment: Fragment, writers: Sequence[Writer], elements: Array, stain: Taint) -> None:
    bits = width(fragment.kind)
    registers = np.ascontiguousarray(elements).view(RAW[bits * fragment.packing])[:, :, 0]
    for number, write in enumerate(writers):
        own_taint = stain
        if stain is not None and stain.ndim:
            own_taint = taint.present(frame.machine.origins.joined(list(stain[number].T), bits))
        write(frame, registers[number], own_taint)


def _is_array(stain: Taint) -> bool:
    return stain is not None and bool(stain.ndim)


def _read_matrix(frame: Frame, fragment: Fragment, readers: Sequence[Reader]) -> Tainted:
    elements, stain = _read_elements(frame, fragment, readers)
    return fragment.matrix(elements), fragment.matrix(stain) if _is_array(stain) else stain


def _write_matrix(frame: Frame, fragment: Fragment, writers: Sequence[Writer], matrix: Array, stain: Taint) -> None:
    if _is_array(stain):
        stain = fragment.elements(np.broadcast_to(stain, matrix.shape))
    _write_elements(frame, fragment, writers, fragment.elements(matrix), stain)


def _product_taint(origins: Origins, a: Taint, b: Taint, c: Taint, own: Taint) -> Taint:
    """A sum has that of its row of a, its column of b and its addend, so rows that are never stored may be anything."""
    rows = taint.merge_along(a, 1)[:, None] if _is_array(a) else a
    columns = taint.merge_along(b, 0)[None] if _is_array(b) else b
    return reduce(taint.merge, map(origins.whole, (rows, columns, c)), own)


def _own_taint(is_portable: bool, program: Program) -> Taint:
    return None if is_portable or program.is_for_hopper else taint.APPROXIMATE


def product_step(statement: Statement, meaning: MatrixProduct, program: Program) -> Step:
    writers, readers, _ = bind(statement, program.widths)
    own_taint = _own_taint(meaning.is_portable, program)
    b_start = len(meaning.a.registers)
    c_start = b_start + len(meaning.b.registers)

    def step(frame: Frame) -> None:
        a, a_taint = _read_matrix(frame, meaning.a, readers[:b_start])
        b, b_taint = _read_matrix(frame, meaning.b, readers[b_start:c_start])
        c, c_taint = _read_matrix(frame, meaning.c, readers[c_start:])
        stain = _product_taint(frame.machine.origins, a_taint, b_taint, c_taint, own_taint)
        _write_matrix(frame, meaning.d, writers, meaning.product(a, b, c), stain)

    return step


def transposition_step(statement: Statement, meaning: Transposition, program: Program) -> Step:
    writers, readers, _ = bind(statement, program.widths)
    transposed = TILE.transposed()
    return lambda frame: _write_matrix(frame, transposed, writers, *_read_matrix(frame, TILE, readers))


def _by_warp(rows: Taint, shape: tuple[int, ...], axes: tuple[int, int, int]) -> Taint:
    """From rows that are loaded warp after warp, to a matrix."""
    if not _is_array(rows):
        return rows
    count = math.prod(shape) // len(rows)
    return np.broadcast_to(rows, (len(rows), count)).reshape(shape).transpose(axes)


def tile_transfer_step(statement: Statement, meaning: TileTransfer, program: Program) -> Step:
    writers, readers, [address] = bind(statement, program.widths)
    operation = meaning.through[0]
    memory = Addressing(statement.code, operation, address, program)
    rows, columns = meaning.tiles.shape

    def step(frame: Frame) -> None:
        machine = frame.machine
        warps = len(frame.lanes) // WARP
        if rows == WARP:
            accesses = memory.accesses(frame, operation.size)
        else:
            accesses = memory.of_some(frame, np.flatnonzero(frame.lanes % WARP < rows), operation.size)
        if operation.kind is Kind.READ:
            loaded = load(machine, accesses, (warps * rows, columns), operation.element_size)
            matrix, stain = (_by_warp(x, (warps, rows, columns), (1, 2, 0)) for x in loaded)
            _write_matrix(frame, meaning.tiles, writers, matrix, stain)
        else:
            read = _read_matrix(frame, meaning.tiles, readers)
            matrix, stain = (x.transpose(2, 0, 1).reshape(-1, columns) if _is_array(x) else x for x in read)
            store(machine, accesses, matrix, stain)

    return step


def matrix_transfer_step(statement: Statement, meaning: MatrixTransfer, program: Program) -> Step:
    writers, readers, [address] = bind(statement, program.widths)
    operation = meaning.through[0]
    memory = Addressing(statement.code, operation, address, program)
    fragment = meaning.fragment
    size = operation.element_size
    alignment = min(CHUNK, fragment.shape[1] * size)

    def step(frame: Frame) -> None:
        machine = frame.machine
        corners, flags = memory.addresses(frame)
        strides = frame.defined(readers[-1](frame), "a stride", statement.code).astype(np.int64) * size
        if (crooked := (corners | strides) % alignment).any():
            place = Place(f"{machine.tile.name(frame.lanes[crooked.argmax()])} {operation.kind} it", statement.code)
            fix = f"make its address and its stride multiples of {alignment} bytes."
            machine.breach("the rows of a `wmma` matrix are misaligned", fix, place)
        lane = frame.lanes % WARP
        addresses = corners[:, None] + fragment.row[:, lane] * strides[:, None] + fragment.column[:, lane] * size
        positions = np.broadcast_to(np.arange(len(lane))[:, None], addresses.shape).ravel()
        accesses = memory.at(machine, frame.lanes[positions], addresses.ravel(), size, pick(flags, positions))
        if operation.kind is Kind.READ:
            loaded = load(machine, accesses, (len(positions), 1), size)
            elements, stain = (x.reshape(addresses.shape) if _is_array(x) else x for x in loaded)
            _write_elements(frame, fragment, writers, elements, stain)
        else:
            read = _read_elements(frame, fragment, readers[:-1])
            elements, stain = (x.reshape(-1, 1) if _is_array(x) else x for x in read)
            store(machine, accesses, elements, stain)

    return step


class WarpgroupProductStep:
    def __init__(self, statement: Statement, meaning: WarpgroupProduct, program: Program) -> None:
        _, a, _, _, *settings = statement.code.operands
        self._code = statement.code
        self._meaning = meaning
        self._a_is_held = isinstance(a, Group)
        a_sources = meaning.a.registers if self._a_is_held else ["b64"]
        sources = [*meaning.results, *a_sources, "b64", "pred", *["s32"] * len(settings)]
        self._writers, readers, _ = bind(statement, program.widths, sources)
        self._d_readers = readers[: len(meaning.results)]
        self._a_readers = readers[len(meaning.results) :][: len(a_sources)]
        self._read_b, self._read_adds = readers[len(meaning.results) + len(a_sources) :][:2]
        if not all(isinstance(setting, Immediate) for setting in settings):
            raise Unknown
        numbers = [setting.value for setting in settings if isinstance(setting, Immediate)]
        self._negated = [sign < 0 for sign in numbers[:2]] if is_float(meaning.a.kind) else [False, False]
        self._transposed = [False, False, *map(bool, numbers[2:])][-2:]
        self._memory = Addressing(statement.code, meaning.through[0], Address("", 0), program)
        self._own_taint = _own_taint(meaning.is_portable, program)

    def __call__(self, frame: Frame) -> None:
        meaning = self._meaning
        if self._a_is_held:
            a, a_taint = _read_matrix(frame, meaning.a, self._a_readers)
        else:
            first_rows = frame.machine.tile.local[frame.lanes[::WARP]] % WARPGROUP // WARP * ROWS_OF_A_WARP
            a, a_taint = self._described(frame, self._a_readers[0], first_rows, ROWS_OF_A_WARP, self._transposed[0])
        described = self._described(frame, self._read_b, 0, meaning.d.shape[1], self._transposed[1])
        b, b_taint = (x.transpose(1, 0, 2) if _is_array(x) else x for x in described)
        a, b = map(self._signed, (a, b), self._negated)
        c, c_taint = self._addend(frame)
        stain = _product_taint(frame.machine.origins, a_taint, b_taint, c_taint, self._own_taint)
        _write_matrix(frame, meaning.d, self._writers, meaning.product(a, b, c), stain)

    def _signed(self, bits: Array, negated: bool) -> Array:
        bits = np.ascontiguousarray(bits)
        return bits ^ bits.dtype.type(1 << 8 * bits.itemsize - 1) if negated else bits

    def _addend(self, frame: Frame) -> Tainted:
        adds = frame.defined(self._read_adds(frame), "a product", self._code)[::WARP]
        d = self._meaning.d
        if not adds.any():
            return np.zeros((*d.shape, len(adds)), RAW[width(d.kind)]), None
        c, stain = _read_matrix(frame, d, self._d_readers)
        if adds.all():
            return c, stain
        return c * adds, np.broadcast_to(taint.or_clean(stain) * adds, c.shape)

    def _described(self, frame: Frame, read: Reader, first_rows: Array | int, rows: int, transposed: bool) -> Tainted:
        """A factor in shared memory, with the axis that is summed over second."""
        descriptors = frame.defined(read(frame), "a descriptor", self._code)[::WARP]
        addresses = described_chunks(descriptors, first_rows, rows, transposed)
        lanes = frame.lanes[::WARP].repeat(addresses[0].size)
        size = self._meaning.through[0].element_size
        accesses = self._memory.at(frame.machine, lanes, addresses.ravel(), CHUNK)
        loaded = load(frame.machine, accesses, (len(lanes), CHUNK // size), size)
        depth = self._meaning.a.shape[1]
        if transposed:
            values, stain = (_by_warp(x, (len(descriptors), depth, rows), (2, 1, 0)) for x in loaded)
        else:
            values, stain = (_by_warp(x, (len(descriptors), rows, depth), (1, 2, 0)) for x in loaded)
        return values, stain
