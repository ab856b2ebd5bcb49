"""One row for the OpenCL C lowering of each type and each operation. What has no row is not supported.

An operation's row is an expression in its operands a, b and c. `{T}` is their type, `{U}` its unsigned twin, and `{W}`
the type in which it wraps. Rows use the built-in function wherever OpenCL defines the same result, since the device's
library is under test too.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from lanediff import Op, Type

Variants = Mapping[tuple[Type, ...], str]


@dataclass(frozen=True)
class OpenCLType:
    name: str
    stored: str  # in memory and as a parameter, where `bool` is not allowed
    unsigned: str  # of the same width
    wraps_in: str  # signed overflow is undefined, so arithmetic is done in an unsigned type no narrower than `int`
    literal: str  # around the bits
    atomics: str = ""  # how the names of its atomic functions begin


OPENCL_TYPES = {
    Type.BOOL: OpenCLType("bool", "uchar", "uchar", "uint", "{}"),
    Type.U8: OpenCLType("uchar", "uchar", "uchar", "uint", "((uchar){}u)"),
    Type.I8: OpenCLType("char", "char", "uchar", "uint", "as_char((uchar){}u)"),
    Type.U16: OpenCLType("ushort", "ushort", "ushort", "uint", "((ushort){}u)"),
    Type.I16: OpenCLType("short", "short", "ushort", "uint", "as_short((ushort){}u)"),
    Type.U32: OpenCLType("uint", "uint", "uint", "uint", "{}u", "atomic"),
    Type.I32: OpenCLType("int", "int", "uint", "uint", "as_int({}u)", "atomic"),
    Type.U64: OpenCLType("ulong", "ulong", "ulong", "ulong", "{}ul", "atom"),
    Type.I64: OpenCLType("long", "long", "ulong", "ulong", "as_long({}ul)", "atom"),
    Type.F32: OpenCLType("float", "float", "uint", "uint", "as_float({:#x}u)", "atomic"),
    Type.F64: OpenCLType("double", "double", "ulong", "ulong", "as_double({:#x}ul)", "atom"),
}
FLOATS = (Type.F32, Type.F64)
SIGNED = (Type.I8, Type.I16, Type.I32, Type.I64)
UNSIGNED = (Type.U8, Type.U16, Type.U32, Type.U64)
INTEGERS = SIGNED + UNSIGNED


def _wrapped(expression: str) -> str:
    return f"as_{{T}}(({{U}})({expression}))"


def _arithmetic(symbol: str) -> Variants:
    return {FLOATS: f"a {symbol} b", INTEGERS: _wrapped(f"({{W}})a {symbol} ({{W}})b")}


def _extreme(name: str, merge: str) -> Variants:
    # `fmin` and `fmax` may give either zero, and need not ignore a signalling NaN.
    tie = f"as_{{T}}(as_{{U}}(a) {merge} as_{{U}}(b))"
    return {FLOATS: f"isnan(a) ? b : isnan(b) ? a : a == b ? {tie} : f{name}(a, b)", INTEGERS: f"{name}(a, b)"}


_NEGATED = _wrapped("0 - ({W})a")
_REVERSED = "{W} r = 0; for (int i = 0; i < {bits}; i++) r = r << 1 | (({W})a >> i & 1); return as_{T}(({U})r);"
_ATOMIC_FLOAT_ADD = (
    "volatile {space} {U}* cell = (volatile {space} {U}*)a; {U} seen = 0, old;"
    " do {{ old = seen; seen = {atomic}_cmpxchg(cell, old, as_{U}(as_{T}(old) + b)); }} while (seen != old);"
    " return as_{T}(old);"
)

ROWS: dict[Op, str | Variants] = {
    Op.ADD: _arithmetic("+"),
    Op.SUB: _arithmetic("-"),
    Op.MUL: _arithmetic("*"),
    Op.DIV: {
        FLOATS: "a / b",
        SIGNED: f"b == 0 ? 0 : b == -1 ? {_NEGATED} : a / b",
        UNSIGNED: "b == 0 ? ({T})-1 : a / b",
    },
    Op.REM: {SIGNED: "b == 0 || b == -1 ? 0 : a % b", UNSIGNED: "b == 0 ? 0 : a % b"},
    Op.AND: "a & b",
    Op.OR: "a | b",
    Op.XOR: "a ^ b",
    Op.SHL: _wrapped("({W})a << b % {bits}"),
    Op.SHR: "a >> b % {bits}",
    Op.NEG: {FLOATS: "-a", INTEGERS: _NEGATED},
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
    Op.ABS: {FLOATS: "fabs(a)", SIGNED: f"a < 0 ? {_NEGATED} : a", UNSIGNED: "a"},
    Op.MULHI: "mul_hi(a, b)",
    Op.CLZ: "clz(a)",
    Op.CTZ: "popcount(({U})(~({W})a & (({W})a - 1)))",  # OpenCL C 1.2 has no `ctz`
    Op.POPCOUNT: "popcount(a)",
    Op.REVERSE_BITS: _REVERSED,
    Op.ROTL: "rotate(a, ({T})(b % {bits}))",
    Op.ROTR: "rotate(a, ({T})((0 - b) % {bits}))",
    Op.ADD_SAT: "add_sat(a, b)",
    Op.SUB_SAT: "sub_sat(a, b)",
    Op.FMA: "fma(a, b, c)",
    Op.SQRT: "sqrt(a)",
    Op.FLOOR: "floor(a)",
    Op.CEIL: "ceil(a)",
    Op.TRUNC: "trunc(a)",
    Op.ROUND: "rint(a)",
    Op.ISNAN: "isnan(a)",
    Op.ISINF: "isinf(a)",
    # OpenCL allows 3 ulp, and the language only 2 on a subnormal result.
    Op.EXP2: {(Type.F32,): "a < -126 ? exp2(a + 64) * 0x1p-64f : exp2(a)"},
    Op.LOG2: "log2(a)",
    Op.SIN: "sin(a)",
    Op.COS: "cos(a)",
    Op.RSQRT: "rsqrt(a)",
    # For an atomic, `a` points to the cell, which lies in `{space}`.
    Op.ATOMIC_ADD: {FLOATS: _ATOMIC_FLOAT_ADD, INTEGERS: "{atomic}_add(a, b)"},
    Op.ATOMIC_AND: "{atomic}_and(a, b)",
    Op.ATOMIC_OR: "{atomic}_or(a, b)",
    Op.ATOMIC_XOR: "{atomic}_xor(a, b)",
    Op.ATOMIC_MIN: "{atomic}_min(a, b)",
    Op.ATOMIC_MAX: "{atomic}_max(a, b)",
    Op.ATOMIC_EXCHANGE: "{atomic}_xchg(a, b)",
    Op.ATOMIC_CAS: "{atomic}_cmpxchg(a, b, c)",
    Op.ATOMIC_LOAD: "{atomic}_or(a, ({T})0)",
}
OPERATIONS = frozenset({*ROWS, Op.CAST, Op.BITCAST})
