"""`lanediff.triton`: a `@triton.jit` function, launched from the PTX that Triton compiles."""

from __future__ import annotations

import copy
import importlib.util
import inspect
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from lanediff.backends.emit.targets import DEFAULT_TARGET, capability
from lanediff.generators.arrays import bind_in_place
from lanediff.isolation.runner import DEFAULT_TIMEOUT
from lanediff.oracle.judge import Judge
from lanediff.reference.errors import InputError, LanediffError, Unavailable, Unsafe, Unsupported
from lanediff.reference.launch.code import OwnKernel
from lanediff.reference.launch.signature import UNKNOWN, Layout, Parameter, PointerTo, Signatures
from lanediff.reference.ptx.checks.findings import is_race
from lanediff.reference.ptx.isa.meanings import WARP
from lanediff.reference.ptx.machine.limits import shared_limit
from lanediff.reference.source import Source

from .checked import CheckedLaunch, Divergence, extents_of, judge_for, plan_of
from .configurations import Configured, require_agreement
from .rules import Compare, rules_by_buffer

MASK_FIX = "give it a `mask=` that holds only for offsets inside the tensor, or correct the offsets or the grid."
# The checks give their cures in CUDA's terms. These go by the start of a hazard's kind.
FIXES = {
    "out of bounds": MASK_FIX,
    "wild": f"{MASK_FIX} An address from `data_ptr()` means nothing here: pass the tensor, or a tuple of tensors.",
    "gap": "work the offsets out from the tensor's strides and mask them by its shape, or pass it `contiguous()`.",
    "misaligned": "remove the `tl.multiple_of` or `tl.max_contiguous` that does not hold for these arguments.",
}
BETWEEN_PROGRAMS = "nothing orders two programs: give each its own elements, use atomics, or use two launches."
IN_A_PROGRAM = "a program is many lanes: give each its own element, or put a `tl.debug_barrier()` between the accesses."
DESCRIPTOR_FIX = 'make the descriptor on the host, or pass `target="sm_80"`, where Triton uses plain loads for it.'
OLDER_TARGET_FIX = 'avoid the operation, or try `target="sm_80"`, for which Triton uses fewer kinds of instruction.'
_INLINE_ASSEMBLY = re.compile(r"// begin inline asm.*?// end inline asm", re.S)
_LOCATION = re.compile(r"\.loc\s.*")
_OWN_FILE = re.compile(r'(\.file\s+1\s+)".*"')
_LANE = re.compile(r"lane (\d+)(?: \(workgroup \d+\))?")


class CannotRun(Unsupported):
    """Triton's autotuner passes over such a configuration."""


def triton(
    function: object,
    backend: str = "auto",
    *,
    compare: Compare | None = None,
    target: str = "",
    device: int = 0,
    timeout: float = DEFAULT_TIMEOUT,
) -> TritonKernel:
    """`kernel[grid](*args, **meta)` runs it in place. An autotuned function runs in each of its configurations."""
    if not importlib.util.find_spec("triton"):
        raise Unavailable("Triton is not installed", "install it, with `pip install triton`.")
    from triton.runtime import Autotuner, Heuristics, JITFunction

    inner = function
    while isinstance(inner, Autotuner | Heuristics):
        inner = inner.fn
    if not isinstance(inner, JITFunction):
        raise InputError(f"{inner!r} is not a `@triton.jit` function", "pass one, with `TRITON_INTERPRET` unset.")
    return TritonKernel(function, judge_for(backend, device, target, timeout), compare or {})


@dataclass(frozen=True)
class _Variant:
    """What is left of a launch once the decorators around the function have had their say."""

    function: Any
    meta: Mapping[str, Any]
    label: str = ""  # its configuration
    hooks: tuple[Callable[[], None], ...] = ()


@dataclass(frozen=True)
class TritonKernel:
    function: Any
    judge: Judge
    compare: Compare

    @property
    def configurations(self) -> list[TritonKernel]:
        """A kernel for each configuration of an autotuned function, for a test that judges each one's results."""
        kernels = []
        for config in getattr(self.function, "configs", ()):
            only = copy.copy(self.function)
            only.configs = [config]
            kernels.append(replace(self, function=only))
        return kernels or [self]

    def __str__(self) -> str:
        return "; ".join(map(_label, getattr(self.function, "configs", ()))) or repr(self.function)

    def __getitem__(self, grid: object) -> Callable[..., None]:
        def launch(*args: object, **meta: object) -> None:
            __tracebackhide__ = True
            self._launch(grid, args, meta)

        return launch

    @property
    def _arch(self) -> str:
        return self.judge.spec.target or self.judge.runner.toolchain(self.judge.spec).arch or DEFAULT_TARGET

    def _launch(self, grid: object, args: Sequence[object], meta: Mapping[str, object]) -> None:
        """Each configuration starts from the same arrays, which end with the results of the last."""
        __tracebackhide__ = True
        from .triton_compiler import compiling_for

        outcomes: list[Configured] = []
        obstacles = []
        with compiling_for(capability(self._arch)):
            variants = list(self._variants(_Variant(self.function, meta), args))
        for variant in variants:
            try:
                outcomes.append(self._run(variant, grid, args))
            except CannotRun as obstacle:
                obstacles.append(obstacle)
            except (LanediffError, Divergence) as error:
                if variant.label:
                    error.add_note(f"In the configuration {variant.label}")
                raise
        if not outcomes:
            raise obstacles[0]
        *others, last = outcomes
        for other in others:
            require_agreement(last, other)
        last.bound.write_back(last.changed)

    def _variants(self, variant: _Variant, args: Sequence[object]) -> list[_Variant]:
        from triton.runtime import Autotuner, Heuristics

        from .triton_compiler import configurations_of

        function = variant.function
        named = dict(zip(function.arg_names, args, strict=False))
        if isinstance(function, Heuristics):
            meta = dict(variant.meta)
            for name, heuristic in function.values.items():
                meta[name] = heuristic(named | meta)
            return self._variants(replace(variant, function=function.fn, meta=meta), args)
        if not isinstance(function, Autotuner):
            return [variant]
        variants = []
        for config in configurations_of(function, args, variant.meta):
            if twice := config.kwargs.keys() & variant.meta.keys():
                raise InputError(f"`{min(twice)}` is given by the launch and by a configuration", "leave it out.")
            meta = {**variant.meta, **config.all_kwargs()}
            hooks = variant.hooks
            if config.pre_hook:
                hooks += (partial(config.pre_hook, named | meta),)
            variants += self._variants(_Variant(function.fn, meta, _label(config), hooks), args)
        return variants

    def _run(self, variant: _Variant, grid: object, args: Sequence[object]) -> Configured:
        __tracebackhide__ = True
        from triton.compiler.errors import CompileTimeAssertionFailure
        from triton.runtime.errors import PTXASError

        from .triton_compiler import SCRATCH, arguments_of, compile_launch, compiling_for

        function = variant.function
        with compiling_for(capability(self._arch)):
            for hook in variant.hooks:
                hook()
            try:
                compiled = compile_launch(function, args, variant.meta)
            except (CompileTimeAssertionFailure, PTXASError) as refusal:
                if not variant.label:
                    raise
                raise CannotRun(f"no configuration compiles: {refusal}", "add one that does.") from None
            values = _values(function, args, variant.meta)
            x, y, z = extents_of("grid", grid(values) if callable(grid) else grid)
        facts = compiled.metadata
        if facts.shared > shared_limit(self._arch):
            message = f"a program needs {facts.shared:,} bytes of shared memory, more than {self._arch} has"
            raise CannotRun(message, "use smaller blocks, or a lower `num_stages`.")
        if not x * y * z:  # Triton launches nothing
            return Configured(variant.label)

        arguments = arguments_of(compiled, values, x * y * z)
        parameters = [Parameter(name, _layout_of(value)) for name, value in arguments.items()]
        bound = bind_in_place(parameters, arguments)
        kernel = _kernel_of(compiled, function.fn)
        cluster = (facts.num_ctas, 1, 1) if facts.num_ctas > 1 else None
        plan = plan_of(kernel, (x * facts.num_ctas, y, z), bound, cluster, facts.launch_cooperative_grid)
        scratch: Compare = {name: "none" for name in bound.places if name.startswith(SCRATCH)}
        rules = rules_by_buffer({**scratch, **self.compare}, bound, Signatures({}))
        try:
            return Configured(variant.label, bound, CheckedLaunch(self.judge, plan, rules).run(), rules)
        except Unsafe as unsafe:
            for hazard in (unsafe, *unsafe.others):
                _reword(hazard, kernel.group_size * facts.num_ctas)
            raise
        except Unsupported as refusal:
            refusal.fix = DESCRIPTOR_FIX if "`tensormap." in refusal.message else OLDER_TARGET_FIX
            raise


def _label(config: Any) -> str:
    return ", ".join(f"{name}={value}" for name, value in config.all_kwargs().items())


def _layout_of(value: object) -> Layout:
    return PointerTo(None) if hasattr(value, "shape") and not isinstance(value, np.generic) else UNKNOWN


def _values(function: Any, args: Sequence[object], meta: Mapping[str, object]) -> dict[str, object]:
    """By parameter. The rest of `meta` is options for the compiler."""
    given = function.signature.bind(*args, **{name: meta[name] for name in meta.keys() & function.arg_names})
    given.apply_defaults()
    return dict(given.arguments)


@lru_cache(maxsize=256)
def _kernel_of(compiled: Any, function: Callable[..., object]) -> OwnKernel:
    path = function.__code__.co_filename
    is_below_here = Path(path).is_relative_to(Path.cwd())
    lines, _ = inspect.findsource(function)  # which also finds those of a notebook's cell
    source = Source("".join(lines), os.path.relpath(path) if is_below_here else path)
    facts = compiled.metadata
    # LLVM numbers the lines of inline assembly as if they were lines of the Python file.
    ptx = _INLINE_ASSEMBLY.sub(lambda block: _LOCATION.sub("", block[0]), compiled.asm["ptx"])
    # Triton's cache gives the same code for a function that has moved, with the path where it first was.
    escaped = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
    ptx = _OWN_FILE.sub(lambda found: f'{found[1]}"{escaped}"', ptx)
    workgroup = (WARP * facts.num_warps, 1, 1)
    return OwnKernel(facts.name, workgroup, (), source, path, shared_bytes=facts.shared, ptx=ptx)


def _reword(hazard: LanediffError, program_size: int) -> None:
    programs = set()

    def in_its_program(found: re.Match[str]) -> str:
        program, lane = divmod(int(found[1]), program_size)
        programs.add(program)
        return f"lane {lane} of program {program}"

    hazard.message = _LANE.sub(in_its_program, hazard.message)
    if is_race(hazard.detail) and "shared" not in hazard.message.partition("\n")[0]:
        hazard.fix = BETWEEN_PROGRAMS if len(programs) > 1 else IN_A_PROGRAM
    for kind, fix in FIXES.items():
        if hazard.detail.startswith(kind):
            hazard.fix = fix
