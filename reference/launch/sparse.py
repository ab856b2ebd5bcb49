"""Buffers of many GiB that hold one value nearly everywhere. Memory is spent only on the pages that are written."""

from __future__ import annotations

import ctypes
import mmap
import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import IO, NamedTuple

import numpy as np

from lanediff.reference.types import Array

PAGE_BYTES = 1 << 12  # the unit in which changes are found
TILE_BYTES = 1 << 25
MAPPED_FROM_BYTES = 1 << 32
MAP_FIXED = 0x10  # on Linux and macOS; the mmap module leaves it out


class Part(NamedTuple):
    """Some elements of a buffer."""

    start: int
    data: Array

    @property
    def elements(self) -> slice:
        return slice(self.start, self.start + len(self.data))


@dataclass(frozen=True, eq=False)
class Sparse:
    fill: Array  # one element
    count: int
    parts: tuple[Part, ...] = ()  # a later one lies over an earlier one

    def with_parts(self, parts: Iterable[Part]) -> Sparse:
        return replace(self, parts=(*self.parts, *parts))

    def array(self) -> Array:
        """A new one, which can be indexed and written like any other. Copying it would commit all of it."""
        data = _tiled(self.fill.tobytes(), self.count * self.fill.itemsize).view(self.fill.dtype)
        for part in self.parts:
            data[part.elements] = part.data
        return data


def lazy_zeros(count: int, dtype: np.dtype[np.generic]) -> Array:
    """The system would refuse a plain array that is larger than its memory, however little of it is used."""
    if count * dtype.itemsize < MAPPED_FROM_BYTES:
        return np.zeros(count, dtype)
    return Sparse(np.zeros(1, dtype), count).array()


def page_ranges(pages: Iterable[int], size: int) -> list[slice]:
    """The bytes of these pages, in a buffer of `size` bytes, with neighbours joined."""
    ranges: list[slice] = []
    for page in sorted(set(pages)):
        start = page * PAGE_BYTES
        stop = min(start + PAGE_BYTES, size)
        if ranges and ranges[-1].stop == start:
            start = ranges.pop().start
        ranges.append(slice(start, stop))
    return ranges


def pages_under(start: int, size: int) -> range:
    """For a range of bytes."""
    return range(start // PAGE_BYTES, -(-(start + size) // PAGE_BYTES))


@lru_cache(maxsize=8)
def _tile(pattern: bytes) -> IO[bytes]:
    tile = tempfile.TemporaryFile()  # noqa: SIM115  (the cache keeps it open)
    if any(pattern):
        tile.write(pattern * (TILE_BYTES // len(pattern)))
    tile.truncate(TILE_BYTES)
    return tile


def _tiled(pattern: bytes, size: int) -> Array:
    """Maps one small file again and again, copy on write, over a range of addresses that is only reserved."""
    span = size + -size % TILE_BYTES
    reserved = mmap.mmap(-1, span, flags=mmap.MAP_PRIVATE, prot=mmap.PROT_READ)
    address = np.frombuffer(reserved, np.uint8).ctypes.data
    map_at = ctypes.CDLL(None, use_errno=True).mmap
    map_at.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
    map_at.restype = ctypes.c_void_p
    access = mmap.PROT_READ | mmap.PROT_WRITE
    for start in range(address, address + span, TILE_BYTES):
        if map_at(start, TILE_BYTES, access, mmap.MAP_PRIVATE | MAP_FIXED, _tile(pattern).fileno(), 0) != start:
            raise MemoryError(os.strerror(ctypes.get_errno()))
    return np.asarray(_Mapping(reserved, address, size))


class _Mapping:
    """The base of an array. The addresses are given back once no view of it is left."""

    def __init__(self, reserved: mmap.mmap, address: int, size: int) -> None:
        self.reserved = reserved
        self.__array_interface__ = {"version": 3, "shape": (size,), "typestr": "|u1", "data": (address, False)}
