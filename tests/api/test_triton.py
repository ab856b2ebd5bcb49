"""`lanediff.triton`: Triton's arguments, decorators and descriptors, and findings at the Python line."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lanediff

triton = pytest.importorskip("triton")
tl = triton.language
pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore:TRITON_DEFAULT_FP_FUSION")]


def at(comment):
    """The place of the line that ends with this comment."""
    lines = Path(__file__).read_text().split("\n")
    return f"test_triton.py:{next(number for number, x in enumerate(lines, 1) if x.endswith(f'# {comment}'))}"


def test_the_examples_pass(examples, backend, monkeypatch):
    launcher = lanediff.triton
    monkeypatch.setattr(lanediff, "triton", lambda function: launcher(function, backend), raising=False)
    monkeypatch.syspath_prepend(examples / "triton")
    tests = runpy.run_path(examples / "triton" / "test_kernels.py")
    configurations = lanediff.triton(sys.modules.pop("kernels").matmul).configurations
    assert len(configurations) == 2
    for matmul in configurations:
        tests["test_matmul_with_a_transposed_factor"](matmul)
    for name in ("add", "softmax_of_some_columns", "layer_norm", "attention"):
        tests[f"test_{name}"]()


@triton.jit
def fetch(pointers):
    return tl.load(pointers)  # the helper's load


@triton.jit
def double(x, out, n, BLOCK: tl.constexpr, MASKED: tl.constexpr = True):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if MASKED:
        tl.store(out + offsets, 2 * tl.load(x + offsets, mask=offsets < n), mask=offsets < n)
    else:
        values = fetch(x + offsets)
        tl.store(out + offsets, 2 * values)  # the dropped mask


def test_a_dropped_mask_is_reported_at_its_line(backend):
    x = np.ones(100, np.float32)
    with pytest.raises(lanediff.Unsafe) as caught:
        lanediff.triton(double, backend)[(2,)](x, np.zeros_like(x), 100, BLOCK=64, MASKED=False)
    assert at("the helper's load") + ": lane 36 of program 1 reads x[100], out of bounds" in str(caught.value)
    assert at("the dropped mask") + ": lane 36 of program 1 writes out[100], out of bounds" in str(caught.value)
    assert "`mask=`" in caught.value.fix


MOVED = """
import triton
import triton.language as tl
@triton.jit
def overrun(x):
    tl.store(x + 1, 0)
"""


@pytest.mark.parametrize("folder", ["first", "d\xe9plac\xe9"])
def test_a_function_that_has_moved_is_cited_where_it_is_now(write, folder):
    function = runpy.run_path(write(MOVED, f"{folder}/kernels.py"))["overrun"]
    with pytest.raises(lanediff.Unsafe, match=rf"{folder}/kernels.py:5: tl.store"):
        lanediff.triton(function, "cpu")[(1,)](np.zeros(1, np.int32))


def test_it_is_specialised_on_any_size_and_offset_under_hypothesis(backend):
    kernel = lanediff.triton(double, backend)

    @settings(max_examples=25)
    @given(st.sampled_from([0, 1, 17, 1024]), st.sampled_from([0, 1, 4]))
    def check(n, start):
        whole = np.arange(n + 8, dtype=np.int32)
        wanted = whole.copy()
        wanted[start : start + n] *= 2
        part = whole[start : start + n]
        kernel[lambda meta: (triton.cdiv(meta["n"], meta["BLOCK"]),)](part, part, n, BLOCK=512)
        lanediff.assert_equal(whole, wanted)

    check()


def test_tensors_and_their_gaps(backend, torch, place):
    x = torch.arange(8, device=place).to(torch.bfloat16)
    out = torch.zeros(2, 8, dtype=torch.bfloat16, device=place)
    lanediff.triton(double, backend)[(1,)](x, out[1], 8, BLOCK=8)
    assert out.tolist() == [[0] * 8, (2 * x).tolist()]
    with pytest.raises(lanediff.Unsafe, match=r"reads x\[1\], which is in a gap(.|\n)*contiguous"):
        lanediff.triton(double, backend)[(1,)](x[::2], out, 4, BLOCK=8)


@triton.jit
def total(x, out, ATOMIC: tl.constexpr):
    part = tl.sum(tl.load(x + tl.program_id(0) * 64 + tl.arange(0, 64)))
    if ATOMIC:
        tl.atomic_add(out, part)
    else:
        tl.store(out, tl.load(out) + part)  # the lost update


def test_a_race_between_programs_is_reported_at_its_line(backend):
    x = np.random.default_rng(1).random(64 * 40, np.float32)
    out = np.zeros(1, np.float32)
    with pytest.raises(lanediff.Unsafe, match=rf"{at('the lost update')}: data race on out\[0\](.|\n)*two programs"):
        lanediff.triton(total, backend)[(40,)](x, out, ATOMIC=False)
    lanediff.triton(total, backend)[(40,)](x, out, ATOMIC=True)
    lanediff.assert_equal(out, [x.sum()], rtol=1e-5)


@triton.jit
def flip(x):
    offsets = tl.arange(0, 128)
    tl.store(x + 127 - offsets, tl.load(x + offsets))  # the flip in place


def test_lanes_that_only_repeat_a_load_do_not_race_with_its_store(backend):
    x = np.arange(128, dtype=np.int32)
    out = np.ones(1, np.int32)
    lanediff.triton(total, backend)[(1,)](x, out, ATOMIC=False)
    lanediff.triton(double, backend)[(8,)](x, x, 128, BLOCK=16)
    assert (out[0], x.tolist()) == (2017, list(range(0, 256, 2)))
    with pytest.raises(lanediff.Unsafe, match=rf"{at('the flip in place')}: data race(.|\n)*debug_barrier"):
        lanediff.triton(flip, backend)[(1,)](x)


@triton.jit
def increment(x, BLOCK: tl.constexpr, EVEN: tl.constexpr, n):
    tl.static_assert(BLOCK > 1)
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = None if EVEN else offsets < n
    tl.store(x + offsets, tl.load(x + offsets, mask=inside) + 1, mask=inside)


def tuned(is_even, blocks, **options):
    configs = [triton.Config({"BLOCK": block}) for block in blocks]
    return triton.autotune(configs, key=["n"], **options)(triton.heuristics({"EVEN": is_even})(increment))


def test_every_configuration_is_checked_and_the_update_is_made_once(backend):
    def launch(function):
        lanediff.triton(function, backend)[lambda meta: [triton.cdiv(96, meta["BLOCK"])]](x, n=96)

    def is_even_by_mistake(args):
        return args["n"] % 32 == 0

    x = np.zeros(96, np.int32)
    launch(tuned(lambda args: args["n"] % args["BLOCK"] == 0, [1, 32, 64]))
    assert x.tolist() == [1] * 96
    with pytest.raises(lanediff.Unsafe, match="out of bounds") as caught:
        launch(tuned(is_even_by_mistake, [32, 64, 16]))
    assert "BLOCK=64" in caught.value.__notes__[0]
    pruning = {"early_config_prune": lambda configs, args, **meta: configs[:1]}
    launch(tuned(is_even_by_mistake, [32, 64], prune_configs_by=pruning))
    assert x.tolist() == [2] * 96
    with pytest.raises(lanediff.Unsupported, match="no configuration compiles"):
        launch(tuned(is_even_by_mistake, [1]))


@triton.autotune([triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 128}, num_warps=1)], key=[])
@triton.jit
def short_sum(x, out, n, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    tl.store(out, tl.sum(tl.load(x + offsets, mask=offsets < n, other=0)))


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_a_wrong_configuration_fails_though_the_last_is_right(backend, dtype):
    x = np.random.default_rng(1).uniform(1, 9, 70).astype(dtype)
    out = np.zeros(1, dtype)
    lanediff.triton(short_sum, backend)[(1,)](x, out, 64)
    with pytest.raises(lanediff.Divergence, match=r"disagree(.|\n)*BLOCK=128(.|\n)*BLOCK=64"):
        lanediff.triton(short_sum, backend)[(1,)](x, out, 70)
    lanediff.triton(short_sum, backend, compare={"out": "none"})[(1,)](x, out, 70)
    lanediff.assert_equal(out, [x.sum()], rtol=1e-6)


@triton.jit
def described_on_the_device(x):
    rows = tl.make_tensor_descriptor(x, [16, 32], [32, 1], [16, 32])
    rows.store([0, 0], 2 * rows.load([0, 0]))


def test_a_descriptor_from_the_device_is_refused_with_a_way_out():
    x = np.ones((16, 32), np.float32)
    with pytest.raises(lanediff.Unsupported, match='target="sm_80"'):
        lanediff.triton(described_on_the_device, "cpu")[(1,)](x)
    lanediff.triton(described_on_the_device, "cpu", target="sm_80")[(1,)](x)
    assert (x == 2).all()


@triton.jit
def mixed(outs, absent, wide, flag, scale: tl.float64, half):
    if absent is None:
        tl.store(outs[0], wide + flag)
    tl.store(outs[1][0], scale * half + outs[1][1])


def test_tuples_none_and_every_kind_of_number(backend):
    whole = np.zeros(1, np.int64)
    real = np.zeros(1, np.float64)
    lanediff.triton(mixed, backend)[(1,)]((whole, (real, 3)), None, 2**40, True, 0.1, np.float32(0.5))
    assert (whole[0], real[0]) == (2**40 + 1, 3.05)


@triton.jit
def tiled_product(a, b, c, depth):
    row = tl.program_id(0) * 64
    sums = tl.zeros((64, 64), tl.float32)
    for start in range(0, depth, 32):
        sums = tl.dot(a.load([row, start]), b.load([0, start]).T, sums)
    c.store([row, 0], sums)


@pytest.mark.parametrize("target", ["", "sm_80"])
def test_descriptors_from_the_host(backend, torch, place, target):
    from triton.tools.tensor_descriptor import TensorDescriptor

    torch.manual_seed(1)
    a = torch.randn(100, 128, device=place).half()[:, 16:104]
    b = torch.randn(48, 88, device=place).half()
    c = torch.zeros(100, 48, device=place)
    maps = map(TensorDescriptor.from_tensor, (a, b, c), ([64, 32], [64, 32], [64, 64]))
    lanediff.triton(tiled_product, backend, target=target)[(2,)](*maps, 88)
    lanediff.assert_equal(c, a.double() @ b.double().T, atol=1e-4)


def test_what_is_no_kernel_is_refused():
    with pytest.raises(lanediff.InputError, match=r"not a `@triton\.jit` function"):
        lanediff.triton(at, "cpu")
