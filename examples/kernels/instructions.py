"""What PTX's integer instructions mean, in Python integers, and the operands to try them on."""

import operator
import re

import numpy as np
from float_instructions import FORMATS, float_result, is_float, same_floats

import lanediff

NOT_FOUND = 0xFFFFFFFF


def width(kind):
    return int(re.search(r"\d+", kind)[0]) * (2 if kind.endswith("x2") else 1)


def typed(bits, kind):
    value = bits % 2 ** width(kind)
    return value - 2 ** width(kind) if kind[0] == "s" and value >> width(kind) - 1 else value


def clamped(value, kind):
    lowest = -(2 ** (width(kind) - 1)) if kind[0] == "s" else 0
    return min(max(value, lowest), lowest + 2 ** width(kind) - 1)


class Instruction:
    """A method for each opcode. Operands come as the instruction's type, and results are wrapped afterwards."""

    def __init__(self, form):
        self.opcode, *self.words = form.split(".")
        self.types = [word for word in self.words if re.fullmatch(r"(b|s|u|f|bf)\d+(x2)?", word)]
        self.kind, self.bits = self.types[-1], width(self.types[-1])

    def __call__(self, *operands):
        if any(map(is_float, self.types)):
            result = float_result(self.opcode, self.words, self.types, operands)
        else:
            self.raw = operands
            result = getattr(self, self.opcode)(*(typed(operand, self.kind) for operand in operands))
        return result % 2**self.result_bits

    @property
    def result_bits(self):
        """Counts come back in 32 bits, and conversions to integers are extended to fill a 32-bit register."""
        if self.opcode in ("bfind", "clz", "popc"):
            return 32
        bits = width(self.types[0]) * (2 if "wide" in self.words else 1)
        return max(bits, 32) if self.opcode == "cvt" and not is_float(self.types[0]) else bits

    def limited(self, count):
        return min(count, 32) if "clamp" in self.words else count % 32

    def add(self, a, b, *_):
        return clamped(a + b, self.kind)

    def sub(self, a, b, *_):
        # After a subtraction, the carry that an addition sees means "no borrow".
        return a - b + (a >= b) if "cc" in self.words else clamped(a - b, self.kind)

    def mul(self, a, b, *_):
        return a * b >> self.bits * ("hi" in self.words)

    def mad(self, a, b, c, d):
        if "cc" in self.words:
            return self.carried(self.mul(a, b) % 2**self.bits + c)
        return self.mul(a, b) + (self.raw[2] if "wide" in self.words else c)

    def mul24(self, a, b, *_):
        return typed(a, f"{self.kind[0]}24") * typed(b, f"{self.kind[0]}24") >> 16 * ("hi" in self.words)

    def mad24(self, a, b, c, d):
        return self.mul24(a, b) + c

    def carried(self, total):
        return total + (total >> self.bits)

    def addc(self, a, b, c, d):
        return self.carried(a + b + (2 * d >> self.bits))

    def subc(self, a, b, c, d):
        return self.carried(a - b - (c < d))

    def madc(self, a, b, c, d):
        return self.carried(self.mul(a, b) % 2**self.bits + c + (2 * d >> self.bits))

    def min(self, a, b, *_):
        return max(min(a, b), 0) if "relu" in self.words else min(a, b)

    def max(self, a, b, *_):
        return max(a, b, 0) if "relu" in self.words else max(a, b)

    def sad(self, a, b, c, d):
        return abs(a - b) + c

    def dot(self, size, skipped):
        (left, right), (a, b, c, _) = self.types, self.raw
        return c + sum(
            typed(a >> size * k, f"{left[0]}{size}") * typed(b >> 8 * (k + skipped), f"{right[0]}8")
            for k in range(32 // size)
        )

    def dp4a(self, *_):
        return self.dot(8, 0)

    def dp2a(self, *_):
        return self.dot(16, 2 * ("hi" in self.words))

    def set(self, a, b, *_):
        return -{"hs": operator.ge}[self.words[0]](a, b)

    def slct(self, a, b, c, d):
        return a if c >= 0 else b

    def cvt(self, a, *_):
        return (clamped if "sat" in self.words else typed)(a, self.types[0])

    def cnot(self, a, *_):
        return int(a == 0)

    def popc(self, a, *_):
        return a.bit_count()

    def clz(self, a, *_):
        return self.bits - a.bit_length()

    def brev(self, a, *_):
        return int(f"{a:0{self.bits}b}"[::-1], 2)

    def bfind(self, a, *_):
        length = max(a, ~a).bit_length()
        return NOT_FOUND if not length else self.bits - length if "shiftamt" in self.words else length - 1

    def shl(self, a, count, *_):
        return a << count

    def shr(self, a, count, *_):
        return a >> count

    def shf(self, low, high, count, d):
        both, count = high << 32 | low, self.limited(count)
        return both << count >> 32 if "l" in self.words else both >> count

    def szext(self, a, length, *_):
        return typed(a, f"{self.kind[0]}{self.limited(length)}") if self.limited(length) else 0

    def bmsk(self, position, length, *_):
        return 2 ** self.limited(length) - 1 << self.limited(position)

    def bfe(self, a, position, length, d):
        return typed(a >> position, f"{self.kind[0]}{length}") if length else 0

    def bfi(self, field, base, position, length):
        mask = 2**length - 1 << position
        return base & ~mask | field << position & mask

    def lop3(self, a, b, c, d):
        return sum((0x6B >> (a >> k & 1) * 4 + (b >> k & 1) * 2 + (c >> k & 1) & 1) << k for k in range(32))

    def prmt(self, a, b, selectors, d):
        pool = (b << 32 | a).to_bytes(8, "little")
        nibbles = [selectors >> shift & 15 for shift in (0, 4, 8, 12)]
        return int.from_bytes([pool[n] if n < 8 else 255 * (pool[n - 8] > 127) for n in nibbles], "little")

    def fns(self, mask, base, offset, d):
        offset = typed(offset, "s32")
        places = range(base, 32) if offset > 0 else range(base, -1, -1) if offset else [base]
        return next(iter([place for place in places if mask >> place & 1][max(abs(offset), 1) - 1 :]), NOT_FOUND)


def draw(seed, count, low=0, high=2**64 - 1):
    return lanediff.random_values("u64", seed, count, (low, high)).tolist()


def pool(kind, seed):
    """Boundary values, and about as many ordinary ones."""
    if kind.endswith("x2"):
        return [
            high << 16 | low
            for low, high in zip(pool(kind[:-2], seed), pool(kind[:-2], ~seed & 255)[::-1], strict=True)
        ]
    if kind in FORMATS:
        return FORMATS[kind].samples(draw(seed, 48))
    small = {"count": [*range(70), 255], "position": range(32), "offset": [x % 2**32 for x in range(-9, 10)]}
    return small.get(kind) or lanediff.boundary_values(kind).tolist() + draw(seed, 32, 0, 2 ** width(kind) - 1)


def operands(kinds, lanes):
    columns = np.zeros((4, lanes), np.uint64)
    for place, kind in enumerate(kinds):
        values = pool(kind, place)
        columns[place] = [values[pick % len(values)] for pick in draw(10 + place, lanes)]
    return columns.T


def judge(forms, operands, actual):
    """Names the first lane that each form gets wrong."""
    complaints, lanes = [], operands.reshape(-1, 4).tolist()
    for form, row in zip(forms, actual.reshape(len(forms), -1).tolist(), strict=True):
        meaning = Instruction(form)
        results = [(values, got, meaning(*values)) for values, got in zip(lanes, row, strict=True)]
        if wrong := [x for x in results if x[1] != x[2] and not same_floats(meaning.types[0], *x[1:])]:
            values, got, wanted = wrong[0]
            shown = ", ".join(map(hex, values))
            complaints.append(f"\n  {form} of {shown} gives {got:#x}, not {wanted:#x} ({len(wrong)} lanes are wrong)")
    return "".join(complaints) or None
