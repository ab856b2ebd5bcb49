"""A bug report that needs only the CUDA toolkit: the kernel, a host program that checks it, and a script."""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Iterator
from importlib.resources import files

import jinja2
import numpy as np

from lanediff.backends.cuda.assemblers import Assembler
from lanediff.backends.emit.cuda import COMPILE_FLAGS
from lanediff.backends.emit.ptx import entry_name
from lanediff.backends.emit.targets import DEFAULT_TARGET
from lanediff.reference.language.nodes import Kernel, Role
from lanediff.reference.language.plan import Plan
from lanediff.reference.language.types import U32, Array, Type
from lanediff.reports.records import Result, Status, Toolchain

from ..judging.blame import LADDERS
from ..judging.standard import Standard
from ..judging.verdict import Judge, Verdict

WORDS_CHECKED = 16


def reproducer_files(
    judge: Judge, standard: Standard, result: Result, verdict: Verdict, toolchain: Toolchain
) -> dict[str, str]:
    """None for a plug-in, nor for a divergence that no word shows: a race, a stray store, or the log of atomics."""
    spec, failure, plan = judge.spec, result.failure, standard.case.subject
    [launch], replayed = plan.launches, bool(verdict.prediction and verdict.prediction.log)
    kernel, through_cuda = launch.kernel, spec.name.startswith("nvrtc")
    assert failure and isinstance(kernel, Kernel)
    if spec.name not in LADDERS or replayed or (verdict.status is Status.DIVERGED and not verdict.mismatches):
        return {}
    *ptxas_flags, level = Assembler(DEFAULT_TARGET, 3, flags=spec.ptxas_flags).flags
    facts = {
        "entry": entry_name(kernel) + "_kernel" * through_cuda,
        "groups": launch.groups,
        "workgroup": kernel.workgroup,
        "arguments": list(_arguments(plan, kernel)),
        "checks": list(_checks(verdict, kernel)),
        "arch": toolchain.arch or DEFAULT_TARGET,
        "through_cuda": through_cuda,
        "through_driver": spec.name == "ptx-jit",
        "ptxas_flags": shlex.join(ptxas_flags),
        "level": level.removeprefix("-O"),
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


def _checks(verdict: Verdict, kernel: Kernel) -> Iterator[dict[str, object]]:
    for mismatch in verdict.mismatches:
        argument = kernel.declared.index(mismatch.check.buffer)
        expected = mismatch.expected.view(mismatch.check.type.raw)
        for index in mismatch.wrong[:WORDS_CHECKED].tolist():
            yield {"argument": argument, "index": index, "expected": hex(expected[index])}


def _argument(name: str, kind: Type, data: Array, is_buffer: bool = False) -> dict[str, object]:
    words = textwrap.fill(", ".join(map(hex, data.view(kind.raw).tolist())), 100, subsequent_indent=" " * 8)
    return {"name": name, "size": kind.size, "is_float": kind.is_float, "is_buffer": is_buffer, "words": words}
