"""Random expressions over the variables in scope."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from lanediff.generators.fuzz.choices import Choices
from lanediff.generators.fuzz.values import constant_bits
from lanediff.reference.language import nodes as n
from lanediff.reference.language.expressions import FALSE, TRUE
from lanediff.reference.language.nodes import apply, cast
from lanediff.reference.language.ops import SIGNATURES, WARP, WARP_OPS, Family, Op
from lanediff.reference.language.support import Edge, Liberty
from lanediff.reference.types import BOOL, U32, Type

from .palette import Palette
from .vocabulary import TypedOp, Vocabulary

# Draws an operand that is neither a variable nor a literal. It need not have the type that was asked for.
OperandSource: TypeAlias = Callable[[Type], n.Expr]

SMALL_INTEGERS = 0x7F  # arithmetic on these is exact, so even a target with liberties has only one right answer
NAN_GUARD = (Op.SELECT, Op.ISNAN)
COMPARISONS = (Op.LT, Op.EQ, Op.NE, Op.LE, Op.GT, Op.GE)


class Expressions:
    """Whoever draws the statements keeps `readable`, `recent`, `sources` and `convergent` up to date."""

    def __init__(self, choices: Choices, vocabulary: Vocabulary, palette: Palette) -> None:
        self.choices = choices
        self.vocabulary = vocabulary
        self.palette = palette

        self.readable: list[n.Var] = []
        self.recent: n.Var | None = None  # assigned last; reading it next makes chains
        self.sources: list[OperandSource] = []
        self.convergent = True  # whether every lane of a workgroup is here

        self._short_circuits = "short_circuit" in palette.constructs
        self._earlier_integers: list[int] = []
        self._by_result: dict[Type, list[TypedOp]] = {}

    def operand(self, kind: Type, depth: int, literal: bool = True) -> n.Expr:
        """Any expression. `literal` says whether it may be a bare one."""
        if kind is BOOL and self.choices.chance(85):
            return self.condition(depth)
        if depth and self.choices.chance(55):
            return self.compound(kind, depth)
        return self.leaf(kind, literal)

    def leaf(self, kind: Type, literal: bool = True) -> n.Expr:
        if literal and self.choices.chance(self.palette.literals):
            return self._literal(kind)
        if self.sources and self.choices.chance(15):
            source = self.choices.pick(self.sources)
            return self.converted(kind, source(kind))
        return self.variable(kind)

    def variable(self, kind: Type) -> n.Expr:
        if self.recent and self.recent in self.readable and self.choices.chance(35):
            chosen = self.recent
        else:
            chosen = self.choices.pick(self.readable)
        if chosen.type.is_float != kind.is_float or chosen.type.bits != kind.bits:
            chosen = self.choices.pick(self.readable)  # a second try, so that conversions do not crowd out the rest
        return self.converted(kind, chosen)

    def compound(self, kind: Type, depth: int) -> n.Expr:
        """An operation, perhaps done in another type of the palette and converted."""
        if kind is BOOL:
            return self.condition(depth)
        working_type = kind
        if self.choices.chance(30):
            working_type = self.choices.pick(self.palette.types)
        if self._short_circuits and self.choices.chance(6):
            condition = self.condition(0)
            then = self._guarded(kind, depth - 1)
            otherwise = self._guarded(kind, depth - 1)
            return n.Choose(kind, condition, then, otherwise)
        options = self._operations_giving(working_type)
        if not options:
            return self.converted(kind, self.leaf(working_type))
        return self.converted(kind, self._operation(self.choices.pick(options), depth))

    def condition(self, depth: int) -> n.Expr:
        if depth > 0 and self._short_circuits and self.choices.chance(25):
            return self._and_or(depth)
        options = self._operations_giving(BOOL)
        if depth > 0 and options and self.choices.chance(50):
            return self._operation(self.choices.pick(options), depth)
        op = self.choices.pick(COMPARISONS)
        kind = self.choices.pick(self.palette.types)
        if self.vocabulary.allows(op, kind):
            return self._operation(TypedOp(op, kind), max(depth, 1))
        return self.variable(BOOL)

    def index(self, size: int) -> n.Expr:
        """Below `size`, which is a power of two."""
        if self.choices.chance(25):
            return n.Const(U32, self.choices.below(size))
        return apply(Op.AND, self.leaf(U32, literal=False), n.Const(U32, size - 1))

    def converted(self, kind: Type, value: n.Expr) -> n.Expr:
        source = value.type
        if source is kind:
            return value
        if self._may_bitcast(source, kind):
            if not source.is_float:
                return n.bitcast(kind, value)
            if isinstance(value, n.Var) and all(self.vocabulary.support.has(op, source) for op in NAN_GUARD):
                # The bits of a computed NaN are not defined.
                number = apply(Op.SELECT, apply(Op.ISNAN, value), n.Const(source, 0), value)
                return n.bitcast(kind, number)
        if source.is_float and kind.is_integer and Edge.FLOAT_TO_INTEGER_RANGE not in self.vocabulary.support.edges:
            return cast(kind, apply(Op.GT, value, n.Const(source, 0)))
        if source.is_integer and kind.is_float and self.vocabulary.support.loosens_floats and self.choices.chance(85):
            value = apply(Op.AND, value, n.Const(source, SMALL_INTEGERS))
        if self.vocabulary.allows(Op.CAST, source):
            return cast(kind, value)
        return self._literal(kind)

    def _may_bitcast(self, source: Type, target: Type) -> bool:
        if source.bits != target.bits or BOOL in (source, target):
            return False
        # Many integers are the bits of no ordinary float, and the bits of an inexact float are open.
        if self.vocabulary.support.loosens_floats and (source.is_float or target.is_float) and self.choices.chance(90):
            return False
        return Op.BITCAST in self.palette.operations and self.vocabulary.allows(Op.BITCAST, source)

    def _literal(self, kind: Type) -> n.Expr:
        """Often a relative of an earlier one, since many rules fire only on constants that cancel or match."""
        if kind.is_integer and self._earlier_integers and self.choices.chance(15):
            earlier = self.choices.pick(self._earlier_integers)
            relative = self.choices.pick([earlier, -earlier, ~earlier, earlier + 1, earlier - 1])
            return n.Const(kind, relative & kind.mask)
        bits = constant_bits(self.choices, kind, self.vocabulary.support)
        if kind.is_integer:
            self._earlier_integers.append(bits)
        return n.Const(kind, bits)

    def _and_or(self, depth: int) -> n.Expr:
        first = self.condition(depth - 1)
        second = self._guarded(BOOL, depth - 1)
        if self.choices.chance(50):
            return n.Choose(BOOL, first, then=second, otherwise=FALSE)
        return n.Choose(BOOL, first, then=TRUE, otherwise=second)

    def _guarded(self, kind: Type, depth: int) -> n.Expr:
        """An operand that only some lanes evaluate."""
        was_convergent = self.convergent
        self.convergent = False
        value = self.operand(kind, max(depth, 0))
        self.convergent = was_convergent
        return value

    def _operations_giving(self, result: Type) -> list[TypedOp]:
        """Those of the palette whose result has this type."""
        if result in self._by_result:
            return self._by_result[result]
        found = []
        for op in self.palette.operations:
            signature = SIGNATURES[op]
            if signature.family not in (Family.EXACT, Family.WARP):
                continue
            if signature.result is None:
                operand_types = [result]
            elif signature.result is result:
                operand_types = [*self.palette.types, BOOL]
            else:
                continue
            found += [TypedOp(op, kind) for kind in operand_types if self.vocabulary.allows(op, kind)]
        self._by_result[result] = found
        return found

    def _operation(self, operation: TypedOp, depth: int) -> n.Expr:
        op, kind = operation
        signature = SIGNATURES[op]
        if op in WARP_OPS and not self.convergent:
            return self.leaf(signature.result or kind)
        # One operand is seldom a literal, since an operation on literals alone tests only constant folding.
        varying = self.choices.below(len(signature.operands))
        args: list[n.Expr] = []
        for position, role in enumerate(signature.operands):
            match role:
                case "T":
                    literal = position != varying or self.choices.chance(4)
                    args.append(self.operand(kind, depth - 1, literal))
                case "B":
                    args.append(self.condition(depth - 1))
                case "N":
                    args.append(self._bit_count(kind, depth - 1))
                case "U":
                    args.append(self._lane_count(depth - 1))
        self._avoid_undefined(op, kind, args)
        return apply(op, *args)

    def _avoid_undefined(self, op: Op, kind: Type, args: list[n.Expr]) -> None:
        """Changes the operands, so that they cannot take a value at which the backend promises nothing."""
        edges = self.vocabulary.support.edges
        if op in (Op.DIV, Op.REM) and kind.is_integer and Edge.DIVISION_BY_ZERO not in edges:
            args[1] = apply(Op.OR, args[1], n.Const(kind, 1))
        if op in (Op.SHL, Op.SHR) and Edge.WIDE_SHIFT not in edges:
            args[1] = apply(Op.AND, args[1], n.Const(args[1].type, kind.bits - 1))
        if op in (Op.DIV, Op.SQRT) and kind.is_float and self._needs_finite_results(kind):
            args[-1] = apply(Op.MAX, apply(Op.ABS, args[-1]), n.const(kind, 0.25))
        if op is Op.ABS and kind.is_signed and kind.bits >= 32:
            # The ISA is silent on `abs` of the lowest value and LLVM takes it as undefined, so avoid it.
            args[0] = apply(self.choices.pick([Op.OR, Op.SHR]), args[0], n.Const(kind, 1))

    def _needs_finite_results(self, kind: Type) -> bool:
        """And has the operations with which to make sure of them."""
        support = self.vocabulary.support
        return Liberty.FINITE_ONLY in support.liberties and support.has(Op.MAX, kind) and support.has(Op.ABS, kind)

    def _bit_count(self, kind: Type, depth: int) -> n.Expr:
        """By how much to shift or rotate a value of this type."""
        if self.choices.chance(70):
            return self._literal_count(kind.bits)
        integers = [candidate for candidate in self.palette.types if candidate.is_integer]
        count_type = self.choices.pick(integers) if integers else U32
        return self.operand(count_type, depth, literal=False)

    def _lane_count(self, depth: int) -> n.Expr:
        """A lane or a distance, for a shuffle. It may lie outside the warp."""
        if self.choices.chance(70):
            return self._literal_count(WARP)
        return apply(Op.AND, self.operand(U32, depth, literal=False), n.Const(U32, 2 * WARP - 1))

    def _literal_count(self, limit: int) -> n.Expr:
        any_count = self.choices.below(limit + 2)
        notable = self.choices.pick([1, limit // 4, limit // 2, limit - 1])
        return n.Const(U32, self.choices.pick([any_count, notable]))
