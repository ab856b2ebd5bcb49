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
        if self.origins:
            line = self.origins[min(max(line, 1), len(self.origins)) - 1]
        return f"{self.file}:{line}"

    def quote(self, line: int) -> str:
        """The place of a line and its text, for a message."""
        lines = self.text.split("\n")
        return f"{self.where(line)}: {lines[line - 1].strip()}" if 0 < line <= len(lines) else self.file
