"""Program text, and where each of its lines came from."""

from __future__ import annotations

import codecs
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .errors import InputError

MAX_SOURCE_BYTES = 256 << 20  # the PTX of a template library runs to tens of megabytes
_SHIFT = re.compile(r"@line([+-]\d+)")  # ends a file's name, where a `#line` has changed the numbers of its lines


@dataclass(frozen=True)
class Source:
    text: str = ""
    file: str = "<program>"
    origins: tuple[int, ...] = ()  # for each line of `text`, its line in `file`; empty when they are the same

    @cached_property
    def encoded_lines(self) -> list[bytes]:
        """`ast` counts columns in bytes."""
        return self.text.encode().split(b"\n")

    def number(self, line: int) -> int:
        """That of a line of `text`, in the file."""
        if not self.origins:
            return line
        nearest = min(max(line, 1), len(self.origins))
        return self.origins[nearest - 1]

    def where(self, line: int) -> str:
        """`file:line`, for a line of `text`."""
        return f"{self.file}:{self.number(line)}"

    def quote(self, line: int) -> str:
        """The place of a line and its text, for a message."""
        lines = self.text.split("\n")
        if not 0 < line <= len(lines):
            return self.file
        return f"{self.where(line)}: {lines[line - 1].strip()}"


def read_source(path: Path, shown: str) -> Source:
    """A file of CUDA C++ or PTX, in any encoding that a compiler takes."""
    try:
        if not path.is_file() and path.exists():
            raise InputError("this is not a file", "name a .cu or .ptx file.", shown)
        if path.stat().st_size > MAX_SOURCE_BYTES:
            raise InputError(f"the file is over {MAX_SOURCE_BYTES:,} bytes", "keep only the kernels to test.", shown)
        data = path.read_bytes()
    except OSError as problem:
        raise InputError(
            f"cannot read the file: {problem.strerror}", "check its path and permissions.", shown
        ) from None
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("the file is UTF-16 text, which nvcc does not read", "save it as UTF-8.", shown)
    return Source(decode_source(data), shown)


def decode_source(data: bytes) -> str:
    """For showing only: a compiler gets the bytes."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("latin-1")
    return text.replace("\r\n", "\n")


def shifted_name(path: str, shift: int) -> str:
    """A name for the part of a file whose lines lie `shift` further down than their numbers say."""
    return f"{path}@line{shift:+}"


def true_place(name: str, line: int) -> tuple[str, int]:
    """The file and the line that a compiler's name and number stand for."""
    shift = _SHIFT.search(name)
    if not shift:
        return name, line
    return name[: shift.start()], line + int(shift[1])


def unescaped_path(text: str) -> str:
    """PTX writes a path as a C string, with each byte of an accent in octal."""

    def unescaped(found: re.Match[bytes]) -> bytes:
        return bytes([int(found["octal"], 8)]) if found["octal"] else found["plain"]

    return os.fsdecode(re.sub(rb"\\(?:(?P<octal>[0-3][0-7]{2})|(?P<plain>.))", unescaped, os.fsencode(text)))
