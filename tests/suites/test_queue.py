import itertools

import numpy as np
import pytest
from broken_variants import BACKENDS, refusal, run_variant

import lanediff
from lanediff.cases.queue import rows

QUEUE = [0, 7, 1024, 2147, 511, 1536, 31, 0, 1023, 2047]
HUBS = [0, 1024, 511, 1536, 0]


def test_the_base_graph_has_the_stated_size():
    graph = rows.skewed()
    assert (len(graph["offsets"]), len(graph["targets"])) == (2049, 2948)


def test_any_two_of_the_five_hubs_are_legal_and_nothing_else():
    offsets, queue, candidates = rows.skewed()["offsets"], np.uint32(QUEUE), [*set(QUEUE), 257, rows.EMPTY]
    accepted = {
        pair
        for pair in itertools.product(candidates, repeat=2)
        if rows.any_hubs(np.uint32(pair), offsets, queue, np.uint32([10]), 64) is None
    }
    assert accepted == set(itertools.permutations(HUBS, 2))


@pytest.mark.full
@pytest.mark.parametrize("winners", [(0, 0), (1536, 511)])
def test_the_base_case_passes_whichever_hubs_win(winners):
    """In lane order the first two hubs win, so moving them to the front makes the reference choose them."""
    others = QUEUE.copy()
    for hub in winners:
        others.remove(hub)
    [result] = run_variant("queue/base", {"base.yaml": {str(QUEUE): str([*winners, *others])}})
    assert result.status == "pass"


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_split_passes_in_the_orders_that_a_device_takes(backend):
    results = lanediff.run("queue/hubs/slots[load=one-over]", backend=backend, repeat=4).results
    assert {result.status for result in results} == {"pass"}
    assert min(result.orders for result in results) >= (2 if backend == "cpu" else 1)


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("case", "old", "new", "complaint"),
    [
        ("threshold[threshold=64,degree=equal]", ">= threshold", "> threshold", "words of `high_len`"),
        ("threshold[threshold=64,degree=below]", ">= threshold", ">= threshold - 1", "words of `high_len`"),
        ("slots[load=one-over]", "= node\n            return", "= node\n        return", "words of `frontier`"),
        ("slots[load=exactly-full]", "+ 1], 32,", "+ 1], 33,", "words of `frontier`"),
        ("slots[load=short-length]", "min(queue_len[0], len(queue))", "len(queue)", "disagree"),
        ("slots[load=out-of-range]", "node >= len(offsets) - 1", "node >= len(offsets)", "offsets[226]"),
        ("slots[load=one-over]", "slot < len(high_queue)", "slot <= len(high_queue)", "high_queue[3]"),
        ("slots[load=part-full]", "= node\n            return", "= 0", "holds node 0 more often"),
        ("slots[load=part-full]", "[slot] = node", "[slot] = node\n            high_queue[2] = 0", "past the last hub"),
    ],
)
def test_a_wrong_split_is_caught(case, old, new, complaint):
    assert complaint in refusal(f"queue/hubs/{case}", {"split.py.j2": {old: new}})


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("0xffffffff, count: 2", "0xffffffff, count: 5", "5 hubs do not overflow 5 slots"),
        ("bits: 1300", "bits: 1301", "it has 1300 bits set"),
        ("0xa765cf3e", "0xa765cf3f", "CRC-32 a765cf3e"),
    ],
)
def test_the_base_case_checks_its_answers(old, new, complaint):
    assert complaint in refusal("queue/base", {"base.yaml": {old: new, "lanes: 64": "lanes: 160"}})


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("column", "reason"),
    [
        ("offsets: [1, 1, 2, 4]", "`offsets` must start with 0"),
        ("offsets: [0, 3, 2, 4]", "row 1 starts at 3 and ends at 2"),
        ("offsets: [0, 1, 3, 5]", "`offsets` has 5 edges, `targets` 4 and `kinds` 4"),
        ("kinds: [1, 1, 1]", "`offsets` has 4 edges, `targets` 4 and `kinds` 3"),
        ("targets: [0, 1, 4, 2]", "edge 2 goes to node 4, and there are 4 nodes"),
        ("frontier: []", "`frontier` has 0 bits, and there are 4 nodes"),
    ],
)
def test_a_malformed_csr_is_refused_with_the_reason(column, reason):
    edits = {"hubs.yaml": {"\nargs:\n": f"\nargs:\n  {column}\n", "frontier: {}, ": ""}}
    assert reason in refusal("queue/hubs/threshold[threshold=2,degree=equal]", edits)
