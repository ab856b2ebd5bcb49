"""Prints a kernel as source that parses back to the same meaning.

A literal takes its type from its context. So a constant is printed bare where the context gives it the right type, and
inside a cast, as in `u8(3)`, where it does not. Each inlined call is printed as a helper again.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum, auto
from typing import NamedTuple, TypeAlias

from lanediff.reference.types import BF16, BOOL, F32, I32, U32, Type

from . import nodes as n
from .expressions import FALSE, TRUE
from .ops import FIXED_OPERANDS, SIGNATURES, Op

INDENT = "    "
LARGEST_DECIMAL = 9999  # a larger integer is printed in hexadecimal

_NamesBuffer: TypeAlias = n.Load | n.Store | n.Atomic | n.Len


class Precedence(IntEnum):
    """Python's, from the loosest to the tightest."""

    CONDITIONAL = auto()
    OR = auto()
    AND = auto()
    NOT = auto()
    COMPARISON = auto()
    BIT_OR = auto()
    BIT_XOR = auto()
    BIT_AND = auto()
    SHIFT = auto()
    SUM = auto()
    PRODUCT = auto()
    PREFIX = auto()
    ATOM = auto()


LOOSEST = Precedence.CONDITIONAL
OPERATOR_PRECEDENCE = {
    Op.NOT: Precedence.NOT,
    **dict.fromkeys((Op.EQ, Op.NE, Op.LT, Op.LE, Op.GT, Op.GE), Precedence.COMPARISON),
    Op.OR: Precedence.BIT_OR,
    Op.XOR: Precedence.BIT_XOR,
    Op.AND: Precedence.BIT_AND,
    **dict.fromkeys((Op.SHL, Op.SHR), Precedence.SHIFT),
    **dict.fromkeys((Op.ADD, Op.SUB), Precedence.SUM),
    **dict.fromkeys((Op.MUL, Op.DIV, Op.REM), Precedence.PRODUCT),
    **dict.fromkeys((Op.NEG, Op.INVERT), Precedence.PREFIX),
}


class _Printed(NamedTuple):
    text: str
    precedence: Precedence = Precedence.ATOM


def print_kernel(kernel: n.Kernel) -> str:
    printer = _Printer(kernel.name)
    lines = [
        f"@kernel(workgroup={_workgroup(kernel.workgroup)})",
        f"def {kernel.name}({', '.join(map(_parameter, kernel.params))}):",
        *(f"{INDENT}{array.name} = shared({array.type}, {array.count})" for array in kernel.shared),
        *printer.block(kernel.body),
    ]
    return "\n\n".join([*printer.helpers.values(), "\n".join(lines)]) + "\n"


def print_expression(value: n.Expr) -> str:
    """One that calls no helper."""
    return _Printer("").text(value, Precedence.ATOM)


def literal(kind: Type, bits: int) -> str:
    """A constant, spelt for a context that gives it its type."""
    if kind is BOOL:
        return str(bool(bits))
    value = kind.from_bits(bits)
    if kind.is_float and math.isnan(value) and bits != kind.to_bits(math.nan):
        return f"bitcast({kind}, {bits:#x})"
    if kind.is_integer and abs(int(value)) > LARGEST_DECIMAL:
        return hex(value)
    if kind is BF16:  # which would show -0.0 as the integer -0
        return str(float(str(value)))
    return str(value)


def _workgroup(sizes: n.Dim3) -> str:
    if sizes[1:] == (1, 1):
        return str(sizes[0])
    return str(sizes)


def _parameter(param: n.Param) -> str:
    if param.role is n.Role.SCALAR:
        return f"{param.name}: {param.type}"
    return f"{param.name}: {param.role}[{param.type}]"


def _type_without_context(node: n.Const) -> Type:
    if node.type is BOOL:
        return BOOL
    if node.type.is_float:
        return F32
    if node.type.from_bits(node.bits) < 0:
        return I32
    return U32


def _cast_literal(node: n.Const) -> str:
    return f"{node.type}({literal(node.type, node.bits)})"


def _all_constant(operands: Sequence[n.Expr]) -> bool:
    return all(isinstance(operand, n.Const) for operand in operands)


def _buffers_of(body: n.Block) -> list[str]:
    return list(dict.fromkeys(node.buffer for node in n.walk(body) if isinstance(node, _NamesBuffer)))


def _body_with_distinct_names(call: n.Call, buffers: list[str]) -> n.Block:
    """A helper's body names buffers as the kernel does, and one of its own variables may have such a name."""
    assigned = [node.name for node in n.walk(call.body) if isinstance(node, n.Assign | n.For)]
    variables = {*call.params, *assigned}
    if variables.isdisjoint(buffers):
        return call.body
    suffix = "_" * max(map(len, variables))  # which makes each name longer than any variable's

    def renamed(node: n.Node) -> n.Node | None:
        if isinstance(node, _NamesBuffer):
            return replace(node, buffer=node.buffer + suffix)
        return None

    return n.rewrite(call.body, renamed)


class _Printer:
    def __init__(self, kernel_name: str) -> None:
        self.kernel_name = kernel_name
        self.helpers: dict[str, str] = {}  # the source of each, by name

    def block(self, block: n.Block) -> list[str]:
        if not block:
            return [INDENT + "pass"]
        return [INDENT + line for statement in block for line in self._statement(statement)]

    def _statement(self, node: n.Stmt) -> Iterator[str]:
        match node:
            case n.Assign():
                yield f"{node.name} = {self.text(node.value)}"
            case n.Store():
                yield f"{node.buffer}[{self.text(node.index)}] = {self.text(node.value, typed=True)}"
            case n.Evaluate():
                yield self.text(node.value)
            case n.If():
                yield from self._if(node, "if")
            case n.For():
                yield f"for {node.name} in range({self._bounds(node)}):"
                yield from self.block(node.body)
            case n.While():
                yield f"while {self.text(node.condition)}:"
                yield from self.block(node.body)
            case n.Return(value=n.Expr() as value):
                yield f"return {self.text(value)}"
            case n.Return():
                yield "return"
            case n.Break():
                yield "break"
            case n.Continue():
                yield "continue"
            case n.Barrier():
                yield "barrier()"
            case _:
                raise TypeError(f"cannot print {node}")

    def _if(self, node: n.If, keyword: str) -> Iterator[str]:
        yield f"{keyword} {self.text(node.condition)}:"
        yield from self.block(node.then)
        match node.otherwise:
            case [n.If() as chained]:
                yield from self._if(chained, "elif")
            case [_, *_]:
                yield "else:"
                yield from self.block(node.otherwise)

    def _bounds(self, node: n.For) -> str:
        # The stop comes first because it is always printed, so it can carry the type.
        stop, start, step = self._alike([node.stop, node.start, node.step], LOOSEST)
        if node.downward:
            return f"{start}, {stop}, -{step}"
        if step != "1":
            return f"{start}, {stop}, {step}"
        if start != "0":
            return f"{start}, {stop}"
        return stop

    def text(self, node: n.Expr, needed: Precedence = LOOSEST, typed: bool = False) -> str:
        """In brackets if it binds less tightly than is `needed`. `typed`: the context gives a literal its type."""
        printed = self._expression(node, typed)
        if printed.precedence < needed:
            return f"({printed.text})"
        return printed.text

    def _alike(self, operands: Sequence[n.Expr], needed: Precedence) -> list[str]:
        """Operands of one type. If all are constants, the first says which type that is."""
        first, *others = operands
        texts = [self.text(first, needed, typed=not _all_constant(operands))]
        for operand in others:
            texts.append(self.text(operand, needed, typed=True))
        return texts

    def _pinned(self, operands: Sequence[n.Expr], needed: Precedence) -> list[str]:
        """As `_alike`, for a result whose type its own context must not change."""
        texts = self._alike(operands, needed)
        first = operands[0]
        if isinstance(first, n.Const) and first.type is not BOOL and _all_constant(operands):
            texts[0] = _cast_literal(first)
        return texts

    def _expression(self, node: n.Expr, typed: bool) -> _Printed:
        match node:
            case n.Const() if typed or _type_without_context(node) is node.type:
                return _Printed(literal(node.type, node.bits), Precedence.PREFIX)  # it may start with a minus
            case n.Const():
                return _Printed(_cast_literal(node))
            case n.Apply() if SIGNATURES[node.op].symbol:
                return self._operator(node)
            case n.Apply():
                return _Printed(self._function(node))
            case n.Choose():
                return self._choose(node)
        return _Printed(self._atom(node))

    def _atom(self, node: n.Expr) -> str:
        match node:
            case n.Var() | n.Id(name="lane_id"):
                return node.name
            case n.Id():
                return f"{node.name}.{n.AXES[node.axis]}"
            case n.Len():
                return f"len({node.buffer})"
            case n.Load():
                return f"{node.buffer}[{self.text(node.index)}]"
            case n.Atomic():
                values = [self.text(arg, typed=True) for arg in node.args]
                return f"{node.op}({', '.join([node.buffer, self.text(node.index), *values])})"
            case n.Call():
                return self._call(node)
        raise TypeError(f"cannot print {node}")

    def _choose(self, node: n.Choose) -> _Printed:
        if node.type is BOOL and node.otherwise == FALSE:
            left = self.text(node.condition, Precedence.AND)
            return _Printed(f"{left} and {self.text(node.then, Precedence.NOT)}", Precedence.AND)
        if node.type is BOOL and node.then == TRUE:
            left = self.text(node.condition, Precedence.OR)
            return _Printed(f"{left} or {self.text(node.otherwise, Precedence.AND)}", Precedence.OR)
        then, otherwise = self._pinned([node.then, node.otherwise], Precedence.OR)
        condition = self.text(node.condition, Precedence.OR)
        return _Printed(f"{then} if {condition} else {otherwise}", Precedence.CONDITIONAL)

    def _operator(self, node: n.Apply) -> _Printed:
        symbol = SIGNATURES[node.op].symbol
        precedence = OPERATOR_PRECEDENCE[node.op]
        # Few readers know how `&`, `<<` and `==` rank, so only a product inside a sum goes without brackets.
        needed = Precedence.PRODUCT if precedence is Precedence.SUM else Precedence.PREFIX
        operands = self._operands(node, needed)
        if len(operands) == 1:
            return _Printed(symbol + operands[0], precedence)
        return _Printed(f" {symbol} ".join(operands), precedence)

    def _function(self, node: n.Apply) -> str:
        operands = ", ".join(self._operands(node, LOOSEST))
        if node.op is Op.CAST:
            return f"{node.type}({operands})"
        if node.op is Op.BITCAST:
            return f"bitcast({node.type}, {operands})"
        return f"{node.op}({operands})"

    def _operands(self, node: n.Apply, needed: Precedence) -> list[str]:
        lettered = list(zip(node.args, SIGNATURES[node.op].operands, strict=True))
        generic = self._pinned([arg for arg, letter in lettered if letter == "T"], needed)
        texts = []
        for arg, letter in lettered:
            if letter == "T":
                texts.append(generic.pop(0))
            else:
                texts.append(self.text(arg, needed, typed=letter in FIXED_OPERANDS))
        return texts

    def _call(self, node: n.Call) -> str:
        """The helper takes its scalars, and then the buffers that its body uses."""
        buffers = _buffers_of(node.body)
        body = _body_with_distinct_names(node, buffers)
        scalars = [f"{name}: {arg.type}" for name, arg in zip(node.params, node.args, strict=True)]
        name = self._define_helper(node.name, scalars + _buffers_of(body), body)
        args = [self.text(arg, typed=True) for arg in node.args]
        return f"{name}({', '.join(args + buffers)})"

    def _define_helper(self, name: str, params: list[str], body: n.Block) -> str:
        """Gives the name that it gets. Calls of one helper with other types have other bodies, so need other names."""
        after_name = "\n".join([f"({', '.join(params)}):", *self.block(body)])
        while True:
            definition = f"def {name}{after_name}"
            if name != self.kernel_name and self.helpers.get(name, definition) == definition:
                self.helpers[name] = definition
                return name
            name += "_"
