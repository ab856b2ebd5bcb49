from dataclasses import replace

from lanediff.backends.spec import BackendSpec
from lanediff.fuzzing.campaign import Limits, run_campaign
from lanediff.fuzzing.findings import document
from lanediff.fuzzing.shrink import standard_of
from lanediff.fuzzing.tasks import Task, perform
from lanediff.generators.fuzz.vocabulary import Vocabulary
from lanediff.judging.verdict import Judge
from lanediff.reports.records import Campaign
from lanediff.running.runner import shared_runner

FAULTY = BackendSpec("cpu", fault="shift-not-reduced")
FAILING = Task(1, range(1), (FAULTY,), Vocabulary(), "findings")


def test_the_reproducer_of_a_flake_checks_the_words_that_were_wrong():
    faulty, program = Judge(shared_runner(), FAULTY, 20), FAILING.program(0)
    earlier = faulty.verdict(standard_of(faulty, program))
    found = document(replace(faulty, spec=BackendSpec("cpu")), program, "flake", "findings", earlier)
    word = found.finding.result.failure.diffs[0].words[0]
    assert found.finding.result.status == "flaky"
    assert f", {word.index}, {int(word.expected, 16):#x}}}," in found.files["flake/main.cu"].decode()


def test_a_task_that_runs_again_does_not_undo_a_reduction(tmp_path):
    task, record = replace(FAILING, folder=str(tmp_path)), Campaign(1)

    def execute(tasks):
        for each in [*tasks, task]:
            yield from perform(each)

    run_campaign(record, task, Limits(programs=1), execute, lambda: None)
    [finding] = record.findings
    assert finding.reduced and "lanes: 1\n" in (tmp_path / "1-0.yaml").read_text()
