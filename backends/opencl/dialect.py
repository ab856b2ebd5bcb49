"""The OpenCL C 1.2 dialect."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

from lanediff import SIGNATURES, CArray, CFunction, CKernel, Dialect, Op, Type, nodes

from .rows import OPENCL_TYPES, ROWS

POSITIONS = {
    "global_id": "((uint)get_global_id({axis}))",
    "local_id": "((uint)get_local_id({axis}))",
    "group_id": "((uint)get_group_id({axis}))",
    "group_count": "((uint)get_num_groups({axis}))",
    "lane_id": "((uint)(get_local_id(0) + {width} * (get_local_id(1) + {height} * get_local_id(2))) % 32)",
}


class OpenCLDialect(Dialect):
    types: ClassVar = {kind: row.name for kind, row in OPENCL_TYPES.items()}
    rows = ROWS

    def __init__(self, extensions: Sequence[str]) -> None:
        self.extensions = extensions

    def preamble(self) -> Sequence[str]:
        enabled = [f"#pragma OPENCL EXTENSION {name} : enable" for name in self.extensions]
        return ["#pragma OPENCL FP_CONTRACT OFF", *enabled]

    def kernel(self, kernel: CKernel) -> Sequence[str]:
        params = ", ".join(map(_parameter, kernel.params))
        head = f"kernel __attribute__((reqd_work_group_size{kernel.workgroup})) void {kernel.name}({params}) {{"
        shared = [f"    local {OPENCL_TYPES[x.type].stored} {x.name}[{x.count}];" for x in kernel.shared]
        return [head, *shared, *kernel.body, "}"]

    def literal(self, kind: Type, bits: int) -> str:
        if kind is Type.BOOL:
            return "true" if bits else "false"
        return OPENCL_TYPES[kind].literal.format(bits)

    def position(self, node: nodes.Id, workgroup: nodes.Dim3) -> str:
        return POSITIONS[node.name].format(axis=node.axis, width=workgroup[0], height=workgroup[1])

    def barrier(self) -> str:
        return "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"

    def placeholders(self, kind: Type) -> Mapping[str, object]:
        row = OPENCL_TYPES[kind]
        return {"T": row.name, "U": row.unsigned, "W": row.wraps_in, "bits": kind.bits}

    def cast(self, target: Type, source: Type) -> str:
        row = OPENCL_TYPES[target]
        if target is Type.BOOL:
            return "a != 0"
        if target.is_float:
            return f"({row.name})a"
        if source.is_float:
            return f"convert_{row.name}_sat_rtz(a)"
        return f"as_{row.name}(({row.unsigned})a)"

    def bitcast(self, target: Type, source: Type) -> str:
        return f"as_{self.types[target]}(a)"

    def atomic(self, op: Op, kind: Type, array: CArray) -> CFunction:
        """A pointer's type names its address space, so each space has a function of its own."""
        space = _address_space(array)
        values = [self.types[kind] for _ in SIGNATURES[op].operands]
        body = self.operation(op, kind, space=space, atomic=OPENCL_TYPES[kind].atomics)
        return CFunction(f"{space}_{op}_{kind}", kind, [self._pointer(kind, array), *values], body)

    def cell(self, kind: Type, array: CArray, index: str) -> str:
        return f"({self._pointer(kind, array)})&{array.name}[{index}]"

    def _pointer(self, kind: Type, array: CArray) -> str:
        return f"volatile {_address_space(array)} {self.types[kind]}*"


def _address_space(array: CArray) -> str:
    return "local" if array.is_shared else "global"


def _parameter(param: nodes.Param) -> str:
    stored = OPENCL_TYPES[param.type].stored
    if param.role is nodes.Role.SCALAR:
        return f"{stored} {param.name}"
    return f"global {stored}* {param.name}"
