"""Modules that the driver has loaded, and the functions in them."""

from __future__ import annotations

from dataclasses import dataclass

from lanediff.reference.errors import DeviceFault
from lanediff.reference.ptx.syntax.nodes import Module
from lanediff.reference.ptx.syntax.signature import find_variable, synchronises_its_grid

from .assemblers import rejection
from .bindings import DriverObject
from .driver import Driver

LOG_BYTES = 8192


class LoadedModule:
    def __init__(self, driver: Driver, image: bytes | str, own: Module | None = None) -> None:
        """`image` is a cubin, or PTX for the driver to compile. `own` is its PTX, if a user wrote the code."""
        self.has_variables = bool(own and own.uses_global_variables)
        self._own = own
        self._driver = driver
        self._image = image
        self._shared_bytes: dict[str, int] = {}  # by entry, the most that a launch will ask for
        self._is_stale = False  # whether a variable may have changed
        self._load()

    def _load(self) -> None:
        self._functions: dict[str, DriverObject] = {}
        if isinstance(self._image, bytes):
            self._module = self._driver.call("cuModuleLoadDataEx", self._image, 0, [], [])
            return
        log = bytearray(LOG_BYTES)
        option = self._driver.api.CUjit_option
        options = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        text = self._image.encode() + b"\0"
        try:
            self._module = self._driver.call("cuModuleLoadDataEx", text, len(options), options, [log, len(log)])
        except DeviceFault as problem:
            if log[0]:
                raise rejection(problem.message, log) from None
            raise

    def unload(self) -> None:
        self._driver.call("cuModuleUnload", self._module)

    def entry(self, name: str, shared_bytes: int) -> Entry:
        self._shared_bytes[name] = max(shared_bytes, self._shared_bytes.get(name, 0))
        self._find(name)
        return Entry(self, name, cooperative=bool(self._own and synchronises_its_grid(self._own, name)))

    def _find(self, name: str) -> None:
        self._functions[name] = self._driver.call("cuModuleGetFunction", self._module, name.encode())
        if self._shared_bytes[name]:
            limit = self._driver.api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            self._driver.call("cuFuncSetAttribute", self._functions[name], limit, self._shared_bytes[name])

    def function(self, name: str) -> DriverObject:
        self._is_stale |= self.has_variables
        return self._functions[name]

    def variable(self, name: str, size: int) -> int:
        """Its address, for the host to write to."""
        assert self._own
        self._is_stale = True
        symbol = find_variable(self._own, name, size).name
        return int(self._driver.call("cuModuleGetGlobal", self._module, symbol.encode()))

    def reset(self) -> None:
        """Gives its variables their first values again, which only loading it can do."""
        if self._is_stale:
            self.unload()
            self._load()
            for name in self._shared_bytes:
                self._find(name)
            self._is_stale = False


@dataclass(frozen=True)
class Entry:
    module: LoadedModule
    name: str
    cooperative: bool = False  # whether its code needs such a launch
