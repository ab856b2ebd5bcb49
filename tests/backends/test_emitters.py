import numpy as np
import pytest

import lanediff
from lanediff.backends.cuda.assemblers import Assembler
from lanediff.backends.cuda.nvrtc import Nvrtc
from lanediff.backends.emit import cuda_ops, ptx_ops
from lanediff.backends.emit.cuda import COMPILE_FLAGS, emit_cuda
from lanediff.backends.emit.ptx import emit_ptx, entry_name
from lanediff.backends.emit.targets import PTX_VERSIONS, target_for
from lanediff.generators.fuzz.choices import Seeded
from lanediff.generators.fuzz.language.generate import generate
from lanediff.generators.fuzz.language.vocabulary import Vocabulary
from lanediff.reference.interpreter import approximations, atomics, meaning, warps
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import ATOMICS, FIXED_OPERANDS, SIGNATURES, Family, Op
from lanediff.reference.language.parser import parse_kernel
from lanediff.reference.types import ALL_TYPES, U32


def test_every_operation_has_one_row_in_each_table():
    tables = {
        "meaning": [*meaning.MEANINGS, *approximations.APPROXIMATIONS, *warps.WARP_MEANINGS, *atomics.NEW_VALUE],
        "ptx": [*ptx_ops.LOWERINGS, *ptx_ops.CONVERSIONS, *ptx_ops.ATOMIC_FORMS, Op.ATOMIC_LOAD],
        "cuda": [*cuda_ops.ROWS, Op.CAST, Op.BITCAST],
    }
    assert {name: sorted(ops) for name, ops in tables.items()} == dict.fromkeys(tables, sorted(Op))


def every_signature(kind):
    """A kernel with each operation on one type, on loaded operands and on literals."""
    values = []
    for operand in (lambda of: n.Load(of, str(of), n.Const(U32, 0)), lambda of: n.Const(of, 1)):
        for op, row in SIGNATURES.items():
            args = tuple(operand(FIXED_OPERANDS.get(role, U32 if role == "N" else kind)) for role in row.operands)
            if kind in row.types and op in ATOMICS:
                values.append(n.Atomic(kind, op, str(kind), n.Const(U32, 0), args))
            elif kind in row.types and row.family is not Family.CONVERSION:
                values.append(n.apply(op, *args))
        values += [n.cast(target, operand(kind)) for target in ALL_TYPES]
        values += [n.bitcast(x, operand(kind)) for x in ALL_TYPES if x.bits == kind.bits and "bool" not in (x, kind)]
    body = tuple(n.Store(str(value.type), n.Const(U32, at + 1), value) for at, value in enumerate(values))
    return n.Kernel("main", (32, 1, 1), tuple(n.Param(str(x), x, n.Role.INOUT) for x in ALL_TYPES), body)


@pytest.fixture(scope="module")
def kernels():
    random = [generate(Seeded(3, number), Vocabulary()).kernel for number in range(24)]
    return {f"k{at}": kernel for at, kernel in enumerate([*map(every_signature, ALL_TYPES), *random])}


@pytest.mark.toolchain
@pytest.mark.parametrize("target", ["sm_75", "sm_90", "sm_120"])
def test_nvjitlink_assembles_all_that_the_ptx_emitter_writes(kernels, target):
    assert Assembler(target, 0).assemble(emit_ptx(kernels, target)).startswith(b"\x7fELF")


@pytest.mark.toolchain
def test_nvrtc_compiles_all_that_the_cuda_emitter_writes(kernels):
    assert Nvrtc("", (), "sm_90", "sm_90").compile(emit_cuda(kernels), COMPILE_FLAGS).cubin.startswith(b"\x7fELF")


@pytest.mark.toolchain
@pytest.mark.parametrize(
    "name", ["add", "ret", "WARP_SZ", "_", "x_ptr", "größe", "int", "threadIdx", "t1", "function_name"]
)
def test_any_identifier_compiles(name):
    kernel = parse_kernel(f"@kernel(workgroup=1)\ndef {name}(x: Out[u32], {name}: u32):\n    x[0] = {name} + len(x)")
    assert Assembler("sm_90", 0).assemble(emit_ptx({entry_name(kernel): kernel}))
    assert Nvrtc("", (), "sm_90").compile(emit_cuda({f"{entry_name(kernel)}_kernel": kernel}), ()).ptx
    assert lanediff.kernel(kernel.source.text, "cpu").run(1, **{"x": lanediff.Out(np.uint32, 1), name: 4})["x"] == 5


@pytest.mark.parametrize(
    ("arch", "target"), [*zip(PTX_VERSIONS, PTX_VERSIONS, strict=True), ("sm_88", "sm_87"), ("sm_130", "sm_121")]
)
def test_a_device_gets_the_newest_target_that_it_runs(arch, target):
    assert target_for(arch) == target
