"""Random programs that are valid, race-free and sure to end, over the whole language."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lanediff.generators.fuzz.choices import Choices
from lanediff.generators.fuzz.values import constant_bits, input_data
from lanediff.reference.language import nodes as n
from lanediff.reference.language.nodes import apply
from lanediff.reference.language.ops import APPROXIMATE, ATOMICS, SIGNATURES, WARP_OPS, Op
from lanediff.reference.language.support import Edge
from lanediff.reference.launch.plan import Buffer
from lanediff.reference.types import BOOL, F32, I32, U32, Type

from .expressions import Expressions
from .program import Program
from .vocabulary import Vocabulary, draw_palette

LANES = 128
PRIVATE_CELLS, ATOMIC_CELLS = 4, 8  # of memory for each lane alone, and for all to contend on
MAX_NESTING = 3
LINEAR_LAUNCHES: list[tuple[n.Dim3, n.Dim3]] = [((size, 1, 1), (LANES // size, 1, 1)) for size in (128, 128, 64, 32)]
GRID_LAUNCHES: list[tuple[n.Dim3, n.Dim3]] = [((8, 4, 1), (2, 2, 1)), ((4, 4, 4), (1, 1, 2)), ((2, 8, 2), (1, 2, 2))]


def generate(choices: Choices, vocabulary: Vocabulary) -> Program:
    return _Generator(choices, vocabulary).program()


class _Generator:
    def __init__(self, choices: Choices, vocabulary: Vocabulary) -> None:
        self.choices, self.vocabulary = choices, vocabulary
        self.palette = palette = draw_palette(choices, vocabulary)
        self.values = Expressions(choices, vocabulary, palette)
        launches = GRID_LAUNCHES if "grids" in palette.constructs else LINEAR_LAUNCHES
        fitting = [x for x in launches if math.prod(x[0]) <= vocabulary.support.max_workgroup]
        self.workgroup, self.groups = choices.pick(fitting or [((1, 1, 1), (LANES, 1, 1))])
        self.lane: n.Expr = n.Id(U32, "global_id") if self.workgroup[1] == 1 else n.Var(U32, "lane")
        self.params: dict[str, n.Param] = {}
        self.args: dict[str, Any] = {}
        self.shared: list[n.Shared] = []
        self.writable: list[n.Var] = []
        self.numbers = itertools.count()
        self.budget = self.nesting = 0
        self.in_helper = self.can_jump = False
        # A lane that has left can meet no other at a barrier or a warp operation.
        self.collective = "shared" in palette.constructs or bool(WARP_OPS & {*palette.operations})
        self.atomics = self._usable(ATOMICS)
        self.makers = self._makers()

    def _usable(self, family: frozenset[Op]) -> list[tuple[Op, Type]]:
        wanted = (*self.palette.types, F32 if family is APPROXIMATE else U32)
        kinds = [kind for kind in wanted if kind in self.vocabulary.support.types]
        operations = [op for op in self.palette.operations if op in family]
        return [pair for pair in itertools.product(operations, kinds) if self.vocabulary.allows(*pair)]

    def _makers(self) -> list[Callable[[], list[n.Stmt]]]:
        weighted = {
            "if": (3, self._branch), "for": (2, self._counted_loop), "while": (1, self._while_loop),
            "helpers": (2, self._helper), "memory": (3, self._private_store), "shared": (2, self._exchange),
        }  # fmt: skip
        makers = [self._assignment] * 20 + [self._atomic] * 3 * bool(self.atomics)
        for construct, (weight, make) in weighted.items():
            if construct in self.palette.constructs:
                makers += [make] * weight
        return makers

    def program(self) -> Program:
        choices, values, constructs = self.choices, self.values, self.palette.constructs
        body: list[n.Stmt] = [n.Assign("lane", n.lane_number(self.workgroup))] if isinstance(self.lane, n.Var) else []
        sources = {"scalars": self._scalar, "ids": self._id, "memory": self._load}
        body += [self._input(name) for name in "abcdef"[: 2 + choices.below(5)]]
        values.readable = list(self.writable)
        values.sources = [source for name, source in sources.items() if name in constructs]
        self.budget = 1 + choices.below(2 * self.vocabulary.statements)
        while self.budget > 0:
            body += self._statement()
        results: list[tuple[str, n.Expr]] = [(variable.name, variable) for variable in self.writable]
        results += [(op, apply(op, values.variable(kind))) for op, kind in dict.fromkeys(self._usable(APPROXIMATE))]
        body += [n.Store(self._buffer(f"out_{name}", x.type, n.Role.OUT, LANES), self.lane, x) for name, x in results]
        kernel = n.Kernel("main", self.workgroup, tuple(self.params.values()), tuple(body), tuple(self.shared))
        return Program(kernel, self.groups, self.args)

    def _input(self, name: str) -> n.Assign:
        """Starts a variable. The first is always loaded, and the first two are never bool."""
        choices = self.choices
        kind = BOOL if name > "b" and choices.chance(5) else choices.pick(self.palette.types)
        self.writable.append(n.Var(kind, name))
        if name > "a" and "scalars" in self.palette.constructs and choices.chance(25):
            return n.Assign(name, self._scalar(kind))
        return n.Assign(name, n.Load(kind, self._buffer(f"in_{name}", kind, n.Role.IN, LANES), self.lane))

    def _buffer(self, name: str, kind: Type, role: n.Role, count: int) -> str:
        if name in self.params:
            return name
        self.params[name] = n.Param(name, kind, role)
        if role is n.Role.OUT:
            self.args[name] = Buffer.unwritten(kind, count)
        else:
            subnormals = Edge.SUBNORMALS in self.vocabulary.support.edges
            self.args[name] = Buffer(kind, input_data(self.choices, kind, count, subnormals))
        return name

    def _scalar(self, kind: Type) -> n.Expr:
        name = f"{'st'[self.choices.below(2)]}_{kind}"
        if name not in self.params:
            bits = constant_bits(self.choices, kind)
            self.params[name] = n.Param(name, kind, n.Role.SCALAR)
            self.args[name] = np.bool_(bits) if kind is BOOL else kind.from_bits(bits)
        return n.Var(kind, name)

    def _id(self, kind: Type) -> n.Expr:
        name = self.choices.pick(["local_id", "global_id", "lane_id", "local_id", "group_id", "group_count", "len"])
        if name == "len":
            return n.Len(U32, "in_a")
        return n.Id(U32, name, self.choices.below(3) if self.workgroup[1] > 1 and name != "lane_id" else 0)

    def _private(self, kind: Type) -> tuple[str, n.Expr]:
        first = apply(Op.MUL, self.lane, n.Const(U32, PRIVATE_CELLS))
        buffer = self._buffer(f"own_{kind}", kind, n.Role.INOUT, LANES * PRIVATE_CELLS)
        return buffer, apply(Op.ADD, first, self.values.index(PRIVATE_CELLS))

    def _load(self, kind: Type) -> n.Expr:
        if self.choices.chance(60):
            return n.Load(kind, *self._private(kind))
        return n.Load(kind, self._buffer(f"table_{kind}", kind, n.Role.IN, LANES), self.values.index(LANES))

    def _statement(self) -> list[n.Stmt]:
        self.budget -= 1
        return self.choices.pick(self.makers)()

    def _block(self, divergent: bool, extra: list[n.Var] | None = None) -> n.Block:
        values, outer = self.values, (self.values.convergent, self.values.readable)
        values.convergent, values.readable = values.convergent and not divergent, values.readable + (extra or [])
        self.nesting += 1
        block = [statement for _ in range(self.choices.pick([1, 1, 2, 2, 3, 4, 0])) for statement in self._statement()]
        self.nesting -= 1
        values.convergent, values.readable = outer
        return tuple(block)

    def _assign(self, value: Callable[[Type], n.Expr]) -> n.Assign:
        target = self.choices.pick(self.writable)
        statement = n.Assign(target.name, self.values.converted(target.type, value(target.type)))
        self.values.recent = target
        return statement

    def _assignment(self) -> list[n.Stmt]:
        values, choices = self.values, self.choices
        statement = self._assign(
            lambda kind: values.leaf(kind) if choices.chance(4) else values.compound(kind, self.palette.depth)
        )
        target = n.Var(statement.value.type, statement.name)
        # Folding the old value in keeps earlier statements from being dead.
        if choices.chance(20) and self.vocabulary.allows(op := choices.pick([Op.ADD, Op.XOR, Op.SUB]), target.type):
            return [n.Assign(target.name, apply(op, target, statement.value))]
        return [statement]

    def _branch(self) -> list[n.Stmt]:
        if self.nesting >= MAX_NESTING:
            return self._assignment()
        choices = self.choices
        uniform = self.collective and not self.in_helper and choices.chance(30)
        by_group = apply(Op.NE, n.Id(U32, "group_id"), n.Const(U32, 1))
        condition = by_group if uniform else self.values.condition(self.palette.depth)
        then, otherwise = self._block(not uniform), self._block(not uniform) if choices.chance(40) else ()
        if (jumps := self._jumps()) and choices.chance(50):
            then += (choices.pick(jumps),)
        return [n.If(condition, then, otherwise)]

    def _jumps(self) -> list[n.Stmt]:
        """Those that may stand here."""
        constructs, in_loop = self.palette.constructs, {"break": n.Break(), "continue": n.Continue()}
        jumps: list[n.Stmt] = [jump for name, jump in in_loop.items() if name in constructs and self.can_jump]
        if self.in_helper:
            jumps.append(n.Return(self.writable[0]))
        elif "return" in constructs and not self.collective:
            jumps.append(n.Return())
        return jumps

    def _loop_body(self, divergent: bool, counter: n.Var) -> n.Block:
        outer = self.can_jump
        self.can_jump = bool(self.palette.constructs & {"break", "continue"}) and self.choices.chance(70)
        body = self._block(divergent or self.can_jump, [counter])
        self.can_jump = outer
        return body

    def _counted_loop(self) -> list[n.Stmt]:
        if self.nesting >= MAX_NESTING - 1:
            return self._assignment()
        choices = self.choices
        kind = choices.pick(
            [U32, *(x for x in (I32, *self.palette.types) if x.is_integer and x in self.vocabulary.support.types)]
        )
        counter, varying = n.Var(kind, f"k{next(self.numbers)}"), choices.chance(30)
        low = n.const(kind, choices.pick([0, 0, 0, 1, 3]))
        high = n.cast(kind, self.values.index(8)) if varying else n.const(kind, choices.below(10))
        step, downward = n.const(kind, choices.pick([1, 1, 1, 1, 2, 3])), choices.chance(12)
        start, stop = (high, low) if downward else (low, high)
        return [n.For(counter.name, start, stop, step, self._loop_body(varying, counter), downward)]

    def _while_loop(self) -> list[n.Stmt]:
        if self.nesting >= MAX_NESTING - 1:
            return self._assignment()
        fuel = n.Var(U32, f"k{next(self.numbers)}")
        start, condition = n.Assign(fuel.name, self.values.index(8)), apply(Op.NE, fuel, n.Const(U32, 0))
        spend = n.Assign(fuel.name, apply(self.choices.pick([Op.SUB, Op.SHR]), fuel, n.Const(U32, 1)))
        return [start, n.While(condition, (spend, *self._loop_body(True, fuel)))]

    def _helper(self) -> list[n.Stmt]:
        if self.in_helper or self.nesting >= MAX_NESTING:
            return self._assignment()
        values = self.values
        params = [n.Var(self.choices.pick(self.palette.types), name) for name in "xy"]
        args = tuple(values.operand(param.type, 1) for param in params)
        caller = self.writable, values.readable, values.sources, self.can_jump
        self.writable, values.readable, values.sources, self.can_jump, self.in_helper = params, params, [], False, True
        body = (*self._block(divergent=True), n.Return(params[0]))
        (self.writable, values.readable, values.sources, self.can_jump), self.in_helper = caller, False
        call = n.Call(params[0].type, f"helper{next(self.numbers)}", ("x", "y"), args, body)
        return [self._assign(lambda kind: call)]

    def _private_store(self) -> list[n.Stmt]:
        if self.in_helper:
            return self._assignment()
        kind = self.choices.pick(self.palette.types)
        return [n.Store(*self._private(kind), self.values.operand(kind, 1))]

    def _update(self, op: Op, kind: Type, buffer: str) -> n.Stmt:
        index = self.values.index(ATOMIC_CELLS)
        atomic = n.Atomic(kind, op, buffer, index, tuple(self.values.operand(kind, 1) for _ in SIGNATURES[op].operands))
        return self._assign(lambda _: atomic) if op is Op.ATOMIC_LOAD or self.choices.chance(40) else n.Evaluate(atomic)

    def _atomic(self) -> list[n.Stmt]:
        if self.in_helper:
            return self._assignment()
        op, kind = self.choices.pick(self.atomics)
        return [self._update(op, kind, self._buffer(f"cells_{kind}", kind, n.Role.INOUT, ATOMIC_CELLS))]

    def _exchange(self) -> list[n.Stmt]:
        """Every lane stores to shared memory, may update it atomically, and reads another lane's element."""
        size = math.prod(self.workgroup)
        if self.in_helper or not self.values.convergent or size < ATOMIC_CELLS:
            return self._assignment()
        op, kind = self.choices.pick(self.atomics) if self.atomics else (None, self.choices.pick(self.palette.types))
        tile = n.Shared(f"tile_{kind}", kind, size)
        self.shared += [tile] * (tile not in self.shared)
        own = apply(Op.AND, self.lane, n.Const(U32, size - 1))
        steps: list[n.Stmt] = [n.Store(tile.name, own, self.values.operand(kind, 1))]
        steps += [self._update(op, kind, tile.name)] if op else []
        steps.append(self._assign(lambda _: n.Load(kind, tile.name, self.values.index(size))))
        return [statement for step in steps for statement in (step, n.Barrier())]
