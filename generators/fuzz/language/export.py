"""Writes a program as a case file."""

from __future__ import annotations

import io
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np

from lanediff.generators.casefile.case import Rule
from lanediff.reference.language.printer import print_kernel
from lanediff.reference.launch.plan import Buffer
from lanediff.reference.types import Array, Type

from .program import Program

MAX_INLINE = 4096  # elements; a larger buffer goes to a .npy file


def spelled(kind: Type, data: Array) -> str:
    """Bit patterns, except for small integers, which read better in decimal."""
    pairs = zip(data.view(kind.raw).tolist(), data.view(kind.storage).tolist(), strict=True)
    return ", ".join(str(value) if not kind.is_float and abs(value) < 1000 else hex(bits) for bits, value in pairs)


def _tolerance(rule: Rule) -> str:
    return "{" + ", ".join(f"{key}: {value}" for key, value in asdict(rule).items() if value) + "}"


def case_files(
    program: Program, stem: str, comments: Sequence[str] = (), expect: Mapping[str, Array] | None = None
) -> dict[str, bytes]:
    """The files by name; the first is the case file."""
    files: dict[str, bytes] = {}

    def listed(name: str, kind: Type, data: Array) -> str:
        if len(data) > 4 and not np.any(data.view(kind.raw) != data.view(kind.raw)[0]):
            return f"{{fill: {spelled(kind, data[:1])}, count: {len(data)}}}"
        if len(data) <= MAX_INLINE:
            return textwrap.fill(f"[{spelled(kind, data)}]", 100, subsequent_indent="    ", break_on_hyphens=False)
        np.save(saved := io.BytesIO(), data)
        files[f"{stem}.{name}.npy"] = saved.getvalue()
        return f"{{file: {stem}.{name}.npy}}"

    kernel = program.kernel
    lines = [f"# {' '.join(comment.split())}" for comment in comments]
    lines += ["program: |", textwrap.indent(print_kernel(kernel), "  ").rstrip()]
    lines += [f"lanes: {program.lanes}" if program.is_linear else f"groups: {list(program.groups)}", "args:"]
    for param in kernel.params:
        value = program.args[param.name]
        if not isinstance(value, Buffer):
            lines.append(f"  {param.name}: {spelled(param.type, np.array([value]))}")
        else:
            described = f"{{count: {len(value.data)}}}" if value.blank else listed(param.name, param.type, value.data)
            lines.append(f"  {param.name}: {described}")
    if expect:
        lines.append("expect:")
        lines += [f"  {name}: {listed(f'{name}.expected', program.args[name].type, x)}" for name, x in expect.items()]
    if program.rules:
        lines += ["compare:", *(f"  {name}: {_tolerance(rule)}" for name, rule in program.rules.items())]
    return {f"{stem}.yaml": "\n".join([*lines, ""]).encode(), **files}
