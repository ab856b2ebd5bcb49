"""PTX for the operations in which a whole warp takes part."""

from __future__ import annotations

from collections.abc import Callable

from lanediff.reference.language.ops import WARP
from lanediff.reference.types import BOOL, U32, Type

from .ptx_builder import Builder, Lowering, is_register
from .ptx_conversions import convert, select, wrapped
from .ptx_types import SUFFIX, UNTYPED

FULL_WARP = "0xffffffff"
LAST_SOURCE_LANES = {"idx": "31", "up": "0", "down": "31", "bfly": "31"}  # by a shuffle's mode
BUTTERFLY_DISTANCES = (16, 8, 4, 2, 1)
REDUX_CAPABILITY = 80
REDUX_SUFFIXES = ("u32", "s32")


def vote(form: str, result: Type) -> Lowering:
    def lower(code: Builder, kind: Type, holds: str) -> str:
        return code.make(result, f"vote.sync.{form}", holds, FULL_WARP)

    return lower


def _shuffle_word(code: Builder, kind: Type, mode: str, value: str, amount: str) -> str:
    return code.make(kind, f"shfl.sync.{mode}.b32", value, amount, LAST_SOURCE_LANES[mode], FULL_WARP)


def _shuffle_predicate(code: Builder, kind: Type, mode: str, value: str, amount: str) -> str:
    word = convert(code, U32, BOOL, value)
    return convert(code, BOOL, U32, _shuffle_word(code, U32, mode, word, amount))


def _shuffle_short(code: Builder, kind: Type, mode: str, value: str, amount: str) -> str:
    word = code.make(U32, "cvt.u32.u16", value)
    return code.make(kind, "cvt.u16.u32", _shuffle_word(code, U32, mode, word, amount))


def _shuffle_halves(code: Builder, kind: Type, mode: str, value: str, amount: str) -> str:
    halves = [code.register(U32), code.register(U32)]
    code.do("mov.b64", _vector(halves), value)
    moved = [_shuffle_word(code, U32, mode, half, amount) for half in halves]
    return code.make(kind, "mov.b64", _vector(moved))


def _vector(registers: list[str]) -> str:
    return "{" + ", ".join(registers) + "}"


# `shfl` moves 32 bits.
SHUFFLES: dict[str, Callable[[Builder, Type, str, str, str], str]] = {
    "pred": _shuffle_predicate,
    "b16": _shuffle_short,
    "b32": _shuffle_word,
    "b64": _shuffle_halves,
}


def shuffle(mode: str) -> Lowering:
    def lower(code: Builder, kind: Type, value: str, amount: str) -> str:
        value = code.held(kind, value)
        moved = SHUFFLES[UNTYPED[kind]](code, kind, mode, value, amount)
        # `shfl` looks only at the low five bits of its amount.
        if not is_register(amount) and int(amount, 0) < WARP:
            return moved
        in_warp = code.make(BOOL, "setp.lt.u32", amount, str(WARP))
        return select(code, kind, in_warp, moved, value)

    return lower


def reduction(opcode: str, combine: Lowering) -> Lowering:
    butterfly = shuffle("bfly")

    def lower(code: Builder, kind: Type, value: str) -> str:
        if SUFFIX[kind] in REDUX_SUFFIXES and code.capability >= REDUX_CAPABILITY:
            total = code.make(kind, f"redux.sync.{opcode}.{SUFFIX[kind]}", code.held(kind, value), FULL_WARP)
            return wrapped(code, kind, total) if opcode == "add" else total
        for distance in BUTTERFLY_DISTANCES:
            value = combine(code, kind, value, butterfly(code, kind, value, str(distance)))
        return value

    return lower
