"""Runs a program with its uncertain arithmetic disturbed, to show how far legal results can lie from each other.

An approximation moves by all the error that the ISA allows it. A product moves by one place as it enters a sum that
ptxas may fuse it into. Whatever is rounded from an uncertain value moves by one place, since its rounding could tip.
The direction depends on the instruction and the value, so lanes that agree go on agreeing, as they do on a GPU.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from lanediff.reference.ptx.isa.forms import Value, dtype
from lanediff.reference.ptx.isa.matrices import MatrixProduct, WarpgroupProduct
from lanediff.reference.ptx.isa.meanings import Computation, Fusion
from lanediff.reference.ptx.syntax.nodes import width
from lanediff.reference.types import BF16, E4M3, E5M2, F16, F32, F64, Array, Type

from . import taint
from .blocks import Block
from .executable import Executable, Line
from .operands import bind
from .registers import RAW
from .state import Frame, Step
from .statement import Statement

TYPES = {"f16": F16, "bf16": BF16, "f32": F32, "f64": F64, "e4m3": E4M3, "e5m2": E5M2, "tf32": F32}
TF32_PLACE = 2.0**13  # in those of f32
ROUNDING_OPCODES = frozenset({"add", "sub", "mul", "fma", "mad", "div", "rcp", "sqrt", "cvt"})
TO_A_WHOLE_NUMBER = frozenset({"rni", "rzi", "rmi", "rpi"})
_TYPE = re.compile(r"([usbf]|bf|tf)\d+(x2)?|e\dm\d(x2)?")
MIXER = np.uint64(0x9E3779B97F4A7C15)


class Jittered(Executable):
    def __init__(self, plain: Executable, seed: int) -> None:
        super().__init__(plain.program, plain.source_map)
        self._plain = plain
        self._random = np.random.default_rng(seed)

    def lines_of(self, block: Block, repeats: bool) -> list[Line]:
        if (block, repeats) not in self._lines:
            pairs = zip(block.body, self._plain.lines_of(block, repeats), strict=True)
            self._lines[block, repeats] = [line._replace(step=self._disturbed(x, line.step)) for x, line in pairs]
        return self._lines[block, repeats]

    def _disturbed(self, statement: Statement, step: Step) -> Step:
        meaning = statement.meaning
        opcode, *modifiers = statement.code.form.split(".")
        salt = self._random.integers(2**64, dtype=np.uint64)
        if isinstance(meaning, MatrixProduct | WarpgroupProduct) and meaning.d.kind in TYPES:
            return partial(_matrix_step, statement, step, _Mover(meaning.d.kind, meaning.d.packing, salt))
        if not isinstance(meaning, Computation) or not statement.writes:
            return step
        kind = next(filter(_TYPE.fullmatch, modifiers), "")  # a conversion names that of its result first
        if kind.removesuffix("x2") not in TYPES:
            return step
        mover = _Mover(kind.removesuffix("x2"), 2 if kind.endswith("x2") else 1, salt)
        if meaning.approximate:
            return _approximate_step(statement, meaning, step, mover, self)
        if opcode not in ROUNDING_OPCODES or TO_A_WHOLE_NUMBER.intersection(modifiers) or _widens(opcode, modifiers):
            return step
        products = self.program.products.intersection(statement.reads) if meaning.fusion is Fusion.SUM else set()
        return partial(_rounding_step, statement, sorted(products), step, mover)


def _widens(opcode: str, modifiers: list[str]) -> bool:
    """Such a conversion is exact, so it names no rounding."""
    return opcode == "cvt" and not any(modifier.startswith("r") for modifier in modifiers)


class _Mover:
    """Moves the floats that a register holds."""

    def __init__(self, element: str, packing: int, salt: np.uint64) -> None:
        self.type: Type = TYPES[element]
        self._unit = TF32_PLACE if element == "tf32" else 1.0
        self._raw = RAW[packing * self.type.bits]
        self._packing = packing
        self._salt = salt

    def numbers(self, register: Value) -> Array:
        """A row for each lane."""
        packed = np.atleast_1d(register).astype(self._raw)
        return packed.view(self.type.dtype).reshape(-1, self._packing).astype(np.float64)

    def place(self, numbers: Array) -> Array:
        return self._unit * self.type.float_format.spacing(numbers)

    def moved(self, register: Value, distance: Array, turn: int = 0) -> Value:
        numbers = self.numbers(register)
        mixed = (numbers.view(np.uint64) ^ self._salt) + np.uint64(turn)
        for _ in range(2):
            mixed = (mixed ^ mixed >> np.uint64(32)) * MIXER
        moved = (numbers + np.where(mixed >> np.uint64(63), distance, -distance)).astype(self.type.dtype)
        before = np.atleast_1d(register).astype(self._raw).view(self.type.raw).reshape(moved.shape)
        stays = ~np.isfinite(moved) | (distance == 0)
        bits = np.where(stays, before, moved.view(self.type.raw))
        return bits.view(self._raw).astype(register.dtype).reshape(register.shape)[()]

    def by_one_place(self, register: Value, turn: int = 0) -> Value:
        numbers = self.numbers(register)
        return self.moved(register, self.place(numbers) * (numbers != 0), turn)


def _move_if_uncertain(frame: Frame, name: str, move: Callable[[Value], Value]) -> None:
    value, stain = frame.get(name)
    if stain is not None:
        moved: Value = np.where(stain & taint.FLAGS, move(value), value)
        frame.values[name] = moved[()], stain


def _rounding_step(statement: Statement, products: list[str], step: Step, mover: _Mover, frame: Frame) -> None:
    kept = {name: frame.get(name) for name in products}
    for turn, (name, (value, stain)) in enumerate(kept.items(), 1):
        frame.values[name] = mover.by_one_place(value, turn), stain
    step(frame)
    frame.values |= {name: held for name, held in kept.items() if name not in statement.writes}
    _move_if_uncertain(frame, statement.writes[0], mover.by_one_place)


def _matrix_step(statement: Statement, step: Step, mover: _Mover, frame: Frame) -> None:
    """A tensor core cuts its terms below the largest, for which the largest of a lane's sums stands in."""
    step(frame)
    sums = [abs(mover.numbers(frame.spread(frame.get(name)[0]))) for name in statement.writes]
    largest = np.nan_to_num(np.concatenate(sums, axis=1), posinf=0).max(axis=1, keepdims=True)
    distance = 2 * mover.place(largest) * (largest != 0)
    for name in statement.writes:
        _move_if_uncertain(frame, name, lambda value: mover.moved(frame.spread(value), distance))


def _approximate_step(
    statement: Statement, meaning: Computation, step: Step, mover: _Mover, executable: Executable
) -> Step:
    readers = bind(statement, executable.program.widths).readers
    [name] = statement.writes
    kind = meaning.results[0]
    allows = meaning.allows
    assert allows

    def disturbed(frame: Frame) -> None:
        operands = [frame.spread(read(frame)[0]) for read in readers]
        step(frame)
        value, stain = frame.get(name)
        nearest = frame.spread(value)
        furthest = nearest
        distance = mover.place(mover.numbers(nearest))
        for _ in range(mover.type.bits):
            moved = mover.moved(nearest, distance)
            is_allowed = allows(moved.astype(RAW[width(kind)]).view(dtype(kind)), *operands) & (moved != nearest)
            if not is_allowed.any() and (furthest != nearest).any():
                break
            furthest = np.where(is_allowed, moved, furthest)
            distance = 2 * distance
        frame.values[name] = furthest, stain

    return disturbed
