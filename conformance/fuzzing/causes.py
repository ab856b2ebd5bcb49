"""Learns what a reduced failure needs, and recognises that in a program which has not been reduced.

Most bugs of an optimiser are rules that apply when one operation feeds another. Hiding such a link changes no value,
but the rule no longer applies. So a cause is the links that must stay in sight: the program still fails when all its
others are hidden, and hiding any one of these cures it. Another program has the same cause if it too fails with only
these in sight, and passes with none.
"""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from lanediff.generators.fuzz.specimen import LOAD, PARAMETER, Link, Specimen
from lanediff.generators.fuzz.steering import Worn
from lanediff.oracle.judge import Judge

from .shrink import PASSING, Bench, Manner, hurried, manner_of, oracle_of

SUSPECTS = 8  # the most known causes that a failure is held against


class Cause(Struct, frozen=True):
    name: str  # of the finding that showed it first
    generator: str
    toolchain: str
    manner: Manner
    links: frozenset[Link]
    operations: frozenset[str]  # all that the reduction left
    constructs: frozenset[str]
    failures: int = 1  # so far
    is_shown: bool = True  # by a finding of this campaign

    @property
    def essential(self) -> frozenset[str]:
        """The operations that its links join, or else all of them."""
        joined = [link for link in self.links if self.operations.issuperset(link)]
        return frozenset(label for link in joined for label in link) or self.operations

    def counterparts(self, links: frozenset[Link]) -> frozenset[Link]:
        """Those of another program's links that stand for its own, or none if it lacks one.

        A reduction puts loads and parameters in the place of code, so a link from one stands for any to that user.
        """
        open_users = {link.user for link in self.links if link.source in (LOAD, PARAMETER)}
        exact = {link for link in self.links if link.source not in (LOAD, PARAMETER)}
        if not (exact <= links and open_users <= {link.user for link in links}):
            return frozenset()
        return frozenset(link for link in links if link in exact or link.user in open_users)

    @property
    def worn(self) -> Worn:
        return Worn(self.essential, self.failures)

    @property
    def cures(self) -> list[str]:
        return sorted(map(str, self.links))


def toolchain_of(judge: Judge) -> str:
    """What is known of one toolchain says nothing of another."""
    toolchain = judge.runner.toolchain(judge.spec)
    parts = (judge.spec.name, toolchain.compiler, toolchain.version, toolchain.flags, toolchain.arch, judge.spec.fault)
    return " ".join(filter(None, parts))


def learn(judge: Judge, reduced: Specimen, name: str) -> Cause | None:
    """None if it does not fail now."""
    oracle = oracle_of(judge, reduced)
    verdict = hurried(judge).verdict(oracle) if oracle else None
    if not verdict or not verdict.fails:
        return None
    bench = Bench(judge, manner_of(verdict))
    hidden: set[Link] = set()
    for link in sorted(reduced.links):
        if bench.outcomes([reduced.hiding({*hidden, link})]) == [bench.manner]:
            hidden.add(link)
    needed = reduced.links - hidden
    toolchain = toolchain_of(judge)
    return Cause(name, reduced.generator, toolchain, bench.manner, needed, reduced.operations, reduced.constructs)


def recognise(judge: Judge, specimen: Specimen, manner: Manner, known: Sequence[Cause]) -> Cause | None:
    sort = (specimen.generator, toolchain_of(judge), manner)
    known = [cause for cause in known if (cause.generator, cause.toolchain, cause.manner) == sort]
    if not known:
        return None
    constructs = specimen.constructs
    known = sorted((cause for cause in known if cause.constructs <= constructs), key=lambda cause: -cause.failures)
    bench = Bench(judge, manner)
    links = specimen.links
    [with_none] = bench.outcomes([specimen.hiding(links)])
    if with_none == PASSING:
        suspects = [cause for cause in known if cause.counterparts(links)]
        for cause in suspects[:SUSPECTS]:
            if bench.outcomes([specimen.hiding(links - cause.counterparts(links))]) == [manner]:
                return cause
        return None

    # An operation that is wrong whatever feeds it has no links. Then the cure is to do without it.
    operations = specimen.operations
    suspects = [cause for cause in known if not cause.links and cause.operations and cause.operations <= operations]
    for cause in suspects[:SUSPECTS]:
        if set(bench.outcomes([specimen.without({label}) for label in cause.operations])) == {PASSING}:
            return cause
    return None
