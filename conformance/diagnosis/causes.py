"""Groups failures by cause: the feature that best separates the cases that failed from those that passed."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from lanediff.reports.records import FAILING, Result, Status, without_axes

from .features import Feature

MAX_SUSPECTS = 4

Features = Mapping[str, frozenset[Feature]]  # by the id of each case


def assign_causes(results: Sequence[Result], features: Features) -> None:
    """Only results are used, so an injected fault is diagnosed like a real one."""
    for stage, failures in _unexplained_by_stage(results).items():
        backends = {result.backend for result in failures}
        failed = {result.id for result in failures}
        passed = {result.id for result in results if result.status is Status.PASS and result.backend in backends}
        passing = Counter(feature for case_id in passed - failed for feature in features.get(case_id, ()))
        causes = _explain({case_id: features.get(case_id, frozenset()) for case_id in failed}, passing)
        for result in failures:
            assert result.failure
            result.failure.cause = f"{causes[result.id]} ({stage})"


def _unexplained_by_stage(results: Sequence[Result]) -> dict[str, list[Result]]:
    stages = defaultdict(list)
    for result in results:
        failure = result.failure
        if result.status in FAILING and failure and not failure.cause and not result.known:
            stages[failure.blame.stage if failure.blame else str(result.status)].append(result)
    return stages


def _explain(failed: Features, passing: Counter[Feature]) -> dict[str, str]:
    """Takes the best feature, sets aside the failures that have it, and goes on with the rest."""
    # Where no feature tells, the cases of one matrix are taken to fail for one reason.
    matrices = Counter(map(without_axes, failed))
    causes = {case_id: _matrix_or_id(case_id, matrices) for case_id in failed}
    while passing and any(failed.values()):
        failing = Counter(feature for found in failed.values() for feature in found)
        # Ochiai's coefficient, less the factor that all features share.
        scores = {feature: count / math.sqrt(count + passing[feature]) for feature, count in failing.items()}
        best = max(sorted(scores), key=scores.__getitem__)
        members = [case_id for case_id, found in failed.items() if best in found]
        common = frozenset.intersection(*(failed[case_id] for case_id in members))
        causes |= dict.fromkeys(members, _name([feature for feature in common if scores[feature] == scores[best]]))
        failed = {case_id: found for case_id, found in failed.items() if best not in found}
    return causes


def _matrix_or_id(case_id: str, matrices: Counter[str]) -> str:
    matrix = without_axes(case_id)
    return matrix if matrices[matrix] > 1 else case_id


def _name(rivals: list[Feature]) -> str:
    """Features that the results cannot tell apart are all named, each in its most specific form."""

    def specificity(feature: Feature) -> tuple[str, bool, int, str]:
        return feature.what, any(map(str.isdigit, feature.detail)), len(feature.detail), feature.detail

    details = dict(sorted(rivals, key=specificity))
    names = [f"{what} {detail}".strip() for what, detail in details.items()]
    listed = ", or ".join(names[:MAX_SUSPECTS])
    return f"{listed}, ..." if len(names) > MAX_SUSPECTS else listed
