"""Spells numbers, buffers and comparison rules as a case file does."""

from __future__ import annotations

import io
import textwrap

import numpy as np

from lanediff.generators.casefile.case import Rule
from lanediff.reference.launch.plan import Buffer
from lanediff.reference.types import Array, Type

MAX_DECIMAL = 999
MIN_FILLED = 5  # elements; fewer are listed even if they are all alike
MAX_INLINE = 4096  # elements; a larger buffer goes to a .npy file
LINE_WIDTH = 100


def spelled(kind: Type, data: Array) -> str:
    """Bit patterns, except for small integers, which read better in decimal."""
    words = []
    for bits, value in zip(data.view(kind.raw).tolist(), data.view(kind.storage).tolist(), strict=True):
        if kind.is_float or abs(value) > MAX_DECIMAL:
            words.append(hex(bits))
        else:
            words.append(str(value))
    return ", ".join(words)


def spelled_tolerance(rule: Rule) -> str:
    bounds = {"ulp": rule.ulp, "rtol": rule.rtol, "atol": rule.atol}
    settings = [f"{key}: {value}" for key, value in bounds.items() if value]
    return "{" + ", ".join(settings) + "}"


class DataWriter:
    """Describes the data of the case file `stem`.yaml, and keeps the files that must be saved beside it."""

    def __init__(self, stem: str) -> None:
        self.stem = stem
        self.files: dict[str, bytes] = {}

    def argument(self, name: str, kind: Type, value: Buffer | np.generic) -> str:
        if not isinstance(value, Buffer):
            return spelled(kind, np.array([value]))
        if value.blank:
            return f"{{count: {len(value.data)}}}"
        return self.array(name, kind, value.data)

    def array(self, name: str, kind: Type, data: Array) -> str:
        raw = data.view(kind.raw)
        if len(data) >= MIN_FILLED and np.all(raw == raw[0]):
            return f"{{fill: {spelled(kind, data[:1])}, count: {len(data)}}}"
        if len(data) <= MAX_INLINE:
            listed = f"[{spelled(kind, data)}]"
            return textwrap.fill(listed, LINE_WIDTH, subsequent_indent="    ", break_on_hyphens=False)
        saved = io.BytesIO()
        np.save(saved, data)
        file = f"{self.stem}.{name}.npy"
        self.files[file] = saved.getvalue()
        return f"{{file: {file}}}"
