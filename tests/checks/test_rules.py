"""Barriers, alignment, undefined bits and the limits of a launch."""

import numpy as np
import pytest
from family import Family

from lanediff.reference.errors import Timeout
from lanediff.reference.ptx.interpreter import Interpreter, load
from lanediff.reference.ptx.machine.limits import RefusedLaunch
from lanediff.reference.ptx.machine.tile import Shape
from lanediff.reference.ptx.syntax.parser import parse_ptx

PRELUDE = "__constant__ int table[64]; struct Flags { unsigned low : 3, high : 9; };"
# The body, the lines, and what is said.
WRONG = {
    "whole warps at two barriers": (
        "if (t < 32) { s[t] = t; __syncthreads(); out[t] = s[t + 32]; }\n"
        "else { s[t] = 7; __syncthreads(); atomicAdd(out + t, s[t - 32]); }",
        [[1, 2]],
        "wait at different places",
    ),
    "one more barrier in some warps": (
        "s[t] = t; __syncthreads(); int v = s[63 - t];\n"
        "if (t < 32) { v += s[t + 32]; __syncthreads(); out[64 + t] = v; }\n"
        "__syncthreads(); out[t] = v;",
        [[2, 3]],
        "move the barrier at line 2 out of its branch",
    ),
    "a barrier that some skip": (
        "if (t < 48) { out[t] = 1; __syncthreads(); }\nout[64 + t] = 2;",
        [[1, 2]],
        "skip a barrier and work on",
    ),
    "a barrier in a loop that some leave early": (
        "int sum = 0; for (int i = t; i < 100 + out[500]; i += 64) { sum += out[200 + i]; __syncthreads(); }\n"
        "out[t] = sum;",
        [[1, 2]],
        "skip a barrier and work on",
    ),
    "a variable that is not aligned enough": (
        "__shared__ int first, rest[256]; if (!t) first = out[500]; for (int j = 0; j < 4; "
        "++j) rest[t + 64 * j] = j; __syncthreads();\n"
        "int4 v = ((int4*)rest)[t]; out[t] = v.x + v.y + v.z + v.w + first;",
        [[2]],
        "declare `rest` with `alignas(16)`",
    ),
    "a write to constant memory": ("*(volatile int*)(table + t) = t;", [[1]], "a write to constant memory"),
    "two strays": ("out[t - 1] = 1; __syncthreads();\nout[t] = out[t + 449];", [[1], [2]], "out[512], out of bounds"),
    "unwritten bytes that are counted": (
        "if (t < 5) ((char*)s)[t] = 1; __syncthreads();\nif (t < 2) { int word = s[t];\nout[t] = __popc(word); }",
        [[2, 3]],
        "s is read where nothing has written it",
    ),
    "a mask that leaves an unwritten bit": (
        "if (t < 5) ((char*)s)[t] = 1; __syncthreads();\nif (t == 1) { int word = ((volatile int*)s)[t];\n"
        "out[t] = word & 0x1ff; }",
        [[2, 3]],
        "nothing has written it",
    ),
    "a mask that leaves out its lane": ("out[t] = __ballot_sync(0xffff, t);", [[1]], "its mask is 0x0000ffff"),
}
RIGHT = {
    "an early return": ("if (t >= 40) return; s[t] = t; __syncthreads(); out[t] = s[39 - t];", [39, 38]),
    "an early return whose store the compiler merges": (
        "if (t >= 40 + out[500]) { out[t] = -1;\nreturn; }\ns[t] = t; __syncthreads();\nout[t] = s[39 - t];",
        [39, 38],
    ),
    "barriers that need not be the same instruction": (
        'if (t < 32) { s[t] = t; asm volatile("barrier.sync 1;" ::: "memory"); out[t] = s[t + 32]; }\n'
        'else { s[t] = 7; asm volatile("barrier.sync 1; // theirs" ::: "memory"); }',
        [7, 7],
    ),
    "unwritten bytes that are masked off": (
        "if (t < 5) ((char*)s)[t] = 3; __syncthreads();\n"
        "if (t < 2) out[t] = __popc(((volatile int*)s)[t] & (t ? 0xff : -1));",
        [8, 2],
    ),
    "unwritten bytes that are shifted out": (
        "if (t == 0) { ((volatile short*)s)[1] = 9; out[0] = (unsigned)*(volatile int*)s >> 16; }",
        [9],
    ),
    "one bit-field in shared memory": (
        "volatile Flags* f = (Flags*)s + t; f->high = t + 5; out[t] = f->high;",
        [5, 6],
    ),
}
OTHERS = {
    "one bit-field of an output": "((Flags*)out)[t].high = t;",
    "a bit-field of an output, and then its neighbour": (
        "volatile Flags* f = (Flags*)out + t; f->high = t;\nout[64 + t] = f->low;"
    ),
    "endless": "int sum = 0;\nwhile (t >= 8 && !*(volatile int*)(out + 500)) sum += t;\nout[t] = sum;",
}
FAMILY = Family({name: row[0] for name, row in (WRONG | RIGHT).items()} | OTHERS, PRELUDE)


@pytest.mark.toolchain
@pytest.mark.parametrize("name", WRONG)
def test_a_broken_rule_is_told_at_its_lines(name):
    _, lines, words = WRONG[name]
    run = FAMILY.run(name)
    assert run.lines == lines
    assert words in run.text


@pytest.mark.toolchain
@pytest.mark.parametrize("name", RIGHT)
def test_what_only_looks_like_one_passes(name):
    start = RIGHT[name][1]
    run = FAMILY.run(name)
    assert (run.text, run.out[: len(start)].tolist()) == ("", start)


@pytest.mark.toolchain
def test_a_store_to_one_bit_field_leaves_the_others_unwritten():
    assert FAMILY.run("one bit-field of an output", blank=True).text == ""
    assert "nothing has written it" in FAMILY.run("a bit-field of an output, and then its neighbour", blank=True).text


@pytest.mark.toolchain
@pytest.mark.provokes("timeout")
def test_a_timeout_names_the_loop_and_its_lanes():
    with pytest.raises(
        Timeout, match=r"lanes, from lane \d+ to lane \d+, last went round the loop at k\.cu:\d+: while"
    ):
        FAMILY.run("endless", seconds=0.05)


def launch(directives="", declarations="", body="", target="sm_90", groups=(1, 1, 1), workgroup=(32, 1, 1), **shape):
    text = f""".version 8.6 \n.target {target} \n.address_size 64 \n{declarations}
        .visible .entry k(.param .u64 o) {directives} {{
        .reg .b64 out, p; .reg .b32 a, b; ld.param.u64 out, [o]; {body} ret; }}"""
    interpreter = Interpreter()
    out = np.zeros(2, np.uint32)
    region = interpreter.memory.add_buffer("out", out.view(np.uint8), 4)
    interpreter.launch(
        load(parse_ptx(text), "k"), Shape(groups, workgroup, **shape), [region.address.to_bytes(8, "little")]
    )
    assert not interpreter.hazards
    return out.tolist()


USES_SHARED = "mov.u32 a, tile;"
LIMITS = [
    ({"directives": ".reqntid 128"}, {"workgroup": (128, 1, 1)}, "asks for a workgroup of"),
    ({"directives": ".maxntid 16"}, {"workgroup": (16, 1, 1)}, "allow 16 lanes"),
    ({"workgroup": (1, 1, 65)}, {"workgroup": (1, 1, 64)}, "no GPU launches a workgroup"),
    ({"workgroup": (64, 17, 1)}, {"workgroup": (64, 16, 1)}, "1088 lanes"),
    ({"groups": (1, 65536, 1)}, {"groups": (1, 1, 1)}, "no GPU launches a grid"),
    (
        {"declarations": ".shared .b8 tile[49153];", "body": USES_SHARED},
        {"declarations": ".shared .b8 tile[49152];"},
        "48 KiB",
    ),
    ({"shared_bytes": 227 * 1024 + 1}, {"shared_bytes": 227 * 1024}, "227 KiB"),
    ({"shared_bytes": 100 * 1024, "target": "sm_89"}, {"target": "sm_80"}, "99 KiB"),
    ({"declarations": ".const .b8 table[65537];"}, {"declarations": ".const .b8 table[65536];"}, "constant memory"),
    ({"directives": ".reqnctapercluster 2", "groups": (3, 1, 1)}, {"groups": (4, 1, 1)}, "whole clusters"),
    ({"cluster": (17, 1, 1), "groups": (272, 1, 1)}, {"cluster": (16, 1, 1)}, "cluster of 17"),
    ({"cooperative": True, "workgroup": (1024, 1, 1), "groups": (265, 1, 1)}, {"groups": (264, 1, 1)}, "resident"),
]


@pytest.mark.parametrize(("refused", "mended", "words"), LIMITS, ids=[words for _, _, words in LIMITS])
def test_a_launch_is_refused_just_past_what_a_gpu_takes(refused, mended, words):
    with pytest.raises(RefusedLaunch, match=words):
        launch(**refused)
    launch(**refused | mended)


@pytest.mark.parametrize(
    ("declarations", "body", "words"),
    [
        (
            ".const .u32 x = 77; .const .u64 at = x;",
            "ld.const.u64 p, [at]; ld.const.u32 a, [p]; st.u32 [out], a;",
            [77, 0],
        ),
        (
            ".const .u32 x[2] = {1, 78}; .const .u64 at = generic(x) + 4;",
            "ld.const.u64 p, [at]; ld.u32 a, [p]; st.u32 [out], a;",
            [78, 0],
        ),
        ("", "mov.u32 a, 41; st.global.u32 [out], a + 1;", [42, 0]),
        (
            "",
            ".reg .v2 .u32 v; mov.u32 a, 5; mov.v2.u32 v, {a, 9}; mov.v2.u32 v, {v.g, v.x}; st.v2.u32 [out], v;",
            [9, 5],
        ),
        (
            ".func (.reg .u32 r) sum(.reg .v2 .u32 v) { add.u32 r, v.x, v.y; ret; }",
            ".reg .v2 .u32 v; mov.v2.u32 v, {3, 4}; call (a), sum, (v); st.u32 [out], a;",
            [7, 0],
        ),
    ],
    ids=["a bare name", "a generic name", "a register plus a constant", "a vector register", "a vector parameter"],
)
def test_a_rarer_spelling_has_its_meaning(declarations, body, words):
    assert launch(declarations=declarations, body=body) == words
