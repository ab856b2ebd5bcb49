"""Reads the arguments of own kernels, each by the layout that the kernel declares for it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lanediff.reference.launch.plan import NULL, Argument, Buffer, Link, Pointer, Record
from lanediff.reference.launch.signature import (
    ArrayOf,
    Descriptor,
    Layout,
    Number,
    Opaque,
    PointerTo,
    Struct,
    Variable,
    contradicts,
    described,
    dtype_of,
    element_type,
    fits_scalar,
    may_point,
    target_of,
)
from lanediff.reference.launch.sparse import Part
from lanediff.reference.types import BOOL, U8, U64, Type

from .arguments import Arguments
from .data import read_buffer, read_scalar
from .fields import Field
from .structs import Packer, link_layout, names_members
from .tensor_maps import read_tensor_map

MAX_START = 1 << 40
NULLS = ("null", "Null", "NULL", "~", "nullptr")
BUFFER_KEYS = ("cast", "pointers")
TYPE_FIX = "state it, as in `{type: u32, value: 7}` or `{type: f32, fill: 0, count: 64}`."


class OwnArguments:
    """`declared` has the types that the case's program gives to its names, if it has a program."""

    def __init__(self, arguments: Arguments, variables: Mapping[str, Variable], declared: Mapping[str, Type]) -> None:
        self.arguments = arguments
        self.variables = variables  # those that the case sets
        self.declared = declared
        self.targets: dict[str, list[Layout | None]] = {}  # all that each buffer is taken for
        self._types: dict[str, Type] = {}  # known before the contents, which may point back to the buffer
        self._followed: list[str] = []

    # Parameters

    def named(self, name: str, layout: Layout, user: Field) -> Argument:
        """The case's argument of this name."""
        field = self.arguments.fields.get(name)
        if self.is_buffer(name, layout):
            return self._pointer_to(name, layout, user)
        if not field:
            kind = self.declared.get(name) or element_type(layout)
            if name in self.arguments and not (kind and fits_scalar(kind, layout)):
                raise user.error(f"`inputs` cannot give `{name}`, which is no known number", "describe it in `args`.")
            return self.arguments.scalar(name, kind or U8, user)
        self.arguments.used.add(name)
        value = self._value(field, layout, self.declared.get(name))
        if isinstance(value, Pointer) and not value.offset:
            self.arguments.aliases[name] = value.buffer
        elif isinstance(value, Record) and isinstance(layout, Struct):
            self.arguments.scalars[name] = np.frombuffer(value.data, (np.record, dtype_of(layout)))[0]
        elif isinstance(value, np.generic) and value is not NULL:
            self.arguments.scalars[name] = value
        return value

    def given(self, field: Field, layout: Layout) -> Argument:
        """What a step gives: the name of an argument, or a value."""
        if self._is_name(field):
            return self.named(field.text(), layout, field)
        return self._value(field, layout)

    def is_buffer(self, name: str, layout: Layout) -> bool:
        """Whether the argument describes the memory that this parameter points to."""
        field = self.arguments.fields.get(name)
        if name in self.arguments.buffers:
            return True
        if not field:
            return isinstance(layout, PointerTo)
        if field.find("tensor_map"):
            return isinstance(layout, PointerTo) or (may_point(layout) and layout.size != 0)
        value = field.find("value")
        is_number = field.is_text or (value and value.is_text and not names_members(field, target_of(layout)))
        return may_point(layout) and not is_number and not field.find("pointer")

    def _value(self, field: Field, layout: Layout, declared: Type | None = None) -> Argument:
        if may_point(layout) and self._is_pointer(field):
            return self._pointer(field, layout) or NULL
        if field.find("tensor_map") and layout.size in (0, Descriptor().size):
            layout = Descriptor()
        is_one = field.is_text or ((value := field.find("value")) and value.is_text)
        if isinstance(layout, Number | PointerTo) or (is_one and not names_members(field, layout)):
            return self._scalar(field, layout, declared)
        packer = Packer(layout.size, self._link)
        packer.pack(field, layout)
        return packer.record

    def _scalar(self, field: Field, layout: Layout, declared: Type | None) -> np.generic:
        stated = field.find("type")
        kind = stated.type() if stated else declared
        if not kind and isinstance(layout, PointerTo):
            raise self._not_a_pointer(field)
        if not kind and isinstance(layout, Struct):
            members = ", ".join(f"{member.name}: ..." for member in layout.members)
            raise field.error(f"{field.name} is a `{layout.name}` in the kernel", f"write `{{{members}}}`.")
        kind = kind or element_type(layout)
        if not kind:
            raise field.error(f"{field.name} has no type", TYPE_FIX)
        if not fits_scalar(kind, layout):
            message = f"{field.name} is {kind} here, and {described(layout)} in the kernel"
            raise field.error(message, "give it the kernel's type, or check the order of `args`.")
        return read_scalar(field, kind)

    # Pointers

    def _is_name(self, field: Field) -> bool:
        return field.is_text and field.text() in self.arguments

    def _is_pointer(self, field: Field) -> bool:
        return self._is_name(field) or (field.is_text and field.text() in NULLS) or bool(field.find("pointer"))

    def _not_a_pointer(self, field: Field) -> Exception:
        fix = "give the name of a buffer, `{pointer: name, start: n}` or `null`. In `args`, you can also describe one."
        return field.error(f"{field.name} is a pointer in the kernel, and this names no buffer", fix)

    def _link(self, field: Field, layout: Layout) -> Link | None:
        if not isinstance(layout, Descriptor):
            return self._pointer(field, layout)
        if self._is_name(field) and field.text() in self.arguments.fields:
            self.arguments.used.add(field.text())
            field = self.arguments.fields[field.text()]
        source = field.find("tensor_map")
        base = self._pointer(source, PointerTo(None)) if source else None
        if not base:
            fix = "write `{tensor_map: buffer, extents: [...], box: [...]}`."
            raise field.error(f"{field.name} is a tensor map in the kernel, and this maps no buffer", fix)
        return read_tensor_map(field, base, self._types[base.buffer])

    def _pointer(self, field: Field, layout: Layout) -> Pointer | None:
        if not self._is_pointer(field):
            raise self._not_a_pointer(field)
        if field.is_mapping:
            section = field.mapping(["pointer", "start"])
            base = self._pointer(section["pointer"], layout)
            if not base:
                raise field.error("a null pointer has no `start`", "write `null` alone.")
            start = section.integer("start", -MAX_START, MAX_START, default=0)
            return replace(base, offset=base.offset + start * self._types[base.buffer].size)
        name = field.text()
        if name not in self.arguments:
            return None
        further = self.arguments.fields.get(name)
        if name in self.variables or not further or not self._is_pointer(further):
            return self._pointer_to(name, layout, field)
        if name in self._followed:
            raise field.error(f"`{name}` points to itself", "describe a buffer for one of these names.")
        self.arguments.used.add(name)
        self._followed.append(name)
        pointer = self._pointer(further, layout)
        self._followed.pop()
        return pointer

    def _pointer_to(self, name: str, layout: Layout, user: Field) -> Pointer:
        if not may_point(layout):
            message = f"`{name}` is a buffer, and the kernel takes {described(layout)} there"
            raise user.error(message, "check the names and the order of `args`.")
        if name in self.variables and self.variables[name].is_constant:
            raise user.error(f"no pointer can be made to `{name}`, which is `__constant__`", "use a buffer.")
        self.buffer(name, target_of(layout), user)
        return Pointer(name)

    # Buffers

    def buffer(self, name: str, target: Layout | None, user: Field) -> None:
        """Builds it if it is new, and holds its type against what it is taken for."""
        field = self.arguments.fields.get(name)
        if name not in self._types:
            self._types[name] = self._build(name, field, target, user)
        kind = self._types[name]
        self.targets.setdefault(name, []).append(target)
        cast = field.find("cast") if field else None
        if contradicts(kind, target) and not (cast and cast.bits(BOOL)):
            wanted = element_type(target)
            fix = f"give it the type {wanted}. If the kernel is meant to reinterpret it, add `cast: true`."
            raise (field or user).error(f"`{name}` holds {kind}, and the kernel takes it for {wanted}", fix)

    def _build(self, name: str, field: Field | None, target: Layout | None, user: Field) -> Type:
        if name in self.arguments.buffers:
            return self.arguments.buffers[name].type
        variable = self.variables.get(name)
        if variable:
            target = variable.layout.item if isinstance(variable.layout, ArrayOf) else variable.layout
        if not field:
            buffer = self.arguments.buffer(name, element_type(target) or self.arguments.generated_type(name), user)
        elif items := self._items_to_pack(field, target):
            buffer = self._packed(name, field, items, target)
        else:
            buffer = self._data(name, field, target, variable)
        if variable:
            buffer = _as_variable(name, buffer, variable, field or user)
        self.arguments.add(name, buffer, field or user)
        return buffer.type

    def _items_to_pack(self, field: Field, target: Layout | None) -> list[Field]:
        """Nothing if it describes plain numbers."""
        if names_members(field, target) or field.find("tensor_map") or self._is_pointer(field):
            return [field]
        listed = field.find("value") or field
        items = listed.items() if listed.is_list else []
        return items if any(not item.is_text or self._is_pointer(item) for item in items) else []

    def _packed(self, name: str, field: Field, items: list[Field], target: Layout | None) -> Buffer:
        layout = target
        if not layout or isinstance(layout, Opaque) or (element_type(layout) is U64 and isinstance(layout, Number)):
            layout = link_layout(items[0])
        stated = None
        if field.is_mapping and items != [field]:
            stated = field.mapping(["value", "type", "cast"]).get("type")
        kind = stated.type() if stated else element_type(layout) or U8
        if layout.size % kind.size:
            raise field.error(f"items of {layout.size} bytes cannot be held as {kind}", "leave out its `type`.")
        self._types[name] = kind
        packer = Packer(len(items) * layout.size, self._link)
        for place, item in enumerate(items):
            packer.pack(item, layout, place * layout.size)
        return Buffer(kind, np.frombuffer(packer.data, kind.storage), links=packer.links)

    def _data(self, name: str, field: Field, target: Layout | None, variable: Variable | None) -> Buffer:
        stated = field.find("type")
        kind = stated.type() if stated else element_type(target)
        if not kind:
            fix = TYPE_FIX
            if isinstance(target, Struct):
                fix = f"list its structs member by member, or give it `type: u8`: a `{target.name}` has {target.size}."
            raise field.error(f"`{name}` has no type", fix)
        self._types[name] = kind
        count = variable.layout.size // kind.size if variable else None
        may_be_large = not (variable or self.declared or field.find("pointers"))
        buffer = read_buffer(field, kind, BUFFER_KEYS, count, may_be_one=bool(variable), may_be_large=may_be_large)
        if not field.find("pointers"):
            return buffer
        if buffer.blank:
            raise field.error(f"`{name}` has pointers, and no other data", "give it data, such as `fill: 0`.")
        packer = Packer(buffer.data.tobytes(), self._link)
        packer.add_pointers(field, 0, buffer.data.nbytes)
        return Buffer(kind, np.frombuffer(packer.data, kind.storage), links=packer.links)


def _as_variable(name: str, buffer: Buffer, variable: Variable, field: Field) -> Buffer:
    """What the case leaves out at the end is zeros."""
    size = variable.layout.size
    if buffer.data.nbytes > size or size % buffer.type.size:
        message = f"the variable `{name}` has {size:,} bytes, and is given {len(buffer.data):,} of {buffer.type}"
        raise field.error(message, "give it no more than it holds.")
    whole = replace(buffer, data=np.zeros(size // buffer.type.size, buffer.type.storage), variable=name.lstrip(":"))
    return whole.overwritten([Part(0, buffer.data)])
