"""A bug report that needs only the CUDA toolkit: the kernel, a host program that checks it, and a script."""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Iterator
from importlib.resources import files

import jinja2
import numpy as np

from lanediff.backends.cuda.assemblers import Assembler
from lanediff.backends.cuda.engine import LEVELS
from lanediff.backends.emit.cuda import COMPILE_FLAGS
from lanediff.backends.emit.ptx import entry_name
from lanediff.backends.emit.targets import DEFAULT_TARGET
from lanediff.backends.engine import GUARD_BYTES, Observation
from lanediff.diagnosis.blame import LADDERS
from lanediff.oracle.atomic_log import LoggedPlan, with_log
from lanediff.oracle.oracle import Oracle
from lanediff.oracle.verdict import Judge, Verdict
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.launch.code import Role
from lanediff.reference.launch.plan import Plan
from lanediff.reference.types import U32, Array, Type
from lanediff.reports.records import Result, Status, Toolchain

WORDS_CHECKED = 16
GUARD_BYTE = 0xA5
Word = tuple[str, int, int]  # a buffer, an index and bits


def reproducer_files(
    judge: Judge, oracle: Oracle, result: Result, verdict: Verdict, toolchain: Toolchain
) -> dict[str, str]:
    """None for a plug-in, nor for a divergence that leaves no trace in memory, such as a race that `cpu` reports."""
    spec, failure, plan = judge.spec, result.failure, oracle.case.subject
    replayed = bool(verdict.prediction and verdict.prediction.log)
    checks = [*_guard_words(verdict, plan), *([] if replayed else _wrong_words(verdict))]
    forbidden = None if checks else verdict.unexplained
    if forbidden:
        plan, checks = _whole_result(plan, *forbidden)
    if spec.name not in LADDERS or (verdict.status is Status.DIVERGED and not checks):
        return {}
    [launch], through_cuda = plan.launches, spec.name.startswith("nvrtc")
    kernel = launch.kernel
    assert failure and isinstance(kernel, Kernel)
    *ptxas_flags, level = Assembler(DEFAULT_TARGET, LEVELS.get(spec.name, 3), flags=spec.ptxas_flags).flags
    facts = {
        "entry": entry_name(kernel) + "_kernel" * through_cuda,
        "groups": launch.groups,
        "workgroup": kernel.workgroup,
        "arguments": list(_arguments(plan, kernel)),
        "checks": [
            {"argument": kernel.declared.index(name), "index": at, "bits": hex(bits)} for name, at, bits in checks
        ],
        "forbidden": bool(forbidden),
        "guard_bytes": 2 * GUARD_BYTES,  # a run pads its guards up to that
        "guard_byte": hex(GUARD_BYTE),
        "arch": toolchain.arch or DEFAULT_TARGET,
        "through_cuda": through_cuda,
        "through_driver": spec.name == "ptx-jit",
        "ptxas_flags": shlex.join(ptxas_flags),
        "levels": list(dict.fromkeys(["0", level.removeprefix("-O")])),
        "nvcc_flags": shlex.join((*COMPILE_FLAGS, *spec.nvrtc_flags)),
        "toolchain": toolchain,
        "result": result,
        "failure": failure,
    }
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    rendered = {
        name: environment.from_string((files(__package__) / f"{name}.j2").read_text(encoding="utf-8")).render(facts)
        for name in ("README.txt", "main.cu", "run.sh")
    }
    return rendered | {"kernel.cu" if through_cuda else "kernel.ptx": judge.runner.code(spec, plan)}


def _arguments(plan: Plan, kernel: Kernel) -> Iterator[dict[str, object]]:
    for param in kernel.params:
        if param.role is Role.SCALAR:
            yield _argument(param.name, param.type, np.array([plan.launches[0].args[param.name]]))
        else:
            yield _argument(param.name, param.type, plan.buffers[param.name].data, is_buffer=True)
    for name in kernel.measured:
        yield _argument(f"len({name})", U32, np.array([len(plan.buffers[name].data)], np.uint32))


def _wrong_words(verdict: Verdict) -> Iterator[Word]:
    for mismatch in verdict.mismatches:
        expected = mismatch.expected.view(mismatch.check.type.raw)
        yield from ((mismatch.check.buffer, at, int(expected[at])) for at in mismatch.wrong[:WORDS_CHECKED].tolist())


def _guard_words(verdict: Verdict, plan: Plan) -> Iterator[Word]:
    for name, index in verdict.overruns:
        yield name, index, int.from_bytes([GUARD_BYTE] * plan.buffers[name].type.size)


def _whole_result(plan: Plan, logged: LoggedPlan, outcome: Observation) -> tuple[Plan, list[Word]]:
    """Atomics have many right results, so the program looks for the wrong one again, as a litmus test does."""
    plan = with_log(plan, logged.logged, max(logged.records(outcome), 1)).plan
    words = []
    for name, buffer in plan.buffers.items():
        if name in plan.writable:
            final = outcome.changed.get(name, buffer.data)[: len(buffer.data)]
            words += [(name, at, bits) for at, bits in enumerate(final.view(buffer.type.raw).tolist())]
    return plan, words


def _argument(name: str, kind: Type, data: Array, is_buffer: bool = False) -> dict[str, object]:
    words = textwrap.fill(", ".join(map(hex, data.view(kind.raw).tolist())), 100, subsequent_indent=" " * 8)
    return {"name": name, "size": kind.size, "is_float": kind.is_float, "is_buffer": is_buffer, "words": words}
