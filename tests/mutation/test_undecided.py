"""A case kills a change only by showing it to be wrong, never by being late or by breaking lanediff."""

import pytest

from lanediff.backends.cpu import CpuEngine
from lanediff.backends.faults.mutants import Mutant, MutantKind
from lanediff.backends.spec import BackendSpec
from lanediff.generators.casefile.selection import select
from lanediff.mutation import jobs
from lanediff.mutation.jobs import Hunt, TimedCase
from lanediff.reference.errors import Timeout
from lanediff.reports.records import Fate, Score, Trial
from lanediff.reports.score import score_lines
from lanediff.session.suites import suites_folder

LOOP = """
    program: |
      @kernel(workgroup=2)
      def main(out: Out[i32], n: u32):
          total = i32(-7)
          for k in range(n):
              total += 3
          out[global_id.x] = total % 1000
    lanes: 2
    args: {out: {count: 2}, n: TRIPS}
"""
WRONG = [Mutant("add.s32", MutantKind.OPERATOR, "sub.s32"), "remainder-unsigned"]
ENDLESS = Mutant("@bra", MutantKind.DROP)
HARMLESS = Mutant("setp.ge.u32", MutantKind.SIGNEDNESS, "setp.ge.s32")


@pytest.fixture
def hunt(write):
    def trial(change, trips=1, backend="cpu"):
        [ref] = select([str(write(LOOP.replace("TRIPS", str(trips)), f"loop{trips}.yaml"))], suites_folder())
        [tried] = Hunt(change, [TimedCase(ref, seconds=0.0)], BackendSpec(backend), exhaustive=False).perform()
        return tried.trial

    return trial


@pytest.mark.provokes("timeout", "internal")
@pytest.mark.parametrize("change", WRONG, ids=["mutant", "fault"])
@pytest.mark.parametrize(
    ("accident", "reason"),
    [(Timeout("it was late", "wait."), "it was late"), (KeyError("oops"), "lanediff itself failed")],
    ids=["timeout", "internal"],
)
def test_an_accident_leaves_a_change_undecided(hunt, monkeypatch, change, accident, reason):
    assert hunt(change).fate is Fate.KILLED

    def device(engine, needs):
        raise accident

    monkeypatch.setattr(CpuEngine, "device", device)
    trial = hunt(change)
    assert (trial.fate, trial.killers) == (Fate.UNDECIDED, [])
    assert reason in trial.reason


def test_a_score_with_an_undecided_trial_is_not_a_pass():
    trials = [Trial("one", named=False, fate=Fate.KILLED), Trial("other", named=False, fate=Fate.UNDECIDED)]
    score = Score(mutants=1, killed=1, trials=trials)
    said = "\n".join(text.plain for text in score_lines(score, verbose=False))
    assert score.exit_code == 2
    assert "1 of 1 killed (100.0%), 1 undecided" in said
    assert "error: 1 trial ended with no verdict" in said


@pytest.mark.provokes("timeout")
@pytest.mark.parametrize("trips", [1, 100])
def test_an_endless_loop_is_killed_by_its_trips(hunt, monkeypatch, trips):
    monkeypatch.setattr(jobs, "PATIENCE", 0.01)
    assert hunt(ENDLESS, trips).fate is Fate.KILLED


@pytest.mark.provokes("timeout")
def test_a_change_that_is_only_late_is_judged_by_its_result(hunt, monkeypatch):
    monkeypatch.setattr(jobs, "PATIENCE", 0.0)
    assert hunt(HARMLESS, trips=300).fate is Fate.SURVIVED


@pytest.mark.gpu
@pytest.mark.provokes("timeout")
def test_an_endless_loop_is_killed_on_a_gpu(hunt):
    assert hunt(ENDLESS, backend="ptx-O0").fate is Fate.KILLED
