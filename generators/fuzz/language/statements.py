"""Random statements. A maker that may not stand where it was drawn gives a plain assignment."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from lanediff.reference.language import nodes as n
from lanediff.reference.language.nodes import apply
from lanediff.reference.language.ops import ATOMICS, SIGNATURES, WARP_OPS, Op
from lanediff.reference.launch.code import Role
from lanediff.reference.types import I32, U32, Type

from .expressions import Expressions, OperandSource
from .launch import LANES, RandomLaunch
from .vocabulary import TypedOp

Maker: TypeAlias = Callable[[], list[n.Stmt]]

PRIVATE_CELLS = 4  # of memory for each lane alone
ATOMIC_CELLS = 8  # for all lanes to contend on
MAX_NESTING = 3
COUNT_LIMIT = 8  # a loop bound that is not a literal stays below it
IDS = ("local_id", "global_id", "lane_id", "local_id", "group_id", "group_count", "len")


class Statements:
    def __init__(self, values: Expressions, launch: RandomLaunch, variables: list[n.Var]) -> None:
        self.values = values
        self.launch = launch
        self.choices = values.choices
        self.vocabulary = values.vocabulary
        self.palette = values.palette

        self.shared: list[n.Shared] = []
        self.numbers = itertools.count()  # to name counters and helpers
        self.budget = 0  # statements still to draw

        # Where the next statement stands.
        self.writable = variables
        self.nesting = 0
        self.in_helper = False
        self.can_jump = False  # whether `break` and `continue` may be drawn

        # A lane that has left can meet no other at a barrier or a warp operation.
        self.lanes_meet = "shared" in self.palette.constructs or not WARP_OPS.isdisjoint(self.palette.operations)
        self.atomics = self.usable(ATOMICS, U32)
        self.makers = self._makers()
        values.readable = list(variables)
        values.sources = self._sources()

    def draw(self, count: int) -> list[n.Stmt]:
        """At least so many statements, counting those that are nested."""
        self.budget = count
        body: list[n.Stmt] = []
        while self.budget > 0:
            body += self._statement()
        return body

    def usable(self, family: frozenset[Op], usual_type: Type) -> list[TypedOp]:
        """The palette's operations of a family, on its types and on one that the family is sure to take."""
        kinds = [kind for kind in (*self.palette.types, usual_type) if kind in self.vocabulary.support.types]
        operations = [op for op in self.palette.operations if op in family]
        return [TypedOp(op, kind) for op in operations for kind in kinds if self.vocabulary.allows(op, kind)]

    def _makers(self) -> list[Maker]:
        """Each is listed as often as its weight."""
        by_construct: dict[str, list[Maker]] = {
            "if": [self._branch] * 3,
            "for": [self._counted_loop] * 2,
            "while": [self._while_loop],
            "helpers": [self._helper] * 2,
            "memory": [self._private_store] * 3,
            "shared": [self._exchange] * 2,
        }
        makers: list[Maker] = [self._assignment] * 20
        if self.atomics:
            makers += [self._atomic] * 3
        for construct, weighted in by_construct.items():
            if construct in self.palette.constructs:
                makers += weighted
        return makers

    def _sources(self) -> list[OperandSource]:
        by_construct = {"scalars": self.launch.scalar, "ids": self._id, "memory": self._load}
        return [source for construct, source in by_construct.items() if construct in self.palette.constructs]

    def _statement(self) -> list[n.Stmt]:
        self.budget -= 1
        maker = self.choices.pick(self.makers)
        return maker()

    def _block(self, divergent: bool, counters: Sequence[n.Var] = ()) -> n.Block:
        """`divergent` says that only some lanes may enter it. It can read the counters, but not write them."""
        was_convergent = self.values.convergent
        was_readable = self.values.readable
        self.values.convergent = was_convergent and not divergent
        self.values.readable = [*was_readable, *counters]
        self.nesting += 1

        block: list[n.Stmt] = []
        for _ in range(self.choices.pick([1, 1, 2, 2, 3, 4, 0])):
            block += self._statement()

        self.nesting -= 1
        self.values.convergent = was_convergent
        self.values.readable = was_readable
        return tuple(block)

    # Assignments

    def _target(self) -> n.Var:
        return self.choices.pick(self.writable)

    def _assign(self, target: n.Var, value: n.Expr) -> n.Assign:
        self.values.recent = target
        return n.Assign(target.name, self.values.converted(target.type, value))

    def _assignment(self) -> list[n.Stmt]:
        target = self._target()
        if self.choices.chance(4):
            value = self.values.leaf(target.type)
        else:
            value = self.values.compound(target.type, self.palette.depth)
        statement = self._assign(target, value)
        # Folding the old value in keeps earlier statements from being dead.
        if self.choices.chance(20):
            op = self.choices.pick([Op.ADD, Op.XOR, Op.SUB])
            if self.vocabulary.allows(op, target.type):
                old_value = n.Var(target.type, target.name)
                statement = n.Assign(target.name, apply(op, old_value, statement.value))
        return [statement]

    def _id(self, kind: Type) -> n.Expr:
        name = self.choices.pick(IDS)
        if name == "len":
            return n.Len(U32, "in_a")
        if name == "lane_id" or not self.launch.shape.is_grid:
            return n.Id(U32, name)
        return n.Id(U32, name, axis=self.choices.below(3))

    # Control flow

    def _branch(self) -> list[n.Stmt]:
        if self.nesting >= MAX_NESTING:
            return self._assignment()
        # Lanes can still meet within a branch that their whole workgroup takes.
        uniform = self.lanes_meet and not self.in_helper and self.choices.chance(30)
        if uniform:
            condition: n.Expr = apply(Op.NE, n.Id(U32, "group_id"), n.Const(U32, 1))
        else:
            condition = self.values.condition(self.palette.depth)
        then = self._block(divergent=not uniform)
        otherwise: n.Block = ()
        if self.choices.chance(40):
            otherwise = self._block(divergent=not uniform)
        jumps = self._jumps()
        if jumps and self.choices.chance(50):
            then = (*then, self.choices.pick(jumps))
        return [n.If(condition, then, otherwise)]

    def _jumps(self) -> list[n.Stmt]:
        """Those that may stand here."""
        constructs = self.palette.constructs
        jumps: list[n.Stmt] = []
        if self.can_jump and "break" in constructs:
            jumps.append(n.Break())
        if self.can_jump and "continue" in constructs:
            jumps.append(n.Continue())
        if self.in_helper:
            jumps.append(n.Return(self.writable[0]))
        elif "return" in constructs and not self.lanes_meet:
            jumps.append(n.Return())
        return jumps

    def _counter(self, kind: Type) -> n.Var:
        return n.Var(kind, f"k{next(self.numbers)}")

    def _loop_body(self, counter: n.Var, divergent: bool) -> n.Block:
        could_jump = self.can_jump
        has_jumps = not self.palette.constructs.isdisjoint({"break", "continue"})
        self.can_jump = has_jumps and self.choices.chance(70)
        body = self._block(divergent or self.can_jump, [counter])
        self.can_jump = could_jump
        return body

    def _counted_loop(self) -> list[n.Stmt]:
        if self.nesting >= MAX_NESTING - 1:
            return self._assignment()
        supported = self.vocabulary.support.types
        integers = [kind for kind in (I32, *self.palette.types) if kind.is_integer and kind in supported]
        kind = self.choices.pick([U32, *integers])
        counter = self._counter(kind)

        varying = self.choices.chance(30)  # whether lanes may differ in their number of trips
        start: n.Expr = n.const(kind, self.choices.pick([0, 0, 0, 1, 3]))
        stop = n.cast(kind, self.values.index(COUNT_LIMIT)) if varying else n.const(kind, self.choices.below(10))
        step = n.const(kind, self.choices.pick([1, 1, 1, 1, 2, 3]))
        downward = self.choices.chance(12)
        if downward:
            start, stop = stop, start
        body = self._loop_body(counter, divergent=varying)
        return [n.For(counter.name, start, stop, step, body, downward)]

    def _while_loop(self) -> list[n.Stmt]:
        """It spends some fuel at the top of each trip, where no `continue` can skip that."""
        if self.nesting >= MAX_NESTING - 1:
            return self._assignment()
        fuel = self._counter(U32)
        fill = n.Assign(fuel.name, self.values.index(COUNT_LIMIT))
        has_fuel = apply(Op.NE, fuel, n.Const(U32, 0))
        spend = n.Assign(fuel.name, apply(self.choices.pick([Op.SUB, Op.SHR]), fuel, n.Const(U32, 1)))
        body = self._loop_body(fuel, divergent=True)
        return [fill, n.While(has_fuel, (spend, *body))]

    def _helper(self) -> list[n.Stmt]:
        if self.in_helper or self.nesting >= MAX_NESTING:
            return self._assignment()
        params = [n.Var(self.choices.pick(self.palette.types), name) for name in "xy"]
        args = tuple(self.values.operand(param.type, depth=1) for param in params)
        with self._inside_helper(params):
            body = self._block(divergent=True)
        result = params[0]
        call = n.Call(
            type=result.type,
            name=f"helper{next(self.numbers)}",
            params=tuple(param.name for param in params),
            args=args,
            body=(*body, n.Return(result)),
        )
        return [self._assign(self._target(), call)]

    @contextmanager
    def _inside_helper(self, params: list[n.Var]) -> Iterator[None]:
        """A helper sees only its parameters, and cannot leave its caller's loop."""
        was_writable = self.writable
        was_readable = self.values.readable
        sources = self.values.sources
        could_jump = self.can_jump

        self.writable = params
        self.values.readable = params
        self.values.sources = []
        self.can_jump = False
        self.in_helper = True
        yield
        self.writable = was_writable
        self.values.readable = was_readable
        self.values.sources = sources
        self.can_jump = could_jump
        self.in_helper = False

    # Memory

    def _private_cell(self, kind: Type) -> n.Load:
        """A load of one of the cells that no other lane touches."""
        buffer = self.launch.buffer(f"own_{kind}", kind, Role.INOUT, LANES * PRIVATE_CELLS)
        first = apply(Op.MUL, self.launch.lane, n.Const(U32, PRIVATE_CELLS))
        return n.Load(kind, buffer, apply(Op.ADD, first, self.values.index(PRIVATE_CELLS)))

    def _load(self, kind: Type) -> n.Expr:
        if self.choices.chance(60):
            return self._private_cell(kind)
        table = self.launch.buffer(f"table_{kind}", kind, Role.IN)
        return n.Load(kind, table, self.values.index(LANES))

    def _private_store(self) -> list[n.Stmt]:
        if self.in_helper:
            return self._assignment()
        kind = self.choices.pick(self.palette.types)
        cell = self._private_cell(kind)
        return [n.Store(cell.buffer, cell.index, self.values.operand(kind, depth=1))]

    def _atomic(self) -> list[n.Stmt]:
        if self.in_helper:
            return self._assignment()
        operation = self.choices.pick(self.atomics)
        cells = self.launch.buffer(f"cells_{operation.type}", operation.type, Role.INOUT, ATOMIC_CELLS)
        return [self._update(operation, cells)]

    def _update(self, operation: TypedOp, buffer: str) -> n.Stmt:
        op, kind = operation
        index = self.values.index(ATOMIC_CELLS)
        args = tuple(self.values.operand(kind, depth=1) for _ in SIGNATURES[op].operands)
        atomic = n.Atomic(kind, op, buffer, index, args)
        if op is Op.ATOMIC_LOAD or self.choices.chance(40):
            return self._assign(self._target(), atomic)
        return n.Evaluate(atomic)

    def _exchange(self) -> list[n.Stmt]:
        """Every lane stores to shared memory, may update it atomically, and reads another lane's element."""
        size = self.launch.shape.group_size
        if self.in_helper or not self.values.convergent or size < ATOMIC_CELLS:
            return self._assignment()
        update = None
        if self.atomics:
            update = self.choices.pick(self.atomics)
            kind = update.type
        else:
            kind = self.choices.pick(self.palette.types)
        tile = n.Shared(f"tile_{kind}", kind, size)
        if tile not in self.shared:
            self.shared.append(tile)

        own_index = apply(Op.AND, self.launch.lane, n.Const(U32, size - 1))
        steps: list[n.Stmt] = [n.Store(tile.name, own_index, self.values.operand(kind, depth=1)), n.Barrier()]
        if update:
            steps += [self._update(update, tile.name), n.Barrier()]
        target = self._target()
        other_element = n.Load(kind, tile.name, self.values.index(size))
        return [*steps, self._assign(target, other_element), n.Barrier()]
