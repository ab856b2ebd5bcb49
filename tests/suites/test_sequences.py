import pytest
from broken_variants import BACKENDS

import lanediff
from lanediff.backends.host import HostDevice
from lanediff.generators.casefile.case import COUNTERS

SEQUENCES = [
    "closure/base/chain-5",
    "closure/shapes/three-solves",
    "queue/hubs/slots[load=one-over]",
    "egraph/matches/split[cut=39,room=100]",
    "identities/nested/written[tree=logic]",
]
# The fault `remainder-unsigned` changes `wrap` alone, and only once `count` is negative.
COUNTDOWN = """
program: |
  @kernel(workgroup=32)
  def decrement(count: InOut[i32]):
      count[global_id.x] -= 1

  @kernel(workgroup=32)
  def wrap(count: In[i32], total: InOut[i32]):
      total[global_id.x] += count[global_id.x] % 7
args:
  count: {fill: START, count: 32}
  total: {fill: 0, count: 32}
steps:
  - repeat: 30
    steps:
      - {launch: decrement, lanes: 32}
      - {launch: wrap, lanes: 32}
  - read: {total: {start: 4, count: 3}}
"""


def counters(result):
    return {name: result.telemetry[name] for name in COUNTERS if name != "words_compared"}


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_diverging_sequence_names_its_first_wrong_step(backend):
    case = "egraph/matches/split[cut=39,room=800]"
    for result in lanediff.run(case, backend=backend, fault="atomic-returns-new").results:
        assert result.status == "diverged"
        assert "the first step to go wrong is step 1, which launches `main`" in result.failure.message


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("start", [0, 20, 29])
def test_the_first_wrong_step_is_found_early_or_late(write, backend, start):
    path = write(COUNTDOWN.replace("START", str(start)))
    for result in lanediff.run(path, backend=backend, fault="remainder-unsigned").results:
        assert result.status == "diverged"
        assert f"is step 1, pass {start + 1}, step 2, which launches `wrap`" in result.failure.message


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_ranged_read_moves_only_its_range(write, backend):
    for result in lanediff.run(write(COUNTDOWN.replace("START", "0")), backend=backend).results:
        assert result.status == "pass"
        assert {name: n for name, n in counters(result).items() if n} == {
            "readback_bytes": 12,
            "sync_points": 1,
            "kernel_launches": 60,
        }


def test_a_leak_fails_a_case_whose_values_are_right(monkeypatch, examples):
    begin = HostDevice.begin

    def leaky_begin(device, *args):
        begin(device, *args)
        device.telemetry["live_allocations"] += 1

    monkeypatch.setattr(HostDevice, "begin", leaky_begin)
    run = lanediff.run(examples / "tickets.yaml", backend="cpu")  # it has no host function, so it runs in this process
    [result] = run.results
    assert (run.exit_code, result.status, result.failure.diffs) == (1, "diverged", [])
    assert result.failure.message == "1 allocation(s) were not freed"


@pytest.mark.full
@pytest.mark.parametrize(
    "backend",
    [pytest.param("nvrtc-cpu", marks=pytest.mark.toolchain), pytest.param("cuda", marks=pytest.mark.gpu)],
)
@pytest.mark.parametrize("case", SEQUENCES)
def test_telemetry_equals_that_on_cpu(case, backend):
    [on_cpu] = lanediff.run(case, backend="cpu").results
    results = lanediff.run(case, backend=backend).results
    assert len(results) == (4 if backend == "cuda" else 1)
    assert on_cpu.telemetry["kernel_launches"] > 1
    for result in results:
        assert (result.status, counters(result)) == ("pass", counters(on_cpu)), result.backend
