"""Finds the line of the user's own source from which a call was made."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lanediff.reference.errors import InputError
from lanediff.reference.source import Source, read_source

FIXED_EXECUTABLE = b"\x02\x00"  # the type, in an ELF header, of a file that is not moved when it is loaded
_LIBRARY_FILE = re.compile(
    r"^/usr/(lib|include)/|/include/(cccl|crt|cuda|cub|thrust|c\+\+|cooperative_groups)\b|\.stub\.c$"
)
_TOOLKIT_HEADER = re.compile(r"/(cuda[^/]*|cu\d+|targets/[^/]+)/(bin/+\.\./)?include/")
_SYSTEM_LIBRARY = re.compile(r"/(libcudart|libc|libstdc\+\+|libpthread|ld-linux[^/]*)\.so[.\d]*$")
_PLACE = re.compile(r"(?P<file>.*):(?P<line>[1-9]\d*)( \(discriminator \d+\))?")


class Site(NamedTuple):
    where: str = ""  # as file:line
    text: str = ""

    @property
    def at(self) -> str:
        """To follow the name of a call."""
        return f" at {self.where}" if self.where else ""

    @property
    def quoted(self) -> str:
        return f"{self.at}: {self.text}" if self.text else self.at


class _Frame(NamedTuple):
    function: str
    file: str
    line: int


class _Mapping(NamedTuple):
    addresses: range
    path: str
    base: int  # of the file's first mapping


def is_users(path: str) -> bool:
    return not _LIBRARY_FILE.search(path) and not _TOOLKIT_HEADER.search(path) and os.path.isfile(path)


@cache
def source_at(path: str) -> Source:
    """It is empty if the file has gone."""
    relative = os.path.relpath(path)
    shown = os.path.normpath(path) if relative.startswith("..") else relative
    try:
        return read_source(Path(path), shown)
    except InputError:
        return Source("", shown)


class _Symbolizer:
    """An `addr2line` for one file. Without one, or without debug information, no line is known."""

    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            self.is_fixed = file.read(18)[16:] == FIXED_EXECUTABLE
        self.process = subprocess.Popen(
            ["addr2line", "--addresses", "--functions", "--inlines", "--exe", path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def frames(self, address: int) -> list[_Frame]:
        """The answer for address 0 marks the end of the one that is wanted."""
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(b"%x\n0\n" % address)
        self.process.stdin.flush()
        read = self.process.stdout.readline
        while (line := read()) and line.strip() != b"0x%016x" % address:
            pass  # the rest of the last answer
        frames = []
        while (function := os.fsdecode(read()).strip()) and not function.startswith("0x"):
            if place := _PLACE.fullmatch(os.fsdecode(read()).strip()):
                frames.append(_Frame(function, place["file"], int(place["line"])))
        return frames


class Sites:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._mappings: list[_Mapping] = []
        self._symbolizers: dict[str, _Symbolizer] = {}
        self._frames: dict[int, list[_Frame]] = {}  # the user's, by address
        self._can_look = bool(shutil.which("addr2line"))

    def close(self) -> None:
        for symbolizer in self._symbolizers.values():
            with symbolizer.process as process:
                process.kill()

    def of(self, returns: Sequence[int], skipped: Sequence[str] = ()) -> Site:
        """The innermost line of the user's. A kernel's name is `skipped`, since nvcc launches it in such a function."""
        for address in filter(None, returns):
            if address not in self._frames:
                self._frames[address] = [frame for frame in self._look_up(address - 1) if is_users(frame.file)]
            for frame in self._frames[address]:
                if "__device_stub" not in frame.function and frame.function.partition("<")[0] not in skipped:
                    source = source_at(frame.file)
                    lines = source.text.split("\n")
                    text = lines[frame.line - 1] if frame.line <= len(lines) else ""
                    return Site(source.where(frame.line), text.strip())
        return Site()

    def _look_up(self, address: int) -> list[_Frame]:
        if not any(address in mapping.addresses for mapping in self._mappings):
            self._read_mappings()
        mapping = next((mapping for mapping in self._mappings if address in mapping.addresses), None)
        if not mapping or not self._can_look or _SYSTEM_LIBRARY.search(mapping.path):
            return []
        if mapping.path not in self._symbolizers:
            self._symbolizers[mapping.path] = _Symbolizer(mapping.path)
        symbolizer = self._symbolizers[mapping.path]
        return symbolizer.frames(address if symbolizer.is_fixed else address - mapping.base)

    def _read_mappings(self) -> None:
        bases: dict[str, int] = {}
        self._mappings = []
        for line in os.fsdecode(Path(f"/proc/{self._pid}/maps").read_bytes()).splitlines():
            span, *_, path = line.split(maxsplit=5)
            start, stop = (int(end, 16) for end in span.split("-"))
            if os.path.isabs(path) and os.path.isfile(path):
                self._mappings.append(_Mapping(range(start, stop), path, bases.setdefault(path, start)))
