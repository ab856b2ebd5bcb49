"""These need pyopencl and an OpenCL driver, such as Debian's pocl-opencl-icd."""

import ast
import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

import lanediff
from lanediff import SIGNATURES, Edge, Op, Type
from lanediff.backends import opencl
from lanediff.backends.opencl.capabilities import build_flags, support_of
from lanediff.generators.casefile.selection import select
from lanediff.session.suites import suites_folder

needs_opencl = pytest.mark.skipif(not find_spec("pyopencl"), reason="the `opencl` extra is not installed")

# One case from each. Operations are left to EVERY_OPERATION, which needs far fewer kernels.
SAMPLED = """
    atomics/floats/exact_sums atomics/order/cas_loop atomics/order/mixed atomics/order/shared_old_values
    atomics/order/load atomics/reduce closure/base control/helpers/return_from_loops control/helpers/no_result
    control/helpers/scopes control/identifiers control/loops/nested control/ranges/near_limits
    control/ranges/long_steps control/short_circuit/order control/short_circuit/effects egraph/base
    ops/dense/approximate ops/shifts/count_types queue/base barriers/algorithms/bitonic_sort barriers/flow
    barriers/shared/several_arrays launch/arguments/alignment launch/ids memory/guards/empty_buffer
    memory/updates/aliased
""".split()  # noqa: SIM905

EVERY_OPERATION = """
    matrix:
      type: "{{ types | reject('in', ['f16', 'bf16']) }}"
    let:
      chosen: "{{ operations | selectattr('family', '==', 'exact') | list }}"
      operands: {T: [a], TT: [a, b], TN: [a, b], TTT: [a, b, b], BTT: [a == b, a, b]}
    program: |
      @kernel(workgroup=64)
      def main(xs: In[{{ type }}], ys: In[{{ type }}], out: InOut[{{ type }}], cast: InOut[u64], wide: InOut[f64]):
          i = global_id.x
          a = xs[i]
          b = ys[i]
      {% for op in chosen if type in op.types %}
          out[{{ loop.index0 }} * 1024 + i] = {{ type }}({{ spell(op.name, *operands[op.operands]) }})
      {% endfor %}
      {% for target in types if target not in ['f16', 'bf16'] %}
          {{ 'wide' if target[0] == 'f' else 'cast' }}[{{ loop.index0 }} * 1024 + i] = {{
          'f64' if target[0] == 'f' else 'u64' }}({{ target }}(a))
      {% endfor %}
    lanes: 1024
    args:
      xs: {boundary: 0, of: 2}
      ys: {boundary: 1, of: 2}
      out: {fill: 0, count: "{{ 1024 * chosen | length }}"}
      cast: {fill: 0, count: "{{ 1024 * types | length }}"}
      wide: {fill: 0, count: "{{ 1024 * types | length }}"}
"""

GUARDED = """
    program: |
      @kernel(workgroup=4)
      def main(xs: In[f32], out: Out[f32]):
          if global_id.x < len(out):
              out[global_id.x] = xs[0] * xs[0] + xs[1]
    lanes: 4
    args:
      xs: [0x3f800001, 0xbf800002]    # the result is 0, unless the product and the sum are fused
      out: {count: 3}
"""

# A helper is written inside a loop of one trip, which must not upset how a driver splits a kernel at its barriers.
BARRIERS_IN_HELPERS = """
    program: |
      def mirrored(s, x):
          s[local_id.x] = x
          barrier()
          y = s[63 - local_id.x]
          barrier()
          return y

      def rounds(s, x):
          for j in range(0, 7, 2):
              for k in range(3):
                  x = mirrored(s, x) * 3 + local_id.x
                  if j + k == group_id.x * 3:
                      return x
          return 1

      @kernel(workgroup=64)
      def main(out: Out[u32]):
          s = shared(u32, 64)
          out[global_id.x] = rounds(s, global_id.x)
    lanes: 256
    args:
      out: {count: 256}
"""


@pytest.fixture
def run(cli, tmp_path):
    def results(*args):
        done = cli("run", *args, "--backend", "opencl", "--json", "run.json")
        assert (tmp_path / "run.json").exists(), done.stdout
        return done, json.loads((tmp_path / "run.json").read_text())["results"]

    return results


@pytest.mark.full
@needs_opencl
def test_a_sample_of_the_suites_and_every_exact_operation_pass(run, write):
    ids = [refs[len(refs) // 2].id for refs in (select([prefix], suites_folder()) for prefix in SAMPLED)]
    done, results = run(write(EVERY_OPERATION), write(GUARDED, "guarded.yaml"), *ids)
    assert [x["status"] for x in results] == ["pass"] * (len(lanediff.Support().types) + 1 + len(SAMPLED)), done.stdout


@needs_opencl
def test_a_helper_can_return_from_loops_that_hold_barriers(run, write):
    done, [result] = run(write(BARRIERS_IN_HELPERS))
    assert result["status"] == "pass", done.stdout


@needs_opencl
def test_a_stray_store_comes_back_in_the_guard_bytes(run, write):
    _, [result] = run(write(GUARDED), "--fault", "guarded-store-overruns")
    assert "out[3] landed in the guard words" in result["failure"]["message"]


@needs_opencl
@pytest.mark.full
def test_a_finding_has_a_reproducer(cli, write, tmp_path):
    cli("reduce", write(GUARDED), "--backend", "opencl", "--fault", "guarded-store-overruns", "--time", 0)
    [program] = tmp_path.glob("findings/*/main.py")
    done = subprocess.run([sys.executable, program], capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (1, "WRONG: a store landed outside out"), done.stderr


def device(**changes):
    facts = {
        "extensions": "cl_khr_fp64 cl_khr_int64_base_atomics cl_khr_int64_extended_atomics",
        "single_fp_config": 0xBF,
        "max_work_group_size": 4096,
        "local_mem_size": 1 << 20,
    }
    return SimpleNamespace(**facts | changes)


def test_a_full_device_lacks_only_warp_operations():
    warp = frozenset(op for op, signature in SIGNATURES.items() if signature.family == "warp")
    assert support_of(device()) == lanediff.Support(operations=frozenset(Op) - warp)


def test_support_follows_what_the_device_promises():
    modest = device(
        extensions="cl_khr_int64_base_atomics", single_fp_config=0x06, max_work_group_size=256, local_mem_size=32768
    )
    full, support = support_of(device()), support_of(modest)
    assert full.types - support.types == {Type.F64}
    assert full.atomic_types - support.atomic_types == {Type.U64, Type.I64, Type.F64}
    assert full.operations - support.operations == {Op.DIV, Op.SQRT}
    assert full.edges - support.edges == {Edge.SUBNORMALS}
    assert (support.max_workgroup, support.max_shared_bytes) == (256, 32768)
    assert set(build_flags(device())) - set(build_flags(modest)) == {"-cl-fp32-correctly-rounded-divide-sqrt"}


def test_it_imports_only_the_public_names():
    trees = [ast.parse(path.read_text()) for path in Path(opencl.__file__).parent.glob("*.py")]
    imports = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert all(getattr(node, "level", 0) <= 1 for node in imports)
    names = {".".join(filter(None, (getattr(x, "module", ""), name.name))) for x in imports for name in x.names}
    used = {name for name in names if name.startswith("lanediff")}
    assert used
    assert used <= {f"lanediff.{name}" for name in lanediff.__all__}
