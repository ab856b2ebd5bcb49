"""One row for the PTX lowering of each operation. Nothing is simplified: redundancy is what tests an optimiser."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from lanediff.reference.language.ops import Op
from lanediff.reference.types import BOOL, U32, Type

from . import ptx_arithmetic as arithmetic
from . import ptx_bits as bits
from . import ptx_warps as warps
from .ptx_arithmetic import halves_in_f32, instruction
from .ptx_builder import Lowering
from .ptx_conversions import convert, reinterpret, select
from .ptx_types import SUFFIX, SUM_SUFFIX, UNTYPED

# Without `.rn`, ptxas may fuse a multiplication and an addition.
_ADD = arithmetic.wrapping("add", "add.rn")
_MIN = instruction("min.{T}")
_MAX = instruction("max.{T}")

LOWERINGS: dict[Op, Lowering] = {
    Op.ADD: _ADD,
    Op.SUB: arithmetic.wrapping("sub", "sub.rn"),
    Op.MUL: arithmetic.wrapping("mul.lo", "mul.rn"),
    Op.DIV: halves_in_f32(arithmetic.divide),
    Op.REM: arithmetic.remainder,
    Op.AND: bits.logic("and"),
    Op.OR: bits.logic("or"),
    Op.XOR: bits.logic("xor"),
    Op.SHL: bits.shift_left,
    Op.SHR: bits.shift_right,
    Op.NEG: arithmetic.negate,
    Op.INVERT: bits.invert,
    Op.NOT: bits.logic("not"),
    Op.EQ: arithmetic.equal,
    Op.NE: arithmetic.not_equal,
    Op.LT: instruction("setp.lt.{T}", BOOL),
    Op.LE: instruction("setp.le.{T}", BOOL),
    Op.GT: instruction("setp.gt.{T}", BOOL),
    Op.GE: instruction("setp.ge.{T}", BOOL),
    Op.SELECT: select,
    Op.MIN: _MIN,
    Op.MAX: _MAX,
    Op.ABS: arithmetic.magnitude,
    Op.MULHI: arithmetic.multiply_high,
    Op.CLZ: bits.bit_count(bits.leading_zeros),
    Op.CTZ: bits.bit_count(bits.trailing_zeros),
    Op.POPCOUNT: bits.bit_count(bits.ones),
    Op.REVERSE_BITS: bits.reverse_bits,
    Op.ROTL: bits.rotation("l"),
    Op.ROTR: bits.rotation("r"),
    Op.ADD_SAT: arithmetic.Saturating("add", wrong_way="lt"),
    Op.SUB_SAT: arithmetic.Saturating("sub", wrong_way="gt"),
    Op.FMA: instruction("fma.rn.{T}"),
    Op.SQRT: halves_in_f32(instruction("sqrt.rn.{T}")),
    Op.FLOOR: instruction("cvt.rmi.{T}.{T}"),
    Op.CEIL: instruction("cvt.rpi.{T}.{T}"),
    Op.TRUNC: instruction("cvt.rzi.{T}.{T}"),
    Op.ROUND: instruction("cvt.rni.{T}.{T}"),
    Op.ISNAN: halves_in_f32(instruction("testp.notanumber.{T}", BOOL), is_test=True),
    Op.ISINF: halves_in_f32(instruction("testp.infinite.{T}", BOOL), is_test=True),
    Op.EXP2: instruction("ex2.approx.{T}"),
    Op.LOG2: instruction("lg2.approx.{T}"),
    Op.SIN: instruction("sin.approx.{T}"),
    Op.COS: instruction("cos.approx.{T}"),
    Op.RSQRT: instruction("rsqrt.approx.{T}"),
    Op.SHUFFLE: warps.shuffle("idx"),
    Op.SHUFFLE_UP: warps.shuffle("up"),
    Op.SHUFFLE_DOWN: warps.shuffle("down"),
    Op.SHUFFLE_XOR: warps.shuffle("bfly"),
    Op.BALLOT: warps.vote("ballot.b32", U32),
    Op.ANY: warps.vote("any.pred", BOOL),
    Op.ALL: warps.vote("all.pred", BOOL),
    Op.WARP_SUM: warps.reduction("add", _ADD),
    Op.WARP_MIN: warps.reduction("min", _MIN),
    Op.WARP_MAX: warps.reduction("max", _MAX),
}
CONVERSIONS = {Op.CAST: convert, Op.BITCAST: reinterpret}


@dataclass(frozen=True)
class AtomicForm:
    operation: str
    suffixes: Mapping[Type, str]
    has_red: bool = True  # `red` can do it, when nobody wants the old value


ATOMIC_FORMS = {
    Op.ATOMIC_ADD: AtomicForm("add", SUM_SUFFIX),
    Op.ATOMIC_AND: AtomicForm("and", UNTYPED),
    Op.ATOMIC_OR: AtomicForm("or", UNTYPED),
    Op.ATOMIC_XOR: AtomicForm("xor", UNTYPED),
    Op.ATOMIC_MIN: AtomicForm("min", SUFFIX),
    Op.ATOMIC_MAX: AtomicForm("max", SUFFIX),
    Op.ATOMIC_EXCHANGE: AtomicForm("exch", UNTYPED, has_red=False),
    Op.ATOMIC_CAS: AtomicForm("cas", UNTYPED, has_red=False),
}
