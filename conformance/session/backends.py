"""Turns the backends and toolchains that a user asked for into those that will run. Nothing ever falls back."""

from __future__ import annotations

import os
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lanediff.backends.spec import CUDA_BACKENDS, BackendSpec
from lanediff.isolation.runner import Runner
from lanediff.reference.errors import InputError, NoGpu, Unavailable
from lanediff.reports.records import Toolchain

ASSEMBLED = ("ptx-O0", "ptx-O3")


@dataclass(frozen=True)
class Request:
    backends: Sequence[str] = ("cuda",)
    ptxas: Sequence[str] = ()
    nvrtc: Sequence[str] = ()
    ptxas_flags: Sequence[str] = ()
    nvrtc_flags: Sequence[str] = ()
    device: int = 0
    fault: str = ""

    @property
    def alters_toolchains(self) -> bool:
        """The shipped expectations describe the toolchains as they come, not under a fault or extra flags."""
        return bool(self.fault or self.ptxas_flags or self.nvrtc_flags)


@dataclass
class ResolvedBackends:
    toolchains: dict[BackendSpec, Toolchain]
    notes: list[str] = field(default_factory=list)

    @property
    def specs(self) -> tuple[BackendSpec, ...]:
        return tuple(self.toolchains)

    @property
    def by_label(self) -> dict[str, Toolchain]:
        return {spec.label: toolchain for spec, toolchain in self.toolchains.items()}


def resolve_backends(request: Request, runner: Runner, gpu_backends: Sequence[str] = CUDA_BACKENDS) -> ResolvedBackends:
    """`gpu_backends` is what `cuda` stands for. Raises Unavailable unless every backend starts."""
    if request.fault:
        from lanediff.backends.faults.named import fault_named

        fault_named(request.fault)
    aliases, notes = {"cuda": list(gpu_backends)}, []
    if "auto" in request.backends:
        try:
            runner.toolchain(BackendSpec("ptx-jit", device=request.device))
            aliases["auto"] = aliases["cuda"]
            notes.append("`auto` chose `cuda`")
        except NoGpu as absence:
            aliases["auto"] = ["cpu"]
            notes.append(f"`auto` chose `cpu`: {absence.message}")
    names = list(dict.fromkeys(name for asked in request.backends for name in aliases.get(asked, [asked])))
    if (request.ptxas or request.ptxas_flags) and not set(names) & set(ASSEMBLED):
        raise InputError("no backend of this run uses the ptxas options", "add `--backend ptx-O3`.")
    if (request.nvrtc or request.nvrtc_flags) and not any(name.startswith("nvrtc") for name in names):
        if len(request.nvrtc) > 1:
            raise InputError("no backend of this run compares several NVRTCs", "add `--backend nvrtc` or `nvrtc-cpu`.")
        nvrtc = runner.toolchain(_variants("nvrtc-cpu", request)[0])
        notes.append(f"only own kernels go through {nvrtc.compiler} {nvrtc.version} {nvrtc.flags}".rstrip())
    specs = list(dict.fromkeys(spec for name in names for spec in _variants(name, request)))
    toolchains = {
        x: Toolchain(device="reference interpreter") if x.name == "reference" else runner.toolchain(x) for x in specs
    }
    return ResolvedBackends(_tagged(toolchains), notes)


def own_kernel_compiler(lineup: ResolvedBackends, runner: Runner) -> list[str]:
    """A note on the NVRTC that compiles .cu files, where nothing else in the lineup names it."""
    first = lineup.specs[0]
    if first.nvrtc or first.nvrtc_flags or any(spec.name.startswith("nvrtc") for spec in lineup.specs):
        return []
    try:
        return [f".cu files go through NVRTC {runner.toolchain(BackendSpec('nvrtc-cpu')).version}"]
    except Unavailable:
        return []


def _variants(name: str, request: Request) -> list[BackendSpec]:
    assemblers = [_program(path) for path in request.ptxas] or [""]
    libraries = [os.path.abspath(path) for path in request.nvrtc] or [""]
    # Every backend keeps the NVRTC, which compiles own kernels for it.
    base = BackendSpec(
        name, nvrtc=libraries[0], nvrtc_flags=tuple(request.nvrtc_flags), device=request.device, fault=request.fault
    )
    if name in ASSEMBLED:
        return [replace(base, ptxas=path, ptxas_flags=tuple(request.ptxas_flags)) for path in assemblers]
    return [replace(base, nvrtc=path) for path in libraries] if name.startswith("nvrtc") else [base]


def _program(path: str) -> str:
    if not (found := shutil.which(path)):
        raise Unavailable(f"`{path}` is not a program that can be run", "give `--ptxas` the path of a ptxas.")
    return os.path.abspath(found)


def _tagged(toolchains: dict[BackendSpec, Toolchain]) -> dict[BackendSpec, Toolchain]:
    names, seen, tagged = Counter(spec.name for spec in toolchains), Counter[str](), {}
    for spec, toolchain in toolchains.items():
        seen[key := f"{spec.name}@{toolchain.version}"] += 1
        tag = toolchain.version + (f"-{seen[key]}" if seen[key] > 1 else "")
        tagged[replace(spec, tag=tag) if names[spec.name] > 1 else spec] = toolchain
    return tagged
