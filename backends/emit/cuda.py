"""The CUDA C++ dialect. Known compiler bugs hang on its exact text."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import ClassVar

from lanediff.reference.language import nodes
from lanediff.reference.language.ops import WARP
from lanediff.reference.types import BOOL, F32, F64, HALVES, I64, U8, Type

from .c_family import INDENT, emit_c_family
from .cuda_ops import ROWS
from .cuda_types import CUDA_TYPES, FLOAT_FORMS, HALF_DEFINITION, HALF_ROUNDING, INTEGER_FORMS, NARROW
from .dialect import CFunction, CKernel, Dialect

COMPILE_FLAGS = ("--fmad=false",)
POSITIONS = {
    "global_id": "(blockIdx.{axis} * blockDim.{axis} + threadIdx.{axis})",
    "local_id": "threadIdx.{axis}",
    "group_id": "blockIdx.{axis}",
    "group_count": "gridDim.{axis}",
    "lane_id": "((threadIdx.x + {width} * (threadIdx.y + {height} * threadIdx.z)) % {warp})",
}
SMALLEST_IN_HEXADECIMAL = 10_000


def uses_halves(kernels: Mapping[str, nodes.Kernel]) -> bool:
    """Their source then has instructions for f16 and bf16 in inline assembly."""
    items = (item for kernel in kernels.values() for item in (*kernel.params, *kernel.shared, *kernel.nodes))
    return any(getattr(item, "type", None) in HALVES for item in items)


def emit_cuda(kernels: Mapping[str, nodes.Kernel]) -> str:
    """One translation unit, with an `extern "C"` kernel under each name given."""
    return emit_c_family(CudaDialect(uses_halves(kernels)), kernels)


class CudaDialect(Dialect):
    types: ClassVar = {kind: str(kind) for kind in CUDA_TYPES}
    rows = ROWS
    has_lambdas = True

    def __init__(self, has_halves: bool = False) -> None:
        self._has_halves = has_halves

    def preamble(self) -> Sequence[str]:
        kinds = [kind for kind in CUDA_TYPES if kind is not BOOL and (self._has_halves or kind not in HALVES)]
        typedefs = [f"typedef {CUDA_TYPES[kind].c_name} {kind};" for kind in kinds]
        halves = [HALF_ROUNDING, HALF_DEFINITION] if self._has_halves else []
        return [f"// Compile with {' '.join(COMPILE_FLAGS)}.", *halves, " ".join(typedefs)]

    def kernel(self, kernel: CKernel) -> Sequence[str]:
        params = ", ".join(map(self._parameter, kernel.params))
        bounds = f"__launch_bounds__({math.prod(kernel.workgroup)})"
        shared = [f"{INDENT}__shared__ {self._stored(x.type)} {x.name}[{x.count}];" for x in kernel.shared]
        return [f'extern "C" __global__ void {bounds} {kernel.name}({params}) {{', *shared, *kernel.body, "}"]

    def _parameter(self, param: nodes.Param) -> str:
        if param.role is nodes.Role.SCALAR:
            return self.declare(param.type, param.name)
        return f"{self._stored(param.type)}* {param.name}"

    def _stored(self, kind: Type) -> str:
        return self.types[U8 if kind is BOOL else kind]

    def function(self, function: CFunction) -> str:
        return f"static __device__ __forceinline__ {super().function(function)}"

    def literal(self, kind: Type, bits: int) -> str:
        if kind is BOOL:
            return "true" if bits else "false"
        number = str(bits) if bits < SMALLEST_IN_HEXADECIMAL else hex(bits)
        return CUDA_TYPES[kind].literal.format(number)

    def position(self, node: nodes.Id, workgroup: nodes.Dim3) -> str:
        width, height, _ = workgroup
        return POSITIONS[node.name].format(axis=nodes.AXES[node.axis], width=width, height=height, warp=WARP)

    def barrier(self) -> str:
        return "__syncthreads();"

    def placeholders(self, kind: Type) -> Mapping[str, object]:
        names = {"T": self.types[kind], "bits": kind.bits, "promote": CUDA_TYPES[kind].promotion}
        if kind.is_float:
            real = FLOAT_FORMS[kind]
            names |= {"f": real.suffix, "to_bits": real.to_bits, "from_bits": real.from_bits}
        if kind.is_integer:
            integer = INTEGER_FORMS[kind]
            names |= {
                "U": self.types[kind.unsigned],
                "W": self.types[integer.wraps_in],
                "ll": integer.suffix,
                "spare": integer.wraps_in.bits - kind.bits,
                "low": self.literal(kind, kind.lowest & kind.mask),
                "high": self.literal(kind, kind.highest),
            }
        return names

    def cast(self, target: Type, source: Type) -> str:
        if target is BOOL:
            return "a != 0"
        if target in HALVES and (source.is_integer or source is F64):
            return f"{target}::of_{source if source.bits == 64 else I64}(a)"
        if target in HALVES:
            return "(float)a"
        if source in HALVES:
            return self.cast(target, F32)
        if not (source.is_float and target.is_integer):
            return "a"
        whole = f"__{CUDA_TYPES[source].c_name}2{INTEGER_FORMS[target].saturates_to}_rz(a)"
        if target in NARROW:
            whole = f"min(max({whole}, {target.lowest}), {target.highest})"
        return f"a != a ? 0 : {whole}"

    def bitcast(self, target: Type, source: Type) -> str:
        if source in HALVES or target in HALVES:
            bits = "a.bits" if source in HALVES else "a"
            return f"{target}::of_bits({bits})" if target in HALVES else bits
        if source.is_float:
            return f"{FLOAT_FORMS[source].to_bits}(a)"
        if target.is_float:
            return f"{FLOAT_FORMS[target].from_bits}(a)"
        return "a"
