"""Matrix instructions: those of a warp (`mma`, `wmma` and the moves of 8 by 8 tiles), and `wgmma` of a warpgroup."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lanediff.reference.ptx.syntax.nodes import width
from lanediff.reference.races import Kind

from .copies import Commit, GroupWait
from .forms import ANY_TYPES, Form, Unknown, is_float
from .fragments import Fragment, accumulator, left_factor, right_factor
from .meanings import WARP, WARPGROUP, Channel, Default, Meaning, MemoryOperation, instruction
from .rounding import MODES
from .spaces import take_space
from .tensor_cores import Adder, Product, double_product, float_product, in_blocks, integer_product, widened_product

Size = tuple[int, int, int]  # rows, columns, and the depth that is summed over

FP8 = "(e4m3|e5m2)"
# By the types of the sum, the factors and the addend.
MMA_SHAPES = {
    r"f16\.f16\.f16\.f16|f32\.f16\.f16\.f32|f32\.bf16\.bf16\.f32": ("m16n8k8", "m16n8k16"),
    r"f32\.tf32\.tf32\.f32": ("m16n8k4", "m16n8k8"),
    rf"f32\.{FP8}\.{FP8}\.f32|f16\.{FP8}\.{FP8}\.f16": ("m16n8k16", "m16n8k32"),
    r"s32\.[su]8\.[su]8\.s32": ("m8n8k16", "m16n8k16", "m16n8k32"),
    r"f64\.f64\.f64\.f64": ("m8n8k4", "m16n8k4", "m16n8k8", "m16n8k16"),
}
WMMA_SHAPES = ("m16n16k16", "m32n8k16", "m8n32k16", "m16n16k8", "m8n8k4")
WMMA_TYPES = r"f(16|32)\.f(16|32)|f32\.(bf16\.bf16|tf32\.tf32)\.f32|s32\.(s8\.s8|u8\.u8)\.s32|f64\.f64\.f64\.f64"
WGMMA_TYPES = rf"f(16|32)\.(f16\.f16|{FP8}\.{FP8})|f32\.(bf16\.bf16|tf32\.tf32)|s32\.[su]8\.[su]8"
WGMMA_DEPTH_BITS = 256
WMMA_HALF_REGISTERS = 8  # an f16 factor has this many, whatever it needs
WMMA_TF32_BLOCK = 4
FP8_PLACES = 13
TILE_COUNTS = {"x1": 1, "x2": 2, "x4": 4}
TILE = left_factor("b16", 8, 8)


@dataclass(frozen=True, kw_only=True, eq=False)
class MatrixMeaning(Meaning):
    takes_vectors: bool = True
    together: int = WARP


@dataclass(frozen=True, kw_only=True, eq=False)
class MatrixProduct(MatrixMeaning):
    """d = a b + c, all in registers."""

    a: Fragment
    b: Fragment
    c: Fragment
    d: Fragment
    product: Product
    is_portable: bool  # whether every architecture gives the same bits


@dataclass(frozen=True, kw_only=True, eq=False)
class WarpgroupProduct(MatrixMeaning):
    """Each warp of a warpgroup multiplies its 16 rows of a by all of b, and may add what d held.

    Its sources are d, then a in registers or as a descriptor, a descriptor of b, and whether to add d. Then come the
    signs of float factors, and for 16-bit factors in shared memory, whether they are transposed.
    """

    a: Fragment
    b_kind: str
    d: Fragment
    product: Product
    is_portable: bool
    together: int = WARPGROUP
    accumulates: bool = True


@dataclass(frozen=True, kw_only=True, eq=False)
class WarpgroupFence(Meaning):
    """It shows what lanes have put in registers to the warpgroup products after it."""


@dataclass(frozen=True, kw_only=True, eq=False)
class TileTransfer(MatrixMeaning):
    """It loads or stores 8 by 8 tiles, one to a register. Each of the first lanes gives the address of a row."""

    tiles: Fragment  # one below the other


@dataclass(frozen=True, kw_only=True, eq=False)
class Transposition(MatrixMeaning):
    """Of one 8 by 8 tile."""


@dataclass(frozen=True, kw_only=True, eq=False)
class MatrixTransfer(MatrixMeaning):
    """It loads or stores a matrix whose rows lie a stride apart, which is its last source."""

    fragment: Fragment  # transposed, if the matrix is stored by columns


def _size(shape: str) -> Size:
    rows, columns, depth = map(int, re.findall(r"\d+", shape))
    return rows, columns, depth


def _need_aligned(form: Form) -> None:
    form.need("sync")
    form.take("aligned")


def _is_portable(kind: str) -> bool:
    return kind == "f64" or not is_float(kind)


def _product(form: Form, kinds: Sequence[str], adder: Adder) -> Product:
    _, a_kind, b_kind, _ = kinds
    if a_kind == "f64":
        return double_product(form.take(*MODES) or "rn")
    if not is_float(a_kind):
        return integer_product(a_kind, b_kind, bool(form.take("satfinite")))
    return float_product(kinds, adder)


def _in_registers(fragments: Sequence[Fragment], product: Product) -> MatrixProduct:
    d, a, b, c = fragments
    sources = a.registers + b.registers + c.registers
    return MatrixProduct(
        results=d.registers, sources=sources, a=a, b=b, c=c, d=d, product=product, is_portable=_is_portable(a.kind)
    )


@instruction("mma", "|".join(MMA_SHAPES))
def _mma(form: Form) -> MatrixProduct:
    _need_aligned(form)
    form.need("row")
    form.need("col")
    shapes = next(shapes for types, shapes in MMA_SHAPES.items() if form.has_types(types))
    rows, columns, depth = _size(form.need(*shapes))
    d_kind, a_kind, b_kind, c_kind = form.types
    fragments = [
        accumulator(d_kind, rows, columns),
        left_factor(a_kind, rows, depth),
        right_factor(b_kind, depth, columns),
        accumulator(c_kind, rows, columns),
    ]
    if re.fullmatch(FP8, a_kind):
        return _in_registers(fragments, widened_product(form.types, depth))
    return _in_registers(fragments, _product(form, form.types, Adder([range(depth)])))


def _wmma_fragment(matrix: str, kind: str, size: Size) -> Fragment:
    """The ISA leaves these layouts open, but kernels rely on them."""
    rows, columns, depth = size
    if (rows, columns) == (8, 32):  # computed as its transpose
        return _wmma_fragment({"a": "b", "b": "a"}.get(matrix, matrix), kind, (columns, rows, depth)).transposed()
    if matrix in "cd":
        return accumulator(kind, rows, columns)
    factor = left_factor(kind, rows, depth) if matrix == "a" else right_factor(kind, depth, columns)
    return factor.repeated(WMMA_HALF_REGISTERS) if kind == "f16" else factor


@instruction("wmma", f"{WMMA_TYPES}|b?f16|tf32|f32|f64|[su]8|s32")
def _wmma(form: Form) -> MatrixProduct | MatrixTransfer:
    _need_aligned(form)
    size = _size(form.need(*WMMA_SHAPES))
    action = form.need("load", "store", "mma")
    if action != "mma":
        return _wmma_transfer(form, size, Kind.READ if action == "load" else Kind.WRITE)
    form.need_types(WMMA_TYPES)
    form.need("row", "col")
    form.need("row", "col")
    kinds = form.types if len(form.types) == 4 else [form.types[0], "f16", "f16", form.types[1]]
    block = WMMA_TF32_BLOCK if kinds[1] == "tf32" else size[2]
    fragments = [_wmma_fragment(matrix, kind, size) for matrix, kind in zip("dabc", kinds, strict=True)]
    return _in_registers(fragments, _product(form, kinds, Adder(in_blocks(size[2], block))))


def _wmma_transfer(form: Form, size: Size, kind: Kind) -> MatrixTransfer:
    matrix = form.need("a", "b", "c", "d")
    if matrix in "cd":
        form.need_types("f16|f32|f64|s32")
    elif size[2] * width(form.type) < 128:
        raise Unknown
    fragment = _wmma_fragment(matrix, form.type, size)
    if form.need("row", "col") == "col":
        fragment = fragment.transposed()
    stored = fragment.registers if kind is Kind.WRITE else []
    return MatrixTransfer(
        results=[] if stored else fragment.registers,
        sources=[*stored, "u32"],
        default=Default(len(stored), fragment.shape[1]),
        through=[MemoryOperation(kind=kind, type=form.type, space=take_space(form)[0])],
        fragment=fragment,
    )


@instruction("ldmatrix stmatrix", "b16")
def _tile_transfer(form: Form) -> TileTransfer:
    _need_aligned(form)
    form.need("m8n8")
    tile = TILE.transposed() if form.take("trans") else TILE
    tiles = tile.tiled(down=TILE_COUNTS[form.need(*TILE_COUNTS)])
    kind = Kind.READ if form.opcode == "ldmatrix" else Kind.WRITE
    return TileTransfer(
        results=tiles.registers if kind is Kind.READ else [],
        sources=tiles.registers if kind is Kind.WRITE else [],
        through=[MemoryOperation(kind=kind, type="b16", count=8, space=take_space(form)[0])],
        tiles=tiles,
    )


@instruction("movmatrix", "b16")
def _transposition(form: Form) -> Transposition:
    _need_aligned(form)
    form.need("m8n8")
    form.need("trans")
    return Transposition(results=["b32"], sources=["b32"])


@instruction("wgmma", ANY_TYPES)
def _wgmma(form: Form) -> Meaning:
    _need_aligned(form)
    match form.need("mma_async", "fence", "commit_group", "wait_group"):
        case "fence":
            return WarpgroupFence(together=WARPGROUP)
        case "commit_group":
            return Commit(channels=(Channel.MATRIX,), together=WARPGROUP)
        case "wait_group":
            return GroupWait(channels=(Channel.MATRIX,), together=WARPGROUP)
    form.need_types(WGMMA_TYPES)
    d_kind, a_kind, b_kind = form.types
    depth = WGMMA_DEPTH_BITS // width(a_kind)
    _, columns, _ = _size(form.need(*(f"m64n{columns}k{depth}" for columns in range(8, 257, 8))))
    adder = Adder([range(depth)], FP8_PLACES, FP8_PLACES) if width(a_kind) == 8 else Adder([range(depth)])
    d = accumulator(d_kind, 16, columns)
    read = MemoryOperation(kind=Kind.READ, type=a_kind, space="shared", channel=Channel.MATRIX, in_async_proxy=True)
    return WarpgroupProduct(
        results=d.registers,
        through=[read],
        a=left_factor(a_kind, 16, depth),
        b_kind=b_kind,
        d=d,
        product=_product(form, [d_kind, a_kind, b_kind, d_kind], adder),
        is_portable=_is_portable(a_kind),
    )
