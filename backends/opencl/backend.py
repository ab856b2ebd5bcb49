"""Compiles and launches through pyopencl, on the device that `PYOPENCL_CTX` names, or else on the first."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from lanediff import Memory, Type, Unavailable, Unsupported, emit_c_family, nodes, steps

from .capabilities import build_flags, extensions, support_of
from .dialect import OpenCLDialect

# A binary from a disk cache would be the work of whichever compiler was installed then.
NO_CACHES = {
    "PYOPENCL_NO_CACHE": "1",
    "POCL_KERNEL_CACHE": "0",
    "CUDA_CACHE_DISABLE": "1",
    "NEO_CACHE_PERSISTENT": "0",
    "AMD_COMGR_CACHE": "0",
    "MESA_SHADER_CACHE_DISABLE": "true",
}
# Each of these libraries reads its variable as it loads.
os.environ.update(NO_CACHES)
try:
    import pyopencl as cl
except ModuleNotFoundError:
    raise Unavailable("the backend `opencl` needs pyopencl", "install lanediff with its `opencl` extra.") from None


@dataclass(frozen=True)
class Compiled:
    kernel: nodes.Kernel
    handle: cl.Kernel


@dataclass(frozen=True)
class DeviceCopy:
    whole: cl.Buffer  # padding, and then the image with its guards
    elements: cl.Buffer  # the part of it that starts at the first element
    padding: int  # the bytes that align the first element


class OpenCL:
    def __init__(self) -> None:
        try:
            self.context = cl.create_some_context(interactive=False)
        except cl.Error as problem:
            fix = "install a driver (Debian's `pocl-opencl-icd` runs on the CPU), and check `PYOPENCL_CTX`."
            raise Unavailable(f"there is no usable OpenCL device: {problem}", fix) from None
        device = self.context.devices[0]
        if device.profile != "FULL_PROFILE" or not device.endian_little:
            fix = "choose another with `PYOPENCL_CTX`."
            raise Unavailable(f"{device.name} is not a little-endian device of the full OpenCL profile", fix)
        self.device = device
        self.dialect = OpenCLDialect(extensions(device))
        self.queue = cl.CommandQueue(self.context, device)
        self.support = support_of(device)

    def describe(self) -> Mapping[str, str]:
        device = self.device
        return {
            "compiler": device.platform.name,
            "version": device.driver_version,
            "flags": " ".join(build_flags(device)),
            "device": device.name,
            "driver": " ".join(device.platform.version.split()),
        }

    def code(self, kernel: nodes.Kernel) -> str:
        return emit_c_family(self.dialect, {"kernel_0": kernel})

    def compile(self, kernels: Sequence[nodes.Kernel]) -> list[Compiled]:
        if not kernels:
            return []
        names = {kernel: f"kernel_{at}" for at, kernel in enumerate(dict.fromkeys(kernels))}
        for kernel in names:
            self._check_limits(kernel)
        source = emit_c_family(self.dialect, {name: kernel for kernel, name in names.items()})
        program = cl.Program(self.context, source).build(build_flags(self.device), [self.device])
        handles = {handle.function_name: handle for handle in program.all_kernels()}
        return [Compiled(kernel, handles[names[kernel]]) for kernel in kernels]

    def reproducer(self, kernel: nodes.Kernel) -> Mapping[str, str]:
        device = (files(__package__) / "device.py.txt").read_text()
        return {"kernel.cl": self.code(kernel), "device.py": device, "flags.txt": " ".join(build_flags(self.device))}

    def _check_limits(self, kernel: nodes.Kernel) -> None:
        """Those that `Support` has no field for."""
        device = self.device
        length_bytes = Type.U32.size * len(kernel.measured)
        if sum(map(self._parameter_bytes, kernel.params)) + length_bytes > device.max_parameter_size:
            raise _beyond(f"over {device.max_parameter_size} bytes of parameters")
        if any(extent > most for extent, most in zip(kernel.workgroup, device.max_work_item_sizes, strict=False)):
            raise _beyond(f"workgroups that do not fit in {device.max_work_item_sizes}")

    def _parameter_bytes(self, param: nodes.Param) -> int:
        if param.role is nodes.Role.SCALAR:
            return param.type.size
        return int(self.device.address_bits) // 8

    def run(self, memories: Sequence[Memory], all_steps: Sequence[steps.Step]) -> Mapping[str, int]:
        copies = {memory: self._upload(memory) for memory in memories}
        counts = steps.zero_counts()
        transfers = []  # pyopencl waits for a transfer when its event is freed
        for step in all_steps:
            match step:
                case steps.Launch():
                    self._launch(step, copies)
                    scalar_bytes = sum(arg.nbytes for arg in step.args if not isinstance(arg, Memory))
                    counts.update(kernel_launches=1, param_upload_bytes=scalar_bytes)
                case steps.Upload() if len(step.data):
                    target = copies[step.memory].elements
                    transfers.append(self._enqueue_copy(target, step.data, dst_offset=step.offset))
                    counts["upload_bytes"] += len(step.data)
                case steps.Clear() if size := step.memory.elements.nbytes:
                    cl.enqueue_fill_buffer(self.queue, copies[step.memory].elements, np.uint8(0), 0, size)
                case steps.Read() if len(step.into):
                    source = copies[step.memory].elements
                    transfers.append(self._enqueue_copy(step.into, source, src_offset=step.offset))
                    counts["readback_bytes"] += len(step.into)
                case steps.Wait():
                    self.queue.finish()
                    counts["sync_points"] += 1
        for memory, copy in copies.items():
            cl.enqueue_copy(self.queue, memory.image, copy.whole, src_offset=copy.padding)
        return counts

    def _enqueue_copy(self, target: object, source: object, **offset: int) -> cl.Event:
        return cl.enqueue_copy(self.queue, target, source, is_blocking=False, **offset)

    def _launch(self, launch: steps.Launch, copies: Mapping[Memory, DeviceCopy]) -> None:
        kernel = launch.compiled.kernel
        handle = launch.compiled.handle
        most = handle.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, self.device)
        if kernel.group_size > most:
            raise _beyond(f"workgroups of over {most} lanes for a kernel of this size")
        for at, arg in enumerate(launch.args):
            if isinstance(arg, Memory):
                handle.set_arg(at, copies[arg].elements)
            else:
                handle.set_arg(at, arg.tobytes())
        lanes = tuple(count * extent for count, extent in zip(launch.groups, kernel.workgroup, strict=True))
        cl.enqueue_nd_range_kernel(self.queue, handle, lanes, kernel.workgroup)

    def _upload(self, memory: Memory) -> DeviceCopy:
        alignment = self.device.mem_base_addr_align // 8
        padding = -memory.offset % alignment
        if padding + memory.image.size > self.device.max_mem_alloc_size:
            raise _beyond(f"buffers of over {self.device.max_mem_alloc_size:,} bytes")
        whole = cl.Buffer(self.context, cl.mem_flags.READ_WRITE, padding + memory.image.size)
        cl.enqueue_copy(self.queue, whole, memory.image, dst_offset=padding)
        elements = whole.get_sub_region(padding + memory.offset, memory.image.size - memory.offset)
        return DeviceCopy(whole, elements, padding)


def _beyond(limit: str) -> Unsupported:
    return Unsupported(f"`opencl` does not support {limit}", "choose another device with `PYOPENCL_CTX`.")
