"""One row for the PTX lowering of each operation. Nothing is simplified: redundancy is what tests an optimiser."""

from __future__ import annotations

from collections.abc import Callable

from lanediff.reference.language.ops import WARP, Op
from lanediff.reference.types import BOOL, F32, I32, I64, U32, Type

from .ptx_builder import IN_MEMORY, SUFFIX, UNTYPED, Builder, immediate, is_register

Lowering = Callable[..., str]  # takes the builder, the T of the signature, then the operands; a count comes as a u32
FULL_WARP = "0xffffffff"


def convert(b: Builder, target: Type, source: Type, value: str) -> str:
    if target is source:
        return value
    if source is BOOL:
        one, zero = (immediate(target, target.to_bits(number)) for number in (1, 0))
        return b.make(target, f"selp.{SUFFIX[target]}", one, zero, value)
    value = b.held(source, value)
    if target is BOOL:
        return LOWERINGS[Op.NE](b, source, value, immediate(source, 0))
    if target.is_float:
        exact = source is F32
        return b.make(target, f"cvt{'' if exact else '.rn'}.{SUFFIX[target]}.{SUFFIX[source]}", value)
    if source.is_float:
        whole = b.make(target, f"cvt.rzi.{IN_MEMORY[target]}.{SUFFIX[source]}", value)
        # Where either side has 64 bits, the hardware turns NaN into the top bit, not 0.
        needs_guard = 64 in (source.bits, target.bits)
        return _select(b, target, LOWERINGS[Op.ISNAN](b, source, value), "0", whole) if needs_guard else whole
    if UNTYPED[target] != UNTYPED[source]:
        width = UNTYPED[target][1:]
        value = b.make(target, f"cvt.{SUFFIX[source][0]}{width}.{SUFFIX[source]}", value)
    fits = target.lowest <= source.lowest and source.highest <= target.highest
    return value if fits else _wrapped(b, target, value)


def reinterpret(b: Builder, target: Type, source: Type, value: str) -> str:
    if target.is_float or source.is_float:
        return b.make(target, f"mov.{UNTYPED[target]}", b.held(source, value))
    return convert(b, target, source, value)


def _wrapped(b: Builder, kind: Type, value: str) -> str:
    if kind.bits >= 32 or kind is BOOL:
        return value
    if kind.is_signed:
        return b.make(kind, f"cvt.s32.{IN_MEMORY[kind]}", value)
    return b.make(kind, "and.b32", value, str(kind.mask))


def _arithmetic(integer: str, real: str = "", wraps: bool = True) -> Lowering:
    def lower(b: Builder, kind: Type, *operands: str) -> str:
        result = b.make(kind, f"{real if kind.is_float else integer}.{SUFFIX[kind]}", *operands)
        return _wrapped(b, kind, result) if wraps else result

    return lower


def _real(form: str, result: Type | None = None) -> Lowering:
    return lambda b, kind, *operands: b.make(result or kind, form.format(SUFFIX[kind]), *operands)


def _logic(name: str) -> Lowering:
    return lambda b, kind, *operands: b.make(kind, f"{name}.{UNTYPED[kind]}", *operands)


def _signed(name: str) -> Lowering:
    def lower(b: Builder, kind: Type, value: str) -> str:
        return _wrapped(b, kind, b.make(kind, f"{name}.{SUFFIX[kind].replace('u', 's')}", value))

    return lower


def _comparison(integer: str, real: str = "") -> Lowering:
    def lower(b: Builder, kind: Type, left: str, right: str) -> str:
        if kind is BOOL:
            different = b.make(BOOL, "xor.pred", left, right)
            return different if integer == "ne" else b.make(BOOL, "not.pred", different)
        return b.make(BOOL, f"setp.{real if real and kind.is_float else integer}.{SUFFIX[kind]}", left, right)

    return lower


def _select(b: Builder, kind: Type, condition: str, then: str, otherwise: str) -> str:
    if kind is not BOOL:
        return b.make(kind, f"selp.{SUFFIX[kind]}", then, otherwise, condition)
    other = b.make(BOOL, "and.pred", b.make(BOOL, "not.pred", condition), otherwise)
    return b.make(BOOL, "or.pred", b.make(BOOL, "and.pred", condition, then), other)


def _division(name: str) -> Lowering:
    def lower(b: Builder, kind: Type, dividend: str, divisor: str) -> str:
        if kind.is_float:
            return b.make(kind, f"div.rn.{SUFFIX[kind]}", dividend, divisor)
        divisor = b.held(kind, divisor) if divisor == "0" else divisor
        result = b.make(kind, f"{name}.{SUFFIX[kind]}", dividend, divisor)
        if name == "div" and kind.is_signed:
            result = _wrapped(b, kind, result)
        by_zero = immediate(kind, kind.mask if name == "div" and not kind.is_signed else 0)
        return _select(b, kind, LOWERINGS[Op.EQ](b, kind, divisor, "0"), by_zero, result)

    return lower


def _count(b: Builder, kind: Type, count: str) -> str:
    """PTX clamps a shift count, where the language wraps it."""
    return b.make(U32, "and.b32", count, str(kind.bits - 1)) if is_register(count) else str(int(count, 0) % kind.bits)


def _rotation(direction: str) -> Lowering:
    def lower(b: Builder, kind: Type, value: str, count: str) -> str:
        if kind.bits == 32:
            return b.make(kind, f"shf.{direction}.wrap.b32", value, value, count)
        bits, near = convert(b, kind.unsigned, kind, value), _count(b, kind, count)
        far = b.make(U32, "sub.u32", str(kind.bits), near)
        left, right = (near, far) if direction == "l" else (far, near)
        high = b.make(kind, f"shl.{UNTYPED[kind]}", bits, left)
        low = b.make(kind, f"shr.{SUFFIX[kind.unsigned]}", bits, right)
        return _wrapped(b, kind, b.make(kind, f"or.{UNTYPED[kind]}", high, low))

    return lower


def _mulhi(b: Builder, kind: Type, left: str, right: str) -> str:
    if kind.bits >= 32:
        return b.make(kind, f"mul.hi.{SUFFIX[kind]}", left, right)
    return b.make(kind, f"shr.{SUFFIX[kind]}", b.make(kind, f"mul.lo.{SUFFIX[kind]}", left, right), str(kind.bits))


def _bit_count(count: Callable[[Builder, Type, str], str]) -> Lowering:
    """`count` takes the value as 32 or 64 bits, zero-extended, and gives a u32."""

    def lower(b: Builder, kind: Type, value: str) -> str:
        counted = count(b, kind, _zero_extended(b, kind, value))
        return convert(b, kind, U32, counted) if kind.bits == 64 else counted

    return lower


def _zero_extended(b: Builder, kind: Type, value: str) -> str:
    return value if kind.bits >= 32 else convert(b, kind.unsigned, kind, value)


def _clz(b: Builder, kind: Type, value: str) -> str:
    zeros = b.make(U32, f"clz.b{max(kind.bits, 32)}", value)
    return zeros if kind.bits >= 32 else b.make(U32, "sub.u32", zeros, str(32 - kind.bits))


def _ctz(b: Builder, kind: Type, value: str) -> str:
    if kind.bits < 32:
        kind, value = U32, b.make(U32, "or.b32", value, str(1 << kind.bits))
    return _clz(b, kind, _reverse_bits(b, kind, value))


def _reverse_bits(b: Builder, kind: Type, value: str) -> str:
    if kind.bits >= 32:
        return b.make(kind, f"brev.{UNTYPED[kind]}", value)
    return b.make(kind, f"shr.{SUFFIX[kind]}", _reverse_bits(b, U32, value), str(32 - kind.bits))


def _saturating(name: str) -> Lowering:
    def lower(b: Builder, kind: Type, left: str, right: str) -> str:
        suffix = SUFFIX[kind]
        if kind.bits < 32:
            return b.make(kind, f"cvt.sat.{IN_MEMORY[kind]}.s32", b.make(I32, f"{name}.s32", left, right))
        if kind is I32:
            return b.make(kind, f"{name}.sat.s32", left, right)
        if kind is not I64:
            room = b.make(kind, f"not.{UNTYPED[kind]}", right) if name == "add" else right
            clamped = b.make(kind, f"{'min' if name == 'add' else 'max'}.{suffix}", left, room)
            return b.make(kind, f"{name}.{suffix}", clamped, right)
        result = b.make(kind, f"{name}.s64", left, right)
        moved = b.make(BOOL, f"setp.{'lt' if name == 'add' else 'gt'}.s64", result, left)
        overflowed = b.make(BOOL, "xor.pred", moved, b.make(BOOL, "setp.lt.s64", right, "0"))
        limit = b.make(kind, "xor.b64", b.make(kind, "shr.s64", left, "63"), hex(kind.highest))
        return _select(b, kind, overflowed, limit, result)

    return lower


def _shuffle(mode: str) -> Lowering:
    def word(b: Builder, kind: Type, value: str, amount: str) -> str:
        return b.make(kind, f"shfl.sync.{mode}.b32", value, amount, "0" if mode == "up" else "31", FULL_WARP)

    def lower(b: Builder, kind: Type, value: str, amount: str) -> str:
        value = b.held(kind, value)
        if kind.bits == 64:
            halves = b.register(U32), b.register(U32)
            b.do("mov.b64", f"{{{', '.join(halves)}}}", value)
            moved = b.make(kind, "mov.b64", f"{{{', '.join(word(b, U32, half, amount) for half in halves)}}}")
        elif kind is BOOL:
            moved = convert(b, BOOL, U32, word(b, U32, convert(b, U32, BOOL, value), amount))
        else:
            moved = word(b, kind, value, amount)
        # `shfl` looks only at the low five bits of its amount.
        if not is_register(amount) and int(amount, 0) < WARP:
            return moved
        return _select(b, kind, b.make(BOOL, "setp.lt.u32", amount, str(WARP)), moved, value)

    return lower


def _reduction(op: Op) -> Lowering:
    def lower(b: Builder, kind: Type, value: str) -> str:
        if kind.is_integer and kind.bits <= 32 and b.capability >= 80:
            total = b.make(kind, f"redux.sync.{op}.{SUFFIX[kind]}", b.held(kind, value), FULL_WARP)
            return _wrapped(b, kind, total) if op is Op.ADD else total
        for distance in (16, 8, 4, 2, 1):
            value = LOWERINGS[op](b, kind, value, LOWERINGS[Op.SHUFFLE_XOR](b, kind, value, str(distance)))
        return value

    return lower


LOWERINGS: dict[Op, Lowering] = {
    # Without `.rn`, ptxas may fuse a multiplication and an addition.
    Op.ADD: _arithmetic("add", "add.rn"),
    Op.SUB: _arithmetic("sub", "sub.rn"),
    Op.MUL: _arithmetic("mul.lo", "mul.rn"),
    Op.DIV: _division("div"),
    Op.REM: _division("rem"),
    Op.AND: _logic("and"),
    Op.OR: _logic("or"),
    Op.XOR: _logic("xor"),
    Op.SHL: lambda b, kind, value, count: _wrapped(b, kind, _logic("shl")(b, kind, value, _count(b, kind, count))),
    Op.SHR: lambda b, kind, value, count: b.make(kind, f"shr.{SUFFIX[kind]}", value, _count(b, kind, count)),
    Op.NEG: _signed("neg"),
    Op.INVERT: lambda b, kind, value: _wrapped(b, kind, _logic("not")(b, kind, value)),
    Op.NOT: _logic("not"),
    Op.EQ: _comparison("eq"),
    Op.NE: _comparison("ne", "neu"),
    Op.LT: _comparison("lt"),
    Op.LE: _comparison("le"),
    Op.GT: _comparison("gt"),
    Op.GE: _comparison("ge"),
    Op.SELECT: _select,
    Op.MIN: _arithmetic("min", "min", wraps=False),
    Op.MAX: _arithmetic("max", "max", wraps=False),
    Op.ABS: lambda b, kind, value: value if kind is kind.unsigned else _signed("abs")(b, kind, value),
    Op.MULHI: _mulhi,
    Op.CLZ: _bit_count(_clz),
    Op.CTZ: _bit_count(_ctz),
    Op.POPCOUNT: _bit_count(lambda b, kind, value: b.make(U32, f"popc.b{max(kind.bits, 32)}", value)),
    Op.REVERSE_BITS: _reverse_bits,
    Op.ROTL: _rotation("l"),
    Op.ROTR: _rotation("r"),
    Op.ADD_SAT: _saturating("add"),
    Op.SUB_SAT: _saturating("sub"),
    Op.FMA: _real("fma.rn.{0}"),
    Op.SQRT: _real("sqrt.rn.{0}"),
    Op.FLOOR: _real("cvt.rmi.{0}.{0}"),
    Op.CEIL: _real("cvt.rpi.{0}.{0}"),
    Op.TRUNC: _real("cvt.rzi.{0}.{0}"),
    Op.ROUND: _real("cvt.rni.{0}.{0}"),
    Op.ISNAN: _real("testp.notanumber.{0}", BOOL),
    Op.ISINF: _real("testp.infinite.{0}", BOOL),
    Op.EXP2: _real("ex2.approx.{0}"),
    Op.LOG2: _real("lg2.approx.{0}"),
    Op.SIN: _real("sin.approx.{0}"),
    Op.COS: _real("cos.approx.{0}"),
    Op.RSQRT: _real("rsqrt.approx.{0}"),
    Op.SHUFFLE: _shuffle("idx"),
    Op.SHUFFLE_UP: _shuffle("up"),
    Op.SHUFFLE_DOWN: _shuffle("down"),
    Op.SHUFFLE_XOR: _shuffle("bfly"),
    Op.BALLOT: lambda b, kind, vote: b.make(U32, "vote.sync.ballot.b32", vote, FULL_WARP),
    Op.ANY: lambda b, kind, vote: b.make(BOOL, "vote.sync.any.pred", vote, FULL_WARP),
    Op.ALL: lambda b, kind, vote: b.make(BOOL, "vote.sync.all.pred", vote, FULL_WARP),
    Op.WARP_SUM: _reduction(Op.ADD),
    Op.WARP_MIN: _reduction(Op.MIN),
    Op.WARP_MAX: _reduction(Op.MAX),
}
CONVERSIONS = {Op.CAST: convert, Op.BITCAST: reinterpret}
# The instruction's name and type, and whether `red` can do it when nobody wants the old value.
ATOMIC_FORMS: dict[Op, tuple[str, Callable[[Type], str], bool]] = {
    Op.ATOMIC_ADD: ("add", lambda kind: SUFFIX[kind].replace("s", "u"), True),
    Op.ATOMIC_AND: ("and", UNTYPED.__getitem__, True),
    Op.ATOMIC_OR: ("or", UNTYPED.__getitem__, True),
    Op.ATOMIC_XOR: ("xor", UNTYPED.__getitem__, True),
    Op.ATOMIC_MIN: ("min", SUFFIX.__getitem__, True),
    Op.ATOMIC_MAX: ("max", SUFFIX.__getitem__, True),
    Op.ATOMIC_EXCHANGE: ("exch", UNTYPED.__getitem__, False),
    Op.ATOMIC_CAS: ("cas", UNTYPED.__getitem__, False),
}


def load(b: Builder, kind: Type, space: str, address: str) -> str:
    if kind is BOOL:
        return convert(b, BOOL, U32, b.make(U32, f"ld.{space}.u8", f"[{address}]"))
    return b.make(kind, f"ld.{space}.{IN_MEMORY[kind]}", f"[{address}]")


def store(b: Builder, kind: Type, space: str, address: str, value: str) -> None:
    b.do(f"st.{space}.{IN_MEMORY[kind]}", f"[{address}]", convert(b, U32, BOOL, value) if kind is BOOL else value)
