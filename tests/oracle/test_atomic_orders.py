"""Every order that a device may take is accepted, and what no order gives is not."""

import itertools
import random
import textwrap
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from model_device import ModelDevice
from oracle_kit import blank, data, oracle_of, plan_of, statuses, verdicts, zeros

from lanediff.oracle.atomic_log import with_log
from lanediff.oracle.judge import UNDECIDED_ORDER
from lanediff.reference.interpreter.chains import Steps, find_break
from lanediff.reference.interpreter.oracle import predict, replay
from lanediff.reference.interpreter.order_search import MOST_STEPS
from lanediff.reference.interpreter.replay import ImpossibleLog, Log
from lanediff.reference.interpreter.state import TILE_LANES
from lanediff.reference.language.nodes import HARNESS_LINE

TICKETS = "out[atomic_add(a, 0, 1)] = i"
RETRY = """
    x = atomic_load(a, 0)
    while True:
        y = atomic_cas(a, 0, x, x * 3 + i)
        if y == x:
            break
        x = y
"""


GROUP_SIZE = 2


def must_precede(a, b, steps):
    (*_, lane, barriers), (*_, other_lane, other_barriers) = steps[a], steps[b]
    return (lane == other_lane and a < b) or (
        lane // GROUP_SIZE == other_lane // GROUP_SIZE and barriers < other_barriers
    )


def some_order_fits(steps):
    """Tries every permutation."""
    for order in itertools.permutations(range(len(steps))):
        is_a_trail = [steps[at][0] for at in order] == [0, *(steps[at][1] for at in order[:-1])]
        if is_a_trail and not any(must_precede(b, a, steps) for a, b in itertools.combinations(order, 2)):
            return True
    return False


@st.composite
def histories(draw):
    """A true trail from 0, shuffled, and sometimes with a value changed."""
    values = [0, *draw(st.lists(st.integers(0, 5), min_size=1, max_size=5))]
    steps = [[old, new, draw(st.integers(0, 3))] for old, new in itertools.pairwise(values)]
    for _ in range(draw(st.integers(0, 2))):
        steps[draw(st.integers(0, len(steps) - 1))][draw(st.integers(0, 1))] = draw(st.integers(0, 5))
    barriers = sorted(draw(st.integers(0, 2)) for _ in steps)
    return [[*step, passed] for step, passed in zip(draw(st.permutations(steps)), barriers, strict=True)]


@settings(max_examples=300)
@given(st.lists(histories(), min_size=1, max_size=2))
def test_the_chain_checker_agrees_with_trying_every_order(cells):
    rows = [(chain, 0, *step) for chain, steps in enumerate(cells) for step in steps]
    assert (find_break(Steps(*np.array(rows).T), GROUP_SIZE) is None) == all(map(some_order_fits, cells))


def log_of(*records):
    lanes, values = zip(*records, strict=True)
    return Log(frozenset("a"), np.array(lanes, np.uint32), np.array(values, np.uint64))


def is_accepted(plan, log):
    try:
        return bool(list(replay(plan, log)))
    except ImpossibleLog:
        return False


def test_of_all_logs_exactly_the_legal_ones_are_accepted():
    plan = plan_of("atomic_add(a, 0, 1)\nx = atomic_add(a, 0, 1)", 2, a=zeros(1))
    logs = itertools.product(range(4), repeat=4)
    accepted = {x for x in logs if is_accepted(plan, log_of(*zip([0, 0, 1, 1], x, strict=True)))}
    assert accepted == {x for x in itertools.permutations(range(4)) if x[0] < x[1] and x[2] < x[3]}


@pytest.mark.parametrize(
    ("op", "legal", "illegal", "cause"),
    [
        (
            "add(a, 0, 1)",
            [1, 2, 0, 3],
            [0, 1, 2, 3],
            "lane 1 saw 2 in a.0. before a barrier, and after it lane 0 saw 1",
        ),
        ("xor(a, 0, 1)", [0, 0, 1, 1], [0, 1, 0, 1], "fit no order which keeps program order and barriers"),
    ],
)
def test_a_barrier_orders_the_atomics_of_its_workgroup(op, legal, illegal, cause):
    def log(values):
        return log_of(*zip([0, 0, 1, 1], values, strict=True))

    body = f"x = atomic_{op}\nbarrier()\ny = atomic_{op}"
    assert is_accepted(plan_of(body, 2, a=zeros(1)), log(legal))
    assert is_accepted(plan_of(body, 1, 2, a=zeros(1)), log(illegal))
    with pytest.raises(ImpossibleLog, match=cause):
        list(replay(plan_of(body, 2, a=zeros(1)), log(illegal)))


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ([(0, 0), (1, 0), (2, 1)], "lane 0 and lane 1 both replaced the value 0 in a"),
        ([(0, 0), (1, 1), (2, 3)], "lane 2 got 3"),
        ([(0, 0), (1, 1), (2, 9)], r"out\[9\], outside"),
        ([(0, 0), (1, 1)], "lane 2 skipped"),
        ([(0, 0), (1, 1), (2, 2), (2, 3)], "lane 2 ran more"),
        ([(0, 0), (1, 1), (3, 2)], "lane 3 of 3"),
    ],
)
def test_an_impossible_log_is_the_device_s_fault_and_says_why(records, cause):
    with pytest.raises(ImpossibleLog, match=cause):
        list(replay(plan_of(TICKETS, 3, a=zeros(1), out=blank(4)), log_of(*records)))


def test_a_chain_runs_across_tiles():
    lanes = TILE_LANES + 64
    plan, tickets = plan_of(TICKETS, 64, lanes // 64, a=zeros(1), out=blank(lanes)), list(range(lanes))[::-1]
    [prediction] = replay(plan, log_of(*enumerate(tickets)))
    assert prediction.expected.buffers["out"].tolist() == tickets
    assert not is_accepted(plan, log_of(*enumerate([*tickets[:-1], tickets[0]])))


class Program:
    """A random race-free kernel whose atomics reach data, addresses and control."""

    def __init__(self, seed):
        chance = random.Random(seed)
        self.pick, self.stores = chance.choice, itertools.count()
        self.ops = chance.sample(["add", "add", "max", "xor", "exchange", "cas", "load"], 2)

    def value(self):
        x, y = self.pick("xyzi"), self.pick(["x", "y", "z", "i", "1"])
        return self.pick([x, y, f"({x} + {y})", f"({x} if {y} > 1 else 2)", f"early({x}, {y})", "own[i]"])

    def atomic(self):
        op = self.pick(self.ops)
        operands = [self.pick(["1", "i", self.value()]) for _ in range({"cas": 2, "load": 0}.get(op, 1))]
        cell = self.pick(["0", "0", "i", f"{self.value()} % 2"])
        return f"atomic_{op}({', '.join([self.pick('aab'), cell, *operands])})"

    def statement(self, depth, looping):
        simple = [
            lambda: f"{self.pick('xyz')} = {self.atomic()}",
            lambda: f"{self.pick('xyz')} = {self.value()}",
            lambda: f"out[{next(self.stores) % 8 * 4} + i] = {self.value()}",
            lambda: self.pick([self.atomic(), f"own[i] = {self.value()}", f"far[i * 2 + {self.value()} % 2] = 1"]),
            lambda: (
                f"if {self.value()} % 2 == 1: {self.pick(['break', 'continue'] if looping else ['return', 'z = 1'])}"
            ),
        ]
        heads = [f"if {self.value()} % 2 == 0:", "for k in range(2):", f"for k in range({self.value()} % 3):"]
        if depth == 2 or self.pick([0, 1, 1, 1]):
            return self.pick(simple)()
        head = self.pick(heads)
        return f"{head}\n{textwrap.indent(self.block(depth + 1, looping or 'for' in head), '    ')}"

    def block(self, depth=0, looping=False):
        return "\n".join(self.statement(depth, looping) for _ in range(self.pick([2, 3]) if depth else 5))

    def plan(self):
        body = f"x = 0\ny = 1\nz = i\nx = {self.atomic()}\n{self.block()}"
        body += "\nout[32 + i] = y\nout[36 + i] = z"
        helper = "def early(p, q):\n    if p > 1:\n        return 1\n    return q"
        return plan_of(body, 2, 2, helper, a=zeros(4), b=zeros(4), own=zeros(4), far=zeros(8), out=blank(40))


@pytest.mark.full
def test_random_programs_pass_in_any_order_and_words_out_of_reach_never_vary():
    several = partial = 0
    for seed in range(100):
        oracle = oracle_of(Program(seed).plan())
        found = verdicts(oracle, ModelDevice(), 4)
        assert {verdict.status for verdict in found} == {"pass"}, oracle.case.subject.kernels[0].source.text
        several += len({verdict.order for verdict in found}) > 1
        reach = oracle.prediction.order.reach.get("out")
        partial += reach is not None and not reach.all()
    assert several > 40
    assert partial > 10


SHARED = "t = shared(u32, 1)\nif local_id.x == 0:\n    t[0] = 5\nbarrier()\n"
# The body, and the words of `a` (2) and `out` (8) that the unlogged run cannot be judged on.
LEGAL = {
    "commuting": ("atomic_add(a, 0, i)\nout[i] = 1", 0),
    "uncontended": ("if i < 2:\n    out[i] = atomic_exchange(a, i, 7)", 0),
    "ignored tickets": ("x = atomic_add(a, 0, 1)\nx = 3\nout[i] = x", 0),
    "tickets as addresses": (TICKETS, 8),
    "tickets as data": ("x = atomic_add(a, 0, 1)\nif i < 3:\n    out[i] = x", 3),
    "exchange": ("atomic_exchange(a, 0, i)", 1),
    "mixed": ("atomic_add(a, 0, 1)\natomic_xor(a, 0, i)\natomic_add(a, 1, 1)", 1),
    "retries": (RETRY, 2),
    "values that recur": ("out[i] = atomic_xor(a, 0, 1) + atomic_xor(a, 0, 1)", 8),
    "around a barrier": ("x = atomic_add(a, 0, 1)\nbarrier()\nout[i] = x + atomic_add(a, 0, 1)", 8),
    "recurring around a barrier": ("x = atomic_xor(a, 0, 1)\nbarrier()\nout[i] = x + atomic_xor(a, 0, 1)", 8),
    "shared": (SHARED + "out[i] = atomic_add(t, 0, 1)", 8),
    "restarted": (
        SHARED + "x = atomic_add(t, 0, 1)\nbarrier()\nif local_id.x == 1:\n    t[0] = 5\nbarrier()\n"
        "out[i] = x + atomic_add(t, 0, 1)",
        8,
    ),
    "read after a barrier": (SHARED + "atomic_exchange(t, 0, i)\nbarrier()\nout[i] = t[0]", 8),
    "a total after a barrier": (SHARED + "x = atomic_add(t, 0, i)\nbarrier()\nout[i] = t[0]", 0),
    "carried by a loop": (
        "x = 0\ny = 0\nfor k in range(3):\n    out[i] = y\n    y = x\n    x = atomic_add(a, 0, 1)",
        8,
    ),
    "a work list": ("while True:\n    k = atomic_add(a, 0, 1)\n    if k >= 8:\n        break\n    out[k] = i", 10),
}


@pytest.mark.parametrize(("body", "skipped"), LEGAL.values(), ids=LEGAL)
def test_legal_orders_pass_and_the_words_skipped_are_counted(body, skipped):
    oracle = oracle_of(plan_of(body, 4, 2, a=zeros(2), out=blank(8)))
    assert statuses(oracle, ModelDevice(), 8) == {"pass"}
    assert oracle.coverage(False) == (10, skipped)  # the logged pass compares them all


@pytest.mark.parametrize(
    "body",
    [
        "for k in range(2):\n    out[i] = k\n    if x > 1:\n        return",
        "y = x == i and atomic_add(b, i, 1) > 0",
        # In the reference's order, the lane that stores is also the one that loads.
        "if x == 0:\n    out[0] = atomic_load(b, 0)\nif i == 0:\n    atomic_exchange(b, 0, 7)",
    ],
    ids=["a return from a loop", "a short circuit", "lanes that meet only in another order"],
)
def test_order_reaches_through_control(body):
    plan = plan_of(f"x = atomic_add(a, 0, 1)\n{body}", 4, a=zeros(1), b=zeros(4), out=blank(4))
    assert statuses(oracle_of(plan), ModelDevice(), 20) == {"pass"}


class Stale(ModelDevice):
    """Its third update of the program's own cells takes effect, and is then undone."""

    def outcome(self, plan, seed=0):
        self.updates = 0
        return super().outcome(plan, seed)

    def atomic(self, node, cells, index, operands):
        old = super().atomic(node, cells, index, operands)
        if node.line != HARNESS_LINE and cells[index] != old:
            self.updates += 1
            cells[index] = old if self.updates == 3 else cells[index]
        return old


class Misplaced(ModelDevice):
    def store(self, node, cells, index, value):
        cells[index] = value ^ (node.line != HARNESS_LINE)


@pytest.mark.parametrize(
    ("body", "kind", "device"),
    [
        (TICKETS, "u32", Stale),
        (TICKETS, "u32", Misplaced),
        (RETRY, "u32", Stale),
        ("atomic_exchange(a, 0, u64(i + 1) << 40)", "u64", Stale),
        ("atomic_add(a, 0, f32(i) + 0.1)", "f32", Stale),
        (SHARED + "out[i] = atomic_add(t, 0, 1)", "u32", Stale),
    ],
)
def test_a_broken_device_fails_in_every_order(body, kind, device):
    oracle = oracle_of(plan_of(body, 8, a=zeros(1, kind), out=blank(8)))
    assert statuses(oracle, ModelDevice(), 6) == {"pass"}
    assert statuses(oracle, device(), 6) == {"diverged"}


@pytest.mark.parametrize(
    ("op", "lanes", "is_told"), [("xor", 8, False), ("xor", MOST_STEPS, True), ("add", MOST_STEPS, False)]
)
def test_an_order_that_was_not_checked_is_counted(op, lanes, is_told):
    body = f"out[i] = atomic_{op}(a, 0, 1) + atomic_{op}(a, 0, 1)"
    [verdict] = verdicts(oracle_of(plan_of(body, lanes, a=zeros(1), out=blank(lanes))), ModelDevice(), 1)
    assert (verdict.status, UNDECIDED_ORDER in verdict.counts) == ("pass", is_told)


def test_a_full_log_is_enlarged():
    plan, device = plan_of(RETRY, 8, a=zeros(1)), ModelDevice()
    oracle = oracle_of(plan)
    oracle.logged = with_log(plan, oracle.logged.logged, 3)
    assert statuses(oracle, device) == {"pass"}
    assert oracle.logged.capacity >= 32
    assert device.runs == 3


def test_a_race_that_only_another_order_shows_is_the_case_s_fault():
    oracle = oracle_of(plan_of("if atomic_add(a, 0, 1) != i:\n    out[0] = 1", 4, a=zeros(1), out=blank(1)))
    errors = [error for verdict in verdicts(oracle, ModelDevice(), 4) for error in verdict.errors]
    assert errors
    assert all("in another legal order of atomics: data race" in error.message for error in errors)


class Flushing(ModelDevice):
    below = 2.0**-126

    def flush(self, x):
        return x * 0 if abs(x) < self.below else x

    def atomic(self, node, cells, index, operands):
        if not node.type.is_float:
            return super().atomic(node, cells, index, operands)
        old, cells[index] = cells[index], self.flush(cells[index])
        super().atomic(node, cells, index, list(map(self.flush, operands)))
        cells[index] = self.flush(cells[index])
        return old


class Overflushing(Flushing):
    below = 2.0**-120


@pytest.mark.parametrize("cell", ["0", "i"])
def test_float_add_may_flush_subnormals_and_nothing_more(cell):
    values = data([1e-40, 2e-38, -1.9e-38, 3e-38], "f32")
    oracle = oracle_of(plan_of(f"atomic_add(a, {cell}, v[i])", 4, a=zeros(4, "f32"), v=values))
    assert [statuses(oracle, device(), 6) for device in (ModelDevice, Flushing)] == [{"pass"}] * 2
    assert statuses(oracle, Overflushing(), 6) == {"diverged"}


@pytest.mark.parametrize("kind", ["f32", "f64"])
@pytest.mark.parametrize("values", [[1e20, 1, -1e20, 0.1], [np.inf, 1, -np.inf, -0.0]])
def test_float_add_passes_in_any_order(kind, values):
    plan = plan_of("out[i] = atomic_add(a, 0, v[i])", 4, a=zeros(1, kind), v=data(values, kind), out=blank(4, kind))
    found = verdicts(oracle_of(plan), ModelDevice(), 10)
    assert {verdict.status for verdict in found} == {"pass"}
    assert len({verdict.order for verdict in found}) > 2


def test_order_reaches_through_memory_into_later_launches():
    buffers = {"a": zeros(1), "b": zeros(4), "out": blank(8)}
    first = plan_of("out[i] = b[i]\nout[4 + i] = i", 4, **buffers)
    second = plan_of("b[i] = atomic_add(a, 0, 1)", 2, 2, **buffers)
    plan = replace(first, steps=(*second.steps, *second.steps, *first.steps))
    assert predict(plan).order.reach["out"].tolist() == [True] * 4 + [False] * 4
    assert statuses(oracle_of(plan), ModelDevice(), 6) == {"pass"}
