"""Where the shipped suites are, and how cases are selected and sharded."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from lanediff.generators.casefile.matrix import CaseRef
from lanediff.generators.casefile.selection import select, select_one
from lanediff.isolation.signatures import signatures_of

Selectors = Sequence[str | os.PathLike[str]]


def suites_folder() -> Path:
    """Found without importing it: the suites are only data to the harness."""
    spec = find_spec("lanediff.cases")
    assert spec and spec.origin
    return Path(spec.origin).parent


def select_cases(selectors: Selectors | None) -> list[CaseRef]:
    refs = select([os.fspath(selector) for selector in selectors or ()], suites_folder())
    return [replace(ref, signatures=signatures_of) for ref in refs]


def select_case(selectors: Selectors) -> CaseRef:
    ref = select_one([os.fspath(selector) for selector in selectors], suites_folder())
    return replace(ref, signatures=signatures_of)


class Shard(NamedTuple):
    number: int = 1  # from 1
    of: int = 1

    def take(self, refs: Sequence[CaseRef]) -> list[CaseRef]:
        if self.of == 1:
            return list(refs)
        return [ref for ref in refs if self._holds(ref.id)]

    def _holds(self, case_id: str) -> bool:
        """It depends on the id alone, so adding a case moves no other."""
        digest = hashlib.sha256(case_id.encode(errors="replace")).digest()
        return int.from_bytes(digest[:8]) % self.of + 1 == self.number
