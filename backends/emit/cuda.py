"""Lowers kernels to CUDA C++. C++ leaves the order of operands open, so whatever touches memory gets a statement."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import SIGNATURES, WARP_OPS, Family, Op
from lanediff.reference.types import BOOL, U8, U32, Type

from .cuda_ops import C_TYPES, body, constant, conversion_body
from .names import Names

COMPILE_FLAGS = ("--fmad=false",)
BUILTINS = {"local_id": "threadIdx", "group_id": "blockIdx", "group_count": "gridDim"}


def emit_cuda(kernels: Mapping[str, n.Kernel]) -> str:
    """One translation unit, with an `extern "C"` kernel under each name given."""
    functions: dict[str, str] = {}
    entries = [_Entry(name, kernel, functions).text() for name, kernel in kernels.items()]
    types = " ".join(f"typedef {spelling} {name};" for name, spelling in C_TYPES.items())
    return "\n".join([f"// Compile with {' '.join(COMPILE_FLAGS)}.", types, *functions.values(), "", *entries])


def _stored(kind: Type) -> Type:
    return U8 if kind is BOOL else kind


class _Entry:
    def __init__(self, name: str, kernel: n.Kernel, functions: dict[str, str]) -> None:
        self.name, self.kernel, self.functions = name, kernel, functions
        self.names, self.lines, self.depth = Names(), list[str](), 1
        self.temporaries = (f"t{number}" for number in itertools.count(1))
        # A prefix keeps users' names clear of C++ keywords, macros and the functions above.
        self.memory = {name: self.names.fresh(f"m_{name}") for name in kernel.declared}
        self.lengths = {buffer: self.names.fresh(f"len_{buffer}") for buffer in kernel.measured}
        self.variables: dict[str, str] = {}
        self.declarations: list[str] = []

    def text(self) -> str:
        params = []
        for param in self.kernel.params:
            if param.role is n.Role.SCALAR:
                self.variables[param.name] = self.names.fresh(f"v_{param.name}")
                params.append(f"{param.type} {self.variables[param.name]}")
            else:
                params.append(f"{_stored(param.type)}* {self.memory[param.name]}")
        params += [f"u32 {length}" for length in self.lengths.values()]
        for array in self.kernel.shared:
            self.declarations.append(f"__shared__ {_stored(array.type)} {self.memory[array.name]}[{array.count}];")
        self._block(self.kernel.body)
        bounds = f"__launch_bounds__({self.kernel.group_size})"
        head = f'extern "C" __global__ void {bounds} {self.name}({", ".join(params)}) {{'
        return "\n".join([head, *(f"    {line}" for line in self.declarations), *self.lines, "}", ""])

    def _line(self, text: str) -> None:
        self.lines.append("    " * self.depth + text)

    @contextmanager
    def _braces(self, head: str, tail: str = "") -> Iterator[None]:
        self._line(f"{head} {{")
        self.depth += 1
        yield
        self.depth -= 1
        self._line(f"}}{tail}")

    def _temporary(self, kind: Type, value: str) -> str:
        name = next(self.temporaries)
        self._line(f"{kind} {name} = {value};")
        return name

    def _assign(self, name: str, kind: Type, value: str) -> None:
        if name not in self.variables:
            self.variables[name] = self.names.fresh(f"v_{name}")
            self.declarations.append(f"{kind} {self.variables[name]};")
        self._line(f"{self.variables[name]} = {value};")

    def _block(self, block: n.Block) -> None:
        for statement in block:
            self._statement(statement)

    def _statement(self, node: n.Stmt) -> None:
        match node:
            case n.Assign():
                self._assign(node.name, node.value.type, self._value(node.value))
            case n.Store():
                value = self._value(node.value)
                self._line(f"{self._element(node.buffer, node.index)} = {value};")
            case n.Evaluate():
                self._line(f"(void){self._value(node.value)};")
            case n.If():
                with self._braces(f"if ({self._value(node.condition)})"):
                    self._block(node.then)
                if node.otherwise:
                    with self._braces("else"):
                        self._block(node.otherwise)
            case n.For():
                self._for(node)
            case n.While():
                with self._braces("while (true)"):
                    self._line(f"if (!{self._value(node.condition)}) break;")
                    self._block(node.body)
            case n.Return(value=n.Expr() as result):
                self._line(f"return {self._value(result)};")
            case _:
                self._line("__syncthreads();" if isinstance(node, n.Barrier) else f"{type(node).__name__.lower()};")

    def _for(self, node: n.For) -> None:
        kind = node.start.type
        counter, stop, step = (self._temporary(kind, self._value(x)) for x in (node.start, node.stop, node.step))
        low, sign, high = (stop, "-", counter) if node.downward else (counter, "+", stop)
        advance = f"{counter}{sign * 2}"
        if node.step != n.Const(kind, 1):
            # A longer step could wrap past the stop, so the last one lands on it.
            left = f"({kind.unsigned})(({kind.unsigned}){high} - ({kind.unsigned}){low})"
            advance = f"{counter} = {left} > ({kind.unsigned}){step} ? {counter} {sign} {step} : {stop}"
        with self._braces(f"for (; {low} < {high}; {advance})"):
            self._assign(node.name, kind, counter)
            self._block(node.body)

    def _element(self, buffer: str, index: n.Expr) -> str:
        return f"{self.memory[buffer]}[{self._value(index)}]"

    def _value(self, node: n.Expr) -> str:
        match node:
            case n.Var():
                return self.variables[node.name]
            case n.Const():
                return constant(node.type, node.bits)
            case n.Id(name="lane_id"):
                x, y, _ = self.kernel.workgroup
                return f"((threadIdx.x + {x} * (threadIdx.y + {y} * threadIdx.z)) % 32)"
            case n.Id(name="global_id"):
                return "(blockIdx.{0} * blockDim.{0} + threadIdx.{0})".format(n.AXES[node.axis])
            case n.Id():
                return f"{BUILTINS[node.name]}.{n.AXES[node.axis]}"
            case n.Len():
                return self.lengths[node.buffer]
            case n.Load():
                return self._temporary(node.type, self._element(node.buffer, node.index))
            case n.Apply():
                call = f"{self._operation(node)}({', '.join(map(self._value, node.args))})"
                return self._temporary(node.type, call) if node.op in WARP_OPS else call
            case n.Atomic():
                operands = [f"{node.type}*", *[node.type] * len(node.args)]
                name = self._define(f"{node.op}_{node.type}", node.type, operands, body(node.op, node.type))
                args = [f"({node.type}*)&{self._element(node.buffer, node.index)}", *map(self._value, node.args)]
                return self._temporary(node.type, f"{name}({', '.join(args)})")
            case n.Choose():
                result = self._temporary(node.type, "0")
                for head, side in ((f"if ({self._value(node.condition)})", node.then), ("else", node.otherwise)):
                    with self._braces(head):
                        self._line(f"{result} = {self._value(side)};")
                return result
        assert isinstance(node, n.Call)
        return self._call(node)

    def _call(self, node: n.Call) -> str:
        args = [self._temporary(arg.type, self._value(arg)) for arg in node.args]
        caller, self.variables = self.variables, dict(zip(node.params, args, strict=True))
        result = next(self.temporaries)
        gives_value = any(statement.value for statement in n.returns_of(node.body))
        with self._braces(f"{node.type} {result} = [&]() -> {node.type}" if gives_value else "[&]", "();"):
            self._block(node.body)
        self.variables = caller
        return result if gives_value else "0"

    def _operation(self, node: n.Apply) -> str:
        row, kind = SIGNATURES[node.op], node.operand_type
        if row.family is Family.CONVERSION:
            name = f"{node.type}_{'from' if node.op is Op.CAST else 'as_bits_of'}_{kind}"
            return self._define(name, node.type, [kind], conversion_body(node.op, node.type, kind))
        operands: list[str] = [{"T": kind, "B": BOOL}.get(role, U32) for role in row.operands]
        return self._define(f"{node.op}_{kind}", node.type, operands, body(node.op, kind))

    def _define(self, name: str, result: Type, operands: list[str], statements: str) -> str:
        params = ", ".join(f"{kind} {letter}" for kind, letter in zip(operands, "abc", strict=False))
        self.functions[name] = f"static __device__ __forceinline__ {result} {name}({params}) {{ {statements} }}"
        return name
