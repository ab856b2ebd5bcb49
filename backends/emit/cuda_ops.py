"""One row for the CUDA C++ lowering of each operation, as an expression in its operands a, b and c.

| In braces | Stands for |
|---|---|
| `T`, `U`, `W` | The operands' type, its unsigned twin, and the unsigned type in which it wraps |
| `bits`, `spare` | The width of `T`, and how much wider `W` is |
| `low`, `high` | The limits of `T` |
| `f`, `ll` | The suffix that a function has for `T` |
| `promote` | A cast to `int` or `float` where `T` is narrower |
| `to_bits`, `from_bits` | The functions between a float and its bits |
"""

from __future__ import annotations

from collections.abc import Mapping

from lanediff.reference.language.ops import Op
from lanediff.reference.types import F32, HALVES, I32, I64, U32, U64, Type

from .cuda_types import CUDA_TYPES, FLOATS, INTEGERS, NARROW, SIGNED, UNSIGNED
from .dialect import Row

Variants = Mapping[tuple[Type, ...], str]


def _wrapping(symbol: str) -> Variants:
    return {FLOATS: f"a {symbol} b", INTEGERS: f"({{W}})a {symbol} ({{W}})b"}


def _extreme(name: str, merge: str) -> Variants:
    # `fmin` and `fmax` need not order the two zeros.
    tie = f"{{from_bits}}({{to_bits}}(a) {merge} {{to_bits}}(b))"
    return {FLOATS: f"a == b ? {tie} : f{name}{{f}}(a, b)", INTEGERS: f"{name}({{promote}}a, {{promote}}b)"}


def _shuffle(name: str) -> Variants:
    # The shuffle runs before the choice, because every lane of the warp must take part in it.
    choice = "return b < 32 ? moved : a;"
    return {
        HALVES: f"{{T}} moved = {{T}}::of_bits(__{name}_sync(~0u, (int)a.bits, b & 31)); {choice}",
        tuple(CUDA_TYPES): f"{{T}} moved = __{name}_sync(~0u, {{promote}}a, b & 31); {choice}",
    }


def _reduction(step: Variants) -> Variants:
    loop = "for (int distance = 16; distance; distance /= 2)"
    fetch = "{T} b = ({T})__shfl_xor_sync(~0u, {promote}a, distance);"
    return {kinds: loop + " {{ " + f"{fetch} a = {combined};" + " }} return a;" for kinds, combined in step.items()}


_FMA_OF_HALVES = 'asm("fma.rn.{T} %0, %0, %1, %2;" : "+h"(a.bits) : "h"(b.bits), "h"(c.bits)); return a;'
_ADD = _wrapping("+")
_MIN = _extreme("min", "|")
_MAX = _extreme("max", "&")

ROWS: dict[Op, Row] = {
    Op.ADD: _ADD,
    Op.SUB: _wrapping("-"),
    Op.MUL: _wrapping("*"),
    Op.DIV: {
        FLOATS: "a / b",
        SIGNED: "b == 0 ? 0 : b == -1 ? ({T})(0 - ({W})a) : a / b",
        UNSIGNED: "b == 0 ? {high} : a / b",
    },
    Op.REM: {SIGNED: "b == 0 || b == -1 ? 0 : a % b", UNSIGNED: "b == 0 ? 0 : a % b"},
    Op.AND: "a & b",
    Op.OR: "a | b",
    Op.XOR: "a ^ b",
    Op.SHL: "({W})a << b % {bits}",
    Op.SHR: "a >> b % {bits}",
    Op.NEG: {FLOATS: "-a", INTEGERS: "0 - ({W})a"},
    Op.INVERT: "~a",
    Op.NOT: "!a",
    Op.EQ: "a == b",
    Op.NE: "a != b",
    Op.LT: "a < b",
    Op.LE: "a <= b",
    Op.GT: "a > b",
    Op.GE: "a >= b",
    Op.SELECT: "a ? b : c",
    Op.MIN: _MIN,
    Op.MAX: _MAX,
    Op.ABS: {FLOATS: "fabs{f}(a)", SIGNED: "a < 0 ? 0 - ({W})a : ({W})a", UNSIGNED: "a"},
    Op.MULHI: {
        NARROW: "(i64)a * (i64)b >> {bits}",
        (U32,): "__umulhi(a, b)",
        (I32,): "__mulhi(a, b)",
        (U64,): "__umul64hi(a, b)",
        (I64,): "__mul64hi(a, b)",
    },
    Op.CLZ: "__clz{ll}(({U})a) - {spare}",
    Op.CTZ: "a == 0 ? {bits} : __ffs{ll}(a) - 1",
    Op.POPCOUNT: "__popc{ll}(({U})a)",
    Op.REVERSE_BITS: "__brev{ll}(a) >> {spare}",
    Op.ROTL: "({W})({U})a << b % {bits} | ({U})a >> (0 - b) % {bits}",
    Op.ROTR: "({U})a >> b % {bits} | ({W})({U})a << (0 - b) % {bits}",
    Op.ADD_SAT: {
        SIGNED: "b > 0 && a > {high} - b ? {high} : b < 0 && a < {low} - b ? {low} : a + b",
        UNSIGNED: "b > 0 && a > {high} - b ? {high} : a + b",
    },
    Op.SUB_SAT: {
        SIGNED: "b < 0 && a > {high} + b ? {high} : b > 0 && a < {low} + b ? {low} : a - b",
        UNSIGNED: "b > 0 && a < {low} + b ? {low} : a - b",
    },
    Op.FMA: {HALVES: _FMA_OF_HALVES, FLOATS: "fma{f}(a, b, c)"},
    Op.SQRT: "sqrt{f}(a)",
    Op.FLOOR: "floor{f}(a)",
    Op.CEIL: "ceil{f}(a)",
    Op.TRUNC: "trunc{f}(a)",
    Op.ROUND: "rint{f}(a)",
    Op.ISNAN: "isnan({promote}a)",
    Op.ISINF: "isinf({promote}a)",
    Op.EXP2: {(F32,): "exp2f(a)"},
    Op.LOG2: {(F32,): "__log2f(a)"},
    Op.SIN: {(F32,): "__sinf(a)"},
    Op.COS: {(F32,): "__cosf(a)"},
    Op.RSQRT: {(F32,): "rsqrtf(a)"},
    Op.SHUFFLE: _shuffle("shfl"),
    Op.SHUFFLE_UP: _shuffle("shfl_up"),
    Op.SHUFFLE_DOWN: _shuffle("shfl_down"),
    Op.SHUFFLE_XOR: _shuffle("shfl_xor"),
    Op.BALLOT: "__ballot_sync(~0u, a)",
    Op.ANY: "__any_sync(~0u, a)",
    Op.ALL: "__all_sync(~0u, a)",
    Op.WARP_SUM: _reduction(_ADD),
    Op.WARP_MIN: _reduction(_MIN),
    Op.WARP_MAX: _reduction(_MAX),
    # For an atomic, `a` points to the cell.
    Op.ATOMIC_ADD: {FLOATS: "atomicAdd(a, b)", INTEGERS: "atomicAdd(({U}*)a, ({U})b)"},
    Op.ATOMIC_AND: "atomicAnd(({U}*)a, ({U})b)",
    Op.ATOMIC_OR: "atomicOr(({U}*)a, ({U})b)",
    Op.ATOMIC_XOR: "atomicXor(({U}*)a, ({U})b)",
    Op.ATOMIC_MIN: "atomicMin(a, b)",
    Op.ATOMIC_MAX: "atomicMax(a, b)",
    Op.ATOMIC_EXCHANGE: "atomicExch(({U}*)a, ({U})b)",
    Op.ATOMIC_CAS: "atomicCAS(({U}*)a, ({U})b, ({U})c)",
    Op.ATOMIC_LOAD: "*(volatile {T}*)a",
}
