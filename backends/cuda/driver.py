"""The one layer through which driver calls pass, and so the place where their cost is counted."""

from __future__ import annotations

import ctypes
import re
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from lanediff.reference.errors import Crash, NoGpu, Unavailable

from .bindings import cuda_module

LIBRARY = "libcuda.so.1"
# The counter that a call moves, and by how much: a number, or the position of the argument that says.
COSTS: dict[str, tuple[str, int, int | None]] = {
    **dict.fromkeys(("cuMemcpyHtoD", "cuMemcpyHtoDAsync"), ("upload_bytes", 0, 2)),
    **dict.fromkeys(("cuMemcpyDtoH", "cuMemcpyDtoHAsync"), ("readback_bytes", 0, 2)),
    **dict.fromkeys(("cuStreamSynchronize", "cuEventSynchronize"), ("sync_points", 1, None)),
    **dict.fromkeys(
        ("cuMemAlloc", "cuEventCreate", "cuStreamEndCapture", "cuGraphInstantiate"), ("live_allocations", 1, None)
    ),
    **dict.fromkeys(
        ("cuMemFree", "cuEventDestroy", "cuGraphDestroy", "cuGraphExecDestroy"), ("live_allocations", -1, None)
    ),
    "cuLaunchKernel": ("kernel_launches", 1, None),
}
HARNESS_COUNTERS = {"upload_bytes": "harness_bytes", "readback_bytes": "harness_bytes", "sync_points": "harness_waits"}
_LOCATE = "`--backend cpu` names the line. If the case passes there, the toolchain or the GPU is at fault."
_BAD_ACCESS = f"the kernel used an address outside its memory: {_LOCATE}"
FIXES = {
    "CUDA_ERROR_OUT_OF_MEMORY": "free device memory, lower `--jobs`, or choose another GPU with `--device`.",
    "CUDA_ERROR_DEVICE_UNAVAILABLE": "if the GPU is in exclusive mode, free it and pass `--jobs 1`.",
    "CUDA_ERROR_ILLEGAL_ADDRESS": _BAD_ACCESS,
    "CUDA_ERROR_MISALIGNED_ADDRESS": _BAD_ACCESS,
    "CUDA_ERROR_LAUNCH_FAILED": f"the kernel trapped: {_LOCATE}",
    "CUDA_ERROR_ASSERT": f"an assertion in the kernel failed: {_LOCATE}",
    "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES": "use a smaller workgroup, or fewer registers.",
    "CUDA_ERROR_UNSUPPORTED_PTX_VERSION": "upgrade the driver, or lower the `.version` of the PTX.",
}
ON_CPU = "or pass `--backend cpu` to run on the PTX interpreter."
NO_DEVICE = "the NVIDIA driver shows no device", f"check `nvidia-smi` and CUDA_VISIBLE_DEVICES, {ON_CPU}"


class Driver:
    def __init__(self, index: int) -> None:
        self.version = _start()
        self.api = cuda_module("bindings.driver")
        self.telemetry: Counter[str] = Counter()
        self._renamed: dict[str, str] = {}
        with self.starting():
            self.call("cuInit", 0)
            if not (count := self.call("cuDeviceGetCount")):
                raise NoGpu(*NO_DEVICE)
            if index >= count:
                raise Unavailable(
                    f"there is no device {index}: the driver shows {count}", "`lanediff doctor` lists them."
                )
            self.device = self.call("cuDeviceGet", index)
            attributes = (
                getattr(self.api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{x}")
                for x in ("MAJOR", "MINOR")
            )
            self.arch = "sm_" + "".join(str(self.call("cuDeviceGetAttribute", x, self.device)) for x in attributes)

    def call(self, name: str, *args: Any, scalar_bytes: int = 0) -> Any:
        try:
            status, *results = getattr(self.api, name)(*args)
        except RuntimeError as problem:  # the library lacks the function
            message = f"the CUDA driver does not work: {str(problem).splitlines()[0]}"
            raise Unavailable(message, "reinstall the driver; docs/toolchains.md lists the calls it needs.") from None
        if int(status):
            fix = FIXES.get(status.name, "run it again alone; if it still fails, check the GPU with `nvidia-smi`.")
            # A full GPU says nothing about the case or the toolchain.
            kind = Unavailable if status.name == "CUDA_ERROR_OUT_OF_MEMORY" else Crash
            raise kind(f"{name} failed with {status.name}", fix)
        if name in COSTS:
            counter, amount, position = COSTS[name]
            self.telemetry[self._renamed.get(counter, counter)] += amount if position is None else args[position]
            self.telemetry["param_upload_bytes"] += scalar_bytes
        return results[0] if results else None

    @contextmanager
    def harness(self) -> Iterator[None]:
        """Traffic that is lanediff's own, such as poison and guards, and not the case's."""
        self._renamed = HARNESS_COUNTERS
        try:
            yield
        finally:
            self._renamed = {}

    @contextmanager
    def starting(self) -> Iterator[None]:
        try:
            yield
        except Crash as problem:
            raise Unavailable(f"the CUDA driver does not work: {problem.message}", problem.fix) from None

    def require(self, version: int) -> None:
        if self.version < version:
            message = f"the driver supports CUDA {_dotted(self.version)}, and this backend needs {_dotted(version)}"
            raise Unavailable(message, f"upgrade the NVIDIA driver to release 580 or later, {ON_CPU}")

    def describe(self) -> dict[str, str]:
        with self.starting():
            name = self.call("cuDeviceGetName", 256, self.device).split(b"\0")[0].decode(errors="replace")
            identity = uuid.UUID(bytes=bytes(self.call("cuDeviceGetUuid", self.device).bytes))
        # The driver API knows only its CUDA version. The release is in the name of the library.
        release = re.search(r"libcuda\.so\.(\d+\.[\d.]+)", Path("/proc/self/maps").read_text(errors="replace"))
        version = release[1] if release else f"for CUDA {_dotted(self.version)}"
        return {"device": name, "uuid": f"GPU-{identity}", "arch": self.arch, "driver": version}


def _dotted(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


def _start() -> int:
    """Tells a machine with no GPU from one whose driver is broken, which the bindings report alike."""
    no_device, stub = 100, 34
    try:
        library, version = ctypes.CDLL(LIBRARY), ctypes.c_int()
        status = library.cuInit(0) or library.cuDriverGetVersion(ctypes.byref(version))
    except (OSError, AttributeError) as problem:
        if re.match(
            rf"{LIBRARY}: cannot open shared object file: No such|dlopen\(|Could not find module", str(problem)
        ):
            raise NoGpu("this machine has no NVIDIA driver", f"install one, {ON_CPU}") from None
        raise Unavailable(
            f"the CUDA driver cannot be loaded: {problem}", f"reinstall the NVIDIA driver, {ON_CPU}"
        ) from None
    if status in (no_device, stub):
        raise NoGpu(*NO_DEVICE)
    if status:
        fix = f"check `nvidia-smi`; after a driver upgrade, reboot; {ON_CPU}"
        raise Unavailable(f"the CUDA driver does not start: cuInit gave error {status}", fix)
    if version.value < 12000:
        raise Unavailable(
            f"the driver supports only CUDA {_dotted(version.value)}", f"upgrade it to release 580 or later, {ON_CPU}"
        )
    return version.value


@cache
def driver_for(index: int) -> Driver:
    return Driver(index)
