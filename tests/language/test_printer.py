"""Printing a kernel and parsing it again keeps its meaning."""

from dataclasses import replace

import numpy as np
import pytest

from lanediff.generators.boundaries import boundary_bits
from lanediff.generators.fuzz.choices import Seeded
from lanediff.generators.fuzz.language.generate import generate
from lanediff.generators.fuzz.language.vocabulary import Vocabulary
from lanediff.reference.interpreter.oracle import predict
from lanediff.reference.language import nodes as n
from lanediff.reference.language.parser import parse_kernel
from lanediff.reference.language.printer import print_kernel
from lanediff.reference.launch.plan import Buffer, single_launch
from lanediff.reference.types import ALL_TYPES, U32

HEAD = "@kernel(workgroup=(4, 8))\ndef main(a: InOut[u32], n: u32, k: i64, p: bool, q: bool):\n    "


def final_bytes(plan):
    return {name: data.tobytes() for name, data in predict(plan).expected.buffers.items()}


@pytest.mark.parametrize(
    "body",
    [
        "x = n - (n - n) - n * (n / n) % (n + n)",
        "x = (n & n) == (n | n) ^ n << (n >> 1)",
        "x = - -k + -(k + 1) + ~-k + -i64(-5)",
        "x = (not p) == (not (p == q)) and (p or q) and not (p and (q and p))",
        "x = (1 if p else 2) if (p if q else q) else (3 if q else n)",
        "x = u64(1) << n\n    y = k + (1 << n) + select(p, 1, 2)\n    z = u64(u32(1) + 2)",
        "x = f32(u32(7)) + f32(f64(0.1)) + bitcast(f32, 7)\n    y = u8(1) < 2",
        "x = a[u8(1)] + a[-1] + (n << i8(-1)) + shuffle(1, 2) + atomic_cas(a, k, 1, 2)",
        "for i in range(i8(9), -3, -2):\n        continue\n    for j in range(0, k, k):\n        break",
        "if p:\n        pass\n    elif q:\n        return\n    else:\n        barrier()",
        "t = shared(f64, 3)\n    while 0 < n < 9:\n        t[global_id.y] += 1",
        "a[atomic_add(a, 0, 1)] += 1",
    ],
)
def test_the_tree_comes_back(body):
    kernel = parse_kernel(HEAD + body)
    assert parse_kernel(print_kernel(kernel)) == kernel


@pytest.mark.parametrize("kind", ALL_TYPES)
def test_constants_keep_their_bits(kind):
    body = tuple(n.Assign("x", n.Const(kind, bits)) for bits in boundary_bits(kind))
    kernel = n.Kernel("main", (1, 1, 1), (), body)
    assert parse_kernel(print_kernel(kernel)) == kernel


@pytest.mark.parametrize(
    ("helpers", "call"),
    [
        ("def h(x): return x + x", "h(200) + u32(h(u8(200)))"),
        ("def h(cells, a): return cells[a]", "h(a, 2)"),
        ("def h(cells):\n    a = cells[2]\n    return a + cells[3]", "h(a)"),
        ("def g(b): return b[2] + len(b)\ndef h(cells, a): return g(cells) + a", "h(a, 5)"),
        ("def min(x, y): return x + y", "min(2, 3)"),
    ],
)
def test_helpers_keep_their_meaning_whatever_their_names(helpers, call):
    kernel = parse_kernel(f"{helpers}\n@kernel(workgroup=1)\ndef main(a: InOut[u32]):\n    a[0] = {call}")
    args = {"a": Buffer(U32, np.arange(4, dtype=np.uint32))}
    before, after = (single_launch(x, (1, 1, 1), args) for x in (kernel, parse_kernel(print_kernel(kernel))))
    assert final_bytes(before) == final_bytes(after)


def test_random_programs_keep_their_meaning_and_their_text():
    for number in range(60):
        program = generate(Seeded(1, number), Vocabulary())
        parsed = parse_kernel(print_kernel(program.kernel))
        assert parse_kernel(print_kernel(parsed)) == parsed, number
        assert final_bytes(replace(program, kernel=parsed).plan) == final_bytes(program.plan), number
