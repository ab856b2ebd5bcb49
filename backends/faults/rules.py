"""What the named faults are built from. A fault rewrites the program, so it works on every backend."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from lanediff.reference.language import nodes as n


@dataclass(frozen=True)
class Fault:
    summary: str
    rule: Callable[[Any, n.Kernel], n.Node | n.Block | None]

    def reaches(self, kernel: n.Kernel) -> bool:
        return any(self.rule(node, kernel) not in (None, node) for node in kernel.nodes)

    def inject(self, kernel: n.Kernel) -> n.Kernel:
        body = n.rewrite(kernel.body, lambda node: None if node.line == n.HARNESS_LINE else self.rule(node, kernel))
        return replace(kernel, body=body)


FAULTS: dict[str, Fault] = {}


def fault(name: str) -> Callable[[Callable[[Any, n.Kernel], Any]], None]:
    """Registers a rule. Its docstring is its summary."""

    def register(rule: Callable[[Any, n.Kernel], Any]) -> None:
        FAULTS[name] = Fault(rule.__doc__ or "", rule)

    return register


def once(
    args: tuple[n.Expr, ...], build: Callable[..., n.Expr], effects: Callable[..., n.Block] = lambda *_: ()
) -> n.Expr:
    """An expression that may use each of `args` many times, though each is evaluated once."""
    names = tuple(f"operand{at}" for at in range(len(args)))
    operands = [n.Var(arg.type, name) for arg, name in zip(args, names, strict=True)]
    result = build(*operands)
    return n.Call(result.type, "faulty", names, args, (*effects(*operands), n.Return(result)))
