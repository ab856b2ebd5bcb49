"""Lowers kernels to PTX, statement by statement."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from lanediff.reference.language import nodes
from lanediff.reference.language.ops import SIGNATURES, Op
from lanediff.reference.types import BOOL, HALVES, U32, U64, Type

from .names import Names
from .ptx_builder import Builder
from .ptx_conversions import convert, load, store
from .ptx_ops import ATOMIC_FORMS, CONVERSIONS, LOWERINGS
from .ptx_types import IN_MEMORY, SUFFIX, immediate
from .targets import DEFAULT_TARGET, capability, ptx_header

RESERVED = ("WARP_SZ", "function_name", "inlined_at", "generic")
SPECIAL_REGISTERS = {
    "local_id": "%tid.{axis}",
    "group_id": "%ctaid.{axis}",
    "group_count": "%nctaid.{axis}",
    "lane_id": "%laneid",
}


def entry_name(kernel: nodes.Kernel) -> str:
    return Names(RESERVED).fresh(kernel.name)


def emit_ptx(kernels: Mapping[str, nodes.Kernel], target: str = DEFAULT_TARGET) -> str:
    """One module, with an entry for each kernel under the name given."""
    header = ptx_header(target)
    entries = [_Entry(name, kernel, target).text() for name, kernel in kernels.items()]
    return "\n".join([header, *entries])


@dataclass(frozen=True)
class _Space:
    name: str
    scope: str  # of its atomics
    address_type: Type
    indexing: str  # the instruction for index * size + base


GLOBAL = _Space("global", "gpu", U64, "mad.wide.u32")
SHARED = _Space("shared", "cta", U32, "mad.lo.u32")


@dataclass(frozen=True)
class _Array:
    space: _Space
    base: str
    element: Type


@dataclass(frozen=True)
class _Loop:
    again: str  # where `continue` goes
    end: str  # and `break`


@dataclass
class _Function:
    """The kernel, or a helper being inlined. Only a helper has an end label and a result."""

    variables: dict[str, str] = field(default_factory=dict)
    end: str = ""
    result: str = ""


class _Entry:
    def __init__(self, name: str, kernel: nodes.Kernel, target: str) -> None:
        self.name = name
        self.kernel = kernel
        self.code = Builder(capability(target))
        self.names = Names((*RESERVED, name))
        self.function = _Function()
        self.loops: list[_Loop] = []
        self.arrays: dict[str, _Array] = {}
        self.lengths: dict[str, str] = {}
        self.ids: dict[tuple[str, int], str] = {}  # registers, by name and axis

    def text(self) -> str:
        params = [self._parameter(param) for param in self.kernel.params]
        params += [self._length(buffer) for buffer in self.kernel.measured]
        shared = [self._shared(array) for array in self.kernel.shared]
        for node in self.kernel.of_type(nodes.Id):
            self._id(node.name, node.axis)
        self._block(self.kernel.body)
        self.code.do("ret")
        # The bound on lanes makes ptxas leave enough registers for a whole workgroup.
        head = [f".visible .entry {self.name}(", ",\n".join(params), f") .maxntid {self.kernel.group_size}, 1, 1", "{"]
        return "\n".join([*head, *self.code.declarations(), *shared, *self.code.lines, "}", ""])

    # Each of these three loads a register, and gives the line that declares its source.

    def _parameter(self, param: nodes.Param) -> str:
        if param.role is nodes.Role.SCALAR:
            name = self.names.fresh(param.name)
            self.function.variables[param.name] = load(self.code, param.type, "param", name)
            return f"    .param .{IN_MEMORY[param.type]} {name}"
        name = self.names.fresh(f"{param.name}_ptr")
        base = self.code.make(U64, "cvta.to.global.u64", load(self.code, U64, "param", name))
        self.arrays[param.name] = _Array(GLOBAL, base, param.type)
        return f"    .param .u64 {name}"

    def _length(self, buffer: str) -> str:
        name = self.names.fresh(f"{buffer}_len")
        self.lengths[buffer] = load(self.code, U32, "param", name)
        return f"    .param .u32 {name}"

    def _shared(self, array: nodes.Shared) -> str:
        symbol = self.names.fresh(f"{array.name}_shared")
        self.arrays[array.name] = _Array(SHARED, self.code.make(U32, "mov.u32", symbol), array.type)
        return f"    .shared .align {array.type.size} .b8 {symbol}[{array.count * array.type.size}];"

    def _id(self, name: str, axis: int) -> str:
        if (name, axis) in self.ids:
            return self.ids[name, axis]
        if name == "global_id":
            size = str(self.kernel.workgroup[axis])
            value = self.code.make(U32, "mad.lo.u32", self._id("group_id", axis), size, self._id("local_id", axis))
        else:
            value = self.code.make(U32, "mov.u32", SPECIAL_REGISTERS[name].format(axis=nodes.AXES[axis]))
        self.ids[name, axis] = value
        return value

    # Statements

    def _block(self, block: nodes.Block) -> None:
        for statement in block:
            if statement.line > 0:
                self.code.comment(f"line {self.kernel.source.number(statement.line)}")
            self._statement(statement)

    def _statement(self, node: nodes.Stmt) -> None:
        match node:
            case nodes.Assign():
                self._assign(node.name, node.value.type, self._value(node.value))
            case nodes.Store():
                value = self._value(node.value)
                array = self.arrays[node.buffer]
                store(self.code, node.value.type, array.space.name, self._address(array, node.index), value)
            case nodes.Evaluate(value=nodes.Atomic() as atomic):
                self._atomic(atomic, used=False)
            case nodes.Evaluate():
                self._value(node.value)
            case nodes.If():
                self._if(node)
            case nodes.For():
                self._for(node)
            case nodes.While():
                self._while(node)
            case nodes.Break():
                self.code.do("bra", self.loops[-1].end)
            case nodes.Continue():
                self.code.do("bra", self.loops[-1].again)
            case nodes.Return():
                self._return(node)
            case nodes.Barrier():
                self.code.do("bar.sync", "0")
            case _:
                raise TypeError(f"there is no PTX for {type(node).__name__}")

    def _assign(self, name: str, kind: Type, value: str) -> None:
        variables = self.function.variables
        if name not in variables:
            variables[name] = self.code.register(kind)
        self.code.move(kind, variables[name], value)

    def _branch_unless(self, condition: nodes.Expr, label: str) -> None:
        self.code.do(f"@!{self._value(condition)} bra", label)

    def _if(self, node: nodes.If) -> None:
        otherwise = self.code.label("else")
        end = self.code.label("endif")
        self._branch_unless(node.condition, otherwise if node.otherwise else end)
        self._block(node.then)
        if node.otherwise:
            self.code.do("bra", end)
            self.code.place(otherwise)
            self._block(node.otherwise)
        self.code.place(end)

    def _while(self, node: nodes.While) -> None:
        top = self.code.label("while")
        end = self.code.label("done")
        self.code.place(top)
        self._branch_unless(node.condition, end)
        self._loop_body(node.body, _Loop(top, end))
        self.code.do("bra", top)
        self.code.place(end)

    def _for(self, node: nodes.For) -> None:
        code = self.code
        kind = node.start.type
        counter = code.copy(kind, self._value(node.start))
        stop = self._fixed(node.stop)
        step = self._fixed(node.step)
        top = code.label("for")
        loop = _Loop(again=code.label("next"), end=code.label("done"))
        code.place(top)
        has_arrived = LOWERINGS[Op.LE if node.downward else Op.GE](code, kind, counter, stop)
        code.do(f"@{has_arrived} bra", loop.end)
        self._assign(node.name, kind, counter)
        self._loop_body(node.body, loop)
        code.place(loop.again)
        if node.downward:
            self._leave_within_a_step(kind, step, loop, low=stop, high=counter)
            code.do(f"sub.{SUFFIX[kind]}", counter, counter, step)
        else:
            self._leave_within_a_step(kind, step, loop, low=counter, high=stop)
            code.do(f"add.{SUFFIX[kind]}", counter, counter, step)
        code.do("bra", top)
        code.place(loop.end)

    def _leave_within_a_step(self, kind: Type, step: str, loop: _Loop, low: str, high: str) -> None:
        """A step of more than 1 could wrap past the stop."""
        if step == "1":
            return
        distance = self.code.make(kind, f"sub.{SUFFIX[kind]}", high, low)
        is_last = LOWERINGS[Op.LE](self.code, kind.unsigned, distance, step)
        self.code.do(f"@{is_last} bra", loop.end)

    def _loop_body(self, body: nodes.Block, loop: _Loop) -> None:
        self.loops.append(loop)
        self._block(body)
        self.loops.pop()

    def _return(self, node: nodes.Return) -> None:
        if not self.function.end:
            self.code.do("ret")
            return
        if node.value:
            self.code.move(node.value.type, self.function.result, self._value(node.value))
        self.code.do("bra", self.function.end)

    # Expressions

    def _value(self, node: nodes.Expr) -> str:
        """A register or an immediate."""
        match node:
            case nodes.Var():
                return self.function.variables[node.name]
            case nodes.Const() if node.type is BOOL:
                return self.code.copy(BOOL, str(node.bits))
            case nodes.Const() if node.type in HALVES:
                return self.code.copy(node.type, immediate(node.type, node.bits))
            case nodes.Const():
                return immediate(node.type, node.bits)
            case nodes.Apply():
                return self._apply(node)
            case nodes.Id():
                return self.ids[node.name, node.axis]
            case nodes.Len():
                return self.lengths[node.buffer]
            case nodes.Load():
                array = self.arrays[node.buffer]
                return load(self.code, node.type, array.space.name, self._address(array, node.index))
            case nodes.Atomic():
                return self._atomic(node, used=True)
            case nodes.Choose():
                return self._choose(node)
            case nodes.Call():
                return self._call(node)
        raise TypeError(f"there is no PTX for {type(node).__name__}")

    def _fixed(self, node: nodes.Expr) -> str:
        """A value that later assignments cannot change."""
        value = self._value(node)
        if isinstance(node, nodes.Var) or node.parts:
            return self.code.copy(node.type, value)
        return value

    def _word(self, node: nodes.Expr) -> str:
        """A count or an index as a u32. A valid index is below 2^31."""
        return convert(self.code, U32, node.type, self._value(node))

    def _address(self, array: _Array, index: nodes.Expr) -> str:
        space = array.space
        return self.code.make(
            space.address_type, space.indexing, self._word(index), str(array.element.size), array.base
        )

    def _apply(self, node: nodes.Apply) -> str:
        if node.op in CONVERSIONS:
            [operand] = node.args
            return CONVERSIONS[node.op](self.code, node.type, operand.type, self._value(operand))
        roles = zip(node.args, SIGNATURES[node.op].operands, strict=True)
        operands = [self._word(arg) if letter == "N" else self._value(arg) for arg, letter in roles]
        return LOWERINGS[node.op](self.code, node.operand_type, *operands)

    def _atomic(self, node: nodes.Atomic, used: bool) -> str:
        array = self.arrays[node.buffer]
        address = self._address(array, node.index)
        qualifiers = f"relaxed.{array.space.scope}.{array.space.name}"
        if node.op is Op.ATOMIC_LOAD:
            return load(self.code, node.type, qualifiers, address)
        row = ATOMIC_FORMS[node.op]
        form = f"{qualifiers}.{row.operation}.{row.suffixes[node.type]}"
        operands = [f"[{address}]", *map(self._value, node.args)]
        if row.has_red and not used:
            self.code.do(f"red.{form}", *operands)
            return ""
        return self.code.make(node.type, f"atom.{form}", *operands)

    def _choose(self, node: nodes.Choose) -> str:
        result = self.code.register(node.type)
        otherwise = self.code.label("else")
        end = self.code.label("endif")
        self._branch_unless(node.condition, otherwise)
        self.code.move(node.type, result, self._value(node.then))
        self.code.do("bra", end)
        self.code.place(otherwise)
        self.code.move(node.type, result, self._value(node.otherwise))
        self.code.place(end)
        return result

    def _call(self, node: nodes.Call) -> str:
        arguments = {
            name: self.code.copy(arg.type, self._value(arg)) for name, arg in zip(node.params, node.args, strict=True)
        }
        helper = _Function(arguments, end=self.code.label("return"), result=self.code.register(node.type))
        caller = self.function
        self.function = helper
        self._block(node.body)
        self.function = caller
        self.code.place(helper.end)
        return helper.result
