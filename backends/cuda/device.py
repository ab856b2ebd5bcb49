"""Runs a plan on a GPU: as plain launches on a stream, or captured into one graph."""

from __future__ import annotations

import ctypes
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from lanediff.backends.engine import STAGING_ALIGNMENT, Device, Dispatch, Needs, Observation, Slot
from lanediff.reference.launch.tensor_map import TensorLayout
from lanediff.reference.types import Array

from .bindings import DriverObject
from .driver import Driver
from .large import LargeAllocation
from .launching import launch, tensor_map_bytes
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

    def __init__(self, context: Context, needs: Needs) -> None:
        self.driver = context.driver
        self.call = context.driver.call
        self.stream = context.stream
        self._staging = context.pinned(needs.staging)
        self._entries: Sequence[Entry] = needs.handles
        self.telemetry = self.driver.telemetry = Counter()

    def _staged(self, size: int) -> Array:
        staged = self._staging[:size]
        self._staging = self._staging[size + -size % STAGING_ALIGNMENT :]
        return staged

    def begin(self, image: Array, slots: Sequence[Slot]) -> None:
        self.image = image
        self.base = int(self.call("cuMemAlloc", max(image.nbytes, 1)))
        self._large = {slot: LargeAllocation(self.driver, slot, image) for slot in slots if slot.buffer.sparse}
        self._variables = [slot for slot in slots if slot.buffer.variable]
        self.addresses = {slot: self._address(slot) for slot in slots}

    def _address(self, slot: Slot) -> int:
        if slot in self._large:
            return self._large[slot].address
        if slot.buffer.variable:  # the kernels of a plan are all of one module
            return self._entries[0].module.variable(slot.buffer.variable, slot.buffer.data.nbytes)
        return self.base + slot.offset

    def start(self) -> None:
        with self.driver.harness():
            self.driver.copy_in(self.base, self.image)
            for slot in self._variables:
                self.driver.copy_in(self.addresses[slot], self.image[slot.offset : slot.end])
            for allocation in self._large.values():
                allocation.fill()

    def tensor_map(self, address: int, layout: TensorLayout) -> bytes:
        return tensor_map_bytes(self.driver, address, layout)

    def upload(self, slot: Slot, offset: int, data: Array) -> None:
        staged = self._staged(len(data))
        staged[:] = data
        self.call("cuMemcpyHtoDAsync", self.addresses[slot] + offset, staged.ctypes.data, len(data), self.stream)

    def clear(self, slot: Slot) -> None:
        self.call("cuMemsetD8Async", self.addresses[slot], 0, slot.buffer.data.nbytes, self.stream)

    def launch(self, dispatch: Dispatch) -> None:
        launch(self.driver, self.stream, dispatch, dispatch.packed(self.addresses))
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
            self.driver.copy_out(self.image, self.base)
            for slot in self._variables:
                self.driver.copy_out(self.image[slot.offset : slot.end], self.addresses[slot])
            self.touched = {slot: allocation.collect() for slot, allocation in self._large.items()}
        self.call("cuMemFree", self.base)


class GraphDevice(StreamDevice):
    """Each wait becomes an event in the graph, and the host waits for them in turn once it is launched."""

    def start(self) -> None:
        super().start()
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
