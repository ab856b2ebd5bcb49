"""The pipe, through the example peer and versions of it with one change."""

import json
import os
import shutil
import subprocess
import sys

import jsonschema
import pytest

from lanediff import Unavailable
from lanediff.backends.pipe.backend import Pipe
from lanediff.reference.errors import Crash

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")

PEER = "pipe:node peer.js"
REPLYING = "  process.stdout.write(JSON"
NAMED = """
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
# What the peer does when it is to run a kernel of that name, the status, and some of the message.
MISBEHAVIOURS = {
    "first": ("", "pass", ""),
    "exits": ("process.exit(3)", "crashed", "the peer exited with status 3 at `run`"),
    "dies": ("process.kill(process.pid, 'SIGSEGV')", "crashed", "killed by a signal"),
    "chatters": ("console.log('debug: hello')", "crashed", "that starts 'debug: hello'"),
    "stale": ("reply.id = request.id - 1", "crashed", "the `id` of another request"),
    "confused": ("reply = {message: 'compiled'}", "crashed", "it answered `run` with `compiled`"),
    "short": ("reply.images = ['AAAA']", "crashed", "`images[0]` has 3 bytes, not 528"),
    "negative": ("reply.counts.sync_points = -1", "crashed", "Expected `int` >= 0"),
    "floods": ("process.stdout.write('x'.repeat(2e7))", "crashed", "bytes long"),
    "fails": ("reply = {message: 'failed', reason: 'no registers'}", "crashed", "failed at `run`: no registers"),
    "declines": ("reply = {message: 'unsupported', reason: 'too deep'}", "unsupported", "too deep"),
    "hangs": ("for (;;);", "timeout", "did not finish"),
    "last": ("", "pass", ""),
}


@pytest.fixture
def peer(examples, tmp_path):
    def save(*edits):
        """Each text is followed by its replacement."""
        text = (examples / "peer.js").read_text()
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            assert not old or text.count(old) == 1
            text = text.replace(old, new)
        (tmp_path / "peer.js").write_text(text)

    return save


@pytest.mark.full
def test_the_example_passes_and_every_message_fits_the_schema(peer, results_on, cli, tmp_path):
    logging = "require('fs').appendFileSync('log', JSON.stringify([request, {id: 1, ...reply}]) + '\\n');"
    peer(REPLYING, logging + REPLYING)
    done, results = results_on(PEER, "closure/base", "control/helpers/scopes", "queue/base")
    assert {x["status"] for x in results.values()} == {"pass"}, done.stdout
    assert "yield*" in cli("show", "control/helpers/scopes", "--backend", PEER).stdout

    schema = json.loads(cli("export", "--schema").stdout)
    exchanges = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    exchanges.sort(key=lambda exchange: -len(str(exchange)))
    smallest = {request["message"]: (request, reply) for request, reply in exchanges}
    assert set(smallest) == {"hello", "compile", "show", "run"}
    for exchange in smallest.values():
        for kind, message in zip(("Request", "Reply"), exchange, strict=True):
            jsonschema.validate(message, {"$ref": f"#/$defs/{kind}", "$defs": schema["$defs"]})
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"id": 1, "message": "ran"}, schema)


@pytest.mark.full
def test_the_example_passes_all_that_it_declares(peer, results_on):
    peer()
    done, results = results_on(PEER, "queue", "egraph", "atomics", "barriers", "control", "memory", "ops/known")
    assert done.returncode == 0, done.stdout
    assert sum(x["status"] == "pass" for x in results.values()) > len(results) / 2


@pytest.mark.full
@pytest.mark.provokes("timeout")
@pytest.mark.parametrize("quick", [True, pytest.param(False, marks=pytest.mark.full)])
def test_a_peer_that_crashes_hangs_or_talks_nonsense_costs_one_case(peer, results_on, write, quick):
    names = ["first", "exits", "chatters", "declines", "last"] if quick else list(MISBEHAVIOURS)
    cases = "".join(f"case '{name}': {MISBEHAVIOURS[name][0]}; break;" for name in names)
    peer(REPLYING, f"if (request.steps) switch (kernels[request.steps[0].kernel].name) {{ {cases} }}{REPLYING}")
    _, results = results_on(PEER, write(NAMED.format(names)), "--timeout", 2)
    for name in names:
        _, status, said = MISBEHAVIOURS[name]
        result = results[f"case[kernel={name}]"]
        assert result["status"] == status, name
        assert not said or said in result["failure"]["message"]


def test_a_peer_that_dies_compiling_one_kernel_costs_that_case(peer, results_on, write):
    peer("function load(kernel) {", "function load(kernel) { if (kernel.name === 'bad') process.exit(1);")
    _, results = results_on(PEER, write(NAMED.format(["first", "bad", "last"])))
    assert [x["status"] for x in results.values()] == ["pass", "crashed", "pass"]
    assert results["case[kernel=bad]"]["failure"]["kind"] == "compiler-crash"


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("backend", "old", "new", "said"),
    [
        ("pipe:", "", "", "write a program and its arguments"),
        ("pipe:no-such-program", "", "", "cannot be run"),
        (PEER, "protocol: 1", "protocol: 2", "speaks protocol 2"),
        (PEER, "{ types:", "{ typos:", "unknown field `typos`"),
    ],
)
def test_a_peer_that_cannot_start_is_an_error(peer, cli, backend, old, new, said):
    peer(old, new)
    done = cli("run", "closure/base", "--backend", backend)
    assert done.returncode == 2
    assert said in done.stdout


@pytest.mark.full
def test_a_planted_bug_is_found_reduced_and_reproduced(peer, cli, tmp_path):
    peer("a >> (b & (t.bits - 1n))", "BigInt.asUintN(Number(t.bits), a) >> (b & (t.bits - 1n))")
    done = cli("fuzz", "--backend", PEER, "--seed", 1, "--max-findings", 1, "--jobs", 1, "--json", "fuzz.json")
    [finding] = json.loads((tmp_path / "fuzz.json").read_text())["findings"]
    assert finding["statements"] <= 2 < finding["original_statements"], done.stdout
    assert " >> " in finding["result"]["failure"]["source"]

    def rerun():
        return subprocess.run(["sh", tmp_path / finding["reproducer"]], env=os.environ | {"PYTHON": sys.executable})

    assert rerun().returncode == 1
    peer()
    assert rerun().returncode == 0


@pytest.mark.full
def test_the_reproducer_of_an_impossible_order_of_atomics_looks_for_it_again(peer, cli, write, tmp_path):
    peer("atomic_exchange: (old, a) => a,", "atomic_exchange: (old, a) => old,")
    swaps = NAMED.format(["main"]).replace("Out[u32]", "InOut[u32]").replace("{count: 4}", "[9, 9, 9, 9, 9]")
    swaps = swaps.replace("= global_id.x", "= atomic_exchange(out, 4, global_id.x)")
    cli("reduce", write(swaps), "--backend", PEER, "--time", 0)
    [program] = tmp_path.glob("findings/*/main.py")
    done = subprocess.run([sys.executable, program], capture_output=True, text=True)
    assert (done.returncode, "no order of the atomics" in done.stdout) == (1, True), done.stderr
    peer()
    assert subprocess.run([sys.executable, program]).returncode == 0


def test_a_peer_that_polls_breaks_the_closures_budget(peer, results_on):
    launching = "queue.add(() => launch(kernels[kernel], groups, args, buffers), costs);"
    peer(launching, f"{launching} queue.wait();")
    done, _ = results_on(PEER, "closure/base")
    assert done.returncode == 1
    assert "`sync_points` is 258, and the budget is <= 2" in done.stdout


@pytest.mark.sampled
@pytest.mark.parametrize(("bug", "status"), [("", "unsupported"), ("old", "diverged")])
def test_a_budget_that_is_not_counted_is_never_passed_and_hides_no_wrong_value(peer, results_on, bug, status):
    peer(", counts: queue.counts", "", "old | a", bug or "old | a")
    done, results = results_on(PEER, "closure/base/chain-5")
    assert [x["status"] for x in results.values()] == [status]
    assert ("does not count `readback_bytes`" in done.stdout) == (not bug)


def test_a_contract_on_ptx_is_neither_passed_nor_failed(peer, results_on, write):
    peer()
    contract = "    contract: {target: sm_90, lacks: [st]}\n"
    _, results = results_on(PEER, write(NAMED.format(["main"]) + contract))
    assert [(x["status"], x["words_compared"]) for x in results.values()] == [("unsupported", 4)]


@pytest.mark.full
def test_a_campaign_counts_each_discard_under_its_reason(peer, cli, tmp_path):
    declining = "if (request.steps?.[0].groups[0] > 1) reply = {message: 'unsupported', reason: 'one group'};"
    peer(REPLYING, declining + REPLYING)
    done = cli("fuzz", "--backend", PEER, "--seed", 1, "--programs", 16, "--jobs", 1, "--json", "fuzz.json")
    record = json.loads((tmp_path / "fuzz.json").read_text())
    assert 0 < record["programs"] < 16
    assert record["discards"] == {"one group": 16 - record["programs"]}
    assert f"{record['discarded']} discarded: one group" in done.stdout


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("scope", "code"), [("driver: r1", 0), ("driver: r2", 1), ("device: d1", 0), ("device: d2", 1)]
)
def test_an_expectation_can_be_scoped_by_driver_and_device(peer, cli, write, scope, code):
    peer("device: `Node.js ${process.versions.node}`", "device: 'd1', driver: 'r1'", "points: 0", "points: 99")
    known = write(f"known: [{{id: closure, {scope}, reason: seen}}]", "known.yaml")
    options = ["--backend", PEER, "--expectations", known]
    assert cli("run", "closure/base/chain-5", *options).returncode == code


def test_a_peer_that_does_not_flush_is_told_so(monkeypatch):
    monkeypatch.setattr("lanediff.backends.pipe.peer.HELLO_SECONDS", 0.05)
    with pytest.raises(Unavailable, match="flush it"):
        Pipe("sleep 30")


def test_a_peer_that_dies_after_a_reply_is_not_replaced_in_silence(peer, tmp_path):
    peer('+ "\\n");\n});', '+ "\\n"); if (request.steps) process.exit(3);\n});')
    pipe = Pipe(f"node {tmp_path}/peer.js")
    pipe.run([], [])
    pipe.peer.process.wait()
    with pytest.raises(Crash, match=r"(?s)exited with status 3.*after an earlier reply"):
        pipe.run([], [])
    assert "kernel_launches" in pipe.run([], [])
    pipe.peer.stop()


@pytest.mark.full
def test_an_entry_for_one_failure_of_a_peer_accepts_no_other(peer, cli, write):
    options = ("run", write(NAMED.format(["main"])), "--backend", f"{PEER} @scope/name")

    def failing(reason):
        peer("function load(kernel) {", f"function load(kernel) {{ throw '{reason}';")

    failing("out of registers at line 3")
    cli(*options, "--write-expectations", "known.yaml")
    failing("out of registers at line 4")
    assert cli(*options, "--expectations", "known.yaml").returncode == 0
    assert cli(*options[:-1], f"{PEER} @other/name", "--expectations", "known.yaml").returncode == 1
    failing("the heap is corrupt")
    assert cli(*options, "--expectations", "known.yaml").returncode == 1


def test_a_peer_whose_counters_stay_at_zero_meets_no_budget(peer, results_on, write):
    peer("this.counts[counter] += cost", "{}")
    _, results = results_on(PEER, write(NAMED.format(["main"]) + "    budget: {kernel_launches: <= 1}\n"))
    assert [x["status"] for x in results.values()] == ["unsupported"]
