"""Which element of a matrix each lane of a warp holds, and where in its registers.

Every layout is built from one pattern. Four neighbouring lanes share a row and take turns along it, each with as many
elements as its register holds, so one register of all 32 lanes covers 8 rows.

A matrix is an array of rows, columns and warps. Warps come last, since that gives NumPy its longest loops.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lanediff.reference.ptx.syntax.nodes import width
from lanediff.reference.types import Array

from .meanings import WARP

LANES_IN_A_ROW = 4
ROWS = WARP // LANES_IN_A_ROW


@dataclass(frozen=True, eq=False)
class Fragment:
    kind: str  # of the elements
    row: Array  # by register, lane and place in the register
    column: Array

    @cached_property
    def shape(self) -> tuple[int, int]:
        return int(self.row.max()) + 1, int(self.column.max()) + 1

    @property
    def packing(self) -> int:
        """The elements in a register."""
        return int(self.row.shape[2])

    @property
    def registers(self) -> list[str]:
        return [f"b{self.packing * width(self.kind)}"] * len(self.row)

    def transposed(self) -> Fragment:
        return Fragment(self.kind, self.column, self.row)

    def tiled(self, down: int = 1, across: int = 1) -> Fragment:
        """More registers, for copies of this below it and then beside those."""
        rows, columns = self.shape
        corners = [(rows * y, columns * x) for x in range(across) for y in range(down)]
        row = np.concatenate([self.row + top for top, _ in corners])
        column = np.concatenate([self.column + left for _, left in corners])
        return Fragment(self.kind, row, column)

    def repeated(self, registers: int) -> Fragment:
        """The same elements again, until there are this many registers."""
        again = np.arange(registers) % len(self.row)
        return Fragment(self.kind, self.row[again], self.column[again])

    @cached_property
    def _places(self) -> Array:
        places: Array = (self.row * self.shape[1] + self.column).reshape(len(self.row), -1)
        return places

    @cached_property
    def _holders(self) -> tuple[Array, Array]:
        """For each element, the first register that has it and its place among that register's in a warp."""
        _, first = np.unique(self._places, return_index=True)
        return np.divmod(first, self._places.shape[1])

    def matrix(self, elements: Array) -> Array:
        """From an array of registers, lanes and places in a register."""
        register, place = self._holders
        by_warp = elements.reshape(len(self.row), -1, self._places.shape[1])
        return by_warp[register, :, place].reshape(*self.shape, -1)

    def elements(self, matrix: Array) -> Array:
        """The reverse."""
        by_place = matrix.reshape(-1, matrix.shape[2])[self._places]
        return np.ascontiguousarray(by_place.transpose(0, 2, 1)).reshape(len(self.row), -1, self.packing)


def _pattern(kind: str, run: int) -> Fragment:
    """Each lane has `run` neighbouring elements, in as many registers as they need."""
    packing = max(1, 32 // width(kind))
    register, lane, place = np.indices((run // packing, WARP, packing))
    return Fragment(kind, lane // LANES_IN_A_ROW, lane % LANES_IN_A_ROW * run + register * packing + place)


def _filling(pattern: Fragment, rows: int, columns: int) -> Fragment:
    """Blocks of at most 16 rows come one after the other."""
    block = min(rows, 2 * ROWS)
    return pattern.tiled(block // ROWS, columns // pattern.shape[1]).tiled(down=rows // block)


def left_factor(kind: str, rows: int, depth: int) -> Fragment:
    return _filling(_pattern(kind, max(1, 32 // width(kind))), rows, depth)


def right_factor(kind: str, depth: int, columns: int) -> Fragment:
    return left_factor(kind, ROWS, depth).transposed().tiled(across=columns // ROWS)


def accumulator(kind: str, rows: int, columns: int) -> Fragment:
    return _filling(_pattern(kind, 2), rows, columns)
