"""Prints a kernel as source that parses back to the same meaning."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lanediff.reference.types import BOOL, F32, I32, U32, Type

from . import nodes as n
from .expressions import FALSE, TRUE
from .ops import FIXED_OPERANDS, SIGNATURES, Op

_LEVELS = ("if", "or", "and", "not ", "== != < <= > >=", "|", "^", "&", "<< >>", "+ -", "* / %", "prefix", "atom")
PRECEDENCE = {symbol.strip(): level for level, symbols in enumerate(_LEVELS) for symbol in symbols.split()}
ATOM = PRECEDENCE["atom"]
INDENT = "    "


def print_kernel(kernel: n.Kernel) -> str:
    printer = _Printer(kernel.name)
    params = ", ".join(
        f"{param.name}: {param.type if param.role is n.Role.SCALAR else f'{param.role}[{param.type}]'}"
        for param in kernel.params
    )
    workgroup = kernel.workgroup[0] if kernel.workgroup[1:] == (1, 1) else kernel.workgroup
    lines = [f"@kernel(workgroup={workgroup})", f"def {kernel.name}({params}):"]
    lines += [f"{INDENT}{array.name} = shared({array.type}, {array.count})" for array in kernel.shared]
    lines += printer.block(kernel.body)
    return "\n\n".join([*printer.helpers.values(), "\n".join(lines)]) + "\n"


def print_expression(value: n.Expr) -> str:
    """One that calls no helper."""
    return _Printer("").text(value, ATOM)


def literal(kind: Type, bits: int) -> str:
    """A constant, spelt for a context that gives it its type."""
    if kind is BOOL:
        return str(bool(bits))
    value = kind.from_bits(bits)
    if kind.is_float and math.isnan(value) and bits != kind.to_bits(math.nan):
        return f"bitcast({kind}, {bits:#x})"
    return hex(value) if kind.is_integer and abs(int(value)) > 9999 else str(value)


def _natural_type(node: n.Const) -> Type:
    if node.type.is_integer:
        return I32 if node.type.from_bits(node.bits) < 0 else U32
    return F32 if node.type.is_float else BOOL


def _apart_from_variables(call: n.Call, buffers: list[str]) -> tuple[n.Block, list[str]]:
    """A helper's body names buffers as the kernel does, and one of its own variables may have such a name."""
    variables = {*call.params, *(node.name for node in n.walk(call.body) if isinstance(node, n.Assign | n.For))}
    if variables.isdisjoint(buffers):
        return call.body, buffers
    suffix = "_" * max(map(len, variables))
    body = n.rewrite(call.body, lambda x: replace(x, buffer=x.buffer + suffix) if hasattr(x, "buffer") else None)
    return body, [name + suffix for name in buffers]


class _Printer:
    def __init__(self, kernel_name: str) -> None:
        self.helpers: dict[str, str] = {}
        self.taken = {kernel_name}

    def block(self, block: n.Block) -> list[str]:
        return [INDENT + line for statement in block for line in self._statement(statement)] or [INDENT + "pass"]

    def _statement(self, node: n.Stmt) -> Iterator[str]:
        match node:
            case n.Assign():
                yield f"{node.name} = {self.text(node.value)}"
            case n.Store():
                yield f"{node.buffer}[{self.text(node.index)}] = {self.text(node.value, typed=True)}"
            case n.Evaluate():
                yield self.text(node.value)
            case n.If():
                yield f"if {self.text(node.condition)}:"
                yield from self.block(node.then)
                if len(node.otherwise) == 1 and isinstance(node.otherwise[0], n.If):
                    first, *rest = self._statement(node.otherwise[0])
                    yield from ("el" + first, *rest)
                elif node.otherwise:
                    yield from ("else:", *self.block(node.otherwise))
            case n.For():
                yield f"for {node.name} in range({self._bounds(node)}):"
                yield from self.block(node.body)
            case n.While():
                yield f"while {self.text(node.condition)}:"
                yield from self.block(node.body)
            case n.Return(value=n.Expr() as value):
                yield f"return {self.text(value)}"
            case _:
                yield "barrier()" if isinstance(node, n.Barrier) else type(node).__name__.lower()

    def _bounds(self, node: n.For) -> str:
        stop, start, step = self._alike([node.stop, node.start, node.step])
        if node.downward or step != "1":
            return f"{start}, {stop}, {'-' * node.downward}{step}"
        return stop if start == "0" else f"{start}, {stop}"

    def _alike(self, operands: Sequence[n.Expr], level: int = 0) -> list[str]:
        """Operands of one type. If all are constants, the first says which type that is."""
        anchored = not all(isinstance(operand, n.Const) for operand in operands)
        return [self.text(operand, level, typed=anchored or at > 0) for at, operand in enumerate(operands)]

    def text(self, node: n.Expr, level: int = 0, typed: bool = False) -> str:
        """`typed` says that the context gives a literal its type."""
        text, own = self._expression(node, typed)
        return f"({text})" if own < level else text

    def _expression(self, node: n.Expr, typed: bool) -> tuple[str, int]:
        match node:
            case n.Const():
                text = literal(node.type, node.bits)
                if typed or _natural_type(node) is node.type:
                    return text, PRECEDENCE["prefix"]
                return f"{node.type}({text})", ATOM
            case n.Apply():
                return self._apply(node)
            case n.Choose(type=kind) if kind is BOOL and (node.otherwise == FALSE or node.then == TRUE):
                word, other = ("and", node.then) if node.otherwise == FALSE else ("or", node.otherwise)
                level = PRECEDENCE[word]
                return f"{self.text(node.condition, level)} {word} {self.text(other, level + 1)}", level
            case n.Choose():
                then, otherwise = self._pinned([node.then, node.otherwise], 1)
                return f"{then} if {self.text(node.condition, 1)} else {otherwise}", 0
        return self._atom(node), ATOM

    def _pinned(self, operands: Sequence[n.Expr], level: int) -> list[str]:
        """As `_alike`, for a result whose type its own context must not change."""
        texts = self._alike(operands, level)
        first = operands[0]
        if isinstance(first, n.Const) and first.type is not BOOL and all(type(x) is n.Const for x in operands):
            texts[0] = f"{first.type}({literal(first.type, first.bits)})"
        return texts

    def _atom(self, node: n.Expr) -> str:
        match node:
            case n.Var():
                return node.name
            case n.Id():
                return node.name if node.name == "lane_id" else f"{node.name}.{n.AXES[node.axis]}"
            case n.Len():
                return f"len({node.buffer})"
            case n.Load():
                return f"{node.buffer}[{self.text(node.index)}]"
            case n.Atomic():
                values = [self.text(arg, typed=True) for arg in node.args]
                return f"{node.op}({', '.join([node.buffer, self.text(node.index), *values])})"
        assert isinstance(node, n.Call)
        return self._call(node)

    def _apply(self, node: n.Apply) -> tuple[str, int]:
        row = SIGNATURES[node.op]
        level = PRECEDENCE["prefix" if node.op in (Op.NEG, Op.INVERT) else row.symbol.strip() or "if"]
        roles = list(zip(node.args, row.operands, strict=True))
        # Mixed operators always get brackets, since few readers know how `&`, `<<` and `==` rank.
        inner = level and (PRECEDENCE["*"] if row.symbol in ("+", "-") and len(roles) == 2 else PRECEDENCE["prefix"])
        generic = self._pinned([arg for arg, role in roles if role == "T"], inner)
        args = [generic.pop(0) if role == "T" else self.text(arg, inner, role in FIXED_OPERANDS) for arg, role in roles]
        if row.symbol:
            return (row.symbol + args[0] if len(args) == 1 else f" {row.symbol} ".join(args)), level
        opening = {Op.CAST: f"{node.type}(", Op.BITCAST: f"bitcast({node.type}, "}.get(node.op, f"{node.op}(")
        return f"{opening}{', '.join(args)})", ATOM

    def _call(self, node: n.Call) -> str:
        used = (getattr(inner, "buffer", "") for inner in n.walk(node.body))
        buffers = [name for name in dict.fromkeys(used) if name]
        params = [f"{name}: {arg.type}" for name, arg in zip(node.params, node.args, strict=True)]
        body, inner_names = _apart_from_variables(node, buffers)
        rest = "\n".join([f"({', '.join(params + inner_names)}):", *self.block(body)])
        name = node.name
        while name in self.taken or self.helpers.setdefault(name, f"def {name}{rest}") != f"def {name}{rest}":
            name += "_"
        return f"{name}({', '.join([self.text(arg, typed=True) for arg in node.args] + buffers)})"
