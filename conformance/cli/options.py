"""Options that several commands take."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lanediff.backends.spec import OwnCompiler
from lanediff.reference.errors import InputError
from lanediff.session import suites
from lanediff.session.backends import Request

TOOLCHAIN = "Toolchain"
REPORTS = "Reports"

Selectors = Annotated[
    list[str] | None,
    Argument(metavar="[PATH or ID]...", help="Case files, folders or id prefixes. The shipped suites by default."),
]
Backends = Annotated[
    list[str] | None,
    Option(
        "--backend",
        metavar="NAME",
        help="cuda (the default), ptx-jit, ptx-O0, ptx-O3, nvrtc, cpu, nvrtc-cpu, compiler, compiler-cpu, "
        "auto, reference, webgpu, pipe:COMMAND, or a plug-in. Repeatable.",
    ),
]
Ptxas = Annotated[
    list[str] | None, Option(metavar="PATH", help="Assemble with this ptxas. Repeatable.", rich_help_panel=TOOLCHAIN)
]
Nvrtc = Annotated[
    list[str] | None,
    Option(metavar="PATH", help="Compile with this libnvrtc.so. Repeatable.", rich_help_panel=TOOLCHAIN),
]
PtxasFlags = Annotated[
    list[str] | None,
    Option("--ptxas-flag", metavar="FLAG", help="An extra flag for the assembler.", rich_help_panel=TOOLCHAIN),
]
NvrtcFlags = Annotated[
    list[str] | None, Option("--nvrtc-flag", metavar="FLAG", help="An extra flag for NVRTC.", rich_help_panel=TOOLCHAIN)
]
Device = Annotated[int, Option(min=0, help="Which GPU, as `lanediff doctor` numbers them.", rich_help_panel=TOOLCHAIN)]
Compilers = Annotated[
    list[str] | None,
    Option(
        "--compiler",
        metavar="COMMAND",
        help="Test this command, which compiles {source} to {ptx}, or a plug-in. Repeatable.",
        rich_help_panel=TOOLCHAIN,
    ),
]
FrontEnd = Annotated[
    OwnCompiler | None,
    Option(help="What compiles your .cu files. nvcc, unless other options name a compiler.", rich_help_panel=TOOLCHAIN),
]
Target = Annotated[
    str,
    Option(
        metavar="ARCH",
        help="The GPU to compile for, such as sm_80. The device's own by default, or sm_90 with no device.",
        rich_help_panel=TOOLCHAIN,
    ),
]
Fault = Annotated[str, Option(metavar="NAME", help="Inject a known kind of bug; `lanediff mutate --list` names them.")]
Jobs = Annotated[int | None, Option(min=1, max=1024, help="Worker processes. One for each core by default.")]
Timeout = Annotated[float, Option(min=0.1, max=1e6, metavar="SECONDS", help="For one compilation or one case.")]
Json = Annotated[Path | None, Option(metavar="FILE", help="Save the results as JSON.", rich_help_panel=REPORTS)]
Html = Annotated[
    Path | None, Option(metavar="FILE", help="Write a self-contained HTML report.", rich_help_panel=REPORTS)
]
Junit = Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML.", rich_help_panel=REPORTS)]
Expectations = Annotated[list[Path] | None, Option(metavar="FILE", help="Known failures. Repeatable.")]
WriteExpectations = Annotated[Path | None, Option(metavar="FILE", help="Record this run's failures as known.")]
Shard = Annotated[str, Option(metavar="I/N", help="Take one of N stable parts of the cases.")]
Out = Annotated[Path, Option(metavar="DIR", help="Where case files and reproducers are saved.")]


def read_shard(text: str) -> suites.Shard:
    found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(f"`{text}` is not a shard", "write `--shard 2/8`; shards count from 1.")
    return suites.Shard(int(found[1]), int(found[2]))


def request(
    backends: list[str],
    *,
    ptxas: list[str] | None,
    ptxas_flags: list[str] | None,
    device: int,
    nvrtc: list[str] | None = None,
    nvrtc_flags: list[str] | None = None,
    compilers: list[str] | None = None,
    front_end: OwnCompiler | None = None,
    target: str = "",
    fault: str = "",
    single: bool = False,
) -> Request:
    """Typer gives None for a list that is left out."""
    return Request(
        backends,
        ptxas=ptxas or (),
        ptxas_flags=ptxas_flags or (),
        device=device,
        nvrtc=nvrtc or (),
        nvrtc_flags=nvrtc_flags or (),
        compilers=compilers or (),
        front_end=front_end,
        target=target,
        fault=fault,
        single=single,
    )
