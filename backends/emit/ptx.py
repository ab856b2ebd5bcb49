"""Lowers kernels to PTX, statement by statement."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import SIGNATURES, Op
from lanediff.reference.types import BOOL, U32, U64, Type

from .names import Names
from .ptx_builder import IN_MEMORY, SUFFIX, Builder, immediate
from .ptx_ops import ATOMIC_FORMS, CONVERSIONS, LOWERINGS, convert, load, store
from .targets import DEFAULT_TARGET, capability, ptx_header

RESERVED = ("WARP_SZ", "function_name", "inlined_at", "generic")
SPECIAL_REGISTERS = {"local_id": "%tid", "group_id": "%ctaid", "group_count": "%nctaid"}
SCOPES = {"global": "gpu", "shared": "cta"}


def entry_name(kernel: n.Kernel) -> str:
    return Names(RESERVED).fresh(kernel.name)


def emit_ptx(kernels: Mapping[str, n.Kernel], target: str = DEFAULT_TARGET) -> str:
    """One module, with an entry for each kernel under the name given."""
    header = ptx_header(target)
    return "\n".join([header, *(_Entry(name, kernel, target).text() for name, kernel in kernels.items())])


@dataclass
class _Function:
    """The kernel, or a helper being inlined."""

    variables: dict[str, str] = field(default_factory=dict)
    end: str = ""
    result: str = ""


class _Entry:
    def __init__(self, name: str, kernel: n.Kernel, target: str) -> None:
        self.name, self.kernel, self.b = name, kernel, Builder(capability(target))
        self.function = _Function()
        self.loops: list[tuple[str, str]] = []  # where `continue` and `break` go
        self.memory: dict[str, tuple[str, str, Type]] = {}  # state space, base register, element
        self.lengths: dict[str, str] = {}
        self.ids: dict[tuple[str, int], str] = {}

    def text(self) -> str:
        names = Names((*RESERVED, self.name))
        params = [self._parameter(param, names) for param in self.kernel.params]
        for buffer in self.kernel.measured:
            length = names.fresh(f"{buffer}_len")
            params.append(f"    .param .u32 {length}")
            self.lengths[buffer] = load(self.b, U32, "param", length)
        arrays = []
        for array in self.kernel.shared:
            symbol = names.fresh(f"{array.name}_shared")
            arrays.append(f"    .shared .align {array.type.size} .b8 {symbol}[{array.count * array.type.size}];")
            self.memory[array.name] = ("shared", self.b.make(U32, "mov.u32", symbol), array.type)
        for node in self.kernel.nodes:
            if type(node) is n.Id:
                self._id(node.name, node.axis)
        self._block(self.kernel.body)
        self.b.do("ret")
        # The bound on lanes makes ptxas leave enough registers for a whole workgroup.
        head = [f".visible .entry {self.name}(", ",\n".join(params), f") .maxntid {self.kernel.group_size}, 1, 1", "{"]
        return "\n".join([*head, *self.b.declarations(), *arrays, *self.b.lines, "}", ""])

    def _parameter(self, param: n.Param, names: Names) -> str:
        if param.role is n.Role.SCALAR:
            name = names.fresh(param.name)
            self.function.variables[param.name] = load(self.b, param.type, "param", name)
            return f"    .param .{IN_MEMORY[param.type]} {name}"
        name = names.fresh(f"{param.name}_ptr")
        base = self.b.make(U64, "cvta.to.global.u64", load(self.b, U64, "param", name))
        self.memory[param.name] = ("global", base, param.type)
        return f"    .param .u64 {name}"

    def _id(self, name: str, axis: int) -> str:
        if (name, axis) not in self.ids:
            if name == "global_id":
                size = str(self.kernel.workgroup[axis])
                value = self.b.make(U32, "mad.lo.u32", self._id("group_id", axis), size, self._id("local_id", axis))
            else:
                special = "%laneid" if name == "lane_id" else f"{SPECIAL_REGISTERS[name]}.{n.AXES[axis]}"
                value = self.b.make(U32, "mov.u32", special)
            self.ids[name, axis] = value
        return self.ids[name, axis]

    def _block(self, block: n.Block) -> None:
        for statement in block:
            if statement.line > 0:
                self.b.lines.append(f"    // line {statement.line}")
            self._statement(statement)

    def _statement(self, node: n.Stmt) -> None:
        b = self.b
        match node:
            case n.Assign():
                self._assign(node.name, node.value.type, self._value(node.value))
            case n.Store():
                value = self._value(node.value)
                store(b, node.value.type, *self._address(node.buffer, node.index), value)
            case n.Evaluate(value=n.Atomic() as atomic):
                self._atomic(atomic, used=False)
            case n.Evaluate():
                self._value(node.value)
            case n.If():
                otherwise, end = b.label("else"), b.label("endif")
                b.do(f"@!{self._value(node.condition)} bra", otherwise if node.otherwise else end)
                self._block(node.then)
                if node.otherwise:
                    b.do("bra", end)
                    b.place(otherwise)
                    self._block(node.otherwise)
                b.place(end)
            case n.For():
                self._for(node)
            case n.While():
                top, end = b.label("while"), b.label("done")
                b.place(top)
                b.do(f"@!{self._value(node.condition)} bra", end)
                self._loop_body(node.body, top, end)
                b.do("bra", top)
                b.place(end)
            case n.Break() | n.Continue():
                b.do("bra", self.loops[-1][isinstance(node, n.Break)])
            case n.Return() if self.function.end:
                if node.value:
                    b.move(node.value.type, self.function.result, self._value(node.value))
                b.do("bra", self.function.end)
            case n.Return():
                b.do("ret")
            case n.Barrier():
                b.do("bar.sync", "0")

    def _assign(self, name: str, kind: Type, value: str) -> None:
        variables = self.function.variables
        if name not in variables:
            variables[name] = self.b.register(kind)
        self.b.move(kind, variables[name], value)

    def _loop_body(self, body: n.Block, again: str, end: str) -> None:
        self.loops.append((again, end))
        self._block(body)
        self.loops.pop()

    def _for(self, node: n.For) -> None:
        b, kind = self.b, node.start.type
        counter = b.copy(kind, self._value(node.start))
        stop, step = (self._fixed(bound) for bound in (node.stop, node.step))
        top, again, end = b.label("for"), b.label("next"), b.label("done")
        b.place(top)
        b.do(f"@{LOWERINGS[Op.LE if node.downward else Op.GE](b, kind, counter, stop)} bra", end)
        self._assign(node.name, kind, counter)
        self._loop_body(node.body, again, end)
        b.place(again)
        if step != "1":
            # A longer step could wrap past the stop, so leave when no more than one step remains.
            left = b.make(kind, f"sub.{SUFFIX[kind]}", *((counter, stop) if node.downward else (stop, counter)))
            b.do(f"@{LOWERINGS[Op.LE](b, kind.unsigned, left, step)} bra", end)
        b.do(f"{'sub' if node.downward else 'add'}.{SUFFIX[kind]}", counter, counter, step)
        b.do("bra", top)
        b.place(end)

    def _fixed(self, node: n.Expr) -> str:
        """A value that later assignments cannot change."""
        return self.b.copy(node.type, self._value(node)) if isinstance(node, n.Var) or node.parts else self._value(node)

    def _value(self, node: n.Expr) -> str:
        b = self.b
        match node:
            case n.Var():
                return self.function.variables[node.name]
            case n.Const():
                return b.copy(BOOL, str(node.bits)) if node.type is BOOL else immediate(node.type, node.bits)
            case n.Apply() if node.op in CONVERSIONS:
                return CONVERSIONS[node.op](b, node.type, node.args[0].type, self._value(node.args[0]))
            case n.Apply():
                roles = zip(node.args, SIGNATURES[node.op].operands, strict=True)
                operands = [self._word(arg) if role == "N" else self._value(arg) for arg, role in roles]
                return LOWERINGS[node.op](b, node.operand_type, *operands)
            case n.Id():
                return self.ids[node.name, node.axis]
            case n.Len():
                return self.lengths[node.buffer]
            case n.Load():
                return load(b, node.type, *self._address(node.buffer, node.index))
            case n.Atomic():
                return self._atomic(node, used=True)
            case n.Choose():
                result, otherwise, end = b.register(node.type), b.label("else"), b.label("endif")
                b.do(f"@!{self._value(node.condition)} bra", otherwise)
                b.move(node.type, result, self._value(node.then))
                b.do("bra", end)
                b.place(otherwise)
                b.move(node.type, result, self._value(node.otherwise))
                b.place(end)
                return result
        assert isinstance(node, n.Call)
        arguments = {name: b.copy(arg.type, self._value(arg)) for name, arg in zip(node.params, node.args, strict=True)}
        caller, callee = self.function, _Function(arguments, b.label("return"), b.register(node.type))
        self.function = callee
        self._block(node.body)
        self.function = caller
        b.place(callee.end)
        return callee.result

    def _word(self, node: n.Expr) -> str:
        """A count or an index as a u32. A valid index is below 2^31."""
        return convert(self.b, U32, node.type, self._value(node))

    def _address(self, buffer: str, index: n.Expr) -> tuple[str, str]:
        space, base, element = self.memory[buffer]
        kind, form = (U64, "mad.wide.u32") if space == "global" else (U32, "mad.lo.u32")
        return space, self.b.make(kind, form, self._word(index), str(element.size), base)

    def _atomic(self, node: n.Atomic, used: bool) -> str:
        space, address = self._address(node.buffer, node.index)
        qualifiers = f"relaxed.{SCOPES[space]}.{space}"
        if node.op is Op.ATOMIC_LOAD:
            return load(self.b, node.type, qualifiers, address)
        name, suffix, reduces = ATOMIC_FORMS[node.op]
        form, operands = f"{qualifiers}.{name}.{suffix(node.type)}", [f"[{address}]", *map(self._value, node.args)]
        if reduces and not used:
            self.b.do(f"red.{form}", *operands)
            return ""
        return self.b.make(node.type, f"atom.{form}", *operands)
