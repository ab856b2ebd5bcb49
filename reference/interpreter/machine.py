"""Runs a kernel's statements on one tile. Control flow narrows and rejoins the mask of active lanes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lanediff.reference.errors import InvalidProgram
from lanediff.reference.language import nodes as n

from .lanes import EVERYONE, NOBODY, Conditions, Lanes, both, either, without
from .state import Memory, Tile

TRIP_STEPS, MEMORY_STEPS = 8, 15
ONE = np.array(1, np.uint64)
LONG_RUN = 40  # a tile has run for long once it has used one part in this many of the step limit


@dataclass
class _Exits:
    broken: Any = NOBODY
    continued: Any = NOBODY


def trip_cost(loop: n.For | n.While) -> int:
    """The steps that one trip costs: some for the trip, and some for each node. Inner loops pay for their own trips."""
    cost, pending = TRIP_STEPS, n.children(loop)
    for node in pending:
        cost += MEMORY_STEPS if isinstance(node, n.Load | n.Store | n.Atomic | n.Barrier) else 1
        if node.parts and not isinstance(node, n.For | n.While):
            pending += n.children(node)
    return cost


def _jumps(loop: n.For | n.While) -> bool:
    """Whether lanes can leave it other than by its condition. A barrier can dismiss them in a solo run."""
    return any(isinstance(node, n.Break | n.Return | n.Barrier) for node in n.walk([loop]))


class Machine(Lanes):
    def __init__(self, tile: Tile, memory: dict[str, Memory], conditions: Conditions) -> None:
        super().__init__(tile, memory, conditions)
        self.on_long_run: Callable[[int], None] | None = None  # given the workgroup of a lane that is still looping
        self.jumps = 0  # lets a branch tell that all its lanes are still there at its end
        self._exits = _Exits()
        self._result: Any = None
        self._forks: list[tuple[int, Any]] = []  # each open branch or loop: its line, and who entered
        self._departures: dict[int, Any] = {}  # by line, who last jumped there
        self._loops: dict[int, tuple[int, bool]] = {}
        self._tile_steps = 0
        self._lane_steps: Any = 0

    def run(self) -> None:
        args = self.tile.launch.args
        self.variables = {p.name: args[p.name] for p in self.tile.kernel.params if p.role is n.Role.SCALAR}
        try:
            self._block(self.tile.kernel.body)
        finally:
            self.release()

    def _block(self, block: n.Block) -> None:
        for statement in block:
            if self.active is NOBODY:
                return
            _STATEMENTS[type(statement)](self, statement)

    def _set(self, name: str, value: Any) -> None:
        if self.active is not EVERYONE and name in self.variables:
            value = _blend(self.active, value, self.variables[name])
        self.variables[name] = value

    def _assign(self, node: n.Assign) -> None:
        self._set(node.name, self.value(node.value))

    def _evaluate(self, node: n.Evaluate) -> None:
        if isinstance(node.value, n.Atomic):
            self.atomic(node.value, used=False)
        else:
            self.value(node.value)

    def _if(self, node: n.If) -> None:
        condition = self.value(node.condition)
        outer, jumps = self.active, self.jumps
        self._forks.append((node.line, outer))
        self.active = taken = both(outer, condition)
        self._block(node.then)
        if node.otherwise or self.jumps != jumps:
            after, self.active = self.active, without(outer, taken)
            self._block(node.otherwise)
        self.active = outer if self.jumps == jumps else either(after, self.active)
        self._forks.pop()

    def _while(self, node: n.While) -> None:
        self._loop(node, lambda: self.value(node.condition))

    def _for(self, node: n.For) -> None:
        counter, stop, step = self.value(node.start), self.value(node.stop), self.value(node.step)
        if (stuck := both(self.active, step <= 0)) is not NOBODY:
            message = f"the step of this range is not positive in {self.first(stuck)}"
            raise self.tile.invalid(node, message, "keep it above 0; to count down, write a negative literal.")
        raw = node.start.type.raw
        low, high = (stop, counter) if node.downward else (counter, stop)
        trips = np.where(
            low < high, ((high - low).view(raw) - raw.type(1)) // step.view(raw) + raw.type(1), raw.type(0)
        )
        stride, done = -step if node.downward else step, 0

        def going() -> Any:
            return trips > done

        def enter() -> None:
            nonlocal counter, done
            self._set(node.name, counter)
            counter, done = counter + stride, done + 1

        self._loop(node, going, enter)

    def _loop(self, node: n.For | n.While, going: Callable[[], Any], enter: Callable[[], None] | None = None) -> None:
        for observer in self.conditions.observers:
            observer.loop(self.tile, node, self.active)
        enclosing, entered, jumps, finished = self._exits, self.active, self.jumps, NOBODY
        self._exits = exits = _Exits()
        cost, jumping = self._loops.get(id(node)) or self._loops.setdefault(id(node), (trip_cost(node), _jumps(node)))
        self._forks.append((node.line, entered))
        while self.active is not NOBODY:
            condition = going()
            staying = both(self.active, condition) if condition.ndim else self.active if condition else NOBODY
            if jumping and staying is not self.active:
                finished = finished | (self.active ^ staying)
            self.active = staying
            if staying is NOBODY:
                break
            self._charge(node, cost)
            if enter:
                enter()
            self._block(node.body)
            self.active, exits.continued = either(self.active, exits.continued), NOBODY
        self.active = entered if self.jumps == jumps or not jumping else both(EVERYONE, finished | exits.broken)
        self._departures = {line: gone for line, gone in self._departures.items() if not (gone & self.active).any()}
        self._exits = enclosing
        self._forks.pop()

    def _charge(self, node: n.For | n.While, cost: int) -> None:
        self._tile_steps += cost
        limit = self.conditions.step_limit
        if self._tile_steps * LONG_RUN < limit:
            return
        if self.on_long_run:
            notify, self.on_long_run = self.on_long_run, None
            notify(self.tile.first_group + int(np.argmax(self.active)) // self.tile.group_size)
        self._lane_steps = self._lane_steps + self.active * cost
        if self._tile_steps > limit and np.max(self._lane_steps) > limit:
            raise self._endless(node)

    def _endless(self, node: n.For | n.While) -> InvalidProgram:
        lane = self.tile.name(np.argmax(self._lane_steps))
        message = f"{lane} is still in this loop after {self.conditions.step_limit:,} steps"
        if any(isinstance(inner, n.Atomic) for inner in n.walk([node])):
            fix = "a lane may not wait for another, which may never run: retry without a lock, or use two launches."
            return self.tile.invalid(node, message, fix)
        return self.tile.invalid(node, message, "make the loop end, or spread its work over more lanes.")

    def _leave(self, node: n.Stmt) -> Any:
        leaving, self.active = self.active, NOBODY
        self.jumps += 1
        self._departures.pop(node.line, None)
        self._departures[node.line] = leaving
        return leaving

    def _break(self, node: n.Break) -> None:
        self._exits.broken = either(self._exits.broken, self._leave(node))

    def _continue(self, node: n.Continue) -> None:
        self._exits.continued = either(self._exits.continued, self._leave(node))

    def _return(self, node: n.Return) -> None:
        if node.value:
            value = self.value(node.value)
            self._result = value if self._result is None else np.where(self.active, value, self._result)
        self._leave(node)

    def call(self, node: n.Call) -> Any:
        arguments = dict(zip(node.params, map(self.value, node.args), strict=True))
        caller = self.variables, self.active, self._result, self._departures
        self.variables, self._result, self._departures = arguments, None, {}
        self._block(node.body)
        result = self._result
        self.variables, self.active, self._result, self._departures = caller
        return result

    def barrier(self, node: n.Barrier) -> None:
        tile = self.tile
        if self.active is EVERYONE:
            tile.barriers += ONE
        else:
            arrived = self.active.reshape(tile.groups, -1)
            self.require_together(node, "this barrier", "workgroup", arrived, tile.lanes.reshape(arrived.shape))
            tile.barriers += arrived[:, 0]
        for observer in self.conditions.observers:
            observer.barrier(tile, self.active is EVERYONE)

    def parted_at(self, lane: int) -> int:
        places = [*reversed(self._departures.items()), *reversed(self._forks)]
        return next(
            (line for line, mask in places if self.spread(mask)[lane]), self._forks[-1][0] if self._forks else 0
        )


def _blend(mask: Any, new: Any, old: Any) -> Any:
    """`np.where` stalls on an unpredictable mask, so large integer tiles are blended with arithmetic."""
    if mask.size < 2048 or new.dtype.kind == "f":
        return np.where(mask, new, old)
    return old ^ ((old ^ new) * mask)


_STATEMENTS: dict[type, Callable[[Machine, Any], None]] = {
    n.Assign: Machine._assign,
    n.Store: Machine.store,
    n.Evaluate: Machine._evaluate,
    n.If: Machine._if,
    n.For: Machine._for,
    n.While: Machine._while,
    n.Break: Machine._break,
    n.Continue: Machine._continue,
    n.Return: Machine._return,
    n.Barrier: lambda machine, node: machine.barrier(node),
}
