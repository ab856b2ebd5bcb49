"""What a file's kernels take and what its variables hold, and whether what a user gives agrees with that."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import msgspec
import numpy as np

from lanediff.reference.errors import InputError
from lanediff.reference.types import NARROW_FLOATS, U64, Type

from .code import POINTER_BYTES
from .tensor_map import TENSOR_MAP_BYTES


class _Saved(msgspec.Struct, frozen=True, tag_field="layout_kind"):
    """Signatures are cached on disk."""


class Number(_Saved, frozen=True):
    type: Type

    @property
    def size(self) -> int:
        return self.type.size


class PointerTo(_Saved, frozen=True):
    target: Layout | None  # None for `void`, and for what is not known
    size: int = POINTER_BYTES


class ArrayOf(_Saved, frozen=True):
    item: Layout
    count: int

    @property
    def size(self) -> int:
        return self.item.size * self.count


class Member(_Saved, frozen=True):
    name: str
    layout: Layout
    offset: int = 0
    in_union: bool = False
    bits: int = 0  # for a bit-field, how many it has
    shift: int = 0  # and how many lie below it, from `offset` on


class Struct(_Saved, frozen=True):
    """With the members of its bases and of its unnamed unions as its own."""

    name: str
    size: int
    members: tuple[Member, ...]


class Descriptor(_Saved, frozen=True):
    """A `CUtensorMap`."""

    size: int = TENSOR_MAP_BYTES


class Opaque(_Saved, frozen=True):
    """So many bytes, which is all that PTX says of most things."""

    size: int  # 0 if not even that is known
    may_point: bool = False
    is_integer: bool = False  # of either sign


Layout: TypeAlias = Number | PointerTo | ArrayOf | Struct | Descriptor | Opaque
UNKNOWN = Opaque(0, may_point=True)


class Parameter(_Saved, frozen=True):
    name: str
    layout: Layout


class Variable(_Saved, frozen=True):
    layout: Layout
    is_constant: bool


class Signatures(_Saved, frozen=True):
    kernels: dict[str, tuple[Parameter, ...]]  # by entry, as the user named it
    variables: dict[str, Variable] = msgspec.field(default_factory=dict)
    narrow_floats: frozenset[Type] = frozenset()  # that the code computes with


def may_point(layout: Layout) -> bool:
    """Some kernels take an address as an integer."""
    return isinstance(layout, PointerTo) or (isinstance(layout, Opaque) and layout.may_point) or layout == Number(U64)


def target_of(layout: Layout) -> Layout | None:
    return layout.target if isinstance(layout, PointerTo) else None


def described(layout: Layout) -> str:
    match layout:
        case Number():
            return str(layout.type)
        case PointerTo():
            return "a pointer"
        case Descriptor():
            return "a tensor map"
    return f"{layout.size} bytes"


def _leaves(layout: Layout) -> Iterator[Layout]:
    match layout:
        case ArrayOf():
            yield from _leaves(layout.item)
        case Struct():
            for member in layout.members:
                yield from _leaves(Opaque(0) if member.bits else member.layout)
        case _:
            yield layout


def pointer_offsets(layout: Layout) -> list[int]:
    """In bytes. Those in a union are left out, since it may hold something else."""
    match layout:
        case PointerTo():
            return [0]
        case ArrayOf() if inner := pointer_offsets(layout.item):
            return [index * layout.item.size + offset for index in range(layout.count) for offset in inner]
        case Struct():
            members = [member for member in layout.members if not member.in_union]
            return [member.offset + offset for member in members for offset in pointer_offsets(member.layout)]
    return []


def element_type(layout: Layout | None) -> Type | None:
    """The one type of all that is in it, as f32 is for a `float4`. Pointers count as u64."""
    leaves = set(_leaves(layout)) if layout else set()
    if leaves and all(isinstance(leaf, PointerTo) for leaf in leaves):
        return U64
    match list(leaves):
        case [Number(kind)]:
            return kind
    return None


def contradicts(kind: Type, target: Layout | None) -> bool:
    """Whether a buffer of this type cannot be meant for a pointer to this. Signs and packing may differ."""
    wanted = element_type(target)
    if not target or not wanted or kind is wanted:
        return False
    if kind in NARROW_FLOATS:
        return not (wanted.is_integer and wanted.size == kind.size)
    if kind.is_float or (wanted.is_float and wanted not in NARROW_FLOATS):
        return True
    return kind.size not in (wanted.size, target.size)


def fits_scalar(kind: Type, layout: Layout) -> bool:
    """An integer given for a float of its size would run, as another number. Halves may be given as their bits."""
    if layout.size not in (0, kind.size):
        return False
    match layout:
        case Number(wanted) if wanted in NARROW_FLOATS:
            return kind is wanted or kind.is_integer
        case Number(wanted):
            return kind is wanted or (not wanted.is_float and (not kind.is_float or kind in NARROW_FLOATS))
        case PointerTo():
            return kind.is_integer
    return True


def check_tolerance(
    name: str, kind: Type, is_relative: bool, targets: Iterable[Layout | None], signatures: Signatures
) -> None:
    """Refuses a tolerance on integers that are the bits of floats. `targets` is what it is taken for."""
    if not kind.is_integer:
        return
    for wanted in map(element_type, targets):
        if wanted and wanted.is_float:
            message = f"`{name}` holds the bits of {wanted} values as {kind}, and a tolerance would apply to the bits"
            raise InputError(message, f"give it the type {wanted}, with its data and its answers as values.")
    suspects = [narrow for narrow in NARROW_FLOATS if narrow in signatures.narrow_floats and narrow.size == kind.size]
    if is_relative and suspects:
        message = f"`{name}` is {kind} in code that computes with {suspects[0]}, so `rtol` may be applied to bits"
        fix = f"give it the type {suspects[0]}, with its data and its answers as values. For true integers, use `atol`."
        raise InputError(message, fix)


def bind_names(entry: str, wanted: Sequence[str], given: Sequence[str]) -> list[str]:
    """The name that is given for each parameter: its own, or if the user has other names, the one in its place."""
    missing = [name for name in wanted if name not in given]
    if not missing:
        return list(wanted)
    takes = f"`{entry}` takes {', '.join(wanted)}"
    if len(given) < len(wanted):
        raise InputError(f"{takes}, and nothing is given for `{missing[0]}`", "give each of them, by name.")
    for place, name in enumerate(given):
        if name in wanted and wanted.index(name) != place:
            message = (
                f"{takes}. Nothing is called `{missing[0]}`, and taken in order `{name}` would be in another's place"
            )
            raise InputError(message, "call each argument what the kernel calls it.")
    return list(given[: len(wanted)])


def dtype_of(layout: Layout) -> np.dtype[Any]:
    """Without its bit-fields."""
    match layout:
        case Number():
            return layout.type.dtype
        case PointerTo():
            return U64.dtype
        case ArrayOf():
            return np.dtype((dtype_of(layout.item), (layout.count,)))
        case Struct():
            members = {member.name: member for member in layout.members if not member.bits}
            formats = [dtype_of(member.layout) for member in members.values()]
            offsets = [member.offset for member in members.values()]
            return np.dtype({"names": list(members), "formats": formats, "offsets": offsets, "itemsize": layout.size})
    return np.dtype((np.void, layout.size))
