"""One row for the CUDA C++ lowering of each operation, as an expression in its operands a, b and c.

Signed overflow is undefined in C++, so integers wrap in `{W}`, an unsigned type no narrower than `int`.
"""

from __future__ import annotations

from collections.abc import Callable

from lanediff.reference.language.ops import Op
from lanediff.reference.types import BOOL, F32, F64, I32, I64, U32, U64, Type

Row = str | Callable[[Type], str]

C_TYPES = {
    "u8": "unsigned char", "i8": "signed char", "u16": "unsigned short", "i16": "short", "u32": "unsigned",
    "i32": "int", "u64": "unsigned long long", "i64": "long long", "f32": "float", "f64": "double",
}  # fmt: skip
TO_BITS = {F32: "__float_as_uint({})", F64: "__double_as_longlong({})"}
FROM_BITS = {F32: "__uint_as_float({})", F64: "__longlong_as_double({})"}
SATURATING_CASTS = {I32: "int", U32: "uint", I64: "ll", U64: "ull"}


def _wrapping(symbol: str) -> Row:
    return lambda kind: f"a {symbol} b" if kind.is_float else f"({{W}})a {symbol} ({{W}})b"


def _divide(kind: Type) -> str:
    if kind.is_float:
        return "a / b"
    return "b == 0 ? 0 : b == -1 ? ({T})(0 - ({W})a) : a / b" if kind.is_signed else "b == 0 ? {high} : a / b"


def _extreme(name: str, tie: str) -> Row:
    """`fmin` and `fmax` need not order the two zeros."""

    def row(kind: Type) -> str:
        if not kind.is_float:
            return f"{name}(a, b)" if kind.bits >= 32 else f"{name}((int)a, (int)b)"
        merged = FROM_BITS[kind].format(f"{TO_BITS[kind].format('a')} {tie} {TO_BITS[kind].format('b')}")
        return f"a == b ? {merged} : f{name}{{f}}(a, b)"

    return row


def _mulhi(kind: Type) -> str:
    sign = "" if kind.is_signed else "u"
    return {32: f"__{sign}mulhi(a, b)", 64: f"__{sign}mul64hi(a, b)"}.get(kind.bits, "(i64)a * (i64)b >> {bits}")


def _saturating(symbol: str, overflow: str, underflow: str) -> Row:
    def row(kind: Type) -> str:
        tests = [(overflow, "{high}"), (underflow, "{low}")]
        kept = [f"{test} ? {limit} : " for test, limit in tests if kind.is_signed or "b < 0" not in test]
        return "".join(kept) + f"a {symbol} b"

    return row


def _shuffle(name: str) -> Row:
    # The shuffle runs before the choice, because every lane of the warp must take part in it.
    def row(kind: Type) -> str:
        operand = "a" if kind.bits >= 32 else "(int)a"
        return f"{{T}} moved = __{name}_sync(~0u, {operand}, b & 31); return b < 32 ? moved : a"

    return row


def _reduction(op: Op) -> Row:
    def row(kind: Type) -> str:
        other = f"({{T}})__shfl_xor_sync(~0u, {'a' if kind.bits >= 32 else '(int)a'}, distance)"
        step = f"{{T}} b = {other}; a = {expression(op, kind)};"
        return f"for (int distance = 16; distance; distance /= 2) {{{{ {step} }}}} return a"

    return row


ROWS: dict[Op, Row] = {
    Op.ADD: _wrapping("+"),
    Op.SUB: _wrapping("-"),
    Op.MUL: _wrapping("*"),
    Op.DIV: _divide,
    Op.REM: lambda kind: "b == 0 || b == -1 ? 0 : a % b" if kind.is_signed else "b == 0 ? 0 : a % b",
    Op.AND: "a & b",
    Op.OR: "a | b",
    Op.XOR: "a ^ b",
    Op.SHL: "({W})a << b % {bits}",
    Op.SHR: "a >> b % {bits}",
    Op.NEG: lambda kind: "-a" if kind.is_float else "0 - ({W})a",
    Op.INVERT: "~a",
    Op.NOT: "!a",
    Op.EQ: "a == b",
    Op.NE: "a != b",
    Op.LT: "a < b",
    Op.LE: "a <= b",
    Op.GT: "a > b",
    Op.GE: "a >= b",
    Op.SELECT: "a ? b : c",
    Op.MIN: _extreme("min", "|"),
    Op.MAX: _extreme("max", "&"),
    Op.ABS: lambda kind: "fabs{f}(a)" if kind.is_float else "a < 0 ? 0 - ({W})a : ({W})a" if kind.is_signed else "a",
    Op.MULHI: _mulhi,
    Op.CLZ: "__clz{ll}(({U})a) - {spare}",
    Op.CTZ: "a == 0 ? {bits} : __ffs{ll}(a) - 1",
    Op.POPCOUNT: "__popc{ll}(({U})a)",
    Op.REVERSE_BITS: "__brev{ll}(a) >> {spare}",
    Op.ROTL: "({W})({U})a << b % {bits} | ({U})a >> (0 - b) % {bits}",
    Op.ROTR: "({U})a >> b % {bits} | ({W})({U})a << (0 - b) % {bits}",
    Op.ADD_SAT: _saturating("+", "b > 0 && a > {high} - b", "b < 0 && a < {low} - b"),
    Op.SUB_SAT: _saturating("-", "b < 0 && a > {high} + b", "b > 0 && a < {low} + b"),
    Op.FMA: "fma{f}(a, b, c)",
    Op.SQRT: "sqrt{f}(a)",
    Op.FLOOR: "floor{f}(a)",
    Op.CEIL: "ceil{f}(a)",
    Op.TRUNC: "trunc{f}(a)",
    Op.ROUND: "rint{f}(a)",
    Op.ISNAN: "isnan(a)",
    Op.ISINF: "isinf(a)",
    Op.EXP2: "exp2f(a)",
    Op.LOG2: "__log2f(a)",
    Op.SIN: "__sinf(a)",
    Op.COS: "__cosf(a)",
    Op.RSQRT: "rsqrtf(a)",
    Op.SHUFFLE: _shuffle("shfl"),
    Op.SHUFFLE_UP: _shuffle("shfl_up"),
    Op.SHUFFLE_DOWN: _shuffle("shfl_down"),
    Op.SHUFFLE_XOR: _shuffle("shfl_xor"),
    Op.BALLOT: "__ballot_sync(~0u, a)",
    Op.ANY: "__any_sync(~0u, a)",
    Op.ALL: "__all_sync(~0u, a)",
    Op.WARP_SUM: _reduction(Op.ADD),
    Op.WARP_MIN: _reduction(Op.MIN),
    Op.WARP_MAX: _reduction(Op.MAX),
    Op.ATOMIC_ADD: lambda kind: "atomicAdd(a, b)" if kind.is_float else "atomicAdd(({U}*)a, ({U})b)",
    Op.ATOMIC_AND: "atomicAnd(({U}*)a, ({U})b)",
    Op.ATOMIC_OR: "atomicOr(({U}*)a, ({U})b)",
    Op.ATOMIC_XOR: "atomicXor(({U}*)a, ({U})b)",
    Op.ATOMIC_MIN: "atomicMin(a, b)",
    Op.ATOMIC_MAX: "atomicMax(a, b)",
    Op.ATOMIC_EXCHANGE: "atomicExch(({U}*)a, ({U})b)",
    Op.ATOMIC_CAS: "atomicCAS(({U}*)a, ({U})b, ({U})c)",
    Op.ATOMIC_LOAD: "*(volatile {T}*)a",
}


def expression(op: Op, kind: Type) -> str:
    row = ROWS[op]
    return row if isinstance(row, str) else row(kind)


def constant(kind: Type, bits: int) -> str:
    if kind is BOOL:
        return "true" if bits else "false"
    number = f"{bits if bits < 10000 else hex(bits)}{'ull' if kind.bits == 64 else 'u'}"
    return FROM_BITS[kind].format(number) if kind.is_float else number if kind in (U32, U64) else f"({kind}){number}"


def body(op: Op, kind: Type) -> str:
    """The statements of the function that does an operation."""
    integer = kind if kind.is_integer else U32
    text = expression(op, kind).format(
        T=kind,
        U=kind.unsigned,
        W=U64 if kind.bits == 64 else U32,
        bits=kind.bits,
        spare=max(32 - kind.bits, 0),
        f="f" * (kind is F32),
        ll="ll" * (kind.bits == 64),
        low=constant(integer, integer.lowest & integer.mask),
        high=constant(integer, integer.highest),
    )
    return f"{text};" if "return" in text else f"return {text};"


def conversion_body(op: Op, target: Type, source: Type) -> str:
    if op is Op.BITCAST:
        return f"return {(TO_BITS.get(source) or FROM_BITS.get(target) or '{}').format('a')};"
    if not (source.is_float and target.is_integer):
        return "return a != 0;" if target is BOOL else "return a;"
    whole = f"__{C_TYPES[source]}2{SATURATING_CASTS.get(target, 'int')}_rz(a)"
    clamped = whole if target.bits >= 32 else f"min(max({whole}, {target.lowest}), {target.highest})"
    return f"return a != a ? 0 : {clamped};"
