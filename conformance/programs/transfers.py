"""Copies and fills of boxes of bytes. What is unwritten on the device stays so wherever it is copied there."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from lanediff.reference.ptx.machine import taint
from lanediff.reference.ptx.machine.memory import Region
from lanediff.reference.types import Array

from .footprints import Deed, Spans, Touch
from .memory import POISON, WORD, Block, Home, Memory, address_of, home_of
from .mistakes import Code, Mistake


class Box(NamedTuple):
    width: int  # in bytes
    height: int = 1
    depth: int = 1


class Place(NamedTuple):
    address: int
    pitch: int = 0  # from a row to the next
    slice_pitch: int = 0


@dataclass
class End:
    """A box in memory."""

    memory: Memory
    place: Place
    box: Box
    deed: Deed

    def __post_init__(self) -> None:
        width, height, depth = self.box
        if height > 1 and self.place.pitch < width:
            message = f"has rows of {width:,} bytes, and a pitch of only {self.place.pitch:,}"
            raise Mistake("bad pitch", message, "give the width and the pitches in bytes.", Code.INVALID_PITCH)
        self.length = (depth - 1) * self.place.slice_pitch + (height - 1) * self.place.pitch + width
        self.region = self.memory.locate(self.place.address, self.length, self.deed)
        self.home = home_of(self.region)
        self.offset = self.place.address - address_of(self.region) if self.region else 0

    @property
    def held(self) -> Region | None:
        """Its region, if the bytes are there and not in the program's process."""
        return None if self.home is Home.REGISTERED else self.region

    @property
    def row_starts(self) -> Array:
        rows = np.arange(self.box.height) * self.place.pitch
        return (np.arange(self.box.depth)[:, None] * self.place.slice_pitch + rows).ravel()

    @property
    def alignment(self) -> int:
        return math.gcd(self.offset, self.box.width, self.place.pitch, self.place.slice_pitch)

    def view(self, array: Array, cell: int = 1) -> Array:
        """Of an array that has an item for each cell of the region."""
        shape = self.box.depth, self.box.height, self.box.width // cell
        strides = [step // cell * array.itemsize for step in (self.place.slice_pitch, self.place.pitch, cell)]
        return as_strided(array[self.offset // cell :], shape, strides)

    def read(self) -> Array:
        if self.held:
            return self.view(self.held.data)
        data = np.frombuffer(self.memory.peer.read(self.place.address, self.length), np.uint8)
        shape = self.box.depth, self.box.height, self.box.width
        return as_strided(data, shape, (self.place.slice_pitch, self.place.pitch, 1))

    def write(self, data: Array) -> None:
        if self.held:
            self.view(self.held.data)[...] = data
        elif self.length == data.size:
            self.memory.peer.write(self.place.address, data.tobytes())
        else:
            for start, row in zip(self.row_starts.tolist(), data.reshape(-1, self.box.width), strict=True):
                self.memory.peer.write(self.place.address + start, row.tobytes())

    def undefined(self) -> Array | None:
        """For each cell of the box, if any is."""
        if not self.region or self.region.taint is None or self.home is not Home.DEVICE:
            return None
        self.region.narrow(math.gcd(self.region.cell, self.alignment), self.memory.device.origins)
        is_undefined: Array = self.view(self.region.taint, self.region.cell) > taint.FLAGS
        return is_undefined if is_undefined.any() else None

    def first_of(self, cells: Array) -> int:
        """The offset in the region of the first cell of the box that is marked."""
        assert self.region
        row, column = divmod(int(cells.argmax()), cells.shape[-1])
        return int(self.offset + self.row_starts[row] + column * self.region.cell)

    @property
    def spans(self) -> Spans:
        return Spans.of_rows(self.offset + self.row_starts, self.box.width)

    def touches(self, deed: Deed) -> list[Touch]:
        return [Touch(self.region, deed, self.spans)] if self.region else []

    def deed_of_writing(self, data: Array, is_contested: bool) -> Deed:
        is_same = is_contested and self.undefined() is None and bool((self.read() == data).all())
        return Deed.REWRITE if is_same else Deed.WRITE

    def mark_written(self) -> None:
        region = self.region
        if not region or region.taint is None:
            return
        if math.prod(self.box) == region.size:
            region.taint = None
            return
        region.narrow(math.gcd(region.cell, self.alignment), self.memory.device.origins)
        self.view(region.taint, region.cell)[...] = taint.CLEAN

    def mark_poison(self, data: Array) -> None:
        """Words that nothing wrote may have been to the host and back, or have come from pinned memory."""
        region = self.region
        if not region or self.home is not Home.DEVICE or self.alignment % WORD:
            return
        is_unwritten = np.ascontiguousarray(data).view(POISON.dtype) == POISON
        if not is_unwritten.any():
            return
        region.narrow(math.gcd(region.cell, WORD), self.memory.device.origins)
        if region.taint is None:
            region.taint = np.zeros(region.cell_count, np.uint16)
        self.view(region.taint, region.cell)[is_unwritten.repeat(WORD // region.cell, axis=-1)] = taint.UNWRITTEN


def carry_taint(source: End, target: End, data: Array) -> None:
    if isinstance(source.region, Block) and source.home is Home.MANAGED:
        source.region.is_stale = True
        source.region.refresh()
    is_between_devices = source.home in (Home.DEVICE, Home.MANAGED) and target.home is Home.DEVICE
    if not (source.region and target.region and is_between_devices) or source.region.taint is None:
        target.mark_written()
        if source.home is Home.PINNED or source.memory.has_given_back_poison:
            target.mark_poison(data)
        return
    cell = math.gcd(source.alignment, target.alignment, source.region.cell, target.region.cell)
    for region in (source.region, target.region):
        region.narrow(cell, source.memory.device.origins)
    if target.region.taint is None:
        target.region.taint = np.zeros(target.region.cell_count, np.uint16)
    target.view(target.region.taint, cell)[...] = source.view(source.region.taint, cell)
