"""Buffers of f16, bf16, e4m3 and e5m2 hold values, which tolerances apply to and reports show."""

import math

import numpy as np
import pytest
from hypothesis import given, settings

import lanediff
from lanediff import strategies
from lanediff.generators.casefile.numbers import to_bits
from lanediff.reference.types import E4M3, NARROW_FLOATS

CXX_TYPES = {"f16": "__half", "bf16": "__nv_bfloat16"}
every_type = pytest.mark.parametrize("kind", NARROW_FLOATS)


@pytest.fixture
def data(write):
    """The contents of a buffer, from its description."""

    def read(kind, description):
        write(".version 8.0\n.target sm_80\n.entry k(.param .u64 x) { ret; }", "k.ptx")
        case = f"cuda: {{file: k.ptx, entry: k, workgroup: 1}}\nlanes: 1\nargs: {{x: {{type: {kind}, {description}}}}}"
        return lanediff.load_case(write(case)).subject.buffers["x"].data

    return read


@every_type
def test_what_is_shown_reads_back(kind):
    for bits in range(0, kind.mask + 1, 1 if kind.bits == 8 else 61):
        if not math.isnan(kind.from_bits(bits).item()):
            assert to_bits(kind.show(bits), kind) == bits


@every_type
def test_every_source_of_data_gives_values(data, kind, tmp_path):
    np.save(tmp_path / "x.npy", np.array([0.5, -2.0]))
    assert data(kind, "value: [1.5, -2]").tolist() == [1.5, -2]
    assert data(kind, "iota: 1, step: 0.5, count: 3").tolist() == [1, 1.5, 2]
    assert data(kind, "file: x.npy").tolist() == [0.5, -2]
    assert {round(x) for x in data(kind, "random: 1, range: [2, 3], count: 500").tolist()} == {2, 3}
    assert np.isfinite(data(kind, "random: 1, bits: finite, count: 5000")).all()
    assert len(set(data(kind, "boundary: 0").view(kind.raw))) == 32


def test_a_saved_array_of_bfloats_is_read_by_its_bits(data, tmp_path):
    np.save(tmp_path / "x.npy", np.array([0.5, -2.0], lanediff.Type("bf16").dtype))
    assert data("bf16", "file: x.npy").tolist() == [0.5, -2]


@pytest.mark.parametrize(
    ("description", "message"),
    [("value: [inf]", "has no infinity"), ("value: [480]", "is 448"), ("iota: 400, step: 32, count: 9", "is 448")],
)
def test_what_e4m3_cannot_hold_is_refused_and_not_made_a_nan(data, description, message):
    with pytest.raises(lanediff.InputError, match=message):
        data(E4M3, description)


def test_integers_of_the_same_width_are_not_guessed_to_be_values_or_bits():
    with pytest.raises(lanediff.InputError, match="may be bits or values"):
        lanediff.assert_equal(np.ones(1, np.float16), np.array([0x3C00], np.uint16))


@every_type
def test_a_tolerance_applies_to_values(kind):
    one = np.ones(2, kind.dtype)
    next_up = (one.view(kind.raw) + 1).view(kind.dtype)
    lanediff.assert_equal(next_up, one, ulp=1)
    lanediff.assert_equal(next_up, one, rtol=0.3)
    with pytest.raises(lanediff.Divergence, match=r"0x\w+ +1(\.0)? +0x\w+ +2(\.0)?"):
        lanediff.assert_equal(one + one, one, rtol=0.3)


@every_type
def test_strategies_draw_them(kind):
    @settings(max_examples=10)
    @given(strategies.buffers(kind), strategies.values(kind))
    def check(buffer, value):
        assert buffer.dtype == value.dtype == kind.dtype
        lanediff.assert_equal(buffer, buffer.copy())

    check()


@pytest.mark.parametrize("line", ["x: e5m2 = 1", "x = e4m3(1.0)", "x = bitcast(e4m3, u8(1))"])
def test_the_language_refuses_those_of_8_bits(line):
    with pytest.raises(lanediff.InputError, match="the kernel language has no"):
        lanediff.kernel(f"@kernel(workgroup=1)\ndef k(out: Out[u32]):\n    {line}\n", "reference")


@pytest.mark.sampled
@pytest.mark.toolchain
@pytest.mark.parametrize("backend", ["cpu", pytest.param("ptx-O3", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("kind", CXX_TYPES)
def test_a_kernel_takes_them_as_buffers_and_as_scalars(kernel, kind, backend):
    half = CXX_TYPES[kind]
    source = f"#include <cuda_bf16.h>\n__global__ void k({half}* x, {half} y) {{ x[threadIdx.x] += y; }}"
    dtype = lanediff.Type(kind).dtype
    add = kernel(source, 2, backend=backend)
    add.check(2, {"x": [1.5, 2.5]}, x=np.array([1, 2], dtype), y=dtype.type(0.5))
    with pytest.raises(lanediff.Divergence, match=r" 1\.5 .* 2(\.0)?"):
        add.check(2, {"x": [1.5, 3]}, {"x": {"rtol": 0.1}}, x=np.array([1, 2], dtype), y=dtype.type(1))


MEAN = """
#include <cuda_fp16.h>
template <class Sum> __global__ void mean(const __half* x, __half* out, int n) {
    Sum sum = 0;
    for (int i = 0; i < n; ++i) sum += Sum(x[i]);
    *out = float(sum) / n;
}
__global__ void as_bits(const __half* x, unsigned short* out, int n) { *out = __half_as_ushort(x[0] + x[1]); }
"""


@pytest.fixture
def mean(write):
    def check(entry, out, answer, rule):
        write(MEAN, "mean.cu")
        case = f"""
            cuda: {{file: mean.cu, entry: "{entry}", workgroup: 1}}
            lanes: 1
            args: {{x: {{fill: 0.7, count: 300}}, out: {{{out}}}, n: 300}}
            expect: {{out: [{answer}]}}
            compare: {{out: {rule}}}
        """
        lanediff.assert_conforms(lanediff.load_case(write(case)), "cpu")

    return check


@pytest.mark.full
@pytest.mark.toolchain
def test_a_sum_that_is_kept_in_a_half_fails_and_is_shown_as_one(mean):
    mean("mean<float>", "count: 1", 0.7, "{rtol: 2e-3}")
    with pytest.raises(lanediff.Divergence, match=r"0x399a +0\.7 +0x39\w\w +0\.7\d+"):
        mean("mean<__half>", "count: 1", 0.7, "{rtol: 2e-3}")


@pytest.mark.full
@pytest.mark.toolchain
def test_halves_may_travel_as_bits_but_not_under_a_tolerance(mean):
    mean("mean<float>", "type: u16, count: 1", "0x399a", "exact")
    for rule in ("{rtol: 0.1}", "{atol: 2000}"):
        with pytest.raises(lanediff.InputError, match=r"bits of f16 values(.|\n)*give it the type f16"):
            mean("mean<float>", "type: u16, count: 1", "0x399a", rule)
    with pytest.raises(lanediff.InputError, match="`rtol` may be applied to bits"):
        mean("as_bits", "count: 1", "0x399a", "{rtol: 0.1}")
    mean("as_bits", "type: f16, count: 1", 1.4, "{rtol: 1e-3}")
