"""A mutation score as people read it in a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from rich.text import Text

from .records import Fate, Score, Status, Trial
from .terminal import aligned, error_lines, fix_line, line, reason_lines, result_lines
from .text import counted

REFUSALS_SHOWN = 3
UNSCORED = (Fate.UNDECIDED, Fate.EQUIVALENT, Fate.UNASSEMBLED, Fate.UNREACHED)


def score_lines(score: Score, verbose: bool) -> Iterator[Text]:
    refusals = [result for result in score.results if result.refused or result.status is Status.UNSAFE]
    for result in refusals[:REFUSALS_SHOWN]:
        yield Text()
        yield from result_lines(result)
    yield from _trial_lines([trial for trial in score.trials if verbose or _is_notable(trial)])
    reasons = Counter(trial.reason for trial in score.trials_of(Fate.EQUIVALENT))
    yield from reason_lines("Mutants that cannot change a result (`--verbose` names them)", reasons)
    yield Text()
    if idle := [result for result in score.results if result.status is not Status.PASS]:
        cases = counted(len(idle), "case")
        yield line((f"{cases} did not pass with nothing injected, and so killed nothing.", "yellow"))
    yield _tally("named faults", [trial for trial in score.trials if trial.named])
    yield _tally("mechanical mutants", [trial for trial in score.trials if not trial.named])
    yield from _verdict_lines(score)


def _is_notable(trial: Trial) -> bool:
    if trial.fate is Fate.KILLED:
        return trial.named
    return trial.fate in (Fate.SURVIVED, Fate.UNDECIDED)


def _trial_lines(trials: list[Trial]) -> list[Text]:
    if not trials:
        return []
    rows = [[trial.fate, trial.name, _detail(trial)] for trial in trials]
    return [Text(), *map(line, aligned(rows))]


def _detail(trial: Trial) -> str:
    if len(trial.killers) > 1:
        return f"{trial.killers[0]} and {len(trial.killers) - 1:,} more"
    if trial.killers:
        return trial.killers[0]
    if trial.reason:
        return trial.reason
    if trial.tried:
        return f"passed {counted(trial.tried, 'case')}"
    return "no passing case uses what it breaks"


def _tally(title: str, trials: list[Trial]) -> Text:
    fates = Counter(trial.fate for trial in trials)
    killed = fates[Fate.KILLED]
    scored = killed + fates[Fate.SURVIVED]
    tally = f"{title}: {killed:,} of {scored:,} killed"
    if scored:
        permille = killed * 1000 // scored  # rounded down, so that 100% means all
        tally += f" ({permille / 10}%)"
    unscored = "".join(f", {fates[fate]:,} {fate}" for fate in UNSCORED if fates[fate])
    return line((tally, _tally_style(fates)), unscored)


def _tally_style(fates: Counter[Fate]) -> str:
    if fates[Fate.SURVIVED]:
        return "bold red"
    if fates[Fate.UNDECIDED]:
        return "bold yellow"
    return "green"


def _verdict_lines(score: Score) -> Iterator[Text]:
    if score.killed < score.mutants:
        yield fix_line("for each survivor, add a case whose output depends on what it changes.")
    undecided = score.trials_of(Fate.UNDECIDED)
    if undecided:
        yield from error_lines(
            f"{counted(len(undecided), 'trial')} ended with no verdict, and so cannot count as killed",
            "run it again on an idle host, with fewer `--jobs`. If one still times out, add a case that ends"
            " with a wrong value under it. If lanediff itself failed, report that as a bug.",
        )
    if not score.complete:
        yield from error_lines("the run was interrupted, so this score is incomplete", "run it again to the end.")
    elif not score.mutants and not undecided:
        yield from error_lines("nothing could be injected", "select passing cases that have a `program`.")
