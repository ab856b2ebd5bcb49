"""The code that a program has registered. A kernel is read when it is first launched."""

from __future__ import annotations

import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from lanediff.backends.cuda.ptx_text import with_bodies_of
from lanediff.backends.frontend.cache import cached
from lanediff.reference.errors import InputError
from lanediff.reference.launch.code import OwnKernel
from lanediff.reference.ptx.interpreter import load
from lanediff.reference.ptx.machine.executable import Executable
from lanediff.reference.ptx.machine.memory import DeviceMemory, Region
from lanediff.reference.ptx.machine.special_registers import UNCERTAIN
from lanediff.reference.ptx.machine.variables import lasting_regions
from lanediff.reference.ptx.syntax.nodes import Function, Module
from lanediff.reference.ptx.syntax.parser import parse_ptx
from lanediff.reference.source import unescaped_path

from .building import find_nvcc
from .executables import PTX_FIX, Ptx
from .sites import is_users, source_at

_NAME_LENGTH = re.compile(r"L?(\d+)")


class Resources(NamedTuple):
    """What the assembler gives a kernel."""

    registers: int
    shared_bytes: int
    local_bytes: int


@dataclass(eq=False)
class Unit:
    """One translation unit. Its static variables are its own, whatever they are called."""

    embedded: Ptx | None
    variables: dict[str, Region] = field(default_factory=dict)

    @property
    def ptx(self) -> Ptx:
        if not self.embedded:
            raise InputError("the program uses device code that has no PTX", f"{PTX_FIX}.")
        return self.embedded

    @cached_property
    def outline(self) -> Module:
        """With every kernel empty."""
        return parse_ptx(with_bodies_of(self.ptx.text, ()))

    def variable(self, symbol: str, memory: DeviceMemory) -> Region | None:
        lasting = {name: x for name, x in self.outline.variables.items() if x.space in ("global", "const")}
        memory.variables = self.variables
        return lasting_regions(self.outline, lasting, memory).get(symbol)


def short_name(symbol: str) -> str:
    """Without namespaces, template arguments and parameters: `scan` for `_ZN2ns4scanIiEEvPT_`."""
    if not symbol.startswith("_Z"):
        return symbol
    is_nested = symbol.startswith("_ZN")
    name = symbol
    position = len("_ZN" if is_nested else "_Z")
    while length := _NAME_LENGTH.match(symbol, position):
        position = length.end() + int(length[1])
        name = symbol[length.end() : position]
        if not is_nested:
            break
    return name


@dataclass(eq=False)
class Kernel:
    unit: Unit
    symbol: str
    attributes: dict[str, int] = field(default_factory=dict)  # that the program has set
    launches: int = 0

    @cached_property
    def name(self) -> str:
        return short_name(self.symbol)

    @cached_property
    def ptx(self) -> str:
        return with_bodies_of(self.unit.ptx.text, [self.symbol])

    @property
    def reads_the_clock(self) -> bool:
        """Or another register that no schedule of the interpreter changes, and that differs on a GPU."""
        return bool(UNCERTAIN.search(self.ptx))

    @property
    def declaration(self) -> Function:
        if self.symbol not in self.unit.outline.functions:
            raise InputError(f"the program's PTX has no kernel `{self.name}`", f"{PTX_FIX}.")
        return self.unit.outline.functions[self.symbol]

    @cached_property
    def executable(self) -> Executable:
        module = parse_ptx(self.ptx)
        path = _home(module, module.functions[self.declaration.name])
        own = OwnKernel(self.name, (1, 1, 1), (), source_at(path), path) if path else None
        return load(module, self.symbol, own)

    @cached_property
    def resources(self) -> Resources:
        nvcc = find_nvcc()
        flags = ["-cubin", f"-arch={self.unit.outline.target}", "--resource-usage", f"--entries={self.symbol}"]
        if self.unit.ptx.max_registers:
            flags.append(f"-maxrregcount={self.unit.ptx.max_registers}")
        log = cached((nvcc.name, flags, self.ptx), lambda: self._assembler_log([nvcc.path, *flags])).decode()

        def number(pattern: str) -> int:
            found = re.search(pattern, log)
            return int(found[1]) if found else 0

        return Resources(number(r"Used (\d+) registers"), number(r"(\d+) bytes smem"), number(r"(\d+) bytes stack"))

    def _assembler_log(self, command: list[str]) -> bytes:
        with tempfile.TemporaryDirectory(prefix="lanediff-") as folder:
            Path(folder, "kernel.ptx").write_text(self.ptx)
            done = subprocess.run([*command, "kernel.ptx"], cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
        if done.returncode:
            log = done.stderr.decode(errors="replace").strip()[:1000]
            fix = "give the `-arch` that it needs, and set CUDACXX to the nvcc that built the program."
            raise InputError(f"the kernel `{self.name}` does not assemble:\n{log}", fix)
        return done.stdout + done.stderr


def _home(module: Module, entry: Function) -> str:
    """The file that findings are told in: the kernel's, or for a library's kernel that of the user's functor."""
    numbers = dict.fromkeys(place.file for code in entry.body for place in reversed(code.locations))
    paths = [unescaped_path(module.files[number]) for number in numbers if number in module.files]
    readable = [path for path in paths if Path(path).is_file()]
    return next(iter([*filter(is_users, readable), *readable]), "")
