"""The compiler that `--compiler` names: a command, or a plug-in that makes PTX in its own way."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from typing import Protocol

from lanediff.backends.cuda.acceptance import check_target, newest_installed, refusal_of
from lanediff.backends.cuda.ptx_text import entries_of, no_newer_than, target_of
from lanediff.backends.emit.cuda import uses_halves
from lanediff.backends.plugins import factory_named, reported
from lanediff.backends.spec import is_plugin_name
from lanediff.reference.errors import CompilerCrash, Unavailable, Unsupported
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.language.support import Support

from .command import CompilerCommand

_BUG = "this is the compiler's bug: `lanediff reduce` shrinks the case for a report."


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
        self.support: Support = getattr(self._compiler, "support", Support())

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
    if refusal and (error := re.search(r"line \d+; (?:error|fatal) *: (.*)|Unresolved extern.*", refusal.log)):
        said = error[1] or error[0]
        if re.search(r"bf16.* requires \.target", said) and uses_halves(kernels):  # so it is not its own idea
            message = f"the command compiles for {target_of(ptx)}, which lacks some instructions for bf16"
            raise Unsupported(message, "write `{arch}` for the architecture in `--compiler`, or pass that `--target`.")
        detail = said.partition("'")[0].strip()
        raise CompilerCrash(f"the compiler wrote PTX that does not assemble: {said}", _BUG, detail=detail)
    return ptx
