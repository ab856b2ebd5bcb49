"""The ways that a case file can describe the contents of a buffer."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from tokenize import TokenError
from typing import NamedTuple

import numpy as np

from lanediff.generators.boundaries import BOUNDARY_COUNT, boundary_bits
from lanediff.generators.noise import Bounds, random_data
from lanediff.reference.errors import suggest
from lanediff.reference.launch.plan import MAX_BUFFER_BYTES, MAX_SPARSE_BYTES, Buffer
from lanediff.reference.launch.sparse import Part, Sparse
from lanediff.reference.types import BY_DTYPE_NAME, NARROW_FLOATS, Array, Type

from .fields import Field, Section
from .hosts import read_host

MAX_AXES = 8
MAX_CROSSED = 4  # operands in a cross product of boundary values
LARGE_BYTES = 1 << 30  # from this size, an own kernel's buffer of one value is kept sparse


def as_elements(values: object, kind: Type) -> Array:
    """Numbers from Python, flat and of the buffer's type. Raises ValueError where that would change an integer."""
    array = np.asarray(values)
    from_numpy = isinstance(values, np.ndarray | np.generic)
    if array.dtype != kind.dtype and BY_DTYPE_NAME.get(array.dtype.name) in NARROW_FLOATS:
        array = array.astype(np.float32)  # which is exact, and a dtype that NumPy knows for a float
    if not from_numpy and array.dtype.kind in "fO" and not kind.is_float:
        array = np.array(values, object)  # NumPy would take large integers through f64
    if array.dtype != kind.dtype and array.dtype.kind not in "buifO":
        raise ValueError(f"it holds {array.dtype}, not numbers")
    if kind in NARROW_FLOATS and array.dtype == kind.raw:
        raise ValueError(
            f"it holds {array.dtype}, which may be bits or values: `view` it as {kind.dtype}, or convert it"
        )
    if array.size * kind.size > MAX_BUFFER_BYTES:
        raise ValueError(f"it is over {MAX_BUFFER_BYTES:,} bytes")
    flat = array.ravel()
    try:
        if flat.size and flat.dtype != kind.dtype and not kind.is_float:
            _check_whole(flat, kind)
        if flat.dtype != kind.dtype and kind in NARROW_FLOATS:
            return _narrowed(flat.astype(np.float64), kind)
        with np.errstate(over="raise"):
            return flat.astype(kind.storage, copy=False)
    except (TypeError, FloatingPointError, OverflowError) as problem:
        raise ValueError(str(problem)) from None


def _narrowed(numbers: Array, kind: Type) -> Array:
    """ml_dtypes lets a number overflow in silence, and in e4m3 it then becomes a NaN."""
    with np.errstate(all="ignore"):
        narrow = numbers.astype(kind.dtype)
    if (np.isinf(narrow) != np.isinf(numbers)).any() or (np.isnan(narrow) != np.isnan(numbers)).any():
        raise ValueError(f"the largest finite {kind} is {kind.float_format.largest:g}")
    return narrow


def _check_whole(numbers: Array, kind: Type) -> None:
    low = np.asarray(numbers.min()).item()
    high = np.asarray(numbers.max()).item()
    in_range = kind.lowest <= low <= high <= kind.highest
    may_have_fractions = numbers.dtype.kind in "fO"
    if not in_range or (may_have_fractions and (numbers % 1 != 0).any()):
        holds = f"{kind} holds whole numbers from {kind.lowest} to {kind.highest}"
        raise ValueError(f"it runs from {low} to {high}; {holds}")


def elements_from(values: object, kind: Type, field: Field, what: str) -> Array:
    """The same, with any error reported at a field. `what` names the values."""
    try:
        return as_elements(values, kind)
    except ValueError as problem:
        raise field.error(f"{what} does not fit {kind}: {problem}", f"give it numbers of type {kind}.") from None


@dataclass(frozen=True)
class _Description:
    """A mapping that describes a buffer."""

    field: Field
    section: Section
    kind: Type
    common_keys: tuple[str, ...]  # those that go with any source
    default_count: int | None
    may_be_one: bool  # whether its `value` need not be a list
    most_bytes: int

    @cached_property
    def shape(self) -> tuple[int, ...]:
        if "shape" not in self.section:
            return ()
        field = self.section["shape"]
        most = self.most_bytes // self.kind.size
        shape = tuple(item.integer(1, most) for item in field.items())
        if not 1 <= len(shape) <= MAX_AXES or math.prod(shape) > most:
            message = f"a shape has from 1 to {MAX_AXES} extents, and at most {most:,} elements"
            raise field.error(message, "write one such as `shape: [64, 48]`.")
        return shape

    @cached_property
    def count(self) -> int:
        """Only some sources need one, so its absence is an error only once it is asked for."""
        if "count" in self.section:
            return self.section["count"].integer(0, self.most_bytes // self.kind.size)
        if self.shape:
            return math.prod(self.shape)
        if self.default_count is None or self.default_count * self.kind.size > self.most_bytes:
            message = f"{self.field.name} has no `count`"
            raise self.field.error(message, "add the number of elements, as in `count: 256`.")
        return self.default_count


def _elements(items: list[Field], kind: Type) -> Array:
    return np.array([item.bits(kind) for item in items], kind.raw).view(kind.storage)


def _value(described: _Description) -> Array:
    field = described.section["value"]
    return _elements(field.one_or_more() if described.may_be_one else field.items(), described.kind)


def _fill(described: _Description) -> Array:
    field = described.section["fill"]
    pattern = _elements(field.one_or_more(), described.kind)
    if len(pattern) == 0:
        raise field.error("there is nothing to fill with", "give a value, or a list to repeat.")
    repeats = (described.count + len(pattern) - 1) // len(pattern)
    return np.tile(pattern, repeats)[: described.count]


def _iota(described: _Description) -> Array:
    if described.kind.is_float:
        return _float_iota(described)
    return _integer_iota(described)


def _float_iota(described: _Description) -> Array:
    kind = described.kind
    section = described.section
    first = float(kind.from_bits(section["iota"].bits(kind)))
    step = float(kind.from_bits(section["step"].bits(kind))) if "step" in section else 1
    sequence = first + np.arange(described.count, dtype=np.float64) * step
    return elements_from(sequence, kind, section["iota"], "the sequence")


def _integer_iota(described: _Description) -> Array:
    kind = described.kind
    section = described.section
    first_bits = section["iota"].bits(kind)
    step = section.integer("step", -(2**63), 2**64 - 1, default=1)
    last = int(kind.from_bits(first_bits)) + step * max(described.count - 1, 0)
    elements_from([last], kind, section["iota"], "the end of the sequence")
    # Both ends fit, so arithmetic that wraps gives every element.
    sequence = np.arange(described.count, dtype=kind.raw) * (step & kind.mask) + first_bits
    return np.asarray(sequence).view(kind.storage)


def _random(described: _Description) -> Array:
    kind = described.kind
    section = described.section
    bits = ""
    if "bits" in section:
        bits = section["bits"].choice(["finite", "any"])
        if not kind.is_float or "range" in section:
            raise section["bits"].error("`bits` is for floats with no `range`", "remove one of them.")
    bounds = _bounds(section["range"], kind) if "range" in section else None
    seed = section["random"].integer(0, 2**64 - 1)
    return random_data(kind, seed, described.count, bounds, bits)


def _bounds(field: Field, kind: Type) -> Bounds:
    ends = _elements(field.items(), kind)
    if len(ends) != 2 or not np.isfinite(ends).all() or ends[0] > ends[1]:
        raise field.error("a range is two finite numbers, the lower first", "write `range: [0, 99]`.")
    low, high = ends.tolist()
    return low, high


def _boundary(described: _Description) -> Array:
    """One operand of the cross product of boundary values. Operand 0 changes fastest."""
    kind = described.kind
    operands = described.section.integer("of", 1, MAX_CROSSED, default=1)
    operand = described.section["boundary"].integer(0, operands - 1)
    combinations = np.arange(BOUNDARY_COUNT**operands)
    chosen = (combinations // BOUNDARY_COUNT**operand) % BOUNDARY_COUNT
    patterns: Array = np.array(boundary_bits(kind), kind.raw).take(chosen)
    return patterns.view(kind.storage)


def _file(described: _Description) -> Array:
    field = described.section["file"]
    try:
        mapped: Array = np.lib.format.open_memmap(field.path(), mode="r")
    except (OSError, ValueError, EOFError, OverflowError, TypeError, SyntaxError, TokenError) as problem:
        message = f"cannot read `{field.text()}`: {problem}"
        raise field.error(message, "save an array of numbers with `numpy.save`.") from None
    if mapped.dtype == np.dtype((np.void, described.kind.size)):  # as NumPy saves a dtype that is not its own
        mapped = mapped.view(described.kind.storage)
    return np.array(elements_from(mapped, described.kind, field, f"`{field.text()}`")).reshape(mapped.shape)


def _python(described: _Description) -> Array:
    host = read_host(described.field, described.common_keys)
    values = host()
    return elements_from(values, described.kind, described.field, "its result").reshape(np.asarray(values).shape)


class DataSource(NamedTuple):
    build: Callable[[_Description], Array]
    options: tuple[str, ...] = ()  # the other keys that it takes


SOURCES = {
    "value": DataSource(_value),
    "fill": DataSource(_fill, options=("parts",)),
    "iota": DataSource(_iota, options=("step",)),
    "random": DataSource(_random, options=("range", "bits")),
    "boundary": DataSource(_boundary, options=("of",)),
    "file": DataSource(_file),
    "python": DataSource(_python, options=("with",)),
}


def read_buffer(
    field: Field,
    kind: Type,
    other_keys: tuple[str, ...] = (),
    default_count: int | None = None,
    *,
    may_be_one: bool = False,
    may_be_large: bool = False,
) -> Buffer:
    """The caller reads the `other_keys`. A description with only a `count` gives an unwritten buffer."""
    if field.is_list or (may_be_one and field.is_text):
        return Buffer(kind, _elements(field.one_or_more(), kind))
    if not field.is_mapping:
        message = f"{field.name} is a buffer, and this is one value"
        raise field.error(message, "write a list, or `{fill: v, count: n}`.")

    source = _source_key(field)
    source_keys = (source, *SOURCES[source].options) if source else tuple(SOURCES)
    common_keys = ("count", "shape", "type", *other_keys)
    section = field.mapping([*source_keys, *common_keys])
    _check_type(section, kind, f"{field.name} holds {kind} in the kernel")
    is_uniform = may_be_large and (not source or (source == "fill" and section["fill"].is_text))
    most_bytes = MAX_SPARSE_BYTES if is_uniform else MAX_BUFFER_BYTES
    described = _Description(field, section, kind, common_keys, default_count, may_be_one, most_bytes)
    if is_uniform and described.count * kind.size >= LARGE_BYTES:
        return _large(described)
    buffer = _filled(described, source) if source else Buffer.unwritten(kind, described.count)
    if not described.shape:
        return buffer
    if math.prod(described.shape) != len(buffer.data):
        message = f"{field.name} has {len(buffer.data)} elements, and its `shape` has {math.prod(described.shape)}"
        raise field.error(message, "make them agree.")
    return replace(buffer, shape=described.shape)


def _filled(described: _Description, source: str) -> Buffer:
    field = described.field
    section = described.section
    kind = described.kind
    built = SOURCES[source].build(described)
    data = built.ravel()
    if "count" in section and len(data) != described.count:
        message = f"{field.name} has {len(data)} elements, and its `count` is {described.count}"
        raise field.error(message, "make them agree.")
    if "parts" in section:
        return Buffer(kind, data).overwritten(_parts(section["parts"], kind, len(data)))
    return Buffer(kind, data, shape=built.shape)


def _large(described: _Description) -> Buffer:
    kind = described.kind
    section = described.section
    if "fill" not in section:
        return Buffer.large(kind, Sparse(np.zeros(1, kind.storage), described.count), blank=True)
    parts = _parts(section["parts"], kind, described.count) if "parts" in section else []
    return Buffer.large(kind, Sparse(_elements([section["fill"]], kind), described.count, tuple(parts)))


def _parts(field: Field, kind: Type, room: int) -> list[Part]:
    parts = []
    total = 0
    for item in field.items():
        parts.append(read_part(item, kind, room))
        total += parts[-1].data.nbytes
        if total > MAX_BUFFER_BYTES:
            raise item.error(f"the parts come to over {MAX_BUFFER_BYTES:,} bytes", "make them smaller.")
    return parts


def _source_key(field: Field) -> str | None:
    named = [key for key in field.mapping() if key in SOURCES]
    if len(named) > 1:
        raise field.error(f"{field.name} has both `{named[0]}` and `{named[1]}`", "keep one of them.")
    return named[0] if named else None


def _check_type(section: Section, kind: Type, message: str) -> None:
    if "type" in section and section["type"].type() is not kind:
        raise section["type"].error(message, f"write `type: {kind}`, or leave it out.")


def read_part(field: Field, kind: Type, room: int) -> Part:
    """Data for a buffer of `room` elements: all of it, or from `start` as far as the data goes."""
    stated_start = field.find("start")
    start = stated_start.integer(0, room) if stated_start else 0
    buffer = read_buffer(field, kind, other_keys=("start",), default_count=room - start)
    if buffer.blank:
        raise field.error(f"{field.name} gives no values", suggest("", SOURCES))
    count = len(buffer.data)
    if start + count > room or (not stated_start and count < room):
        message = f"{field.name} gives {count} elements from {start}, where there are {room}"
        raise field.error(message, "give them all, or a part as `{start: 0, value: [...]}`.")
    return Part(start, buffer.data)


def read_parts(field: Field, kind: Type, room: int) -> list[Part]:
    """The same, or several as `{parts: [...]}`."""
    if field.find("parts") and len(field.mapping()) == 1:
        return _parts(field.mapping()["parts"], kind, room)
    return [read_part(field, kind, room)]


def read_scalar(field: Field, kind: Type) -> np.generic:
    if field.find("value"):
        section = field.mapping(["value", "type"])
        _check_type(section, kind, f"{field.name} is {kind} in the kernel")
        field = section["value"]
    if field.is_mapping or field.is_list:
        raise field.error(f"{field.name} is a scalar, and this describes a buffer", "write one number.")
    scalar: np.generic = kind.from_bits(field.bits(kind))
    return scalar
