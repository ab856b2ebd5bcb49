"""Turns a failing program into a finding: its record, a case file, and a reproducer."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lanediff.diagnosis.blame import REPORT
from lanediff.diagnosis.features import name_of
from lanediff.diagnosis.results import result_of
from lanediff.generators.fuzz.language.export import case_files
from lanediff.generators.fuzz.language.program import Program
from lanediff.oracle.oracle import Oracle, build_oracle
from lanediff.oracle.verdict import Judge, Verdict
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import Op
from lanediff.reference.language.parser import parse_kernel
from lanediff.reference.language.printer import print_kernel
from lanediff.reference.source import Source
from lanediff.reference.types import BOOL, Array, Type
from lanediff.reports.records import Finding, Result, Status

from .reproducer import reproducer_files

COMMENT_LINES = 2  # of a case file, above `program:`
WIDTH_MARK = "~"  # starts a trait that is a width, not an operation or a construct
# Operations that an optimiser treats alike, and that one bug therefore shows through.
ALIKE = {
    **dict.fromkeys((Op.EQ, Op.NE, Op.LT, Op.LE, Op.GT, Op.GE), "a comparison"),
    **dict.fromkeys((Op.MIN, Op.MAX), "`min` or `max`"),
    **dict.fromkeys((Op.ROTL, Op.ROTR), "a rotation"),
    **dict.fromkeys((Op.ADD, Op.SUB), "a sum"),
    **dict.fromkeys((Op.ADD_SAT, Op.SUB_SAT), "a saturating sum"),
    **dict.fromkeys((Op.DIV, Op.REM), "a division"),
}
ORDERING = (Op.LT, Op.LE, Op.GT, Op.GE, Op.MIN, Op.MAX)
CONSTRUCTS = {n.For: "a loop", n.While: "a loop", n.Barrier: "a barrier", n.If: "a branch", n.Choose: "a branch"}


@dataclass
class Found:
    finding: Finding
    files: dict[str, bytes]  # by path within the findings folder
    traits: frozenset[str]


def traits_of(kernel: n.Kernel) -> frozenset[str]:
    """What is left of a reduced program is what its bug needs."""
    traits, kinds, signs = set(), set(), set()
    addressing = {id(x) for node in kernel.nodes if isinstance(node, n.Load | n.Store) for x in n.walk([node.index])}
    for node in (node for node in kernel.nodes if id(node) not in addressing):
        if isinstance(node, n.Apply | n.Atomic) and node.op not in (Op.CAST, Op.BITCAST):
            op = Op.NEG if _is_taken_from_zero(node) else node.op
            traits.add(ALIKE.get(op) or name_of(op))
            kinds.add(kind := node.operand_type if isinstance(node, n.Apply) else node.type)
            signs |= {kind.is_signed} if op in ORDERING and kind.is_integer else set()
        elif isinstance(node, n.Apply) and node.type.is_float != node.args[0].type.is_float:
            traits.add("a float conversion")
        elif type(node) in CONSTRUCTS:
            traits.add(CONSTRUCTS[type(node)])
    traits |= {"signed and unsigned order"} if len(signs) > 1 else set()
    return frozenset(traits | {WIDTH_MARK + _width(kind) for kind in kinds if kind is not BOOL})


def _is_taken_from_zero(node: n.Apply | n.Atomic) -> bool:
    return node.op is Op.SUB and isinstance(first := node.args[0], n.Const) and first.bits == 0


def _width(kind: Type) -> str:
    if kind.is_float:
        return str(kind)
    return f"{kind.bits}-bit" if kind.bits > 16 else "narrow"


def assign_causes(found: Sequence[Found]) -> None:
    """A finding joins the simplest other whose traits it has too, since a reduction may keep something spare."""
    reduced = sorted((x for x in found if x.finding.reduced), key=lambda x: (len(x.traits), sorted(x.traits)))
    for item in found:
        failure = item.finding.result.failure
        assert failure
        if not item.finding.reduced:
            failure.cause = f"not reduced ({_stage(item)})"
            continue
        near = (x for x in reduced if x.traits <= item.traits and _stage(x) == _stage(item))
        least = 2 if item.finding.result.status is Status.DIVERGED else 1  # a width alone is no cause
        traits = next(x.traits for x in near if len(x.traits) >= least or x.traits == item.traits)
        failure.cause = f"{_title(traits)} ({_stage(item)})"


def _title(traits: frozenset[str]) -> str:
    widths = {trait for trait in traits if trait.startswith(WIDTH_MARK)}
    parts = ", ".join(sorted(traits - widths)) or "loads, stores and casts"
    return f"{parts}; {', '.join(sorted(x.removeprefix(WIDTH_MARK) for x in widths))}" if widths else parts


def _stage(item: Found) -> str:
    result = item.finding.result
    stage = result.failure.blame.stage if result.failure and result.failure.blame else result.backend
    return stage if result.status is Status.DIVERGED else f"{stage}, {result.status}"


def document(judge: Judge, program: Program, stem: str, folder: str, earlier: Verdict | None = None) -> Found | None:
    """None if it does not fail now. `earlier` is a failure seen before, which stands as a flake in that event."""
    path = os.path.join(folder, f"{stem}.yaml")
    program = _as_saved(program, path)
    oracle = build_oracle(replace(program.case(stem), selector=(path,)), judge.runner, judge.spec, judge.timeout)
    verdicts = [judge.verdict(oracle)]
    if verdicts[0].status is Status.PASS:
        if not earlier:
            return None
        verdicts.append(earlier)
    result = result_of(judge, oracle, verdicts)
    toolchain = judge.runner.toolchain(judge.spec)
    comments = [f"{result.status.capitalize()} on {judge.spec.label}: {toolchain}.", _evidence(result)]
    files = case_files(program, stem, comments, _answers(oracle))
    extra = reproducer_files(judge, oracle, result, verdicts[-1], toolchain)
    files |= {f"{stem}/{name}": content.encode() for name, content in extra.items()}
    reproducer = os.path.join(folder, stem, "run.sh") if extra else ""
    if result.failure and extra:
        result.failure.fix = result.failure.fix.replace(REPORT, "send NVIDIA the reproducer")
    finding = Finding(0, result, program.statements, program.statements, case_file=path, reproducer=reproducer)
    return Found(finding, files, traits_of(program.kernel))


def _as_saved(program: Program, path: str) -> Program:
    """With the line numbers that it will have in its case file."""
    text, first_line = print_kernel(program.kernel), COMMENT_LINES + 2
    lines = tuple(range(first_line, first_line + text.count("\n") + 1))
    return replace(program, kernel=parse_kernel(Source(text, path, lines)))


def _evidence(result: Result) -> str:
    assert result.failure
    for diff in result.failure.diffs[:1]:
        word = diff.words[0]
        actual, expected = f"{word.actual} ({word.actual_value})", f"{word.expected} ({word.expected_value})"
        return f"{diff.buffer}[{word.index}] was {actual}, not {expected}."
    return "".join(filter(str.isprintable, result.failure.message.partition("\n")[0]))


def _answers(oracle: Oracle) -> dict[str, Array]:
    """For the buffers that have one right answer in every word."""
    prediction = oracle.prediction
    assert prediction
    return {
        name: prediction.expected.buffers[name]
        for name in oracle.case.subject.buffers
        if name in oracle.case.subject.writable and not prediction.bounds and name not in prediction.order.reach
        if name not in prediction.written or prediction.written[name].all()
    }
