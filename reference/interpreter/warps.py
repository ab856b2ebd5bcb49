"""What each warp operation means. Operands have a row for each warp and a column for each of its lanes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from lanediff.reference.language.ops import WARP, Op
from lanediff.reference.types import Array, Type

from .meaning import MEANINGS, Meaning
from .values import Value

LANES = np.arange(WARP)


def _shuffle(source_lane: Callable[[Array], Array]) -> Meaning:
    def meaning(kind: Type, value: Array, amount: Array) -> Array:
        wanted = source_lane(amount.astype(np.int64))
        in_warp = (wanted >= 0) & (wanted < WARP)
        return np.take_along_axis(value, np.where(in_warp, wanted, LANES), axis=1)

    return meaning


def _reduction(op: Op) -> Meaning:
    """Combines lanes 16 apart, then 8, and so on. The result has one column."""

    def meaning(kind: Type, value: Array) -> Array:
        while value.shape[1] > 1:
            half = value.shape[1] // 2
            value = MEANINGS[op](kind, value[:, :half], value[:, half:])
        return value

    return meaning


def _ballot(kind: Type, votes: Array) -> Value:
    bits = votes.astype(np.int64) << LANES
    return bits.sum(axis=1, keepdims=True).astype(np.uint32)


WARP_MEANINGS: dict[Op, Meaning] = {
    Op.SHUFFLE: _shuffle(lambda amount: amount),
    Op.SHUFFLE_UP: _shuffle(lambda amount: LANES - amount),
    Op.SHUFFLE_DOWN: _shuffle(lambda amount: LANES + amount),
    Op.SHUFFLE_XOR: _shuffle(lambda amount: LANES ^ amount),
    Op.BALLOT: _ballot,
    Op.ANY: _reduction(Op.OR),
    Op.ALL: _reduction(Op.AND),
    Op.WARP_SUM: _reduction(Op.ADD),
    Op.WARP_MIN: _reduction(Op.MIN),
    Op.WARP_MAX: _reduction(Op.MAX),
}
