"""Turns descriptions of structs, arrays, pointers and tensor maps into the bytes that a kernel expects."""

from __future__ import annotations

from collections.abc import Callable

from lanediff.reference.launch.plan import Link, Record
from lanediff.reference.launch.signature import (
    ArrayOf,
    Descriptor,
    Layout,
    Member,
    Number,
    PointerTo,
    Struct,
    element_type,
)
from lanediff.reference.types import ARGUMENT_TYPES

from .data import read_buffer
from .fields import Field

# In the place of a link. It is not 0, so that a kernel which clears a pointer has changed something.
STAND_IN = 0xFF


def names_members(field: Field, layout: Layout | None) -> bool:
    """Whether it gives a struct member by member, and is not a description of data."""
    if not isinstance(layout, Struct) or not field.is_mapping:
        return False
    stated = field.find("type")
    if stated and stated.is_text and stated.text() in ARGUMENT_TYPES:
        return False
    return not field.mapping().keys().isdisjoint(member.name for member in layout.members)


class Packer:
    """Bytes that start as zeros. `read_link` gives None for a null pointer."""

    def __init__(self, data: bytes | int, read_link: Callable[[Field, Layout], Link | None]) -> None:
        self.data = bytearray(data)
        self.links: dict[int, Link] = {}
        self._read_link = read_link

    @property
    def record(self) -> Record:
        return Record(bytes(self.data), self.links)

    def pack(self, field: Field, layout: Layout, offset: int = 0) -> None:
        match layout:
            case Number():
                self._put(offset, field.bits(layout.type).to_bytes(layout.size, "little"))
            case PointerTo() | Descriptor():
                self._link(field, layout, offset)
            case Struct() if field.is_list or not field.find("type") or names_members(field, layout):
                self._struct(field, layout, offset)
            case ArrayOf() if field.is_list:
                self._array(field, layout, offset)
            case _:
                self._raw(field, layout, offset)

    def add_pointers(self, field: Field, start: int, size: int) -> None:
        """Those of a description's key `pointers`, which are placed by their offsets in bytes."""
        free = 0
        places = [(_offset(key, item), item) for key, item in field.mapping().mapping("pointers").items()]
        for offset, item in sorted(places, key=lambda place: place[0]):
            layout = link_layout(item)
            if not free <= offset <= size - layout.size:
                message = f"{layout.size} bytes at {offset:,} overlap another pointer, or do not fit in {size:,} bytes"
                raise item.key_error(message, "give its offset in bytes, from the start of the data.")
            self._link(item, layout, start + offset)
            free = offset + layout.size

    def _put(self, offset: int, data: bytes) -> None:
        self.data[offset : offset + len(data)] = data

    def _link(self, field: Field, layout: Layout, offset: int) -> None:
        link = self._read_link(field, layout)
        self._put(offset, bytes([STAND_IN if link else 0]) * layout.size)
        if link:
            self.links[offset] = link

    def _struct(self, field: Field, struct: Struct, offset: int) -> None:
        members = {member.name: member for member in struct.members}
        if field.is_list:
            if len(field.items()) != len(members):
                message = f"`{struct.name}` has {len(members)} members, and this has {len(field.items())}"
                raise field.error(message, f"give {', '.join(members)}.")
            given = dict(zip(members, field.items(), strict=True))
        else:
            required = [name for name, member in members.items() if not member.in_union]
            given = field.mapping(members, required)
        for name, item in given.items():
            member = members[name]
            if member.bits:
                self._bit_field(item, member, offset + member.offset)
            else:
                self.pack(item, member.layout, offset + member.offset)

    def _bit_field(self, field: Field, member: Member, offset: int) -> None:
        kind = element_type(member.layout)
        values = 1 << member.bits
        lowest = -values // 2 if kind and kind.is_signed else 0
        is_bool = kind and not kind.is_integer
        value = field.bits(kind) if kind and is_bool else field.integer(lowest, lowest + values - 1)
        set_bit_field(self.data, offset, member, value)

    def _array(self, field: Field, array: ArrayOf, offset: int) -> None:
        items = field.items()
        if len(items) != array.count:
            message = f"{field.name} has {array.count} elements in the kernel, and {len(items)} here"
            raise field.error(message, "give them all.")
        for place, item in enumerate(items):
            self.pack(item, array.item, offset + place * array.item.size)

    def _raw(self, field: Field, layout: Layout, offset: int) -> None:
        """Any description of data that has the right number of bytes."""
        stated = field.find("type")
        kind = stated.type() if stated else element_type(layout)
        if not kind:
            message = f"nothing says what the {layout.size} bytes of {field.name} hold"
            raise field.error(message, "give them a type, as in `{type: u32, value: [1, 2, 3]}`.")
        buffer = read_buffer(field, kind, ("pointers",), default_count=layout.size // kind.size, may_be_one=True)
        if buffer.blank:
            raise field.error(f"{field.name} is passed by value, and has no data", "give it data, such as `fill: 0`.")
        if buffer.data.nbytes != layout.size:
            message = f"{field.name} has {layout.size} bytes in the kernel, and {buffer.data.nbytes} here"
            raise field.error(message, "give all of it, with its padding.")
        self._put(offset, buffer.data.tobytes())
        if field.find("pointers"):
            self.add_pointers(field, offset, layout.size)


def set_bit_field(data: bytearray, offset: int, member: Member, value: int) -> None:
    """Its bits must still be zeros."""
    size = (member.shift + member.bits + 7) // 8
    bits = (value % (1 << member.bits)) << member.shift
    word = int.from_bytes(data[offset : offset + size], "little") | bits
    data[offset : offset + size] = word.to_bytes(size, "little")


def link_layout(field: Field) -> Layout:
    """For a link in a place whose type is not known."""
    return Descriptor() if field.find("tensor_map") else PointerTo(None)


def _offset(key: str, item: Field) -> int:
    if not (key.isascii() and key.isdecimal() and len(key) < 20):
        raise item.key_error(f"`{key}` is not an offset", "write the number of bytes before the pointer.")
    return int(key)
