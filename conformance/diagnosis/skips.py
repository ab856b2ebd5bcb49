"""Says why some words of a result were not compared."""

from __future__ import annotations

from lanediff.oracle.excuses import leeway_of, open_words
from lanediff.oracle.judge import Judge
from lanediff.oracle.oracle import Oracle
from lanediff.reports.records import Result, Skip


def skip_reasons(judge: Judge, oracle: Oracle, result: Result) -> dict[str, int]:
    """They add up to its `words_skipped`. A word that has two reasons counts under the first."""
    left = result.words_skipped
    if not left:
        return {}
    case = oracle.case
    most = {Skip.OPEN: open_words(oracle, leeway_of(oracle, judge.support))}
    if oracle.logged:
        most[Skip.REPLAYED if result.orders else Skip.ORDER] = left
    ignored = {name for name, rule in case.rules.items() if rule.ignored}
    ignored_words = sum(view.size for view in oracle.views.values() if view.buffer in ignored)
    most[Skip.IGNORED] = left if case.checks_only else ignored_words
    most[Skip.UNANSWERED] = left
    reasons = {}
    for reason, count in most.items():
        if taken := min(count, left):
            reasons[str(reason)] = taken
            left -= taken
    return reasons
