"""What nvcc's own code calls before `main`, to tell the runtime of kernels and variables."""

from __future__ import annotations

from lanediff.programs.executables import FATBINARY, FATBINARY_MARK, PTX_FIX, ptx_in
from lanediff.programs.memory import Home
from lanediff.programs.modules import Kernel, Unit
from lanediff.programs.runtime import Runtime
from lanediff.programs.sites import Site
from lanediff.reference.errors import InputError

from .table import call


@call("__cudaRegisterFatBinary", needs_the_device=False)
def register_unit(runtime: Runtime, wrapper: int) -> int:
    [address] = runtime.get(wrapper, "8xQ")
    mark, _, header_size, size = FATBINARY.unpack(runtime.peer.read(address, FATBINARY.size))
    ptx = ptx_in(runtime.peer.read(address, header_size + size)) if mark == FATBINARY_MARK else None
    return runtime.new_handle(Unit(ptx))


@call("__cudaRegisterFatBinaryEnd __cudaUnregisterFatBinary __cudaRegisterHostVar", needs_the_device=False)
def ignore_unit(runtime: Runtime, unit: int) -> None:
    """There is nothing to finish or to release."""


@call("__cudaInitModule", needs_the_device=False)
def start_unit(runtime: Runtime, unit: int) -> int:
    return 1  # its managed variables are ready


@call("__cudaRegisterFunction", needs_the_device=False)
def register_kernel(runtime: Runtime, unit: int, host_function: int, _: int, name: int) -> None:
    """Several units may have an instance of one template, and the first serves."""
    runtime.kernels.setdefault(host_function, Kernel(runtime.handled(unit, Unit), runtime.peer.read_string(name)))


@call("__cudaRegisterVar", needs_the_device=False)
def register_variable(runtime: Runtime, unit: int, host_variable: int, _: int, name: int) -> None:
    runtime.symbols[host_variable] = runtime.handled(unit, Unit), runtime.peer.read_string(name)


@call("__cudaRegisterManagedVar", needs_the_device=False)
def register_managed_variable(runtime: Runtime, handle: int, host_pointer: int, _: int, name: int) -> None:
    unit = runtime.handled(handle, Unit)
    symbol = runtime.peer.read_string(name)
    initial = unit.variable(symbol, runtime.memory.device)
    if not initial:
        raise InputError(f"the program's PTX has no variable `{symbol}`", f"{PTX_FIX}.")
    block = runtime.memory.allocate(initial.name, initial.size, Home.MANAGED, Site())
    block.data[:] = initial.data
    unit.variables[symbol] = block
    runtime.symbols[block.address] = unit, symbol
    runtime.put(host_pointer, "Q", block.address)
