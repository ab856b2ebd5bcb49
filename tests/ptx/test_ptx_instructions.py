"""Instructions against their definitions in Python integers and fractions, which examples/kernels holds."""

import importlib
import itertools
from pathlib import Path

import numpy as np
import pytest
import yaml

import lanediff
from lanediff.reference.errors import Unsupported
from lanediff.reference.ptx.isa import rounding

EXAMPLES = Path(__file__).parents[2] / "examples" / "kernels"
SWEEP = EXAMPLES / "instructions.yaml"
FAMILIES = {family["name"]: family for family in yaml.safe_load(SWEEP.read_text())["matrix"]["family"]}
LANE = np.arange(32)


@pytest.fixture
def definitions(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module("instructions")


@pytest.mark.parametrize("name", FAMILIES)
def test_family_matches_its_definitions(interpret, framed, definitions, name):
    family = FAMILIES[name]
    forms = sorted({form.replace("MODE", mode) for form in family["forms"] for mode in family.get("modes", [""])})
    operands = definitions.operands(family["of"], 250)
    results = [interpret(framed(f"{family.get('first', '')}; {form} {family['with']};"), operands) for form in forms]
    assert definitions.judge(forms, operands, np.array(results)) is None


def test_the_definitions_tell_rounding_modes_apart(interpret, framed, definitions):
    operands = definitions.operands(["f32", "f32"], 50)
    results = interpret(framed("add.rz.f32 r32, a32, b32;"), operands)
    assert "add.rm.f32 of" in definitions.judge(["add.rm.f32"], operands, results)


@pytest.mark.toolchain
@pytest.mark.parametrize("name", ["fma64", "classify", "carry"])
def test_sweep_case_runs_through_nvrtc(name):
    lanediff.assert_conforms(lanediff.load_case(SWEEP, f"instructions[family={name}]"), "cpu")


@pytest.mark.gpu
@pytest.mark.parametrize("name", FAMILIES)
def test_the_gpu_matches_the_definitions(name):
    lanediff.assert_conforms(lanediff.load_case(SWEEP, f"instructions[family={name}]"), "ptx-O3")


@pytest.mark.parametrize(
    ("instruction", "operands", "result"),
    [
        # Each would round the other way if it were first rounded to f64, or for bfloat16, to f32.
        ("fma.rn.f32 r32, a32, b32, c32", (0x45800800, 0x45800800, 0x30800000), 0x4B801001),
        ("fma.rn.bf16 r16, a16, b16, c16", (0x4188, 0x4188, 0x0D80), 0x4391),
        ("cvt.rn.f32.u64 r32, a64", (2**63 + 2**39 + 1,), 0x5F000001),
        ("cvt.rn.bf16.f64 r16, a64", (0x3FF0_1000_0000_0001,), 0x3F81),
    ],
)
def test_result_is_rounded_once(lanes, instruction, operands, result):
    assert lanes(f"{instruction};", *([x] for x in operands)) == [result]


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("shfl.sync.up.b32 r32, a32, 3, 0x1800, -1", np.where(LANE % 8 >= 3, LANE - 3, LANE)),
        ("shfl.sync.down.b32 r32, a32, 3, 0x181f, -1", np.where(LANE % 8 < 5, LANE + 3, LANE)),
        ("shfl.sync.idx.b32 r32, a32, 11, 0x181f, -1", LANE // 8 * 8 + 3),
        ("shfl.sync.bfly.b32 r32, a32, 8, 0x181f, -1", LANE & ~8),
        ("shfl.sync.down.b32 c32|p, a32, 30, 31, -1; selp.b32 r32, c32, 99, p", [30, 31, *[99] * 30]),
        ("setp.lt.u32 p, a32, 3; vote.sync.ballot.b32 r32, !p, b32", np.where(LANE < 16, 0xFFF8, 0xFFFF0000)),
        ("setp.lt.u32 p, a32, 3; vote.sync.uni.pred q, p, b32; selp.b32 r32, 1, 0, q", LANE >= 16),
        ("redux.sync.add.u32 r32, a32, b32", np.where(LANE < 16, 120, 376)),
        ("redux.sync.min.s32 r32, a32, b32", LANE & 16),
        ("shr.u32 c32, a32, 2; match.any.sync.b32 r32, c32, -1", 15 << (LANE & 28)),
        ("min.u32 c32, a32, 9; match.all.sync.b32 r32|p, c32, b32", (LANE >= 16) * 0xFFFF0000),
        ("mov.u32 r32, %lanemask_le", (2 << LANE) - 1),
    ],
)
def test_warp_instruction(lanes, instruction, expected):
    assert lanes(f"{instruction};", LANE, 0xFFFF << (LANE & 16)) == list(expected)


@pytest.mark.parametrize(
    ("update", "start", "operand", "end"),
    [
        ("inc.u32", 0, 4, 40 % 5),
        ("dec.u32", 0, 6, -40 % 7),
        ("min.s32", 5, 0xFFFFFFFF, 0xFFFFFFFF),
        ("max.u32", 5, 0xFFFFFFFF, 0xFFFFFFFF),
        ("xor.b32", 5, 3, 5),
        ("add.noftz.f16x2", 0x6800_0000, 0x3C00_3C00, 0x6800_5100),  # 2048 + 1 rounds back to 2048
        ("add.noftz.bf16x2", 0x4380_0000, 0x3F80_3F80, 0x4380_4220),
    ],
)
def test_forty_lanes_update_one_word(lanes, update, start, operand, end):
    body = f"bar.sync 0; atom.global.{update} d32, [base+16], b32; bar.sync 0; ld.global.b32 r32, [base+16];"
    assert lanes(body, [0] * 40, [operand] * 40, [start] * 40) == [end] * 40


@pytest.mark.parametrize(
    "form",
    ["add.s32.f32", "add.wrong.s32", "add.rz.f16", "popc.f32", "prmt.b32.f5e", "cvt.s32.f32", "tex.1d.v4.s32.s32"],
)
def test_a_form_it_lacks_is_named_and_never_guessed(lanes, form):
    with pytest.raises(Unsupported, match=f"does not have `{form}`"):
        lanes(f"{form} r32, a32, b32;", [1])


@pytest.mark.parametrize(("kind", "mode"), [("f4", "rz"), ("f4", "rm"), ("f4", "rp"), ("f4", "rn"), ("f8", "rn")])
def test_the_quick_fused_products_equal_the_slow_exact_one(kind, mode):
    random = np.random.default_rng(0)
    bits = np.finfo(kind).nmant + 1
    any_bits = random.integers(0, 256, (3, 2000 * np.dtype(kind).itemsize), np.uint8).view(kind)
    near_one = (1 + random.integers(-3, 4, (3, 4000)) * 2.0 ** -random.integers(bits // 3, bits + 1, (3, 4000))).astype(
        kind
    )
    near_one[2] *= random.choice([0, -1, 1, 2.0**-bits, -(2.0**-bits), 2.0**bits, -(4.0**-bits)], 4000)
    a, b, c = np.hstack([any_bits, near_one])
    with np.errstate(all="ignore"):
        quick, slow = (np.nan_to_num(how(a, b, c, mode), nan=7) for how in (rounding.fused, rounding._fused))
    assert quick.tobytes() == slow.tobytes()


@pytest.mark.parametrize("mode", rounding.MODES)
@pytest.mark.parametrize("shapes", list(itertools.product([(), (2,)], repeat=3)))
def test_any_operand_of_a_fused_product_may_be_one_for_all_lanes(shapes, mode):
    a, b, c = (np.full(shape, value, np.float32) for shape, value in zip(shapes, (2, 3, 1), strict=True))
    assert np.all(rounding.fused(a, b, c, mode) == 7)
