"""Ways in which a wrong kernel could be green because nothing really looked at its results."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lanediff

pytestmark = pytest.mark.toolchain

BACKENDS = ["cpu", pytest.param("ptx-O3", marks=pytest.mark.gpu)]
# One file for all, so that it is compiled once. `y` should become 2 * x.
KERNEL = """
enum { RIGHT, WRONG, IDLE, RUINS_X, HALF_DONE, ZEROS, NANS };
__global__ void k(float* x, float* y, float* z, int way) {
    int i = threadIdx.x;
    if (way == IDLE || (way == HALF_DONE && i >= 16)) return;
    y[i] = way == WRONG ? 3 * x[i] : way == NANS ? nanf("") : way == ZEROS ? 0 : 2 * x[i];
    if (way == RUINS_X || way == ZEROS) x[i] = 0;
}
"""
WAYS = ["right", "wrong", "idle", "ruins x", "half done", "zeros", "nans"]
HOST = """
import numpy as np

def double(x): return {"y": 2 * x}
def nearly(x): return {"y": 2.000001 * x}
def empty(x): return {}
def silent(x): 2 * x
def misnamed(x): return {"out": 2 * x}
def only_x(x): return {"x": x}

def equal(actual, x): return (actual == 2 * x).all()
def error_size(actual, x): return abs(actual - 2 * x).max()
def complaints(actual, x): return [f"lane {i}" for i in np.flatnonzero(actual != 2 * x)]
def pair(actual, x): return np.array_equal(actual, 2 * x), "they differ"
def lazy(actual, x): return (a == 2 * b for a, b in zip(actual, x))
def wrong_places(actual, x): return actual != 2 * x
def no_assert(actual, x): (actual == 2 * x).all()
def close(actual, expected): return np.allclose(actual, expected)
def small(actual): assert (actual < 1000).all()
def first_half(actual, x): return (actual[:16] == 2 * x[:16]).all()
def rest_untouched(actual, x): return first_half(actual, x) and (actual[16:].view("u4") == 0xDEADBEEF).all()
def x_cleared(actual, outputs, x): return equal(actual, x) and not outputs["x"].any()
"""
MODEL = "model: host.py:double\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blind")
    (folder / "k.cu").write_text(KERNEL)
    (folder / "host.py").write_text(HOST)
    return folder


@pytest.fixture
def outcome(folder):
    """The status, and then the message and the fix."""

    def run(way, more, z="fill: 0, count: 1", backend="cpu", launch="lanes: 32"):
        args = "x: {type: f32, iota: 1, count: 32}, y: {type: f32, count: 32}, "
        args += f"z: {{type: f32, {z}}}, way: {{type: i32, value: {WAYS.index(way)}}}"
        case = folder / "case.yaml"
        case.write_text(f"cuda: {{file: k.cu, entry: k, workgroup: 32}}\n{launch}\nargs: {{{args}}}\n{more}")
        try:
            lanediff.assert_conforms(lanediff.load_case(case), backend)
        except lanediff.Divergence as error:
            return f"{error.result.status}: {error.result.failure.message}"
        except (lanediff.InputError, lanediff.InvalidProgram) as error:
            return f"invalid: {error.message} Fix: {error.fix}"
        return "pass"

    return run


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_ruined_input_is_never_green_unless_the_case_gives_it_up(outcome, backend):
    assert outcome("right", MODEL, backend=backend) == "pass"
    assert re.match(r"invalid: .*changed `x`.*compare: \{x: none\}", outcome("ruins x", MODEL, backend=backend))
    assert outcome("ruins x", MODEL + "compare: {x: none}", backend=backend) == "pass"


def test_a_rule_with_nothing_to_compare_to_judges_nothing(outcome):
    assert "changed `x`" in outcome("ruins x", MODEL + "compare: {x: exact}")


def test_a_function_may_judge_other_buffers_too(outcome):
    assert outcome("ruins x", "compare: {y: host.py:x_cleared}") == "pass"
    assert "changed `x`" in outcome("ruins x", "compare: {y: host.py:equal}")


def test_an_upload_is_not_the_kernels_doing(outcome):
    assert outcome("right", MODEL, launch="steps: [{upload: {x: {fill: 5}}}, {launch: k, lanes: 32}]") == "pass"


@pytest.mark.parametrize("way", ["zeros", "idle", "nans"])
def test_skipping_the_work_diverges(outcome, way):
    assert outcome(way, MODEL + "compare: {y: {atol: 1e-2, rtol: 1e-2}}").startswith("diverged")


@pytest.mark.parametrize("more", ["", "expect: {}", *(f"model: host.py:{x}" for x in ("empty", "silent", "misnamed"))])
def test_a_case_with_no_answer_is_refused(outcome, more):
    assert outcome("wrong", more).startswith("invalid")


def test_an_answer_for_the_input_alone_is_not_enough(outcome):
    assert "changed `y`" in outcome("wrong", "model: host.py:only_x")


def test_none_cannot_hide_an_answer(outcome):
    assert "would ignore the answers" in outcome("wrong", MODEL + "compare: {y: none}")


@pytest.mark.parametrize("more", ["compare: none", "compare: {y: host.py:small}"])
def test_an_output_that_is_never_written_is_not_green(outcome, more):
    assert re.match(r"(invalid|diverged): .*(never wrote to it|never written)", outcome("idle", more))


def test_a_forgotten_second_output_is_named(outcome):
    assert "`z` has only a `count`" in outcome("right", MODEL, z="count: 4")


@pytest.mark.parametrize("function", ["error_size", "complaints", "pair", "lazy", "wrong_places"])
def test_a_function_that_gives_no_verdict_is_refused(outcome, function):
    assert re.match("invalid: .*which is no verdict", outcome("wrong", f"compare: {{y: host.py:{function}}}"))


def test_a_function_that_cannot_fail_is_refused(outcome):
    assert "accepts any values" in outcome("wrong", "compare: {y: host.py:no_assert}")


def test_a_function_cannot_hold_a_kernel_to_itself(outcome):
    rule = "compare: {y: host.py:close}\n"
    assert "the kernel's own result as `expected`" in outcome("wrong", rule)
    assert outcome("wrong", rule + "model: host.py:nearly").startswith("diverged")
    assert outcome("right", rule + "model: host.py:nearly") == "pass"


def test_a_function_may_ignore_poison_or_demand_it_but_not_take_it_for_results(outcome):
    assert re.match(
        r"diverged: 16 words of `y` were never written", outcome("half done", "compare: {y: host.py:small}")
    )
    for function in ("first_half", "rest_untouched"):
        assert outcome("half done", f"compare: {{y: host.py:{function}}}") == "pass"


@pytest.mark.parametrize("rule", ["atol: 64", "rtol: 1e5", "rtol: 1", "ulp: 2000000000", "unordered: 1, atol: 99"])
@pytest.mark.parametrize("way", ["right", "zeros"])
def test_a_tolerance_that_zeros_would_meet_is_refused(outcome, rule, way):
    assert re.match("invalid: .*all zeros would pass", outcome(way, f"{MODEL}compare: {{y: {{{rule}}}}}"))


def test_a_tolerance_around_true_zeros_is_kept(outcome):
    assert outcome("zeros", "expect: {x: {fill: 0}, y: {fill: 0}}\ncompare: {y: {atol: 1}}") == "pass"


def test_poison_that_lies_within_the_tolerance_is_replaced(outcome):
    near_poison = "expect: {y: {start: 16, value: [-6.26e18]}}\ncompare: {y: {rtol: 1e-2}}"
    assert outcome("half done", near_poison).startswith("diverged")


def test_python_refuses_a_loose_tolerance_unless_hypothesis_drew_the_answers():
    with pytest.raises(lanediff.InvalidProgram, match="all zeros would pass"):
        lanediff.assert_equal(np.zeros(2), [1e-4, -np.inf], atol=1e-2)

    @settings(max_examples=3)
    @given(st.floats(1e-9, 1e-8))
    def tiny(answer):
        lanediff.assert_equal(np.array([answer]), [answer], atol=1e-6)
        with pytest.raises(lanediff.InputError, match="all zeros would pass"):
            lanediff.assert_equal(np.array([answer]), [answer], rtol=1e5)

    tiny()
