import pytest

from lanediff import load_case, run
from lanediff.reports.records import Status

REDUCTIONS = ["add", "or", "and", "xor", "min", "max"]
WRITES = ["exchange", "cas_hit", "cas_miss"]
WORDS = {
    **{f"atomics/reduce/buckets[op={op}]": 512 for op in REDUCTIONS},
    **{f"atomics/single_writer/update[op={op}]": 512 for op in WRITES},
    **{f"atomics/single_writer/old_value[op={op}]": 1024 for op in REDUCTIONS + WRITES},
}


def test_the_18_base_cases_pass_and_compare_every_word():
    results = run("atomics/reduce", "atomics/single_writer", backend="cpu", jobs=1).results
    assert len(results) == 18
    assert {x.id: (x.status, x.words_compared, x.words_skipped) for x in results} == {
        case_id: (Status.PASS, words, 0) for case_id, words in WORDS.items()
    }


@pytest.mark.parametrize(("case_id", "words"), WORDS.items())
def test_a_base_case_states_its_launch_its_answers_and_its_word_count(case_id, words):
    case = load_case(case_id)
    [launch] = case.specification.launches
    assert (launch.kernel.workgroup, launch.groups) == ((128, 1, 1), (4, 1, 1))
    assert [len(answer.data) for answer in case.answers if answer.buffer == "acc"] == [8, 512]
    assert [(limit.counter, limit.relation, limit.amount) for limit in case.budget] == [("words_compared", "=", words)]
