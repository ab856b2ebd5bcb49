import pytest

import lanediff
from lanediff.cli.fuzz import reduce


@pytest.fixture
def reduced(write, tmp_path):
    """Reduces a case, checks that the saved one still shows the fault and nothing else, and gives its path."""

    def run(text, fault="remainder-unsigned", seconds=60):
        before = set(tmp_path.glob("findings/*.yaml"))
        reduce([str(write(text))], "cpu", seconds, tmp_path / "findings", fault=fault)
        [path] = set(tmp_path.glob("findings/*.yaml")) - before
        lanediff.assert_conforms(lanediff.load_case(path), "cpu")
        with pytest.raises(lanediff.Divergence):
            lanediff.assert_conforms(lanediff.load_case(path), "cpu", fault=fault)
        return path

    return run


TOLERANT = """
    program: |
      @kernel(workgroup=32)
      def main(xs: In[i32], out: Out[f32], rests: Out[i32]):
          x = xs[global_id.x] * 3
          rests[global_id.x] = (x % 7) + 1
          out[global_id.x] = sin(f32(x & 3)) + 1.0
    lanes: 32
    args: {xs: {random: 1, count: 32}, out: {count: 32}, rests: {count: 32}}
    compare: {out: {rtol: 1e-5, atol: 1e-5}}
"""


def test_a_tolerance_goes_with_its_buffer(reduced):
    assert "rtol" in reduced(TOLERANT, seconds=0).read_text()
    text = reduced(TOLERANT.replace("% 7", "% 5")).read_text()
    assert "f32" not in text and "rtol" not in text


def test_two_cases_of_one_id_are_both_kept(reduced):
    first, second = (reduced(TOLERANT.replace("random: 1", f"random: {seed}"), seconds=0) for seed in (1, 2))
    assert first.read_text() != second.read_text()


def test_odd_names_bools_grids_and_large_buffers_are_saved_as_they_were(reduced):
    text = """
        program: |
          @kernel(workgroup=(4, 2, 2))
          def größe(null: In[i32], 出: Out[i32], on: bool, no: In[bool]):
              i = global_id.x + 4 * global_id.y + 16 * global_id.z
              if on and no[i]:
                  出[i] = null[4000 + i] % 7
        groups: [1, 2, 1]
        args: {"null": {random: 1, count: 5000}, 出: {count: 32}, "on": true, "no": {random: 2, count: 32}}
    """
    assert ".null.npy" in reduced(text, seconds=0).read_text(encoding="utf-8")


def test_there_is_no_reproducer_that_would_check_no_word(reduced):
    text = """
        program: |
          @kernel(workgroup=2)
          def main(out: Out[u32]):
              if global_id.x < len(out):
                  out[global_id.x] = 5
        lanes: 2
        args: {out: {count: 1}}
    """
    assert not reduced(text, "guarded-store-overruns", seconds=0).with_suffix("").exists()
    assert (reduced(TOLERANT, seconds=0).with_suffix("") / "run.sh").exists()
