"""Finds the words that a target leaves open, by running a plan with a doubt beside every value.

Doubt spreads through data as `doubt.py` says, and through memory cell by cell. It spreads through control too. A lane
whose condition is in doubt may go either way, so it is *unsure* until its paths rejoin: whatever either path could
assign or store is open for that lane. A lane that meets an edge which its target leaves undefined is *spoiled*, and all
that it stores is open, even before the edge, since a compiler may assume that it never gets there.

Other lanes are judged as ever. Only where doubt would decide how lanes meet is the whole plan beyond judging.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from lanediff.reference.errors import Unsupported
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import APPROXIMATE, WARP, WARP_OPS, Op
from lanediff.reference.language.support import HARMLESS_EDGES, Edge, Support
from lanediff.reference.launch.plan import Launch, Plan, Read
from lanediff.reference.races import Kind
from lanediff.reference.types import U32, Array

from .approximations import Side, approximate
from .doubt import CERTAIN, OPEN, Doubt, Doubts, Operand, in_doubt, opened
from .edges import lanes_on_edges
from .execute import Execution, Snapshot
from .lanes import MOVES, Conditions
from .machine import Machine
from .meaning import MEANINGS
from .order import sensitive_buffers
from .replay import Log, Replay
from .state import Access, Memory, Tile, kernel_of, memory_key, tiles_of
from .values import NOBODY, Mask, Value, narrowed, union

SIGN_OF_ZERO = 5e-324  # a slack that lets one zero pass for the other
OPEN_FIX = "keep the case's data away from what the backend's `support` leaves open, or run it on another backend."
# The operation by which each combines two lanes. A ballot is open wherever an `or` of the votes would be.
REDUCTIONS = {Op.WARP_SUM: Op.ADD, Op.WARP_MIN: Op.MIN, Op.WARP_MAX: Op.MAX, Op.ANY: Op.OR, Op.ALL: Op.AND}
REDUCTIONS[Op.BALLOT] = Op.OR


@dataclass
class Leeway:
    slack: Snapshot  # how far each word may be from the reference's; infinite where it is open
    checks_a_write: bool  # whether some word that the plan writes is not open
    undefined: set[Edge]  # those that spoiled a lane
    anywhere: set[str]  # the buffers in which it is in doubt where a store lands
    may_not_end: bool  # whether the trips of some loop are in doubt


def find_leeway(plan: Plan, support: Support, log: Log | None = None) -> Leeway:
    """With atomics in the order of the log, if there is one. Raises Unsupported if the plan is beyond judging."""

    def run(spoiled: dict[int, Mask]) -> _Run:
        conditions = Conditions()
        if log:
            replayer = Replay(log, max(launch.lanes for launch in plan.launches), frozenset())
            conditions = Conditions([replayer], replayer.atomics)
        doubting = _Run(plan, conditions, support, spoiled)
        doubting.run()
        return doubting

    first = run(defaultdict(lambda: NOBODY))
    return (run(first.spoiled) if first.undefined else first).leeway()


class _Run(Execution):
    def __init__(self, plan: Plan, conditions: Conditions, support: Support, spoiled: dict[int, Mask]) -> None:
        super().__init__(plan, conditions)
        self.support = support
        self.rules = Doubts(support)
        self.spoiled = spoiled  # by the number of each tile in the run
        self.tiles = 0
        self.undefined: set[Edge] = set()
        self.anywhere: set[str] = set()
        self.may_not_end = False
        self.sensitive = {memory_key(x, name) for x in plan.launches for name in sensitive_buffers(kernel_of(x))}
        self.doubts: dict[Memory, Doubt] = {}  # for each cell, of the memory that kernels write
        self.written: dict[Memory, Array] = {}
        self.slack_of_reads: list[Array] = []

    def cells(self, memory: Memory) -> Doubt:
        if memory not in self.doubts:
            self.doubts[memory] = np.zeros((len(CERTAIN), len(memory.data)))
            self.written[memory] = np.zeros(len(memory.data), bool)
        return self.doubts[memory]

    def leeway(self) -> Leeway:
        buffers = {name: self._slack(memory) for name, memory in self.resident.items()}
        written = [self._slack(memory)[cells] for memory, cells in self.written.items() if not memory.shared]
        checks_a_write = any(np.isfinite(slack).any() for slack in written)
        slack = Snapshot(buffers, self.slack_of_reads)
        return Leeway(slack, checks_a_write, self.undefined, self.anywhere, self.may_not_end)

    def _slack(self, memory: Memory) -> Array:
        if memory not in self.doubts:
            return np.broadcast_to(0.0, len(memory.data))
        slack: Array = self.doubts[memory][0].copy()
        if memory.type.is_float and self.rules.ignores_zero_sign:
            slack[self.written[memory] & (memory.data == 0) & (slack == 0)] = SIGN_OF_ZERO
        return slack

    def _launch(self, position: int, launch: Launch) -> None:
        for observer in self.conditions.observers:
            observer.launch(launch)
        for tile in tiles_of(launch):
            for observer in self.conditions.observers:
                observer.tile(tile)
            self.tiles += 1
            _DoubtingMachine(tile, self).run()

    def _write(self, name: str, elements: slice, data: Array | int) -> None:
        super()._write(name, elements, data)
        memory = self.resident[name]
        self.cells(memory)[:, elements] = CERTAIN
        self.written[memory][elements] = False

    def _read(self, label: str, read: Read) -> None:
        super()._read(label, read)
        self.slack_of_reads += [self._slack(self.resident[span.buffer])[span.elements] for span in read.spans]
        if read.is_flag and self.slack_of_reads[-1].any():
            raise beyond_judging("whether a window converges")


def beyond_judging(what: str) -> Unsupported:
    return Unsupported(f"a value that the backend leaves open decides {what}", OPEN_FIX)


@dataclass
class _Frame:
    """A statement or a choice that is running, or else a function."""

    node: n.Node | None = None
    rest: Sequence[n.Stmt] = ()  # of a function: its outermost statement that is running, and those after it
    unsure: Mask = field(default_factory=lambda: NOBODY)  # the lanes whose paths rejoin at its end


class _DoubtingMachine(Machine):
    def __init__(self, tile: Tile, run: _Run) -> None:
        super().__init__(tile, run.memory_of(tile), run.conditions)
        self.whole = run
        self.frames = [_Frame()]
        self.unsure: Mask = NOBODY
        self.latest: dict[int, Doubt] = {}  # by the id of each expression
        self.of_variables: dict[str, Doubt] = {}
        self.of_result = CERTAIN  # of the helper that is running

    @contextmanager
    def _inside(self, frame: _Frame) -> Iterator[None]:
        self.frames.append(frame)
        yield
        if self.frames.pop().unsure is not NOBODY:
            self.unsure = reduce(union, (outer.unsure for outer in self.frames))

    def _of(self, node: n.Expr) -> Doubt:
        return self.latest.get(id(node), CERTAIN)

    def _merged(self, new: Doubt, old: Doubt) -> Doubt:
        """What a variable's doubt becomes when the active lanes assign to it."""
        new = opened(new, self.unsure)
        return old if new is old else np.where(self.active, new, old)

    # Statements

    def _block(self, block: n.Block) -> None:
        for position, statement in enumerate(block):
            if self.active is NOBODY:
                return
            if self.frames[-1].node is None:
                self.frames[-1].rest = block[position:]
            with self._inside(_Frame(statement)):
                super()._block((statement,))
            if isinstance(statement, n.Store):
                self._store(self._last_access, self._of(statement.value))

    def _set(self, name: str, value: Value) -> None:
        statement = self.frames[-1].node
        doubt = self._of(statement.value) if isinstance(statement, n.Assign) else CERTAIN
        self.of_variables[name] = self._merged(doubt, self.of_variables.get(name, CERTAIN))
        super()._set(name, value)

    def _jump(self, node: n.Stmt) -> Mask:
        if isinstance(node, n.Return) and node.value:
            self.of_result = self._merged(self._of(node.value), self.of_result)
        return super()._jump(node)

    def call(self, node: n.Call) -> Value:
        values = [self.value(arg) for arg in node.args]
        caller_variables = self.of_variables
        caller_result = self.of_result
        self.of_variables = {name: self._of(arg) for name, arg in zip(node.params, node.args, strict=True)}
        self.of_result = CERTAIN
        with self._inside(_Frame()):
            result = self.run_helper(node, values)
        self.latest[id(node)] = self.of_result
        self.of_variables = caller_variables
        self.of_result = caller_result
        return result

    # Expressions

    def value(self, node: n.Expr) -> Value:
        value, doubt = self._evaluated(node)
        if value is not None:  # as it is from a helper with no result
            doubt = self.whole.rules.of_any_value(node.type, value, doubt)
        self.latest[id(node)] = doubt
        if doubt is not CERTAIN and any(node is decider for decider in _deciders(self.frames[-1].node)):
            self._go_either_way(narrowed(self.active, self._by_lane(in_doubt(doubt))))
        return value

    def _evaluated(self, node: n.Expr) -> Operand:
        match node:
            case n.Apply():
                return self._operation(node, [Operand(self.value(arg), self._of(arg)) for arg in node.args])
            case n.Atomic():
                return Operand(self.atomic(node), CERTAIN)
            case n.Choose():
                return self._choice(node)
            case n.Load():
                return Operand(super().value(node), self._loaded(self._last_access))
            case n.Call():
                return Operand(self.call(node), self._of(node))
            case n.Var():
                return Operand(super().value(node), self.of_variables.get(node.name, CERTAIN))
        return Operand(super().value(node), CERTAIN)

    def _by_lane(self, flags: Array) -> Array:
        return np.broadcast_to(flags, self.tile.size)

    def _columns(self, doubt: Doubt, lanes: Array) -> Doubt:
        return np.broadcast_to(doubt, (len(doubt), self.tile.size))[:, lanes]

    def _choice(self, node: n.Choose) -> Operand:
        with self._inside(_Frame(node)):
            condition = self.value(node.condition)
            result = self.choose_by(condition, node)
        operands = [Operand(condition, self._of(node.condition))]
        operands += [Operand(result, self._of(side)) for side in (node.then, node.otherwise)]
        return Operand(result, self.whole.rules.of_operation(Op.SELECT, node.type, result, operands))

    def _operation(self, node: n.Apply, operands: list[Operand]) -> Operand:
        values = [operand.value for operand in operands]
        if node.op in WARP_OPS:
            return Operand(self._across_warps(node, values), self._across_lanes(node, operands))
        if node.op in APPROXIMATE:
            result = approximate(node.op, node.type, values[0], Side.NEAREST)
        else:
            result = MEANINGS[node.op](node.type, *values)
        return Operand(result, self._doubt_of(node, result, operands))

    def _doubt_of(self, node: n.Apply, result: Value, operands: list[Operand]) -> Doubt:
        run = self.whole
        doubt = run.rules.of_operation(node.op, node.type, result, operands)
        for edge, lanes in lanes_on_edges(node, result, [operand.value for operand in operands]):
            if edge in run.support.edges or not np.any(lanes & self.active):
                continue
            doubt = opened(doubt, lanes)
            if edge not in HARMLESS_EDGES:
                run.undefined.add(edge)
                run.spoiled[run.tiles] = union(run.spoiled[run.tiles], narrowed(self.active, self._by_lane(lanes)))
        return doubt

    def _across_lanes(self, node: n.Apply, operands: list[Operand]) -> Doubt:
        tile = self.tile
        if node.op in MOVES:
            moved, amount = operands
            sources = self._across_warps(n.Apply(U32, node.op, node.args), [tile.lanes, amount.value])
            return opened(self._columns(moved.doubt, sources), in_doubt(amount.doubt))
        step = n.apply(REDUCTIONS[node.op], *node.args, *node.args)
        in_warp = (tile.local % WARP).astype(np.intp)
        own = Operand(self.spread(operands[0].value), operands[0].doubt)
        for distance in (16, 8, 4, 2, 1):
            partners = np.minimum(tile.lanes - in_warp + (in_warp ^ distance), tile.size - 1)
            own = self._operation(step, [own, Operand(own.value[partners], self._columns(own.doubt, partners))])
        return own.doubt

    # Memory

    def _access(self, kind: Kind, node: n.MemoryAccess, position: Value) -> Access:
        self._last_access = super()._access(kind, node, position)
        return self._last_access

    def _loaded(self, access: Access) -> Doubt:
        doubt = CERTAIN
        if access.memory in self.whole.doubts:
            doubt = np.zeros((len(CERTAIN), self.tile.size))
            doubt[:, access.lanes] = self.whole.cells(access.memory)[:, access.index]
        return opened(doubt, in_doubt(self._of(access.node.index)))

    def _store(self, access: Access, doubt: Doubt) -> None:
        run = self.whole
        doubt = opened(doubt, self.unsure | run.spoiled[run.tiles])
        run.cells(access.memory)[:, access.index] = self._columns(doubt, access.lanes)
        run.written[access.memory][access.index] = True
        if in_doubt(self._columns(self._of(access.node.index), access.lanes)).any():
            self._open_all(access.memory)

    def _open_all(self, memory: Memory) -> None:
        self.whole.cells(memory)[:] = OPEN
        self.whole.anywhere.add(memory.key)

    def atomic(self, node: n.Atomic, used: bool = True) -> Value | None:
        """Its doubt is settled before its order is replayed, since a log proves nothing where there is any."""
        apply_atomics = self.conditions.atomics

        def doubting(access: Access, op: Op, operands: list[Array], used: bool) -> Array | None:
            if access.node is node:
                self._update(node, access)
            return apply_atomics(access, op, operands, used)

        self.conditions.atomics = doubting
        old = super().atomic(node, used)
        self.conditions.atomics = apply_atomics
        return old

    def _update(self, node: n.Atomic, access: Access) -> None:
        run = self.whole
        lanes = self.unsure | run.spoiled[run.tiles]
        for operand in (node.index, *node.args):
            lanes = lanes | in_doubt(self._of(operand))
        doubtful_cells = access.index[self._by_lane(lanes)[access.lanes]]
        cells = run.cells(access.memory)
        cells[:, doubtful_cells] = OPEN
        run.written[access.memory][access.index] = True
        if in_doubt(self._columns(self._of(node.index), access.lanes)).any():
            self._open_all(access.memory)
        if access.memory.key in run.sensitive and in_doubt(cells[:, access.index]).any():
            raise beyond_judging("what an atomic returns")

    # Control

    def _go_either_way(self, lanes: Mask) -> None:
        """These lanes may decide the running construct otherwise."""
        frame = self._rejoining_frame()
        if not np.any(lanes & ~frame.unsure):
            return
        frame.unsure = union(frame.unsure, lanes)
        self.unsure = union(self.unsure, lanes)
        nodes = n.walk([frame.node] if frame.node else frame.rest)
        assigned = {node.name for node in nodes if isinstance(node, n.Assign | n.For)}
        assigned.update(name for node in nodes if isinstance(node, n.Call) for name in node.params)
        for node in nodes:
            if isinstance(node, n.Barrier) or (isinstance(node, n.Apply) and node.op in WARP_OPS):
                raise beyond_judging("which lanes reach a barrier or a warp operation")
            if isinstance(node, n.Atomic) and self.memory[node.buffer].key in self.whole.sensitive:
                raise beyond_judging("what an atomic returns")
            if isinstance(node, n.Store | n.Atomic):
                self._may_write(node, lanes, assigned)
            if isinstance(node, n.Loop):
                self.whole.may_not_end = True
        for name in assigned:
            self.of_variables[name] = opened(self.of_variables.get(name, CERTAIN), lanes)

    def _rejoining_frame(self) -> _Frame:
        """The construct itself, or the loop or function that a jump inside it would leave."""
        frame = self.frames[-1]
        enclosing = list(reversed(self.frames))
        if frame.node and _leaves_a_trip(frame.node):
            frame = next(outer for outer in enclosing if isinstance(outer.node, n.Loop))
        if isinstance(frame.node, n.Stmt) and n.returns_of([frame.node]):
            frame = next(outer for outer in enclosing if outer.node is None)
        return frame

    def _may_write(self, node: n.Store | n.Atomic, lanes: Mask, assigned: set[str]) -> None:
        """Opens the cells that it would write in these lanes, or all if that cannot be told from here."""
        memory = self.memory[node.buffer]
        if not all(_is_fixed(part, assigned) for part in n.walk([node.index])):
            self._open_all(memory)
            return
        with self._inside(_Frame(node)):
            index = self.spread(self.value(node.index)).astype(np.intp)
        if np.any(lanes & in_doubt(self._of(node.index))):
            self._open_all(memory)
            return
        inside = lanes & (index >= 0) & (index < memory.count)
        if memory.starts is not None:
            index += memory.starts
        self.whole.cells(memory)[:, index[inside]] = OPEN


def _deciders(node: n.Node | None) -> Sequence[n.Expr]:
    match node:
        case n.If() | n.While() | n.Choose():
            return [node.condition]
        case n.For():
            return [node.start, node.stop, node.step]
    return []


def _leaves_a_trip(node: n.Node) -> bool:
    """Whether it holds a `break` or `continue` of a loop around it."""
    if isinstance(node, n.If):
        return any(map(_leaves_a_trip, (*node.then, *node.otherwise)))
    return isinstance(node, n.Break | n.Continue)


def _is_fixed(node: n.Node, assigned: set[str]) -> bool:
    if isinstance(node, n.Var):
        return node.name not in assigned
    return isinstance(node, n.Const | n.Id | n.Len | n.Apply)
