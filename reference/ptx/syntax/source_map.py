"""Tells of an instruction in the lines of the kernel's source, where they are known."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from lanediff.reference.errors import InputError, SomeError
from lanediff.reference.launch.code import OwnKernel
from lanediff.reference.source import Source, read_source, true_place, unescaped_path

from .nodes import Instruction, Module

_RENUMBERING = re.compile(r"^[ \t]*#[ \t]*(?:line\b|\d)", re.M)


@dataclass(frozen=True)
class SourceMap:
    module: Module
    kernel: OwnKernel | None = None  # the file that the module was compiled from, or read from

    def line(self, instruction: Instruction) -> int:
        """The innermost line of the user's own file, so that an inlined library call is shown where it is made."""
        if not self.kernel:
            return 0
        if self.kernel.is_written_in_ptx:
            return instruction.line
        return next((line for file, line in self._locations(instruction) if file == self.kernel.path), 0)

    def _locations(self, instruction: Instruction) -> list[tuple[str, int]]:
        files = self.module.files
        known = [(file, line) for file, line in instruction.locations if line and file in files]
        return [true_place(unescaped_path(files[file]), line) for file, line in known]

    def _in_header(self, instruction: Instruction) -> tuple[Source, int] | None:
        """For a kernel that is written in a header, so that no line of the file itself has a part in it."""
        locations = self._locations(instruction)
        if not self.kernel or self.kernel.is_written_in_ptx or self.line(instruction) or not locations:
            return None
        path, line = locations[-1]
        beside_the_file = os.path.relpath(path, os.path.dirname(self.kernel.path))
        shown = os.path.normpath(os.path.join(os.path.dirname(self.kernel.source.file), beside_the_file))
        try:
            header = read_source(Path(path), shown)
        except InputError:
            return None
        return None if _RENUMBERING.search(header.text) else (header, line)

    def quote(self, instruction: Instruction) -> str:
        """Its place and its text. In an included file, that file's line is given too."""
        if in_header := self._in_header(instruction):
            return in_header[0].quote(in_header[1])
        line = self.line(instruction)
        if self.kernel and line:
            text = self.kernel.source.quote(line)
        else:
            text = f"`{' '.join(instruction.text.split())}` (line {instruction.line} of the PTX)"
        own_path = self.kernel.path if self.kernel else ""
        included = list(takewhile(lambda location: location[0] != own_path, self._locations(instruction)))
        if included:
            file, number = included[-1]
            text += f" (in {Path(file).name}:{number})"
        return text + self.callers(instruction)

    def callers(self, instruction: Instruction) -> str:
        """For a line in one of the file's own functions, where that was called. It follows the line in a message."""
        if not self.kernel or self.kernel.is_written_in_ptx:
            return ""
        lines = dict.fromkeys(line for file, line in self._locations(instruction) if file == self.kernel.path)
        places = [self.kernel.source.where(line) for line in lines][1:]
        return f" (called at {', from '.join(places)})" if places else ""

    def place(self, instruction: Instruction) -> str:
        """Its file and line, for the middle of a sentence."""
        source, line = self._in_source(instruction)
        return source.where(line) if line else f"line {instruction.line} of the PTX"

    def _in_source(self, instruction: Instruction) -> tuple[Source, int]:
        """The line is 0 if it is not known."""
        return self._in_header(instruction) or (self.kernel.source if self.kernel else Source(), self.line(instruction))

    def text(self, instruction: Instruction) -> str:
        """Its line of source, or else the instruction itself."""
        return self.text_between(instruction, instruction) or " ".join(instruction.text.split())

    def text_between(self, first: Instruction, last: Instruction) -> str:
        """The source from the line of one to that of the other, if it is known."""
        source, line = self._in_source(first)
        lines = source.text.split("\n")[line - 1 : self._in_source(last)[1]] if line else []
        return " ".join(" ".join(lines).split())

    def error(self, kind: type[SomeError], message: str, fix: str, *instructions: Instruction) -> SomeError:
        """An error that is placed at the last of these instructions, and marks the lines of all."""
        lines = tuple(filter(None, map(self.line, instructions)))
        where = self.kernel.source.where(lines[-1]) if self.kernel and lines else ""
        if not where and instructions and (in_header := self._in_header(instructions[-1])):
            where = in_header[0].where(in_header[1])
        return kind(message, fix, where, lines)

    def error_at(self, kind: type[SomeError], instruction: Instruction, message: str, fix: str) -> SomeError:
        """An error that quotes its one instruction."""
        return self.error(kind, f"{message}\n  {self.quote(instruction)}", fix, instruction)
