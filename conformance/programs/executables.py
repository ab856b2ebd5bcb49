"""What an executable must be for lanediff to run it, and the PTX that is embedded in it."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from lanediff.reference.errors import InputError, Unsupported

ELF_MAGIC = b"\x7fELF"
FATBINARY = struct.Struct("<IHHQ")  # a mark, a version, and the sizes of this header and of the rest
FATBINARY_MARK = 0xBA55ED50
_MEMBER = struct.Struct("<HxxIQI8xI8xQ8xQ")  # its kind, header size, size, packed size, architecture, flags, full size
PTX_KIND = 1
LZ4 = 0x2000
ZSTANDARD = 0x8000
USUAL_ARCHITECTURE = 90
CLOSED_LIBRARY = re.compile(r"lib(cublas|cufft|curand|cusparse|cusolver|cudnn|cutensor|nccl|npp|nvjpeg|nvshmem)\w*")
CLOSED_FIX = "its kernels have no PTX to check. Leave it out of this program, as with a reference on the CPU."
SHARED_FIX = "link it with `-cudart shared` (in CMake, `-DCMAKE_CUDA_RUNTIME_LIBRARY=Shared`)"
PTX_FIX = (
    "compile it with `-gencode arch=compute_90,code=compute_90 -lineinfo`, and without `-rdc=true`, `-dc` or `-dlto`"
)


class Symbols(NamedTuple):
    defined: set[str]
    wanted: set[str]


class Ptx(NamedTuple):
    text: str
    architecture: int
    max_registers: int  # what `-maxrregcount` gave, or 0


def dynamic_symbols(path: Path) -> Symbols:
    symbols = Symbols(set(), set())
    with path.open("rb") as file:
        table = ELFFile(file).get_section_by_name(".dynsym")
        for symbol in table.iter_symbols() if isinstance(table, SymbolTableSection) else ():
            side = symbols.wanted if symbol["st_shndx"] == "SHN_UNDEF" else symbols.defined
            side.add(symbol.name)
    return symbols


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(ELF_MAGIC)) == ELF_MAGIC


def check_executable(path: Path, shown: str) -> None:
    """A script, or a program whose kernels are in a library, shows what it lacks only when it runs."""
    if not is_elf(path):
        return
    with path.open("rb") as file:
        elf = ELFFile(file)
        dynamic = elf.get_section_by_name(".dynamic")
        tags = dynamic.iter_tags("DT_NEEDED") if isinstance(dynamic, DynamicSection) else ()
        libraries = [vars(tag)["needed"] for tag in tags]
        section = elf.get_section_by_name(".nv_fatbin")
        embedded = section.data() if section else b""
    for library in libraries:
        if closed := CLOSED_LIBRARY.match(library):
            raise Unsupported(f"it uses {closed[0]}, which is a closed library", CLOSED_FIX, shown)
        if library.startswith("libcudart.so.") and not library.endswith(".13"):
            fix = "build it with CUDA 13, or give `lanediff exec` its source files."
            raise Unsupported(f"it needs {library}, and lanediff stands in for the runtime of CUDA 13", fix, shown)
    faults = {}
    if embedded and not any(library.startswith("libcudart") for library in libraries):
        faults["the CUDA runtime is linked into it statically"] = SHARED_FIX
    if embedded and not any(member.kind == PTX_KIND for member in _members(embedded)):
        faults["it has no PTX"] = PTX_FIX
    if faults:
        raise InputError(", and ".join(faults), "; ".join(faults.values()) + ".", shown)


class _Member(NamedTuple):
    kind: int
    architecture: int
    flags: int
    header: bytes
    data: bytes
    full_size: int


def _members(data: bytes) -> Iterator[_Member]:
    """Of fatbinaries that lie end to end."""
    mark = FATBINARY_MARK.to_bytes(4, "little")
    position = 0
    while 0 <= (position := data.find(mark, position)) <= len(data) - FATBINARY.size:
        _, _, header_size, size = FATBINARY.unpack_from(data, position)
        position += max(header_size, FATBINARY.size)
        end = min(position + size, len(data))
        while position + _MEMBER.size <= end:
            kind, header_size, size, packed_size, architecture, flags, full_size = _MEMBER.unpack_from(data, position)
            start = position + max(header_size, _MEMBER.size)
            contents = data[start : start + (packed_size or size)]
            yield _Member(kind, architecture, flags, data[position:start], contents, full_size)
            position = start + size


def ptx_in(fatbinary: bytes) -> Ptx | None:
    """Of several, the one that an H100 would take, or else the oldest."""
    members = [member for member in _members(fatbinary) if member.kind == PTX_KIND]
    if not members:
        return None
    member = min(members, key=lambda x: (x.architecture > USUAL_ARCHITECTURE, abs(x.architecture - USUAL_ARCHITECTURE)))
    data = member.data
    if member.flags & LZ4:
        raise Unsupported("the program's PTX is compressed with LZ4", "compile it with `--no-compress`.")
    if member.flags & ZSTANDARD:
        import zstandard

        data = zstandard.decompress(data, member.full_size)
    most = re.search(rb"maxrregcount\W+(\d+)", member.header)
    return Ptx(data.rstrip(b"\0").decode(errors="replace"), member.architecture, int(most[1]) if most else 0)
