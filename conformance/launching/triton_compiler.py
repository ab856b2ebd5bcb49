"""Has Triton compile a launch with no GPU, and gives the arguments that its PTX takes.

Triton's own `run` does the compiling, so a kernel is specialised on its arguments just as it is in production.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import TMA_DTYPE_DEVICE_TO_HOST
from triton.runtime.jit import TensorWrapper
from triton.tools.tensor_descriptor import TensorDescriptor

from lanediff.generators.arrays import Mapped
from lanediff.generators.tensors import is_tensor
from lanediff.generators.views import ALIGNMENT, misalignment, type_of
from lanediff.reference.errors import InputError, Unsupported
from lanediff.reference.launch.tensor_map import ELEMENT_SIZES, SWIZZLES, TensorLayout
from lanediff.reference.ptx.isa.meanings import WARP
from lanediff.reference.types import ARGUMENT_TYPES, BOOL, Type

# Triton is not typed.
Function: TypeAlias = Any
CompiledKernel: TypeAlias = Any

SCRATCH = "Triton's "  # starts the names of the buffers that it passes after the kernel's own arguments
SCALARS: dict[str, Type] = {name.replace("f", "fp").replace("bfp", "bf"): x for name, x in ARGUMENT_TYPES.items()}
SCALARS |= {"i1": BOOL, "u1": BOOL}


@dataclass(frozen=True)
class _Driver:
    """All that Triton asks of a driver until it launches something."""

    capability: int

    def get_current_device(self) -> object:
        return self  # under which Triton keeps these kernels apart from those for real devices

    def get_current_stream(self, device: object) -> None:
        return None

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cuda", self.capability, WARP)


@contextmanager
def compiling_for(capability: int) -> Iterator[None]:
    """Heuristics and grids may ask for the target too."""
    drivers = triton.runtime.driver
    previous = drivers._active  # `active` would look for a GPU
    lacked_lines = triton.knobs.compilation.disable_line_info
    drivers.set_active(_Driver(capability))
    if lacked_lines:
        triton.knobs.compilation.disable_line_info = False
    try:
        yield
    finally:
        drivers.set_active(previous)
        if lacked_lines:
            triton.knobs.compilation.disable_line_info = True


@dataclass(frozen=True)
class _Pointer:
    """What Triton needs to know of an array."""

    dtype: object
    address: int

    def data_ptr(self) -> int:
        return self.address


def _for_triton(name: str, value: Any) -> object:
    """With the alignment that an array has in lanediff's memory."""
    if isinstance(value, np.ndarray):
        return _Pointer(type_of(name, value.dtype).dtype_name, misalignment(value))
    if is_tensor(value):
        return _Pointer(value.dtype, int(value.storage_offset()) * value.element_size() % ALIGNMENT)
    if isinstance(value, TensorWrapper):
        return _Pointer(value.dtype, _for_triton(name, value.base).data_ptr())  # type: ignore[attr-defined]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, tuple):
        items = [_for_triton(name, item) for item in value]
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    return value


def compile_launch(function: Function, args: Sequence[object], meta: Mapping[str, object]) -> CompiledKernel:
    names = [*function.arg_names, *["an argument"] * len(args)]
    positional = [_for_triton(name, value) for name, value in zip(names, args, strict=False)]
    named = {name: _for_triton(name, value) for name, value in meta.items()}
    return function.run(*positional, grid=None, warmup=True, **named)


def arguments_of(compiled: CompiledKernel, values: Mapping[str, object], programs: int) -> dict[str, object]:
    """In the order of the PTX's parameters. What Triton has made a constant is not among them."""
    layouts = iter(getattr(compiled.metadata, "tensordesc_meta", None) or ())
    arguments: dict[str, object] = {}
    for name, kind in compiled.src.signature.items():
        arguments |= _flat(name, kind, values[name], layouts)
    for name in ("global_scratch", "profile_scratch"):
        size = getattr(compiled.metadata, f"{name}_size") * programs * compiled.metadata.num_ctas
        arguments[SCRATCH + name] = np.zeros(size, np.uint8) if size else np.uint64(0)
    return arguments


def _flat(name: str, kind: str | tuple[Any, ...], value: Any, layouts: Iterator[Any]) -> Iterator[tuple[str, object]]:
    if isinstance(kind, tuple):
        for index, (inner, item) in enumerate(zip(kind, value, strict=True)):
            yield from _flat(f"{name}[{index}]", inner, item, layouts)
    elif kind.startswith("tensordesc"):
        yield from _descriptor(name, value, next(layouts, None))
    elif kind.startswith("*"):
        yield name, value.base if isinstance(value, TensorWrapper) else value
    elif kind != "constexpr":
        yield name, _number(name, value, SCALARS[kind])


def _number(name: str, value: object, kind: Type) -> np.generic:
    try:
        with np.errstate(over="ignore"):  # a float becomes an infinity, as in Triton's launcher
            number: np.generic = kind.dtype.type(value)
    except (OverflowError, TypeError, ValueError):
        raise InputError(f"`{name}` does not fit {kind}", "pass a number of that type.") from None
    return number


def _descriptor(name: str, given: TensorDescriptor, facts: Mapping[str, Any] | None) -> Iterator[tuple[str, object]]:
    """Before Hopper there are no tensor maps, and Triton passes all that one would hold."""
    base = given.base.base if isinstance(given.base, TensorWrapper) else given.base
    if facts:
        yield name, Mapped(base, _layout(name, given, facts))
    else:
        yield name, base
        yield from _numbered(f"{name}.extents", given.shape, np.int64)
        yield from _numbered(f"{name}.steps", given.strides, np.int64)
        yield f"{name}.padding", np.bool(given.padding == "nan")
        if hasattr(given, "round_f32_to_tf32"):  # which Triton 3.6 lacks
            yield f"{name}.round_f32_to_tf32", np.bool(given.round_f32_to_tf32)
    yield from _numbered(f"{name}.shape", given.shape, np.int32)
    yield from _numbered(f"{name}.strides", given.strides, np.int64)


def _numbered(name: str, numbers: Sequence[int], kind: type[np.generic]) -> Iterator[tuple[str, object]]:
    return ((f"{name}[{axis}]", kind(number)) for axis, number in enumerate(numbers))


def _layout(name: str, given: TensorDescriptor, facts: Mapping[str, Any]) -> TensorLayout:
    if facts["fp4_padded"] or facts.get("is_im2col"):
        raise Unsupported(f"`{name}` is an im2col or padded descriptor", "use a plain tiled one.")
    element = list(ELEMENT_SIZES)[TMA_DTYPE_DEVICE_TO_HOST[facts["elem_type"]]]
    if getattr(given, "round_f32_to_tf32", False):
        element = "tf32"
    return TensorLayout(
        element=element,
        extents=tuple(map(int, given.shape))[::-1],
        strides=tuple(int(stride) * facts["elem_size"] for stride in given.strides)[-2::-1],
        box=tuple(facts["block_size"])[::-1],
        steps=(1,) * len(given.shape),
        swizzle=SWIZZLES[facts["swizzle"]],
        fills_nan=given.padding == "nan",
    )


def configurations_of(autotuner: Function, args: Sequence[object], meta: Mapping[str, object]) -> list[Any]:
    """Those that it would time, which its own pruning decides."""
    pruner = copy.copy(autotuner)
    pruner.nargs = dict(zip(autotuner.arg_names, args, strict=False))
    return list(pruner.prune_configs(dict(meta)) if len(autotuner.configs) > 1 else autotuner.configs)
