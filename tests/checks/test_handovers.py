"""Data that passes between lanes: what is legal passes, and each race is told at its lines with a cure that fits."""

from typing import NamedTuple

import pytest
from family import Family

from lanediff.reference.ptx.machine import taint

pytestmark = pytest.mark.toolchain

PRELUDE = r"""
#define FLAG (out + 511)
#define RAISE(scope) atomicExch##scope(FLAG, 1)
#define AWAIT(scope) while (!atomicAdd##scope(FLAG, 0)) {}
#define LOCK while (atomicCAS(FLAG, 0, 1)) {}
#define UNLOCK atomicExch(FLAG, 0)
#define SHAKY(pointer) (*(volatile int*)(pointer))
__device__ void release(int* p, int v) { asm volatile("st.release.gpu.b32 [%0], %1;" :: "l"(p), "r"(v) : "memory"); }
__device__ int acquire(int* p) {
    int v; asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(v) : "l"(p) : "memory"); return v;
}
"""


class Legal(NamedTuple):
    body: str
    start: list  # of `out`
    groups: int = 1
    lanes: int = 64


class Racy(NamedTuple):
    body: str
    lines: list
    cure: str
    groups: int = 1
    lanes: int = 64


def passing(writer="__threadfence();", reader="__threadfence();"):
    """Workgroup 1 hands a value to workgroup 0."""
    return f"if (b) {{ out[0] = 7;\n{writer}\nRAISE(); }} else {{ AWAIT();\n{reader}\nout[1] = out[0]; }}"


def last_block(before="__threadfence();", after="__threadfence();"):
    return (
        f"if (t == 0) out[2 + b] = b;\n{before} __syncthreads();\n"
        "if (t == 0) s[0] = atomicAdd(FLAG, 1) == gridDim.x - 1; __syncthreads(); if (!s[0]) return;\n"
        f"{after}\nif (t < gridDim.x) atomicAdd(out, out[2 + t]); if (t == 1) *FLAG = 0;"
    )


LOOK_BACK = """int* status = out + 100; int* totals = out + 200; int* prefixes = out; int before = 0;
totals[b] = b + 1; release(status + b, 1);
for (int other = b - 1, state; other >= 0; --other) {
    while (!(state = acquire(status + other))) {}
    before += state == 2 ? prefixes[other] : totals[other]; if (state == 2) break; }
prefixes[b] = before + b + 1; release(status + b, 2);"""
GRID_BARRIER = """if (t == 0) out[8 + b] = b; __syncthreads();
if (t == 0) { __threadfence(); atomicAdd(FLAG, 1); while (SHAKY(FLAG) < gridDim.x) {} __threadfence(); }
__syncthreads(); if (b == 0 && t == 5) out[0] = out[8 + gridDim.x - 1];"""

LEGAL = {
    "a flag with both fences": Legal(passing(), [7, 7], 2, 1),
    "the last block, which resets its counter": Legal(last_block(), [28], 8),
    "a lock": Legal("LOCK; __threadfence(); out[0] += 1; __threadfence(); UNLOCK;", [96], 3, 32),
    "a lock that a volatile store frees": Legal(
        "LOCK; __threadfence(); out[0] += 1; __threadfence(); SHAKY(FLAG) = 0;", [64], 2, 32
    ),
    "decoupled look-back": Legal(LOOK_BACK, [1, 3, 6, 10, 15, 21], 40, 1),
    "a barrier over more workgroups than a tile has": Legal(GRID_BARRIER, [159], 160, 256),
    "a volatile flag": Legal(
        "if (t == 40) { out[0] = 7; __threadfence_block(); SHAKY(FLAG) = 1; }\n"
        "if (t == 0) { while (!SHAKY(FLAG)) {} __threadfence_block(); out[1] = out[0]; }",
        [7, 7],
    ),
    "a volatile flag that is tried once before the loop": Legal(
        "if (t == 0) SHAKY(FLAG) = 3;\nif (t == 40) { int v = SHAKY(FLAG); while (!v) { __nanosleep(1); "
        "v = SHAKY(FLAG); } *out = v; }",
        [3],
    ),
    "volatile data behind a released flag": Legal(
        "if (b) { SHAKY(out) = 7; __threadfence(); RAISE(); } else { AWAIT(); out[1] = SHAKY(out); }", [7, 7], 2, 1
    ),
    "volatile data behind a flag that an exchange clears": Legal(
        "if (b) { SHAKY(out) = 7; __threadfence(); RAISE(); }\n"
        "else { while (!atomicExch(FLAG, 0)) {} out[1] = SHAKY(out); }",
        [7, 7],
        2,
        1,
    ),
    "fences before a barrier, and one lane's flag after it": Legal(
        "if (b) { out[64 + t] = t; __threadfence(); __syncthreads(); if (!t) RAISE(); }\n"
        "else if (t == 5) { AWAIT(); __threadfence(); out[0] = out[127]; }",
        [63],
        2,
    ),
    "a flag that one lane polls for its workgroup": Legal(
        "if (b) { if (!t) { out[9] = 7; __threadfence(); SHAKY(FLAG) = 1; } return; }\n"
        "int seen; do { if (!t) s[0] = SHAKY(FLAG); __syncthreads(); seen = s[0]; __syncthreads(); } while (!seen);\n"
        "__threadfence(); if (t == 40) out[0] = out[9];",
        [7],
        2,
    ),
    "a flag to give up": Legal("if (!SHAKY(FLAG) && 64 * b + t == 99) { out[0] = 99; SHAKY(FLAG) = 1; }", [99], 3),
    "turns by workgroup, over several tiles": Legal(
        "if (!t) { while (atomicCAS(FLAG, b, -1) != b) {} __threadfence(); out[0] += 1;"
        "__threadfence(); atomicExch(FLAG, b + 1); }",
        [40],
        40,
        1024,
    ),
    "a volatile look before an atomic": Legal("if (SHAKY(out) < t) atomicMax(out, t);", [63], 2),
    "narrow atomics within a workgroup": Legal("atomicAdd_block(out + b, 1);", [64, 64], 2),
    "stores of one constant": Legal("out[0] = 5;", [5], 2),
    "a named barrier with an arrival": Legal(
        'if (t < 32) { s[t] = t; asm volatile("bar.arrive 1, 64;" ::: "memory"); }\n'
        'else { asm volatile("bar.sync 1, 64;" ::: "memory"); out[t - 32] = s[63 - t]; }',
        [31, 30],
    ),
}
RACY = {
    "a fence for a barrier": Racy(
        "s[t] = t;\n__threadfence_block();\nout[t] = s[63 - t];", [1, 3], "the fence at line 2 waits for no other lane"
    ),
    "no fence at all": Racy(passing("", ""), [1, 5], "between line 1 and the flag at line 3, and the reader one", 2, 1),
    "no release": Racy(passing(writer=""), [1, 5], "the writer needs a fence: put `__threadfence()`", 2, 1),
    "no acquire": Racy(passing(reader=""), [1, 5], "the reader needs a fence too: put `__threadfence()`", 2, 1),
    "a narrow release": Racy(passing(writer="__threadfence_block();"), [1, 5], "release at line 2 is too narrow", 2, 1),
    "a narrow acquire": Racy(passing(reader="__threadfence_block();"), [1, 5], "acquire at line 4 is too narrow", 2, 1),
    "the last block with no acquire": Racy(last_block(after=""), [1, 5], "the reader needs a fence too", 8),
    "a flag that another lane raises": Racy(
        "if (b && t == 40) out[0] = 7;\nif (b && t == 0) { __threadfence(); RAISE(); }\n"
        "if (!b && !t) { AWAIT(); __threadfence(); out[1] = out[0]; }",
        [1, 3],
        "another lane sets the flag at line 2",
        2,
    ),
    "a lock with no acquire on one side": Racy(
        "LOCK; if (b) __threadfence();\nSHAKY(out) = b + 1;\n__threadfence(); UNLOCK;",
        [2],
        "the reader needs a fence",
        2,
        1,
    ),
    "a lock by exchange with no acquire": Racy(
        "while (atomicExch(FLAG, 1)) {}\nSHAKY(out) = b + 1;\n__threadfence(); UNLOCK;", [2], "the reader needs", 2, 1
    ),
    "fences with no barrier before the flag": Racy(
        "if (b) { out[64 + t] = t; __threadfence();\nif (!t) RAISE(); __syncthreads(); }\n"
        "else if (t == 5) { AWAIT(); __threadfence(); out[0] = out[127]; }",
        [1, 3],
        "put a `__syncthreads()` between line 1 and it",
        2,
    ),
    "a look at the flag for a wait, in a later tile": Racy(
        "if (!b && !t) { out[0] = 7; __threadfence(); RAISE(); }\n"
        "if (b == 39 && !t) { out[2] = atomicAdd(FLAG, 0); __threadfence(); out[1] = out[0]; }",
        [1, 2],
        "got past the flag at line 2",
        40,
        1024,
    ),
    "a barrier that waits for one too few": Racy(
        "out[b] = 1; __threadfence(); atomicAdd(FLAG, 1);\nwhile (SHAKY(FLAG) < 31) {} __threadfence();\n"
        "out[64 + b] = out[31];",
        [1, 3],
        "got past the flag at line 2",
        32,
        1,
    ),
    "a count that is published for a slot": Racy(
        "if (b < 3) { out[atomicAdd(out + 500, 1)] = 5; __threadfence(); atomicAdd(FLAG, 1); }\n"
        "else { while (!SHAKY(FLAG)) {} __threadfence(); out[9] = out[0]; }",
        [1, 2],
        "before the other had reached line 1",
        4,
        1,
    ),
    "a constant that all store, and then another value": Racy(
        "if (!t) out[0] = 0; __syncwarp();\nif (b == 32 && !t) out[0] = 6;", [1, 2], "two workgroups", 33, 1024
    ),
    "a shared flag that is reset while others test it": Racy(
        "int left = t; do { if (!t) SHAKY(s) = 0; __syncthreads(); if (left > 60) { --left; SHAKY(s) = 1; }\n"
        "__syncthreads(); } while (SHAKY(s));",
        [1, 2],
        "`volatile` does not keep lanes in step",
    ),
    "two teams at one named barrier": Racy(
        's[t] = t; asm volatile("bar.sync 1, 64;" ::: "memory");\nout[t] = s[t ^ 32];', [1, 2], "between", 1, 128
    ),
    "narrow atomics across workgroups": Racy("atomicAdd_block(out, t);", [1], "atomic only within one workgroup", 2),
    "volatile data": Racy(
        "SHAKY(s + t) = 0; __syncthreads();\nSHAKY(s + t) = t;\nout[t] = SHAKY(s + 63 - t);",
        [2, 3],
        "`__syncthreads()` between the two accesses; `volatile` does not",
    ),
    "a volatile store as a release": Racy(
        "s[t] = t;\nSHAKY(s + 64 + t) = 1;\nout[t] = s[63 - t];", [1, 3], "__syncthreads"
    ),
    "every lane adds one": Racy("out[0] += 1;", [1], "use an atomic"),
    "a shuffle for a barrier": Racy(
        "s[t] = t;\nint v = __shfl_xor_sync(~0u, t, 1);\nout[t] = s[t ^ 1] + v;",
        [1, 3],
        "`__syncwarp()` between the two accesses; a shuffle",
    ),
    "a write after all have read": Racy(
        "if (!t) s[0] = 1; __syncthreads();\nout[t] = s[0];\nif (t == 63) SHAKY(s) = 2;", [2, 3], "`__syncthreads()`"
    ),
    "the read-only cache": Racy(
        "out[t] = t; __syncthreads();\nout[64 + t] = __ldg(out + 63 - t);", [1, 2], "drop the `__ldg`"
    ),
    "atomics of two sizes": Racy(
        "if (t == 0) atomicAdd((unsigned long long*)out, 1);\n"
        'if (t == 40) asm volatile("st.relaxed.gpu.b32 [%0], 1;" :: "l"(out));',
        [1, 2],
        "8 and 4 bytes",
    ),
}
STEADY = {
    "volatile accesses between barriers": "SHAKY(s + 63 - t) = t; __syncthreads(); out[t] = SHAKY(s + t);",
    "a lone lane's atomics": "if (!t) for (int i = 1; i < 4; ++i) out[i] = atomicAdd(out, i) + atomicExch(out + 9, i);",
    "a sum that is taken after a barrier": "atomicAdd(out, t); __syncthreads(); if (!t) out[1] = atomicExch(out, 0);",
}
UNSTEADY = {
    "tickets": "out[1 + t] = atomicAdd(out, 1);",
    "a read that a later write could overtake": (
        "if (t == 0) out[1] = acquire(out); __syncwarp(); if (t == 40) atomicAdd(out, 1);"
    ),
}
OTHERS = {"two races": "s[t] = t;\nint x = s[63 - t]; __syncthreads();\nout[t] = x;\nout[64 + t] = out[63 - t];"}
FAMILY = Family({name: x.body for name, x in (LEGAL | RACY).items()} | STEADY | UNSTEADY | OTHERS, PRELUDE)


@pytest.mark.parametrize("name", LEGAL)
def test_a_legal_handover_passes(name):
    _, start, groups, lanes = LEGAL[name]
    run = FAMILY.run(name, groups, lanes)
    assert (run.text, run.out[: len(start)].tolist()) == ("", start)


@pytest.mark.parametrize("name", RACY)
def test_a_race_is_told_at_its_lines_with_its_cure(name):
    _, lines, cure, groups, lanes = RACY[name]
    run = FAMILY.run(name, groups, lanes)
    assert run.lines == [lines]
    assert cure in run.text


@pytest.mark.parametrize("name", [*STEADY, *UNSTEADY])
def test_only_what_timing_can_change_needs_a_rule(name):
    run = FAMILY.run(name)
    assert (run.text, bool(run.flags & taint.ORDERED)) == ("", name in UNSTEADY)


def test_distinct_races_come_in_one_run_under_names_that_have_no_line_numbers():
    run = FAMILY.run("two races")
    assert run.lines == [[1, 2], [3, 4]]
    assert run.hazards[1].detail == "race on out: out[64 + t] = out[63 - t]; | out[t] = x;"


def test_a_race_has_the_synchronisation_that_lay_between():
    [hazard] = FAMILY.run("a narrow acquire", 2, 1).hazards
    assert [(moment.side, moment.deed) for moment in hazard.moments if "atom" not in moment.deed] == [
        (0, "writes out[0]"),
        (0, "runs `membar.gl`"),
        (1, "runs `membar.cta`"),
        (1, "reads out[0]"),
    ]
