"""The ways that a case file can describe the contents of a buffer."""

from __future__ import annotations

from collections.abc import Callable
from tokenize import TokenError
from typing import Any

import numpy as np

from lanediff.generators.boundaries import BOUNDARY_COUNT, boundary_bits
from lanediff.generators.noise import random_data
from lanediff.reference.errors import InputError, suggest
from lanediff.reference.launch.plan import MAX_BUFFER_BYTES, Buffer
from lanediff.reference.types import BOOL, Array, Type

from .fields import Field
from .hosts import read_host

Spec = dict[str, Field]
Count = Callable[[], int]


def as_elements(values: Any, kind: Type) -> Array:
    """Numbers from Python, flat and of the buffer's type. Raises ValueError where that would change an integer."""
    array = np.asarray(values)
    if not isinstance(values, np.ndarray | np.generic) and array.dtype.kind in "fO" and not kind.is_float:
        array = np.array(values, object)  # NumPy would take large integers through f64
    if array.dtype.kind not in "buifO":
        raise ValueError(f"it holds {array.dtype}, not numbers")
    if array.size * kind.size > MAX_BUFFER_BYTES:
        raise ValueError(f"it is over {MAX_BUFFER_BYTES:,} bytes")
    flat = array.ravel()
    try:
        if flat.size and flat.dtype != kind.dtype and not kind.is_float:
            low, high = (np.asarray(x).item() for x in (flat.min(), flat.max()))
            if not kind.lowest <= low <= high <= kind.highest or (flat.dtype.kind in "fO" and (flat % 1 != 0).any()):
                raise ValueError(
                    f"it runs from {low} to {high}; {kind} holds whole numbers from {kind.lowest} to {kind.highest}"
                )
        with np.errstate(over="raise"):
            return flat.astype(kind.storage, copy=False)
    except (TypeError, FloatingPointError, OverflowError) as problem:
        raise ValueError(str(problem)) from None


def elements_from(values: Any, kind: Type, field: Field, what: str) -> Array:
    try:
        return as_elements(values, kind)
    except ValueError as problem:
        raise field.error(f"{what} does not fit {kind}: {problem}", f"give it numbers of type {kind}.") from None


def _listed(field: Field, kind: Type) -> Array:
    return np.array([item.bits(kind) for item in field.items()], kind.raw).view(kind.storage)


def _value(spec: Spec, kind: Type, count: Count) -> Array:
    return _listed(spec["value"], kind)


def _fill(spec: Spec, kind: Type, count: Count) -> Array:
    pattern = [item.bits(kind) for item in spec["fill"].one_or_more()]
    if not pattern:
        raise spec["fill"].error("there is nothing to fill with", "give a value, or a list to repeat.")
    return np.tile(np.array(pattern, kind.raw), -(-count() // len(pattern)))[: count()].view(kind.storage)


def _iota(spec: Spec, kind: Type, count: Count) -> Array:
    first = kind.from_bits(spec["iota"].bits(kind))
    if kind.is_float:
        stride = kind.from_bits(spec["step"].bits(kind)) if "step" in spec else 1
        return elements_from(first + np.arange(count(), dtype=np.float64) * stride, kind, spec["iota"], "the sequence")
    step = spec["step"].integer(-(2**63), 2**64 - 1) if "step" in spec else 1
    elements_from([int(first) + step * max(count() - 1, 0)], kind, spec["iota"], "the end of the sequence")
    return np.asarray(np.arange(count(), dtype=kind.raw) * (step & kind.mask) + first.view(kind.raw)).view(kind.storage)


def _random(spec: Spec, kind: Type, count: Count) -> Array:
    bounds, bits = None, spec["bits"].choice(["finite", "any"]) if "bits" in spec else ""
    if bits and (not kind.is_float or "range" in spec):
        raise spec["bits"].error("`bits` is for floats with no `range`", "remove one of them.")
    if "range" in spec:
        ends = _listed(spec["range"], kind)
        if len(ends) != 2 or not ends[0] <= ends[1] or not np.isfinite(ends).all():
            raise spec["range"].error("a range is two finite numbers, the lower first", "write `range: [0, 99]`.")
        bounds = ends[0].item(), ends[1].item()
    return random_data(kind, spec["random"].integer(0, 2**64 - 1), count(), bounds, bits)


def _boundary(spec: Spec, kind: Type, count: Count) -> Array:
    operands = spec["of"].integer(1, 4) if "of" in spec else 1
    place = spec["boundary"].integer(0, operands - 1)
    choice = np.arange(BOUNDARY_COUNT**operands) // BOUNDARY_COUNT**place % BOUNDARY_COUNT
    patterns: Array = np.array(boundary_bits(kind), kind.raw).take(choice)
    return patterns.view(kind.storage)


def _file(spec: Spec, kind: Type, count: Count) -> Array:
    field = spec["file"]
    try:
        array = np.lib.format.open_memmap(field.path(), mode="r")
    except (OSError, ValueError, EOFError, OverflowError, TypeError, SyntaxError, TokenError) as problem:
        raise field.error(
            f"cannot read `{field.text()}`: {problem}", "save an array of numbers with `numpy.save`."
        ) from None
    return np.array(elements_from(array, kind, field, f"`{field.text()}`"))


# Each source of data, and the other keys that it takes.
SOURCES: dict[str, tuple[Callable[[Spec, Type, Count], Array] | None, tuple[str, ...]]] = {
    "value": (_value, ()),
    "fill": (_fill, ()),
    "iota": (_iota, ("step",)),
    "random": (_random, ("range", "bits")),
    "boundary": (_boundary, ("of",)),
    "file": (_file, ()),
    "python": (None, ("with",)),
}


def read_buffer(field: Field, kind: Type, extra: tuple[str, ...] = (), default_count: int | None = None) -> Buffer:
    """`extra` names keys that the caller reads. A description with only a `count` gives an unwritten buffer."""
    if not field.is_mapping:
        if not field.is_list:
            raise field.error(
                f"{field.name} is a buffer, and this is one value", "write a list, or `{fill: v, count: n}`."
            )
        return Buffer(kind, _listed(field, kind))
    common = ("count", "type", *extra)
    named = [key for key in field.mapping() if key in SOURCES]
    if len(named) > 1:
        raise field.error(f"{field.name} has both `{named[0]}` and `{named[1]}`", "keep one of them.")
    build, options = SOURCES[named[0]] if named else (None, ())
    spec = field.mapping([*(named or SOURCES), *options, *common])
    if "type" in spec and spec["type"].type() is not kind:
        raise spec["type"].error(f"{field.name} holds {kind} in the kernel", f"write `type: {kind}`, or leave it out.")

    def count() -> int:
        if "count" in spec:
            return spec["count"].integer(0, MAX_BUFFER_BYTES // kind.size)
        if default_count is None:
            raise field.error(f"{field.name} has no `count`", "add the number of elements, as in `count: 256`.")
        return default_count

    if not named:
        return Buffer.unwritten(kind, count())
    data = build(spec, kind, count) if build else elements_from(read_host(field, common)(), kind, field, "its result")
    if "count" in spec and len(data) != count():
        raise field.error(f"{field.name} has {len(data)} elements, and its `count` is {count()}", "make them agree.")
    return Buffer(kind, data)


def read_data(field: Field, kind: Type, room: int) -> tuple[int, Array]:
    """Data for a buffer of `room` elements: all of it, or from `start` as far as the data goes."""
    placed = field.mapping().get("start") if field.is_mapping else None
    start = placed.integer(0, room) if placed else 0
    buffer = read_buffer(field, kind, ("start",), room - start)
    if buffer.blank:
        raise field.error(f"{field.name} gives no values", suggest("", SOURCES))
    if start + len(buffer.data) > room or (not placed and len(buffer.data) < room):
        message = f"{field.name} gives {len(buffer.data)} elements from {start}, where there are {room}"
        raise field.error(message, "give them all, or a part as `{start: 0, value: [...]}`.")
    return start, buffer.data


def read_scalar(field: Field, kind: Type) -> Any:
    if field.is_mapping and "value" in field.mapping():
        spec = field.mapping(["value", "type"])
        if "type" in spec and spec["type"].type() is not kind:
            raise spec["type"].error(f"{field.name} is {kind} in the kernel", f"write `type: {kind}`, or leave it out.")
        field = spec["value"]
    if field.is_mapping or field.is_list:
        raise InputError(f"{field.name} is a scalar, and this describes a buffer", "write one number.", field.where)
    bits = field.bits(kind)
    return np.bool_(bits) if kind is BOOL else kind.from_bits(bits)
