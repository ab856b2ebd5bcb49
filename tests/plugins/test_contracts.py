"""A contract speaks of the PTX that the backend under test makes."""

import pytest

import lanediff

# lanediff's emitter writes this product as it stands, and any C++ compiler drops it.
DEAD_PRODUCT = """
    program: |
      @kernel(workgroup=4)
      def main(xs: In[f32], out: Out[f32]):
          unused = xs[0] * xs[1]
          out[global_id.x] = xs[0]
    lanes: 4
    args:
      xs: [2, 3]
      out: {count: 4}
    contract: """


@pytest.mark.toolchain
@pytest.mark.parametrize(
    ("contract", "emitted", "compiled"),
    [
        ("{target: sm_80, contains: [mul.f32]}", "pass", "diverged"),
        ("{target: sm_90, lacks: [mul.f32]}", "diverged", "pass"),
        ("{target: sm_90, entry: main}", "pass", "unsupported"),
        ("{target: sm_0, refused: true}", "pass", "unsupported"),
    ],
)
def test_it_is_held_against_each_front_ends_own_ptx(write, contract, emitted, compiled):
    path = write(DEAD_PRODUCT + contract)
    statuses = [lanediff.run(path, backend=backend).results[0].status for backend in ("cpu", "nvrtc-cpu")]
    assert statuses == [emitted, compiled]
