import pytest

from lanediff.reports.records import Fate, Score, Trial
from lanediff.reports.score import score_lines

KILLED = Trial("add.u32 -> sub", False, Fate.KILLED, ["ops/add"], tried=1)
SURVIVOR = Trial("min.u32 -> max", False, Fate.SURVIVED, tried=2)
UNDECIDED = Trial("setp.lt -> le", False, Fate.UNDECIDED, tried=1, reason="loops/count timed out")


def printed(score):
    return "\n".join(text.plain for text in score_lines(score, verbose=False))


@pytest.mark.parametrize(
    ("score", "exit_code"),
    [
        (Score(1, 1, [KILLED]), 0),
        (Score(1, 1, [KILLED, UNDECIDED]), 2),
        (Score(2, 1, [KILLED, SURVIVOR, UNDECIDED]), 1),
    ],
)
def test_an_undecided_trial_is_never_green(score, exit_code):
    assert score.exit_code == exit_code


def test_an_undecided_trial_is_listed_with_its_reason_and_a_fix():
    text = printed(Score(1, 1, [KILLED, UNDECIDED]))
    assert "undecided  setp.lt -> le  loops/count timed out" in text
    assert "mechanical mutants: 1 of 1 killed (100.0%), 1 undecided" in text
    assert "error: 1 trial ended with no verdict, and so cannot count as killed\nFix: " in text


def test_undecided_trials_were_injected():
    assert "nothing could be injected" in printed(Score())
    assert "nothing could be injected" not in printed(Score(trials=[UNDECIDED]))
