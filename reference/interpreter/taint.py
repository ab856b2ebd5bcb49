"""Follows an uncertain value through data, addresses and control, over every path of a plan."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum

from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import Op
from lanediff.reference.launch.plan import Plan

from .state import memory_key


class Level(IntEnum):
    CLEAN = 0
    COPIED = 1  # the uncertain value itself
    DERIVED = 2


CLEAN, COPIED, DERIVED = Level
Levels = dict[str, Level]


@dataclass
class _Frame:
    """The kernel, or a helper."""

    variables: Levels
    steered: bool  # whether it is uncertain that this point runs
    loops: list[int] = field(default_factory=list)
    escaped: bool = False  # whether it is uncertain that the function has returned
    result: Level = CLEAN


class Taint:
    """`is_source` is asked of each Apply and Atomic, with the key of an Atomic's memory."""

    def __init__(self, plan: Plan, is_source: Callable[[n.Expr, str], bool], tainted: Iterable[str] = ()) -> None:
        self.memory: Levels = dict.fromkeys(tainted, DERIVED)
        self.anywhere: set[str] = set()  # memory in which it is uncertain which elements get written
        self.steered: set[str] = set()  # memory on which it is uncertain which atomics run, or where
        self.writes: set[int] = set()  # ids of the stores and atomics that write a tainted value
        self.loops: set[int] = set()  # ids of the loops whose trips are uncertain
        self._carried: dict[int, Levels] = {}
        self._is_source = is_source
        before = None
        while before != (before := self._extent()):
            for self._launch in plan.launches:
                assert isinstance(self._launch.kernel, n.Kernel)
                self._frame = _Frame({}, steered=False)
                self._block(self._launch.kernel.body)

    def _extent(self) -> int:
        levels = sum(sum(table.values()) for table in (self.memory, *self._carried.values()))
        return levels + len(self.anywhere) + len(self.steered) + len(self.writes) + len(self.loops)

    @property
    def _uncertain(self) -> bool:
        return self._frame.steered or self._frame.escaped

    def _block(self, block: n.Block, steered: bool = False) -> None:
        frame = self._frame
        outer, frame.steered = frame.steered, frame.steered or steered
        for statement in block:
            self._statement(statement)
        frame.steered = outer

    def _statement(self, node: n.Stmt) -> None:
        frame = self._frame
        match node:
            case n.Assign():
                self._assign(node.name, self._level(node.value))
            case n.Store():
                self._write(node, self._level(node.value), self._level(node.index))
            case n.Evaluate():
                self._level(node.value)
            case n.If():
                steered, before = self._level(node.condition) > CLEAN, dict(frame.variables)
                self._block(node.then, steered)
                after, frame.variables = frame.variables, before
                self._block(node.otherwise, steered)
                _join(frame.variables, after)
            case n.For() | n.While():
                self._loop(node)
            case n.Break() | n.Continue() if self._uncertain:
                self.loops.add(frame.loops[-1])
            case n.Return():
                frame.result = max(frame.result, self._level(node.value) if node.value else CLEAN)
                if self._uncertain:
                    frame.escaped, frame.result = True, DERIVED
                    self.loops.update(frame.loops)

    def _assign(self, name: str, level: Level) -> None:
        level = DERIVED if self._frame.steered else level
        self._frame.variables[name] = level
        for loop in self._frame.loops:
            _join(self._carried[loop], {name: level})

    def _loop(self, node: n.For | n.While) -> None:
        frame = self._frame
        if isinstance(node, n.For) and self._any([node.start, node.stop, node.step]):
            self.loops.add(id(node))
        _join(frame.variables, self._carried.setdefault(id(node), {}))
        entry, outer = dict(frame.variables), frame.steered
        frame.steered = outer or id(node) in self.loops
        frame.loops.append(id(node))
        if isinstance(node, n.For):
            self._assign(node.name, CLEAN)
        elif self._level(node.condition):
            self.loops.add(id(node))
        self._block(node.body)
        frame.loops.pop()
        frame.variables, frame.steered = entry, outer

    def _write(self, node: n.Store | n.Atomic, value: Level, index: Level) -> None:
        key = memory_key(self._launch, node.buffer)
        if index or self._uncertain:
            self.anywhere.add(key)
            value = DERIVED
        if value:
            self.writes.add(id(node))
            _join(self.memory, {key: value})

    def _any(self, nodes: Iterable[n.Expr]) -> Level:
        return DERIVED if sum(map(self._level, nodes)) else CLEAN

    def _level(self, node: n.Expr) -> Level:
        match node:
            case n.Var():
                return self._frame.variables.get(node.name, CLEAN)
            case n.Load():
                return max(self._any([node.index]), self.memory.get(memory_key(self._launch, node.buffer), CLEAN))
            case n.Apply(op=Op.SELECT):
                return max(self._any(node.args[:1]), *map(self._level, node.args[1:]))
            case n.Apply():
                return self._any(node.args) or Level(self._is_source(node, ""))
            case n.Atomic():
                return self._atomic(node)
            case n.Choose():
                frame, condition = self._frame, self._any([node.condition])
                outer, frame.steered = frame.steered, frame.steered or condition > CLEAN
                level = max(condition, self._level(node.then), self._level(node.otherwise))
                frame.steered = outer
                return level
            case n.Call():
                arguments, caller = dict(zip(node.params, map(self._level, node.args), strict=True)), self._frame
                self._frame = callee = _Frame(arguments, self._uncertain)
                self._block(node.body)
                self._frame = caller
                return callee.result
        return CLEAN

    def _atomic(self, node: n.Atomic) -> Level:
        key, index, operands = memory_key(self._launch, node.buffer), self._level(node.index), self._any(node.args)
        if node.op is not Op.ATOMIC_LOAD:
            self._write(node, operands, index)
        if index or self._uncertain:
            self.steered.add(key)
        return DERIVED if index or key in self.memory or key in self.steered or self._is_source(node, key) else CLEAN


def _join(into: Levels, other: Levels) -> None:
    for name, level in other.items():
        if level > into.get(name, CLEAN):
            into[name] = level
