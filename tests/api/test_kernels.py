import numpy as np
import pytest
from hypothesis import given, settings

import lanediff
from lanediff import Out, strategies
from lanediff.backends.cpu import CpuEngine

SCALE = """
@kernel(workgroup=32)
def scale(xs: In[f32], out: Out[f32], by: f32):
    if global_id.x < len(xs):
        out[global_id.x] = xs[global_id.x] * by
"""


@pytest.mark.parametrize("backend", ["reference", "cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_kernel_can_be_fuzzed_against_numpy(backend):
    scale = lanediff.kernel(SCALE, backend)

    @settings(max_examples=20)
    @given(strategies.buffers("f32"), strategies.values("f32"))
    def check(xs, by):
        with np.errstate(all="ignore"):
            lanediff.assert_equal(scale.run(len(xs), xs=xs, out=Out(np.float32, len(xs)), by=by)["out"], xs * by)

    check()


def test_it_compiles_once(monkeypatch):
    calls, compile_kernels = [], CpuEngine.compile
    monkeypatch.setattr(CpuEngine, "compile", lambda *args: calls.append(1) or compile_kernels(*args))
    scale = lanediff.kernel(SCALE.replace("* by", "* by * 2.0"), "cpu")
    results = [scale.run(count, xs=[1.0] * count, out=Out(np.float32, count), by=2)["out"][-1] for count in (1, 40, 99)]
    assert (results, calls) == ([4, 4, 4], [1])


def test_check_holds_a_launch_to_its_answers():
    scale, args = lanediff.kernel(SCALE, "cpu"), {"xs": [1, 2], "out": Out(np.float32, 2), "by": 0.1}
    scale.check(2, {"out": [0.1001, 0.2]}, {"out": {"atol": 0.01}}, **args)
    with pytest.raises(lanediff.InvalidProgram, match=r"out\[0\]"):
        scale.check(2, {"out": [0.1001, 0.2]}, **args)


def test_assert_equal_shows_the_first_wrong_words():
    with pytest.raises(
        lanediff.Divergence, match=r"1 of 2 words differ(.|\n)*actual\[1\] +0x00000000 +0.0 +0x80000000 +-0.0"
    ):
        lanediff.assert_equal(np.array([np.nan, -0.0], np.float32), [np.nan, 0.0])


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"xs": [1], "by": 1}, "takes xs, out, by"),
        ({"xs": [1], "out": [0], "by": 1}, "pass `Out"),
        ({"xs": [1], "out": Out(np.float32, -1), "by": 1}, "pass `Out"),
        ({"xs": ["a"], "out": Out(np.float32, 1), "by": 1}, "not numbers"),
        ({"xs": [1], "out": Out(np.float32, 1), "by": [1, 2]}, "is a scalar"),
    ],
)
def test_wrong_arguments_are_refused(args, message):
    with pytest.raises(lanediff.InputError, match=message):
        lanediff.kernel(SCALE, "cpu").run(1, **args)


@pytest.mark.parametrize("grid", [(), (1, 1, 1, 2), 1.5, 0, (1, 70_000)])
def test_a_grid_that_cannot_be_launched_is_refused(grid):
    with pytest.raises(lanediff.InputError, match=r"not a grid|a launch has"):
        lanediff.kernel(SCALE, "cpu").run(grid, xs=[1], out=Out(np.float32, 1), by=1)


def test_run_gives_the_record_of_a_run(examples):
    record = lanediff.run(examples / "bucketed.yaml", backend="cpu", jobs=1)
    assert (record.exit_code, [result.words_compared for result in record.results]) == (0, [8] * 4)
