"""Writes a program as a case file."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence

from lanediff.generators.fuzz.spelling import DataWriter, spelled_tolerance
from lanediff.reference.language.printer import print_kernel
from lanediff.reference.types import Array

from .program import Program


def case_files(
    program: Program, stem: str, comments: Sequence[str] = (), expect: Mapping[str, Array] | None = None
) -> dict[str, bytes]:
    """The files by name; the first is the case file."""
    writer = DataWriter(stem)
    types = {param.name: param.type for param in program.kernel.params}

    lines = [f"# {' '.join(comment.split())}" for comment in comments]
    lines.append("program: |")
    lines.append(textwrap.indent(print_kernel(program.kernel), "  ").rstrip())
    if program.is_linear:
        lines.append(f"lanes: {program.lanes}")
    else:
        lines.append(f"groups: {list(program.groups)}")

    lines.append("args:")
    for name, kind in types.items():
        lines.append(f"  {name}: {writer.argument(name, kind, program.args[name])}")
    if expect:
        lines.append("expect:")
        for name, data in expect.items():
            lines.append(f"  {name}: {writer.array(f'{name}.expected', types[name], data)}")
    if program.rules:
        lines.append("compare:")
        for name, rule in program.rules.items():
            lines.append(f"  {name}: {spelled_tolerance(rule)}")

    text = "\n".join(lines) + "\n"
    return {f"{stem}.yaml": text.encode(), **writer.files}
