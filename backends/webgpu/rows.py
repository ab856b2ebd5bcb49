"""One row for the WGSL lowering of each operation. What has no row is not supported.

A row is an expression in the operands a, b and c. `{T}` is their type and `{U}` its unsigned twin. Rows use WGSL's own
operator wherever that defines the same result, and correct it where it defines another, so that it is under test too.
"""

from __future__ import annotations

from collections.abc import Mapping

from lanediff import Op, Type

Variants = Mapping[tuple[Type, ...], str]

BOOL = (Type.BOOL,)
FLOATS = (Type.F32,)
NARROW = (Type.U32, Type.I32)
WIDE = (Type.U64, Type.I64)
SIGNED = (Type.I32, Type.I64)
UNSIGNED = (Type.U32, Type.U64)
INTEGERS = NARROW + WIDE

# The bit functions and the subgroup functions take only 32 bits, so a wide value goes through them in halves.
_HALVES = "let low = u32({U}(a) & 0xfffffffflu); let high = u32({U}(a) >> 32u);"


def _joined(low: str, high: str) -> str:
    return f"{{T}}(u64({low}) | (u64({high}) << 32u))"


def _counted(narrow: str, wide: str) -> Variants:
    return {NARROW: narrow, WIDE: f"{_HALVES} return {{T}}(u64({wide}));"}


def _rotated(left: str, right: str) -> str:
    return f"{{T}}(({{U}}(a) << ({left} % {{bits}}u)) | ({{U}}(a) >> ({right} % {{bits}}u)))"


def _shifted(symbol: str) -> Variants:
    """WGSL takes the count modulo 32, and says nothing of 64 bits."""
    return {NARROW: f"a {symbol} b", WIDE: f"a {symbol} (b % 64u)"}


def _shuffle(source: str, is_inside: str) -> Variants:
    """A source outside the warp is the lane itself."""
    origin = f"let origin = select(lane, {source}, {is_inside});"
    return {
        BOOL: f"{origin} return subgroupShuffle(u32(a), origin) != 0u;",
        NARROW + FLOATS: f"{origin} return subgroupShuffle(a, origin);",
        WIDE: f"{origin} {_HALVES} return {_joined('subgroupShuffle(low, origin)', 'subgroupShuffle(high, origin)')};",
    }


# Long multiplication, with digits of half the width.
_HIGH_PRODUCT = (
    "let digit = ({U}(1) << {half}u) - 1; let x = {U}(a); let y = {U}(b);"
    " let first = (x >> {half}u) * (y & digit) + (((x & digit) * (y & digit)) >> {half}u);"
    " let second = (x & digit) * (y >> {half}u) + (first & digit);"
    " let high = (x >> {half}u) * (y >> {half}u) + (first >> {half}u) + (second >> {half}u);"
)
_CLAMPED = "select({highest}, {lowest}, a < 0)"
_EXPONENT = "(bitcast<u32>(a) & 0x7fffffffu)"
# A weak exchange may fail though the values are equal.
_STRONG_CAS = (
    "var seen = b; loop {{ let tried = atomicCompareExchangeWeak(&{array}[a], b, c); seen = tried.old_value;"
    " if (tried.exchanged || seen != b) {{ break; }} }} return seen;"
)

ROWS: dict[Op, str | Variants] = {
    Op.ADD: "a + b",
    Op.SUB: "a - b",
    Op.MUL: "a * b",
    # In WGSL an integer divided by 0 is itself.
    Op.DIV: {FLOATS: "a / b", SIGNED: "select(a / b, {T}(0), b == 0)", UNSIGNED: "select(a / b, {highest}, b == 0)"},
    Op.REM: "a % b",
    Op.AND: "a & b",
    Op.OR: "a | b",
    Op.XOR: {BOOL: "a != b", INTEGERS: "a ^ b"},
    Op.SHL: _shifted("<<"),
    Op.SHR: _shifted(">>"),
    Op.NEG: {FLOATS + SIGNED: "-a", UNSIGNED: "0 - a"},
    Op.INVERT: "~a",
    Op.NOT: "!a",
    Op.EQ: "a == b",
    Op.NE: "a != b",
    Op.LT: "a < b",
    Op.LE: "a <= b",
    Op.GT: "a > b",
    Op.GE: "a >= b",
    Op.SELECT: "select(c, b, a)",
    Op.MIN: "min(a, b)",
    Op.MAX: "max(a, b)",
    Op.ABS: "abs(a)",
    Op.MULHI: {
        UNSIGNED: f"{_HIGH_PRODUCT} return high;",
        SIGNED: f"{_HIGH_PRODUCT} return {{T}}(high) - select({{T}}(0), b, a < 0) - select({{T}}(0), a, b < 0);",
    },
    Op.CLZ: _counted("countLeadingZeros(a)", "countLeadingZeros(high) + select(0u, countLeadingZeros(low), high == 0)"),
    Op.CTZ: _counted(
        "countTrailingZeros(a)", "countTrailingZeros(low) + select(0u, countTrailingZeros(high), low == 0)"
    ),
    Op.POPCOUNT: _counted("countOneBits(a)", "countOneBits(low) + countOneBits(high)"),
    Op.REVERSE_BITS: {
        NARROW: "reverseBits(a)",
        WIDE: f"{_HALVES} return {_joined('reverseBits(high)', 'reverseBits(low)')};",
    },
    Op.ROTL: _rotated("b", "(0u - b)"),
    Op.ROTR: _rotated("(0u - b)", "b"),
    Op.ADD_SAT: {
        UNSIGNED: "select(a + b, {highest}, a + b < a)",
        SIGNED: f"select(a + b, {_CLAMPED}, (~(a ^ b) & (a ^ (a + b))) < 0)",
    },
    Op.SUB_SAT: {
        UNSIGNED: "select(a - b, {T}(0), a < b)",
        SIGNED: f"select(a - b, {_CLAMPED}, ((a ^ b) & (a ^ (a - b))) < 0)",
    },
    Op.FMA: "fma(a, b, c)",
    Op.SQRT: "sqrt(a)",
    Op.FLOOR: "floor(a)",
    Op.CEIL: "ceil(a)",
    Op.TRUNC: "trunc(a)",
    Op.ROUND: "round(a)",
    Op.ISNAN: f"{_EXPONENT} > 0x7f800000u",
    Op.ISINF: f"{_EXPONENT} == 0x7f800000u",
    Op.EXP2: "exp2(a)",
    Op.LOG2: "log2(a)",
    Op.SIN: "sin(a)",
    Op.COS: "cos(a)",
    Op.RSQRT: "inverseSqrt(a)",
    # For a warp operation, `lane` is the lane's place in its subgroup, which has `{warp}` lanes.
    Op.SHUFFLE: _shuffle("b", "b < {warp}u"),
    Op.SHUFFLE_UP: _shuffle("lane - b", "b <= lane"),
    Op.SHUFFLE_DOWN: _shuffle("lane + b", "b < {warp}u - lane"),
    Op.SHUFFLE_XOR: _shuffle("lane ^ b", "b < {warp}u"),
    Op.BALLOT: "subgroupBallot(a).x",
    Op.ANY: "subgroupAny(a)",
    Op.ALL: "subgroupAll(a)",
    Op.WARP_SUM: {NARROW + FLOATS: "subgroupAdd(a)"},
    Op.WARP_MIN: {NARROW + FLOATS: "subgroupMin(a)"},
    Op.WARP_MAX: {NARROW + FLOATS: "subgroupMax(a)"},
    # For an atomic, `a` is an index into `{array}`.
    Op.ATOMIC_ADD: "atomicAdd(&{array}[a], b)",
    Op.ATOMIC_AND: "atomicAnd(&{array}[a], b)",
    Op.ATOMIC_OR: "atomicOr(&{array}[a], b)",
    Op.ATOMIC_XOR: "atomicXor(&{array}[a], b)",
    Op.ATOMIC_MIN: "atomicMin(&{array}[a], b)",
    Op.ATOMIC_MAX: "atomicMax(&{array}[a], b)",
    Op.ATOMIC_EXCHANGE: "atomicExchange(&{array}[a], b)",
    Op.ATOMIC_CAS: _STRONG_CAS,
    Op.ATOMIC_LOAD: "atomicLoad(&{array}[a])",
}
OPERATIONS = frozenset({*ROWS, Op.CAST, Op.BITCAST})
GAPS = frozenset((op, kind) for op in (Op.WARP_SUM, Op.WARP_MIN, Op.WARP_MAX) for kind in WIDE)
