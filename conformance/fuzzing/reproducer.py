"""A bug report that does not need lanediff: the kernel, a host program that checks it, and a script."""

from __future__ import annotations

import math
import shlex
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.resources import files
from typing import NamedTuple

import jinja2
import msgspec
import numpy as np

from lanediff.backends.cuda.assemblers import Assembler
from lanediff.backends.descriptor import Assembly, FrontEnd
from lanediff.backends.emit.cuda import COMPILE_FLAGS
from lanediff.backends.emit.ptx import entry_name
from lanediff.backends.emit.targets import DEFAULT_TARGET
from lanediff.backends.engine import GUARD_BYTES, Observation
from lanediff.backends.lowering import cuda_entry_name
from lanediff.backends.pipe.messages import Answer
from lanediff.oracle.atomic_log import LoggedPlan, with_log
from lanediff.oracle.excuses import leeway_of
from lanediff.oracle.exported import exported_case, exported_plan
from lanediff.oracle.judge import Judge
from lanediff.oracle.oracle import Oracle
from lanediff.oracle.verdict import Verdict
from lanediff.reference.errors import CompilerCrash, FailureKind
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.launch.code import Code, Role
from lanediff.reference.launch.plan import Plan
from lanediff.reference.types import U32, Array, Type
from lanediff.reports.records import Result, Status, Toolchain

WORDS_CHECKED = 16
GUARD_BYTE = 0xA5
TEMPLATES = ("README.txt", "main.cu", "run.sh")
PLUGIN_TEMPLATES = ("plugin/README.txt", "plugin/main.py", "plugin/run.sh")


class CheckedWord(NamedTuple):
    buffer: str
    element: int
    bits: int


def reproducer_files(
    judge: Judge, oracle: Oracle, result: Result, verdict: Verdict, toolchain: Toolchain
) -> dict[str, str]:
    """None for a divergence that leaves no trace in memory, such as a race that `cpu` reports."""
    plan = oracle.case.subject
    words = list(_guard_words(verdict, plan))
    if not (verdict.prediction and verdict.prediction.log):  # words that hold for one order of atomics prove nothing
        words += _wrong_words(verdict)
    is_forbidden = False
    if not words and verdict.unexplained:
        plan, words = _whole_result(plan, *verdict.unexplained)
        is_forbidden = True
    if verdict.status is Status.DIVERGED and not words:
        return {}
    if judge.backend.front_end is FrontEnd.NONE:
        forbidden = _as_answers(plan, words) if is_forbidden else []
        return _plugin_files(judge, oracle, plan, forbidden, {"failure": result.failure, "toolchain": toolchain})

    through_cuda = judge.backend.front_end is FrontEnd.NVRTC
    code = _code_files(judge, plan, verdict)
    if not code:
        return {}
    facts = _launch_facts(plan, words, judge.backend.front_end) | _build_facts(judge, toolchain)
    # nvJitLink compiles for linking, which treats calls differently.
    facts["relocatable"] = toolchain.compiler == "nvJitLink" and ".func " in code.get("kernel.ptx", "")
    facts["through_command"] = "compile.sh" in code
    facts |= {"forbidden": is_forbidden, "through_cuda": through_cuda, "result": result, "failure": result.failure}
    return _rendered(TEMPLATES, facts) | code


def _code_files(judge: Judge, plan: Plan, verdict: Verdict) -> dict[str, str]:
    if judge.backend.front_end is FrontEnd.NVRTC:
        return {"kernel.cu": judge.runner.code(judge.spec, plan)}
    code = {}
    if judge.backend.front_end is FrontEnd.CHOSEN:
        code = dict(judge.runner.reproducer(judge.spec, plan))
    if judge.backend.front_end is FrontEnd.EMITTER or verdict.kind is not FailureKind.COMPILER_TIMEOUT:
        with suppress(CompilerCrash):  # which may be the finding
            code["kernel.ptx"] = judge.runner.code(judge.spec, plan)
    return code


def _rendered(names: Iterable[str], facts: Mapping[str, object]) -> dict[str, str]:
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    rendered = {}
    for name in names:
        template = (files(__package__) / f"{name}.j2").read_text(encoding="utf-8")
        rendered[name.rpartition("/")[2]] = environment.from_string(template).render(facts)
    return rendered


def _plugin_files(
    judge: Judge, oracle: Oracle, plan: Plan, forbidden: list[Answer], facts: Mapping[str, object]
) -> dict[str, str]:
    """The exported case and a program that checks it, around the plug-in's own files for running it, if it has any."""
    own_files = judge.runner.reproducer(judge.spec, plan)
    if not own_files:
        return {}
    if forbidden:
        case = exported_plan(oracle.case.id, plan, forbidden)
    else:
        case = exported_case(oracle, leeway_of(oracle, judge.support))
    rendered = _rendered(PLUGIN_TEMPLATES, {**facts, "forbidden": bool(forbidden)})
    return {**own_files, **rendered, "case.json": msgspec.json.encode(case).decode()}


def _as_answers(plan: Plan, words: list[CheckedWord]) -> list[Answer]:
    """The words must be those of whole buffers."""
    answers = []
    for name in dict.fromkeys(word.buffer for word in words):
        kind = plan.buffers[name].type
        bits = np.array([word.bits for word in words if word.buffer == name], kind.raw)
        answers.append(Answer(name, kind, 0, bits.tobytes()))
    return answers


def _launch_facts(plan: Plan, words: list[CheckedWord], front_end: FrontEnd) -> dict[str, object]:
    [launch] = plan.launches
    [kernel] = plan.kernels
    names = [param.name for param in kernel.params]
    return {
        "entry": _entry(kernel, front_end),
        "is_lowered": isinstance(kernel, Kernel),
        "groups": launch.groups,
        "workgroup": kernel.workgroup,
        "arguments": list(_arguments(plan, kernel)),
        "checks": [
            {"argument": names.index(word.buffer), "index": word.element, "bits": hex(word.bits)} for word in words
        ],
        "guard_bytes": 2 * GUARD_BYTES,  # a run pads its guards up to that
        "guard_byte": hex(GUARD_BYTE),
    }


def _entry(kernel: Code, front_end: FrontEnd) -> str:
    if not isinstance(kernel, Kernel):
        return kernel.name
    return entry_name(kernel) if front_end is FrontEnd.EMITTER else cuda_entry_name(kernel)


def _build_facts(judge: Judge, toolchain: Toolchain) -> dict[str, object]:
    *ptxas_flags, level = Assembler(DEFAULT_TARGET, judge.backend.level, flags=judge.spec.ptxas_flags).flags
    return {
        "arch": toolchain.arch or judge.spec.target or DEFAULT_TARGET,
        "through_driver": judge.backend.assembly is Assembly.DRIVER,
        "ptxas_flags": shlex.join(ptxas_flags),
        "levels": list(dict.fromkeys(["0", level.removeprefix("-O")])),
        "nvcc_flags": shlex.join((*COMPILE_FLAGS, *judge.spec.nvrtc_flags)),
        "toolchain": toolchain,
    }


def _arguments(plan: Plan, kernel: Code) -> Iterator[dict[str, object]]:
    for param in kernel.params:
        if param.role is Role.SCALAR:
            yield _argument(param.name, param.type, np.array([plan.launches[0].args[param.name]]))
        else:
            yield _argument(param.name, param.type, plan.buffers[param.name].data, is_buffer=True)
    for name in kernel.measured:
        yield _argument(f"len({name})", U32, np.array([len(plan.buffers[name].data)], np.uint32))


def _argument(name: str, kind: Type, data: Array, is_buffer: bool = False) -> dict[str, object]:
    words = textwrap.fill(", ".join(map(hex, data.view(kind.raw).tolist())), 100, subsequent_indent=" " * 8)
    infinity = hex(kind.to_bits(math.inf) if kind.is_float else 0)
    return {"name": name, "size": kind.size, "infinity": infinity, "is_buffer": is_buffer, "words": words}


def _wrong_words(verdict: Verdict) -> Iterator[CheckedWord]:
    for mismatch in verdict.mismatches:
        expected = mismatch.expected.view(mismatch.check.type.raw)
        for index in mismatch.wrong[:WORDS_CHECKED].tolist():
            yield CheckedWord(mismatch.check.buffer, index, int(expected[index]))


def _guard_words(verdict: Verdict, plan: Plan) -> Iterator[CheckedWord]:
    for name, index in verdict.overruns:
        yield CheckedWord(name, index, int.from_bytes([GUARD_BYTE] * plan.buffers[name].type.size))


def _whole_result(plan: Plan, logged: LoggedPlan, observation: Observation) -> tuple[Plan, list[CheckedWord]]:
    """Atomics have many right results, so the program looks for the wrong one again, as a litmus test does."""
    plan = with_log(plan, logged.logged, max(logged.records(observation), 1)).plan
    words = []
    for name, buffer in plan.buffers.items():
        if name in plan.writable:
            final = observation.changed.get(name, buffer.data)[: len(buffer.data)].view(buffer.type.raw)
            words += [CheckedWord(name, index, bits) for index, bits in enumerate(final.tolist())]
    return plan, words
