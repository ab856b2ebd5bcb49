"""What the named faults are built from. A fault rewrites the program, so it works on every backend."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

from lanediff.reference.language.nodes import HARNESS_LINE, Block, Call, Expr, Kernel, Node, Return, Var, rewrite

# Gives what stands in a node's place: another node, several statements, or None to keep it.
Rule: TypeAlias = Callable[[Node, Kernel], Node | Block | None]


@dataclass(frozen=True)
class Fault:
    rule: Rule
    summary: str

    def reaches(self, kernel: Kernel) -> bool:
        return any(self.rule(node, kernel) not in (None, node) for node in kernel.nodes)

    def inject(self, kernel: Kernel) -> Kernel:
        def outside_the_harness(node: Node) -> Node | Block | None:
            if node.line == HARNESS_LINE:
                return None
            return self.rule(node, kernel)

        return replace(kernel, body=rewrite(kernel.body, outside_the_harness))


def once(args: tuple[Expr, ...], build: Callable[..., Expr], effects: Callable[..., Block] | None = None) -> Expr:
    """An expression that may use each of `args` many times, though each is evaluated once.

    `build` and `effects` are given a variable for each. The statements of `effects` run before the result is taken.
    """
    operands = [Var(arg.type, f"operand{at}") for at, arg in enumerate(args)]
    result = build(*operands)
    statements = effects(*operands) if effects else ()
    names = tuple(operand.name for operand in operands)
    return Call(result.type, "faulty", names, args, (*statements, Return(result)))
