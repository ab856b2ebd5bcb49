"""These need wgpu and a Vulkan driver, such as Debian's mesa-vulkan-drivers."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

from lanediff import Memory, Op, Type, steps
from lanediff.backends.webgpu.capabilities import FEATURES, WARP_OPERATIONS, support_of
from lanediff.generators.casefile.selection import select
from lanediff.reference.language.parser import parse_kernel
from lanediff.session.expectations import load_expectations
from lanediff.session.suites import suites_folder

needs_wgpu = pytest.mark.skipif(not find_spec("wgpu"), reason="the `webgpu` extra is not installed")
LIMITS = {"max-compute-invocations-per-workgroup": 256, "max-compute-workgroup-storage-size": 16384}

SAMPLED = """
    closure/base queue/base identities/base egraph/base atomics/order/cas_loop atomics/order/shared_old_values
    control/helpers/return_from_loops control/identifiers barriers/flow memory/guards/empty_buffer
    ops/boundaries[op=mulhi,type=i64,source=memory] ops/boundaries[op=lt,type=f32,source=scalar_a]
    ops/boundaries[op=add,type=f32,source=memory] ops/boundaries[op=div,type=i32,source=memory]
""".split()  # noqa: SIM905

ADDS_ONE = """
    program: |
      @kernel(workgroup=4)
      def main(xs: In[f32], scale: u64, on: bool, out: Out[f32], rests: Out[i32]):
          i = global_id.x
          if i < len(out):
              out[i] = xs[i] + 0.1
              rests[i] = (i32(on) - i32(scale)) % 3
    lanes: 4
    args:
      xs: [0.7, inf, 3]
      scale: 6
      on: true
      out: {count: 3}
      rests: {count: 3}
"""

# What NVIDIA's driver makes of two of naga's bugs, in WGSL that any driver runs alike.
AS_ON_NVIDIA = """
    from lanediff import Op, Type
    from lanediff.backends.webgpu.backend import WebGPU
    from lanediff.backends.webgpu.dialect import WgslDialect
    from lanediff.backends.webgpu.rows import ROWS, SIGNED, UNSIGNED

    UNSIGNED_REMAINDER = "select({T}({U}(a) % {U}(b)), {T}(0), a == {lowest} && b == -1)"

    class Dialect(WgslDialect):
        rows = ROWS | {Op.REM: {UNSIGNED: "a % b", SIGNED: UNSIGNED_REMAINDER}}

        def load(self, array, index):
            value = super().load(array, index)
            return f"({value} && at({index}) == 0u)" if array.is_shared and array.type is Type.BOOL else value

    def backend():
        made = WebGPU()
        made.dialect = Dialect()
        return made
"""


@pytest.mark.full
@needs_wgpu
def test_a_sample_of_the_suites_passes_with_its_own_counts(results_on):
    ids = [select([prefix], suites_folder())[0].id for prefix in SAMPLED]
    done, results = results_on("webgpu", *ids)
    assert {x["status"] for x in results.values()} == {"pass"}, done.stdout
    counts = results[ids[0]]["telemetry"]
    assert (counts["kernel_launches"], counts["sync_points"], counts["readback_bytes"]) == (33, 1, 8)


@needs_wgpu
@pytest.mark.full
def test_the_algorithms_pass_wherever_they_are_supported(results_on):
    done, results = results_on("webgpu", "closure", "queue", "egraph", "identities")
    assert done.returncode == 0, done.stdout
    assert [name for name, x in results.items() if x["status"] != "pass"] == ["egraph/contract"]


@pytest.mark.full
@needs_wgpu
def test_an_open_lane_is_skipped_and_a_stray_store_is_seen(results_on, write):
    _, results = results_on("webgpu", write(ADDS_ONE))
    assert [(x["status"], x["words_compared"], x["words_skipped"]) for x in results.values()] == [("pass", 5, 1)]
    done, _ = results_on("webgpu", write(ADDS_ONE), "--fault", "guarded-store-overruns")
    assert "landed in the guard words" in done.stdout


@pytest.mark.full
@needs_wgpu
def test_a_first_step_that_is_all_open_hides_no_later_divergence(results_on, write):
    path = write("""
        program: |
          @kernel(workgroup=1)
          def first(xs: InOut[f32]):
              xs[0] = xs[0] * 2

          @kernel(workgroup=1)
          def second(ns: InOut[i32]):
              ns[0] = ns[0] % 3
        args: {xs: [inf], ns: [-5]}
        steps: [{launch: first, lanes: 1}, {launch: second, lanes: 1}]
    """)
    done, _ = results_on("webgpu", path, "--fault", "remainder-unsigned")
    assert (done.returncode, "the first step to go wrong is step 2" in done.stdout) == (1, True)


@needs_wgpu
@pytest.mark.full
def test_the_reproducer_needs_no_lanediff_and_passes_once_the_kernel_is_right(cli, write, tmp_path):
    done = cli("reduce", write(ADDS_ONE), "--backend", "webgpu", "--fault", "remainder-unsigned", "--time", 0)
    [script] = tmp_path.glob("findings/*/run.sh")
    assert not any("import lanediff" in x.read_text() for x in script.parent.iterdir()), done.stdout

    def rerun(**settings):
        environment = os.environ | {"PYTHON": sys.executable} | settings
        return subprocess.run(["sh", script], env=environment, capture_output=True, text=True)

    wrong = rerun()
    assert (wrong.returncode, "WRONG: rests[" in wrong.stdout) == (1, True), wrong.stderr
    [case] = tmp_path.glob("findings/*.yaml")
    (script.parent / "kernel.wgsl").write_text(cli("show", case, "--backend", "webgpu").stdout)
    assert rerun().returncode == 0
    assert "no adapter is called 'absent'" in rerun(ADAPTER="absent").stderr


@needs_wgpu
@pytest.mark.full
def test_random_programs_raise_no_false_alarm(cli, tmp_path):
    options = ["--programs", 32, "--seed", 3, "--exclude", "i64,u64", "--jobs", 1, "--json", "fuzz.json"]
    done = cli("fuzz", "--backend", "webgpu", *options)
    record = json.loads((tmp_path / "fuzz.json").read_text())
    assert (done.returncode, record["findings"]) == (0, []), done.stdout
    assert record["programs"] >= 30


@needs_wgpu
@pytest.mark.full
def test_nagas_known_failures_on_an_h200_have_the_causes_that_are_recorded(results_on, write):
    """So a change to one of these cases cannot outdate its digest unseen, for want of that GPU."""
    known = load_expectations([], strict=False)
    known = [x for x in known if x.reason.startswith("naga") and "NVIDIA H200" in x.scope.get("device", ())]
    write(AS_ON_NVIDIA, "as_on_nvidia.py")
    _, results = results_on("as_on_nvidia:backend", *(entry.id for entry in known))
    assert len(known) == 22
    assert {results[entry.id]["status"] for entry in known} == {"diverged"}
    pinned = [entry for entry in known if entry.digests]
    assert len(pinned) == 20  # in the others, warps race for the overlapping elements
    assert [entry.id for entry in pinned if results[entry.id]["failure"]["digest"] not in entry.digests] == []


@needs_wgpu
def test_an_adapter_that_is_not_there_is_refused_with_those_that_are(cli):
    done = cli("run", "closure/base", "--backend", "webgpu", "--device", 99)
    assert done.returncode == 2
    assert "no WebGPU adapter 99" in done.stdout
    assert "`--device` 0 for " in done.stdout


@pytest.mark.sampled
@needs_wgpu
@pytest.mark.parametrize("kind", [Type.I32, Type.U64, Type.F32])
def test_the_warp_rows_at_the_width_of_this_adapters_subgroups(kind):
    """The language's warps have 32 lanes and lavapipe's subgroups fewer, so no case could run these there."""
    from lanediff.backends.webgpu.backend import WebGPU
    from lanediff.backends.webgpu.dialect import WgslDialect

    backend = WebGPU()
    width = backend.subgroup_size((16, 4, 1))
    assert 0 < width <= 32
    backend.dialect = WgslDialect(width)
    lanes = np.arange(64)
    xs = (lanes * 7 % 11).astype(kind.dtype) * kind.dtype.type(2**33 + 1 if kind.bits == 64 else 1)
    warps = xs.reshape(-1, width)
    place = lanes % width

    def moved(source):
        return xs[np.where((source >= 0) & (source < width), lanes - place + source, lanes)]

    wanted = {
        "shuffle(x, i % 40)": moved(lanes % 40),
        "shuffle_up(x, 3)": moved(place - 3),
        "shuffle_down(x, 3)": moved(place + 3),
        "shuffle_down(x, 0xffffffff)": xs,
        "shuffle_xor(x, 2)": moved(place ^ 2),
        "shuffle_xor(x > 3, 1)": moved(place ^ 1) > 3,
        "ballot(x > 3) & 0xff": ((warps > 3) << np.arange(width)).sum(1).repeat(width) & 0xFF,
        "any(x == 0)": (warps == 0).any(1).repeat(width),
        "all(x != 0)": (warps != 0).all(1).repeat(width),
    }
    if kind.bits == 32:
        wanted |= {f"warp_{name}(x)": getattr(warps, name)(1).repeat(width) for name in ("sum", "min", "max")}
    stores = "".join(f"    out[{64 * at} + i] = {kind}({form})\n" for at, form in enumerate(wanted))
    head = f"@kernel(workgroup=(16, 4, 1))\ndef main(xs: In[{kind}], out: Out[{kind}]):\n"
    [compiled] = backend.compile([parse_kernel(f"{head}    i = local_id.y * 16 + local_id.x\n    x = xs[i]\n{stores}")])
    memories = [Memory(x.view(np.uint8), 0, kind, len(x)) for x in (xs, np.zeros(64 * len(wanted), kind.dtype))]
    backend.run(memories, [steps.Launch(compiled, (1, 1, 1), memories)])
    got = dict(zip(wanted, memories[1].elements.reshape(-1, 64).tolist(), strict=True))
    assert got == {form: values.astype(kind.dtype).tolist() for form, values in wanted.items()}


def test_support_follows_what_the_adapter_has():
    full = support_of(FEATURES, LIMITS, has_warps=True)
    plain = support_of([], LIMITS, has_warps=False)
    assert full.types - plain.types == full.atomic_types - plain.atomic_types == {Type.U64, Type.I64}
    assert full.operations - plain.operations == WARP_OPERATIONS
    assert full.has(Op.WARP_SUM, Type.U32)
    assert full.lacking_operation(Op.WARP_SUM, Type.U64) == "`warp_sum` on u64"
    assert (plain.max_workgroup, plain.max_shared_bytes) == (256, 16384)
