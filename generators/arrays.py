"""Makes the arguments of a launch from Python values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import numpy.typing as npt

from lanediff.generators.casefile.data import as_elements
from lanediff.reference.errors import InputError
from lanediff.reference.launch.code import Code, Param, Role
from lanediff.reference.launch.plan import NULL, Argument, Buffer, Pointer, Span
from lanediff.reference.launch.signature import (
    UNKNOWN,
    Layout,
    Number,
    Parameter,
    bind_names,
    contradicts,
    described,
    element_type,
    fits_scalar,
    may_point,
    target_of,
)
from lanediff.reference.types import BY_DTYPE_NAME, Array, Type


@dataclass(frozen=True)
class Out:
    """A buffer that the kernel must write before anything reads it."""

    dtype: npt.DTypeLike
    count: int


@dataclass
class Bound:
    args: dict[str, Argument] = field(default_factory=dict)  # in the order of the parameters
    buffers: dict[str, Buffer] = field(default_factory=dict)
    places: dict[str, Span] = field(default_factory=dict)  # where each array that was given lies
    targets: dict[str, list[Layout | None]] = field(default_factory=dict)  # all that each buffer is taken for
    unread_signature: str = ""  # as for an OwnKernel

    def add_buffer(self, name: str, buffer: Buffer) -> None:
        self.buffers[name] = buffer
        self.point(name, Span(name, 0, len(buffer.data)))

    def point(self, name: str, place: Span) -> None:
        self.places[name] = place
        self.args[name] = Pointer(place.buffer, place.start * self.buffers[place.buffer].type.size)


def type_of(name: str, dtype: npt.DTypeLike) -> Type:
    if np.dtype(dtype).name not in BY_DTYPE_NAME:
        raise InputError(f"`{name}` holds {np.dtype(dtype)}", "pass its parts, as in `array.view(np.float32)`.")
    return BY_DTYPE_NAME[np.dtype(dtype).name]


def elements_of(name: str, values: object, kind: Type) -> Array:
    try:
        return as_elements(values, kind)
    except ValueError as problem:
        raise InputError(f"`{name}` does not fit {kind}: {problem}", f"give it numbers of type {kind}.") from None


def bind_program(kernel: Code, values: Mapping[str, object]) -> Bound:
    """For a kernel in the language, whose parameters say everything."""
    if values.keys() != {param.name for param in kernel.params}:
        names = ", ".join(param.name for param in kernel.params)
        raise InputError(f"`{kernel.name}` takes {names}", "pass each of them, by name.")
    bound = Bound()
    for param in kernel.params:
        if param.role is Role.SCALAR and not isinstance(values[param.name], Out):
            bound.args[param.name] = _scalar(param.name, values[param.name], param.type)
        else:
            bound.add_buffer(param.name, _buffer(param, values[param.name]))
    return bound


def _buffer(param: Param, value: object) -> Buffer:
    kind = param.type
    if param.role is Role.OUT:
        if not isinstance(value, Out) or np.dtype(value.dtype) != kind.dtype or value.count < 0:
            raise InputError(f"`{param.name}` is {param.role} of {kind}", f"pass `Out(np.{kind.dtype}, count)`.")
        return Buffer.unwritten(kind, value.count)
    if isinstance(value, Out):
        raise InputError(f"`{param.name}` is {param.role} of {kind}", "pass its values.")
    return Buffer(kind, elements_of(param.name, value, kind))


def _scalar(name: str, value: object, kind: Type) -> np.generic:
    elements = elements_of(name, value, kind)
    if np.asarray(value).ndim:
        raise InputError(f"`{name}` is a scalar", "pass one number.")
    scalar: np.generic = elements.view(kind.dtype)[0]
    return scalar


def bind_own(entry: str, parameters: tuple[Parameter, ...] | None, values: Mapping[str, object]) -> Bound:
    """With no `parameters`, the values are taken in their order, and at their word."""
    if parameters is None:
        parameters = tuple(Parameter(name, UNKNOWN) for name in values)
    wanted = [parameter.name for parameter in parameters]
    names = bind_names(entry, wanted, list(values))
    if extra := values.keys() - names:
        raise InputError(f"`{entry}` takes {', '.join(wanted)}", f"leave out `{min(extra)}`.")
    layouts = {name: parameter.layout for name, parameter in zip(names, parameters, strict=True)}

    bound = Bound()
    arrays: dict[str, Array] = {}
    for name, layout in layouts.items():
        value = values[name]
        if isinstance(value, Out):
            bound.add_buffer(name, _buffer(Param(name, _pointed_type(name, value, layout), Role.OUT), value))
        elif isinstance(value, np.ndarray) and value.ndim:
            _pointed_type(name, value, layout)
            arrays[name] = value
        else:
            bound.args[name] = _by_value(name, value, layout)
    for group in _overlapping(arrays):
        _add_together(bound, group)
    for name, place in bound.places.items():
        bound.targets.setdefault(place.buffer, []).append(target_of(layouts[name]))
    bound.args = {name: bound.args[name] for name in names}
    return bound


def _pointed_type(name: str, value: Out | Array, layout: Layout) -> Type:
    kind = type_of(name, value.dtype)
    if not may_point(layout):
        raise InputError(f"`{name}` is a buffer, and the kernel takes {described(layout)} there", "pass that.")
    wanted = element_type(target_of(layout))
    if wanted and contradicts(kind, target_of(layout)):
        fix = f"pass {wanted.dtype}: convert it with `astype`, or `view` it if the kernel is meant to reinterpret it."
        raise InputError(f"`{name}` holds {kind.dtype}, and the kernel takes it for {wanted.dtype}", fix)
    return kind


def _by_value(name: str, value: object, layout: Layout) -> Argument:
    if value is None and may_point(layout):
        return NULL
    if isinstance(value, bytes | np.void):
        data = value if isinstance(value, bytes) else value.tobytes()
        if layout.size not in (0, len(data)):
            raise InputError(f"`{name}` has {layout.size} bytes in the kernel, and {len(data)} here", "pass them all.")
        return data
    if isinstance(value, np.generic | np.ndarray):
        kind = type_of(name, value.dtype)
        if not fits_scalar(kind, layout):
            raise InputError(f"`{name}` is {kind} here, and {described(layout)} in the kernel", "pass that.")
        return _scalar(name, value, kind)
    if isinstance(layout, Number):
        return _scalar(name, value, layout.type)
    raise InputError(f"`{name}` has no type", "pass a NumPy array, a scalar such as `np.uint32(7)`, or an `Out`.")


def _overlapping(arrays: Mapping[str, Array]) -> list[dict[str, Array]]:
    """In groups that have no memory in common."""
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


def _add_together(bound: Bound, group: Mapping[str, Array]) -> None:
    """Arrays that share memory are one buffer, as they would be on a GPU. It takes the name of the first."""
    owner, first = next(iter(group.items()))
    kind = type_of(owner, first.dtype)
    if all(array.__array_interface__ == first.__array_interface__ for array in group.values()):
        bound.buffers[owner] = Buffer(kind, elements_of(owner, first, kind))
        for name in group:
            bound.point(name, Span(owner, 0, first.size))
        return
    lowest = min(array.ctypes.data for array in group.values())
    places = {}
    for name, array in group.items():
        start, stray_bytes = divmod(array.ctypes.data - lowest, kind.size)
        if stray_bytes or array.dtype != first.dtype or not array.flags.c_contiguous:
            message = f"{' and '.join(f'`{name}`' for name in group)} overlap, but not as slices of one flat array"
            raise InputError(message, "pass such slices, or a `copy()` if they are meant to be apart.")
        places[name] = Span(owner, start, array.size)
    data = np.empty(max(place.elements.stop for place in places.values()), kind.storage)
    bound.buffers[owner] = Buffer(kind, data)
    for name, place in places.items():
        data[place.elements] = elements_of(name, group[name], kind)
        bound.point(name, place)
