"""Lays NumPy arrays out in buffers as they lie in memory: with their strides, their alignment and what they share."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.lib.array_utils import byte_bounds

from lanediff.reference.errors import InputError
from lanediff.reference.launch.code import POINTER_BYTES
from lanediff.reference.launch.plan import MAX_BUFFER_BYTES, Buffer
from lanediff.reference.launch.signature import Layout, pointer_offsets
from lanediff.reference.types import BY_DTYPE_NAME, U8, Array, Type

ALIGNMENT = 256  # of what a GPU allocates
GAP = 0xA5  # what a buffer holds between the elements of a view


@dataclass(frozen=True, eq=False)
class View:
    """An array, and where it lies in a buffer."""

    array: Array
    buffer: str
    offset: int  # of its first element, in bytes

    def within(self, data: Array) -> Array:
        """Its elements, as raw bits, among the contents of its buffer."""
        array = self.array
        return np.ndarray(array.shape, _bits(array).dtype, data.view(np.uint8), self.offset, array.strides)

    def update(self, data: Array) -> None:
        if self.array.flags.writeable:
            _bits(self.array)[...] = self.within(data)

    def differs_from(self, data: Array) -> bool:
        return not np.array_equal(_bits(self.array), self.within(data))


def _bits(array: Array) -> Array:
    """Copying these keeps padding, and the payload of a NaN."""
    is_a_word = array.itemsize in (1, 2, 4, 8)
    return array.view(f"u{array.itemsize}" if is_a_word else f"V{array.itemsize}")


def type_of(name: str, dtype: np.typing.DTypeLike) -> Type:
    if np.dtype(dtype).name not in BY_DTYPE_NAME:
        raise InputError(f"`{name}` holds {np.dtype(dtype)}", "pass its parts, as in `array.view(np.float32)`.")
    return BY_DTYPE_NAME[np.dtype(dtype).name]


def part_type(name: str, array: Array) -> Type:
    """A complex number is two floats, and a record is bytes unless all its fields have one type."""
    dtype = array.dtype
    if not dtype.isnative or dtype.hasobject:
        raise InputError(f"`{name}` holds {dtype}, which a GPU cannot read", "convert it with `astype`.")
    if dtype.kind == "c":
        return type_of(name, array.real.dtype)
    if dtype.type is np.void and not dtype.names:
        return U8
    if dtype.names:
        kinds = {part_type(name, array[field]) for field in dtype.names}
        return kinds.pop() if len(kinds) == 1 else U8
    return type_of(name, dtype)


def has_addresses(array: Array, item: Layout) -> bool:
    """Whether a pointer is set in it, when it is taken for items of this layout."""
    offsets = pointer_offsets(item)
    if not offsets:
        return False
    data = np.frombuffer(array.tobytes(), np.uint8)
    items = data[: len(data) // item.size * item.size].reshape(-1, item.size)
    return any(items[:, offset : offset + POINTER_BYTES].any() for offset in offsets)


def misalignment(array: Array) -> int:
    """The array that owns the memory is taken to be aligned, as it would be on a GPU, and a slice of it may not be."""
    owner = array
    holder: object = array
    while holder is not None:
        if isinstance(holder, np.ndarray):
            owner = holder
        holder = getattr(holder, "base", None)
    return (array.ctypes.data - byte_bounds(owner)[0]) % ALIGNMENT


def overlapping(arrays: Mapping[str, Array]) -> list[dict[str, Array]]:
    """In groups that have no element in common."""
    groups: list[dict[str, Array]] = []
    for name, array in arrays.items():
        joined: dict[str, Array] = {}
        apart = []
        for group in groups:
            if any(np.shares_memory(array, other) for other in group.values()):
                joined |= group
            else:
                apart.append(group)
        groups = [*apart, joined | {name: array}]
    return groups


def lay_out(group: Mapping[str, Array]) -> tuple[Buffer, dict[str, View]]:
    """Arrays that share memory are one buffer, which takes the name of the first."""
    owner, first = next(iter(group.items()))
    if not first.size:
        kind = part_type(owner, first)
        return Buffer(kind, np.zeros(0, kind.storage)), {owner: View(first.reshape(0), owner, 0)}
    lowest = min(byte_bounds(array)[0] for array in group.values())
    highest = max(byte_bounds(array)[1] for array in group.values())
    lead = (misalignment(first) + lowest - first.ctypes.data) % ALIGNMENT
    size = lead + highest - lowest
    if size > MAX_BUFFER_BYTES:
        message = f"`{owner}` spans {size:,} bytes, and the most is {MAX_BUFFER_BYTES:,}"
        raise InputError(message, "pass a smaller array, or describe a large buffer in a case file.")
    views = {name: View(array, owner, lead + array.ctypes.data - lowest) for name, array in group.items()}

    data = np.full(size, GAP, np.uint8)
    for view in views.values():
        view.within(data)[...] = _bits(view.array)
    kind = _common_type(views, size)
    shape = first.shape if first.flags.c_contiguous else ()
    return Buffer(kind, data.view(kind.storage), lead=lead, gaps=_gaps(views, lead, size), shape=shape), views


def _common_type(views: Mapping[str, View], size: int) -> Type:
    """That of the first array, unless one of them would straddle such elements."""
    kinds = [part_type(name, view.array) for name, view in views.items()]
    steps = [size, *(kind.size for kind in kinds)]
    for view in views.values():
        steps += [view.offset, *view.array.strides]
    return U8 if any(step % kinds[0].size for step in steps) else kinds[0]


def _gaps(views: Mapping[str, View], lead: int, size: int) -> Array | None:
    if all(view.array.flags.c_contiguous for view in views.values()):
        return None
    gaps = np.ones(size, bool)
    for view in views.values():
        array = view.array
        np.ndarray((*array.shape, array.itemsize), bool, gaps, view.offset, (*array.strides, 1))[...] = False
    return gaps if gaps[lead:].any() else None
