"""What PTX's float instructions mean, in exact fractions. A zero, an infinity or a NaN is a Python float."""

import math
import operator
from dataclasses import dataclass
from fractions import Fraction

ROUNDERS = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}
TESTS = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}


@dataclass(frozen=True)
class Format:
    exponent_bits: int
    fraction_bits: int

    def __post_init__(self):
        bias = 2 ** (self.exponent_bits - 1) - 1
        infinity = 2 * bias + 1 << self.fraction_bits
        vars(self).update(bias=bias, infinity=infinity, sign=1 << self.exponent_bits + self.fraction_bits)
        vars(self).update(tiny=2.0 ** (1 - bias), one=bias << self.fraction_bits)

    def decode(self, bits):
        """Every value of these formats is exactly a Python float."""
        exponent, fraction = divmod(bits % self.sign, 2**self.fraction_bits)
        if bits % self.sign >= self.infinity:
            size = math.nan if fraction else math.inf
        else:
            whole = fraction + (bool(exponent) << self.fraction_bits)
            size = math.ldexp(whole, max(exponent, 1) - self.bias - self.fraction_bits)
        return -size if bits & self.sign else size

    def encode(self, value, mode="rn"):
        if value != value:
            return self.sign - 1
        if value in (0, math.inf, -math.inf):
            return self.infinity * bool(value) + self.sign * (math.copysign(1, value) < 0)
        value = Fraction(value)
        power = value.numerator.bit_length() - value.denominator.bit_length()
        power = max(power - (abs(value) < Fraction(2) ** power), 1 - self.bias)
        steps = abs(ROUNDERS[mode](value * Fraction(2) ** (self.fraction_bits - power)))
        overflows = mode in ("rn", "rp" if value > 0 else "rm")
        size = min((power + self.bias - 1 << self.fraction_bits) + steps, self.infinity - (not overflows))
        return size + self.sign * (value < 0)

    def flushed(self, value):
        return value * 0.0 if abs(value) < self.tiny else value

    def samples(self, noise):
        unit = 1 << self.fraction_bits
        edges = [0, 1, unit - 1, unit, self.one - 1, self.one, self.one + 1, self.infinity - 1, self.infinity]
        edges += [self.infinity + unit // 2, *map(self.encode, (0.5, 1.5, 2.5, 3, 255.5, 65520, 2**31, 2**32, 2**63))]
        near_one = [self.one - 4 * unit + bits % (8 * unit) + self.sign * (bits >> 63) for bits in noise[16:]]
        return [
            *edges,
            *(bits + self.sign for bits in edges),
            *(bits % (2 * self.sign) for bits in noise[:16]),
            *near_one,
        ]


FORMATS = {"f16": Format(5, 10), "bf16": Format(8, 7), "f32": Format(8, 23), "f64": Format(11, 52)}


def is_float(kind):
    return "f" in kind


def same_floats(kind, first, second):
    """Any NaN stands for any other."""
    layout = FORMATS.get(kind.removesuffix("x2"))
    shifts = (0, 16) if kind.endswith("x2") else (0,)
    return bool(layout) and all(repr(layout.decode(first >> n)) == repr(layout.decode(second >> n)) for n in shifts)


def fma(a, b, c, mode):
    if not all(map(math.isfinite, (a, b, c))):
        return c if math.isfinite(a) and math.isfinite(b) else a * b + c
    signs = (math.copysign(1, a * b), math.copysign(1, c))
    return Fraction(a) * Fraction(b) + Fraction(c) or 0.0 * (min(signs) if mode == "rm" else max(signs))


def divide(a, b, mode):
    if b == 0:
        return a * math.copysign(math.inf, b)
    return Fraction(a) / Fraction(b) if a and math.isfinite(a) and math.isfinite(b) else a / b


def root(a, mode):
    """An inexact root is given as a fraction that lies between the same two floats."""
    if not 0 < a < math.inf:
        return math.nan if a < 0 else a
    scaled = int(Fraction(a) * 4**600)
    whole = math.isqrt(scaled)
    return Fraction(2 * whole + (whole * whole != scaled), 2**601)


def extreme(pick, words, *values):
    numbers = [value for value in values if value == value]
    if len(numbers) < (2 if "NaN" in words else 1):
        return math.nan
    return pick(numbers, key=lambda value: (value, math.copysign(1, value)))


ARITHMETIC = {
    "add": (2, lambda a, b, mode: fma(a, 1.0, b, mode)),
    "sub": (2, lambda a, b, mode: fma(b, -1.0, a, mode)),
    "mul": (2, lambda a, b, mode: fma(a, b, math.copysign(0, a * b), mode)),
    "fma": (3, fma),
    "div": (2, divide),
    "rcp": (1, lambda a, mode: divide(1.0, a, mode)),
    "sqrt": (1, root),
    "copysign": (2, lambda a, b, mode: math.copysign(b, a)),
    "cvt": (1, lambda a, mode: a),
}


def holds(test, a, b):
    if a != a or b != b:
        return test == "nan" or test[2:] == "u"
    return test == "num" or (test != "nan" and TESTS[test[:2]](a, b))


def classify(test, value, layout):
    subnormal, finite = 0 < abs(value) < layout.tiny, math.isfinite(value)
    answers = {"finite": finite, "infinite": math.isinf(value), "normal": finite and not subnormal}
    return (answers | {"number": value == value, "notanumber": value != value, "subnormal": subnormal})[test]


def to_integer(value, target, source):
    bits, signed = int(target[1:]), target[0] == "s"
    if value != value:
        return 2 ** (bits - 1) if source == "f64" or bits == 64 else 0
    return int(min(max(value, -signed * 2 ** (bits - 1)), 2 ** (bits - signed) - 1))


def read(bits, kind):
    if is_float(kind):
        return FORMATS[kind].decode(bits)
    size = int(kind[1:])
    return (bits + (kind[0] == "s") * 2 ** (size - 1)) % 2**size - (kind[0] == "s") * 2 ** (size - 1)


def float_result(opcode, words, types, operands):
    target, source = types[0], types[-1]
    if target.endswith("x2") or source.endswith("x2"):
        # Either each operand is a pair, or the first two operands become the high and the low half.
        sides = [[x >> n for x in operands] for n in (0, 16)] if source.endswith("x2") else [operands[1:], operands]
        halves = [target.removesuffix("x2"), source.removesuffix("x2")]
        low, high = (float_result(opcode, words, halves, side) % 2**16 for side in sides)
        return high << 16 | low
    values = [read(operand, source) for operand in operands]
    if "ftz" in words and source == "f32":
        values = [FORMATS[source].flushed(value) for value in values]
    if opcode == "testp":
        return int(classify(words[0], values[0], FORMATS[source]))
    if opcode == "set":
        return holds(words[0], *values[:2]) * (FORMATS[target].one if is_float(target) else -1)
    mode = next((word for word in words if word[:2] in ROUNDERS), "rn")
    if mode.endswith("i") and math.isfinite(values[0]):
        values[0] = math.copysign(ROUNDERS[mode[:2]](values[0]), values[0])
    if not is_float(target):
        return to_integer(values[0], target, source)
    if opcode in ("min", "max"):
        return FORMATS[target].encode(extreme(min if opcode == "min" else max, words, *values[:2]))
    count, compute = ARITHMETIC[opcode]
    return finish(compute(*values[:count], mode), FORMATS[target], mode[:2], words)


def finish(exact, layout, mode, words):
    value = layout.decode(layout.encode(exact, mode))
    # Underflow is judged with all the bits of a normal number, which twice the result has.
    doubled = layout.decode(layout.encode(2 * exact, mode))
    if "ftz" in words and layout is FORMATS["f32"] and abs(doubled) < 2 * layout.tiny:
        value *= 0.0
    if "sat" in words:
        value = min(value, 1.0) if value > 0 else 0.0
    return layout.encode(0.0 if "relu" in words and value <= 0 else value)
