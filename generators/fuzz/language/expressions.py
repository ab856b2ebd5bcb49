"""Random expressions over the variables in scope."""

from __future__ import annotations

from collections.abc import Callable

from lanediff.generators.fuzz.choices import Choices
from lanediff.generators.fuzz.values import constant_bits
from lanediff.reference.language import nodes as n
from lanediff.reference.language.expressions import FALSE, TRUE
from lanediff.reference.language.nodes import apply, cast
from lanediff.reference.language.ops import SIGNATURES, WARP, WARP_OPS, Family, Op
from lanediff.reference.language.support import Edge
from lanediff.reference.types import BOOL, INTEGERS, U32, Type

from .vocabulary import Palette, Vocabulary

COMPARISONS = (Op.LT, Op.EQ, Op.NE, Op.LE, Op.GT, Op.GE)


class Expressions:
    def __init__(self, choices: Choices, vocabulary: Vocabulary, palette: Palette) -> None:
        self.choices, self.vocabulary, self.palette = choices, vocabulary, palette
        self.readable: list[n.Var] = []
        self.recent: n.Var | None = None  # assigned last; reading it next makes chains
        self.sources: list[Callable[[Type], n.Expr]] = []  # of operands other than variables and literals
        self.convergent = True  # whether every lane of a workgroup is here
        self._integers: list[int] = []
        self._operations: dict[Type, list[tuple[Op, Type]]] = {}

    def operations(self, result: Type) -> list[tuple[Op, Type]]:
        """Those of the palette that give this type, each with the type of its operands."""
        if result not in self._operations:
            self._operations[result] = [
                (op, kind)
                for op in self.palette.operations
                if SIGNATURES[op].family in (Family.EXACT, Family.WARP)
                for kind in ([*self.palette.types, BOOL] if SIGNATURES[op].result else [result])
                if (SIGNATURES[op].result or kind) is result and self.vocabulary.allows(op, kind)
            ]
        return self._operations[result]

    def converted(self, kind: Type, value: n.Expr) -> n.Expr:
        source, vocabulary = value.type, self.vocabulary
        if source is kind:
            return value
        same_width = source.bits == kind.bits and BOOL not in (source, kind)
        if same_width and Op.BITCAST in self.palette.operations and vocabulary.allows(Op.BITCAST, source):
            if not source.is_float:
                return n.bitcast(kind, value)
            if isinstance(value, n.Var):  # the bits of a computed NaN are not defined
                return n.bitcast(kind, apply(Op.SELECT, apply(Op.ISNAN, value), n.Const(source, 0), value))
        if source.is_float and kind.is_integer and Edge.FLOAT_TO_INTEGER_RANGE not in vocabulary.support.edges:
            return cast(kind, apply(Op.GT, value, n.Const(source, 0)))
        return cast(kind, value) if vocabulary.allows(Op.CAST, source) else self.literal(kind)

    def literal(self, kind: Type) -> n.Expr:
        """Often a relative of an earlier one, since many rules fire only on constants that cancel or match."""
        choices = self.choices
        if kind.is_integer and self._integers and choices.chance(15):
            earlier = choices.pick(self._integers)
            return n.Const(kind, choices.pick([earlier, -earlier, ~earlier, earlier + 1, earlier - 1]) & kind.mask)
        bits = constant_bits(choices, kind)
        self._integers += [bits] * kind.is_integer
        return n.Const(kind, bits)

    def variable(self, kind: Type) -> n.Expr:
        choices = self.choices
        chosen = self.recent if self.recent in self.readable and choices.chance(35) else choices.pick(self.readable)
        assert chosen
        if chosen.type.is_float != kind.is_float or chosen.type.bits != kind.bits:
            chosen = choices.pick(self.readable)  # a second try, so that conversions do not crowd out the rest
        return self.converted(kind, chosen)

    def leaf(self, kind: Type, literal: bool = True) -> n.Expr:
        choices = self.choices
        if literal and choices.chance(self.palette.literals):
            return self.literal(kind)
        if self.sources and choices.chance(15):
            return self.converted(kind, choices.pick(self.sources)(kind))
        return self.variable(kind)

    def operand(self, kind: Type, depth: int, literal: bool = True) -> n.Expr:
        if kind is BOOL and self.choices.chance(85):
            return self.condition(depth)
        return self.compound(kind, depth) if depth and self.choices.chance(55) else self.leaf(kind, literal)

    def compound(self, kind: Type, depth: int) -> n.Expr:
        """An operation, perhaps done in another type of the palette and converted."""
        choices = self.choices
        if kind is BOOL:
            return self.condition(depth)
        inner = choices.pick(self.palette.types) if choices.chance(30) else kind
        if "short_circuit" in self.palette.constructs and choices.chance(6):
            condition = self.condition(0)
            return n.Choose(kind, condition, *(self._guarded(kind, depth - 1) for _ in range(2)))
        options = self.operations(inner)
        return self.converted(kind, self._apply(*choices.pick(options), depth) if options else self.leaf(inner))

    def condition(self, depth: int) -> n.Expr:
        choices, options = self.choices, self.operations(BOOL)
        if depth > 0 and "short_circuit" in self.palette.constructs and choices.chance(25):
            first, second = self.condition(depth - 1), self._guarded(BOOL, depth - 1)
            return n.Choose(BOOL, first, *((second, FALSE) if choices.chance(50) else (TRUE, second)))
        if depth > 0 and options and choices.chance(50):
            return self._apply(*choices.pick(options), depth)
        op, kind = choices.pick(COMPARISONS), choices.pick(self.palette.types)
        return self._apply(op, kind, max(depth, 1)) if self.vocabulary.allows(op, kind) else self.variable(BOOL)

    def _guarded(self, kind: Type, depth: int) -> n.Expr:
        """An operand that only some lanes evaluate."""
        outer, self.convergent = self.convergent, False
        value = self.operand(kind, max(depth, 0))
        self.convergent = outer
        return value

    def _apply(self, op: Op, kind: Type, depth: int) -> n.Expr:
        row, choices = SIGNATURES[op], self.choices
        if op in WARP_OPS and not self.convergent:
            return self.leaf(row.result or kind)
        args: list[n.Expr] = []
        varying = choices.below(len(row.operands))  # all-literal operations only test constant folding
        for at, role in enumerate(row.operands):
            if role == "T":
                args.append(self.operand(kind, depth - 1, literal=at != varying or choices.chance(4)))
            elif role == "B":
                args.append(self.condition(depth - 1))
            else:
                args.append(self._count(kind.bits if role == "N" else WARP, role, depth))
        edges = self.vocabulary.support.edges
        if op in (Op.DIV, Op.REM) and kind.is_integer and Edge.DIVISION_BY_ZERO not in edges:
            args[1] = apply(Op.OR, args[1], n.Const(kind, 1))
        if op in (Op.SHL, Op.SHR) and Edge.WIDE_SHIFT not in edges:
            args[1] = apply(Op.AND, args[1], n.Const(args[1].type, kind.bits - 1))
        if op is Op.ABS and kind.is_signed and kind.bits >= 32:
            # The ISA is silent on `abs` of the lowest value and LLVM takes it as undefined, so avoid it.
            args[0] = apply(choices.pick([Op.OR, Op.SHR]), args[0], n.Const(kind, 1))
        return apply(op, *args)

    def _count(self, limit: int, role: str, depth: int) -> n.Expr:
        choices = self.choices
        if choices.chance(70):
            any_count, notable = choices.below(limit + 2), choices.pick([1, limit // 4, limit // 2, limit - 1])
            return n.Const(U32, choices.pick([any_count, notable]))
        integers = [kind for kind in self.palette.types if kind in INTEGERS]
        count = self.operand(choices.pick(integers) if role == "N" and integers else U32, depth - 1, literal=False)
        return apply(Op.AND, count, n.Const(U32, 2 * WARP - 1)) if role == "U" else count

    def index(self, size: int) -> n.Expr:
        """Below `size`, which is a power of two."""
        if self.choices.chance(25):
            return n.Const(U32, self.choices.below(size))
        return apply(Op.AND, self.leaf(U32, literal=False), n.Const(U32, size - 1))
