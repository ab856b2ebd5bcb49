"""Reads the signatures of kernels and the types of variables from the DWARF in PTX that was compiled with `-G`."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Mapping

from elftools.dwarf.die import DIE
from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo
from msgspec.structs import replace

from lanediff.reference.launch.signature import (
    ArrayOf,
    Descriptor,
    Layout,
    Member,
    Number,
    Opaque,
    Parameter,
    PointerTo,
    Signatures,
    Struct,
    Variable,
)
from lanediff.reference.ptx.syntax.signature import narrow_floats_in, variable_name
from lanediff.reference.types import BF16, E4M3, E5M2, F16, F32, F64, INTEGERS, Category, Type

POINTER_DEPTH = 3  # how far pointers are followed, since a struct may point to itself
IS_CONSTANT = {4: True, 5: False}  # by the address classes of `__constant__` and `__device__` variables
CATEGORIES = {2: Category.BOOL, 4: Category.FLOAT, 5: Category.SIGNED, 6: Category.SIGNED}  # by DWARF's encodings
NUMBERS = {(kind.category, kind.size): kind for kind in (Type.BOOL, *INTEGERS, F32, F64)}
# Structs that stand for something other than their members: those of CUDA, PyTorch and CUTLASS.
KNOWN_STRUCTS: dict[str, Layout] = {
    **dict.fromkeys(("__half", "__half_raw", "Half", "half_t"), Number(F16)),
    **dict.fromkeys(("__nv_bfloat16", "__nv_bfloat16_raw", "BFloat16", "bfloat16_t"), Number(BF16)),
    **dict.fromkeys(("__nv_fp8_e4m3", "Float8_e4m3fn", "float_e4m3_t"), Number(E4M3)),
    **dict.fromkeys(("__nv_fp8_e5m2", "Float8_e5m2", "float_e5m2_t"), Number(E5M2)),
    **{f"__nv_fp8x{count}_{kind}": ArrayOf(Number(kind), count) for count in (2, 4) for kind in (E4M3, E5M2)},
    **dict.fromkeys(("CUtensorMap_st", "CUtensorMap"), Descriptor()),
}
TRANSPARENT_TAGS = ("DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_restrict_type")
POINTER_TAGS = ("DW_TAG_pointer_type", "DW_TAG_reference_type")
STRUCT_TAGS = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")
BASE_PREFIX = "__b_"  # CUDA 13.0 has no tag for a base class, and shows it as a member such as `__b_4Base`
ABSENT_SECTIONS = (
    "aranges frame str loc ranges line pubtypes pubnames addr str_offsets line_str loclists rnglists sup types"
)
_DATA = re.compile(r"^\s*\.b(8|16|32|64)\s+(.*)$", re.M)


def read_signatures(ptx: str, symbols: Mapping[str, str]) -> Signatures:
    """`symbols` has the symbol of each entry that is wanted."""
    reader = _Reader()
    parameters = {}
    variables = {}
    for die in _declarations(ptx):
        symbol = _text(die, "MIPS_linkage_name") or _text(die, "linkage_name") or _text(die, "name")
        space = _number(die, "address_class")
        if die.tag == "DW_TAG_subprogram" and symbol in symbols.values() and "DW_AT_low_pc" in die.attributes:
            found = tuple(reader.parameters(die))
            if len(found) == _parameter_count(ptx, symbol):  # or else names would go to the wrong places
                parameters[symbol] = found
        elif die.tag == "DW_TAG_variable" and space in IS_CONSTANT and not symbol.startswith("lanediff_entry_"):
            variables[variable_name(symbol)] = Variable(reader.type_of(die, depth=0), IS_CONSTANT[space])
    kernels = {entry: parameters[symbol] for entry, symbol in symbols.items() if symbol in parameters}
    return Signatures(kernels, variables, narrow_floats_in(ptx))


def _parameter_count(ptx: str, symbol: str) -> int:
    header = re.search(rf"\.entry\s+{re.escape(symbol)}\s*\(([^)]*)", ptx)
    return header[1].count(".param") if header else 0


def _declarations(ptx: str) -> Iterator[DIE]:
    absent = dict.fromkeys(f"debug_{name}_sec" for name in ABSENT_SECTIONS.split())
    dwarf = DWARFInfo(
        DwarfConfig(little_endian=True, machine_arch="x64", default_address_size=8),
        debug_info_sec=_section(ptx, "debug_info"),
        debug_abbrev_sec=_section(ptx, "debug_abbrev"),
        eh_frame_sec=None,
        gnu_debugaltlink_sec=None,
        **absent,
    )
    for unit in dwarf.iter_CUs():
        yield from unit.iter_DIEs()


def _section(ptx: str, name: str) -> DebugSectionDescriptor:
    """Assembles it. The addresses of labels are of no interest, and are left 0."""
    found = re.search(rf"\.section\s+\.{name}\s*\{{([^}}]*)", ptx)
    data = bytearray()
    for bits, values in _DATA.findall(found[1] if found else ""):
        for value in values.partition("//")[0].split(","):
            number = value.rpartition("+")[2].strip()
            word = int(number) if number.lstrip("-").isdecimal() else 0
            data += word.to_bytes(int(bits) // 8, "little", signed=word < 0)
    return DebugSectionDescriptor(io.BytesIO(data), name, 0, len(data), 0)


def _text(die: DIE, attribute: str) -> str:
    found = die.attributes.get(f"DW_AT_{attribute}")
    return str(found.value.decode(errors="replace")) if found else ""


def _number(die: DIE, attribute: str, default: int = 0) -> int:
    found = die.attributes.get(f"DW_AT_{attribute}")
    return int(found.value) if found else default


def _children(die: DIE, *tags: str) -> list[DIE]:
    return [child for child in die.iter_children() if child.tag in tags]


def _offset(member: DIE) -> int:
    found = member.attributes.get("DW_AT_data_member_location")
    if not found or isinstance(found.value, int):
        return _number(member, "data_member_location")
    [addition, *_] = DWARFExprParser(member.cu.structs).parse_expr(found.value)
    return int(addition.args[0]) if addition.args else 0


class _Reader:
    def __init__(self) -> None:
        self._layouts: dict[tuple[int, int], Layout] = {}

    def parameters(self, kernel: DIE) -> Iterator[Parameter]:
        dies = _children(kernel, "DW_TAG_formal_parameter")
        names = [_text(die, "name") for die in dies]
        for number, (name, die) in enumerate(zip(names, dies, strict=True), 1):
            is_named = name and names.count(name) == 1  # those of a pack share a name
            yield Parameter(name if is_named else f"parameter{number}", self.type_of(die, depth=0))

    def type_of(self, user: DIE, depth: int) -> Layout:
        if "DW_AT_type" not in user.attributes:
            return Opaque(0)
        die = user.get_DIE_from_attribute("DW_AT_type")
        if (die.offset, depth) not in self._layouts:
            self._layouts[die.offset, depth] = self._layout(die, depth)
        return self._layouts[die.offset, depth]

    def _layout(self, die: DIE, depth: int) -> Layout:
        size = _number(die, "byte_size")
        if die.tag in TRANSPARENT_TAGS:
            return self.type_of(die, depth)
        if die.tag in POINTER_TAGS:
            target = self.type_of(die, depth + 1) if depth < POINTER_DEPTH else Opaque(0)
            return PointerTo(target if target.size else None)
        if die.tag in STRUCT_TAGS:
            known = KNOWN_STRUCTS.get(_text(die, "name"))
            if known and known.size == size:
                return known
            return Struct(_text(die, "name"), size, tuple(self._members(die, depth)))
        if die.tag == "DW_TAG_array_type":
            return self._array(die, depth)
        category = CATEGORIES.get(_number(die, "encoding"), Category.UNSIGNED)
        if die.tag == "DW_TAG_enumeration_type":
            is_signed = any(_number(value, "const_value") < 0 for value in die.iter_children())
            category = Category.SIGNED if is_signed else Category.UNSIGNED
        if (category, size) in NUMBERS:
            return Number(NUMBERS[category, size])
        return Opaque(size)

    def _array(self, die: DIE, depth: int) -> Layout:
        layout = self.type_of(die, depth)
        for extent in reversed(_children(die, "DW_TAG_subrange_type")):
            layout = ArrayOf(layout, _number(extent, "count", default=_number(extent, "upper_bound", -1) + 1))
        return layout

    def _members(self, struct: DIE, depth: int) -> Iterator[Member]:
        in_union = struct.tag == "DW_TAG_union_type"
        for die in _children(struct, "DW_TAG_member", "DW_TAG_inheritance"):
            if "DW_AT_declaration" in die.attributes:  # a static one
                continue
            layout = self.type_of(die, depth)
            member = Member(_text(die, "name"), layout, _offset(die), in_union)
            if bits := _number(die, "bit_size"):  # DWARF counts from the top of the word
                shift = 8 * _number(die, "byte_size") - _number(die, "bit_offset") - bits
                member = replace(member, bits=bits, shift=shift)
            is_base = die.tag == "DW_TAG_inheritance" or member.name.startswith(BASE_PREFIX)
            is_part = is_base or not member.name
            if is_part and isinstance(layout, Struct):
                for inner in layout.members:
                    yield replace(inner, offset=member.offset + inner.offset, in_union=in_union or inner.in_union)
            elif member.name:
                yield member
