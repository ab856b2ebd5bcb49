"""A tiled tensor map: how the bulk tensor copies see a buffer. To a kernel it is 128 opaque bytes."""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass

from lanediff.reference.errors import InputError

TENSOR_MAP_BYTES = 128
MAX_RANK = 5
# The driver's element types, in the order of its enumeration, with their sizes in bytes.
ELEMENT_SIZES = {
    "u8": 1,
    "u16": 2,
    "u32": 4,
    "s32": 4,
    "u64": 8,
    "s64": 8,
    "f16": 2,
    "f32": 4,
    "f64": 8,
    "bf16": 2,
    "f32_ftz": 4,
    "tf32": 4,
    "tf32_ftz": 4,
}
SWIZZLES = (0, 32, 64, 128)  # in the order of the driver's enumeration
ALIGNMENT = 16  # of the address, the strides and a row of the box
MAX_BOX_BYTES = 228 * 1024  # all the shared memory of a multiprocessor
_MARK = b"tmap"
_LAYOUT = struct.Struct("<Q4sBBB?5Q4Q5H5B")


@dataclass(frozen=True)
class TensorLayout:
    """Dimensions run from the innermost outward, as `cuTensorMapEncodeTiled` takes them."""

    element: str  # a key of ELEMENT_SIZES
    extents: tuple[int, ...]  # in elements
    strides: tuple[int, ...]  # in bytes, for each dimension but the innermost
    box: tuple[int, ...]  # in elements
    steps: tuple[int, ...]  # a copy takes every so many elements of the box
    swizzle: int = 0  # its span in bytes: 32, 64 or 128
    fills_nan: bool = False  # beyond the extents, in place of zero

    @property
    def element_size(self) -> int:
        return ELEMENT_SIZES[self.element]


def check_tensor_map(address: int, layout: TensorLayout) -> None:
    """Refuses what `cuTensorMapEncodeTiled` would. It is enough to give the offset in an aligned buffer."""
    rank = len(layout.extents)
    row = layout.box[0] * layout.element_size if layout.box else 0
    copied = (-(-size // max(step, 1)) for size, step in zip(layout.box, layout.steps, strict=False))
    # What must hold, and what to do if it does not.
    rules = {
        f"give it 1 to {MAX_RANK} `extents`": 1 <= rank <= MAX_RANK,
        "give `box` and `steps` a number for each extent": len(layout.box) == len(layout.steps) == rank,
        "give `strides` a number for each extent but the first": len(layout.strides) == rank - 1,
        f"start it at a multiple of {ALIGNMENT} bytes": address % ALIGNMENT == 0,
        "keep its `extents` from 1 to 2^32": all(1 <= extent <= 2**32 for extent in layout.extents),
        f"make its `strides`, now {list(layout.strides)} bytes, multiples of {ALIGNMENT} below 2^40": all(
            stride % ALIGNMENT == 0 and stride < 2**40 for stride in layout.strides
        ),
        "keep each size of its `box` from 1 to 256": all(1 <= size <= 256 for size in layout.box),
        "keep its `steps` from 1 to 8": all(1 <= step <= 8 for step in layout.steps),
        f"make a row of its `box`, now {row} bytes, a multiple of {ALIGNMENT}": row % ALIGNMENT == 0,
        "make its `box` fit in shared memory": math.prod(copied) * layout.element_size <= MAX_BOX_BYTES,
        "use a `swizzle` of 32, 64 or 128 bytes": layout.swizzle in SWIZZLES,
        f"make a row of its `box`, now {row} bytes, fit in its `swizzle`": not 0 < layout.swizzle < row,
        "fill with NaN only if its elements are floats": not layout.fills_nan or "f" in layout.element,
    }
    for fix, holds in rules.items():
        if not holds:
            raise InputError("the CUDA driver would refuse this tensor map", f"{fix}.")


def encode_tensor_map(address: int, layout: TensorLayout) -> bytes:
    """For the PTX interpreter. A GPU takes only what its own driver encodes."""

    def padded(values: tuple[int, ...], count: int = MAX_RANK) -> tuple[int, ...]:
        return values + (0,) * (count - len(values))

    element = list(ELEMENT_SIZES).index(layout.element)
    head = (address, _MARK, element, len(layout.extents), layout.swizzle, layout.fills_nan)
    sizes = padded(layout.extents) + padded(layout.strides, MAX_RANK - 1) + padded(layout.box) + padded(layout.steps)
    return _LAYOUT.pack(*head, *sizes).ljust(TENSOR_MAP_BYTES, b"\0")


def decode_tensor_map(data: bytes) -> tuple[int, TensorLayout] | None:
    """The address and the layout. None if these bytes are no tensor map."""
    address, mark, element, rank, swizzle, fills_nan, *sizes = _LAYOUT.unpack_from(data)
    if mark != _MARK or element >= len(ELEMENT_SIZES) or not 1 <= rank <= MAX_RANK:
        return None
    layout = TensorLayout(
        element=list(ELEMENT_SIZES)[element],
        extents=tuple(sizes[:5][:rank]),
        strides=tuple(sizes[5:9][: rank - 1]),
        box=tuple(sizes[9:14][:rank]),
        steps=tuple(sizes[14:][:rank]),
        swizzle=swizzle,
        fills_nan=fills_nan,
    )
    return address, layout
