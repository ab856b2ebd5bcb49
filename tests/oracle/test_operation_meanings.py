"""Every operation and type of the reference, against Python's integers and fractions."""

import itertools
import math
import random
from decimal import Decimal, localcontext
from fractions import Fraction

import exact_arithmetic as exact
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle_kit import blank, data, plan_of

from lanediff import boundary_values
from lanediff.reference.interpreter.approximations import APPROXIMATIONS, Side, approximate
from lanediff.reference.interpreter.meaning import MEANINGS
from lanediff.reference.interpreter.oracle import edges_met, predict
from lanediff.reference.interpreter.warps import WARP_MEANINGS
from lanediff.reference.language.ops import APPROXIMATE, SIGNATURES, WARP_OPS, Family, Op, family
from lanediff.reference.language.support import Edge
from lanediff.reference.types import ALL_TYPES, BOOL, F32, FLOATS, HALVES, INTEGERS, NUMBERS, U32

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
EXACT = sorted(family(Family.EXACT))
EDGES = {kind: boundary_values(kind).tolist() for kind in NUMBERS} | {BOOL: [False, True]}


def check(op, result, kinds, rows, wanted, scalars=4):
    """On arrays, and on a few rows with each mix of arrays and the scalars that all lanes share."""
    columns = [np.array(column, kind.dtype) for kind, column in zip(kinds, zip(*rows, strict=True), strict=True)]
    answers = [repr(wanted(*row)) for row in rows]
    got = MEANINGS[op](result, *columns)
    assert got.dtype == result.dtype
    assert [(row, x, y) for row, x, y in zip(rows, map(repr, got.tolist()), answers, strict=True) if x != y] == []
    for at in range(0, len(rows), len(rows) // scalars + 1):
        for operands in itertools.product(*((column[at], column[at : at + 1]) for column in columns)):
            got = MEANINGS[op](result, *operands)
            assert (got.dtype, repr(got.item())) == (result.dtype, answers[at]), (op, operands)


def check_operation(op, kind, count_type, rows_of):
    kinds = [{"T": kind, "B": BOOL, "N": count_type}[role] for role in SIGNATURES[op].operands]
    check(op, SIGNATURES[op].result or kind, kinds, rows_of(kinds), lambda *row: exact.evaluate(op, kind, *row))


def values(kind):
    if kind in HALVES:
        return st.integers(0, kind.mask).map(lambda bits: float(kind.from_bits(bits)))
    if kind.is_float:
        return st.floats(width=kind.bits)
    return st.booleans() if kind is BOOL else st.integers(kind.lowest, kind.highest)


def boundary_rows(kinds):
    rows = list(itertools.product(*(EDGES[kind] for kind in kinds)))
    return rows if len(rows) <= 1024 else random.Random(0).sample(rows, 1024)


@pytest.mark.parametrize("op", EXACT)
def test_on_boundary_values(op):
    for kind, count_type in zip(SIGNATURES[op].types, itertools.cycle(INTEGERS[::-1])):
        check_operation(op, kind, count_type, boundary_rows)


@pytest.mark.parametrize("kind", ALL_TYPES)
@settings(max_examples=15)
@given(st.data())
def test_on_any_values(kind, drawn):
    count_type = drawn.draw(st.sampled_from(INTEGERS))
    pool = {x: drawn.draw(st.lists(values(x), min_size=3, max_size=3)) for x in (kind, BOOL, count_type)}
    for op in (op for op in EXACT if kind in SIGNATURES[op].types):
        check_operation(op, kind, count_type, lambda kinds: list(itertools.product(*map(pool.get, kinds))))


def near_ties(precision):
    """Integers at and beside the midpoint of two floats."""
    pairs = itertools.product(range(precision + 1, 65), (0, 1, 2**precision // 2 - 1))
    middles = [2 ** (bits - 1) + (2 * odd + 1) * 2 ** (bits - precision - 1) for bits, odd in pairs]
    return [sign * (middle + nudge) for middle in middles for nudge in (-1, 0, 1) for sign in (1, -1)]


@pytest.mark.parametrize("source", ALL_TYPES)
def test_casts_round_once_and_saturate(source):
    inputs = list(EDGES[source])
    if source.is_integer:
        inputs += [
            x
            for x in near_ties(8) + near_ties(11) + near_ties(24) + near_ties(53)
            if source.lowest <= x <= source.highest
        ]
    if source.is_float:
        powers = np.array([sign * 2.0**bits for bits in (0, 7, 8, 15, 16, 31, 32, 63, 64) for sign in (1, -1)])
        inputs += [x.item() for way in (0, np.inf, -np.inf) for x in np.nextafter(powers.astype(source.dtype), way)]
    if source.bits == 64 and source.is_float:  # beside a tie of a half, and on it once rounded to f32
        inputs += [1 + 2.0**-digits + nudge for digits in (8, 11) for nudge in (2.0**-40, -(2.0**-40))]
    for target in ALL_TYPES:
        check(Op.CAST, target, [source], [(x,) for x in inputs], lambda x, target=target: exact.cast(target, x))


@pytest.mark.parametrize("kind", FLOATS)
def test_fma_rounds_once_where_that_is_hardest(kind):
    (precision, least, overflow), chance, rows = exact.FORMATS[kind], random.Random(0), []

    def sparse(exponent):
        bits = sum(2 ** chance.randrange(precision - 1) for _ in range(chance.choice([0, 1, 2, 30])))
        size = Fraction(2 ** (precision - 1) | bits % 2**precision) * Fraction(2) ** (exponent - precision)
        return exact.nearest(kind, size * chance.choice([1, -1]))

    for _ in range(2500):
        total = chance.choice([0, 0, least, least + precision, overflow, chance.randrange(least, overflow)])
        first = total // 2 + chance.randrange(-50, 50)
        a, b = sparse(first), sparse(total - first)
        apart = chance.choice([0, 1, 2, 3]) * precision * chance.choice([1, -1]) + chance.randrange(-2, 3)
        rows.append((a, b, -exact.evaluate("mul", kind, a, b) if chance.random() < 0.2 else sparse(total + apart)))
    check(Op.FMA, kind, [kind] * 3, rows, lambda *row: exact.fma(kind, *row), scalars=20)
    unfused = [exact.evaluate("add", kind, exact.evaluate("mul", kind, a, b), c) for a, b, c in rows[:500]]
    assert sum(x != exact.fma(kind, *row) for x, row in zip(unfused, rows, strict=False)) > 25


@pytest.mark.parametrize("op", sorted(WARP_OPS))
def test_warp_operations(op):
    chance, row = random.Random(0), SIGNATURES[op]
    for kind, spread in itertools.product(row.types, (1, 3, 32)):
        pool = chance.sample(EDGES[kind], min(spread, len(EDGES[kind])))
        lanes = [(chance.choice(pool), chance.choice([*range(34), 64, 2**32 - 1])) for _ in range(32)]
        operands = [np.array([x], t.dtype) for x, t in zip(zip(*lanes, strict=True), (kind, U32), strict=True)]
        got = WARP_MEANINGS[op](row.result or kind, *operands[: len(row.operands)])
        assert repr(np.broadcast_to(got, (1, 32))[0].tolist()) == repr(exact.across_warp(op, kind, lanes))


def wave(x, power):
    """The Taylor series of the sine, from the power 1, or of the cosine, from 0."""
    term = total = x**power if power else Decimal(1)
    for step in range(power + 2, 400, 2):
        term *= -x * x / (step * (step - 1))
        total += term
    return total


PRECISE = {
    Op.EXP2: (-150, 127, lambda x: 2**x),
    Op.LOG2: (2.0**-149, 2.0**127, lambda x: x.ln() / Decimal(2).ln()),
    Op.RSQRT: (2.0**-149, 2.0**127, lambda x: 1 / x.sqrt()),
    Op.SIN: (-64, 64, lambda x: wave(x, 1)),
    Op.COS: (-64, 64, lambda x: wave(x, 0)),
}


@pytest.mark.parametrize("op", sorted(APPROXIMATE))
@settings(max_examples=40)
@given(st.data())
def test_an_approximation_allows_what_its_stated_bound_says(op, drawn):
    lowest, highest, precise = PRECISE[op]
    x = drawn.draw(st.floats(lowest, highest, width=32))
    with localcontext(prec=80):
        true = float(precise(Decimal(x)))
    formula = APPROXIMATIONS[op].stated.split(", and")[0].replace("^", "**")
    error = eval(formula, {"x": x, "result": true})
    for side in Side:
        assert approximate(op, F32, np.float32(x), side) == exact.nearest(F32, true + side * error)


@pytest.mark.parametrize(
    ("op", "x", "only"),
    [
        (Op.EXP2, -math.inf, 0.0), (Op.EXP2, 200, math.inf), (Op.LOG2, 0, -math.inf), (Op.LOG2, -1, math.nan),
        (Op.RSQRT, -0.0, -math.inf), (Op.RSQRT, math.inf, 0.0), (Op.SIN, math.inf, math.nan),
    ],
)  # fmt: skip
def test_special_values_of_approximations_have_no_slack(op, x, only):
    assert {repr(approximate(op, F32, np.float32(x), side).item()) for side in Side} == {repr(only)}


INTEGER_LAWS = [
    "b == 0 or a / b * b + a % b == a",
    "-a == ~a + 1",
    "a + b == (a ^ b) + ((a & b) << 1)",
    "rotr(rotl(a, b), b) == a",
    "clz(reverse_bits(a)) == ctz(a)",
    "popcount(a) + popcount(~a) == clz(a ^ a)",
    "min(a, b) + max(a, b) == a + b",
    "mulhi(a, b) == mulhi(b, a)",
    "a * (b + 3) == a * b + a + a + a",
]
FLOAT_LAWS = [
    "isnan(a + b) or a + b == fma(a, 1, b)",
    "isnan(a * b) or a * b == fma(a, b, -0.0)",
    "isnan(a) or floor(a) == -ceil(-a) and floor(a) <= round(a) <= ceil(a)",
    "isnan(a) and isnan(b) or min(a, b) == -max(-a, -b)",
    "isnan(a) or isnan(b) or (a < b) != (a >= b)",
]


@pytest.mark.parametrize("kind", NUMBERS)
def test_algebraic_laws_hold_in_a_kernel(kind):
    laws = FLOAT_LAWS if kind.is_float else INTEGER_LAWS
    body = "a = x[i / 32]\nb = x[i % 32]\n" + "\n".join(f"ok[{at * 1024} + i] = {law}" for at, law in enumerate(laws))
    plan = plan_of(body, 128, 8, x=data(boundary_values(kind), kind), ok=blank(1024 * len(laws), BOOL))
    held = predict(plan).expected.buffers["ok"].reshape(len(laws), -1).all(axis=1)
    assert dict(zip(laws, held, strict=True)) == dict.fromkeys(laws, True)


@pytest.mark.parametrize(
    ("kind", "expression", "on", "off", "edge"),
    [
        ("i8", "x[i] + 1", 127, 126, Edge.SIGNED_OVERFLOW),
        ("i64", "x[i] * 2", 2**62, -(2**62), Edge.SIGNED_OVERFLOW),
        ("i32", "x[i] / -1", -(2**31), 1 - 2**31, Edge.SIGNED_OVERFLOW),
        ("u32", "7 % x[i]", 0, 1, Edge.DIVISION_BY_ZERO),
        ("i16", "x[i] >> x[i]", 16, 15, Edge.WIDE_SHIFT),
        ("f32", "u8(x[i])", 256, 255.5, Edge.FLOAT_TO_INTEGER_RANGE),
        ("f32", "x[i] / 2", 2.0**-126, 2.0**-125, Edge.SUBNORMALS),
        ("f64", "min(x[i], 0)", -0.0, 0.0, Edge.UNORDERED_MIN_MAX),
    ],
)
def test_an_edge_is_met_only_by_an_active_lane_on_it(kind, expression, on, off, edge):
    for pair, met in (([on, off], {edge}), ([off, on], set())):
        body = f"v = x[i]\nif i == 0:\n    y = {expression.replace('x[i]', 'v')}"
        assert edges_met(plan_of(body, 2, x=data(pair, kind))) == met
