"""Groups findings by likely cause.

A bug in the handling of an unusual instruction shows beside many ordinary ones, so such a finding is known by its
unusual operations alone. Any other is known by the links whose hiding cures it. A finding joins the group of another
that needs no more than it does, if they are of the same stage and the same releases.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from lanediff.generators.fuzz.specimen import LITERAL, Link
from lanediff.reports.records import Status

from .causes import Cause
from .findings import Found

# What most programs are made of, by their labels without the types, in PTX and then in the language.
ORDINARY = {
    *("add/sub", "neg", "abs", "mul", "mul.wide", "mad", "fma", "min/max", "and", "or", "xor", "not", "shl", "shr"),
    *("setp", "selp", "cvt", "pack/unpack", "ld/st"),
    *("compare", "select", "cast", "bitcast", "invert"),
}
# The kind of each type in a label. A rule is seldom for one width alone.
KINDS = {
    **dict.fromkeys(("int", "i8", "i16", "i32", "i64"), "int"),
    **dict.fromkeys(("half", "f16", "bf16"), "half"),
    **dict.fromkeys(("f32", "f64"), "float"),
    **dict.fromkeys(("pred", "bool"), "bool"),
}

Evidence = frozenset[Link | str]


def assign_causes(found: Sequence[Found]) -> None:
    leaders = _leaders([item for item in found if item.finding.reduced])
    for item in found:
        failure = item.finding.result.failure
        assert failure
        leader = leaders.get(item.cause.name, item) if item.cause else item
        title = _title(leader.cause) if leader.cause else "not reduced"
        failure.cause = f"{title} ({', '.join(filter(None, [_stage(leader), _history(leader)]))})"


def _leaders(reduced: Sequence[Found]) -> dict[str, Found]:
    """By the name of each cause, the finding that stands for its group."""
    smallest_first = sorted(reduced, key=lambda item: (item.finding.statements, item.finding.program))
    by_name = {item.cause.name: item for item in smallest_first if item.cause}
    evidence = {item.cause.name: _evidence(item.cause) for item in smallest_first if item.cause}
    groups: dict[Hashable, dict[Evidence, Found]] = {}  # by stage and releases
    leaders = {}
    for name in sorted(evidence, key=lambda name: len(evidence[name])):
        item = by_name[name]
        alike = groups.setdefault((_stage(item), *item.finding.releases.items()), {})
        simpler = (needed for needed in alike if needed and needed <= evidence[name])
        leaders[name] = alike.setdefault(next(simpler, evidence[name]), item)
    return leaders


def _evidence(cause: Cause) -> Evidence:
    if unusual := set(map(_untyped, cause.essential)) - ORDINARY:
        return frozenset(unusual)
    if links := _telling_links(cause):
        return frozenset(Link(*map(_any_width, link)) for link in links)
    return frozenset({*map(_any_width, cause.operations), *cause.constructs})


def _telling_links(cause: Cause) -> list[Link]:
    """Not those from loads and parameters, which a reduction puts in the place of any code."""
    return sorted(link for link in cause.links if link.source == LITERAL or link.source in cause.operations)


def _any_width(label: str) -> str:
    return ".".join(KINDS.get(word, word) for word in label.split("."))


def _untyped(label: str) -> str:
    return ".".join(word for word in label.split(".") if word not in KINDS)


def _title(cause: Cause) -> str:
    links = _telling_links(cause)
    linked = {label for link in links for label in link}
    parts = [*map(str, links), *sorted((cause.essential | cause.constructs) - linked)]
    return ", ".join(parts) or "loads, stores and casts"


def _stage(item: Found) -> str:
    result = item.finding.result
    stage = result.failure.blame.stage if result.failure and result.failure.blame else result.backend
    return stage if result.status is Status.DIVERGED else f"{stage}, {result.status}"


def _history(item: Found) -> str:
    finding = item.finding
    if not finding.first_bad:
        return ""
    return f"from {finding.first_bad}" + (f", fixed in {finding.first_fixed}" if finding.first_fixed else " on")
