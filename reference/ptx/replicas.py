"""Runs the code of a compiler that has several lanes load one element, as Triton does with a small block.

When a program updates such an element in place, one lane stores it while the others may still be loading it. That is a
race only if they use what they load. So the launch runs again with those loads giving undefined values, and the race is
reported if any of them reaches a buffer, an address or a branch.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from functools import partial

from lanediff.reference.errors import Moment
from lanediff.reference.launch.authors import NO_WRITER
from lanediff.reference.ptx.checks.cures import Distance
from lanediff.reference.ptx.checks.findings import Findings, is_race
from lanediff.reference.ptx.checks.writers import Writers, elements_of, numbers_of
from lanediff.reference.ptx.machine import taint
from lanediff.reference.ptx.machine.access import Access
from lanediff.reference.ptx.machine.events import Observer, UndefinedUse
from lanediff.reference.ptx.machine.executable import Executable
from lanediff.reference.ptx.machine.taint import Origins
from lanediff.reference.ptx.machine.tile import Shape, Tile
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.ptx.syntax.source_map import SourceMap

from .interpreter import Interpreter

REASON = "another lane overwrites it"


class ReplicatingInterpreter(Interpreter):
    def launch(
        self, executable: Executable, shape: Shape, args: Sequence[bytes], observers: Sequence[Observer] = ()
    ) -> None:
        findings = _Deferring(executable.source_map)
        self._findings[executable] = findings
        again = Interpreter(self._seed, self.deadline)
        again.memory = copy.deepcopy(self.memory)
        writers = Writers(executable.source_map, {})
        super().launch(executable, shape, args, [*observers, writers])
        if not findings.deferred:
            return
        spoiler = _Spoiler(set(findings.deferred), writers, again.memory.origins)
        again.launch(executable, shape, args, [spoiler])
        for load, notes in findings.deferred.items():
            if load in spoiler.used or again.halted:
                for note in notes:
                    note()


class _Deferring(Findings):
    """Holds back the races of a plain load from a buffer with another lane of its own workgroup."""

    def __init__(self, source_map: SourceMap) -> None:
        super().__init__(source_map)
        self.deferred: dict[int, list[Callable[[], None]]] = {}  # by the id of the load

    def note(
        self,
        kind: str,
        lines: list[str],
        fix: str,
        codes: Sequence[Instruction],
        weight: int = 0,
        moments: Sequence[Moment] = (),
    ) -> None:
        note = partial(super().note, kind, lines, fix, codes, weight, moments)
        loads = [code for code in codes if code.form.startswith("ld.global")]
        if is_race(kind) and weight <= Distance.WORKGROUP and loads:
            self.deferred.setdefault(id(loads[0]), []).append(note)
        else:
            note()


class _Spoiler(Observer):
    """Unlike other observers it changes the run, so that run's memory is thrown away."""

    def __init__(self, loads: set[int], writers: Writers, origins: Origins) -> None:
        self.used: set[int] = set()
        self._loads = loads
        self._writers = writers
        self._origins = origins

    def tile_started(self, tile: Tile) -> None:
        self._numbers = numbers_of(tile, tile.everyone)

    def accessed(self, access: Access) -> None:
        name = access.region.name
        if id(access.code) not in self._loads or name not in self._writers.authors:
            return
        elements = elements_of(access)
        writers = self._writers.authors[name].lanes[elements]
        by_another = (writers != NO_WRITER) & (writers != self._numbers[access.lanes, None])
        by_another |= self._writers.by_several[name][elements]
        spoilt = taint.where(by_another.any(axis=1), self._origins.taint(REASON, access.code))
        access.address_flags = taint.merge(access.address_flags, spoilt)

    def used_undefined(self, use: UndefinedUse) -> None:
        if use.origin.reason == REASON:
            self.used.add(id(use.origin.instruction))
