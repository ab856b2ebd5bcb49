"""Broken PTX gives a LanediffError or a result, never another exception or a hang."""

import random
import re
from collections import Counter

import numpy as np
import pytest

from lanediff.reference.errors import InputError, LanediffError, Timeout, Unsupported

BEFORE = """
.const .align 4 .u32 table[2] = {1, 0x2U};
.global .f32 scale = 0f3F800000;
.global .u64 pointer = generic(table);
.extern .shared .b8 dynamic[];
.func (.param .b32 out) helper(.param .b32 in)
{ .reg .b32 %r<2>; ld.param.b32 %r1, [in]; st.param.b32 [out], %r1; ret; }
"""
BODY = """
.file 1 "k.cu"
.loc 1 2 3, function_name f, inlined_at 1 4 5
.shared .align 4 .b32 tile[40]; .local .b8 stack[16];
mov.u32 c32, tile; mad.lo.u32 c32, lane, 4, c32; st.shared.u32 [c32], lane; bar.sync 0;
ld.const.u32 b32, [table+4]; ld.global.f32 d32, [scale]; ld.global.u64 d64, [pointer]; ld.u8 b16, [d64];
top: sub.u32 b32, b32, 1; setp.gt.and.s32 p|q, b32, 0, 1; @p bra top;
{ .param .b32 x; .param .b32 y; st.param.b32 [x], lane; call.uni (y), helper, (x); ld.param.b32 a32, [y]; }
st.local.v2.u32 [stack+8], {a32, b32}; mov.b64 d64, {a32, b32}; mov.b32 {c16, d16}, d32;
fma.rn.f32 d32, d32, 1.5, d32; cvt.rzi.s64.f32 c64, d32; add.rn.f16x2 d32, d32, d32; div.rz.f64 d64, d64, d64;
shfl.sync.up.b32 a32|p, a32, 1, 0, -1; vote.sync.ballot.b32 a32, !p, -1; bar.warp.sync -1;
redux.sync.add.s32 a32, a32, -1;
bar.red.popc.u32 a32, 0, p; atom.shared.cas.b32 a32, [tile], 0, 1; red.global.add.f32 [mine+8], d32; activemask.b32 b32;
add.cc.u32 a32, a32, 1; addc.u32 a32, a32, 2; lop3.b32 a32, a32, b32, c32, 0x96; bfi.b32 a32, a32, b32, 3, 4; membar.gl;
list: .branchtargets last; brx.idx 0, list;
last: selp.b32 r32, a32, 7, p;
"""
TOKEN = re.compile(r"\.?[\w%$]+|\s+|.")
ODD = [
    "-",
    "0",
    "99999999999999999999",
    "0d7FF0000000000000",
    "{}",
    "[]",
    "()",
    ".b128",
    ".f8",
    ".v4",
    ".bf16",
    "_",
    "é",
]
WORDS = np.ones((40, 4))


def shape(token):
    return token[0] if not token[0].isalnum() else token[0].isdigit()


def mangled(tokens, choose):
    tokens, others = list(tokens), [*sorted(set(tokens)), *ODD]
    for _ in range(choose.randint(1, 2)):
        at = choose.choice([at for at, token in enumerate(tokens) if token.strip()])
        alike = choose.choice([token for token in others if token and shape(token) == shape(tokens[at])])
        tokens[at] = choose.choice(["", choose.choice(others), tokens[at] + choose.choice(others), *[alike] * 4])
    return "".join(tokens)


@pytest.mark.provokes("timeout")  # a change can make a loop endless
def test_mangled_ptx_is_refused_or_run(interpret, framed):
    text, endings = framed(BODY, BEFORE), Counter()
    interpret(text, WORDS)
    for seed in range(800):
        try:
            interpret(mangled(TOKEN.findall(text), random.Random(seed)), WORDS, seconds=0.2)
            endings["ran"] += 1
        except LanediffError as error:
            endings[type(error).__name__] += 1
    assert {"ran", "InputError", "Unsupported", "Hazard"} <= endings.keys()


@pytest.mark.provokes("timeout")
def test_an_endless_loop_stops_at_the_deadline(interpret, framed):
    with pytest.raises(Timeout):
        interpret(framed("again: bra again;"), WORDS, seconds=0.01)


def test_syntax_error_gives_its_line(interpret):
    with pytest.raises(InputError, match="<ptx>:4: "):
        interpret(".version 8.0\n/* two\nlines */ .entry k() {\n  7up;\n}", WORDS)


@pytest.mark.parametrize(
    "body", ["{" * 5000, "mov.b32 r32, " + "[" * 5000 + "]" * 5000 + ";", ".local .b8 x[1][99999999999];"]
)
def test_absurd_sizes_are_refused(interpret, framed, body):
    with pytest.raises((InputError, Unsupported)):
        interpret(framed(body), WORDS)


def test_calls_that_nest_too_deep_are_refused(interpret, framed):
    chain = "".join(f".func f{n}() {{ call f{n + 1}; }}\n" for n in range(2000))
    with pytest.raises(Unsupported, match="call"):
        interpret(framed("call f0;", chain), WORDS)
