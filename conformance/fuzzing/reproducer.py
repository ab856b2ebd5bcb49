"""A bug report that needs only the CUDA toolkit: the kernel, a host program that checks it, and a script."""

from __future__ import annotations

import shlex
import textwrap
from importlib.resources import files

import jinja2
import numpy as np

from lanediff.backends.cuda.assemblers import Assembler
from lanediff.backends.emit.cuda import COMPILE_FLAGS
from lanediff.backends.emit.ptx import entry_name
from lanediff.backends.emit.targets import DEFAULT_TARGET
from lanediff.reference.language.nodes import Kernel, Role
from lanediff.reference.language.types import U32, Array, Type
from lanediff.reports.records import Result, Toolchain

from ..judging.blame import LADDERS
from ..judging.standard import Standard
from ..judging.verdict import Judge, Verdict

WORDS_CHECKED = 16


def reproducer_files(
    judge: Judge, standard: Standard, result: Result, verdict: Verdict, toolchain: Toolchain
) -> dict[str, str]:
    """None for a plug-in, nor where only the log of atomics shows the failure."""
    spec, failure, plan = judge.spec, result.failure, standard.case.subject
    [launch], replayed = plan.launches, bool(verdict.prediction and verdict.prediction.log)
    kernel, through_cuda = launch.kernel, spec.name.startswith("nvrtc")
    assert failure and isinstance(kernel, Kernel)
    if (
        spec.name not in LADDERS
        or replayed
        or (standard.logged and not verdict.mismatches and result.status == "diverged")
    ):
        return {}
    arguments = [
        _argument(x.name, x.type, np.array([launch.args[x.name]]))
        if x.role is Role.SCALAR
        else _argument(x.name, x.type, plan.buffers[x.name].data, True)
        for x in kernel.params
    ]
    arguments += [
        _argument(f"len({name})", U32, np.array([len(plan.buffers[name].data)], np.uint32)) for name in kernel.measured
    ]
    checks = [
        {
            "argument": kernel.declared.index(x.check.buffer),
            "index": at,
            "expected": hex(x.expected.view(x.check.type.raw)[at]),
        }
        for x in verdict.mismatches
        for at in x.wrong[:WORDS_CHECKED].tolist()
    ]
    *ptxas_flags, level = Assembler(DEFAULT_TARGET, 3, flags=spec.ptxas_flags).flags
    facts = {
        "entry": entry_name(kernel) + "_kernel" * through_cuda,
        "groups": launch.groups,
        "workgroup": kernel.workgroup,
        "arguments": arguments,
        "checks": checks,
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


def _argument(name: str, kind: Type, data: Array, is_buffer: bool = False) -> dict[str, object]:
    words = textwrap.fill(", ".join(map(hex, data.view(kind.raw).tolist())), 100, subsequent_indent=" " * 8)
    return {"name": name, "size": kind.size, "is_float": kind.is_float, "is_buffer": is_buffer, "words": words}
