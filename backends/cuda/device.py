"""Runs a plan on a GPU: as plain launches on a stream, or captured into one graph."""

from __future__ import annotations

import ctypes
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from lanediff.backends.engine import STAGING_ALIGNMENT, Device, Dispatch, Observation, Slot
from lanediff.reference.types import Array

from .bindings import DriverObject
from .driver import Driver
from .modules import Entry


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
        self.driver = context.driver
        self.call = context.driver.call
        self.stream = context.stream
        self._staging = context.pinned(staging)
        self.telemetry = self.driver.telemetry = Counter()

    def _staged(self, size: int) -> Array:
        staged = self._staging[:size]
        self._staging = self._staging[size + -size % STAGING_ALIGNMENT :]
        return staged

    def begin(self, image: Array, slots: Sequence[Slot]) -> None:
        self.image = image
        self.base = int(self.call("cuMemAlloc", max(image.nbytes, 1)))
        self.addresses = {slot: self.base + slot.offset for slot in slots}
        with self.driver.harness():
            self.call("cuMemcpyHtoD", self.base, image.ctypes.data, image.nbytes)

    def upload(self, slot: Slot, offset: int, data: Array) -> None:
        staged = self._staged(len(data))
        staged[:] = data
        self.call("cuMemcpyHtoDAsync", self.addresses[slot] + offset, staged.ctypes.data, len(data), self.stream)

    def clear(self, slot: Slot) -> None:
        self.call("cuMemsetD8Async", self.addresses[slot], 0, slot.end - slot.offset, self.stream)

    def launch(self, dispatch: Dispatch) -> None:
        entry: Entry = dispatch.handle
        values = [ctypes.create_string_buffer(value, len(value)) for value in dispatch.packed(self.addresses)]
        pointers = np.array([ctypes.addressof(value) for value in values], np.uint64)
        shape = (*dispatch.groups, *dispatch.kernel.workgroup, dispatch.kernel.shared_bytes)
        self.call("cuLaunchKernel", entry.module.function(entry.name), *shape, self.stream, pointers.ctypes.data, 0)
        self.telemetry["param_upload_bytes"] += dispatch.value_bytes

    def read(self, slot: Slot, offset: int, size: int) -> Array:
        staged = self._staged(size)
        self.call("cuMemcpyDtoHAsync", staged.ctypes.data, self.addresses[slot] + offset, size, self.stream)
        return staged

    def wait(self) -> None:
        self.call("cuStreamSynchronize", self.stream)

    def finish(self, observation: Observation) -> None:
        with self.driver.harness():
            self.call("cuStreamSynchronize", self.stream)
            self.call("cuMemcpyDtoH", self.image.ctypes.data, self.base, self.image.nbytes)
        self.call("cuMemFree", self.base)


class GraphDevice(StreamDevice):
    """Each wait becomes an event in the graph, and the host waits for them in turn once it is launched."""

    def begin(self, image: Array, slots: Sequence[Slot]) -> None:
        super().begin(image, slots)
        self._events: list[DriverObject] = []
        relaxed = self.driver.api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        self.call("cuStreamBeginCapture", self.stream, relaxed)

    def wait(self) -> None:
        self._events.append(self.call("cuEventCreate", 0))
        external = int(self.driver.api.CUevent_record_flags.CU_EVENT_RECORD_EXTERNAL)
        self.call("cuEventRecordWithFlags", self._events[-1], self.stream, external)

    def finish(self, observation: Observation) -> None:
        graph = self.call("cuStreamEndCapture", self.stream)
        runnable = self.call("cuGraphInstantiate", graph, 0)
        self.call("cuGraphLaunch", runnable, self.stream)
        for event in self._events:
            self.call("cuEventSynchronize", event)
        super().finish(observation)
        self.call("cuGraphExecDestroy", runnable)
        self.call("cuGraphDestroy", graph)
        for event in self._events:
            self.call("cuEventDestroy", event)
