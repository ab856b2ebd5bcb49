"""Runs the steps of one case with its buffers resident, and counts what it asks of WebGPU."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lanediff import Memory, Unsupported, steps

from .adapters import wgpu

Usage = wgpu.BufferUsage
WORD = 4  # WebGPU copies only whole words


@dataclass(frozen=True)
class Pipeline:
    pipeline: wgpu.GPUComputePipeline
    layout: wgpu.GPUBindGroupLayout
    read_only: Sequence[bool]  # for each buffer


@dataclass(frozen=True)
class _Download:
    read: steps.Read
    staging: wgpu.GPUBuffer  # of the words that hold its bytes


def beyond(limit: str) -> Unsupported:
    return Unsupported(
        f"`webgpu` does not support {limit}", "choose another adapter with `--device`, or change the case."
    )


def _whole_words(size: int) -> int:
    return size + -size % WORD


class Submission:
    def __init__(self, device: wgpu.GPUDevice, memories: Sequence[Memory]) -> None:
        self.device = device
        self.counts = steps.zero_counts()
        most = device.limits["max-storage-buffer-binding-size"]
        if any(memory.image.size > most for memory in memories):
            raise beyond(f"buffers of over {most:,} bytes")
        self.encoder = device.create_command_encoder()
        self.downloads: list[_Download] = []
        self.allocated: list[wgpu.GPUBuffer] = []
        usage = Usage.STORAGE | Usage.COPY_SRC | Usage.COPY_DST
        self.buffers = {memory: self._filled(memory.image.data, usage) for memory in memories}

    def run(self, all_steps: Sequence[steps.Step]) -> dict[str, int]:
        for step in all_steps:
            match step:
                case steps.Launch():
                    self._launch(step)
                case steps.Upload():
                    self._upload(step)
                case steps.Clear():
                    self._clear(step.memory)
                case steps.Read():
                    self.counts["readback_bytes"] += self._download(step)
                case steps.Wait():
                    self.counts["sync_points"] += 1
                    self._wait()
        for memory in self.buffers:
            self._download(steps.Read(memory, -memory.offset, memory.image))
        self._wait()
        while self.allocated:
            self.allocated.pop().destroy()
        return {**self.counts, "live_allocations": len(self.allocated)}

    def _allocate(self, size: int, usage: int, mapped: bool = False) -> wgpu.GPUBuffer:
        buffer = self.device.create_buffer(size=size + -size % 16, usage=usage, mapped_at_creation=mapped)
        self.allocated.append(buffer)
        return buffer

    def _filled(self, data: memoryview | bytes, usage: int) -> wgpu.GPUBuffer:
        buffer = self._allocate(len(data), usage, mapped=True)
        buffer.write_mapped(bytes(data).ljust(buffer.size, b"\0"))
        buffer.unmap()
        return buffer

    def _launch(self, launch: steps.Launch) -> None:
        most = self.device.limits["max-compute-workgroups-per-dimension"]
        if max(launch.groups) > most:
            raise beyond(f"over {most:,} workgroups along one axis")
        pipeline: Pipeline = launch.compiled
        memories = [arg for arg in launch.args if isinstance(arg, Memory)]
        for memory, is_read_only in zip(memories, pipeline.read_only, strict=True):
            if not is_read_only and memories.count(memory) > 1:
                raise beyond("a writable buffer that is bound twice")
        resources = [{"buffer": self.buffers[memory], "offset": memory.offset} for memory in memories]
        if scalars := _packed([arg for arg in launch.args if not isinstance(arg, Memory)]):
            resources.append({"buffer": self._filled(scalars, Usage.UNIFORM)})
        entries = [{"binding": at, "resource": resource} for at, resource in enumerate(resources)]

        compute = self.encoder.begin_compute_pass()
        compute.set_pipeline(pipeline.pipeline)
        compute.set_bind_group(0, self.device.create_bind_group(layout=pipeline.layout, entries=entries))
        compute.dispatch_workgroups(*launch.groups)
        compute.end()
        self.counts.update(kernel_launches=1, param_upload_bytes=len(scalars))

    def _upload(self, upload: steps.Upload) -> None:
        size = len(upload.data)
        if upload.offset % WORD or size % WORD:
            raise beyond("uploading part of a word")
        if size:
            staging = self._filled(upload.data.data, Usage.COPY_SRC)
            start = upload.memory.offset + upload.offset
            self.encoder.copy_buffer_to_buffer(staging, 0, self.buffers[upload.memory], start, size)
        self.counts["upload_bytes"] += size

    def _clear(self, memory: Memory) -> None:
        size = memory.elements.nbytes
        if size % WORD:
            raise beyond("clearing part of a word")
        if size:
            self.encoder.clear_buffer(self.buffers[memory], memory.offset, size)

    def _download(self, read: steps.Read) -> int:
        """Gives the bytes that are copied."""
        if not len(read.into):
            return 0
        before = read.offset % WORD
        size = _whole_words(before + len(read.into))
        staging = self._allocate(size, Usage.MAP_READ | Usage.COPY_DST)
        start = read.memory.offset + read.offset - before
        self.encoder.copy_buffer_to_buffer(self.buffers[read.memory], start, staging, 0, size)
        self.downloads.append(_Download(read, staging))
        return size

    def _wait(self) -> None:
        self.device.queue.submit([self.encoder.finish()])
        self.encoder = self.device.create_command_encoder()
        # `READ` would submit once more for each buffer.
        for mapping in [download.staging.map_async("READ_NOSYNC") for download in self.downloads]:
            mapping.sync_wait()
        for download in self.downloads:
            into = download.read.into
            into[:] = np.frombuffer(download.staging.read_mapped(), np.uint8, len(into), download.read.offset % WORD)
        self.downloads = []


def _packed(scalars: Sequence[np.generic]) -> bytes:
    """As the dialect declares them: the widest first, and a bool as a word."""
    ordered = sorted(scalars, key=lambda scalar: scalar.itemsize != 8)
    return b"".join(scalar.tobytes().ljust(WORD, b"\0") for scalar in ordered)
