"""Reruns a failure on simpler backends. The stage that the first to fail adds is the one at fault."""

from __future__ import annotations

from dataclasses import replace

from lanediff.backends.descriptor import Assembly, FrontEnd, Place
from lanediff.backends.registry import (
    INTERPRETER,
    SINGLE_GPU_BACKEND,
    own_compiler_of,
    simpler_twins,
    with_own_compiler,
)
from lanediff.backends.spec import OwnCompiler
from lanediff.oracle.judge import Judge
from lanediff.oracle.oracle import Oracle
from lanediff.reference.errors import LanediffError
from lanediff.reference.language.support import Edge
from lanediff.reference.launch.code import CodeKind
from lanediff.reports.records import FAILING, Blame, Status

STEADY_RERUNS = 3
# The hardware wraps, but the ISA is silent and LLVM takes the result as undefined.
DISPUTED = Edge.ABS_OF_LOWEST
DISPUTED_NOTE = f"this case takes the {DISPUTED}, which NVIDIA may hold to be undefined: try it without that value."
REPORT = "`lanediff reduce` shrinks it and writes a reproducer for NVIDIA"
OWN_REPORT = "`lanediff show ID --ptx` prints the PTX for a report to NVIDIA"
COMPILER_REPORT = "`lanediff reduce` shrinks it and writes a reproducer for its authors"
UNPLACED = "code or toolchain"  # the interpreter could not say whether the PTX itself is right
OTHER_FRONT_END = "kernel or compiler"
ADVICE = {
    OTHER_FRONT_END: "it is right with `--front-end nvcc`. Look for undefined behaviour or a macro that tells "
    "compilers apart; if there is neither, this compiler is at fault.",
    UNPLACED: "it is wrong even at -O0, and the PTX interpreter cannot run it. Check the kernel and its PTX first.",
    "emitter": "the lowering is wrong before any compiler sees it; `lanediff show ID --ptx` prints it.",
    "kernel": "the kernel itself computes this, even on the PTX interpreter; correct it, or what it is compared with.",
    "front end": f"{{tool}} wrote wrong PTX for valid C++. {REPORT}.",
    "compiler": f"{{tool}} wrote wrong PTX for a valid kernel. {COMPILER_REPORT}.",
    "optimiser": f"{{tool}} miscompiles this: it is right at -O0. Try another release; {REPORT}.",
    "assembler or hardware": "it is wrong even at -O0. Try another `--device` and another `--ptxas` to tell which.",
    "driver": f"the driver's compiler ({{tool}}) gets this wrong. Ship a cubin or change the driver; {REPORT}.",
    "flags": "it is right without `{tool}`. If that is not meant to change results, report it to NVIDIA.",
    "backend": "the backend ({tool}) differs from the language; correct it, narrow its `support`, or report it.",
}


def simpler_judges(judge: Judge) -> list[Judge]:
    """The simplest first."""
    return [judge.on(twin.name) for twin in simpler_twins(judge.backend)]


def status_on(judge: Judge, oracle: Oracle) -> Status | None:
    """None if that backend cannot start."""
    try:
        return judge.verdict(oracle).without_hazards().status
    except LanediffError:
        return None


def assign_blame(judge: Judge, oracle: Oracle) -> Blame:
    spec = judge.spec
    stage, evidence = _first_stage_to_fail(judge, oracle)
    flags = " ".join(spec.ptxas_flags + spec.nvrtc_flags)
    without_flags = judge.using(replace(spec, ptxas_flags=(), nvrtc_flags=()))
    if flags and status_on(without_flags, oracle) is Status.PASS:
        stage = "flags"
        evidence["without the flags"] = str(Status.PASS)
    if stage == "emitter" and oracle.case.subject.is_own:
        stage = "kernel"
        if _passes_with_nvcc(judge, oracle):
            stage = OTHER_FRONT_END
            evidence["with nvcc"] = str(Status.PASS)
    if stage == "assembler or hardware" and Status.UNSUPPORTED in evidence.values():
        stage = UNPLACED

    verdicts = next(judge.verdicts([oracle], range(1, STEADY_RERUNS + 1)))
    reruns = [verdict.without_hazards().status for verdict in verdicts]
    steady = Status.PASS not in reruns
    evidence[spec.label] = str(reruns[0] if steady else Status.FLAKY)

    tool = flags if stage == "flags" else _tool_of(stage, judge, oracle)
    return Blame(stage, tool, steady, evidence)


def _tool_of(stage: str, judge: Judge, oracle: Oracle) -> str:
    if stage in ("kernel", UNPLACED, OTHER_FRONT_END):
        return ""
    if stage == "emitter":
        return "lanediff"
    at_fault = judge if stage == "compiler" else _assembling(judge, oracle)
    toolchain = judge.runner.toolchain(at_fault.spec)
    return f"{toolchain.compiler} {toolchain.version}".strip() or judge.spec.name


def _passes_with_nvcc(judge: Judge, oracle: Oracle) -> bool:
    if own_compiler_of(judge.spec) is OwnCompiler.NVCC:
        return False
    spec = with_own_compiler(judge.on(INTERPRETER).spec, OwnCompiler.NVCC)
    return status_on(replace(judge, spec=spec), oracle) is Status.PASS


def _assembling(judge: Judge, oracle: Oracle) -> Judge:
    """The backend whose toolchain is this one's assembler. NVRTC assembles only what it has compiled itself."""
    if judge.backend.front_end is FrontEnd.CHOSEN and judge.backend.place is Place.GPU:
        return judge.on(SINGLE_GPU_BACKEND)
    kinds = oracle.case.subject.kinds
    by_nvrtc = CodeKind.CUDA in kinds and own_compiler_of(judge.spec) is OwnCompiler.NVRTC
    if judge.backend.assembly is Assembly.NVRTC and oracle.case.subject.is_own and not by_nvrtc:
        return judge.on(SINGLE_GPU_BACKEND)
    return judge


def _first_stage_to_fail(judge: Judge, oracle: Oracle) -> tuple[str, dict[str, str]]:
    """Also gives the status on each backend that was tried."""
    evidence = {}
    for simpler in simpler_judges(judge):
        status = status_on(simpler, oracle)
        if status:
            evidence[simpler.spec.name] = str(status)
        if status in FAILING:
            return simpler.backend.stage, evidence
    return judge.backend.stage, evidence
