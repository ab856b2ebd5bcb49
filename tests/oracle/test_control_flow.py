"""The reference's masks against lanes that run one at a time."""

import random
import textwrap

import numpy as np
import pytest
from exact_arithmetic import after_atomic
from model_device import ModelDevice
from oracle_kit import blank, data, oracle_of, plan_of, statuses, zeros

from lanediff import boundary_values
from lanediff.generators.fuzz.choices import Seeded
from lanediff.generators.fuzz.language.generate import generate
from lanediff.generators.fuzz.language.vocabulary import Vocabulary
from lanediff.reference.interpreter.oracle import predict
from lanediff.reference.interpreter.state import TILE_LANES
from lanediff.reference.language.ops import ATOMICS, SIGNATURES


class Writer:
    """Writes functions that mean the same in Python and in the kernel language."""

    def __init__(self, seed):
        self.pick, self.helpers = random.Random(seed).choice, []

    def value(self):
        x, y = self.pick("abi"), self.pick(["a", "b", "i", "3", "7"])
        options = [x, f"({x} * 5 + {y}) % 251", f"({x} ^ {y})", f"({x} if {self.test()} else {y})"]
        return self.pick(options + [f"{name}(out, i, {x}, {y})" for name in self.helpers])

    def test(self):
        def term():
            return self.pick([f"{self.pick('abi')} % {self.pick('235')} == 0"] * 4 + ["a < b", "True", "i == 6"])

        return self.pick([term(), term(), f"({term()} and {term()})", f"(not {term()} or {term()})"])

    def block(self, depth, looping):
        lines = "\n".join(self.statement(depth, looping) for _ in range(self.pick([1, 2, 3])))
        jump = self.pick([""] * 6 + ["return a"] + ["break", "continue"] * 2 * looping) if depth else "return b"
        return textwrap.indent(f"{lines}\n{jump}", "    ")

    def statement(self, depth, looping):
        kind = self.pick(["assign", "store"] + ["if", "if", "else", "for", "while"] * (depth < 3))
        if kind in ("assign", "store"):
            value = self.value()
            return f"{self.pick('ab')} = {value}" if kind == "assign" else f"out[i] = (out[i] * 31 + {value}) % 65521"
        body, counter = self.block(depth + 1, looping or kind in ("for", "while")), f"k{depth}"
        bounds = self.pick(["3", "a % 4", "i % 3, 5, b % 2 + 1", "b % 6, 1, -2"])
        return {
            "if": f"if {self.test()}:\n{body}",
            "else": f"if {self.test()}:\n{body}\nelse:\n{self.block(depth + 1, looping) if kind == 'else' else ''}",
            "for": f"for {counter} in range({bounds}):\n    a += {counter}\n{body}",
            "while": f"{counter} = 0\nwhile {counter} < 3 and {self.test()}:\n    {counter} += 1\n{body}",
        }[kind]

    def functions(self):
        inner = f"def inner(out, i, a, b):\n{self.block(2, False)}\n    return a + b\n"
        self.helpers.append("inner")
        return f"{inner}def outer(out, i, a, b):\n{self.block(0, False)}\n"


def test_random_control_flow_means_what_it_does_in_python():
    for seed in range(120):
        text, python = Writer(seed).functions(), {}
        exec(text, python)
        wanted = [0] * 12
        returned = [python["outer"](wanted, lane, lane * 7 % 11, 4) for lane in range(12)]
        body = "back[i] = outer(out, i, i * 7 % 11, 4)"
        got = predict(plan_of(body, 4, 3, text, out=zeros(12), back=blank(12))).expected.buffers
        assert (got["out"].tolist(), got["back"].tolist()) == (wanted, returned), text


def test_the_fuzzer_s_programs_mean_the_same_one_lane_at_a_time():
    for number in range(30):
        program = generate(Seeded(2, number), Vocabulary(statements=8).without(["approximate"]))
        assert statuses(oracle_of(program.plan), ModelDevice()) == {"pass"}, number


@pytest.mark.parametrize("kind", ["bool", "u8", "i32", "u64", "f32"])
def test_divergent_assignments_in_large_tiles(kind):
    lanes = TILE_LANES + 96
    body = f"x = {kind}(i % 2)\nif i % 3 == 0:\n    x = {kind}(i % 5)\nelif i % 7 == 0:\n    x = {kind}(1)\nout[i] = x"
    got = predict(plan_of(body, 32, lanes // 32, out=blank(lanes, kind))).expected.buffers["out"].tolist()
    wanted = [i % 5 if i % 3 == 0 else 1 if i % 7 == 0 else i % 2 for i in range(lanes)]
    assert got == (list(map(bool, wanted)) if kind == "bool" else wanted)


@pytest.mark.parametrize(
    ("workgroup", "groups"), [((5, 3, 4), (2, 3, 2)), ((1, 40, 1), (1, 3, 1)), ((1, 1, 3), (4, 1, 1))]
)
def test_ids_of_three_dimensional_launches(workgroup, groups):
    width, height, depth = np.multiply(workgroup, groups).tolist()
    ids = ["lane_id", *(f"{name}.{axis}" for name in ("local_id", "group_id", "group_count") for axis in "xyz")]
    body = f"at = ((global_id.z * {height} + global_id.y) * {width} + i) * 10\n"
    body += "\n".join(f"out[at + {place}] = {name}" for place, name in enumerate(ids))
    plan = plan_of(body, workgroup, groups, out=blank(width * height * depth * 10))
    assert statuses(oracle_of(plan), ModelDevice()) == {"pass"}


@pytest.mark.parametrize("op", sorted(ATOMICS))
@pytest.mark.parametrize("cells", [1, 3, 12])
def test_the_reference_s_own_order_of_atomics_is_lane_order(op, cells):
    row, chance = SIGNATURES[op], random.Random(cells)
    for kind in row.types:
        pool = chance.sample(boundary_values(kind).tolist(), 3)
        memory, values = chance.choices(pool, k=cells), chance.choices(pool, k=48)
        args = "".join(f", v[i + {24 * at}]" for at in range(len(row.operands)))
        body = f"old[i] = {op}(a, i % {cells}{args})"
        got = predict(plan_of(body, 8, 3, a=data(memory, kind), v=data(values, kind), old=blank(24, kind)))
        seen = []
        for lane in range(24):
            seen.append(memory[lane % cells])
            memory[lane % cells] = after_atomic(op, kind, seen[-1], *values[lane::24][: len(row.operands)])
        assert repr([got.expected.buffers[name].tolist() for name in ("a", "old")]) == repr([memory, seen])
