"""How far a value may be from the reference's own, on a target that promises less than the language does.

Beside each value goes its *doubt*, whose first row is its `error` in each lane. An error of 0 means that the value is
certain, and an infinite one that it is *open*: it may be anything. An integer or a bool is always one or the other.

A target that regroups arithmetic can turn `(a + b) + c` into `a + (b + c)`, or `(a + b) * c` into `a * c + b * c`. The
error of such a *chain* cannot be told from its last step. But however it is grouped, each rounding costs at most one
unit in the last place of the chain's *scale*, which is its value with every term made positive. And if all the terms
are multiples of a *grain* that is coarse enough for that scale, no grouping rounds at all, so small whole numbers stay
certain. The other rows of a doubt carry these facts along the chain.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from lanediff.reference.language.ops import APPROXIMATE, Op
from lanediff.reference.language.support import Edge, Liberty, Support
from lanediff.reference.types import BOOL, Array, Type

from .approximations import APPROXIMATIONS
from .floats import is_subnormal
from .meaning import MEANINGS
from .values import Value, type_of

Doubt: TypeAlias = Array  # a row for each field of `Chain`, and a column for each lane or one for all


class Chain(NamedTuple):
    """Where `steps` is 0 the value starts a chain, and the last three fields follow from the value itself."""

    error: Value
    steps: Value = 0.0  # the operations that may be regrouped
    scale: Value = 0.0
    grain: Value = 0.0
    swing: Value = 0.0  # how far from 1, in powers of two, a regrouped part may get

    def packed(self) -> Doubt:
        doubt = np.array(np.broadcast_arrays(*map(np.atleast_1d, self)), np.float64)
        doubt[0, np.isnan(doubt[0])] = np.inf
        return doubt


class Operand(NamedTuple):
    value: Value
    doubt: Doubt


CERTAIN: Doubt = Chain(0.0).packed()
OPEN: Doubt = Chain(np.inf).packed()
ARITHMETIC = frozenset({Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.FMA})
COMPARISONS = frozenset({Op.EQ, Op.NE, Op.LT, Op.LE, Op.GT, Op.GE})
WAVES = frozenset({Op.SIN, Op.COS})


def in_doubt(doubt: Doubt) -> Array:
    """For each lane, whether the value may differ at all."""
    differs: Array = doubt[0] > 0
    return differs


def opened(doubt: Doubt, lanes: Value) -> Doubt:
    if not lanes.any():
        return doubt
    return np.where(lanes, OPEN, doubt)


def _open_with(operands: Sequence[Operand]) -> Doubt:
    """Open wherever an operand is in doubt."""
    doubt = CERTAIN
    for operand in operands:
        if operand.doubt is not CERTAIN:
            doubt = opened(doubt, in_doubt(operand.doubt))
    return doubt


def _wide(value: Value) -> Array:
    return np.atleast_1d(value).astype(np.float64)


def _swing(magnitude: Array) -> Array:
    return np.where(magnitude == 0, 0, abs(np.log2(magnitude)))


def _lowest_bit(magnitude: Array) -> Array:
    """The largest power of two that divides it."""
    fraction, exponent = np.frexp(magnitude)
    significand = np.ldexp(fraction, 53).astype(np.int64)
    lowest = np.ldexp((significand & -significand).astype(np.float64), exponent - 53)
    return np.where(magnitude == 0, np.inf, lowest)


def _chain(operand: Operand, goes_on: bool) -> Chain:
    """With every field filled in. Unless the chain `goes_on`, a new one starts here."""
    magnitude = abs(_wide(operand.value))
    error = operand.doubt[0]
    start = Chain(error, 0.0, magnitude + error, _lowest_bit(magnitude), _swing(magnitude))
    earlier = Chain(*operand.doubt)
    return Chain(*np.where(goes_on & (earlier.steps > 0), operand.doubt, start.packed()))


def _sum(a: Chain, b: Chain) -> Chain:
    scale = a.scale + b.scale
    swing = np.maximum(np.maximum(a.swing, b.swing), _swing(scale))
    return Chain(a.error + b.error, a.steps + b.steps + 1, scale, np.minimum(a.grain, b.grain), swing)


def _product(a: Chain, b: Chain) -> Chain:
    error = np.where((a.error > 0) | (b.error > 0), a.error * b.scale + b.error * a.scale, 0)
    return Chain(error, a.steps + b.steps + 1, a.scale * b.scale, a.grain * b.grain, a.swing + b.swing)


def _reciprocal(divisor: Chain, value: Value) -> Chain:
    magnitude = abs(_wide(value))
    largest = 1 / np.maximum(magnitude - divisor.error, 0)
    error = np.where(divisor.error > 0, largest - 1 / magnitude, 0)
    # Each factor of the divisor may become a division of its own, which costs several roundings.
    return Chain(error, 3 * divisor.steps, largest, 0.0, np.maximum(divisor.swing, _swing(magnitude)))


def _either(a: Chain, b: Chain) -> Chain:
    widest = Chain(*map(np.maximum, a, b))
    return widest._replace(grain=np.minimum(a.grain, b.grain))


def _epsilon(kind: Type) -> float:
    """One unit in the last place is at most this much of a normal value."""
    return 2.0**-kind.float_format.mantissa_bits


class Doubts:
    """The doubt of each operation's result, on one target."""

    def __init__(self, support: Support) -> None:
        self.support = support
        self.regroups = Liberty.REASSOCIATE in support.liberties
        self.fuses = self.regroups or Liberty.FUSE in support.liberties
        self.rounds_freely = Liberty.ANY_ROUNDING in support.liberties
        self.flushes = Edge.SUBNORMALS not in support.edges
        self.ignores_zero_sign = Liberty.ANY_ZERO_SIGN in support.liberties

    def of_any_value(self, kind: Type, value: Value, doubt: Doubt) -> Doubt:
        """Adds what holds of a value wherever it came from."""
        if kind.is_float and Liberty.FINITE_ONLY in self.support.liberties:
            return opened(doubt, ~np.isfinite(value))
        return doubt

    def of_operation(self, op: Op, kind: Type, result: Value, operands: Sequence[Operand]) -> Doubt:
        """`kind` is the result's type."""
        if op is Op.SELECT:
            condition, first, second = operands
            return opened(np.where(condition.value, first.doubt, second.doubt), in_doubt(condition.doubt))
        has_floats = kind.is_float or type_of(operands[0].value).is_float
        if not has_floats or not self.support.loosens_floats:
            return _open_with(operands)

        doubt = self._of_floats(op, kind, result, operands)
        if kind.is_float:
            doubt = self._with_accuracy(op, kind, result, operands[-1], doubt)
            doubt = self._near_the_limits(kind, result, doubt)
        for operand in operands:
            doubt = opened(doubt, np.isinf(operand.doubt[0]))
        if op in (Op.DIV, Op.RSQRT) and self.ignores_zero_sign:
            doubt = opened(doubt, operands[-1].value == 0)
        return doubt

    def _of_floats(self, op: Op, kind: Type, result: Value, operands: Sequence[Operand]) -> Doubt:
        first = operands[0]
        if op in ARITHMETIC:
            return self._arithmetic(op, kind, result, operands)
        if op in COMPARISONS:
            return self._comparison(*operands)
        match op:
            case Op.NEG | Op.ABS:
                return first.doubt
            case Op.MIN | Op.MAX:
                return _either(*(_chain(operand, self.regroups) for operand in operands)).packed()
            case Op.ISNAN | Op.ISINF:
                return CERTAIN  # a value whose error could reach infinity is open already
            case Op.BITCAST:
                return self._bitcast(first.value if kind.is_integer else result, first)
            case Op.CAST:
                return self._cast(kind, result, first)
        return self._function(op, kind, result, first)

    def _arithmetic(self, op: Op, kind: Type, result: Value, operands: Sequence[Operand]) -> Doubt:
        is_sum = op in (Op.ADD, Op.SUB)
        a, b, *addend = (_chain(operand, self.fuses if is_sum else self.regroups) for operand in operands)
        if is_sum:
            chain = _sum(a, b)
        elif op is Op.DIV:
            chain = _product(a, _reciprocal(b, operands[1].value))
        else:
            chain = _product(a, b)
        if addend:
            chain = _sum(chain, addend[0])
        if not self.fuses:
            chain = chain._replace(steps=1.0)

        rounded = chain._replace(error=chain.error + self._rounding(kind, result, chain))
        if self.regroups or op is Op.MUL:
            return rounded.packed()
        return Chain(rounded.error).packed()  # only a product can be fused with what follows

    def _rounding(self, kind: Type, result: Value, chain: Chain) -> Value:
        stands_alone = (chain.steps == 1) & (chain.error == 0)
        size = np.where(stands_alone, abs(_wide(result)), chain.scale)
        is_exact = size < chain.grain * 2 / _epsilon(kind)
        is_exact &= (chain.error == 0) & (chain.grain >= kind.float_format.smallest_normal)
        # The target and the reference both round at each step.
        of_the_chain = 2 * chain.steps * _epsilon(kind) * chain.scale
        rounding = np.where(stands_alone, self._one_rounding(result), of_the_chain)
        may_leave_range = (chain.steps > 1) & (chain.swing >= -kind.float_format.min_exponent)
        return np.where(may_leave_range, np.inf, np.where(is_exact, 0, rounding))

    def _one_rounding(self, result: Value) -> Value:
        return _wide(np.spacing(abs(result))) if self.rounds_freely else np.zeros(1)

    def _comparison(self, left: Operand, right: Operand) -> Doubt:
        """Terms may be moved from one side to the other, so the two make one chain."""
        difference = _sum(_chain(left, self.fuses), _chain(right, self.fuses))
        regrouping = self._rounding(type_of(left.value), left.value - right.value, difference)
        margin = difference.error + np.where(difference.steps > 1, regrouping, 0)
        is_clear = (margin == 0) | (abs(_wide(left.value) - _wide(right.value)) > margin)
        return opened(CERTAIN, ~is_clear)

    def _bitcast(self, as_float: Value, operand: Operand) -> Doubt:
        doubt = _open_with([operand])
        if self.flushes:
            doubt = opened(doubt, is_subnormal(type_of(as_float), as_float))
        if self.ignores_zero_sign and type_of(operand.value).is_float:
            doubt = opened(doubt, as_float == 0)
        return doubt

    def _cast(self, kind: Type, result: Value, operand: Operand) -> Doubt:
        source = type_of(operand.value)
        error = operand.doubt[0]
        if kind is BOOL:
            return self._comparison(operand, Operand(source.from_bits(0), CERTAIN))
        if kind.is_integer:
            lowest, highest = (MEANINGS[Op.CAST](kind, end) for end in _ends(operand))
            return opened(CERTAIN, (error > 0) & (lowest != highest))
        comes_back = MEANINGS[Op.CAST](source, result) == operand.value
        if source.is_integer:
            comes_back &= result != float(source.highest + 1)  # which is clamped on the way back
        rounding = np.where(comes_back, 0, self._one_rounding(result))
        return Chain(np.where(error > 0, error + 2 * _epsilon(kind) * (abs(result) + error), rounding)).packed()

    def _function(self, op: Op, kind: Type, result: Value, operand: Operand) -> Doubt:
        """Of one operand. All but the waves only rise or only fall, so the ends of its range give theirs."""
        error = operand.doubt[0]
        if op in APPROXIMATE and not any(accuracy.op is op for accuracy in self.support.accuracies):
            return _open_with([operand])  # the language's own bound holds only around a certain operand
        if op in WAVES:
            return Chain(error).packed()
        if op in APPROXIMATE:
            lowest, highest = map(APPROXIMATIONS[op].exact, _ends(operand))
        else:
            lowest, highest = (MEANINGS[op](kind, end) for end in _ends(operand))
        spread = np.where(error > 0, abs(highest - lowest), 0)
        if op is Op.SQRT:
            spread = spread + np.where(error > 0, 2 * _epsilon(kind) * highest, self._one_rounding(result))
        return Chain(spread).packed()

    def _with_accuracy(self, op: Op, kind: Type, result: Value, last: Operand, doubt: Doubt) -> Doubt:
        for accuracy in self.support.accuracies:
            if accuracy.op is not op:
                continue
            chain = Chain(*doubt)
            x = abs(_wide(last.value))
            x_error = last.doubt[0]
            size = np.maximum(chain.scale, abs(_wide(result)) + chain.error)
            ulps = accuracy.ulps + accuracy.ulps_per_unit * (x + x_error) + 0.5  # the half is the reference's own
            error = chain.error + ulps * _epsilon(kind) * size + accuracy.absolute
            is_promised = (accuracy.smallest <= np.maximum(x - x_error, 0)) & (x + x_error <= accuracy.largest)
            doubt = opened(chain._replace(error=error).packed(), ~is_promised)
        return doubt

    def _near_the_limits(self, kind: Type, result: Value, doubt: Doubt) -> Doubt:
        """A value that is not certain may overflow, or be flushed, where the reference's is not."""
        chain = Chain(*doubt)
        is_uncertain = in_doubt(doubt)
        if not is_uncertain.any():
            return doubt
        layout = kind.float_format
        least = layout.smallest_normal if self.flushes else layout.smallest_normal * _epsilon(kind)
        size = abs(_wide(result))
        widened = chain._replace(error=chain.error + least * (is_uncertain & (size - chain.error < least)))
        return opened(widened.packed(), is_uncertain & ~(size + chain.error <= layout.largest))


def _ends(operand: Operand) -> tuple[Array, Array]:
    value = _wide(operand.value)
    return value - operand.doubt[0], value + operand.doubt[0]
