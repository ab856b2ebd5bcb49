"""One row for the signature of each operation. Meanings and lowerings have their own tables, keyed by `Op`."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum, auto

from lanediff.reference.types import ALL_TYPES, BOOL, F32, F64, FLOATS, I32, I64, INTEGERS, NUMBERS, U32, U64, Type

WARP = 32


class Op(StrEnum):
    ADD = auto()
    SUB = auto()
    MUL = auto()
    DIV = auto()
    REM = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    SHL = auto()
    SHR = auto()
    NEG = auto()
    INVERT = auto()
    NOT = auto()
    EQ = auto()
    NE = auto()
    LT = auto()
    LE = auto()
    GT = auto()
    GE = auto()
    SELECT = auto()
    MIN = auto()
    MAX = auto()
    ABS = auto()
    MULHI = auto()
    CLZ = auto()
    CTZ = auto()
    POPCOUNT = auto()
    REVERSE_BITS = auto()
    ROTL = auto()
    ROTR = auto()
    ADD_SAT = auto()
    SUB_SAT = auto()
    FMA = auto()
    SQRT = auto()
    FLOOR = auto()
    CEIL = auto()
    TRUNC = auto()
    ROUND = auto()
    ISNAN = auto()
    ISINF = auto()
    EXP2 = auto()
    LOG2 = auto()
    SIN = auto()
    COS = auto()
    RSQRT = auto()
    CAST = auto()
    BITCAST = auto()
    SHUFFLE = auto()
    SHUFFLE_UP = auto()
    SHUFFLE_DOWN = auto()
    SHUFFLE_XOR = auto()
    BALLOT = auto()
    ANY = auto()
    ALL = auto()
    WARP_SUM = auto()
    WARP_MIN = auto()
    WARP_MAX = auto()
    ATOMIC_ADD = auto()
    ATOMIC_AND = auto()
    ATOMIC_OR = auto()
    ATOMIC_XOR = auto()
    ATOMIC_MIN = auto()
    ATOMIC_MAX = auto()
    ATOMIC_EXCHANGE = auto()
    ATOMIC_CAS = auto()
    ATOMIC_LOAD = auto()


class Family(StrEnum):
    EXACT = auto()
    APPROXIMATE = auto()
    CONVERSION = auto()
    WARP = auto()
    ATOMIC = auto()


@dataclass(frozen=True)
class Signature:
    """`operands` has a letter for each: T is one of `types`, B is bool, U is u32 and N is any integer type."""

    operands: str
    types: tuple[Type, ...]
    summary: str
    symbol: str = ""  # empty for an operation that is written as a call
    result: Type | None = None  # None: T, or the type that a conversion names
    family: Family = Family.EXACT


FIXED_OPERANDS = {"B": BOOL, "U": U32}
_BITWISE = (*INTEGERS, BOOL)
_ATOMIC_INTEGERS = (U32, I32, U64, I64)


def _approximate(summary: str) -> Signature:
    return Signature("T", (F32,), summary, family=Family.APPROXIMATE)


def _warp(operands: str, types: tuple[Type, ...], summary: str, result: Type | None = None) -> Signature:
    return Signature(operands, types, summary, result=result, family=Family.WARP)


def _atomic(operands: str, summary: str, types: tuple[Type, ...] = _ATOMIC_INTEGERS) -> Signature:
    return Signature(operands, types, summary, family=Family.ATOMIC)


SIGNATURES: dict[Op, Signature] = {
    Op.ADD: Signature("TT", NUMBERS, "sum; integers wrap", "+"),
    Op.SUB: Signature("TT", NUMBERS, "difference; integers wrap", "-"),
    Op.MUL: Signature("TT", NUMBERS, "product; integers wrap", "*"),
    Op.DIV: Signature("TT", NUMBERS, "quotient; integers truncate; by 0, all ones if unsigned and 0 if signed", "/"),
    Op.REM: Signature("TT", INTEGERS, "remainder, with the sign of the dividend; by 0 it is 0", "%"),
    Op.AND: Signature("TT", _BITWISE, "bitwise and", "&"),
    Op.OR: Signature("TT", _BITWISE, "bitwise or", "|"),
    Op.XOR: Signature("TT", _BITWISE, "bitwise exclusive or", "^"),
    Op.SHL: Signature("TN", INTEGERS, "left shift, by the count modulo the width", "<<"),
    Op.SHR: Signature("TN", INTEGERS, "right shift, by the count modulo the width; arithmetic if signed", ">>"),
    Op.NEG: Signature("T", NUMBERS, "negation; integers wrap", "-"),
    Op.INVERT: Signature("T", INTEGERS, "bitwise complement", "~"),
    Op.NOT: Signature("T", (BOOL,), "logical negation", "not "),
    Op.EQ: Signature("TT", ALL_TYPES, "equal; false for NaN", "==", BOOL),
    Op.NE: Signature("TT", ALL_TYPES, "not equal; true for NaN", "!=", BOOL),
    Op.LT: Signature("TT", NUMBERS, "less; false for NaN", "<", BOOL),
    Op.LE: Signature("TT", NUMBERS, "less or equal; false for NaN", "<=", BOOL),
    Op.GT: Signature("TT", NUMBERS, "greater; false for NaN", ">", BOOL),
    Op.GE: Signature("TT", NUMBERS, "greater or equal; false for NaN", ">=", BOOL),
    Op.SELECT: Signature("BTT", ALL_TYPES, "the second operand if the first holds, else the third; evaluates both"),
    Op.MIN: Signature("TT", NUMBERS, "the smaller; ignores one NaN, and -0 is below +0"),
    Op.MAX: Signature("TT", NUMBERS, "the larger; ignores one NaN, and -0 is below +0"),
    Op.ABS: Signature("T", NUMBERS, "magnitude; the lowest signed integer stays as it is"),
    Op.MULHI: Signature("TT", INTEGERS, "the high half of the full product"),
    Op.CLZ: Signature("T", INTEGERS, "leading zero bits; the width for 0"),
    Op.CTZ: Signature("T", INTEGERS, "trailing zero bits; the width for 0"),
    Op.POPCOUNT: Signature("T", INTEGERS, "bits set"),
    Op.REVERSE_BITS: Signature("T", INTEGERS, "the bits in reverse order"),
    Op.ROTL: Signature("TN", INTEGERS, "left rotation, by the count modulo the width"),
    Op.ROTR: Signature("TN", INTEGERS, "right rotation, by the count modulo the width"),
    Op.ADD_SAT: Signature("TT", INTEGERS, "sum, clamped to the type's range"),
    Op.SUB_SAT: Signature("TT", INTEGERS, "difference, clamped to the type's range"),
    Op.FMA: Signature("TTT", FLOATS, "a * b + c, rounded once"),
    Op.SQRT: Signature("T", FLOATS, "square root, correctly rounded"),
    Op.FLOOR: Signature("T", FLOATS, "the integer at or below"),
    Op.CEIL: Signature("T", FLOATS, "the integer at or above"),
    Op.TRUNC: Signature("T", FLOATS, "the integer toward zero"),
    Op.ROUND: Signature("T", FLOATS, "the nearest integer, ties to even"),
    Op.ISNAN: Signature("T", FLOATS, "whether it is NaN", result=BOOL),
    Op.ISINF: Signature("T", FLOATS, "whether it is infinite", result=BOOL),
    Op.EXP2: _approximate("2 to the power"),
    Op.LOG2: _approximate("logarithm to base 2"),
    Op.SIN: _approximate("sine"),
    Op.COS: _approximate("cosine"),
    Op.RSQRT: _approximate("reciprocal square root"),
    Op.CAST: Signature("T", ALL_TYPES, "the value in another type", family=Family.CONVERSION),
    Op.BITCAST: Signature("T", NUMBERS, "the bits as another type of the same width", family=Family.CONVERSION),
    Op.SHUFFLE: _warp("TU", ALL_TYPES, "the value in lane n"),
    Op.SHUFFLE_UP: _warp("TU", ALL_TYPES, "the value in lane lane_id - n"),
    Op.SHUFFLE_DOWN: _warp("TU", ALL_TYPES, "the value in lane lane_id + n"),
    Op.SHUFFLE_XOR: _warp("TU", ALL_TYPES, "the value in lane lane_id ^ n"),
    Op.BALLOT: _warp("T", (BOOL,), "a bit for each lane in which it holds", U32),
    Op.ANY: _warp("T", (BOOL,), "whether it holds in some lane"),
    Op.ALL: _warp("T", (BOOL,), "whether it holds in every lane"),
    Op.WARP_SUM: _warp("T", NUMBERS, "the sum over the warp, adding lanes 16, 8, 4, 2 and then 1 apart"),
    Op.WARP_MIN: _warp("T", NUMBERS, "the minimum over the warp"),
    Op.WARP_MAX: _warp("T", NUMBERS, "the maximum over the warp"),
    Op.ATOMIC_ADD: _atomic("T", "adds; floats may flush subnormals", (*_ATOMIC_INTEGERS, F32, F64)),
    Op.ATOMIC_AND: _atomic("T", "bitwise and"),
    Op.ATOMIC_OR: _atomic("T", "bitwise or"),
    Op.ATOMIC_XOR: _atomic("T", "bitwise exclusive or"),
    Op.ATOMIC_MIN: _atomic("T", "keeps the smaller"),
    Op.ATOMIC_MAX: _atomic("T", "keeps the larger"),
    Op.ATOMIC_EXCHANGE: _atomic("T", "replaces"),
    Op.ATOMIC_CAS: _atomic("TT", "stores the second value if the cell equals the first"),
    Op.ATOMIC_LOAD: _atomic("", "reads"),
}


def family(kind: Family) -> frozenset[Op]:
    return frozenset(op for op, signature in SIGNATURES.items() if signature.family is kind)


APPROXIMATE = family(Family.APPROXIMATE)
WARP_OPS = family(Family.WARP)
ATOMICS = family(Family.ATOMIC)
