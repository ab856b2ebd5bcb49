"""Lowers kernels to OpenCL C 1.2.

C leaves the order of operands open, so each load, atomic and helper becomes a statement of its own, in the language's
order. What remains of an expression has no effects and cannot fail.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from lanediff import SIGNATURES, Op, Type, nodes

from .rows import SPELLINGS, conversion, from_bits, literal, statements

ID_FUNCTIONS = {
    "global_id": "get_global_id",
    "local_id": "get_local_id",
    "group_id": "get_group_id",
    "group_count": "get_num_groups",
}
PLAIN_STATEMENTS: dict[type[nodes.Stmt], str] = {
    nodes.Break: "break;",
    nodes.Continue: "continue;",
    nodes.Barrier: "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);",
}
# A shift count of any type arrives as its low 32 bits, which leaves it the same modulo every width.
FIXED_OPERANDS = {"B": "bool", "N": "uint"}


def emit(kernels: Mapping[str, nodes.Kernel], extensions: Sequence[str]) -> str:
    """One program, with a kernel under each name given."""
    functions: dict[str, str] = {}
    texts = [_Writer(functions).kernel(name, kernel) for name, kernel in kernels.items()]
    pragmas = [f"#pragma OPENCL EXTENSION {name} : enable" for name in extensions]
    return "\n".join(["#pragma OPENCL FP_CONTRACT OFF", *pragmas, *functions.values(), "", *texts])


def _in_memory(kind: Type) -> str:
    """A `bool` has no fixed size, and cannot be a parameter."""
    return "uchar" if kind is Type.BOOL else SPELLINGS[kind]


class _Writer:
    def __init__(self, functions: dict[str, str]) -> None:
        self.functions = functions
        self.declarations: list[str] = []
        self.lines: list[str] = []
        self.depth, self.named = 1, 0
        self.variables: dict[str, str] = {}  # of the kernel, or of the helper being written
        self.way_out: tuple[str, str] | None = None  # that helper's result, and the label at its end

    def kernel(self, name: str, kernel: nodes.Kernel) -> str:
        self.workgroup, self.shared = kernel.workgroup, {array.name for array in kernel.shared}
        self.arrays = {declared: self._fresh(declared) for declared in kernel.declared}
        self.lengths = {buffer: self._fresh(f"len_{buffer}") for buffer in kernel.measured}
        params = []
        for param in kernel.params:
            if param.role is nodes.Role.SCALAR:
                self.variables[param.name] = self.arrays[param.name]
                params.append(f"{_in_memory(param.type)} {self.arrays[param.name]}")
            else:
                params.append(f"global {_in_memory(param.type)}* {self.arrays[param.name]}")
        params += [f"uint {length}" for length in self.lengths.values()]
        self.declarations += [f"local {_in_memory(x.type)} {self.arrays[x.name]}[{x.count}];" for x in kernel.shared]
        self._block(kernel.body)
        head = f"kernel __attribute__((reqd_work_group_size{kernel.workgroup})) void {name}({', '.join(params)}) {{"
        return "\n".join([head, *(f"    {line}" for line in self.declarations), *self.lines, "}", ""])

    def _fresh(self, hint: str = "") -> str:
        """The number keeps users' names clear of each other, and of every keyword and macro."""
        self.named += 1
        return f"v{self.named}{hint and '_'}{re.sub(r'[^A-Za-z0-9_]', '', hint)}"

    def _line(self, text: str) -> None:
        self.lines.append("    " * self.depth + text)

    @contextmanager
    def _inside(self, head: str) -> Iterator[None]:
        self._line(f"{head} {{")
        self.depth += 1
        yield
        self.depth -= 1
        self._line("}")

    def _declare(self, kind: Type, hint: str = "") -> str:
        self.declarations.append(f"{SPELLINGS[kind]} {(name := self._fresh(hint))};")
        return name

    def _held(self, kind: Type, value: str) -> str:
        self._line(f"{SPELLINGS[kind]} {(name := self._fresh())} = {value};")
        return name

    def _assign(self, name: str, kind: Type, value: str) -> None:
        if name not in self.variables:
            self.variables[name] = self._declare(kind, name)
        self._line(f"{self.variables[name]} = {value};")

    def _block(self, block: nodes.Block) -> None:
        for node in block:
            match node:
                case nodes.Assign():
                    self._assign(node.name, node.value.type, self._value(node.value))
                case nodes.Store():
                    value = self._value(node.value)
                    self._line(f"{self._cell(node)} = {value};")
                case nodes.Evaluate():
                    self._value(node.value)
                case nodes.If():
                    with self._inside(f"if ({self._value(node.condition)})"):
                        self._block(node.then)
                    if node.otherwise:
                        with self._inside("else"):
                            self._block(node.otherwise)
                case nodes.For():
                    self._for(node)
                case nodes.While():
                    with self._inside("for (;;)"):
                        self._line(f"if (!{self._value(node.condition)}) break;")
                        self._block(node.body)
                case nodes.Return():
                    if self.way_out and node.value:
                        self._line(f"{self.way_out[0]} = {self._value(node.value)};")
                    self._line(f"goto {self.way_out[1]};" if self.way_out else "return;")
                case _:
                    self._line(PLAIN_STATEMENTS[type(node)])

    def _for(self, node: nodes.For) -> None:
        """It counts trips, since a counter that stepped past the stop could wrap."""
        kind, trip = node.start.type, self._fresh("trip")
        wide = Type.U64 if kind.bits == 64 else Type.U32
        word = SPELLINGS[wide]
        start, stop, step = (self._held(kind, self._value(part)) for part in (node.start, node.stop, node.step))
        low, high, sign = (stop, start, "-") if node.downward else (start, stop, "+")
        trips = self._held(wide, f"{low} < {high} ? (({word}){high} - ({word}){low} - 1) / ({word}){step} + 1 : 0")
        with self._inside(f"for ({word} {trip} = 0; {trip} < {trips}; {trip}++)"):
            self._assign(node.name, kind, from_bits(kind, f"(({word}){start} {sign} {trip} * ({word}){step})"))
            self._block(node.body)

    def _cell(self, node: nodes.Load | nodes.Store | nodes.Atomic) -> str:
        return f"{self.arrays[node.buffer]}[{self._value(node.index)}]"

    def _value(self, node: nodes.Expr) -> str:
        match node:
            case nodes.Const():
                return literal(node.type, node.bits)
            case nodes.Var():
                return self.variables[node.name]
            case nodes.Len():
                return self.lengths[node.buffer]
            case nodes.Id(name="lane_id"):
                x, y, _ = self.workgroup
                return f"((uint)(get_local_id(0) + {x} * get_local_id(1) + {x * y} * get_local_id(2)) % 32)"
            case nodes.Id():
                return f"((uint){ID_FUNCTIONS[node.name]}({node.axis}))"
            case nodes.Load():
                return self._held(node.type, self._cell(node))
            case nodes.Apply(op=Op.CAST | Op.BITCAST):
                return conversion(node.op, node.type, node.operand_type, self._value(node.args[0]))
            case nodes.Apply():
                operands = [FIXED_OPERANDS.get(x, SPELLINGS[node.operand_type]) for x in SIGNATURES[node.op].operands]
                function = self._function(node, node.operand_type, operands)
                return f"{function}({', '.join(map(self._value, node.args))})"
            case nodes.Atomic():
                space, cell = "local" if node.buffer in self.shared else "global", SPELLINGS[node.type]
                function = self._function(node, node.type, [f"volatile {space} {cell}*", cell, cell], space)
                args = [f"&{self._cell(node)}", *map(self._value, node.args)]
                return self._held(node.type, f"{function}({', '.join(args)})")
            case nodes.Choose():
                result = self._declare(node.type)
                with self._inside(f"if ({self._value(node.condition)})"):
                    self._line(f"{result} = {self._value(node.then)};")
                with self._inside("else"):
                    self._line(f"{result} = {self._value(node.otherwise)};")
                return result
        assert isinstance(node, nodes.Call)
        return self._inlined(node)

    def _inlined(self, node: nodes.Call) -> str:
        args = [self._held(arg.type, self._value(arg)) for arg in node.args]
        result, end, caller = self._declare(node.type, node.name), self._fresh("end"), (self.variables, self.way_out)
        self.variables, self.way_out = dict(zip(node.params, args, strict=True)), (result, end)
        self._block(node.body)
        self._line(f"{end}:;")
        self.variables, self.way_out = caller
        return result

    def _function(self, node: nodes.Apply | nodes.Atomic, kind: Type, operands: list[str], space: str = "") -> str:
        name = "_".join(filter(None, ("op", space, node.op, kind)))
        letters = "abc"[: len(node.args) + bool(space)]
        params = ", ".join(f"{operand} {letter}" for operand, letter in zip(operands, letters, strict=False))
        self.functions[name] = f"{SPELLINGS[node.type]} {name}({params}) {{ {statements(node.op, kind, space)} }}"
        return name
