import re
from functools import partial
from typing import ClassVar

import numpy as np
import pytest

import lanediff
from lanediff.backends.cuda.assemblers import Assembler
from lanediff.backends.cuda.nvrtc import Nvrtc
from lanediff.backends.emit import cuda_ops, ptx_ops
from lanediff.backends.emit.cuda import COMPILE_FLAGS, emit_cuda
from lanediff.backends.emit.cuda_types import CUDA_TYPES
from lanediff.backends.emit.ptx import emit_ptx, entry_name
from lanediff.backends.emit.ptx_types import PTX_TYPES
from lanediff.backends.emit.targets import PTX_VERSIONS, target_for
from lanediff.backends.faults.named import FAULTS
from lanediff.backends.lowering import Lowerer
from lanediff.backends.opencl.dialect import OpenCLDialect
from lanediff.backends.opencl.rows import OPENCL_TYPES
from lanediff.backends.registry import descriptor_of
from lanediff.backends.spec import BackendSpec
from lanediff.generators.fuzz.choices import Seeded
from lanediff.generators.fuzz.language.generate import generate
from lanediff.generators.fuzz.language.vocabulary import Vocabulary
from lanediff.reference.interpreter import approximations, atomics, meaning, warps
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import ATOMICS, FIXED_OPERANDS, SIGNATURES, WARP_OPS, Family, Op
from lanediff.reference.language.parser import parse_kernel
from lanediff.reference.language.support import EVERYTHING
from lanediff.reference.types import ALL_TYPES, BOOL, F32, HALVES, I32, U16, U32


def test_every_operation_has_one_row_in_each_table():
    tables = {
        "meaning": [*meaning.MEANINGS, *approximations.APPROXIMATIONS, *warps.WARP_MEANINGS, *atomics.NEW_VALUE],
        "ptx": [*ptx_ops.LOWERINGS, *ptx_ops.CONVERSIONS, *ptx_ops.ATOMIC_FORMS, Op.ATOMIC_LOAD],
        "cuda": [*cuda_ops.ROWS, Op.CAST, Op.BITCAST],
    }
    assert {name: sorted(ops) for name, ops in tables.items()} == dict.fromkeys(tables, sorted(Op))


def loaded(kind):
    return n.Load(kind, str(kind), n.Const(U32, 0))


def literal(kind):
    return n.Const(kind, 1)


def every_use(kind, like, operand):
    """Each operation and conversion that the type `like` has, on operands of the type `kind`."""
    roles = {"T": kind, "N": U32, **FIXED_OPERANDS}
    for op, row in SIGNATURES.items():
        if like not in row.types or row.family is Family.CONVERSION:
            continue
        args = tuple(operand(roles[letter]) for letter in row.operands)
        if op in ATOMICS:
            yield n.Atomic(kind, op, str(kind), n.Const(U32, 0), args)
        else:
            yield n.apply(op, *args)
    for other in ALL_TYPES:
        yield n.cast(other, operand(kind))
        yield n.cast(kind, operand(other))
        if other.bits == kind.bits and BOOL not in (other, kind):
            yield n.bitcast(other, operand(kind))
            yield n.bitcast(kind, operand(other))


def has_any(node, kinds):
    return any(getattr(part, "type", None) in kinds for part in n.walk([node]))


def kernel_of(body, types=ALL_TYPES):
    return n.Kernel("main", (32, 1, 1), tuple(n.Param(str(x), x, n.Role.INOUT) for x in types), tuple(body))


def every_signature(kind):
    """A kernel with each operation on one type, on loaded operands and on literals."""
    values = [*every_use(kind, kind, loaded), *every_use(kind, kind, literal)]
    return kernel_of(n.Store(str(value.type), n.Const(U32, at + 1), value) for at, value in enumerate(values))


EMITTERS = {"ptx": emit_ptx, "cuda": emit_cuda, "opencl": partial(lanediff.emit_c_family, OpenCLDialect([]))}


class NewType(str):
    """Says of itself all that a type can, but is in no lowering's tables."""

    def __new__(cls, name, like):
        kind = super().__new__(cls, name)
        vars(kind).update(vars(like), bits=16, size=2, unsigned=U16)
        return kind

    def to_bits(self, value):
        return value


@pytest.mark.parametrize("emitter", EMITTERS)
@pytest.mark.parametrize(("name", "like"), [("f24", F32), ("q16", I32)])
def test_a_type_that_has_no_row_is_an_error_wherever_it_is_used(emitter, name, like):
    new = NewType(name, like)
    uses = list(every_use(new, like, literal))
    if emitter == "opencl":
        uses = [use for use in uses if use.op not in WARP_OPS and not has_any(use, HALVES)]
    kernels = [kernel_of([n.Assign("x", use)], [U32]) for use in uses if use.op not in ATOMICS]
    kernels += [kernel_of([n.Evaluate(use)], [new]) for use in uses if use.op in ATOMICS]
    kernels.append(kernel_of([n.Assign("x", literal(new))]))
    kernels.append(kernel_of([n.Evaluate(loaded(new))], [new]))
    kernels.append(kernel_of([n.Store(name, literal(U32), literal(new))], [new]))
    kernels.append(n.Kernel("main", (1, 1, 1), (n.Param("x", new, n.Role.SCALAR),), ()))
    assert len(kernels) > 50
    for kernel in kernels:
        with pytest.raises(KeyError, match=name):
            EMITTERS[emitter]({"main": kernel})


@pytest.mark.parametrize("kind", HALVES)
def test_every_named_fault_can_be_put_into_halves(kind):
    kernel = every_signature(kind)
    changed = [
        name for name, fault in FAULTS.items() if emit_ptx({"k": fault.inject(kernel)}) != emit_ptx({"k": kernel})
    ]
    assert {"cast-not-saturated", "subnormals-flushed", "min-returns-nan"} <= set(changed)


def test_every_type_of_the_language_has_a_row_in_each_table():
    for table in (PTX_TYPES, CUDA_TYPES, [*OPENCL_TYPES, "f16", "bf16"]):
        assert set(table) == set(ALL_TYPES)


class Opaque(lanediff.Dialect):
    """Spells all that it is asked as a call, so any other syntax is the emitter's own."""

    types: ClassVar = dict.fromkeys(ALL_TYPES, "type")
    rows: ClassVar = dict.fromkeys(Op, "row")

    def kernel(self, kernel):
        return kernel.body

    def function(self, function):
        return ""

    def spelled(self, *args):
        return "spelled()"

    literal = position = zero = as_index = cast = bitcast = load = store = cell = spelled
    declare = discard = break_if = barrier = loop_head = spelled


EVERY_NODE = """
def find(xs, wanted):
    for i in range(0, len(xs), 2):
        if xs[i] == wanted:
            return i
    return 0

@kernel(workgroup=32)
def main(xs: In[u32], out: InOut[u32]):
    barrier()
    i = global_id.x
    while i < 9:
        i += 1
        if i == 2:
            continue
        elif i == 3:
            break
        else:
            atomic_add(out, 0, 1)
    if i > 5:
        return
    out[i] = find(xs, i) if i > 1 else u32(f32(i << 1))
"""


def test_the_c_family_emitter_writes_only_what_the_whole_family_shares():
    kernel = parse_kernel(EVERY_NODE)
    assert {type(node) for node in kernel.nodes} == {*n.Expr.__subclasses__(), *n.Stmt.__subclasses__()}
    text = lanediff.emit_c_family(Opaque(), {"main": kernel})
    assert set(re.findall(r"[^\w\s]", text)) <= set("(){},;=!")
    words = set(re.findall(r"\w+", text)) - {"spelled"}
    keywords = {word for word in words if "_" not in word and not re.fullmatch(r"t\d+", word)}
    assert keywords == {"if", "else", "while", "true", "break", "continue", "return"}


@pytest.fixture(scope="module")
def kernels():
    return kernels_within(EVERYTHING)


def kernels_within(support):
    lacking = set(ALL_TYPES) - support.types
    every = [every_signature(kind) for kind in ALL_TYPES if kind in support.types]
    every = [kernel_of(store for store in kernel.body if not has_any(store, lacking)) for kernel in every]
    random = [generate(Seeded(3, number), Vocabulary(support)).kernel for number in range(24)]
    return {f"k{at}": kernel for at, kernel in enumerate([*every, *random])}


@pytest.mark.sampled
@pytest.mark.toolchain
@pytest.mark.parametrize("target", ["sm_75", "sm_80", "sm_90", "sm_120"])
def test_nvjitlink_assembles_all_that_the_ptx_emitter_writes(target):
    support = Lowerer(descriptor_of("cpu"), BackendSpec("cpu", target=target)).support
    kernels = kernels_within(support)
    assert Assembler(target, 0).assemble(emit_ptx(kernels, target)).startswith(b"\x7fELF")


@pytest.mark.full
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
    ("arch", "target"), [*zip(PTX_VERSIONS, PTX_VERSIONS, strict=True), ("sm_91", "sm_90"), ("sm_130", "sm_121")]
)
def test_a_device_gets_the_newest_target_that_it_runs(arch, target):
    assert target_for(arch) == target
