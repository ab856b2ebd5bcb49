"""The language's arithmetic on Python integers and fractions. It shares nothing with the reference, not even NumPy."""

import math
import operator
from fractions import Fraction

# The digits, and the exponents of the least value and of overflow.
FORMATS = {"f32": (24, -149, 128), "f64": (53, -1074, 1024), "f16": (11, -24, 16), "bf16": (8, -133, 128)}
COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def width(kind):
    return int(kind.lstrip("uibf"))


def limits(kind):
    return (-(2 ** (width(kind) - 1)), 2 ** (width(kind) - 1) - 1) if kind[0] == "i" else (0, 2 ** width(kind) - 1)


def wrap(kind, value):
    return (value - limits(kind)[0]) % 2 ** width(kind) + limits(kind)[0]


def clamp(kind, value):
    return min(max(value, limits(kind)[0]), limits(kind)[1])


def digits(kind, value):
    return format(value % 2 ** width(kind), f"0{width(kind)}b")


def nearest(kind, exact, zero=0.0):
    """A rational, rounded to nearest-even. `zero` is the result if it is exactly 0."""
    if exact == 0:
        return zero
    precision, least, overflow = FORMATS[kind]
    size = abs(Fraction(exact))
    scale = max(size.numerator.bit_length() - size.denominator.bit_length() - precision, least)
    scale += size / Fraction(2) ** scale >= 2**precision
    units = round(size / Fraction(2) ** scale)
    rounded = math.inf if units.bit_length() + scale > overflow else math.ldexp(units, scale)
    return rounded if exact > 0 else -rounded


def quotient(a, b):
    return int(Fraction(a, b))


def rotated(kind, value, count):
    bits, count = digits(kind, value), count % width(kind)
    return int(bits[count:] + bits[:count], 2)


INTEGER = {
    "add": lambda kind, a, b: a + b,
    "sub": lambda kind, a, b: a - b,
    "mul": lambda kind, a, b: a * b,
    "div": lambda kind, a, b: quotient(a, b) if b else 0 if kind[0] == "i" else -1,
    "rem": lambda kind, a, b: a - b * quotient(a, b) if b else 0,
    "and": lambda kind, a, b: a & b,
    "or": lambda kind, a, b: a | b,
    "xor": lambda kind, a, b: a ^ b,
    "shl": lambda kind, a, count: a * 2 ** (count % width(kind)),
    "shr": lambda kind, a, count: a // 2 ** (count % width(kind)),
    "neg": lambda kind, a: -a,
    "invert": lambda kind, a: -1 - a,
    "min": lambda kind, a, b: min(a, b),
    "max": lambda kind, a, b: max(a, b),
    "abs": lambda kind, a: abs(a),
    "mulhi": lambda kind, a, b: a * b // 2 ** width(kind),
    "clz": lambda kind, a: (digits(kind, a) + "1").index("1"),
    "ctz": lambda kind, a: (digits(kind, a)[::-1] + "1").index("1"),
    "popcount": lambda kind, a: digits(kind, a).count("1"),
    "reverse_bits": lambda kind, a: int(digits(kind, a)[::-1], 2),
    "rotl": rotated,
    "rotr": lambda kind, a, count: rotated(kind, a, -count),
    "add_sat": lambda kind, a, b: clamp(kind, a + b),
    "sub_sat": lambda kind, a, b: clamp(kind, a - b),
}
LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor, "not": operator.not_}


def sign(x):
    return math.copysign(1, x)


def fma(kind, a, b, c):
    if not (math.isfinite(a) and math.isfinite(b)) or a == 0 or b == 0:
        return a * b + c  # the product is exact, and so is the sum
    return nearest(kind, Fraction(a) * Fraction(b) + Fraction(c)) if math.isfinite(c) else c


def divide(kind, a, b):
    if b == 0:
        return a * sign(b) * math.inf
    return nearest(kind, Fraction(a) / Fraction(b)) if a and math.isfinite(a) and math.isfinite(b) else a / b


def square_root(kind, a):
    if not 0 < a < math.inf:
        return math.nan if a < 0 else a
    scaled = int(Fraction(a) * 4**700)
    root = math.isqrt(scaled)
    return nearest(kind, Fraction(2 * root + (root * root != scaled), 2**701))


def whole(rounding):
    return lambda kind, a: math.copysign(rounding(Fraction(a)), a) if math.isfinite(a) else a


def extreme(pick):
    return lambda kind, *values: pick([x for x in values if x == x] or [math.nan], key=lambda x: (x, sign(x)))


FLOAT = {
    "add": lambda kind, a, b: fma(kind, a, 1.0, b),
    "sub": lambda kind, a, b: fma(kind, a, 1.0, -b),
    "mul": lambda kind, a, b: fma(kind, a, b, -0.0),
    "div": divide,
    "fma": fma,
    "sqrt": square_root,
    "neg": lambda kind, a: -a,
    "abs": lambda kind, a: abs(a),
    "min": extreme(min),
    "max": extreme(max),
    "floor": whole(math.floor),
    "ceil": whole(math.ceil),
    "trunc": whole(math.trunc),
    "round": whole(round),
    "isnan": lambda kind, a: math.isnan(a),
    "isinf": lambda kind, a: math.isinf(a),
}


def evaluate(op, kind, *operands):
    """`kind` is the operands' type."""
    if op == "select":
        return operands[1] if operands[0] else operands[2]
    if op in COMPARISONS or kind == "bool":
        return (COMPARISONS | LOGIC)[op](*operands)
    return FLOAT[op](kind, *operands) if kind in FORMATS else wrap(kind, INTEGER[op](kind, *operands))


def cast(kind, value):
    if kind == "bool":
        return value != 0
    if kind in FORMATS:
        return nearest(kind, value, float(value)) if math.isfinite(value) else value
    if isinstance(value, float):
        return 0 if math.isnan(value) else int(clamp(kind, value))
    return wrap(kind, int(value))


def across_warp(op, kind, rows):
    """Each lane's result, from each lane's operands."""
    values = [row[0] for row in rows]
    sources = {"shuffle": lambda lane, n: n, "shuffle_up": operator.sub, "shuffle_down": operator.add}
    if op.startswith("shuffle"):
        wanted = [sources.get(op, operator.xor)(lane, row[1]) for lane, row in enumerate(rows)]
        return [values[source if 0 <= source < 32 else lane] for lane, source in enumerate(wanted)]
    if op == "ballot":
        return [sum(2**lane for lane, vote in enumerate(values) if vote)] * 32
    step = {"any": "or", "all": "and", "warp_sum": "add", "warp_min": "min", "warp_max": "max"}[op]
    for apart in (16, 8, 4, 2, 1):
        values = [evaluate(step, kind, values[lane], values[lane ^ apart]) for lane in range(32)]
    return values


def after_atomic(op, kind, old, *operands):
    name = op.removeprefix("atomic_")
    if name == "cas":
        return operands[1] if old == operands[0] else old
    return old if name == "load" else operands[0] if name == "exchange" else evaluate(name, kind, old, *operands)
