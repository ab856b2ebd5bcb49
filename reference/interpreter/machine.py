"""Runs a kernel's statements on one tile. Control flow narrows and rejoins the mask of active lanes.

All the lanes go through the tree together. An `if` runs one side with the lanes that take it, and then the other with
the rest. A loop goes round until no lane is left in it. An assignment changes only the active lanes of its variable.

A *jump* (`break`, `continue` or `return`) empties the mask, and the construct that it jumps to takes those lanes back:
the end of the loop, the end of the trip, or the end of the call. The machine counts jumps. If the count has not changed
by the end of a branch or a loop, everyone who entered is still there, and no masks need to be merged.

Barriers need no waiting, since the lanes are always in step. It is enough to check that no workgroup arrives in part.
To say where such lanes parted, the machine remembers who entered each open construct, and who took each jump.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from lanediff.reference.language import nodes as n

from .lanes import Conditions, Lanes
from .state import Memory, Tile
from .step_limit import StepCounter, trip_cost
from .values import EVERYONE, NOBODY, Mask, Value, as_mask, blend, narrowed, union, without

ONE_BARRIER = np.array(1, np.uint64)  # quicker to add than a Python integer
# Lanes can leave a loop at these. A barrier is one because the progress check dismisses lanes there.
_EARLY_EXITS = (n.Break, n.Return, n.Barrier)

_LineAndLanes: TypeAlias = tuple[int, Mask]


@dataclass
class _Jumpers:
    """The lanes that have jumped in the innermost loop."""

    broken: Mask = NOBODY
    continued: Mask = NOBODY  # on this trip


class _LoopFacts(NamedTuple):
    trip_cost: int
    has_early_exit: bool


class Machine(Lanes):
    def __init__(
        self,
        tile: Tile,
        memory: dict[str, Memory],
        conditions: Conditions,
        on_long_run: Callable[[int], None] | None = None,
    ) -> None:
        super().__init__(tile, memory, conditions)
        self.jumps = 0
        self._jumpers = _Jumpers()
        self._result: Value | None = None  # of the helper that is running
        self._open: list[_LineAndLanes] = []  # who entered each open branch or loop, outermost first
        self._departures: dict[int, Mask] = {}  # by line, who last jumped there, latest last
        self._loop_facts: dict[int, _LoopFacts] = {}  # by the id of the node
        self._steps = StepCounter(tile, conditions.step_limit, on_long_run)

    def run(self) -> None:
        kernel = self.tile.kernel
        args = self.tile.launch.args
        self.variables = {param.name: args[param.name] for param in kernel.params if param.role is n.Role.SCALAR}
        self._block(kernel.body)
        self.tile.forget_ids()

    def _block(self, block: n.Block) -> None:
        for statement in block:
            if self.active is NOBODY:
                return
            _STATEMENTS[type(statement)](self, statement)

    def _set(self, name: str, value: Value) -> None:
        if self.active is not EVERYONE and name in self.variables:
            value = blend(self.active, value, self.variables[name])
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
        entered = self.active
        jumps_before = self.jumps
        self._open.append((node.line, entered))

        taken = narrowed(entered, condition)
        self.active = taken
        self._block(node.then)
        after_then = self.active
        if node.otherwise or self.jumps != jumps_before:
            self.active = without(entered, taken)
            self._block(node.otherwise)

        if self.jumps == jumps_before:
            self.active = entered
        else:
            self.active = union(after_then, self.active)
        self._open.pop()

    # Loops

    def _while(self, node: n.While) -> None:
        self._loop(node, goes_on=lambda: self.value(node.condition))

    def _for(self, node: n.For) -> None:
        counter = self.value(node.start)
        stop = self.value(node.stop)
        step = self.value(node.step)
        stuck = narrowed(self.active, step <= 0)
        if stuck is not NOBODY:
            message = f"the step of this range is not positive in {self.tile.first_lane_name(stuck)}"
            raise self.tile.invalid(node, message, "keep it above 0; to count down, write a negative literal.")

        if node.downward:
            trips = _trips(node, stop, counter, step)
            step = -step
        else:
            trips = _trips(node, counter, stop, step)
        trips_begun = 0

        def begin_trip() -> None:
            nonlocal counter, trips_begun
            self._set(node.name, counter)
            counter = counter + step
            trips_begun += 1

        self._loop(node, goes_on=lambda: trips > trips_begun, begin_trip=begin_trip)

    def _loop(self, node: n.Loop, goes_on: Callable[[], Value], begin_trip: Callable[[], None] | None = None) -> None:
        entered = self.active
        for observer in self.conditions.observers:
            observer.loop(self.tile, node, entered)
        cost, has_early_exit = self._facts_of(node)
        jumps_before = self.jumps
        enclosing_jumpers = self._jumpers
        jumpers = self._jumpers = _Jumpers()
        self._open.append((node.line, entered))

        finished: Value = NOBODY  # the lanes that left by the condition, if there is any other way to leave
        while self.active is not NOBODY:
            condition = goes_on()
            staying = narrowed(self.active, condition)
            if has_early_exit and staying is not self.active:
                finished = finished | (self.active ^ staying)
            self.active = staying
            if staying is NOBODY:
                break
            self._steps.charge(node, cost, staying)
            if begin_trip:
                begin_trip()
            self._block(node.body)
            if jumpers.continued is not NOBODY:
                self.active = union(self.active, jumpers.continued)
                jumpers.continued = NOBODY

        if has_early_exit and self.jumps != jumps_before:
            self.active = as_mask(finished | jumpers.broken)
        else:
            self.active = entered
        self._forget_rejoined_departures()
        self._jumpers = enclosing_jumpers
        self._open.pop()

    def _facts_of(self, loop: n.Loop) -> _LoopFacts:
        if id(loop) not in self._loop_facts:
            has_early_exit = any(isinstance(node, _EARLY_EXITS) for node in n.walk([loop]))
            self._loop_facts[id(loop)] = _LoopFacts(trip_cost(loop), has_early_exit)
        return self._loop_facts[id(loop)]

    # Jumps and calls

    def _jump(self, node: n.Stmt) -> Mask:
        """Gives the lanes that take it."""
        leaving = self.active
        self.active = NOBODY
        self.jumps += 1
        self._departures.pop(node.line, None)  # so that it goes last
        self._departures[node.line] = leaving
        return leaving

    def _break(self, node: n.Break) -> None:
        self._jumpers.broken = union(self._jumpers.broken, self._jump(node))

    def _continue(self, node: n.Continue) -> None:
        self._jumpers.continued = union(self._jumpers.continued, self._jump(node))

    def _return(self, node: n.Return) -> None:
        if node.value:
            value = self.value(node.value)
            if self._result is not None:
                value = np.where(self.active, value, self._result)
            self._result = value
        self._jump(node)

    def call(self, node: n.Call) -> Value:
        return self.run_helper(node, [self.value(arg) for arg in node.args])

    def run_helper(self, node: n.Call, values: list[Value]) -> Value:
        arguments = dict(zip(node.params, values, strict=True))
        entered = self.active
        caller_variables = self.variables
        caller_result = self._result
        caller_departures = self._departures

        self.variables = arguments
        self._result = None
        self._departures = {}
        self._block(node.body)
        result: Value = self._result

        self.active = entered
        self.variables = caller_variables
        self._result = caller_result
        self._departures = caller_departures
        return result

    # Barriers

    def barrier(self, node: n.Barrier) -> None:
        tile = self.tile
        everyone = self.active is EVERYONE
        if everyone:
            tile.barriers += ONE_BARRIER
        else:
            arrived = self.active.reshape(tile.groups, -1)
            self.require_together(node, "this barrier", "workgroup", arrived, tile.lanes.reshape(arrived.shape))
            tile.barriers[arrived[:, 0]] += ONE_BARRIER
        for observer in self.conditions.observers:
            observer.barrier(tile, node, everyone)

    def parted_at(self, lane: int) -> int:
        """The lane's latest jump, or else the innermost open construct that it entered."""
        for line, lanes in [*reversed(self._departures.items()), *reversed(self._open)]:
            if self.spread(lanes)[lane]:
                return line
        if not self._open:
            return 0
        innermost_line, _ = self._open[-1]
        return innermost_line

    def _forget_rejoined_departures(self) -> None:
        self._departures = {line: lanes for line, lanes in self._departures.items() if not (lanes & self.active).any()}


def _trips(loop: n.For, low: Value, high: Value, step: Value) -> Value:
    """Counted in advance and without a sign, because the counter itself may wrap on its way past the stop."""
    unsigned = loop.start.type.raw
    one = unsigned.type(1)
    distance = (high - low).view(unsigned)
    return np.where(low < high, (distance - one) // step.view(unsigned) + one, unsigned.type(0))


# Each takes the machine, and a node of its class.
_STATEMENTS: dict[type[n.Stmt], Callable[..., None]] = {
    n.Assign: Machine._assign,
    n.Store: Machine.store,
    n.Evaluate: Machine._evaluate,
    n.If: Machine._if,
    n.For: Machine._for,
    n.While: Machine._while,
    n.Break: Machine._break,
    n.Continue: Machine._continue,
    n.Return: Machine._return,
    n.Barrier: lambda machine, node: machine.barrier(node),  # a subclass overrides it
}
