"""The WGSL dialect. A module holds one kernel. Its buffers are bound in order, and then a uniform of its scalars."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from lanediff import SIGNATURES, CArray, CFunction, CKernel, CLoop, Dialect, Op, Type, nodes

from .rows import BOOL, FLOATS, INTEGERS, ROWS

WARP = 32
UNSIGNED_SUFFIXES = {Type.U32: "u", Type.U64: "lu"}
BUILTINS = {
    "global_id": "@builtin(global_invocation_id) global_id: vec3<u32>",
    "local_id": "@builtin(local_invocation_id) local_id: vec3<u32>",
    "group_id": "@builtin(workgroup_id) group_id: vec3<u32>",
    "group_count": "@builtin(num_workgroups) group_count: vec3<u32>",
    "local_index": "@builtin(local_invocation_index) local_index: u32",
}
# WGSL refuses a constant that is NaN, or that is out of bounds as an index, even in code that never runs. What comes
# out of a function is no constant.
UNFOLDING = {
    "float_of_bits": "fn float_of_bits(a: u32) -> f32 { return bitcast<f32>(a); }",
    "at": "fn at(a: u32) -> u32 { return a; }",
    "from_i64": "fn from_i64(a: i64) -> u32 { return u32(a); }",
    "from_u64": "fn from_u64(a: u64) -> u32 { return u32(a); }",
}
# A bool is a byte in a buffer, and WGSL has no bytes. Atomics let four lanes share a word.
BYTE_ACCESS = """\
fn load_{name}(a: u32) -> bool {{ return ((atomicLoad(&{name}[a / 4u]) >> (a % 4u * 8u)) & 0xffu) != 0u; }}
fn store_{name}(a: u32, b: bool) {{
    atomicAnd(&{name}[a / 4u], ~(0xffu << (a % 4u * 8u)));
    atomicOr(&{name}[a / 4u], u32(b) << (a % 4u * 8u));
}}"""


def is_read_only(param: nodes.Param) -> bool:
    return param.role is nodes.Role.IN and param.type is not Type.BOOL


class WgslDialect(Dialect):
    types: ClassVar = {kind: str(kind) for kind in BOOL + INTEGERS + FLOATS}
    rows = ROWS

    def __init__(self, warp: int = WARP) -> None:
        self.warp = warp

    # The module

    def kernel(self, kernel: CKernel) -> Sequence[str]:
        text = "\n".join(kernel.body)
        scalars = [param for param in kernel.params if param.role is nodes.Role.SCALAR]
        module = [definition for name, definition in UNFOLDING.items() if re.search(rf"\b{name}\(", text)]
        module += self._memory(kernel, scalars)
        opening = [f"    var {param.name} = {param.type}(scalars.{param.name});" for param in scalars]
        if re.search(r"\bshuffle\w*\(", text):
            module.append("var<private> lane: u32;")
            opening.append(f"    lane = local_index % {self.warp}u;")
        text += "\n".join(opening)
        inputs = [builtin for name, builtin in BUILTINS.items() if re.search(rf"\b{name}\b", text)]
        head = [f"@compute @workgroup_size{kernel.workgroup}", f"fn {kernel.name}({', '.join(inputs)}) {{"]
        return [*module, "", *head, *opening, *kernel.body, "}"]

    def _memory(self, kernel: CKernel, scalars: Sequence[nodes.Param]) -> Iterator[str]:
        buffers = [param for param in kernel.params if param.role is not nodes.Role.SCALAR]
        for binding, param in enumerate(buffers):
            access = "read" if is_read_only(param) else "read_write"
            element = _element(kernel.arrays[param.name])
            yield f"@group(0) @binding({binding}) var<storage, {access}> {param.name}: array<{element}>;"
            if param.type is Type.BOOL:
                yield BYTE_ACCESS.format(name=param.name)
        if scalars:
            # The widest come first, so that there is no padding.
            ordered = sorted(scalars, key=lambda param: param.type.bits != 64)
            members = [f"{param.name}: {'u32' if param.type is Type.BOOL else param.type}" for param in ordered]
            yield f"struct Scalars {{ {', '.join(members)} }}"
            yield f"@group(0) @binding({len(buffers)}) var<uniform> scalars: Scalars;"
        for array in kernel.shared:
            yield f"var<workgroup> {array.name}: array<{_element(kernel.arrays[array.name])}, {array.count}>;"

    def function(self, function: CFunction) -> str:
        params = ", ".join(f"{name}: {operand}" for operand, name in zip(function.operands, "abc", strict=False))
        return f"fn {function.name}({params}) -> {function.result} {{ {function.body} }}"

    # Values

    def literal(self, kind: Type, bits: int) -> str:
        value = kind.from_bits(bits).item()
        if kind is Type.BOOL:
            return "true" if bits else "false"
        if kind in UNSIGNED_SUFFIXES:
            return f"{bits}{UNSIGNED_SUFFIXES[kind]}"
        if kind.is_float:
            return f"{value!r}f" if math.isfinite(value) else f"float_of_bits({bits:#x}u)"
        if value == kind.lowest:
            return f"{kind}({value + 1} - 1)"  # its magnitude alone would not fit
        return f"{kind}({value})"

    def zero(self, kind: Type) -> str:
        return f"{kind}()"

    def position(self, node: nodes.Id, workgroup: nodes.Dim3) -> str:
        if node.name == "lane_id":
            return f"(local_index % {self.warp}u)"
        return f"{node.name}.{nodes.AXES[node.axis]}"

    def as_index(self, kind: Type, value: str) -> str:
        if kind.bits == 64:
            return f"from_{kind}({value})"
        return value if kind is Type.U32 else f"u32({value})"

    # Operations

    def placeholders(self, kind: Type) -> Mapping[str, object]:
        names: dict[str, object] = {"T": kind, "U": kind.unsigned, "warp": self.warp}
        if kind.is_integer:
            names["lowest"] = self.literal(kind, kind.lowest & kind.mask)
            names["highest"] = self.literal(kind, kind.highest)
        return names | {"bits": kind.bits, "half": kind.bits // 2}

    def cast(self, target: Type, source: Type) -> str:
        if source.is_float and target.is_integer:
            # WGSL clamps to the highest integer that a float can hold, which is not the highest.
            return (
                f"select({target}(a), {self.literal(target, target.highest)}, a >= 0x1p{target.highest.bit_length()}f)"
            )
        return f"{target}(a)"

    def bitcast(self, target: Type, source: Type) -> str:
        return f"bitcast<{target}>(a)"

    # Memory

    def load(self, array: CArray, index: str) -> str:
        if _holds_bytes(array):
            return f"load_{array.name}({index})"
        if array.is_atomic:
            return f"atomicLoad(&{_place(array, index)})"
        return _place(array, index)

    def store(self, array: CArray, index: str, value: str) -> str:
        if _holds_bytes(array):
            return f"store_{array.name}({index}, {value});"
        if array.is_atomic:
            return f"atomicStore(&{_place(array, index)}, {value});"
        return f"{_place(array, index)} = {value};"

    def atomic(self, op: Op, kind: Type, array: CArray) -> CFunction:
        """A function cannot take a pointer into a buffer, so each array has functions of its own."""
        values = [str(kind) for _ in SIGNATURES[op].operands]
        return CFunction(f"{op}_{array.name}", kind, ["u32", *values], self.operation(op, kind, array=array.name))

    def cell(self, kind: Type, array: CArray, index: str) -> str:
        return index

    # Statements

    def declare(self, kind: Type, name: str) -> str:
        return f"var {name}: {kind}"

    def discard(self, value: str) -> str:
        return f"_ = {value};"

    def break_if(self, condition: str) -> str:
        return f"if ({condition}) {{ break; }}"

    def barrier(self) -> str:
        return "storageBarrier(); workgroupBarrier();"

    def counting(self, loop: CLoop, low: str, high: str, sign: str) -> str:
        following = f"{loop.counter} {sign} {loop.step}"
        if not loop.step_is_one:  # a longer step could wrap past the stop, so the last one lands on it
            unsigned = loop.type.unsigned
            following = f"select({loop.stop}, {following}, {unsigned}({high} - {low}) > {unsigned}({loop.step}))"
        return f"for (; {low} < {high}; {loop.counter} = {following})"


def _holds_bytes(array: CArray) -> bool:
    return array.type is Type.BOOL and not array.is_shared


def _element(array: CArray) -> str:
    if _holds_bytes(array):
        return "atomic<u32>"
    return f"atomic<{array.type}>" if array.is_atomic else str(array.type)


def _place(array: CArray, index: str) -> str:
    return f"{array.name}[at({index})]" if array.is_shared else f"{array.name}[{index}]"
