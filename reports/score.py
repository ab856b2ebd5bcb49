"""A mutation score as people read it in a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from rich.text import Text

from .records import Fate, Score, Status, Trial
from .terminal import columns, error_lines, line, reason_lines, result_lines
from .text import counted

REFUSALS_SHOWN = 3
UNSCORED = (Fate.EQUIVALENT, Fate.UNASSEMBLED, Fate.UNREACHED)


def _detail(trial: Trial) -> str:
    if trial.killers:
        return trial.killers[0] + (f" and {len(trial.killers) - 1:,} more" if len(trial.killers) > 1 else "")
    if trial.reason:
        return trial.reason
    return f"passed {counted(trial.tried, 'case')}" if trial.tried else "no passing case uses what it breaks"


def _tally(title: str, trials: list[Trial]) -> Text:
    fates = Counter(trial.fate for trial in trials)
    killed, live = fates[Fate.KILLED], fates[Fate.KILLED] + fates[Fate.SURVIVED]
    share = f" ({killed * 1000 // live / 10}%)" if live else ""  # rounded down, so that 100% means all
    rest = "".join(f", {fates[fate]:,} {fate}" for fate in UNSCORED if fates[fate])
    return line((f"{title}: {killed:,} of {live:,} killed{share}", "bold red" if killed < live else "green"), rest)


def score_lines(score: Score, verbose: bool) -> Iterator[Text]:
    for result in [result for result in score.results if result.refused][:REFUSALS_SHOWN]:
        yield from (Text(), *result_lines(result))
    shown = [x for x in score.trials if verbose or x.fate is Fate.SURVIVED or (x.named and x.fate is Fate.KILLED)]
    if shown:
        yield from (Text(), *columns([["", "", ""], *([x.fate, x.name, _detail(x)] for x in shown)], 0)[1:])
    reasons = Counter(x.reason for x in score.trials if x.fate is Fate.EQUIVALENT)
    yield from reason_lines("Mutants that cannot change a result (`--verbose` names them)", reasons)
    yield Text()
    if idle := sum(result.status is not Status.PASS for result in score.results):
        yield line((f"{counted(idle, 'case')} did not pass with nothing injected, and so killed nothing.", "yellow"))
    yield _tally("named faults", [trial for trial in score.trials if trial.named])
    yield _tally("mechanical mutants", [trial for trial in score.trials if not trial.named])
    if score.killed < score.mutants:
        yield line(("Fix: ", "bold green"), "for each survivor, add a case whose output depends on what it changes.")
    if not score.complete:
        yield from error_lines("the run was interrupted, so this score is incomplete", "run it again to the end.")
    elif not score.mutants:
        yield from error_lines("nothing could be injected", "select passing cases that have a `program`.")
