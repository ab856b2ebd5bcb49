"""The race detector across tiles, and against the definition of a race."""

import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle_kit import plan_of, refusal, zeros

from lanediff.reference.interpreter import shadow
from lanediff.reference.interpreter.oracle import predict
from lanediff.reference.interpreter.state import TILE_LANES

NEXT_TILE = TILE_LANES + 1


@pytest.mark.parametrize("barrier", ["pass", "barrier()"])
@pytest.mark.parametrize(
    ("first", "second"),
    [("a[0] = 1", "a[0] = 1"), ("a[0] = 1", "x = a[0]"), ("x = a[0]", "a[0] = 1"), ("atomic_or(a, 0, 1)", "x = a[0]")],
)
def test_races_across_tiles(first, second, barrier):
    body = f"if i == 1:\n    {first}\n{barrier}\nif i == {NEXT_TILE}:\n    {second}"
    message = refusal(plan_of(body, 64, TILE_LANES // 64 + 1, a=zeros(1)))
    assert re.findall(r"lane (\d+) .*:(\d): ", message) == [("1", "5"), (str(NEXT_TILE), "8")]


ACCESSES = {"read": "x = m[{}]", "write": "m[{}] = 1", "update": "atomic_or(m, {}, 1)", "peek": "atomic_load(m, {})"}
GROUP, GROUPS, CELLS = 3, 2, 2
LANES = range(GROUP * GROUPS)
ACCESS = st.tuples(
    st.sampled_from(["read", "read", *ACCESSES]),
    st.dictionaries(st.sampled_from(LANES), st.integers(0, CELLS - 1), min_size=1, max_size=3),
)
BARRIER = st.tuples(st.just("barrier"), st.sampled_from([{0, 1}, {0, 1}, {0}, {1}]))


def racing_pairs(steps, shared):
    """By the definition: every pair of accesses is tried. Gives the lane and line of both sides."""
    events, passed = [], [0] * GROUPS
    for line, (kind, who) in steps.items():
        if kind == "barrier":
            passed = [count + (group in who) for group, count in enumerate(passed)]
        else:
            events += [(lane, line, kind, cell, lane // GROUP, passed[lane // GROUP]) for lane, cell in who.items()]
    return {
        (a[:2], b[:2])
        for a, b in itertools.permutations(events, 2)
        if a[0] != b[0]
        and a[3] == b[3]
        and ("write" in (a[2], b[2]) or {a[2], b[2]} == {"read", "update"})
        and (a[5] == b[5] if a[4] == b[4] else not shared)
    }


@pytest.fixture(params=[0, shadow.MAX_LISTED_READS])
def listed_reads(request, monkeypatch):
    """Recent reads are kept in a list, which programs this short would never overflow."""
    monkeypatch.setattr(shadow, "MAX_LISTED_READS", request.param)


def check(steps, shared):
    lines = [f"m = shared(u32, {GROUP})", "m[local_id.x] = 0", "barrier()"] if shared else ["pass"] * 3
    for kind, who in steps:
        if kind == "barrier":
            lines.append(f"if {' or '.join(f'group_id.x == {group}' for group in who)}: barrier()")
        else:
            cell = " + ".join(f"u32(i == {lane}) * {cell}" for lane, cell in who.items())
            lines.append(f"if {' or '.join(f'i == {lane}' for lane in who)}: {ACCESSES[kind].format(cell)}")
    plan = plan_of("\n".join(lines), GROUP, GROUPS, **({} if shared else {"m": zeros(CELLS)}))
    if pairs := racing_pairs(dict(enumerate(steps, 7)), shared):
        sides = re.findall(r"lane (\d+) .* it at <program>:(\d+)", refusal(plan))
        assert tuple((int(lane), int(line)) for lane, line in sides) in pairs
    else:
        predict(plan)


@pytest.mark.sampled
@settings(max_examples=200)
@given(st.lists(st.one_of(ACCESS, BARRIER), min_size=2, max_size=8), st.booleans())
def test_the_race_detector_agrees_with_happens_before(listed_reads, steps, shared):
    check(steps, shared)


@pytest.mark.parametrize("shared", [False, True])
def test_no_reader_is_forgotten_for_a_later_one(listed_reads, shared):
    readers = [{0: 0}, {1: 0}, {0: 0, 1: 0}, {0: 0, 3: 0}]
    for first, second, writer, at in itertools.product(readers, readers, (0, 1, 3), (0, 1, 2)):
        steps = [("read", first), ("read", second), ("write", {writer: 0})]
        check([*steps[:at], ("barrier", {0, 1}), *steps[at:]], shared)
