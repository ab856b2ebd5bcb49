"""Registers that a warpgroup's product is using, and that a lane touches too early or without a fence.

A compiler copies accumulators between registers at the ends of a loop, and ptxas makes those registers one. So a plain
move only passes on what is known of its source.
"""

from __future__ import annotations

import numpy as np

from lanediff.reference.ptx.isa.copies import GroupWait
from lanediff.reference.ptx.isa.matrices import WarpgroupFence
from lanediff.reference.ptx.isa.meanings import Channel
from lanediff.reference.ptx.machine.events import Observer
from lanediff.reference.ptx.machine.grid import Grid
from lanediff.reference.ptx.machine.statement import Statement
from lanediff.reference.ptx.machine.tile import Tile
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.types import Array

from .completions import Completions
from .findings import Findings

SITE_SPAN = 1 << 20
READ_EARLY = "an accumulator is read while a product may still be adding to it", "reads"
LOADED_EARLY = "a factor's register is loaded again while a product may still be reading it", "loads"
EARLY_FIX = "put `wgmma.commit_group` and then a `wgmma.wait_group` that covers this product between the two."
FENCE_FIX = "put `wgmma.fence` before it, after the last other instruction that sets its registers."


class Accumulators(Observer):
    """Each register has a ticket for each lane, which holds the site that last set it and a count.

    For a product the count is its commit group, from 1. For any other instruction it is -1 less the lane's fences.
    """

    def __init__(self, grid: Grid, findings: Findings, completions: Completions) -> None:
        self._accumulators = grid.program.accumulators
        self._factors = grid.program.factors - self._accumulators
        self._names = self._accumulators | self._factors
        self._findings = findings
        self._completions = completions
        self._codes: list[Instruction] = []
        self._sites: dict[int, int] = {}

    def tile_started(self, tile: Tile) -> None:
        self.tile = tile
        self._blank = np.zeros(tile.size, np.int64)
        self._tickets: dict[str, Array] = {}  # registers with the same history share an array, which never changes
        self._fences = np.zeros(tile.size, np.int64)
        self._is_fenced = np.zeros(tile.size, bool)  # since its last wait
        self._passed: tuple[Array, Array] | None = None  # the last tickets and lanes that a read was allowed for

    def ran(self, statement: Statement, lanes: Array) -> None:
        meaning = statement.meaning
        if isinstance(meaning, WarpgroupFence):
            self._fences[lanes] += 1
            self._is_fenced[lanes] = True
        elif isinstance(meaning, GroupWait) and Channel.MATRIX in meaning.channels:
            self._is_fenced[lanes] = False
        elif meaning.accumulates:
            self._require_fence(statement, lanes)
            group = self._completions.groups(Channel.MATRIX).committed[lanes] + 1
            self._set(statement, [*statement.writes, *self._factors.intersection(statement.reads)], lanes, group)
        elif meaning.accesses and not self._factors.isdisjoint(statement.writes):
            # A compiler may move arithmetic past a wait, but not a load.
            self._require_done(statement, statement.writes, lanes, LOADED_EARLY)
        elif statement.copies:
            self._copy(statement, lanes)
        elif not self._accumulators.isdisjoint(statement.reads + statement.writes):
            self._require_done(statement, list(self._accumulators.intersection(statement.reads)), lanes, READ_EARLY)
            self._set(
                statement, list(self._accumulators.intersection(statement.writes)), lanes, -1 - self._fences[lanes]
            )

    def _distinct(self, names: list[str]) -> list[Array]:
        return list({id(self._tickets[name]): self._tickets[name] for name in names if name in self._tickets}.values())

    def _assign(self, names: list[str], lanes: Array, tickets: Array) -> None:
        changed: dict[int, Array] = {}
        for name in (name for name in names if name in self._names):
            old = self._tickets.get(name, self._blank)
            if id(old) not in changed:
                changed[id(old)] = old.copy()
                changed[id(old)][lanes] = tickets
            self._tickets[name] = changed[id(old)]

    def _set(self, statement: Statement, names: list[str], lanes: Array, counts: Array) -> None:
        if id(statement.code) not in self._sites:
            self._sites[id(statement.code)] = len(self._codes)
            self._codes.append(statement.code)
        self._assign(names, lanes, counts * SITE_SPAN + self._sites[id(statement.code)])

    def _copy(self, statement: Statement, lanes: Array) -> None:
        sources = [tickets[lanes] for tickets in self._distinct(statement.reads)] or [self._blank[lanes]]
        self._assign(statement.writes, lanes, np.maximum.reduce(sources))

    def _require_done(self, statement: Statement, names: list[str], lanes: Array, wording: tuple[str, str]) -> None:
        headline, deed = wording
        for tickets in self._distinct(names):
            if self._passed and self._passed[0] is tickets and self._passed[1] is lanes:
                continue
            self._passed = tickets, lanes
            in_flight = tickets[lanes] // SITE_SPAN > self._completions.groups(Channel.MATRIX).completed[lanes]
            if in_flight.any():
                lane = lanes[in_flight.argmax()]
                product = self._codes[tickets[lane] % SITE_SPAN]
                lines = [
                    headline,
                    f"the product starts at {self._findings.quote(product)}",
                    f"{self.tile.name(lane)} {deed} it at {self._findings.quote(statement.code)}",
                ]
                self._findings.note("accumulator in flight", lines, EARLY_FIX, [product, statement.code])

    def _require_fence(self, statement: Statement, lanes: Array) -> None:
        """A compiler may move arithmetic past a fence, which ptxas mends. So any fence since the last wait will do."""
        quote = self._findings.quote
        started = f"it starts at {quote(statement.code)}"
        if not self._fences[lanes].all():
            lines = ["a warpgroup's first product has no `wgmma.fence` before it", started]
            self._findings.note("unfenced product", lines, FENCE_FIX, [statement.code])
            return
        lanes = lanes[~self._is_fenced[lanes]]
        for tickets in self._distinct(statement.writes):
            is_unfenced = tickets[lanes] // SITE_SPAN == -1 - self._fences[lanes]
            if is_unfenced.any():
                setter = self._codes[tickets[lanes[is_unfenced.argmax()]] % SITE_SPAN]
                lines = ["a product's accumulator is set with no `wgmma.fence` after", f"it is set at {quote(setter)}"]
                self._findings.note("unfenced product", [*lines, started], FENCE_FIX, [setter, statement.code])
                return
