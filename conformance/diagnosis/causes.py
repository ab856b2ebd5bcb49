"""Groups failures by cause: the feature that best separates the cases that failed from those that passed."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from lanediff.reports.records import FAILING, Result, Status

from .features import Feature

MAX_SUSPECTS = 4


def assign_causes(results: Sequence[Result], features: Mapping[str, frozenset[Feature]]) -> None:
    """`features` is by id. Only results are used, so an injected fault is diagnosed like a real one."""
    stages: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        if result.status in FAILING and result.failure and not result.failure.cause and not result.known:
            blame = result.failure.blame
            stages[blame.stage if blame else str(result.status)].append(result)
    for stage, failures in stages.items():
        backends, failed = {result.backend for result in failures}, {result.id for result in failures}
        passed = {x.id for x in results if x.status is Status.PASS and x.backend in backends} - failed
        passing = Counter(feature for case_id in passed for feature in features.get(case_id, ()))
        causes = _explain({case_id: features.get(case_id, frozenset()) for case_id in failed}, passing)
        for result in failures:
            assert result.failure
            result.failure.cause = f"{causes[result.id]} ({stage})"


def _explain(failed: dict[str, frozenset[Feature]], passing: Counter[Feature]) -> dict[str, str]:
    causes = {case_id: case_id for case_id in failed}
    while passing and (failing := Counter(feature for found in failed.values() for feature in found)):
        # Ochiai's coefficient, less the factor that all features share.
        scores = {x: count / math.sqrt(count + passing[x]) for x, count in failing.items()}
        best = max(sorted(scores), key=scores.__getitem__)
        members = [case_id for case_id, found in failed.items() if best in found]
        rivals = [x for x in scores if scores[x] == scores[best] and all(x in failed[case_id] for case_id in members)]
        causes |= dict.fromkeys(members, _name(rivals))
        failed = {case_id: found for case_id, found in failed.items() if best not in found}
    return causes


def _name(rivals: list[Feature]) -> str:
    """Features that the results cannot tell apart are all named, each in its most specific form."""

    def specificity(feature: Feature) -> tuple[str, bool, int]:
        what, detail = feature
        return what, any(map(str.isdigit, detail)), len(detail)

    details = dict(sorted(rivals, key=specificity))
    names = [f"{what} {detail}".strip() for what, detail in details.items()]
    return ", or ".join(names[:MAX_SUSPECTS]) + ", ..." * (len(names) > MAX_SUSPECTS)
