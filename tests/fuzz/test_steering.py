import os
import re
import signal
import time
from functools import partial

import pytest

from lanediff.backends.cuda.assemblers import EMPTY_KERNEL, Assembler
from lanediff.backends.cuda.child import Child
from lanediff.backends.spec import BackendSpec
from lanediff.fuzzing import releases
from lanediff.fuzzing.campaign import Fuzzing, Limits
from lanediff.fuzzing.causes import Cause, learn, recognise
from lanediff.fuzzing.findings import Found
from lanediff.fuzzing.generators import Generators
from lanediff.fuzzing.grouping import assign_causes
from lanediff.fuzzing.jobs import Recipe
from lanediff.fuzzing.shrink import Manner, shrink
from lanediff.generators.fuzz.ptx.palette import Vocabulary
from lanediff.generators.fuzz.ptx.program import Instruction, Keep, Program
from lanediff.generators.fuzz.ptx.specimen import PtxSpecimen
from lanediff.generators.fuzz.specimen import Link
from lanediff.isolation.runner import shared_runner
from lanediff.oracle.judge import Judge
from lanediff.reference.errors import CompilerTimeout
from lanediff.reports.records import Campaign, Failure, Finding, Result, Status, Toolchain
from lanediff.reports.terminal import campaign_lines
from lanediff.session.backends import ResolvedBackends
from lanediff.session.session import Session

# A rule of a faulty optimiser: when one instruction directly feeds another, the first becomes a move.
LOST = r"(?:neg\.s32|not\.b32) (\w+), (\w+);(?=(?:(?!\.entry).)*?\n\s*(?:min|max)\.[su]32 \w+, (?:\w+, )?\1[,;])"
WRONG = Manner(Status.DIVERGED)


def miscompiled(ptx):
    return re.sub(LOST, r"mov.b32 \1, \2;", ptx, flags=re.S)


FAULTY = BackendSpec("cpu", mutation=miscompiled)
JUDGE = Judge(shared_runner(), FAULTY, 20)


def chain(*forms):
    """Each instruction takes the result of the one before."""
    body = [Instruction("add.s32", ("r0",), ("%tid.x", 3))]
    for number, form in enumerate(forms):
        operands = (f"r{number}",) if form.startswith(("neg", "not")) else (f"r{number}", 1)
        body.append(Instruction(form, (f"r{number + 1}",), operands))
    return PtxSpecimen(Program((*body, Keep(f"r{len(forms)}")), 32, 1))


def test_a_reduction_leaves_the_link_that_is_the_cause():
    reduced = shrink(JUDGE, chain("shl.b32", "neg.s32", "max.s32", "xor.b32", "mul.lo.s32"))
    assert (reduced.statements, reduced.program.lanes) == (2, 1)
    assert learn(JUDGE, reduced, "first").cures == ["neg.i32 into min/max.i32"]


def test_a_cause_is_recognised_only_where_it_is_at_work():
    known = [learn(JUDGE, chain("neg.s32", "max.s32"), "first")]
    assert recognise(JUDGE, chain("shl.b32", "neg.s32", "min.s32", "xor.b32"), WRONG, known) is known[0]
    # The known link is there, and the wrong value goes through it, but `min.s32 r, 0 - x, 1` is compiled right.
    other = chain("not.b32", "max.s32", "add.s32", "min.s32")
    body = list(other.program.body)
    body[3] = Instruction("sub.s32", ("r3",), (0, "r2"))
    other = PtxSpecimen(other.program.with_body(tuple(body)))
    assert known[0].links <= other.links
    assert recognise(JUDGE, other, WRONG, known) is None


class InProcess:
    def stream(self, jobs):
        for job in jobs:
            yield from job.perform()


def campaign(folder, seed, steer=True):
    generators = Generators(ptx=Vocabulary(statements=5).without(["floats", "not", "b64", "i64", "u64", "for"]))
    session = Session(ResolvedBackends({FAULTY: Toolchain()}), executor=InProcess())
    fuzzing = Fuzzing(
        session, Recipe(seed, generators, str(folder), prefix=str(seed)), Limits(programs=160, steer=steer)
    )
    list(fuzzing)
    return fuzzing.finish()


@pytest.mark.full
def test_a_cause_is_reduced_once_and_a_later_campaign_knows_it_and_is_still_red(tmp_path):
    def reduced(record):
        return sum(finding.reduced for finding in record.findings)

    unsteered = campaign(tmp_path / "unsteered", 1, steer=False)
    steered = campaign(tmp_path, 1)
    assert reduced(steered) == len(steered.causes()) == 1 < reduced(unsteered)

    later = campaign(tmp_path, 2)
    assert (reduced(later), later.exit_code) == (0, 1)
    summary = "\n".join(line.plain for line in campaign_lines(later))
    assert "known from 1-" in summary and "0 of them new" in summary


def test_a_finding_gets_its_first_bad_and_first_fixed_release(monkeypatch):
    statuses = {"13.10.1": "pass", "13.0.88": "pass", "13.9.0": "diverged", "13.2.51": "diverged", "13.11.0": "pass"}
    monkeypatch.setattr(releases, "oracle_of", lambda judge, specimen: True)
    monkeypatch.setattr(releases, "status_on", lambda judge, oracle: Status(statuses[judge.spec.ptxas]))
    runner = type("Runner", (), {"toolchain": lambda self, spec: Toolchain(version=spec.ptxas)})()
    finding = Finding(0, Result("a", "ptx-O3", Status.DIVERGED), 1, 1)
    releases.add_history(finding, Judge(runner, BackendSpec("ptx-O3", ptxas="13.9.0"), 1), None, list(statuses))
    assert (finding.first_bad, finding.first_fixed) == ("13.2.51", "13.10.1")


def test_findings_share_a_cause_only_with_the_same_cures_and_releases():
    def found(number, *links, releases=()):
        operations = frozenset(label for link in links for label in link if not label.startswith("a "))
        cause = Cause(str(number), "ptx", "", WRONG, frozenset(Link(*link) for link in links), operations, frozenset())
        finding = Finding(number, Result("", "ptx-O3", Status.DIVERGED, failure=Failure("", "")), 2, 9, reduced=True)
        finding.releases = dict(releases)
        finding.first_bad = next(iter(finding.releases), "")
        return Found(finding, {}, cause)

    every = [
        found(0, ("neg.i32", "addc.i32")),
        found(1, ("neg.i64", "addc.i64"), ("a literal", "addc.i64")),
        found(2, ("mul.i32", "addc.i32"), ("addc.i32", "neg.i32")),  # the unusual operation, beside others
        found(3, ("neg.i32", "addc.i32"), releases={"13.4.59": Status.DIVERGED}),
        found(4, ("neg.i32", "min/max.i32"), ("min/max.i32", "min/max.i32")),
        found(5, ("neg.i64", "min/max.i64"), ("a load", "neg.i64")),  # number 4 needs all that this one does
        found(6, ("neg.f32", "min/max.f32")),
        found(7, ("not.i32", "min/max.i32")),
    ]
    assign_causes(every)
    record = Campaign(1, findings=[each.finding for each in every])
    groups = [[finding.program for finding in group] for group in record.causes()]
    assert groups == [[0, 1, 2], [4, 5], [3], [6], [7]]
    assert every[4].finding.result.cause == "neg.i64 into min/max.i64 (ptx-O3)"


def crash():
    signal.signal(signal.SIGSEGV, signal.SIG_DFL)
    os.kill(os.getpid(), signal.SIGSEGV)


def test_the_assemblers_process_is_replaced_after_a_crash_or_a_hang():
    child = Child()
    with pytest.raises(ChildProcessError, match="died of signal 11"):
        child.call(crash, 20)
    with pytest.raises(TimeoutError):
        child.call(partial(time.sleep, 20), 0.05)
    with pytest.raises(ValueError, match="negative"):
        child.call(partial(bytes, -1), 20)
    assert child.call(partial(bytes, 2), 20) == b"\0\0"
    with pytest.raises(ChildProcessError):
        child.call(crash, 20)


@pytest.mark.provokes("timeout")
def test_a_hurried_ptxas_is_stopped(write):
    ptxas = write("#!/bin/sh\nexec sleep 20\n", "ptxas")
    os.chmod(ptxas, 0o755)
    with pytest.raises(CompilerTimeout):
        Assembler("sm_90", 3, str(ptxas), seconds=0.05).assemble(EMPTY_KERNEL)
