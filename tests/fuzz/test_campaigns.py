import json
import signal
import subprocess
import sys
import time

import pytest

import lanediff
from lanediff.generators.fuzz.choices import Seeded
from lanediff.generators.fuzz.language.generate import generate
from lanediff.generators.fuzz.language.vocabulary import Vocabulary

FAULTY = ("--backend", "cpu", "--fault")


def campaign(cli, tmp_path, *args):
    done = cli("fuzz", "--json", "campaign.json", *args)
    return done, json.loads((tmp_path / "campaign.json").read_text())


def assert_shows_only(fault, *paths):
    assert paths
    for case in map(lanediff.load_case, paths):
        lanediff.assert_conforms(case, "cpu")
        with pytest.raises(lanediff.Divergence):
            lanediff.assert_conforms(case, "cpu", fault=fault)


@pytest.mark.full
def test_a_correct_backend_gives_no_finding(cli, tmp_path):
    done, record = campaign(cli, tmp_path, "--backend", "cpu", "--seed", 1, "--programs", 128, "--jobs", 1)
    assert (done.returncode, record["programs"], record["discarded"], record["findings"]) == (0, 128, 0, [])
    assert record["generators"] == {"language": 32, "ptx": 96}


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (("--generator", "sass"), "no generator `sass`"),
        (("--generator", "ptx", "--fault", "return-dropped"), "only programs in the language"),
        (("--generator", "ptx", "--target", "sm_80"), "needs sm_90"),
        (("--release", "ptxas"), "uses `--release`"),
        (("--exclude", "lop4"), "lop3"),
    ],
)
def test_what_cannot_work_is_refused(cli, args, words):
    done = cli("fuzz", "--backend", "cpu", "--programs", 1, *args)
    assert done.returncode == 2 and words in done.stdout and "Fix:" in done.stdout


@pytest.mark.full
def test_a_second_campaign_only_recognises_what_the_first_reduced(cli, tmp_path):
    args = (*FAULTY, "remainder-unsigned", "--programs", 20, "--max-findings", 1, "--seed", 1, "--jobs", 1)
    _, first = campaign(cli, tmp_path, *args)
    done, second = campaign(cli, tmp_path, *args)
    [old], [new] = first["findings"], second["findings"]
    assert (done.returncode, old["reduced"], new["reduced"], new["known_from"]) == (1, True, False, old["result"]["id"])
    assert_shows_only("remainder-unsigned", tmp_path / new["case_file"])


@pytest.mark.full
@pytest.mark.parametrize(
    ("fault", "programs", "needed", "statements"),
    [
        ("remainder-unsigned", 20, ["%"], 2),
        ("shift-not-reduced", 4, ["<<", ">>"], 2),
        ("barrier-dropped", 6, ["barrier()"], 4),
    ],
)
def test_it_finds_and_shrinks_an_injected_fault(cli, tmp_path, fault, programs, needed, statements):
    args = ("--seed", 1, "--programs", programs, "--max-findings", 1, "--jobs", 1)
    done, record = campaign(cli, tmp_path, *FAULTY, fault, *args)
    [finding] = record["findings"]
    source = finding["result"]["failure"]["source"]
    assert done.returncode == 1
    assert finding["reduced"] and finding["statements"] <= statements < finding["original_statements"], source
    assert any(text in source for text in needed)
    assert_shows_only(fault, tmp_path / finding["case_file"])


@pytest.mark.full
def test_a_seed_gives_the_same_findings_at_any_number_of_jobs(cli, tmp_path):
    saved = []
    for jobs in (1, 2):
        args = ("--seed", 5, "--programs", 40, "--no-reduce", "--jobs", jobs, "--out", f"jobs{jobs}")
        campaign(cli, tmp_path, *FAULTY, "division-unsigned", *args)
        saved.append({path.name: path.read_text() for path in (tmp_path / f"jobs{jobs}").glob("*.yaml")})
    assert saved[0] and saved[0] == saved[1]


@pytest.mark.full
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_findings_outlive_an_interruption(cli, tmp_path, ending):
    args = ["fuzz", *FAULTY, "shift-not-reduced", "--seed", "1", "--time", "120", "--jobs", "1", "--json", "out.json"]
    with subprocess.Popen(
        [sys.executable, "-m", "lanediff", *args], cwd=tmp_path, stdout=subprocess.DEVNULL
    ) as process:
        while len(list(tmp_path.glob("findings/*.yaml"))) < 2 and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(ending)
    assert_shows_only("shift-not-reduced", *tmp_path.glob("findings/*.yaml"))
    if ending == signal.SIGINT:
        record = json.loads((tmp_path / "out.json").read_text())
        assert (process.returncode, record["complete"], bool(record["findings"])) == (1, False, True)


CRASHING = """
    import os, signal, time
    import lanediff
    from lanediff.backends.emit.ptx import emit_ptx
    from lanediff.reference.interpreter.oracle import predict
    from lanediff.reference.launch.plan import Buffer, single_launch

    class Backend:
        support = lanediff.Support(operations=frozenset(op for op in lanediff.Op if "atomic" not in op))

        def describe(self):
            return {"compiler": "fragile"}

        def code(self, kernel):
            return emit_ptx({"k": kernel})

        def compile(self, kernels):
            if any(getattr(node, "op", None) == "ctz" for kernel in kernels for node in kernel.nodes):
                ACCIDENT
            return kernels

        def launch(self, kernel, groups, args):
            given = dict(zip((param.name for param in kernel.params), args))
            memory = {name: arg for name, arg in given.items() if isinstance(arg, lanediff.Memory)}
            buffers = {name: Buffer(arg.type, arg.elements) for name, arg in memory.items()}
            for name, data in predict(single_launch(kernel, groups, given | buffers)).expected.buffers.items():
                memory[name].elements[:] = data
"""


@pytest.mark.full
@pytest.mark.parametrize(
    ("accident", "status"),
    [
        ("os.kill(os.getpid(), signal.SIGSEGV)", "crashed"),
        pytest.param("time.sleep(30)", "timeout", marks=[pytest.mark.provokes("timeout"), pytest.mark.full]),
    ],
)
def test_a_compiler_crash_or_hang_is_a_finding(cli, write, tmp_path, accident, status):
    def uses_ctz(seed):
        kernel = generate(Seeded(seed, 0), Vocabulary().without(["atomics"])).kernel
        return any(getattr(node, "op", None) == "ctz" for node in kernel.nodes)

    write(CRASHING.replace("ACCIDENT", accident), "fragile.py")
    args = ("--seed", next(filter(uses_ctz, range(200))), "--programs", 1, "--no-reduce", "--timeout", 0.3, "--jobs", 1)
    done, record = campaign(cli, tmp_path, "--backend", "fragile:Backend", *args)
    assert (done.returncode, [finding["result"]["status"] for finding in record["findings"]]) == (1, [status])


BLOATED = """
    program: |
      @kernel(workgroup=64)
      def main(xs: In[i32], out: Out[i32], sums: InOut[u32], n: u32):
          x = xs[global_id.x]
          y = x * 3 + 1
          for k in range(n):
              if y > 5:
                  y = y ^ (x % 7)
              else:
                  y += 2
          atomic_add(sums, global_id.x & 1, u32(x))
          out[global_id.x] = y
    lanes: 256
    args: {xs: {random: 1, count: 256}, out: {count: 256}, sums: [0, 0], n: 3}
"""


def test_reduce_reaches_the_one_faulty_operation_in_one_lane(cli, write, tmp_path):
    done = cli("reduce", write(BLOATED), *FAULTY, "remainder-unsigned")
    [saved] = tmp_path.glob("findings/*.yaml")
    assert done.returncode == 0 and "8 statements became 1" in done.stdout
    assert "lanes: 1\n" in saved.read_text() and " % " in saved.read_text()


def test_reduce_refuses_a_case_that_passes(cli, write):
    done = cli("reduce", write(BLOATED), "--backend", "cpu")
    assert done.returncode == 2 and "Fix:" in done.stdout
