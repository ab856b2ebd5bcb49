"""A user's CUDA C++ file, the headers of theirs that it may read, and what a compiler makes of it."""

from __future__ import annotations

import codecs
import hashlib
import os
import re
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lanediff.reference.launch.code import Code, CodeKind, OwnKernel
from lanediff.reference.source import Source, decode_source, read_source, shifted_name

_INCLUDE = re.compile(rb'(?:#[ \t]*include(?:_next)?|__has_include\s*\()\s*["<]([^">\n\0]+)[">]')
_COMPUTED_INCLUDE = re.compile(rb"^[ \t]*#[ \t]*include[ \t]+\w", re.M)
_LINE_DIRECTIVE = re.compile(rb'[ \t]*#[ \t]*(?:line[ \t]+)?(\d+)(?:[ \t]+"[^"\n]*"[ \d]*)?')


@dataclass(frozen=True)
class Compiled:
    ptx: str
    entries: Mapping[str, str]  # the symbol for each name that was asked for
    compiler: str = ""  # with its version
    cubin: bytes = b""  # if the compiler assembled it too
    remarks: tuple[str, ...] = ()  # what it took to compile this file, for its author


@dataclass(frozen=True)
class CudaFile:
    source: Source
    path: str  # absolute; there need be no such file
    includes: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()  # each as `NAME=VALUE`
    flags: tuple[str, ...] = ()  # for the compiler

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        return cls(read_source(Path(path), os.fspath(path)), os.path.realpath(path))

    @classmethod
    def of_text(cls, text: str, name: str = "source.cu") -> Self:
        """As if it were a file of that name in the current folder."""
        return cls(Source(text, name), os.path.abspath(name))

    @classmethod
    def of_kernel(cls, kernel: OwnKernel) -> Self:
        return cls(kernel.source, kernel.path, kernel.includes, kernel.defines, kernel.flags)

    @property
    def folders(self) -> tuple[str, ...]:
        return (os.path.dirname(self.path), *self.includes)

    def contents(self) -> bytes:
        """The file's own bytes, whatever their encoding, unless `source` is no longer what it holds."""
        data = _read(self.path)
        if data is None or decode_source(data) != self.source.text:
            data = self.source.text.encode(errors="replace")
        return self._with_traceable_lines(data.removeprefix(codecs.BOM_UTF8))

    def _with_traceable_lines(self, data: bytes) -> bytes:
        """After a `#line`, a line's number no longer says where it is. So the file's name is made to say the rest."""
        lines = data.split(b"\n")
        for index, line in enumerate(lines):
            if found := _LINE_DIRECTIVE.match(line):
                number = int(found[1])
                next_line = index + 2
                name = shifted_name(self.path, next_line - number)
                lines[index] = line_directive(number, name) + line[found.end() :]
        return b"\n".join(lines)

    def headers(self) -> dict[str, bytes | None]:
        """Each path in the user's folders that an `#include` could mean, under any macros, and what is there."""
        found: dict[str, bytes | None] = {}
        pending = [(self.path, self.source.text.encode(errors="replace"))]
        while pending:
            includer, text = pending.pop()
            for name in _INCLUDE.findall(text):
                for folder in (os.path.dirname(includer), *self.folders):
                    path = os.path.normpath(os.path.join(folder, os.fsdecode(name)))
                    if path in found:
                        continue
                    found[path] = _read(path)
                    pending.append((path, found[path] or b""))
        return found

    def text_with_headers(self) -> str:
        """For a search of all that the user wrote."""
        headers = [text.decode(errors="replace") for text in self.headers().values() if text]
        return "\n".join([self.source.text, *headers])

    def fingerprint(self) -> str:
        """It changes when one of the user's headers does, or when one comes or goes."""
        headers = self.headers()
        texts = [self.source.text.encode(errors="replace"), *filter(None, headers.values())]
        if any(_COMPUTED_INCLUDE.search(text) for text in texts):
            return secrets.token_hex()  # only a preprocessor could tell which header that is
        digest = hashlib.sha256()
        for text in headers.values():
            digest.update(b"absent" if text is None else hashlib.sha256(text).digest())
        return digest.hexdigest()


def fingerprints(kernels: Sequence[Code]) -> list[str]:
    own = [kernel for kernel in kernels if isinstance(kernel, OwnKernel) and kernel.kind is CodeKind.CUDA]
    return [file.fingerprint() for file in dict.fromkeys(map(CudaFile.of_kernel, own))]


def line_directive(number: int, path: str) -> bytes:
    escaped = re.sub(rb'["\\\n]', lambda found: b"\\%03o" % ord(found[0]), os.fsencode(path))
    return b'#line %d "%s"' % (number, escaped)


def _read(path: str) -> bytes | None:
    with suppress(OSError):
        if os.path.isfile(path):
            return Path(path).read_bytes()
    return None
