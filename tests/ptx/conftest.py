import time

import numpy as np
import pytest

from lanediff.reference.ptx.interpreter import Interpreter, load
from lanediff.reference.ptx.machine.tile import Shape
from lanediff.reference.ptx.syntax.parser import parse_ptx

# Each lane has four u64 operands a to d, at each width, and r16 | r32 | r64 replaces the first of them.
FRAME = """
.version 8.0
.target sm_90
.address_size 64
{before}
.visible .entry k(.param .u64 words)
{{
.reg .pred p, q;
.reg .b16 a16, b16, c16, d16, r16;
.reg .b32 a32, b32, c32, d32, r32, lane;
.reg .b64 a64, b64, c64, d64, r64, base, mine;
ld.param.u64 base, [words];
mov.u32 lane, %tid.x;
mad.wide.u32 mine, lane, 32, base;
ld.global.v2.u64 {{a64, b64}}, [mine];
ld.global.v2.u64 {{c64, d64}}, [mine+16];
mov.b64 r64, 0;
{narrowed}
{body}
cvt.u64.u16 a64, r16;
cvt.u64.u32 b64, r32;
or.b64 a64, a64, b64;
or.b64 a64, a64, r64;
st.global.u64 [mine], a64;
ret;
}}
"""
NARROWED = "\n".join(f"cvt.u{bits}.u64 {name}{bits}, {name}64;" for name in "abcdr" for bits in (16, 32))


def _framed(body, before=""):
    return FRAME.format(body=body, before=before, narrowed=NARROWED)


def _interpret(text, words, seconds=30.0):
    module = parse_ptx(text)
    words = np.array(words, np.uint64, order="C")
    interpreter = Interpreter(deadline=time.monotonic() + seconds)
    buffer = interpreter.memory.add_buffer("words", words.reshape(-1).view(np.uint8), 8)
    for entry in module.entries[:1]:
        shape = Shape((1, 1, 1), (len(words), 1, 1))
        interpreter.launch(load(module, entry), shape, [buffer.address.to_bytes(8, "little")])
    if interpreter.hazards:
        raise interpreter.hazards[0]
    return words[:, 0]


@pytest.fixture(scope="session")
def framed():
    return _framed


@pytest.fixture(scope="session")
def interpret():
    """Runs a module on one workgroup, with a row of four words for each lane."""
    return _interpret


@pytest.fixture(scope="session")
def lanes():
    """Runs some instructions with a lane for each element of the operands, and gives each lane's result."""

    def run(body, *operands, before=""):
        words = np.zeros((len(operands[0]), 4), np.uint64)
        words[:, : len(operands)] = np.array([[int(x) % 2**64 for x in column] for column in operands], np.uint64).T
        return _interpret(_framed(body, before), words).tolist()

    return run
