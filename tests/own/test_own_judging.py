"""What an own kernel is judged by, in case files and through the Python API."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import lanediff
from lanediff.reference.errors import InvalidProgram, Unsupported

pytestmark = pytest.mark.toolchain

BACKENDS = ["cpu", pytest.param("ptx-O3", marks=pytest.mark.gpu)]
DOUBLING = """
program: |
  @kernel(workgroup=64)
  def spec(x: In[f32], y: Out[f32]):
      y[global_id.x] = x[global_id.x] * 2.0
"""


@pytest.fixture
def judge(write):
    def run(statement, more="", y="count: 64", backend="cpu"):
        write(f"__global__ void k(const float* x, float* y) {{ int i = threadIdx.x; {statement} }}", "k.cu")
        args = f"args:\n  x: {{type: f32, iota: 1, count: 64}}\n  y: {{type: f32, {y}}}\n"
        case = write(f"cuda: {{file: k.cu, entry: k, workgroup: 64}}\nlanes: 64\n{args}{more}")
        lanediff.assert_conforms(lanediff.load_case(case), backend)

    return run


@pytest.mark.full
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_program_is_the_specification(judge, backend):
    judge("y[i] = x[i] + x[i];", DOUBLING, backend=backend)
    with pytest.raises(lanediff.Divergence, match="1 of 64 words of `y` differ"):
        judge("y[i] = x[i] + x[i] + (i == 9);", DOUBLING, backend=backend)


def test_a_lane_that_is_never_written_diverges(judge):
    with pytest.raises(lanediff.Divergence, match="1 of 64 words of `y` differ"):
        judge("if (i < 63) y[i] = x[i];", "expect: {y: {iota: 1, count: 64}}")


@pytest.mark.full
def test_alone_on_cpu_a_kernel_passes_only_with_compare_none(judge):
    with pytest.raises(InvalidProgram, match="compared only with itself"):
        judge("y[i] = x[i];")
    judge("y[i] = x[i];", "compare: none")
    with pytest.raises(InvalidProgram, match="data race"):
        judge("y[i / 2] = x[i];", "compare: none")


@pytest.mark.gpu
def test_alone_on_a_gpu_a_kernel_is_compared_with_the_interpreter(judge):
    judge("y[i] = sqrtf(x[i]);", backend="cuda")


@pytest.mark.sampled
@pytest.mark.parametrize(
    "statement",
    [
        "y[i] = __fdividef(x[i], 1.0f + (i > 99));",
        'float p; asm("mul.f32 %0, %1, 0f3F800000;" : "=f"(p) : "f"(x[i])); y[i] = p + (x[0] - 1);',
        "__shared__ float s[64]; s[i] = __expf(x[i] - 99); __syncthreads(); y[i] = x[i] + s[63 - i];",
        "if (__sinf(x[i]) < 2) y[i] = x[i];",
    ],
    ids=["approximate", "fusable", "through memory", "through a branch"],
)
def test_inexact_output_needs_a_tolerance(judge, statement):
    expect = "expect: {y: {iota: 1, count: 64}}\n"
    with pytest.raises(InvalidProgram, match=r"declare a tolerance, as in `compare: \{y:"):
        judge(statement, expect)
    judge(statement, expect + "compare: {y: {ulp: 2}}")


def test_exactly_rounded_arithmetic_needs_no_tolerance(judge):
    judge(
        "y[i] = __fadd_rn(__fmul_rn(sqrtf(x[i] * x[i]), x[0]), fmaf(x[0], x[1], -2) / x[i]);",
        "expect: {y: {iota: 1, count: 64}}",
    )


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("statement", "rule"),
    [
        ("__shared__ int n; n = 0; __syncthreads(); y[atomicAdd(&n, 1)] = x[i];", "unordered"),
        ("y[i] = i ? x[i] : 0; __syncthreads(); atomicAdd(y, 1 / 64.0f);", "exact"),
        ("y[i] = x[i] + !__activemask();", "exact"),
        ("y[i] = x[i] + (clock() == 1);", "exact"),
    ],
    ids=["ticket", "float sum", "active mask", "clock"],
)
def test_output_that_order_reaches_needs_a_compare(judge, statement, rule):
    expect = "expect: {y: {iota: 1, count: 64}}\n"
    with pytest.raises(InvalidProgram, match="reaches `y`"):
        judge(statement, expect)
    judge(statement, f"{expect}compare: {{y: {rule}}}")


def test_a_kernel_that_the_interpreter_cannot_run_never_passes_on_cpu(judge):
    with pytest.raises(Unsupported, match="malloc"):
        judge("y[i] = x[i] + !malloc(4);", "expect: {y: {iota: 1, count: 64}}")


def test_device_variables_last_from_one_launch_to_the_next(write):
    write("__device__ int calls = 5;\n__global__ void k(int* y) { *y = ++calls; }", "k.cu")
    case = """
        cuda: {file: k.cu, entry: k, workgroup: 1}
        args: {y: {type: i32, count: 1}}
        steps: [{launch: k, lanes: 1}, {launch: k, lanes: 1}]
        expect: {y: [7]}
    """
    lanediff.assert_conforms(lanediff.load_case(write(case)), "cpu")


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_kernel_is_fuzzed_against_numpy(kernel, write, examples, backend):
    write((examples / "block_sum.cu").read_text(), "sum.cuh")
    block_sum = kernel('#include "sum.cuh"', 128, "block_sum", backend)

    @settings(max_examples=25)
    @given(arrays(np.int32, st.integers(1, 400), elements=st.integers(-1000, 1000)))
    def agrees(values):
        sums = np.add.reduceat(values, range(0, len(values), 128))
        args = {"values": values, "sums": lanediff.Out(np.int32, len(sums)), "n": np.uint32(len(values))}
        lanediff.assert_equal(block_sum.run(len(values), **args)["sums"], sums)
        block_sum.check(len(values), {"sums": sums}, **args)

    agrees()


def test_check_takes_a_tolerance_and_still_fails_outside_it(kernel):
    exp = kernel("__global__ void k(float* x) { x[threadIdx.x] = __expf(x[threadIdx.x]); }")
    x = np.linspace(-2, 2, 64, dtype=np.float32)
    exp.check(64, {"x": np.exp(x)}, {"x": {"rtol": 1e-5}}, x=x)
    with pytest.raises(lanediff.Divergence):
        exp.check(64, {"x": np.exp(x) * 1.001}, {"x": {"rtol": 1e-5}}, x=x)
