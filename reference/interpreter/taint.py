"""Follows an uncertain value through data, addresses and control, over every path of a plan.

Some values differ between correct devices: the result of an approximate function, or what a contended atomic returns.
This finds all that they may affect. It reads the kernels and runs nothing, so its answer holds for any of those values.
It may call something uncertain that is not, and never the reverse.

Each variable, and each piece of memory as a whole, has a `Level`. Uncertainty spreads in three ways.

- Through data: an operation with an uncertain operand has an uncertain result.
- Through addresses: a store at an uncertain index may have changed any element.
- Through control: code under an uncertain condition is *steered*. It may or may not run, so all that it writes is
  uncertain. So is the whole of a loop that a steered jump leaves, and the rest of a function after a steered `return`.

A later trip of a loop, or a later launch, can feed an earlier line. So the whole plan is read again until a pass finds
nothing new. What is known only ever grows, which makes that end.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TypeAlias

from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import Op
from lanediff.reference.launch.plan import Launch, Plan

from .state import kernel_of, memory_key


class Level(IntEnum):
    CLEAN = 0
    COPIED = 1  # an uncertain operation's own result, so its error bound still applies
    DERIVED = 2


CLEAN = Level.CLEAN
COPIED = Level.COPIED
DERIVED = Level.DERIVED

Levels: TypeAlias = dict[str, Level]  # by name; what is missing is clean


@dataclass(frozen=True)
class Sources:
    """Where uncertainty starts. Memory is named by its key."""

    operations: Collection[Op] = ()
    atomic_results: Collection[str] = ()  # memory whose atomics return uncertain values
    contents: Collection[str] = ()  # memory that comes to hold uncertain values


@dataclass
class Taint:
    """What it reaches. Memory is named by its key, and a node by its id."""

    memory: Levels
    anywhere: set[str] = field(default_factory=set)  # memory in which it is uncertain which elements get written
    steered: set[str] = field(default_factory=set)  # memory on which it is uncertain which atomics run, or where
    writes: set[int] = field(default_factory=set)  # the stores and atomics that write an uncertain value
    loops: set[int] = field(default_factory=set)  # the loops whose trips are uncertain
    carried: dict[int, Levels] = field(default_factory=dict)  # for each loop, the variables that it assigns

    def extent(self) -> int:
        """A number that grows whenever anything is learned."""
        levels = sum(sum(table.values()) for table in (self.memory, *self.carried.values()))
        return levels + len(self.anywhere) + len(self.steered) + len(self.writes) + len(self.loops)


def trace_taint(plan: Plan, sources: Sources) -> Taint:
    taint = Taint(dict.fromkeys(sources.contents, DERIVED))
    while True:
        before = taint.extent()
        for launch in plan.launches:
            _Function(launch, sources, taint).block(kernel_of(launch).body)
        if taint.extent() == before:
            return taint


@dataclass
class _Function:
    """One pass over a kernel, or over one call of a helper."""

    launch: Launch
    sources: Sources
    taint: Taint
    variables: Levels = field(default_factory=dict)
    steered: bool = False  # whether this point is under an uncertain condition
    may_have_returned: bool = False  # whether a steered `return` comes before this point
    open_loops: list[int] = field(default_factory=list)
    result: Level = CLEAN

    @property
    def may_not_run(self) -> bool:
        return self.steered or self.may_have_returned

    def block(self, block: n.Block) -> None:
        for statement in block:
            self._statement(statement)

    def _statement(self, node: n.Stmt) -> None:
        match node:
            case n.Assign():
                self._assign(node.name, self._level(node.value))
            case n.Store():
                self._write(node, self._level(node.value), self._level(node.index))
            case n.Evaluate():
                self._level(node.value)
            case n.If():
                self._if(node)
            case n.For() | n.While():
                self._loop(node)
            case n.Break() | n.Continue() if self.may_not_run:
                self.taint.loops.add(self.open_loops[-1])
            case n.Return():
                self._return(node)

    def _assign(self, name: str, level: Level) -> None:
        if self.steered:
            level = DERIVED
        self.variables[name] = level
        for loop in self.open_loops:
            _raise_to(self.taint.carried[loop], {name: level})

    def _write(self, node: n.Store | n.Atomic, value: Level, index: Level) -> None:
        key = memory_key(self.launch, node.buffer)
        if index is not CLEAN or self.may_not_run:
            self.taint.anywhere.add(key)
            value = DERIVED
        if value is not CLEAN:
            self.taint.writes.add(id(node))
            _raise_to(self.taint.memory, {key: value})

    def _if(self, node: n.If) -> None:
        was_steered = self.steered
        if self._level(node.condition) is not CLEAN:
            self.steered = True
        before = dict(self.variables)
        self.block(node.then)
        after_then = self.variables

        self.variables = before
        self.block(node.otherwise)
        _raise_to(self.variables, after_then)
        self.steered = was_steered

    def _loop(self, node: n.Loop) -> None:
        """Reads the body once, from a state that includes all that earlier passes saw it assign."""
        loop = id(node)
        if isinstance(node, n.For) and self._computed_from([node.start, node.stop, node.step]) is not CLEAN:
            self.taint.loops.add(loop)
        _raise_to(self.variables, self.taint.carried.setdefault(loop, {}))
        between_trips = dict(self.variables)
        was_steered = self.steered
        if loop in self.taint.loops:
            self.steered = True

        self.open_loops.append(loop)
        if isinstance(node, n.For):
            self._assign(node.name, CLEAN)
        elif self._level(node.condition) is not CLEAN:
            self.taint.loops.add(loop)
        self.block(node.body)
        self.open_loops.pop()

        self.variables = between_trips
        self.steered = was_steered

    def _return(self, node: n.Return) -> None:
        if node.value:
            self.result = max(self.result, self._level(node.value))
        if self.may_not_run:
            self.may_have_returned = True
            self.result = DERIVED
            self.taint.loops.update(self.open_loops)

    def _computed_from(self, operands: Iterable[n.Expr]) -> Level:
        level = CLEAN
        for operand in operands:  # all of them, since any may hold an atomic or a call that writes
            if self._level(operand) is not CLEAN:
                level = DERIVED
        return level

    def _level(self, node: n.Expr) -> Level:
        match node:
            case n.Var():
                return self.variables.get(node.name, CLEAN)
            case n.Load():
                index = self._computed_from([node.index])
                return max(index, self.taint.memory.get(memory_key(self.launch, node.buffer), CLEAN))
            case n.Apply():
                return self._apply(node)
            case n.Atomic():
                return self._atomic(node)
            case n.Choose():
                return self._choose(node)
            case n.Call():
                return self._call(node)
        return CLEAN

    def _apply(self, node: n.Apply) -> Level:
        if node.op is Op.SELECT:  # it only copies one of its values
            condition, first, second = node.args
            return max(self._computed_from([condition]), self._level(first), self._level(second))
        level = self._computed_from(node.args)
        if level is CLEAN and node.op in self.sources.operations:
            return COPIED
        return level

    def _choose(self, node: n.Choose) -> Level:
        condition = self._computed_from([node.condition])
        was_steered = self.steered
        if condition is not CLEAN:
            self.steered = True
        level = max(condition, self._level(node.then), self._level(node.otherwise))
        self.steered = was_steered
        return level

    def _call(self, node: n.Call) -> Level:
        arguments = dict(zip(node.params, map(self._level, node.args), strict=True))
        callee = _Function(self.launch, self.sources, self.taint, arguments, steered=self.may_not_run)
        callee.block(node.body)
        return callee.result

    def _atomic(self, node: n.Atomic) -> Level:
        key = memory_key(self.launch, node.buffer)
        index = self._level(node.index)
        operands = self._computed_from(node.args)
        if node.op is not Op.ATOMIC_LOAD:
            self._write(node, operands, index)
        if index is not CLEAN or self.may_not_run:
            self.taint.steered.add(key)
        if key in self.taint.memory or key in self.taint.steered or key in self.sources.atomic_results:
            return DERIVED
        return CLEAN


def _raise_to(levels: Levels, others: Levels) -> None:
    for name, level in others.items():
        if level > levels.get(name, CLEAN):
            levels[name] = level
