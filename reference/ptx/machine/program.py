"""An entry that is ready to run: its calls inlined, its blocks found, and some facts followed through it."""

from __future__ import annotations

from functools import cached_property
from typing import TypeVar

from lanediff.reference.ptx.isa.barriers import Barrier, MbarrierWait
from lanediff.reference.ptx.isa.meanings import Meaning, MemoryOperation, Scope
from lanediff.reference.ptx.syntax.nodes import Function, Module

from . import flows, idioms
from .blocks import split
from .inline import Inlined
from .statement import Statement

SomeMeaning = TypeVar("SomeMeaning", bound=Meaning)


class Program:
    def __init__(self, module: Module, entry: Function) -> None:
        inlined = Inlined(module, entry)
        self.module = module
        self.entry = entry
        self.widths = inlined.widths
        self.variables = inlined.variables
        self.statements = [Statement(code) for code in inlined.code]
        self.blocks = split(self.statements, inlined.labels)
        self.lasting_names = {name for block in self.blocks for name in block.saved}
        self.retries = any(block.retries for block in self.blocks)
        self.products = flows.fusable_products(self.statements)
        self.accumulators = flows.accumulators(self.statements)
        self.factors = flows.held_factors(self.statements)
        self.names_read = {name for statement in self.statements for name in statement.reads}
        idioms.mark_strong_reads(self.statements, self.blocks)
        idioms.mark_trusted_exchanges(self.statements, module)
        idioms.mark_unheeded_waits(self.statements, self.names_read)
        self.meanings = {statement.meaning for statement in self.statements}

    def meanings_of(self, kind: type[SomeMeaning]) -> list[SomeMeaning]:
        return [meaning for meaning in self.meanings if isinstance(meaning, kind)]

    @cached_property
    def operations(self) -> list[MemoryOperation]:
        return [operation for meaning in self.meanings for operation in meaning.accesses]

    @cached_property
    def counts_lanes_at_barriers(self) -> bool:
        """Whether any barrier of a workgroup may be for only some of its warps."""
        barriers = (x for x in self.statements if isinstance(x.meaning, Barrier) and x.meaning.scope is Scope.CTA)
        return any(len(x.code.operands) == len(x.meaning.results) + len(x.meaning.sources) for x in barriers)

    @property
    def has_partial_barriers(self) -> bool:
        """Whether any barrier is other than one that a whole workgroup waits at."""
        in_clusters = any(barrier.scope is Scope.CLUSTER for barrier in self.meanings_of(Barrier))
        return in_clusters or self.counts_lanes_at_barriers or bool(self.meanings_of(MbarrierWait))

    @cached_property
    def written_pointers(self) -> set[str]:
        return flows.sources_of_written_pointers(self.statements)

    @cached_property
    def varying_names(self) -> set[str]:
        return flows.varying_names(self.statements)

    @property
    def is_for_hopper(self) -> bool:
        return self.module.target in ("sm_90", "sm_90a")
