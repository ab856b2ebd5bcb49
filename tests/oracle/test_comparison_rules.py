"""Bits, poison, tolerances, unordered buffers and approximations."""

import math
from dataclasses import replace

import numpy as np
import pytest
from model_device import ModelDevice
from oracle_kit import blank, data, oracle_of, plan_of, statuses, zeros

import lanediff
from lanediff.generators.casefile.case import Rule
from lanediff.oracle.compare import POISON, Check, compare
from lanediff.reference.errors import InvalidProgram
from lanediff.reference.launch.plan import Read, Span
from lanediff.reference.types import NUMBERS, Type

NAN, INF, ULP = math.nan, math.inf, 2.0**-23


@pytest.mark.parametrize(
    ("kind", "rule", "expected", "passing", "failing"),
    [
        ("f32", Rule(), [0.0, NAN], [0.0, -NAN], [[-0.0, NAN], [0.0, INF], [NAN, NAN]]),
        ("f32", Rule(ulp=2), [1.0], [1 + 2 * ULP], [[1 + 3 * ULP], [-1.0], [NAN]]),
        ("f32", Rule(ulp=2), [-(2.0**-149)], [2.0**-149], [[2.0**-148]]),
        ("f32", Rule(ulp=9, rtol=9), [INF, 3.4028235e38], [INF, 3e38], [[3.4028235e38] * 2, [INF, INF], [-INF, 3e38]]),
        ("f64", Rule(rtol=0.25, atol=1), [-8.0], [-11.0], [[-11.5], [-4.5], [NAN]]),
        ("u64", Rule(atol=1), [2**63], [2**63 - 1], [[2**63 + 2], [0]]),
        ("i8", Rule(ulp=1), [127, -1], [126, 0], [[-128, -1], [127, 1]]),
        ("u32", Rule(unordered=1), [1, 2, 2], [2, 1, 2], [[1, 1, 2]]),
        ("u32", Rule(unordered=2), [1, 2, 3, 4], [3, 4, 1, 2], [[1, 4, 3, 2], [2, 1, 3, 4]]),
        ("f32", Rule(unordered=1), [NAN, 0.0, -0.0], [-0.0, -NAN, 0.0], [[0.0, NAN, 0.0]]),
        ("f32", Rule(unordered=1, atol=0.25), [1, 2], [2.25, 1], [[2.5, 1]]),
    ],
)
def test_what_a_rule_lets_pass(kind, rule, expected, passing, failing):
    check = Check("out", Type(kind), data(expected, kind).data, rule=rule)
    assert compare(check, data(passing, kind).data) is None
    assert all(compare(check, data(values, kind).data) for values in failing)


class Forgetful(ModelDevice):
    """Drops its first store."""

    def outcome(self, plan, seed=0):
        self.stores = 0
        return super().outcome(plan, seed)

    def store(self, node, cells, index, value):
        cells[index] = value if self.stores else cells[index]
        self.stores += 1


@pytest.mark.parametrize("rule", [Rule(), Rule(unordered=1), Rule(ulp=2)], ids=["bits", "unordered", "ulp"])
@pytest.mark.parametrize("kind", NUMBERS)
def test_poison_cannot_pass_for_the_answer(kind, rule):
    answer = kind.from_bits((POISON & kind.mask) + rule.ulp)
    oracle = oracle_of(plan_of("out[0] = v[0]", v=data([answer], kind), out=blank(2, kind)), out=rule)
    assert (statuses(oracle, ModelDevice()), statuses(oracle, Forgetful())) == ({"pass"}, {"diverged"})


def test_poison_cannot_pass_for_a_value_that_is_read_and_then_replaced():
    first, second = (plan_of(f"out[0] = {value}", out=blank(1)) for value in (POISON % 2**32, 1))
    oracle = oracle_of(replace(first, steps=(*first.steps, Read((Span("out", 0, 1),)), *second.steps)))
    assert (statuses(oracle, ModelDevice()), statuses(oracle, Forgetful())) == ({"pass"}, {"diverged"})


def test_unordered_poison_stays_alike_where_order_decides_what_is_written():
    plan = plan_of(f"if atomic_add(a, 0, 1) < 2:\n    out[i] = {POISON % 2**32}", 4, a=zeros(1), out=blank(4))
    assert statuses(oracle_of(plan, out=Rule(unordered=1)), ModelDevice(), 6) == {"pass"}


class Scribbling(ModelDevice):
    def __init__(self, change):
        super().__init__()
        self.change = change

    def outcome(self, plan, seed=0):
        outcome = super().outcome(plan, seed)
        self.change(outcome)
        return outcome


@pytest.mark.parametrize(
    "change",
    [
        lambda outcome: outcome.changed["values"].fill(0),
        lambda outcome: outcome.changed["out"].fill(1),
        lambda outcome: outcome.overruns.append(("out", 2)),
    ],
    ids=["an In buffer", "an element that nothing writes", "a guard word"],
)
def test_a_stray_store_fails(write, change):
    case = lanediff.load_case(
        write("""
        program: |
          @kernel(workgroup=1)
          def main(values: In[u32], out: Out[u32]):
              out[0] = values[0]
        lanes: 1
        args: {values: [1], out: {count: 2}}
        """)
    )
    assert statuses(oracle_of(case.specification), Scribbling(change)) == {"diverged"}


@pytest.mark.parametrize("buffers", [{}, {"out": blank(0)}])
def test_a_case_with_nothing_to_compare_is_invalid(buffers):
    with pytest.raises(InvalidProgram, match="nothing to compare"):
        oracle_of(plan_of("pass", **buffers))


class Rough(ModelDevice):
    def __init__(self, error):
        super().__init__()
        self.error = error

    def approximate(self, op, value):
        return float(np.float32(super().approximate(op, value) * (1 + self.error)))


def approximating(body):
    return plan_of(f"y = exp2(f32(i) + 0.3)\n{body}", 4, a=zeros(1), out=blank(4, "f32"), more=zeros(4, "f32"))


@pytest.mark.parametrize(
    "body",
    [
        "out[i] = y",
        "out[i] = y if i > 0 else select(i == 0, y, 1)",
        "more[i] = y\nbarrier()\nout[i] = more[i ^ 1]",
        "out[atomic_add(a, 0, 1)] = y",
    ],
)
def test_a_stored_approximation_is_held_to_its_bound(body):
    oracle = oracle_of(approximating(body))
    assert [statuses(oracle, Rough(error), 3) for error in (-(2**-22), 2**-22)] == [{"pass"}] * 2
    assert [statuses(oracle, Rough(error), 3) for error in (-(2**-20), 2**-20)] == [{"diverged"}] * 2


@pytest.mark.parametrize(
    "body", ["out[i] = y * 2", "out[i] = 1 if y > 2 else 0", "if y > 2:\n    out[i] = 1", "out[i] = exp2(y - y)"]
)
def test_computing_with_an_approximation_needs_a_tolerance(body):
    with pytest.raises(InvalidProgram, match="declare a tolerance"):
        oracle_of(approximating(body))
    assert statuses(oracle_of(approximating(body), out=Rule(rtol=1e-6)), Rough(2**-22)) == {"pass"}


@pytest.mark.parametrize("value", ["y", "y * 2"])
def test_unordered_approximations_need_a_tolerance(value):
    plan = approximating(f"out[atomic_add(a, 0, 1)] = {value}")
    with pytest.raises(InvalidProgram, match="declare a tolerance"):
        oracle_of(plan, out=Rule(unordered=1))
    oracle = oracle_of(plan, out=Rule(unordered=1, rtol=1e-6))
    assert (statuses(oracle, Rough(2**-22), 3), statuses(oracle, Rough(1e-5), 3)) == ({"pass"}, {"diverged"})


def test_exact_means_bits_even_for_an_approximation():
    oracle = oracle_of(approximating("out[i] = y"), out=Rule())
    assert (statuses(oracle, Rough(0)), statuses(oracle, Rough(2**-22))) == ({"pass"}, {"diverged"})


def test_a_function_judges_an_inexact_buffer_in_the_logged_pass_too():
    rule = Rule(check=lambda given: np.allclose(np.sort(given["actual"]), given["expected"], rtol=1e-6))
    oracle = oracle_of(approximating("out[atomic_add(a, 0, 1)] = y * 2"), out=rule)
    assert (statuses(oracle, Rough(2**-22), 3), statuses(oracle, Rough(1e-4), 3)) == ({"pass"}, {"diverged"})


def test_a_lenient_function_does_not_excuse_what_the_reference_can_judge():
    oracle = oracle_of(plan_of("out[0] = 1", out=blank(1)), out=Rule(check=lambda given: True))
    assert statuses(oracle, Forgetful()) == {"diverged"}
