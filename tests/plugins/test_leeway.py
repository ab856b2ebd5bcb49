"""What a target leaves open must excuse every legal result, and no other."""

import random
import textwrap
from dataclasses import replace

import numpy as np
import pytest

from lanediff import Accuracy, Crash, Edge, Liberty, Op, Support, Type, nodes
from lanediff.backends.engine import Observation
from lanediff.backends.protocol import BrokenProtocol
from lanediff.backends.spec import BackendSpec
from lanediff.backends.webgpu.capabilities import support_of
from lanediff.generators.casefile.case import Rule
from lanediff.generators.fuzz.choices import Seeded
from lanediff.generators.fuzz.language import palette
from lanediff.generators.fuzz.language.generate import generate
from lanediff.generators.fuzz.language.program import Program
from lanediff.generators.fuzz.language.vocabulary import Vocabulary
from lanediff.oracle.build import build_oracle
from lanediff.oracle.judge import Judge
from lanediff.reference.errors import CompilerCrash, CompilerTimeout, Unsupported
from lanediff.reference.interpreter.execute import Execution
from lanediff.reference.interpreter.lanes import MOVES, Conditions
from lanediff.reference.interpreter.leeway import find_leeway
from lanediff.reference.interpreter.meaning import MEANINGS
from lanediff.reference.language.parser import parse_kernel
from lanediff.reference.launch.plan import Buffer

LIMITS = {"max-compute-invocations-per-workgroup": 256, "max-compute-workgroup-storage-size": 16384}
WGSL = support_of([], LIMITS, has_warps=True)
NO_ZERO_DIVISOR = Support(edges=frozenset(Edge) - {Edge.DIVISION_BY_ZERO})
INF = float("inf")
NAN = float("nan")


def taking(*liberties):
    return Support(liberties=frozenset(liberties))


def program(body, xs, kind="f32", result="f32", helpers=""):
    """`x` is the lane's input. `out` starts as zeros, two for each lane."""
    text = (
        f"{textwrap.dedent(helpers)}\n@kernel(workgroup={len(xs)})\n"
        f"def main(xs: In[{kind}], out: InOut[{result}]):\n    i = global_id.x\n    x = xs[i]\n"
        f"{textwrap.indent(textwrap.dedent(body).strip(), '    ')}\n"
    )
    out = Buffer(Type(result), np.zeros(2 * len(xs), Type(result).storage))
    return Program(
        parse_kernel(text), (1, 1, 1), {"xs": Buffer(Type(kind), np.array(xs, Type(kind).dtype)), "out": out}
    )


def picture(made, support):
    """For each word of `out`: `.` if it is certain, `~` if it may be near, and `?` if it is open."""
    slack = find_leeway(made.plan, support).slack.buffers["out"]
    return "".join("?" if np.isinf(x) else "~" if x else "." for x in slack)


@pytest.mark.parametrize(
    ("support", "form", "xs", "shown"),
    [
        (taking(Liberty.FINITE_ONLY), "x * 2", [1, INF, NAN, 3e38], ".???"),
        (taking(Liberty.FINITE_ONLY), "min(x * 2, 1)", [0.1, 3e38], ".?"),
        (taking(Liberty.FINITE_ONLY), "select(x < 5, x, 1)", [0.1, INF], ".?"),
        (taking(Liberty.FINITE_ONLY), "select(i == 0, x, 1)", [0.1, INF], ".."),
        (taking(Liberty.ANY_ZERO_SIGN), "-x", [0, 1], "~."),
        (taking(Liberty.ANY_ZERO_SIGN), "1 / x", [0, 3], "?."),
        (taking(Liberty.ANY_ZERO_SIGN), "f32(bitcast(u32, x) >> 31) + 1", [0, 3], "?."),
        (taking(Liberty.ANY_ROUNDING), "x + 1", [2, 0.1, 1e30], ".~~"),
        (taking(Liberty.ANY_ROUNDING), "floor(x * 10)", [0.15, 0.1], ".~"),
        (taking(Liberty.FUSE), "x * x", [3, 0.1], ".."),
        (taking(Liberty.FUSE), "x + 0.3 + 0.7", [3, 0.1], ".."),
        (taking(Liberty.FUSE), "x * x + 1", [3, 0.1], ".~"),
        (taking(Liberty.FUSE), "fma(x, x, 1)", [3, 0.1], ".~"),
        (taking(Liberty.REASSOCIATE), "x + 1e30 - 1e30", [0, 1], ".~"),
        (taking(Liberty.REASSOCIATE), "x * 1e-30 * 1e30", [1e30], "?"),
        (taking(Liberty.REASSOCIATE), "f32(x + 1 > 1)", [1, 1e-10], ".?"),
        (Support(edges=frozenset(Edge) - {Edge.SUBNORMALS}), "x / 4", [1, 2e-38], ".?"),
        (Support(accuracies=frozenset({Accuracy(Op.DIV, ulps=2, largest=100)})), "1 / x", [3, 101], "~?"),
    ],
)
def test_each_liberty_reaches_only_the_lanes_that_it_can_change(support, form, xs, shown):
    assert picture(program(f"out[i] = {form}", xs), support) == shown + "." * len(xs)


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ("if x < 0:\n    out[i] = 1\nout[i + 2] = 1", ".?.."),
        ("y = 1\nif x < 0:\n    y = 2\nout[i] = y\nout[i + 2] = 1", ".?.."),
        ("y = 1\nif x < 0:\n    y = 2\ny = 3\nout[i] = y", "...."),
        ("out[i] = 1\nif x < 0:\n    return\nout[i + 2] = 1", "...?"),
        ("for k in range(2):\n    out[i] += 1\n    if x < 0:\n        break\nout[i + 2] = 1", ".?.."),
        ("y = 0\nfor k in range(u32(x) & 3):\n    y += 1\nout[i] = y", ".?.."),
        ("out[i] = sign(x)\nout[i + 2] = 1", ".?.."),
        ("out[i] = 1 if x < 0 else 2", ".?.."),
        ("out[i] = u32(xs[u32(x) & 0])", ".?.."),
        ("out[i * 2 + (u32(x) & 1)] = 1", "????"),
        ("atomic_add(out, i, u32(x))", ".?.."),
        ("s = shared(u32, 2)\ns[i] = u32(x)\nbarrier()\nout[i] = s[1 - i]", "?..."),
    ],
)
def test_an_open_value_opens_what_it_steers_and_no_more(body, shown):
    helper = "def sign(v):\n    if v < 0:\n        return 1\n    return 2\n" if "sign" in body else ""
    assert picture(program(body, [1, NAN], result="u32", helpers=helper), WGSL) == shown


def test_doubt_goes_through_warp_operations():
    xs = [1.0] * 63 + [NAN]
    assert picture(program("out[i] = shuffle_xor(x, 1)", xs), WGSL)[:64] == "." * 62 + "?."
    assert picture(program("out[i] = warp_sum(x)", xs), WGSL)[:64] == "." * 32 + "?" * 32


def test_undefined_behaviour_opens_all_that_its_lane_stores():
    made = program("out[i] = 5\nout[i + 2] = 7 / x", [1, 0], "u32", "u32")
    assert picture(made, NO_ZERO_DIVISOR) == ".?.?"


class Device:
    """Stands in for a Runner. It is the reference, with changes to the kernel or to the result."""

    def __init__(self, support, rule=lambda node: None, spoil=lambda buffers: None):
        self.declared = support
        self.rule = rule
        self.spoil = spoil

    def support(self, spec):
        return self.declared

    def run(self, spec, attempts, timeout):
        return [self.outcome(attempt.plan) for attempt in attempts]

    def outcome(self, plan):
        def rewritten(launch):
            return replace(launch, kernel=replace(launch.kernel, body=nodes.rewrite(launch.kernel.body, self.rule)))

        buffers = Execution(plan.map_launches(rewritten), Conditions()).run().buffers
        return self.spoil(buffers) or Observation(changed=buffers)


def judged(made, device):
    judge = Judge(device, BackendSpec("target"), 1)
    oracle = build_oracle(made.case(), judge)
    return judge.obstacle(oracle) or judge.verdict(oracle)


@pytest.mark.parametrize(
    ("lane", "ulps", "status"), [(0, 1, "diverged"), (1, 1, "pass"), (1, 2, "diverged"), (2, 99, "pass")]
)
def test_a_word_is_held_to_its_own_slack(lane, ulps, status):
    def spoil(buffers):
        buffers["out"].view(np.uint32)[lane] += ulps

    assert judged(program("out[i] = x + 1", [2, 0.1, INF]), Device(WGSL, spoil=spoil)).status == status


@pytest.mark.parametrize(
    ("body", "xs", "reason"),
    [
        ("out[i] = u32(x)", [NAN, INF], "every result open"),
        ("if xs[1] != 0:\n    barrier()\nout[i] = 1", [1, NAN], "reach a barrier"),
        ("out[i] = atomic_add(out, 3, u32(x))", [1, NAN], "what an atomic returns"),
    ],
)
def test_a_case_that_cannot_be_judged_is_unsupported(body, xs, reason):
    refusal = judged(program(body, xs, result="u32"), Device(WGSL))
    assert isinstance(refusal, Unsupported)
    assert reason in refusal.message


def test_an_open_word_cannot_be_compared_in_any_order():
    made = replace(program("out[i] = x", [1, NAN]), rules={"out": Rule(unordered=1)})
    assert "in any order" in judged(made, Device(WGSL)).message


@pytest.mark.parametrize(("divisor", "status"), [(0, "unsupported"), (2, "crashed")])
def test_a_target_may_trap_only_on_what_it_leaves_undefined(divisor, status):
    trapping = Device(NO_ZERO_DIVISOR, spoil=lambda buffers: Crash("it trapped", "none."))
    assert judged(program("out[i] = 7 / x", [1, divisor], "u32", "u32"), trapping).status == status


@pytest.mark.parametrize(
    ("form", "error", "status"),
    [
        ("7 / x", CompilerCrash, "crashed"),
        ("7 / x + x / 2", CompilerCrash, "crashed"),
        pytest.param("7 / x", CompilerTimeout, "timeout", marks=pytest.mark.provokes("timeout")),
        ("7 / x", BrokenProtocol, "crashed"),
        ("x / 0 if x == 0 else x", CompilerCrash, "unsupported"),
        ("x / (u32(2) - u32(2)) if x == 0 else x", CompilerCrash, "unsupported"),
    ],
)
def test_a_compiler_may_refuse_only_an_edge_that_is_in_the_text(form, error, status):
    failing = Device(NO_ZERO_DIVISOR, spoil=lambda buffers: error("it failed", "none."))
    assert judged(program(f"out[i] = {form}", [1, 0], "u32", "u32"), failing).status == status


@pytest.mark.parametrize(
    ("plain", "logged", "status"),
    [
        ("right", "declined", "unsupported"),
        ("wrong", "declined", "diverged"),
        ("declined", "right", "unsupported"),
        ("declined", "wrong", "diverged"),
        ("declined", "crashed", "crashed"),
    ],
)
def test_a_pass_that_is_unsupported_hides_no_failure_of_the_other(plain, logged, status):
    endings = {"declined": Unsupported("no", "none."), "crashed": Crash("it trapped", "none.")}

    def spoil(buffers):
        behaviour = logged if len(buffers) > 2 else plain
        buffers["out"][2] += behaviour == "wrong"
        return endings.get(behaviour)

    made = program("out[i] = atomic_add(out, 3, x)", [1, 2], "u32", "u32")
    assert judged(made, Device(Support(), spoil=spoil)).status == status


def test_the_fuzzer_keeps_out_of_a_gap():
    support = Support(gaps=frozenset({(Op.MULHI, Type.U32)}))
    kernels = [generate(Seeded(1, number), Vocabulary().within(support)).kernel for number in range(150)]
    used = {(node.op, node.operand_type) for kernel in kernels for node in kernel.of_type(nodes.Apply)}
    assert (Op.MULHI, Type.I32) in used
    assert (Op.MULHI, Type.U32) not in used


def regrouping(chance):
    """A rule that makes the changes which WGSL allows an optimiser."""
    apply = nodes.apply

    def rule(node):
        if not isinstance(node, nodes.Apply) or not node.type.is_float or chance.random() < 0.3:
            return None
        match node.op, node.args:
            case ((Op.ADD | Op.MUL), (nodes.Apply(op=inner, args=(a, b)), c)) if inner is node.op:
                return apply(inner, a, apply(inner, b, c))
            case Op.ADD, (nodes.Apply(op=Op.MUL, args=(a, b)), c):
                return apply(Op.FMA, a, b, c)
            case Op.SUB, (nodes.Apply(op=Op.ADD, args=(a, b)), c):
                return apply(Op.ADD, apply(Op.SUB, a, c), b)
            case Op.MUL, (nodes.Apply(op=Op.ADD | Op.SUB as inner, args=(a, b)), c):
                return apply(inner, apply(Op.MUL, a, c), apply(Op.MUL, b, c))
            case Op.DIV, (nodes.Apply(op=Op.MUL, args=(a, b)), c):
                return apply(Op.MUL, apply(Op.DIV, a, c), b)
            case Op.FMA, (a, b, c):
                return apply(Op.ADD, apply(Op.MUL, a, b), c)
        return None

    return rule


def careless(meaning, noise):
    """It rounds either way, flushes, loses the sign of zero, and gives anything for what is not finite."""

    def run(kind, *operands):
        result = meaning(kind, *operands)
        if not kind.is_float:
            return result
        exact = meaning(Type.F64, *(x.astype(np.float64) for x in operands))
        other_way = np.nextafter(result, np.where(exact > result, INF, -INF).astype(np.float32))
        heads = noise.random(np.shape(result)) < 0.5
        result = np.where(heads & (exact != result), other_way, result)
        result = np.where(abs(result) < 2.0**-126, np.float32(-0.0), result)
        return np.where(np.isfinite(result), result, np.float32(42))

    return run


class Careless(Device):
    def outcome(self, plan):
        noise = np.random.default_rng(0)
        with pytest.MonkeyPatch.context() as patch:
            for op in MEANINGS.keys() - MOVES:
                patch.setitem(MEANINGS, op, careless(MEANINGS[op], noise))
            return super().outcome(plan)


@pytest.mark.parametrize("count", [60, pytest.param(600, marks=pytest.mark.full)])
def test_a_target_that_takes_every_liberty_passes_and_needs_to_declare_them(count, monkeypatch):
    monkeypatch.setattr(palette, "_draw_types", lambda choices, vocabulary: [Type.F32, Type.F32, Type.I32])
    vocabulary = Vocabulary().within(WGSL).without(["atomics"])
    statuses = {WGSL: [], Support(): []}
    for number in range(count):
        made = generate(Seeded(7, number), vocabulary)
        for support, seen in statuses.items():
            verdict = judged(made, Careless(support, regrouping(random.Random(number))))
            seen.append("unsupported" if isinstance(verdict, Unsupported) else verdict.status)
    assert [number for number, status in enumerate(statuses[WGSL]) if status not in ("pass", "unsupported")] == []
    assert statuses[WGSL].count("pass") > 0.85 * count
    assert statuses[Support()].count("diverged") > 0.5 * count
