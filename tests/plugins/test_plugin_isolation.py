import json
import shutil
from pathlib import Path

import pytest

CASES = """
    matrix:
      kernel: {}
    program: |
      @kernel(workgroup=4)
      def {{{{ kernel }}}}(out: Out[u32]):
          out[global_id.x] = global_id.x
    lanes: 4
    args:
      out: {{count: 4}}
"""


@pytest.fixture
def run(cli, tmp_path):
    shutil.copy(Path(__file__).with_name("mock_backends.py"), tmp_path)

    def results(file, factory, *options):
        done = cli("run", file, "--backend", f"mock_backends:{factory}", "--json", "run.json", "--jobs", 1, *options)
        saved = json.loads((tmp_path / "run.json").read_text())
        return done, {x["id"].partition("=")[2].rstrip("]"): x for x in saved["results"]}

    return results


def test_a_factory_in_the_working_folder_runs_and_is_described(run, write):
    done, results = run(write(CASES.format(["good"])), "Mock")
    assert done.returncode == 0
    assert (results["good"]["status"], results["good"]["words_compared"]) == ("pass", 4)
    assert "mock_backends:Mock  mockc 1.5, mock_90" in done.stdout


@pytest.mark.parametrize(
    ("backend", "said"),
    [
        ("mock_backends:broken", "OSError: the licence server is down"),
        ("mock_backends:Absent", "has no attribute 'Absent'"),
        ("opencel", "did you mean `opencl`?"),
    ],
)
def test_a_backend_that_cannot_start_is_an_error(run, cli, write, backend, said):
    done = cli("run", write(CASES.format(["good"])), "--backend", backend)
    assert done.returncode == 2
    assert said in done.stdout


@pytest.mark.full
@pytest.mark.provokes("timeout")
def test_a_misbehaving_backend_loses_only_that_case(run, write):
    expected = {
        "first": ("pass", ""),
        "compile_raises": ("crashed", "failed to compile the kernel: ValueError: no such register"),
        "compile_declines": ("unsupported", "the mock has no such loops"),
        "launch_raises": ("crashed", "failed to launch the kernel: ValueError: no such register"),
        "middle": ("pass", ""),
        "launch_crashes": ("crashed", "killed by SIGKILL while running"),
        "launch_hangs": ("timeout", "did not finish"),
        "wrong": ("diverged", "4 of 4 words of `out` differ"),
        "overruns": ("diverged", "out[4] landed in the guard words"),
        "last": ("pass", ""),
    }
    done, results = run(write(CASES.format(list(expected))), "Mock", "--timeout", 0.2)
    assert done.returncode == 1
    assert {name: x["status"] for name, x in results.items()} == {name: x[0] for name, x in expected.items()}
    for name, (_, said) in expected.items():
        assert not said or said in results[name]["failure"]["message"]
    assert results["wrong"]["failure"]["code"] == "mock code of wrong"
    assert results["wrong"]["failure"]["blame"]["tool"] == "mockc 1.5"


def test_what_support_leaves_out_is_unsupported_and_never_compiled(run, write, tmp_path):
    path = write("""
        matrix:
          use:
            - {name: inside, size: 4, line: "x = 7 / (global_id.x + 1)"}
            - {name: type, size: 4, line: "x = f32(1.0)"}
            - {name: operation, size: 4, line: "x = global_id.x * 3"}
            - {name: edge, size: 4, line: "x = 7 / global_id.x"}
            - {name: atomic, size: 4, line: "atomic_add(cell, 0, 0)"}
            - {name: workgroup, size: 16, line: "pass"}
            - {name: memory, size: 4, line: "tile = shared(u32, 5)"}
        program: |
          @kernel(workgroup={{ use.size }})
          def with_{{ use.name }}(out: Out[u32], cell: InOut[i32]):
              {{ use.line }}
              out[global_id.x] = global_id.x
        lanes: "{{ use.size }}"
        args:
          out: {count: "{{ use.size }}"}
          cell: [0]
    """)
    done, results = run(path, "Narrow")
    assert done.returncode == 0
    assert results.pop("inside")["status"] == "pass"
    edge = results.pop("edge")  # only the lane that divides by zero is excused
    assert (edge["status"], edge["words_compared"], edge["words_skipped"]) == ("pass", 4, 1)
    assert {x["status"] for x in results.values()} == {"unsupported"}
    assert {name: x["failure"]["message"].partition("support ")[2] for name, x in results.items()} == {
        "type": "the type f32",
        "operation": "the operation `mul`",
        "atomic": "atomics on i32",
        "workgroup": "workgroups of over 8 lanes",
        "memory": "over 16 bytes of shared memory",
    }
    assert (tmp_path / "compiled.log").read_text().split()[1:] == ["with_inside", "with_edge"]


def test_a_backend_with_only_launch_cannot_be_held_to_a_budget(run, write):
    _, results = run(write(CASES.format(["good", "wrong"]) + '    budget: {sync_points: "<= 2"}\n'), "Mock")
    assert {name: x["status"] for name, x in results.items()} == {"good": "unsupported", "wrong": "diverged"}
    assert "does not count `sync_points`" in results["good"]["failure"]["message"]
    assert "sync_points" not in results["good"]["telemetry"]
