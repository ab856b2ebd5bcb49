"""One row for the OpenCL C lowering of each operation, as an expression in its operands a, b and c.

`{T}` is the operands' type and `{U}` its unsigned twin. Signed overflow is undefined, so integers wrap in `{W}`, an
unsigned type no narrower than `int`. Rows use the built-in function wherever OpenCL defines the same result, since the
device's library is under test too.
"""

from __future__ import annotations

from collections.abc import Callable

from lanediff import Op, Type

Row = str | Callable[[Type], str]

SPELLINGS = {
    Type.BOOL: "bool", Type.U8: "uchar", Type.I8: "char", Type.U16: "ushort", Type.I16: "short", Type.U32: "uint",
    Type.I32: "int", Type.U64: "ulong", Type.I64: "long", Type.F32: "float", Type.F64: "double",
}  # fmt: skip


def _by_kind(floats: str = "", signed: str = "", unsigned: str = "") -> Row:
    return lambda kind: floats if kind.is_float else signed if kind.is_signed else unsigned


def _wrapped(expression: str) -> str:
    return f"as_{{T}}(({{U}})({expression}))"


def _arithmetic(symbol: str) -> Row:
    wrapped = _wrapped(f"({{W}})a {symbol} ({{W}})b")
    return _by_kind(f"a {symbol} b", wrapped, wrapped)


def _extreme(name: str, merge: str) -> Row:
    # `fmin` and `fmax` may give either zero, and need not ignore a signalling NaN.
    tie = f"as_{{T}}(as_{{U}}(a) {merge} as_{{U}}(b))"
    return _by_kind(f"isnan(a) ? b : isnan(b) ? a : a == b ? {tie} : f{name}(a, b)", *[f"{name}(a, b)"] * 2)


_NEGATED = _wrapped("0 - ({W})a")

VALUES: dict[Op, Row] = {
    Op.ADD: _arithmetic("+"),
    Op.SUB: _arithmetic("-"),
    Op.MUL: _arithmetic("*"),
    Op.DIV: _by_kind("a / b", f"b == 0 ? 0 : b == -1 ? {_NEGATED} : a / b", "b == 0 ? ({T})-1 : a / b"),
    Op.REM: _by_kind(signed="b == 0 || b == -1 ? 0 : a % b", unsigned="b == 0 ? 0 : a % b"),
    Op.AND: "a & b",
    Op.OR: "a | b",
    Op.XOR: "a ^ b",
    Op.SHL: _wrapped("({W})a << b % {bits}"),
    Op.SHR: "a >> b % {bits}",
    Op.NEG: _by_kind("-a", _NEGATED, _NEGATED),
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
    Op.ABS: _by_kind("fabs(a)", f"a < 0 ? {_NEGATED} : a", "a"),
    Op.MULHI: "mul_hi(a, b)",
    Op.CLZ: "clz(a)",
    Op.CTZ: "popcount(({U})(~({W})a & (({W})a - 1)))",  # OpenCL C 1.2 has no `ctz`
    Op.POPCOUNT: "popcount(a)",
    Op.REVERSE_BITS: "{W} r = 0; for (int i = 0; i < {bits}; i++) r = r << 1 | (({W})a >> i & 1); return "
    + _wrapped("r"),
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
    Op.EXP2: "a < -126 ? exp2(a + 64) * 0x1p-64f : exp2(a)",
    Op.LOG2: "log2(a)",
    Op.SIN: "sin(a)",
    Op.COS: "cos(a)",
    Op.RSQRT: "rsqrt(a)",
}

_FLOAT_ADD = (
    "volatile {space} {U}* cell = (volatile {space} {U}*)a; {U} seen = 0, old;"
    " do {{ old = seen; seen = {atomic}_cmpxchg(cell, old, as_{U}(as_{T}(old) + b)); }} while (seen != old);"
    " return as_{T}(old)"
)

# `a` points to the cell.
ATOMICS: dict[Op, Row] = {
    Op.ATOMIC_ADD: lambda kind: _FLOAT_ADD if kind.is_float else "{atomic}_add(a, b)",
    Op.ATOMIC_AND: "{atomic}_and(a, b)",
    Op.ATOMIC_OR: "{atomic}_or(a, b)",
    Op.ATOMIC_XOR: "{atomic}_xor(a, b)",
    Op.ATOMIC_MIN: "{atomic}_min(a, b)",
    Op.ATOMIC_MAX: "{atomic}_max(a, b)",
    Op.ATOMIC_EXCHANGE: "{atomic}_xchg(a, b)",
    Op.ATOMIC_CAS: "{atomic}_cmpxchg(a, b, c)",
    Op.ATOMIC_LOAD: "{atomic}_or(a, ({T})0)",
}

OPERATIONS = frozenset({*VALUES, *ATOMICS, Op.CAST, Op.BITCAST})


def statements(op: Op, kind: Type, space: str = "") -> str:
    """The body of the function that does an operation. `space` is where an atomic's cell lies."""
    row = ATOMICS[op] if space else VALUES[op]
    text = (row if isinstance(row, str) else row(kind)).format(
        T=SPELLINGS[kind],
        U=SPELLINGS[kind.unsigned],
        W="ulong" if kind.bits == 64 else "uint",
        bits=kind.bits,
        space=space,
        atomic="atom" if kind.bits == 64 else "atomic",
    )
    return f"{text};" if "return" in text else f"return {text};"


def conversion(op: Op, target: Type, source: Type, value: str) -> str:
    name = SPELLINGS[target]
    if op is Op.BITCAST:
        # `as_` goes by the size of its argument, which C may have promoted.
        return f"as_{name}(({SPELLINGS[source]}){value})"
    if target is Type.BOOL:
        return f"({value} != 0)"
    if target.is_float:
        return f"(({name}){value})"
    return f"convert_{name}_sat_rtz({value})" if source.is_float else from_bits(target, value)


def from_bits(kind: Type, number: str) -> str:
    """The value that has the low bits of an integer."""
    bits = f"({SPELLINGS[kind.unsigned]}){number}"
    return f"({bits})" if kind is kind.unsigned else f"as_{SPELLINGS[kind]}({bits})"


def literal(kind: Type, bits: int) -> str:
    if kind is Type.BOOL:
        return "true" if bits else "false"
    number = f"{bits}u" if bits < 1 << 16 else f"{bits:#x}{'ul' if kind.bits == 64 else 'u'}"
    return number if kind is Type.U32 else from_bits(kind, number)
