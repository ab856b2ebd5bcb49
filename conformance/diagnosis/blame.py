"""Reruns a failure down the stack until one stage explains it."""

from __future__ import annotations

from dataclasses import replace

from lanediff.oracle.oracle import Oracle
from lanediff.oracle.verdict import Judge
from lanediff.reference.errors import LanediffError
from lanediff.reference.language.support import Edge
from lanediff.reports.records import FAILING, Blame, Status

STEADY_RERUNS = 3
# The hardware wraps, but the ISA is silent and LLVM takes the result as undefined.
DISPUTED = Edge.ABS_OF_LOWEST
DISPUTED_NOTE = f"this case takes the {DISPUTED}, which NVIDIA may hold to be undefined: try it without that value."
_PTX = [("cpu", "emitter"), ("ptx-O0", "assembler or hardware")]
# For each backend: the simpler ones to try, each with the stage at fault if it is the first to fail; then the stage
# at fault if none does.
LADDERS: dict[str, tuple[list[tuple[str, str]], str]] = {
    "cpu": ([], "emitter"),
    "ptx-O0": (_PTX[:1], "assembler or hardware"),
    "ptx-O3": (_PTX, "optimiser"),
    "ptx-jit": ([*_PTX, ("ptx-O3", "optimiser")], "driver"),
    "nvrtc-cpu": (_PTX[:1], "front end"),
    "nvrtc": ([*_PTX[:1], ("nvrtc-cpu", "front end"), ("nvrtc-O0", "assembler or hardware")], "optimiser"),
}
REPORT = "`lanediff reduce` shrinks it and writes a reproducer for NVIDIA"
ADVICE = {
    "emitter": "the lowering is wrong before any compiler sees it; `lanediff show ID --ptx` prints it.",
    "kernel": "the kernel itself computes this, even on the PTX interpreter; correct it, or what it is compared with.",
    "front end": f"{{tool}} wrote wrong PTX for valid C++. {REPORT}.",
    "optimiser": f"{{tool}} miscompiles this: it is right at -O0. Try another release; {REPORT}.",
    "assembler or hardware": "it is wrong even at -O0. Try another `--device` and another `--ptxas` to tell which.",
    "driver": f"the driver's compiler ({{tool}}) gets this wrong. Ship a cubin or change the driver; {REPORT}.",
    "flags": "it is right without `{tool}`. If that is not meant to change results, report it to NVIDIA.",
    "backend": "the backend ({tool}) differs from the language; correct it, or narrow its `support`.",
}


def simpler_judges(judge: Judge) -> list[tuple[Judge, str]]:
    rungs = LADDERS.get(judge.spec.name, ([], ""))[0]
    return [(replace(judge, spec=replace(judge.spec, name=name, tag="")), stage) for name, stage in rungs]


def status_on(judge: Judge, oracle: Oracle) -> Status | None:
    """None if that backend cannot start."""
    try:
        return judge.verdict(oracle).status
    except LanediffError:
        return None


def assign_blame(judge: Judge, oracle: Oracle) -> Blame:
    spec, evidence = judge.spec, {}
    stage, flags = LADDERS.get(spec.name, ([], "backend"))[1], " ".join(spec.ptxas_flags + spec.nvrtc_flags)
    for simpler, culprit in simpler_judges(judge):
        if status := status_on(simpler, oracle):
            evidence[simpler.spec.name] = str(status)
        if status in FAILING:
            stage = culprit
            break
    plain = replace(judge, spec=replace(spec, ptxas_flags=(), nvrtc_flags=()))
    if flags and status_on(plain, oracle) is Status.PASS:
        stage, evidence["without the flags"] = "flags", str(Status.PASS)
    reruns = [verdict.status for verdict in next(judge.verdicts([oracle], range(1, STEADY_RERUNS + 1)))]
    steady = Status.PASS not in reruns
    evidence[spec.label] = str(reruns[0] if steady else Status.FLAKY)
    stage = "kernel" if stage == "emitter" and oracle.case.subject.is_own else stage
    toolchain = judge.runner.toolchain(spec)
    compiler = f"{toolchain.compiler} {toolchain.version}".strip() or spec.name
    return Blame(stage, {"kernel": "", "emitter": "lanediff", "flags": flags}.get(stage, compiler), steady, evidence)
