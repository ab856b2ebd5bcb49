"""Lowers kernels to any language of the C family, as a `Dialect` spells it.

C leaves the order of operands open. So each load, atomic, warp operation, choice and helper becomes a statement of its
own, in the language's order, and what remains of an expression has no effects. Every operation is a call to a small
function, so no precedence or promotion can reach across it.

The only syntax written here is what the whole family shares: assignment, calls, `!`, `if`, `else`, `while (true)`,
`break`, `continue` and `return`. Lambdas are written only for a dialect that asks for them.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from lanediff.reference.language import nodes
from lanediff.reference.language.ops import SIGNATURES, WARP_OPS, Op
from lanediff.reference.types import BOOL, U32, Type

from .dialect import CArray, CFunction, CKernel, CLoop, Dialect
from .names import Names

INDENT = "    "
# By the letters of a signature. A count of any type arrives as its low 32 bits, which are the same modulo every width.
OPERAND_TYPES = {"B": BOOL, "U": U32, "N": U32}


def emit_c_family(dialect: Dialect, kernels: Mapping[str, nodes.Kernel]) -> str:
    """The source of one module, with a kernel under each name given."""
    functions = _Functions(dialect)
    lines: list[str] = []
    for name, kernel in kernels.items():
        lines += dialect.kernel(_KernelWriter(dialect, functions, kernel).write(name))
        lines.append("")
    return "\n".join([*dialect.preamble(), *functions.definitions.values(), "", *lines])


class _Functions:
    """Those that a module's kernels call, in the order of first use. Each method gives the name to call."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.definitions: dict[str, str] = {}

    def operation(self, op: Op, result: Type, kind: Type) -> str:
        name = f"{op}_{kind}"
        if name not in self.definitions:
            roles = {"T": kind, **OPERAND_TYPES}
            operands = [self.dialect.types[roles[letter]] for letter in SIGNATURES[op].operands]
            self._define(CFunction(name, result, operands, self.dialect.operation(op, kind)))
        return name

    def cast(self, target: Type, source: Type) -> str:
        return self._conversion(f"{target}_from_{source}", target, source, self.dialect.cast(target, source))

    def bitcast(self, target: Type, source: Type) -> str:
        return self._conversion(f"{target}_as_bits_of_{source}", target, source, self.dialect.bitcast(target, source))

    def atomic(self, op: Op, kind: Type, array: CArray) -> str:
        return self._define(self.dialect.atomic(op, kind, array))

    def _conversion(self, name: str, target: Type, source: Type, expression: str) -> str:
        if name not in self.definitions:
            self._define(CFunction(name, target, [self.dialect.types[source]], f"return {expression};"))
        return name

    def _define(self, function: CFunction) -> str:
        self.definitions[function.name] = self.dialect.function(function)
        return function.name


@dataclass(frozen=True)
class _WayOut:
    """The variables that a `return` sets in a helper that is written in place."""

    result: str
    returned: str


@dataclass
class _Scope:
    """The kernel, or the helper that is being written."""

    variables: dict[str, str] = field(default_factory=dict)
    way_out: _WayOut | None = None  # None where the target's own `return` serves


class _KernelWriter:
    def __init__(self, dialect: Dialect, functions: _Functions, kernel: nodes.Kernel) -> None:
        self.dialect = dialect
        self.functions = functions
        self.kernel = kernel
        # A prefix keeps users' names clear of keywords, macros, temporaries and the functions.
        self.names = Names()
        self.arrays = self._name_arrays()
        self.lengths = {buffer: self.names.fresh(f"len_{buffer}") for buffer in kernel.measured}
        self.scope = _Scope()
        self.declarations: list[str] = []
        self.lines: list[str] = []
        self.depth = 1
        self.temporaries = 0

    def write(self, name: str) -> CKernel:
        params = [self._parameter(param) for param in self.kernel.params]
        params += [nodes.Param(length, U32, nodes.Role.SCALAR) for length in self.lengths.values()]
        self._block(self.kernel.body)
        return CKernel(
            name,
            self.kernel.workgroup,
            params,
            shared=[replace(array, name=self.arrays[array.name].name) for array in self.kernel.shared],
            arrays={array.name: array for array in self.arrays.values()},
            body=[*self.declarations, *self.lines],
        )

    def _name_arrays(self) -> dict[str, CArray]:
        names = {name: self.names.fresh(f"m_{name}") for name in self.kernel.declared}
        shared = {array.name: array.type for array in self.kernel.shared}
        buffers = {param.name: param.type for param in self.kernel.params if param.role is not nodes.Role.SCALAR}
        atomic = {node.buffer for node in self.kernel.of_type(nodes.Atomic)}
        return {
            name: CArray(names[name], kind, is_shared=name in shared, is_atomic=name in atomic)
            for name, kind in (buffers | shared).items()
        }

    def _parameter(self, param: nodes.Param) -> nodes.Param:
        if param.role is not nodes.Role.SCALAR:
            return nodes.Param(self.arrays[param.name].name, param.type, param.role)
        name = self.names.fresh(f"v_{param.name}")
        self.scope.variables[param.name] = name
        return nodes.Param(name, param.type, param.role)

    # Lines and variables

    def _line(self, text: str) -> None:
        self.lines.append(INDENT * self.depth + text)

    @contextmanager
    def _braces(self, head: str, tail: str = "") -> Iterator[None]:
        self._line(f"{head} {{")
        self.depth += 1
        yield
        self.depth -= 1
        self._line(f"}}{tail}")

    def _temporary_name(self) -> str:
        self.temporaries += 1
        return f"t{self.temporaries}"

    def _temporary(self, kind: Type, value: str) -> str:
        name = self._temporary_name()
        self._line(f"{self.dialect.declare(kind, name)} = {value};")
        return name

    def _held(self, node: nodes.Expr) -> str:
        return self._temporary(node.type, self._value(node))

    def _assign(self, name: str, kind: Type, value: str) -> None:
        variables = self.scope.variables
        if name not in variables:
            variables[name] = self.names.fresh(f"v_{name}")
            self.declarations.append(f"{INDENT}{self.dialect.declare(kind, variables[name])};")
        self._line(f"{variables[name]} = {value};")

    # Statements

    def _block(self, block: nodes.Block) -> None:
        for statement in block:
            self._statement(statement)

    def _statement(self, node: nodes.Stmt) -> None:
        match node:
            case nodes.Assign():
                self._assign(node.name, node.value.type, self._value(node.value))
            case nodes.Store():
                value = self._value(node.value)
                self._line(self.dialect.store(self.arrays[node.buffer], self._index(node.index), value))
            case nodes.Evaluate():
                self._line(self.dialect.discard(self._value(node.value)))
            case nodes.If():
                self._if(node)
            case nodes.For():
                self._for(node)
            case nodes.While():
                self._while(node)
            case nodes.Break():
                self._line("break;")
            case nodes.Continue():
                self._line("continue;")
            case nodes.Return():
                self._return(node)
            case nodes.Barrier():
                self._line(self.dialect.barrier())
            case _:
                raise TypeError(f"there is no lowering of {type(node).__name__}")

    def _if(self, node: nodes.If) -> None:
        with self._braces(f"if ({self._value(node.condition)})"):
            self._block(node.then)
        if node.otherwise:
            with self._braces("else"):
                self._block(node.otherwise)

    def _for(self, node: nodes.For) -> None:
        kind = node.start.type
        counter, stop, step = (self._held(bound) for bound in (node.start, node.stop, node.step))
        loop = CLoop(kind, counter, stop, step, node.downward, step_is_one=node.step == nodes.Const(kind, 1))
        with self._braces(self.dialect.loop_head(loop)):
            self._assign(node.name, kind, counter)
            self._block(node.body)
        self._leave_if_returned(node.body)

    def _while(self, node: nodes.While) -> None:
        with self._braces("while (true)"):
            self._line(self.dialect.break_if(f"!{self._value(node.condition)}"))
            self._block(node.body)
        self._leave_if_returned(node.body)

    # Expressions

    def _value(self, node: nodes.Expr) -> str:
        """Writes the statements that an expression needs, and gives what remains of it."""
        match node:
            case nodes.Var():
                return self.scope.variables[node.name]
            case nodes.Const():
                return self.dialect.literal(node.type, node.bits)
            case nodes.Apply():
                return self._apply(node)
            case nodes.Id():
                return self.dialect.position(node, self.kernel.workgroup)
            case nodes.Len():
                return self.lengths[node.buffer]
            case nodes.Load():
                return self._temporary(node.type, self.dialect.load(self.arrays[node.buffer], self._index(node.index)))
            case nodes.Atomic():
                return self._atomic(node)
            case nodes.Choose():
                return self._choose(node)
            case nodes.Call():
                return self._call(node)
        raise TypeError(f"there is no lowering of {type(node).__name__}")

    def _index(self, node: nodes.Expr) -> str:
        return self.dialect.as_index(node.type, self._value(node))

    def _apply(self, node: nodes.Apply) -> str:
        if node.op is Op.CAST:
            function = self.functions.cast(node.type, node.operand_type)
        elif node.op is Op.BITCAST:
            function = self.functions.bitcast(node.type, node.operand_type)
        else:
            function = self.functions.operation(node.op, node.type, node.operand_type)
        roles = zip(node.args, SIGNATURES[node.op].operands, strict=True)
        args = [self._index(arg) if letter == "N" else self._value(arg) for arg, letter in roles]
        call = f"{function}({', '.join(args)})"
        if node.op in WARP_OPS:
            return self._temporary(node.type, call)
        return call

    def _atomic(self, node: nodes.Atomic) -> str:
        array = self.arrays[node.buffer]
        function = self.functions.atomic(node.op, node.type, array)
        cell = self.dialect.cell(node.type, array, self._index(node.index))
        args = [cell, *map(self._value, node.args)]
        return self._temporary(node.type, f"{function}({', '.join(args)})")

    def _choose(self, node: nodes.Choose) -> str:
        result = self._temporary(node.type, self.dialect.zero(node.type))
        with self._braces(f"if ({self._value(node.condition)})"):
            self._line(f"{result} = {self._value(node.then)};")
        with self._braces("else"):
            self._line(f"{result} = {self._value(node.otherwise)};")
        return result

    # Helpers

    def _call(self, node: nodes.Call) -> str:
        arguments = {name: self._held(arg) for name, arg in zip(node.params, node.args, strict=True)}
        caller = self.scope
        self.scope = _Scope(arguments)
        result = self._as_lambda(node) if self.dialect.has_lambdas else self._in_place(node)
        self.scope = caller
        return result

    def _as_lambda(self, node: nodes.Call) -> str:
        result = self._temporary_name()
        if any(statement.value for statement in nodes.returns_of(node.body)):
            head = f"{self.dialect.declare(node.type, result)} = [&]() -> {self.dialect.types[node.type]}"
        else:
            head = "[&]"
            result = self.dialect.zero(node.type)
        with self._braces(head, "();"):
            self._block(node.body)
        return result

    def _in_place(self, node: nodes.Call) -> str:
        """With no `goto`: the body stands in a loop of one trip, which a `return` leaves by `break`."""
        result = self._temporary(node.type, self.dialect.zero(node.type))
        returned = self._temporary(BOOL, self.dialect.literal(BOOL, 0))
        self.scope.way_out = _WayOut(result, returned)
        with self._braces("while (true)"):
            self._block(node.body)
            self._line("break;")
        return result

    def _return(self, node: nodes.Return) -> None:
        way_out = self.scope.way_out
        if way_out:
            if node.value:
                self._line(f"{way_out.result} = {self._value(node.value)};")
            self._line(f"{way_out.returned} = {self.dialect.literal(BOOL, 1)};")
            self._line("break;")
        elif node.value:
            self._line(f"return {self._value(node.value)};")
        else:
            self._line("return;")

    def _leave_if_returned(self, loop_body: Sequence[nodes.Stmt]) -> None:
        """The `break` of a `return` leaves only the innermost loop, so each loop passes it on."""
        if self.scope.way_out and nodes.returns_of(loop_body):
            self._line(self.dialect.break_if(self.scope.way_out.returned))
