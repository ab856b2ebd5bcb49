"""A device whose memory is the host's, for the PTX interpreter."""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence

import numpy as np

from lanediff.reference.types import Array

from .engine import Device, Dispatch, Observation, Slot


class HostDevice(Device):
    """Its counters are those that a GPU would show for the same plan."""

    def begin(self, image: Array, slots: Sequence[Slot]) -> None:
        self.image = image
        self.telemetry = Counter(harness_bytes=2 * image.nbytes)

    def start(self) -> None:
        """The image is its memory."""

    def contents(self, slot: Slot) -> Array:
        return self.image[slot.offset : slot.end]

    @abstractmethod
    def run(self, dispatch: Dispatch) -> None: ...

    def write(self, slot: Slot, offset: int, data: Array) -> None:
        self.contents(slot)[offset : offset + len(data)] = data

    def upload(self, slot: Slot, offset: int, data: Array) -> None:
        self.telemetry["upload_bytes"] += len(data)
        self.write(slot, offset, data)

    def clear(self, slot: Slot) -> None:
        self.write(slot, 0, np.zeros(slot.buffer.data.nbytes, np.uint8))

    def launch(self, dispatch: Dispatch) -> None:
        self.telemetry.update(kernel_launches=1, param_upload_bytes=dispatch.value_bytes)
        self.run(dispatch)

    def read(self, slot: Slot, offset: int, size: int) -> Array:
        self.telemetry["readback_bytes"] += size
        return self.contents(slot)[offset : offset + size].copy()

    def wait(self) -> None:
        self.telemetry["sync_points"] += 1

    def finish(self, observation: Observation) -> None:
        """The image was updated in place."""
