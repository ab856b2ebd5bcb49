"""Makes the arguments of a launch from Python values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import numpy.typing as npt

from lanediff.generators.casefile.data import as_elements
from lanediff.generators.casefile.structs import STAND_IN, set_bit_field
from lanediff.reference.errors import InputError
from lanediff.reference.launch import plan as p
from lanediff.reference.launch.code import Code, Param, Role
from lanediff.reference.launch.signature import (
    UNKNOWN,
    ArrayOf,
    Descriptor,
    Layout,
    Member,
    Number,
    Opaque,
    Parameter,
    PointerTo,
    Struct,
    bind_names,
    contradicts,
    described,
    element_type,
    fits_scalar,
    may_point,
    target_of,
)
from lanediff.reference.launch.tensor_map import TensorLayout, check_tensor_map
from lanediff.reference.types import U8, Array, Type

from .tensors import Tensors
from .views import View, has_addresses, lay_out, overlapping, part_type, type_of


@dataclass(frozen=True)
class Out:
    """A buffer that the kernel must write before anything reads it."""

    dtype: npt.DTypeLike
    count: int


@dataclass(frozen=True)
class Mapped:
    """A tensor map over an array or a tensor."""

    base: object
    layout: TensorLayout


@dataclass
class Bound:
    args: dict[str, p.Argument] = field(default_factory=dict)  # in the order of the parameters
    buffers: dict[str, p.Buffer] = field(default_factory=dict)
    places: dict[str, p.Span] = field(default_factory=dict)  # where each array that was given starts, and its size
    targets: dict[str, list[Layout | None]] = field(default_factory=dict)  # all that each buffer is taken for
    unread_signature: str = ""  # as for an OwnKernel
    views: dict[str, View] = field(default_factory=dict)
    tensors: Tensors = field(default_factory=Tensors)

    def add_buffer(self, name: str, buffer: p.Buffer) -> None:
        self.buffers[name] = buffer
        self.places[name] = p.Span(name, 0, len(buffer.data))
        self.args[name] = p.Pointer(name)

    def add_arrays(self, arrays: Mapping[str, Array]) -> None:
        for group in overlapping(arrays):
            buffer, views = lay_out(group)
            self.buffers[next(iter(group))] = buffer
            self.views |= views
            for name, view in views.items():
                size = buffer.type.size
                self.places[name] = p.Span(view.buffer, view.offset // size, view.array.nbytes // size)

    def write_back(self, changed: Mapping[str, Array]) -> None:
        """Puts the final contents of some buffers into the arrays and tensors that they came from."""
        if lists := changed.keys() - {view.buffer for view in self.views.values()}:
            fix = "pass a NumPy array of records, whose dtype has the struct's members and `align=True`."
            raise InputError(f"the kernel changed `{min(lists)}`, which is a list and cannot take its results", fix)
        views = {name: view for name, view in self.views.items() if view.buffer in changed}
        for view in views.values():
            view.update(changed[view.buffer])
        self.tensors.send_back([view.array for view in views.values()])
        for name, view in views.items():
            if not view.array.flags.writeable and view.differs_from(changed[view.buffer]):
                raise InputError(f"the kernel changed `{name}`, which is read-only", "pass a `copy()` of it.")


def elements_of(name: str, values: object, kind: Type) -> Array:
    try:
        return as_elements(Tensors().as_array(name, values), kind)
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


def _buffer(param: Param, value: object) -> p.Buffer:
    kind = param.type
    if param.role is Role.OUT:
        if not isinstance(value, Out) or np.dtype(value.dtype) != kind.dtype or value.count < 0:
            raise InputError(f"`{param.name}` is {param.role} of {kind}", f"pass `Out(np.{kind.dtype}, count)`.")
        return p.Buffer.unwritten(kind, value.count)
    if isinstance(value, Out):
        raise InputError(f"`{param.name}` is {param.role} of {kind}", "pass its values.")
    shape = np.asarray(Tensors().as_array(param.name, value)).shape
    return p.Buffer(kind, elements_of(param.name, value, kind), shape=shape)


def _scalar(name: str, value: object, kind: Type) -> np.generic:
    elements = elements_of(name, value, kind)
    if np.asarray(value).ndim:
        raise InputError(f"`{name}` is a scalar", "pass one number.")
    scalar: np.generic = elements.view(kind.dtype)[0]
    return scalar


def bind_own(entry: str, parameters: tuple[Parameter, ...] | None, values: Mapping[str, object]) -> Bound:
    """By name, with each array flat and aligned. With no `parameters`, values are taken in order, and at their word."""
    if parameters is None:
        parameters = tuple(Parameter(name, UNKNOWN) for name in values)
    wanted = [parameter.name for parameter in parameters]
    names = bind_names(entry, wanted, list(values))
    if extra := values.keys() - names:
        raise InputError(f"`{entry}` takes {', '.join(wanted)}", f"leave out `{min(extra)}`.")
    renamed = [Parameter(name, parameter.layout) for name, parameter in zip(names, parameters, strict=True)]
    return _Binder(flattens=True).bind(renamed, values)


def bind_in_place(parameters: Sequence[Parameter], values: Mapping[str, object]) -> Bound:
    """Each array is passed as the address of its first element, as a GPU would get it."""
    return _Binder(flattens=False).bind(parameters, values)


@dataclass
class _Packed:
    """Bytes in which some arrays have yet to be given their addresses."""

    data: bytearray
    links: dict[int, tuple[str, TensorLayout | None]] = field(default_factory=dict)  # by offset


class _Binder:
    def __init__(self, flattens: bool) -> None:
        self._flattens = flattens
        self._bound = Bound()
        self._arrays: dict[str, Array] = {}
        self._tables: dict[str, _Packed] = {}  # buffers that hold pointers, structs or tensor maps
        self._targets: dict[str, Layout | None] = {}

    def bind(self, parameters: Sequence[Parameter], values: Mapping[str, object]) -> Bound:
        bound = self._bound
        args = {x.name: self._argument(x.name, values[x.name], x.layout) for x in parameters}
        bound.add_arrays(_flattened(self._arrays) if self._flattens else self._arrays)
        for name, table in self._tables.items():
            record = self._record(table)
            bound.buffers[name] = p.Buffer(U8, np.frombuffer(record.data, np.uint8), links=record.links)
        for name, place in bound.places.items():
            bound.targets.setdefault(place.buffer, []).append(self._targets[name])
        bound.args = {name: self._placed(arg) for name, arg in args.items()}
        return bound

    def _placed(self, arg: p.Argument | _Packed) -> p.Argument:
        if isinstance(arg, p.Pointer):
            return self._pointer_to(arg.buffer)
        return self._record(arg) if isinstance(arg, _Packed) else arg

    def _pointer_to(self, name: str) -> p.Pointer:
        view = self._bound.views.get(name)
        return p.Pointer(view.buffer, view.offset) if view else p.Pointer(name)

    def _record(self, packed: _Packed) -> p.Record:
        links: dict[int, p.Link] = {}
        for offset, (name, layout) in packed.links.items():
            pointer = self._pointer_to(name)
            links[offset] = pointer
            if layout:
                check_tensor_map(pointer.offset, layout)
                links[offset] = p.TensorMap(pointer, layout)
        return p.Record(bytes(packed.data), links)

    def _argument(self, name: str, value: object, layout: Layout) -> p.Argument | _Packed:
        """A pointer names its array, until the arrays are laid out."""
        value = self._bound.tensors.as_array(name, value)
        target = target_of(layout)
        if isinstance(value, Out):
            if not self._flattens:
                raise InputError(f"`{name}` is an `Out`, and this launch works in place", "pass an array to fill.")
            kind = self._checked(name, type_of(name, value.dtype), layout)
            self._bound.add_buffer(name, _buffer(Param(name, kind, Role.OUT), value))
        elif isinstance(value, np.ndarray) and (value.ndim or isinstance(layout, PointerTo)):
            self._checked(name, type_of(name, value.dtype) if self._flattens else part_type(name, value), layout, value)
            self._arrays[name] = np.asarray(value)
        elif isinstance(value, Mapped) and not isinstance(layout, PointerTo):
            return self._packed(name, value, Descriptor())
        elif isinstance(value, Mapped):
            table = f"{name}'s tensor map"  # its array has the plain name
            self._tables[table] = self._packed(name, value, Descriptor())
            return p.Pointer(table)
        elif isinstance(value, list | tuple) and isinstance(target, PointerTo | Struct | Descriptor):
            self._tables[name] = self._packed(name, value, ArrayOf(target, len(value)))
        elif isinstance(value, list | tuple | Mapping) and isinstance(layout, Struct | ArrayOf):
            return self._packed(name, value, layout)
        else:
            return _by_value(name, value, layout)
        return p.Pointer(name)

    def _checked(self, name: str, kind: Type, layout: Layout, array: Array | None = None) -> Type:
        target = target_of(layout)
        self._targets[name] = target
        if not may_point(layout):
            raise InputError(f"`{name}` is a buffer, and the kernel takes {described(layout)} there", "pass that.")
        wanted = element_type(target)
        if wanted and contradicts(kind, target):
            fix = f"pass {wanted.dtype}: convert it, or `view` it if the kernel is meant to reinterpret it."
            raise InputError(f"`{name}` holds {kind.dtype}, and the kernel takes it for {wanted.dtype}", fix)
        if array is not None and array.dtype.names and isinstance(target, Struct) and array.itemsize != target.size:
            message = f"`{name}` has records of {array.itemsize} bytes, and `{target.name}` has {target.size}"
            raise InputError(message, "give its dtype the struct's members, with `align=True`.")
        if array is not None and target and has_addresses(array, target):
            message = f"`{name}` holds addresses, and each launch has addresses of its own"
            raise InputError(message, "pass a list of the arrays that it points to, or zeros if the kernel fills it.")
        return kind

    def _packed(self, name: str, value: object, layout: Layout) -> _Packed:
        packed = _Packed(bytearray(layout.size))
        self._pack(packed, 0, name, value, layout)
        return packed

    def _pack(self, packed: _Packed, offset: int, name: str, value: object, layout: Layout) -> None:
        if isinstance(layout, Struct) and isinstance(value, list | tuple | Mapping):
            for member, item in _members(name, value, layout):
                self._pack_member(packed, offset + member.offset, f"{name}.{member.name}", item, member)
            return
        if isinstance(layout, ArrayOf) and isinstance(value, list | tuple | np.ndarray):
            if len(value) != layout.count:
                raise InputError(f"`{name}` has {layout.count} items, and {len(value)} here", "pass them all.")
            for index, item in enumerate(value):
                self._pack(packed, offset + index * layout.item.size, f"{name}[{index}]", item, layout.item)
            return
        data = bytes([STAND_IN]) * layout.size
        if isinstance(value, Mapped) and isinstance(layout, Descriptor):
            self._argument(name, value.base, PointerTo(None))
            packed.links[offset] = name, value.layout
        elif isinstance(arg := self._argument(name, value, layout), p.Pointer):
            packed.links[offset] = name, None
        elif isinstance(arg, bytes | np.generic):
            data = arg if isinstance(arg, bytes) else arg.tobytes()
        else:
            raise InputError(f"`{name}` is a tensor map, and the kernel takes {described(layout)} there", "pass that.")
        packed.data[offset : offset + layout.size] = data

    def _pack_member(self, packed: _Packed, offset: int, name: str, value: object, member: Member) -> None:
        if not member.bits:
            self._pack(packed, offset, name, value, member.layout)
            return
        if not isinstance(value, int) or not -(1 << member.bits - 1) <= value < 1 << member.bits:
            raise InputError(f"`{name}` is a field of {member.bits} bits", "pass a whole number that fits.")
        set_bit_field(packed.data, offset, member, value)


def _members(name: str, value: Sequence[object] | Mapping[str, object], layout: Struct) -> list[tuple[Member, object]]:
    """Of a union, only one need be given."""
    members = {member.name: member for member in layout.members}
    given = value if isinstance(value, Mapping) else dict(zip(members, value, strict=False))
    needed = {member.name for member in layout.members if not member.in_union}
    if len(given) < len(value) or not needed <= given.keys() <= members.keys():
        raise InputError(f"`{name}` has the members {', '.join(members)}", "give each of them, in order or by name.")
    return [(members[key], item) for key, item in given.items()]


def _by_value(name: str, value: object, layout: Layout) -> p.Argument:
    if value is None and may_point(layout):
        return p.NULL
    if isinstance(value, bytes | np.void):
        data = value if isinstance(value, bytes) else value.tobytes()
        if layout.size not in (0, len(data)):
            raise InputError(f"`{name}` has {layout.size} bytes in the kernel, and {len(data)} here", "pass them all.")
        return data
    if isinstance(value, np.generic | np.ndarray):
        kind = type_of(name, value.dtype)
        if not fits_scalar(kind, layout):
            fix = "pass that type, or a plain Python number."
            raise InputError(f"`{name}` is {kind} here, and {described(layout)} in the kernel", fix)
        return _scalar(name, value, kind)
    if isinstance(layout, Number):
        return _scalar(name, value, layout.type)
    if isinstance(layout, Opaque) and layout.is_integer and isinstance(value, int):
        return _scalar(name, value, Type(f"{'i' if value < 0 else 'u'}{8 * layout.size}"))
    if isinstance(layout, PointerTo):
        raise InputError(f"`{name}` is a pointer", "pass a NumPy array, a torch tensor, or `None` for null.")
    if isinstance(layout, Struct):
        raise InputError(f"`{name}` is a `{layout.name}`", "pass its members, as a tuple or a dict.")
    if isinstance(layout, Descriptor):
        raise InputError(f"`{name}` is a tensor map", "pass `lanediff.tensor_map(array, box)`.")
    raise InputError(f"`{name}` has no type", "pass a NumPy array, or a scalar such as `np.uint32(7)`.")


def _flattened(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Dense copies, which overlap as the arrays do."""
    flat: dict[str, Array] = {}
    for group in overlapping(arrays):
        owner, first = next(iter(group.items()))
        kind = type_of(owner, first.dtype)
        if all(array.__array_interface__ == first.__array_interface__ for array in group.values()):
            elements = elements_of(owner, first, kind).view(kind.dtype)
            flat |= dict.fromkeys(group, elements.reshape(first.shape or 1).copy())
            continue
        if not all(array.dtype == kind.dtype and array.flags.c_contiguous for array in group.values()):
            message = f"{' and '.join(f'`{name}`' for name in group)} overlap, but not as slices of one flat array"
            raise InputError(message, "pass such slices, or a `copy()` if they are meant to be apart.")
        buffer, views = lay_out(group)
        data = buffer.data.view(np.uint8)[buffer.lead :].copy()
        for name, view in views.items():
            flat[name] = replace(view, offset=view.offset - buffer.lead).within(data).view(kind.dtype).ravel()
    return {name: flat[name] for name in arrays}
