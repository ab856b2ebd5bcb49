"""The reducer's passes that look only at a program's code."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import Op
from lanediff.reference.types import U32

from .edits import GLOBAL_ID, NOTHING, Edit, changing, ending_with, expressions_of, replacing, substituted
from .program import Program

RUN_LENGTHS = (16, 8, 4, 2, 1)  # of the statements that are dropped together


def _blocks(kernel: n.Kernel) -> list[n.Block]:
    """Its body, and every block within it that has a statement."""
    blocks = [kernel.body]
    for node in kernel.nodes:
        for name in node.parts:
            part = getattr(node, name)
            if isinstance(part, tuple) and part and isinstance(part[0], n.Stmt):
                blocks.append(part)
    return blocks


def drop_statements(program: Program) -> Iterator[Edit]:
    """From the end, where a statement has no later uses to break."""
    for block in _blocks(program.kernel):
        lengths = [length for length in RUN_LENGTHS if length < len(block) or length == 1]
        for length in lengths:
            for stop in range(len(block), 0, -length):
                run = block[max(stop - length, 0) : stop]
                yield changing(program, {id(statement): NOTHING for statement in run})


def drop_unread(program: Program) -> Iterator[Edit]:
    read = {variable.name for variable in program.kernel.of_type(n.Var)}
    unread = [statement for statement in program.kernel.of_type(n.Assign) if statement.name not in read]
    yield changing(program, {id(statement): NOTHING for statement in unread})


def unwrap(program: Program) -> Iterator[Edit]:
    """Puts what a branch, a loop or a helper holds in its place."""
    for node in program.kernel.nodes:
        match node:
            case n.If():
                yield replacing(program, node, node.then)
                yield replacing(program, node, node.otherwise)
                flipped = n.If(n.apply(Op.NOT, node.condition), then=node.otherwise)
                yield replacing(program, node, node.then or flipped)
            case n.For():
                yield replacing(program, node, (n.Assign(node.name, node.start), *node.body))
            case n.While():
                yield replacing(program, node, node.body)
            case n.Assign(value=n.Atomic() as atomic):
                yield replacing(program, node, n.Evaluate(atomic))
            case n.Call(body=[*_, n.Return(value=n.Expr() as result)]):
                yield from _inline(program, node, result)


def _inline(program: Program, call: n.Call, result: n.Expr) -> Iterator[Edit]:
    """Moves a helper's body in front of the statement that calls it. `result` is what its last statement returns."""

    def renamed(node: n.Node) -> n.Node | None:
        if isinstance(node, n.Var | n.Assign | n.For):
            return replace(node, name=f"{call.name}_{node.name}")
        return None

    bindings = [n.Assign(f"{call.name}_{param}", arg) for param, arg in zip(call.params, call.args, strict=True)]
    body = n.rewrite(call.body[:-1], renamed)
    [value] = n.rewrite((result,), renamed)
    for statement in program.kernel.nodes:
        if isinstance(statement, n.Assign | n.Store) and any(node is call for node in n.walk([statement])):
            [caller] = substituted((statement,), {id(call): value})
            yield replacing(program, statement, (*bindings, *body, caller))


def store_sooner(program: Program) -> Iterator[Edit]:
    """Shows a value as soon as it is made, which frees all that follows to be dropped."""
    body = program.kernel.body
    for count, statement in enumerate(body, 1):
        assigned = {node.name: node.value.type for node in n.walk([statement]) if isinstance(node, n.Assign)}
        for name, kind in assigned.items():
            yield partial(ending_with, program, body[:count], n.Var(kind, name))


def hoist_operands(program: Program) -> Iterator[Edit]:
    """Replaces an expression with one of its operands, or of theirs, or with the lane's id."""
    for node in expressions_of(program):
        if not isinstance(node, n.Load):
            for operand in _near_operands(node):
                yield replacing(program, node, n.cast(node.type, operand))
        if node.parts and node.type is U32:
            yield replacing(program, node, GLOBAL_ID)


def _near_operands(node: n.Expr) -> list[n.Expr]:
    below: list[n.Node] = []
    for child in n.children(node):
        below += [child, *n.children(child)]
    return [operand for operand in below if isinstance(operand, n.Expr)]


def merge_statements(program: Program) -> Iterator[Edit]:
    """Moves a value into the one later statement of its block that reads it, or renames a copy away."""
    for block in _blocks(program.kernel):
        for position, statement in enumerate(block):
            if not isinstance(statement, n.Assign):
                continue
            value = statement.value
            uses = _uses(statement.name, block[position + 1 :])
            is_copy = not value.parts
            # A loaded input keeps its own line, which reads better.
            if is_copy or (len(uses) == 1 and not isinstance(value, n.Load)):
                moved = {id(use): value for use in uses}
                yield changing(program, {id(statement): NOTHING, **moved})


def _uses(name: str, block: n.Block) -> list[n.Var]:
    """Where a variable is read, until a statement of the block assigns it again."""
    uses = []
    for statement in block:
        uses += [node for node in n.walk([statement]) if isinstance(node, n.Var) and node.name == name]
        if isinstance(statement, n.Assign) and statement.name == name:
            break
    return uses
