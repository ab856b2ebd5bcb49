"""Runs a plan on a GPU: as plain launches on a stream, or captured into one graph."""

from __future__ import annotations

import ctypes
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from lanediff.backends.engine import STAGING_ALIGNMENT, Device, Observation, Slot, scalar_bytes
from lanediff.reference.launch.code import Code, Dim3, OwnKernel
from lanediff.reference.types import Array

from .driver import Driver


class Context:
    """What a worker keeps from one plan to the next."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.context = driver.call("cuDevicePrimaryCtxRetain", driver.device)
        driver.call("cuCtxSetCurrent", self.context)
        self.stream = driver.call("cuStreamCreate", 0)
        # Without a live allocation, the driver would unmap its pool after each plan and map it again for the next.
        driver.call("cuMemAlloc", 256)
        self._pinned = np.zeros(0, np.uint8)

    def pinned(self, size: int) -> Array:
        if size > len(self._pinned):
            if len(self._pinned):
                self.driver.call("cuMemFreeHost", self._pinned.ctypes.data)
            address = int(self.driver.call("cuMemAllocHost", size))
            self._pinned = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))
        return self._pinned


@cache
def _context(driver: Driver) -> Context:
    with driver.starting():
        return Context(driver)


def current_context(driver: Driver) -> Context:
    context = _context(driver)
    driver.call("cuCtxSetCurrent", context.context)
    return context


class StreamDevice(Device):
    """After an error the worker is replaced, since the context is lost, so nothing here cleans up after one."""

    def __init__(self, context: Context, staging: int) -> None:
        self.driver, self.call, self.stream = context.driver, context.driver.call, context.stream
        self._staging = context.pinned(staging)
        self.telemetry = self.driver.telemetry = Counter()

    def _staged(self, size: int) -> Array:
        staged, self._staging = self._staging[:size], self._staging[size + -size % STAGING_ALIGNMENT :]
        return staged

    def begin(self, image: Array, slots: Sequence[Slot]) -> None:
        self.image, self.base = image, int(self.call("cuMemAlloc", max(image.nbytes, 1)))
        with self.driver.harness():
            self.call("cuMemcpyHtoD", self.base, image.ctypes.data, image.nbytes)

    def upload(self, slot: Slot, offset: int, data: Array) -> None:
        staged = self._staged(len(data))
        staged[:] = data
        self.call("cuMemcpyHtoDAsync", self.base + slot.offset + offset, staged.ctypes.data, len(data), self.stream)

    def clear(self, slot: Slot) -> None:
        self.call("cuMemsetD8Async", self.base + slot.offset, 0, slot.end - slot.offset, self.stream)

    def launch(self, compiled: Any, kernel: Code, groups: Dim3, args: Sequence[Slot | np.generic]) -> None:
        words = [self.base + x.offset if isinstance(x, Slot) else int.from_bytes(x.tobytes(), "little") for x in args]
        values = np.array(words, np.uint64)
        pointers = np.arange(len(words), dtype=np.uint64) * 8 + values.ctypes.data
        shared = kernel.shared_bytes if isinstance(kernel, OwnKernel) else 0
        shape = (*groups, *kernel.workgroup, shared)
        self.call(
            "cuLaunchKernel", compiled, *shape, self.stream, pointers.ctypes.data, 0, scalar_bytes=scalar_bytes(args)
        )

    def read(self, slot: Slot, offset: int, size: int) -> Array:
        staged = self._staged(size)
        self.call("cuMemcpyDtoHAsync", staged.ctypes.data, self.base + slot.offset + offset, size, self.stream)
        return staged

    def wait(self) -> None:
        self.call("cuStreamSynchronize", self.stream)

    def finish(self, outcome: Observation) -> None:
        with self.driver.harness():
            self.call("cuStreamSynchronize", self.stream)
            self.call("cuMemcpyDtoH", self.image.ctypes.data, self.base, self.image.nbytes)
        self.call("cuMemFree", self.base)


class GraphDevice(StreamDevice):
    """Each wait becomes an event in the graph, and the host waits for them in turn once it is launched."""

    def begin(self, image: Array, slots: Sequence[Slot]) -> None:
        super().begin(image, slots)
        self._events: list[Any] = []
        self.call(
            "cuStreamBeginCapture", self.stream, self.driver.api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        )

    def wait(self) -> None:
        self._events.append(self.call("cuEventCreate", 0))
        external = int(self.driver.api.CUevent_record_flags.CU_EVENT_RECORD_EXTERNAL)
        self.call("cuEventRecordWithFlags", self._events[-1], self.stream, external)

    def finish(self, outcome: Observation) -> None:
        graph = self.call("cuStreamEndCapture", self.stream)
        runnable = self.call("cuGraphInstantiate", graph, 0)
        self.call("cuGraphLaunch", runnable, self.stream)
        for event in self._events:
            self.call("cuEventSynchronize", event)
        super().finish(outcome)
        self.call("cuGraphExecDestroy", runnable)
        self.call("cuGraphDestroy", graph)
        for event in self._events:
            self.call("cuEventDestroy", event)
