"""The compiler that `--compiler` names: a command, or a plug-in that makes PTX in its own way."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from functools import cache
from typing import Protocol

from lanediff.backends.cuda.acceptance import check_target, is_mistake, newest_installed, refusal_of
from lanediff.backends.cuda.ptx_text import entries_of, no_newer_than, target_of, with_bodies_of
from lanediff.backends.emit.cuda import uses_halves
from lanediff.backends.plugin_claims import checked_support, gist_of
from lanediff.backends.plugins import factory_named, reported
from lanediff.backends.spec import is_plugin_name
from lanediff.reference.errors import CompilerCrash, Unavailable, Unsupported
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.language.support import Support
from lanediff.reference.launch.code import POINTER_BYTES, Role
from lanediff.reference.ptx.syntax.nodes import Function
from lanediff.reference.ptx.syntax.parser import parse_ptx
from lanediff.reference.types import U32

from .command import CompilerCommand

_BUG = "this is the compiler's bug: `lanediff reduce` shrinks the case for a report."
_WRONG_HEADER = re.compile("bad input|32-Bit ABI")  # as an assembler tells of no `.version`, or of narrow addresses


class PtxCompiler(Protocol):
    """What a plug-in for `--compiler` implements. It may also have a `support`, as a backend does."""

    def describe(self) -> Mapping[str, str]:
        """Any of compiler, version and flags. They are recorded with the results."""

    def ptx(self, kernels: Mapping[str, Kernel], target: str) -> str:
        """One module, with an entry for each kernel under the name given.

        An entry takes `kernel.params` in order, a buffer as its address, and then a u32 for each of `kernel.measured`.
        """


class _Plugin:
    def __init__(self, name: str, target: str) -> None:
        self._target = target
        fix = "name it as `module:factory`, without `.py`; docs/toolchains.md says what it needs."
        with reported(Unavailable, f"the compiler `{name}` did not start", fix):
            self._compiler: PtxCompiler = factory_named(name)()
            self._description = {"compiler": name, **self._compiler.describe()}
            self.support = checked_support(getattr(self._compiler, "support", Support()))

    def describe(self) -> dict[str, str]:
        return self._description

    def ptx(self, kernels: Mapping[str, Kernel]) -> str:
        with reported(CompilerCrash, "the compiler failed", "correct it, or leave this out of its `support`."):
            ptx = self._compiler.ptx(kernels, self._target)
        if not isinstance(ptx, str):
            raise CompilerCrash(f"`ptx` returned {type(ptx).__name__}", "return the module as a string.")
        return ptx

    def files(self, kernels: Mapping[str, Kernel]) -> dict[str, str]:
        return {}


ChosenCompiler = CompilerCommand | _Plugin


@cache
def chosen_compiler(text: str, target: str) -> ChosenCompiler:
    if not text:
        raise Unavailable("this backend has no compiler", "name one, as in `--compiler 'COMMAND {source} {ptx}'`.")
    return _Plugin(text, target) if is_plugin_name(text) else CompilerCommand(text, target)


def checked_ptx(compiler: ChosenCompiler, kernels: Mapping[str, Kernel], arch: str) -> str:
    """PTX that is not valid is the compiler's failure, whatever was to run it. `arch` is empty for any GPU."""
    ptx = compiler.ptx(kernels)
    if absent := kernels.keys() - set(entries_of(ptx)):
        raise CompilerCrash(f"the compiler wrote no entry `{min(absent)}`", _BUG, detail="no entry")
    try:
        check_target(ptx, arch, "")
    except Unsupported as problem:
        raise Unavailable(problem.message, "write `{arch}` for the architecture in `--compiler`.") from None
    refusal = refusal_of(no_newer_than(ptx, newest_installed()))
    if refusal and (is_mistake(refusal) or _WRONG_HEADER.search(refusal.log)):
        error = re.search(r"(?:error|fatal) *: (.*)", refusal.log)
        said = error[1] if error else refusal.log
        if re.search(r"bf16.* requires \.target", said) and uses_halves(kernels):  # so it is not its own idea
            message = f"the command compiles for {target_of(ptx)}, which lacks some instructions for bf16"
            raise Unsupported(message, "write `{arch}` for the architecture in `--compiler`, or pass that `--target`.")
        raise CompilerCrash(f"the compiler wrote PTX that does not assemble: {said}", _BUG, detail=gist_of(said))
    entries = parse_ptx(with_bodies_of(ptx, ())).functions
    for name, kernel in kernels.items():
        _check_launchable(entries[name], kernel)
    return ptx


def _check_launchable(entry: Function, kernel: Kernel) -> None:
    """A driver would read parameters that it was not given, and the interpreter would blame the case."""
    given = [param.type.size if param.role is Role.SCALAR else POINTER_BYTES for param in kernel.params]
    given += [U32.size for _ in kernel.measured]
    taken = [param.size for param in entry.params]
    if taken != given:
        message = f"the compiler wrote an entry with parameters of {taken} bytes, where the kernel has {given}"
        raise CompilerCrash(message, _BUG, detail="parameters")
    most = math.prod(entry.extents("maxntid") or kernel.workgroup)
    required = entry.extents("reqntid") or kernel.workgroup
    if most < kernel.group_size or required != kernel.workgroup:
        message = f"the compiler wrote an entry whose bounds forbid the kernel's workgroup of {list(kernel.workgroup)}"
        raise CompilerCrash(message, _BUG, detail="launch bounds")
