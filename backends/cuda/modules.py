"""Modules that the driver has loaded, and the functions in them."""

from __future__ import annotations

from dataclasses import dataclass

from lanediff.reference.errors import DeviceFault

from .assemblers import rejection
from .bindings import DriverObject
from .driver import Driver

LOG_BYTES = 8192


class LoadedModule:
    def __init__(self, driver: Driver, image: bytes | str, has_variables: bool) -> None:
        """`image` is a cubin, or PTX for the driver to compile."""
        self.has_variables = has_variables
        self._driver = driver
        self._image = image
        self._shared_bytes: dict[str, int] = {}  # by entry, the most that a launch will ask for
        self._has_run = False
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
        return Entry(self, name)

    def _find(self, name: str) -> None:
        self._functions[name] = self._driver.call("cuModuleGetFunction", self._module, name.encode())
        if self._shared_bytes[name]:
            limit = self._driver.api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            self._driver.call("cuFuncSetAttribute", self._functions[name], limit, self._shared_bytes[name])

    def function(self, name: str) -> DriverObject:
        self._has_run = True
        return self._functions[name]

    def reset(self) -> None:
        """Gives its `__device__` variables their first values again, which only loading it can do."""
        if self.has_variables and self._has_run:
            self.unload()
            self._load()
            for name in self._shared_bytes:
                self._find(name)
            self._has_run = False


@dataclass(frozen=True)
class Entry:
    module: LoadedModule
    name: str
