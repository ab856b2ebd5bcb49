"""The instructions that wait for lanes of their warp: shuffles, votes, reductions, matches and elections."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from lanediff.reference.types import Array

from .forms import Form, Value
from .meanings import WARP, ActiveMask, Collective, instruction

LANE = np.arange(WARP)
LANE_BITS = (1 << LANE).astype(np.uint32)
MASK = "b32"
# Of a lane, the operand, and the bits that number its segment of the warp: the lane to read.
SHUFFLE_SOURCES: dict[str, Callable[[Array, Array, Array], Value]] = {
    "up": lambda lane, amount, segment: lane - amount,
    "down": lambda lane, amount, segment: lane + amount,
    "bfly": lambda lane, amount, segment: lane ^ amount,
    "idx": lambda lane, amount, segment: (lane & segment) | (amount & ~segment),
}
# Of the masks of the ayes and of the members.
VOTES: dict[str, Callable[[Array, Array], Value]] = {
    "ballot": lambda ayes, members: ayes,
    "any": lambda ayes, members: ayes != 0,
    "all": lambda ayes, members: ayes == members,
    "uni": lambda ayes, members: (ayes == 0) | (ayes == members),
}
REDUCERS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def packed(flags: Array) -> Array:
    """A mask for each row of 32."""
    masks: Array = np.packbits(flags, axis=1, bitorder="little").view(np.uint32)
    return masks


@instruction("shfl", "b32", "sync up|down|bfly|idx")
def _shuffle(form: Form) -> Collective:
    form.need("sync")
    mode = form.need(*SHUFFLE_SOURCES)

    def compute(members: Array, value: Array, amount: Array, control: Array) -> tuple[Value, ...]:
        segment = (control >> 8 & 31).astype(np.int32)
        limit = (LANE & segment) | ((control & 31).astype(np.int32) & ~segment)
        source = SHUFFLE_SOURCES[mode](LANE, (amount & 31).astype(np.int32), segment)
        inside = source >= limit if mode == "up" else source <= limit
        return np.where(inside, source, LANE), inside

    sources = ["b32", "b32", "b32", MASK]
    return Collective(sources=sources, results=["b32", "pred"], compute=compute, shuffles=True)


@instruction("vote", "b32", "sync ballot")
@instruction("vote", "pred", "sync any|all|uni")
def _vote(form: Form) -> Collective:
    form.need("sync")
    mode = form.need(*VOTES)

    def compute(members: Array, vote: Array) -> tuple[Value, ...]:
        return (VOTES[mode](packed(vote) & members, members),)

    return Collective(sources=["pred", MASK], results=[form.type], compute=compute)


@instruction("redux", "[su]32", "sync add|min|max")
@instruction("redux", "b32", "sync and|or|xor")
def _reduce(form: Form) -> Collective:
    form.need("sync")
    name = form.need(*REDUCERS)

    def compute(members: Array, value: Array) -> tuple[Value, ...]:
        limits = np.iinfo(value.dtype)
        identity = {"min": limits.max, "max": limits.min, "and": ~value.dtype.type(0)}.get(name, 0)
        result = np.zeros_like(value)
        for mask in np.unique(members):
            taken = np.where(mask & LANE_BITS, value, value.dtype.type(identity))
            total = REDUCERS[name].reduce(taken, axis=1, keepdims=True, dtype=value.dtype)
            result = np.where(members == mask, total, result)
        return (result,)

    return Collective(sources=[form.type, MASK], results=[form.type], compute=compute)


@instruction("match", "b(32|64)", "any|all sync")
def _match(form: Form) -> Collective:
    form.need("sync")
    mode = form.need("any", "all")

    def compute(members: Array, value: Array) -> tuple[Value, ...]:
        pairs = value[:, :, None] == value[:, None, :]
        equal = packed(pairs.reshape(-1, WARP)).reshape(value.shape) & members
        if mode == "any":
            return (equal,)
        unanimous = equal == members
        return np.where(unanimous, equal, np.uint32(0)), unanimous

    results = ["b32"] if mode == "any" else ["b32", "pred"]
    return Collective(sources=[form.type, MASK], results=results, compute=compute)


@instruction("elect", "")
def _elect(form: Form) -> Collective:
    form.need("sync")

    def compute(members: Array) -> tuple[Value, ...]:
        lowest = np.bitwise_count(~members & (members - np.uint32(1))).astype(np.uint32)
        return lowest, lowest == LANE

    return Collective(sources=[MASK], results=["b32", "pred"], compute=compute)


@instruction("activemask", "b32")
def _active_mask(form: Form) -> ActiveMask:
    return ActiveMask(results=["b32"])
