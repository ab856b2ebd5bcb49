"""Which numbers are easier to read than others, for a reducer to prefer them."""

from __future__ import annotations

from lanediff.reference.types import BOOL, Type

SMALL = 16  # past about this, a number is judged by its length and its bits set


def plainness(kind: Type, bits: int) -> int:
    """Smaller for numbers that are easier to read."""
    if kind.is_float:
        return {0: 0, kind.to_bits(1): 1}.get(bits, 2)
    magnitude = min(bits, kind.mask + 1 - bits)
    as_pattern = SMALL + magnitude.bit_length() + 2 * magnitude.bit_count()
    score = 2 * min(magnitude, as_pattern)
    if magnitude != bits:
        score += 1  # for the minus sign
    return score


def simpler_bits(kind: Type, bits: int) -> list[int]:
    """Numbers to try in place of this one."""
    if kind.is_float or kind is BOOL:
        return [0, kind.to_bits(1)]
    lowest_bit = bits & -bits
    highest_bit = (1 << bits.bit_length()) >> 1
    options = [0, 1, 2, kind.mask, lowest_bit, bits - lowest_bit, bits & 0xFF, bits >> 1, bits - 1, highest_bit]
    limit = plainness(kind, bits)
    return [option for option in dict.fromkeys(options) if option >= 0 and plainness(kind, option) < limit]
