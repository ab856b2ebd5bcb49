"""What the instructions that wait for other lanes compute: shuffles, votes, reductions, matches and barriers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from lanediff.reference.types import Array

from .forms import Form, Unknown
from .ordering import WARP

LANE = np.arange(WARP)
LANE_BITS = (1 << LANE).astype(np.uint32)
# Of a lane, the operand, and the bits that number its segment of the warp: the lane to read.
SOURCES: dict[str, Callable[[Array, Array, Array], Any]] = {
    "up": lambda lane, amount, segment: lane - amount,
    "down": lambda lane, amount, segment: lane + amount,
    "bfly": lambda lane, amount, segment: lane ^ amount,
    "idx": lambda lane, amount, segment: (lane & segment) | (amount & ~segment),
}
REDUCERS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


@dataclass(frozen=True)
class Collective:
    sources: list[str]  # for a warp instruction, the member mask comes after these
    results: list[str]
    # Takes the members, then each source, all with a row for each warp or workgroup.
    compute: Callable[..., tuple[Any, ...]] = lambda members: ()
    whole_group: bool = False
    aligned: bool = False
    shuffles: bool = False  # `compute` then gives the lane to read, and whether it is in range


def packed(flags: Array) -> Array:
    """A mask for each row of 32."""
    masks: Array = np.packbits(flags, axis=1, bitorder="little").view(np.uint32)
    return masks


def _shuffle(form: Form) -> Collective:
    mode = form.need(*SOURCES)
    form.need_types("b32")

    def compute(members: Array, value: Array, amount: Array, control: Array) -> tuple[Any, ...]:
        amount, segment = (amount & 31).astype(np.int32), (control >> 8 & 31).astype(np.int32)
        limit = (LANE & segment) | ((control & 31).astype(np.int32) & ~segment)
        source = SOURCES[mode](LANE, amount, segment)
        inside = source >= limit if mode == "up" else source <= limit
        return np.where(inside, source, LANE), inside

    return Collective(["b32"] * 3, ["b32", "pred"], compute, shuffles=True)


def _vote(form: Form) -> Collective:
    votes: dict[str, Callable[[Array, Array], Any]] = {
        "ballot": lambda ayes, members: ayes,
        "any": lambda ayes, members: ayes != 0,
        "all": lambda ayes, members: ayes == members,
        "uni": lambda ayes, members: (ayes == 0) | (ayes == members),
    }
    count = votes[mode := form.need(*votes)]
    form.need_types("b32" if mode == "ballot" else "pred")
    return Collective(["pred"], [form.type], lambda members, vote: (count(packed(vote) & members, members),))


def _reduce(form: Form) -> Collective:
    reducer = REDUCERS[name := form.need(*REDUCERS)]
    form.need_types("[bsu]32")

    def compute(members: Array, value: Array) -> tuple[Any, ...]:
        limits = np.iinfo(value.dtype)
        identity = {"min": limits.max, "max": limits.min, "and": ~value.dtype.type(0)}.get(name, 0)
        result = np.zeros_like(value)
        for mask in np.unique(members):
            taken = np.where(mask & LANE_BITS, value, value.dtype.type(identity))
            result = np.where(members == mask, reducer.reduce(taken, axis=1, keepdims=True, dtype=value.dtype), result)
        return (result,)

    return Collective([form.type], [form.type], compute)


def _match(form: Form) -> Collective:
    everyone = form.need("any", "all") == "all"
    form.need_types("b(32|64)")

    def compute(members: Array, value: Array) -> tuple[Any, ...]:
        equal = packed((value[:, :, None] == value[:, None, :]).reshape(-1, WARP)).reshape(value.shape) & members
        return (equal * (equal == members), equal == members) if everyone else (equal,)

    return Collective([form.type], ["b32", "pred"], compute)


def _barrier(form: Form) -> Collective:
    if form.take("warp"):
        return Collective([], [])
    form.take("cta")
    aligned = bool(form.take("aligned")) or form.opcode == "bar"
    if not form.take("red"):
        return Collective(["u32"], [], lambda members, number: (), whole_group=True, aligned=aligned)
    mode = form.need("popc", "and", "or")
    form.need_types("u32" if mode == "popc" else "pred")

    def compute(members: Array, number: Array, vote: Array) -> tuple[Any, ...]:
        ayes = (vote & members).sum(axis=1, keepdims=True, dtype=np.uint32)
        return ({"popc": ayes, "or": ayes > 0, "and": ayes == members.sum(axis=1, keepdims=True)}[mode],)

    return Collective(["u32", "pred"], [form.type], compute, whole_group=True, aligned=aligned)


DECODERS = {"shfl": _shuffle, "vote": _vote, "redux": _reduce, "match": _match, "bar": _barrier, "barrier": _barrier}


@cache
def collective(text: str) -> Collective:
    form = Form(text)
    if not form.take("sync") and ".red" not in text:
        raise Unknown
    decoded = DECODERS[form.opcode](form)
    form.finish()
    return decoded
