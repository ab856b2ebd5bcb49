"""Reads the description of a tensor map. Its keys follow the parameters of `cuTensorMapEncodeTiled`."""

from __future__ import annotations

from itertools import accumulate
from operator import mul

from lanediff.reference.launch.plan import Pointer, TensorMap
from lanediff.reference.launch.tensor_map import ELEMENT_SIZES, SWIZZLES, TensorLayout, check_tensor_map
from lanediff.reference.types import I32, I64, Type

from .fields import Field

REQUIRED_KEYS = ("tensor_map", "extents", "box")
OPTIONAL_KEYS = ("strides", "steps", "element", "swizzle", "outside")
RESPELLED = {I32: "s32", I64: "s64"}


def read_tensor_map(field: Field, base: Pointer, kind: Type) -> TensorMap:
    """`base` is what its key `tensor_map` points to, in a buffer of this type."""
    section = field.mapping([*REQUIRED_KEYS, *OPTIONAL_KEYS], REQUIRED_KEYS)

    def numbers(key: str, default: tuple[int, ...] = ()) -> tuple[int, ...]:
        if key not in section:
            return default
        return tuple(item.integer(0, 2**64 - 1) for item in section.one_or_more(key))

    element = section["element"].choice(ELEMENT_SIZES) if "element" in section else element_for(kind)
    extents = numbers("extents")
    dense = tuple(ELEMENT_SIZES[element] * count for count in accumulate(extents[:-1], mul))
    layout = TensorLayout(
        element=element,
        extents=extents,
        strides=numbers("strides", default=dense),
        box=numbers("box"),
        steps=numbers("steps", default=(1,) * len(extents)),
        swizzle=section.integer("swizzle", 0, max(SWIZZLES), default=0),
        fills_nan="outside" in section and section["outside"].choice(["zero", "nan"]) == "nan",
    )
    with field.blamed():
        check_tensor_map(base.offset, layout)
    return TensorMap(base, layout)


def element_for(kind: Type) -> str:
    if kind in ELEMENT_SIZES:
        return str(kind)
    return RESPELLED.get(kind, str(kind.unsigned))
