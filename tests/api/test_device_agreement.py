"""How a device may differ from the interpreter. Another kernel's result stands for the device's."""

import numpy as np
import pytest

import lanediff
from lanediff.backends.engine import Observation, Probe
from lanediff.backends.execute import Attempt
from lanediff.launching.checked import CheckedLaunch

SOURCE = r"""
#include <cuda_fp16.h>
#define KERNEL(name) __global__ void name(const float* x, float* y, int* n)
#define I threadIdx.x
#define EXP2(v) ({ float r; asm("ex2.approx.f32 %0, %1;" : "=f"(r) : "f"(v)); r; })
#define MUL(a, b) ({ float r; asm("mul.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); r; })
#define SUB(a, b) ({ float r; asm("sub.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); r; })
__device__ float next(float v, int places) { return __int_as_float(__float_as_int(v) + places); }

KERNEL(mixed) { y[I] = I % 2 ? EXP2(x[I]) : x[I]; }
KERNEL(mixed_rougher) { y[I] = I % 2 ? next(EXP2(x[I]), 2) : x[I]; }
KERNEL(mixed_wrong_copy) { y[I] = I % 2 ? EXP2(x[I]) : next(x[I], I == 6); }
KERNEL(mixed_wrong_power) { y[I] = I % 2 ? next(EXP2(x[I]), 40 * (I == 7)) : x[I]; }

KERNEL(cancels) { y[I] = SUB(MUL(x[I], x[I]), MUL(x[I], x[I])); }
KERNEL(cancels_fused) { y[I] = fmaf(x[I], x[I], -__fmul_rn(x[I], x[I])); }
KERNEL(cancels_wrongly) { y[I] = x[I] * x[I] * 1e-5f; }

KERNEL(halved) { y[I] = __half2float(__float2half(EXP2(x[I]))) - 1; }
KERNEL(halved_tipped) { y[I] = __half2float(__ushort_as_half(__half_as_ushort(__float2half(EXP2(x[I]))) + !I)) - 1; }

KERNEL(floored) { n[I] = EXP2(I % 8 + 0.0000001f); }
KERNEL(floored_rougher) { n[I] = next(EXP2(I % 8 + 0.0000001f), I % 8 > 1 ? -1 : 0); }
KERNEL(floored_wrongly) { n[I] = 1000; }

KERNEL(summed) { atomicAdd(y, x[I]); }
KERNEL(summed_in_order) { if (!I) for (int i = 0; i < 256; ++i) *y += x[i]; }
KERNEL(summed_but_one) { if (!I) for (int i = 1; i < 256; ++i) *y += x[i]; }

KERNEL(queued) { y[atomicAdd(n, 1)] = x[I]; }
KERNEL(queued_in_order) { y[I] = x[I]; *n = 256; }
KERNEL(queued_twice) { y[I] = x[I & ~1]; *n = 256; }
KERNEL(queued_miscounted) { y[I] = x[I]; *n = 255; }
"""
pytestmark = pytest.mark.toolchain


def arguments():
    return np.random.default_rng(1).normal(size=256).astype(np.float32), np.zeros(256, "f4"), np.zeros(256, "i4")


@pytest.fixture
def agree(monkeypatch):
    module = lanediff.load(SOURCE, "cpu", flags=["-w"])
    launches = []
    monkeypatch.setattr(CheckedLaunch, "observe", lambda launch: launches.append(launch) or Observation())

    def compare(device, **rules):
        for entry in (device.partition("_")[0], device):
            module[entry].options(compare=rules)[1, 256](*arguments())
        expected, actual = (x.on(x.judge, Attempt(x.plan, probe=Probe.DOUBTS)) for x in launches[-2:])
        assert not expected.hazards
        assert [*map(bytes, expected.changed.values())] != [*map(bytes, actual.changed.values())]
        launches[-2].compare(expected, actual)

    return compare


@pytest.mark.sampled
@pytest.mark.parametrize(
    "device", ["mixed_rougher", "cancels_fused", "halved_tipped", "floored_rougher", "summed_in_order"]
)
def test_a_legal_difference_passes(agree, device):
    agree(device)


@pytest.mark.parametrize(
    ("device", "message"),
    [
        ("mixed_wrong_copy", r"1 of 256 words of `y`(.|\n)*y\[6\].* lane 6 at source.cu:10"),
        ("mixed_wrong_power", r"1 of 256 words of `y`(.|\n)*y\[7\]"),
        ("cancels_wrongly", "words of `y` differ"),
        ("queued_miscounted", r"words of `n` differ"),
    ],
)
def test_a_wrong_word_diverges_even_beside_uncertain_ones(agree, device, message):
    with pytest.raises(lanediff.Divergence, match=message) as divergence:
        agree(device)
    assert "`lanediff " not in str(divergence.value)  # no case file names this kernel


@pytest.mark.parametrize("device", ["floored_wrongly", "summed_but_one", "queued_in_order", "queued_twice"])
def test_what_no_distance_can_judge_asks_for_a_rule(agree, device):
    with pytest.raises(lanediff.InvalidProgram, match="only a rule can say") as refusal:
        agree(device)
    assert not isinstance(refusal.value, AssertionError)


def test_a_rule_settles_it(agree):
    agree("queued_in_order", y="unordered")
    agree("summed_but_one", y="none")
    agree("mixed_wrong_power", y={"rtol": 1e-5})
    with pytest.raises(lanediff.Divergence):
        agree("queued_twice", y="unordered")
    with pytest.raises(lanediff.Divergence):
        agree("mixed_rougher", y="exact")
    with pytest.raises(lanediff.InvalidProgram, match="all zeros would pass"):
        agree("mixed_rougher", y={"atol": 100})


@pytest.mark.gpu
@pytest.mark.parametrize("entry", ["mixed", "cancels", "halved", "floored", "summed"])
def test_a_real_device_agrees(entry):
    lanediff.load(SOURCE, "cuda", flags=["-w"])[entry][1, 256](*arguments())


@pytest.mark.gpu
def test_a_real_queue_is_the_same_but_for_its_order():
    x, y, n = arguments()
    lanediff.load(SOURCE, "cuda", flags=["-w"])["queued"].options(compare={"y": "unordered"})[1, 256](x, y, n)
    assert sorted(y) == sorted(x)


LIBRARY = """
__global__ void k(const float* x, float* y, double* z) {
    int i = blockIdx.x * 256 + threadIdx.x;
    float v = x[i];
    float* out = y + 8 * i;
    out[0] = expf(v) - 1, out[1] = __sinf(v), out[2] = __logf(1 + v * v), out[3] = tanhf(v);
    out[4] = powf(fabsf(v), v), out[5] = erff(v), out[6] = rsqrtf(v * v + 1) - 1, out[7] = __fdividef(v, v + 3);
    z[i] = pow(fabs(v), 1.5) + rsqrt(2.0 + sin((double)v));
}
"""


@pytest.mark.gpu
def test_the_math_library_raises_no_false_alarm():
    x = np.random.default_rng(1).normal(size=4096).astype(np.float32)
    lanediff.load(LIBRARY, "cuda")["k"][16, 256](x, np.zeros((4096, 8), np.float32), np.zeros(4096))
