"""`compare: auto` allows what the kernel's results may legally vary by, and no more."""

import numpy as np
import pytest

import lanediff
from lanediff.reference.errors import InputError, InvalidProgram

pytestmark = pytest.mark.toolchain

BACKENDS = ["cpu", pytest.param("ptx-O3", marks=pytest.mark.gpu)]
X = np.arange(32, dtype=np.float32) / 8


@pytest.fixture
def judge(write, tmp_path):
    def run(statement, answer, kind="f32", backend="cpu"):
        np.save(tmp_path / "x.npy", X)
        np.save(tmp_path / "y.npy", answer)
        element = {"f32": "float", "i32": "int"}[kind]
        write(f"__global__ void k(const float* x, {element}* y) {{ int i = threadIdx.x; {statement} }}", "k.cu")
        case = """
            cuda: {file: k.cu, entry: k, workgroup: 32}
            lanes: 32
            args: {x: {file: x.npy}, y: {fill: 0, count: 32}}
            expect: {y: {file: y.npy}}
            compare: {y: auto}
        """
        lanediff.assert_conforms(lanediff.load_case(write(case)), backend)

    return run


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_approximation_may_be_off_by_its_error_and_no_more(judge, backend):
    answer = np.nextafter(np.exp(X), np.float32(99))
    judge("y[i] = __expf(x[i]);", answer, backend=backend)
    answer[5] *= 1.0001
    with pytest.raises(lanediff.Divergence, match="1 of 32 words of `y` differ"):
        judge("y[i] = __expf(x[i]);", answer, backend=backend)


def test_an_element_that_cannot_vary_is_compared_by_bits(judge):
    answer = np.nextafter(np.concatenate([X[:2], np.exp(X[2:])]), np.float32(99))
    with pytest.raises(lanediff.Divergence, match="2 of 32 words of `y` differ"):
        judge("if (i < 2) y[i] = x[i]; else y[i] = __expf(x[i]);", answer)


def test_values_that_the_order_of_lanes_moves_are_never_green(judge):
    with pytest.raises(InvalidProgram, match=r"order in which lanes run(.*\n)+Fix: .*`unordered`"):
        judge("if (i) y[i] = atomicAdd(y, 1);", np.full(32, 31, np.int32), "i32")


def test_a_program_of_the_language_cannot_have_it(write):
    case = """
        program: |
          @kernel(workgroup=32)
          def main(y: Out[u32]):
              y[global_id.x] = 1
        lanes: 32
        args: {y: {count: 32}}
        compare: {y: auto}
    """
    with pytest.raises(InputError, match="`auto` cannot judge `y`"):
        lanediff.assert_conforms(lanediff.load_case(write(case)), "cpu")
