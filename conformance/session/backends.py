"""Turns the backends and toolchains that a user asked for into those that will run. A named one never falls back."""

from __future__ import annotations

import os
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lanediff.backends.descriptor import Assembly, Descriptor, FrontEnd, Place
from lanediff.backends.emit.targets import gpu_named, target_for
from lanediff.backends.registry import (
    COMPILER,
    COMPILER_ALONE,
    DRIVER_ALONE,
    INTERPRETER,
    NVRTC_ALONE,
    SINGLE_GPU_BACKEND,
    descriptor_of,
    listed,
    own_compiler_of,
    with_own_compiler,
)
from lanediff.backends.spec import BackendSpec, OwnCompiler, is_plugin_name
from lanediff.isolation.runner import Runner, shared_runner
from lanediff.reference.errors import InputError, NoGpu, OldDriver, Unavailable
from lanediff.reports.records import Toolchain


@dataclass(frozen=True)
class Request:
    backends: Sequence[str] = ("cuda",)
    ptxas: Sequence[str] = ()
    nvrtc: Sequence[str] = ()
    ptxas_flags: Sequence[str] = ()
    nvrtc_flags: Sequence[str] = ()
    device: int = 0
    fault: str = ""
    single: bool = False  # `cuda` then stands for one backend, and not for all that use the GPU
    target: str = ""
    compilers: Sequence[str] = ()
    front_end: OwnCompiler | None = None

    @property
    def alters_toolchains(self) -> bool:
        """The shipped expectations describe the toolchains as they come, not under a fault or extra flags."""
        return bool(self.fault or self.ptxas_flags or self.nvrtc_flags)

    def refuse_reference(self, message: str, fix: str) -> None:
        """For a command that needs something to run."""
        if any(descriptor_of(name).place is Place.NOWHERE for name in self.backends):
            raise InputError(message, fix)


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


def resolve_backends(request: Request, runner: Runner | None = None) -> ResolvedBackends:
    """Raises Unavailable unless every backend starts."""
    runner = runner or shared_runner()
    if request.fault:
        from lanediff.backends.faults.named import fault_named

        fault_named(request.fault)
    names, notes = _without_aliases(request, runner)
    backends = [descriptor_of(name) for name in names]
    if (request.ptxas or request.ptxas_flags) and not any(x.assembly is Assembly.PTXAS for x in backends):
        raise InputError("no backend of this run uses the ptxas options", "add `--backend ptx-O3`.")
    if (request.nvrtc or request.nvrtc_flags) and not any(x.front_end is FrontEnd.NVRTC for x in backends):
        if request.front_end not in (None, OwnCompiler.NVRTC):
            raise InputError("nothing in this run uses the NVRTC options", "leave out `--front-end`.")
        if len(request.nvrtc) > 1:
            raise InputError("no backend of this run compares several NVRTCs", "add `--backend nvrtc` or `nvrtc-cpu`.")
        nvrtc = runner.toolchain(_variants(NVRTC_ALONE, request)[0])
        notes.append(f"only own kernels go through {nvrtc.compiler} {nvrtc.version} {nvrtc.flags}".rstrip())
    notes += _compiler_notes(request, backends, runner)
    specs = [spec for name in names for spec in _variants(name, request)]
    own_compiler = _own_compiler(request, specs[0])
    specs = [with_own_compiler(spec, own_compiler) for spec in _for_one_gpu(specs, runner)]
    return ResolvedBackends(_tagged({spec: runner.toolchain(spec) for spec in specs}), notes)


def _without_aliases(request: Request, runner: Runner) -> tuple[list[str], list[str]]:
    """The names of the backends, and notes on what the aliases stand for."""
    aliases = {"cuda": [SINGLE_GPU_BACKEND] if request.single else listed(Place.GPU)}
    without_a_gpu = INTERPRETER
    if request.compilers:
        aliases["cuda"] = [COMPILER]
        without_a_gpu = COMPILER_ALONE
    notes = []
    if "auto" in request.backends:
        try:
            runner.toolchain(BackendSpec(DRIVER_ALONE, device=request.device))
            aliases["auto"] = aliases["cuda"]
            notes.append(f"`auto` chose `{COMPILER if request.compilers else 'cuda'}`")
        except NoGpu as absence:
            aliases["auto"] = [without_a_gpu]
            notes.append(f"`auto` chose `{without_a_gpu}`: {absence.message}")
    names = list(dict.fromkeys(name for asked in request.backends for name in aliases.get(asked, [asked])))
    too_new = _too_new_for_the_driver(request, [name for name in names if name not in request.backends], runner)
    if too_new:
        problem = next(iter(too_new.values()))
        notes.append(f"left out, and not tested: {', '.join(too_new)}, because {problem.message}")
        names = [name for name in names if name not in too_new]
        if DRIVER_ALONE not in names:
            names.insert(0, DRIVER_ALONE)
    return names, notes


def _too_new_for_the_driver(request: Request, names: list[str], runner: Runner) -> dict[str, OldDriver]:
    """Of the backends that an alias brought. A user who names a compiler or its flags is asking for its backend."""
    if request.compilers or request.ptxas or request.nvrtc or request.ptxas_flags or request.nvrtc_flags:
        return {}
    problems = {}
    for name in names:
        try:
            runner.toolchain(_variants(name, request)[0])
        except OldDriver as problem:
            problems[name] = problem
    return problems


def _compiler_notes(request: Request, backends: list[Descriptor], runner: Runner) -> list[str]:
    """Refuses a `--compiler` that nothing would use. What the toolchains' own lines leave unsaid is noted."""
    commands = [text for text in request.compilers if not is_plugin_name(text)]
    if request.front_end is OwnCompiler.COMMAND and not commands:
        raise InputError("`--front-end compiler` needs a command", "add `--compiler 'COMMAND {source} {ptx}'`.")
    testing = [backend for backend in backends if backend.front_end is FrontEnd.CHOSEN]
    if request.compilers and not testing:
        if len(request.compilers) > 1 or not commands or request.front_end not in (None, OwnCompiler.COMMAND):
            raise InputError("no backend of this run uses `--compiler`", "add `--backend compiler` or `compiler-cpu`.")
        return ["only own kernels go through `--compiler`"]
    if not any(backend.place is Place.GPU for backend in testing):
        return []
    assemblers = [runner.toolchain(spec) for spec in _variants(SINGLE_GPU_BACKEND, request)]
    return [f"the compiler's PTX is assembled by {x.compiler} {x.version} {x.flags}" for x in assemblers]


def _for_one_gpu(specs: list[BackendSpec], runner: Runner) -> list[BackendSpec]:
    """In a run that has a GPU, the interpreter gets the code that the GPU gets."""
    on_gpu = [spec for spec in specs if descriptor_of(spec.name).place is Place.GPU]
    if not on_gpu:
        return specs
    target = on_gpu[0].target or target_for(runner.toolchain(on_gpu[0]).arch)
    return [spec if spec in on_gpu else replace(spec, target=target) for spec in specs]


def _own_compiler(request: Request, first: BackendSpec) -> OwnCompiler:
    """One compiles users' files for all the backends, so that the code which is checked is the code that runs."""
    if request.front_end:
        return request.front_end
    # `cuda` includes `nvrtc`, but only someone who names that backend is asking for NVRTC.
    implied = {own_compiler_of(replace(first, name=name)) for name in request.backends}
    return max(implied, key=list(OwnCompiler).index)


def _variants(name: str, request: Request) -> list[BackendSpec]:
    """One for each of the toolchains given that this backend uses."""
    assemblers = [_program(path) for path in request.ptxas] or [""]
    libraries = [os.path.abspath(path) for path in request.nvrtc] or [""]
    # Every backend keeps the NVRTC, which compiles own kernels for it.
    nvrtc_flags = tuple(request.nvrtc_flags)
    base = BackendSpec(name, nvrtc=libraries[0], nvrtc_flags=nvrtc_flags, device=request.device, fault=request.fault)
    if request.target:
        base = replace(base, target=gpu_named(request.target))
    backend = descriptor_of(name)
    compilers = list(request.compilers) or [""]
    variants = [replace(base, compiler=compilers[0])]
    if backend.front_end is FrontEnd.CHOSEN:
        variants = [replace(base, compiler=text) for text in compilers]
    if backend.front_end is FrontEnd.NVRTC:
        variants = [replace(variants[0], nvrtc=path) for path in libraries]
    if backend.assembly is Assembly.PTXAS:
        flags = tuple(request.ptxas_flags)
        variants = [replace(spec, ptxas=path, ptxas_flags=flags) for spec in variants for path in assemblers]
    return variants


def _program(path: str) -> str:
    found = shutil.which(path)
    if not found:
        raise Unavailable(f"`{path}` is not a program that can be run", "give `--ptxas` the path of a ptxas.")
    return os.path.abspath(found)


def _tagged(toolchains: dict[BackendSpec, Toolchain]) -> dict[BackendSpec, Toolchain]:
    """Where a backend has several toolchains, each is labelled with its version."""
    variants = Counter(spec.name for spec in toolchains)
    seen: Counter[tuple[str, str]] = Counter()
    tagged = {}
    for spec, toolchain in toolchains.items():
        seen[spec.name, toolchain.version] += 1
        copy = seen[spec.name, toolchain.version]
        if variants[spec.name] > 1:
            spec = replace(spec, tag=f"{toolchain.version}-{copy}" if copy > 1 else toolchain.version)
        tagged[spec] = toolchain
    return tagged
