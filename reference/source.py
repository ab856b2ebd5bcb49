"""Program text, and where each of its lines came from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Source:
    text: str = ""
    file: str = "<program>"
    origins: tuple[int, ...] = ()  # for each line of `text`, its line in `file`; empty when they are the same

    @cached_property
    def encoded_lines(self) -> list[bytes]:
        """`ast` counts columns in bytes."""
        return self.text.encode().split(b"\n")

    def where(self, line: int) -> str:
        """`file:line`, for a line of `text`."""
        if not self.origins:
            return f"{self.file}:{line}"
        nearest = min(max(line, 1), len(self.origins))
        return f"{self.file}:{self.origins[nearest - 1]}"

    def quote(self, line: int) -> str:
        """The place of a line and its text, for a message."""
        lines = self.text.split("\n")
        if not 0 < line <= len(lines):
            return self.file
        return f"{self.where(line)}: {lines[line - 1].strip()}"
