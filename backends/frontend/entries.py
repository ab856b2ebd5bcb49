"""From the name that C++ gives a kernel to its symbol in PTX, and back."""

from __future__ import annotations

import ctypes
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from lanediff.backends.cuda.ptx_text import entries_of

from .files import Compiled, CudaFile, line_directive

ENTRY_FILE = "__nv_name_map"  # where NVRTC places an error in an entry's name, and so where we do too
_POINTER = re.compile(r"^(?P<head>.*\.global .* (?P<name>lanediff_entry_(?P<index>\d+)))(?: = (?P<symbol>.*))?;$", re.M)
_KERNEL = re.compile(r"__global__\s(?:[^(;]|\b__\w+__\s*\([^{;]*?\)\s)*?\b(?!__\w+__)(\w+)\s*\(")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.S)
_LIBRARIES = ("cub::", "thrust::", "cuda::")  # whose headers bring kernels of their own


class NotAKernel(Exception):
    def __init__(self, entry: str) -> None:
        self.entry = entry


@dataclass(frozen=True)
class KernelName:
    entry: str  # as a case's `entry` takes it
    symbol: str  # empty for a template that nothing instantiates: its `entry` still needs arguments


def unit_for(file: CudaFile, entries: Sequence[str]) -> bytes:
    """The file, and then a pointer to each entry. That makes the compiler keep it, and tell its symbol."""
    lines = [line_directive(1, file.path), file.contents(), b""]
    if entries:
        lines.append(line_directive(1, ENTRY_FILE))
    for index, entry in enumerate(entries):
        name = " ".join(entry.split())
        lines.append(
            f'extern "C" {{ __device__ const void* lanediff_entry_{index} = (const void*)({name}); }}'.encode()
        )
    return b"\n".join([*lines, b""])


def with_symbols(ptx: str, entries: Sequence[str]) -> Compiled:
    """Reads the pointers of `unit_for`, and takes them out."""
    pointed_to = {int(found["index"]): found["symbol"] for found in _POINTER.finditer(ptx)}
    kernels = set(entries_of(ptx))
    symbols = {}
    for index, entry in enumerate(entries):
        if pointed_to.get(index) not in kernels:
            raise NotAKernel(entry)
        symbols[entry] = pointed_to[index]
    # Debugging information refers to them.
    return Compiled(_POINTER.sub(r"\g<head>;" if ".debug_info" in ptx else "", ptx), symbols)


def names_in_source(file: CudaFile) -> list[str]:
    """The kernels that can be seen without compiling, in the file and the user's headers."""
    code = _COMMENT.sub(" ", file.text_with_headers())
    return list(dict.fromkeys(_KERNEL.findall(code)))


def names_in_ptx(ptx: str) -> list[KernelName]:
    signatures = {symbol: _name_and_parameters(demangled(symbol)) for symbol in entries_of(ptx)}
    uses = Counter(name for name, _ in signatures.values())
    kernels = []
    for symbol, (name, parameters) in signatures.items():
        if name.startswith(_LIBRARIES):
            continue
        entry = f"(void (*){parameters}) {name}" if uses[name] > 1 else name
        kernels.append(KernelName(entry, symbol))
    return kernels


def demangled(symbol: str) -> str:
    if not symbol.startswith("_Z"):
        return symbol
    library = ctypes.CDLL("libstdc++.so.6")
    demangle = library["__cxa_demangle"]
    demangle.restype = ctypes.c_void_p
    address = demangle(symbol.encode(), None, None, None)
    if not address:
        return symbol
    text = ctypes.string_at(address).decode(errors="replace")
    library.free(ctypes.c_void_p(address))
    return text


def _name_and_parameters(signature: str) -> tuple[str, str]:
    signature = signature.replace("(anonymous namespace)::", "").removeprefix("void ")
    depth = 0
    for index in reversed(range(len(signature))):
        depth += {")": 1, "(": -1}.get(signature[index], 0)
        if depth == 0 and signature[index] == "(":
            return signature[:index], signature[index:]
    return signature, ""
