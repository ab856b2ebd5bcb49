"""The one layer through which driver calls pass, and so the place where their cost is counted."""

from __future__ import annotations

import ctypes
import ctypes.util
import re
import sys
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from lanediff.reference.errors import DeviceFault, NoGpu, OldDriver, Unavailable
from lanediff.reference.types import Array

from .bindings import cuda_module

LIBRARY = "libcuda.so.1"
WINDOWS_LIBRARY = "nvcuda.dll"
NVML = "libnvidia-ml.so.1"
NVML_VERSION_BYTES = 80
NO_DEVICE_ERROR = 100
STUB_LIBRARY_ERROR = 34
MISSING_LIBRARY = re.compile(rf"{LIBRARY}: cannot open shared object file: No such|dlopen\(|Could not find module")


class Cost(NamedTuple):
    counter: str
    amount: int = 1
    size_argument: int | None = None  # the position of the argument that gives the amount instead


COSTS = {
    **dict.fromkeys(("cuMemcpyHtoD", "cuMemcpyHtoDAsync"), Cost("upload_bytes", size_argument=2)),
    **dict.fromkeys(("cuMemcpyDtoH", "cuMemcpyDtoHAsync"), Cost("readback_bytes", size_argument=2)),
    **dict.fromkeys(("cuStreamSynchronize", "cuEventSynchronize"), Cost("sync_points")),
    **dict.fromkeys(("cuMemAlloc", "cuEventCreate"), Cost("live_allocations")),
    **dict.fromkeys(("cuStreamEndCapture", "cuGraphInstantiate"), Cost("live_allocations")),
    **dict.fromkeys(("cuMemFree", "cuEventDestroy"), Cost("live_allocations", -1)),
    **dict.fromkeys(("cuGraphDestroy", "cuGraphExecDestroy"), Cost("live_allocations", -1)),
    **dict.fromkeys(("cuLaunchKernel", "cuLaunchKernelEx"), Cost("kernel_launches")),
}
HARNESS_COUNTERS = {
    "upload_bytes": "harness_bytes",
    "readback_bytes": "harness_bytes",
    "sync_points": "harness_waits",
    "kernel_launches": "harness_launches",
}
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
    "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE": "launch fewer workgroups: the GPU must hold them all at once.",
    "CUDA_ERROR_INVALID_CLUSTER_SIZE": "use a `cluster` that divides the grid, and that agrees with the kernel's own.",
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
            count = self.call("cuDeviceGetCount")
            if not count:
                raise NoGpu(*NO_DEVICE)
            if index >= count:
                raise Unavailable(
                    f"there is no device {index}: the driver shows {count}", "`lanediff doctor` lists them."
                )
            self.device = self.call("cuDeviceGet", index)
            self.arch = f"sm_{self.attribute('COMPUTE_CAPABILITY_MAJOR')}{self.attribute('COMPUTE_CAPABILITY_MINOR')}"

    def attribute(self, name: str) -> int:
        key = getattr(self.api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(self.call("cuDeviceGetAttribute", key, self.device))

    def call(self, name: str, *args: object) -> Any:
        try:
            status, *results = getattr(self.api, name)(*args)
        except RuntimeError as problem:  # the library lacks the function
            message = f"the CUDA driver does not work: {str(problem).splitlines()[0]}"
            raise Unavailable(message, "reinstall the driver; docs/toolchains.md lists the calls it needs.") from None
        if int(status):
            fix = FIXES.get(status.name, "run it again alone; if it still fails, check the GPU with `nvidia-smi`.")
            # A full GPU says nothing about the case or the toolchain.
            kind = Unavailable if status.name == "CUDA_ERROR_OUT_OF_MEMORY" else DeviceFault
            raise kind(f"{name} failed with {status.name}", fix, detail=status.name)
        if cost := COSTS.get(name):
            amount = cost.amount if cost.size_argument is None else args[cost.size_argument]
            assert isinstance(amount, int)
            self.telemetry[self._renamed.get(cost.counter, cost.counter)] += amount
        return results[0] if results else None

    def copy_in(self, address: int, data: Array) -> None:
        self.call("cuMemcpyHtoD", address, data.ctypes.data, data.nbytes)

    def copy_out(self, data: Array, address: int) -> None:
        self.call("cuMemcpyDtoH", data.ctypes.data, address, data.nbytes)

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
        except DeviceFault as problem:
            raise Unavailable(f"the CUDA driver does not work: {problem.message}", problem.fix) from None

    def require_cubins_of(self, compiler: str, version: str) -> None:
        """A driver loads the cubins of every toolkit of its own major release, and of those before."""
        major = version.partition(".")[0]
        if major.isdigit() and int(major) > self.version // 1000:
            message = (
                f"the driver supports CUDA {_dotted(self.version)}, and cannot load the code of {compiler} {version}"
            )
            fix = f"upgrade the NVIDIA driver to one for CUDA {major}, or pass `--backend ptx-jit` to use its compiler."
            raise OldDriver(message, fix)

    def describe(self) -> dict[str, str]:
        with self.starting():
            name = self.call("cuDeviceGetName", 256, self.device).split(b"\0")[0].decode(errors="replace")
            identity = uuid.UUID(bytes=bytes(self.call("cuDeviceGetUuid", self.device).bytes))
        version = _release() or f"for CUDA {_dotted(self.version)}"
        return {"device": name, "uuid": f"GPU-{identity}", "arch": self.arch, "driver": version}


def _release() -> str:
    """The driver API knows only its CUDA version. The release is in the library's name, except on WSL2."""
    maps = Path("/proc/self/maps").read_text(errors="replace")
    if named := re.search(r"libcuda\.so\.(\d{3,}\.[\d.]+)", maps):
        return named[1]
    # Only the NVML beside it can speak for this library, which may be a translator's.
    for folder in dict.fromkeys(re.findall(r" (/.*)/libcuda\.so", maps)):
        text = ctypes.create_string_buffer(NVML_VERSION_BYTES)
        with suppress(OSError, AttributeError):
            nvml = ctypes.CDLL(f"{folder}/{NVML}")
            if nvml.nvmlInit_v2() == 0:
                nvml.nvmlSystemGetDriverVersion(text, len(text))
                nvml.nvmlShutdown()
        if text.value:
            return text.value.decode(errors="replace")
    return ""


def _dotted(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


def _start() -> int:
    """Tells a machine with no GPU from one whose driver is broken, which the bindings report alike."""
    if sys.platform == "win32" and ctypes.util.find_library(WINDOWS_LIBRARY):
        message = "this machine has an NVIDIA driver, but lanediff runs on GPUs only from Linux"
        raise NoGpu(message, f"install lanediff in WSL2, which uses this same driver, {ON_CPU}")
    version = ctypes.c_int()
    try:
        library = ctypes.CDLL(LIBRARY)
        status = library.cuInit(0) or library.cuDriverGetVersion(ctypes.byref(version))
    except (OSError, AttributeError) as problem:
        if MISSING_LIBRARY.match(str(problem)):
            raise NoGpu("this machine has no NVIDIA driver", f"install one, {ON_CPU}") from None
        raise Unavailable(
            f"the CUDA driver cannot be loaded: {problem}", f"reinstall the NVIDIA driver, {ON_CPU}"
        ) from None
    if status in (NO_DEVICE_ERROR, STUB_LIBRARY_ERROR):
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
