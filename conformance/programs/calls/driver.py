"""The little of the driver's API that programs of the runtime use: tensor maps, and the way to find that call."""

from __future__ import annotations

from lanediff.programs.mistakes import Code, Mistake
from lanediff.programs.runtime import Runtime
from lanediff.reference.errors import InputError, Unsupported
from lanediff.reference.launch.tensor_map import (
    ELEMENT_SIZES,
    MAX_RANK,
    SWIZZLES,
    TensorLayout,
    check_tensor_map,
    encode_tensor_map,
)

from .table import Int, call

FOUND = 0
NOT_FOUND = 1


@call("cuInit")
def start_driver(runtime: Runtime) -> None:
    """It is ready."""


@call("cudaGetDriverEntryPoint", has_stream=True, needs_the_device=False)
def entry_point(runtime: Runtime, name: int, result: int, flags: int, status: int) -> None:
    """One that the table lacks is found too, and ends the run if it is called."""
    address = runtime.peer.look_up(name)
    runtime.put(result, "Q", address)
    if status:
        runtime.put(status, "i", FOUND if address else NOT_FOUND)


@call("cudaGetDriverEntryPointByVersion", has_stream=True, needs_the_device=False)
def entry_point_by_version(runtime: Runtime, name: int, result: int, version: Int, flags: int, status: int) -> None:
    entry_point(runtime, name, result, flags, status)


@call("cuGetProcAddress_v2", needs_the_device=False)
def procedure_address(runtime: Runtime, name: int, result: int, version: Int, flags: int, status: int) -> None:
    entry_point(runtime, name, result, flags, status)


@call("cuTensorMapEncodeTiled")
def encode_tiled(
    runtime: Runtime,
    result: int,
    element: Int,
    rank: Int,
    address: int,
    extents: int,
    strides: int,
    box: int,
    steps: int,
    interleave: Int,
    swizzle: Int,
    promotion: Int,
    fills_nan: Int,
) -> None:
    if interleave or element not in range(len(ELEMENT_SIZES)) or swizzle not in range(len(SWIZZLES)):
        message = "the program encodes a tensor map that is interleaved, or has Blackwell's elements or swizzles"
        raise Unsupported(message, "use a plain tiled map in this program.", runtime.site.where)
    if not 1 <= rank <= MAX_RANK:
        raise Mistake("bad tensor map", f"is given a rank of {rank}", f"give it 1 to {MAX_RANK} dimensions.")
    layout = TensorLayout(
        element=list(ELEMENT_SIZES)[element],
        extents=runtime.get(extents, f"{rank}Q"),
        strides=runtime.get(strides, f"{rank - 1}Q"),
        box=runtime.get(box, f"{rank}I"),
        steps=runtime.get(steps, f"{rank}I"),
        swizzle=SWIZZLES[swizzle],
        fills_nan=bool(fills_nan),
    )
    try:
        check_tensor_map(address, layout)
    except InputError as refusal:
        raise Mistake(
            "bad tensor map", "is given a map that the driver refuses", refusal.fix, Code.INVALID_VALUE
        ) from None
    runtime.memory.write(result, encode_tensor_map(address, layout))
