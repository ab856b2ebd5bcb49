"""The addresses that a tensor map, or the descriptor of a matrix in shared memory, stands for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lanediff.reference.launch.tensor_map import TensorLayout
from lanediff.reference.ptx.isa.forms import Value
from lanediff.reference.types import Array

CHUNK = 16  # bytes that a swizzle keeps together
SPANS = np.array([CHUNK, 128, 64, 32])  # of a swizzle, by its number in a descriptor
FIELD = 0x3FFF
CORE_ROWS = 8
NAN_FILL = 0x7FF7  # repeated, it is a NaN of each float type


class Box(NamedTuple):
    """The pieces of one bulk copy."""

    near: Array  # the address of each on the side that is in shared memory, or is written there
    far: Array
    inside: Array  # whether the tensor has it
    unit: int  # the size of each
    layout: TensorLayout | None = None


def swizzled(addresses: Array, span: Value, phase: Value = 0) -> Array:
    """The number of an address's line of 128 bytes decides which chunk of its span it moves to."""
    moved: Array = addresses ^ ((addresses >> 7) - phase & span // CHUNK - 1) * CHUNK
    return moved


def box_at(address: int, layout: TensorLayout, corner: Sequence[int], near: int, by_element: bool) -> Box:
    size = layout.element_size
    is_chunked = not by_element and layout.extents[0] * size % CHUNK == 0
    unit = CHUNK if is_chunked else size
    along_row = corner[0] + np.arange(0, layout.box[0], unit // size)
    far = address + along_row * size
    inside = (along_row >= 0) & (along_row < layout.extents[0])
    for axis in range(1, len(corner)):
        places = corner[axis] + np.arange(0, layout.box[axis], layout.steps[axis])[:, None]
        far = (places * layout.strides[axis - 1] + far).ravel()
        inside = ((places >= 0) & (places < layout.extents[axis]) & inside).ravel()
    # A row that is shorter than the swizzle's span is padded to it.
    pitch = max(layout.box[0] * size, layout.swizzle)
    offsets = (np.arange(len(far) // len(along_row))[:, None] * pitch + np.arange(len(along_row)) * unit).ravel()
    return Box(swizzled(near + offsets, layout.swizzle or CHUNK), far, inside, unit, layout)


def filler(layout: TensorLayout, unit: int) -> Array:
    """The bytes that a load gives for a piece outside the tensor."""
    return np.full(CHUNK // 2, NAN_FILL if layout.fills_nan else 0, np.uint16).view(np.uint8)[:unit]


def rounded_for_loading(rows: Array, layout: TensorLayout) -> Array:
    """A tensor of tf32 holds f32 values, which a load rounds to nearest."""
    if not layout.element.startswith("tf32"):
        return rows
    rounded = rows + np.uint32(0xFFF) + (rows >> 13 & 1) & np.uint32(0xFFFFE000)
    return np.where(np.isnan(rows.view(np.float32)), np.uint32(0x7FFFE000), rounded)


def described_chunks(descriptors: Array, first_rows: Value, rows: int, is_transposed: bool) -> Array:
    """The addresses of a factor's chunks, for each warp's descriptor. A row here has the 32 bytes that are summed over.

    As stored, each of the rows is two chunks. Transposed, each of the 16 places along a row is a chunk for 8 rows.
    """
    fields = descriptors.astype(np.int64)[:, None, None]
    start = (fields & FIELD) * CHUNK
    leading = (fields >> 16 & FIELD) * CHUNK
    stride = (fields >> 32 & FIELD) * CHUNK
    span = SPANS[fields >> 62 & 3]
    is_plain = span == CHUNK
    first = np.reshape(first_rows, (-1, 1, 1))
    if is_transposed:
        line = np.arange(16)[:, None]
        outer, inner = np.divmod(first // CORE_ROWS + np.arange(rows // CORE_ROWS), span // CHUNK)
        offsets = inner * CHUNK + outer * np.where(is_plain, stride, leading)
        offsets = offsets + line // CORE_ROWS * np.where(is_plain, leading, stride)
    else:
        line = first + np.arange(rows)[:, None]
        offsets = np.arange(2) * np.where(is_plain, leading, CHUNK) + line // CORE_ROWS * stride
    return swizzled(start + offsets + line % CORE_ROWS * span, span, fields >> 49 & 7)
