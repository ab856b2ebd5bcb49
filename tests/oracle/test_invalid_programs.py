"""Each kind of invalid program is refused with its lines, lanes and cure, and its legal neighbours are not."""

import math

import pytest
from oracle_kit import blank, data, plan_of, refusal, zeros

from lanediff.reference.interpreter import step_limit
from lanediff.reference.interpreter.oracle import predict
from lanediff.reference.interpreter.state import TILE_LANES

TILE = "t = shared(u32, 64)\nt[local_id.x] = i\n"
NEXT_TILE = TILE_LANES + 1
# The body, and what the message must hold. Two workgroups of 64 lanes run it, and it starts on line 4.
INVALID = {
    "stores of one value": ("a[0] = 1", ["a[0]", "writes it at <program>:4", "own element"]),
    "read after write": (
        "a[i] = 1\nout[i] = a[i ^ 1]",
        ["lane 1 (workgroup 0) writes", "lane 0 (workgroup 0) reads", ":4: a[i] = 1", ":5: out", "`barrier()`"],
    ),
    "write after read": ("x = a[i ^ 1]\na[i] = x", ["reads it at <program>:4", "writes it at <program>:5"]),
    "no shared barrier": (
        TILE + "out[i] = t[63 - local_id.x]",
        ["shared t[63]", "lane 63", "lane 0", ":5", ":6", "`barrier()`"],
    ),
    "no second barrier": (TILE + "barrier()\nx = t[local_id.x ^ 1]\nt[local_id.x] = x", [":7", ":8", "`barrier()`"]),
    "a barrier across workgroups": (
        "a[i] = 1\nbarrier()\nout[i] = a[i ^ 64]",
        ["lane 64 (workgroup 1)", "lane 0", "separate launches"],
    ),
    "a warp operation as a barrier": ("a[i] = 1\nx = any(True)\nout[i] = a[i ^ 1]", ["data race"]),
    "plain against atomic": (
        "atomic_add(a, 0, 1)\nif i == 0:\n    out[0] = a[0]",
        ["atomically updates", "lane 0 (workgroup 0) reads", "atomic"],
    ),
    "a store against an atomic load": (
        "if i == 3:\n    a[0] = 1\nif i == 4:\n    x = atomic_load(a, 0)",
        ["lane 3", "lane 4", "make both atomic"],
    ),
    "a flag as a fence": (
        "if i == 0:\n    a[1] = 7\n    atomic_exchange(a, 0, 1)\n"
        "if i == 1 and atomic_load(a, 0) == 1:\n    out[0] = a[1]",
        ["data race on a[1]"],
    ),
    "past the end": ("out[i + 1] = 1", ["lane 127 writes out[128]", ":4", "if i < len(out)"]),
    "a negative index": ("x = a[i32(i) - 1]", ["lane 0 reads a[-1]"]),
    "a 64-bit index": ("x = a[u64(i) << 32]", ["lane 1 reads a[4294967296]"]),
    "the next workgroup's tile": (TILE + "if i == 0:\n    t[64] = 1", ["lane 0 writes t[64]"]),
    "an atomic past the end": ("atomic_or(a, i + 1, 1)", ["lane 127 atomically updates a[128]"]),
    "select loads both": ("x = select(i < 127, a[i + 1], 0)", ["lane 127 reads a[128]"]),
    "unwritten Out": ("out[i] += 1", ["lane 0 reads out[0], which nothing has written", "InOut"]),
    "an atomic on Out": ("atomic_add(out, 0, 1)", ["nothing has written"]),
    "unwritten shared": (
        "t = shared(u32, 1)\nif i == 0:\n    t[0] = 1\nbarrier()\nx = t[0]",
        ["lane 64 reads t[0]", ":8", "barrier()"],
    ),
    "a barrier in a branch": (
        "if i != 70:\n    barrier()",
        ["lane 64 reaches this barrier and lane 70", ":5", "part at <program>:4"],
    ),
    "a barrier on each side": ("if i < 9:\n    barrier()\nelse:\n    barrier()", ["lane 0", "lane 9"]),
    "a barrier after return": (
        "if i == 5:\n    return\nbarrier()",
        ["lane 5", ":6", "part at <program>:5", "early exit"],
    ),
    "a barrier in a ragged loop": (
        "for k in range(i % 2 + 1):\n    barrier()",
        ["lane 1", "lane 0", "part at <program>:4"],
    ),
    "a barrier after continue": (
        "for k in range(2):\n    if i == k:\n        continue\n    barrier()",
        ["part at <program>:6"],
    ),
    "half a warp": (
        "if lane_id < 16:\n    x = ballot(True)",
        ["lane 0 reaches `ballot` and lane 16", "part at <program>:4"],
    ),
    "a warp behind `and`": ("x = i > 0 and any(True)", ["lane 1", "lane 0", "part at <program>:4"]),
    "`and` after a rejoined break": (
        "for k in range(2):\n    if i == 0:\n        break\nx = i > 0 and any(True)",
        ["part at <program>:7"],
    ),
    "a branch after a rejoined break": (
        "for k in range(2):\n    if i == 0:\n        break\nif i > 0:\n    barrier()",
        ["part at <program>:7"],
    ),
    "a step of 0": ("for k in range(0, 9, i):\n    pass", ["not positive in lane 0"]),
    "a counter that misses": (
        "x = i\nwhile x != 1000:\n    x += 2",
        ["lane 1 is still in this loop", ":5", "make the loop end"],
    ),
    "a spin lock": ("while atomic_cas(a, 0, 0, 1) != 0:\n    pass\natomic_exchange(a, 0, 0)", ["may not wait"]),
    "waiting for a later store": (
        "if i == 0:\n    while atomic_load(a, 0) == 0:\n        pass\natomic_add(a, 0, 1)",
        ["lane 0", "may not wait"],
    ),
    "waiting for an earlier store": (
        "if i == 0:\n    atomic_exchange(a, 0, 1)\nwhile atomic_load(a, 0) == 0:\n    pass",
        ["lane 127", ":6", "may not wait"],
    ),
    "a grid-wide barrier": (
        "barrier()\natomic_add(a, 0, 1)\nwhile atomic_load(a, 0) < 128:\n    pass",
        ["may not wait"],
    ),
    "waiting after a helper's barrier": (
        "meet()\natomic_add(a, group_id.x, 1)\nwhile atomic_load(a, group_id.x) < 64:\n    pass",
        ["may not wait"],
    ),
    "a computed NaN": ("out[i] = bitcast(u32, 0.0 / f32(i ^ 9))", ["lane 9 uses the bits of a computed NaN", "isnan"]),
    "a negated NaN": ("out[i] = bitcast(u32, -f[0])", ["computed NaN"]),
    "a NaN through memory": (
        "t = shared(f64, 64)\nt[local_id.x] = f64(f[0])\nx = bitcast(u64, shuffle(t[local_id.x], 1))",
        ["computed NaN"],
    ),
    "a NaN from an atomic": ("x = bitcast(u32, atomic_add(f, 0, 1))", ["computed NaN"]),
}
LEGAL = {
    "own element": "a[i] += 1\na[i] += a[i]",
    "all read one": "out[i] = a[0] + atomic_load(a, 0)",
    "global exchange in a workgroup": "a[i] = 1\nbarrier()\nout[i] = a[i ^ 1]",
    "a tile for each workgroup": TILE + "barrier()\nx = t[local_id.x ^ 1]\nbarrier()\nt[local_id.x] = x",
    "atomics between barriers": TILE + "barrier()\natomic_add(t, 0, 1)\nbarrier()\nout[i] = t[0]",
    "disjoint cells": "atomic_add(a, 0, 1)\nout[i] = a[1]",
    "guards": "if i < 127 and a[i + 1] == 0:\n    out[i] = a[i - 1] if i > 0 else 0",
    "Out read back": "out[i] = 1\nout[i] += 1",
    "one workgroup's barrier": "if group_id.x == 1:\n    a[i] = 1\n    barrier()\n    out[i] = a[i ^ 1]",
    "a workgroup that returns": "if group_id.x == 0:\n    return\nbarrier()",
    "trips by workgroup": "for k in range(group_id.x + 1):\n    barrier()",
    "a barrier after a break": "for k in range(4):\n    if k == i:\n        break\nbarrier()",
    "whole warps": "if i / 32 == 1:\n    out[i] = warp_sum(i)",
    "a step of 0 elsewhere": "if i > 0:\n    for k in range(0, 9, i):\n        pass",
    "a lock-free retry": "x = atomic_load(a, 0)\nwhile i < 20:\n"
    "    y = atomic_cas(a, 0, x, x + 1)\n    if y == x:\n        break\n    x = y",
    "a work list": "while atomic_add(a, 0, 1) < 5000:\n    pass",
    "a flag set before a barrier": "if local_id.x == 0:\n    atomic_exchange(a, group_id.x, 1)\nbarrier()\n"
    "while atomic_load(a, group_id.x) == 0:\n    pass",
    "a NaN that is only moved": "x = f[0] + 1\nout[i] = bitcast(u32, shuffle(select(True, f[0], x), 1))",
    "a NaN replaced": "x = f[0] + 1\nout[i] = bitcast(u32, select(isnan(x), 0.0, x))",
    "a NaN in another lane": "x = 0.0 / f32(i)\nif i > 0:\n    out[i] = bitcast(u32, x)",
}


def small(body):
    return plan_of(body, 64, 2, "def meet():\n    barrier()", a=zeros(128), out=blank(128), f=data([math.nan], "f32"))


@pytest.fixture
def short_loops(monkeypatch):
    """A lane reaches the step limit after 500 trips."""
    monkeypatch.setattr(step_limit, "TRIP_STEPS", 4000)


@pytest.mark.parametrize(("body", "parts"), INVALID.values(), ids=INVALID)
def test_invalid(body, parts, short_loops):
    message = refusal(small(body))
    assert [part for part in parts if part not in message] == [], message


@pytest.mark.parametrize("body", LEGAL.values(), ids=LEGAL)
def test_legal(body, short_loops):
    assert predict(small(body)).expected.buffers.keys() == {"a", "out", "f"}


def test_an_endless_loop_in_a_large_launch_meets_the_real_limit():
    assert "after 2,000,000 steps" in refusal(plan_of("while a[0] + a[1] + a[2] == 0:\n    pass", 32, 4096, a=zeros(3)))


def test_a_warp_that_the_workgroup_does_not_fill():
    assert "warp of only 8 lanes" in refusal(plan_of("x = any(True)", 40))
    whole = plan_of("if local_id.x < 32:\n    a[i] = warp_sum(1)", 40, 2, a=zeros(80))
    assert predict(whole).expected.buffers["a"].tolist() == ([32] * 32 + [0] * 8) * 2


def test_each_tile_has_fresh_shared_memory():
    body = f"t = shared(u32, 64)\nif i != {NEXT_TILE}:\n    t[local_id.x] = 1\nbarrier()\nx = t[local_id.x]"
    assert f"lane {NEXT_TILE} reads t[1], which nothing" in refusal(plan_of(body, 64, TILE_LANES // 64 + 1))
