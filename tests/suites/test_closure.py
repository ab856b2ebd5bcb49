import pytest
from broken_variants import BACKENDS, refusal, run_variant

import lanediff
from lanediff.cases.closure import graphs

SCALAR_SETTINGS = {"settings: In[u32]": "nodes: u32, control: u32", "settings[0]": "nodes", "settings[1]": "control"}
POLLING = {
    "  changed: [0]\n": "  changed: [0]\n  nodes: 5\n  control: 0x200\n",
    "    until_clear: changed\n": "",
    "      - {launch: merge, lanes: 1}\n": "      - {launch: merge, lanes: 1}\n      - read: [changed]\n",
    "model: graphs.py:closure\n": "",
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("case", "readback", "launches"), [("chain-5", 8, 33), ("chain-65", 16, 257)])
def test_a_solve_reads_only_its_result_and_flag(backend, case, readback, launches):
    for result in lanediff.run(f"closure/base/{case}", backend=backend).results:
        assert (result.status, result.words_skipped) == ("pass", 0)
        wanted = {"readback_bytes": readback, "sync_points": 1, "kernel_launches": launches, "live_allocations": 0}
        assert wanted.items() <= result.telemetry.items()


@pytest.mark.parametrize("backend", BACKENDS)
def test_polling_breaks_all_three_budgets(backend):
    for result in run_variant(
        "closure/base/chain-5", {"closure.py.j2": SCALAR_SETTINGS, "base.yaml": POLLING}, backend
    ):
        assert result.status == "diverged"
        assert not result.failure.diffs
        assert "`readback_bytes` is 68, and the budget is = 8" in result.failure.message
        assert "`sync_points` is 17, and the budget is < 16" in result.failure.message
        assert "`param_upload_bytes` is 264, and the budget is < 132" in result.failure.message
        assert "until_clear" in result.failure.fix


@pytest.mark.parametrize("window", [2, 4])
def test_a_short_window_is_reported_as_that(window):
    """After four passes the bitset is right, but no pass has yet shown that."""
    message = refusal("closure/base/chain-5", {"base.yaml": {"repeat: 16": f"repeat: {window}"}})
    assert "the window at step 3 did not converge" in message


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("case", "old", "new"),
    [
        ("small[graph=other-kinds]", "kinds[edge] & mask != 0", "kinds[edge] != 0"),
        ("small[graph=other-kinds]", "kinds[edge] & mask != 0", "kinds[edge] == mask"),
        ("small[graph=diamond]", "reached[word] |= fresh", "reached[word] = fresh | 1"),
        ("ring[size=33]", "target >> 5", "target >> 6"),
    ],
)
def test_a_wrong_closure_is_caught(case, old, new):
    message = refusal(f"closure/shapes/{case}", {"closure.py.j2": {old: new}})
    assert "disagree" in message or "did not converge" in message


def test_the_model_alone_catches_a_wrong_closure():
    edits = {"closure.py.j2": {"kinds[edge] & mask != 0": "kinds[edge] & (mask | 0x100) != 0"}}
    assert "the model `closure`" in refusal("closure/drawn[shape=random,size=1000]", edits)


@pytest.mark.parametrize("make", [graphs.random, graphs.power_law])
def test_a_drawn_closure_is_neither_its_seed_nor_everything(make):
    seed = graphs.scattered_seed(1000, 100)
    reached = graphs.closure(**make(1000), seed=seed)["reached"]
    seeds, members = (sum(int(word).bit_count() for word in words) for words in (seed, reached))
    assert 0 < 10 * seeds < members < 900
