"""The state of the stand-in runtime for one process, and what its calls share."""

from __future__ import annotations

import itertools
import struct
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from lanediff.reference.errors import Moment
from lanediff.reference.launch.code import Dim3
from lanediff.reference.ptx.interpreter import Interpreter
from lanediff.reference.ptx.machine.memory import Region
from lanediff.reference.ptx.machine.tile import Shape

from .conflicts import Conflict, Unfinished
from .executables import USUAL_ARCHITECTURE
from .footprints import Footprint, Touch
from .guards import Guards
from .memory import Memory
from .mistakes import Code, Mistake
from .modules import Kernel, Unit
from .peer import Message, Peer
from .record import Record
from .sites import Site, Sites
from .streams import Clock, Event, Stream, Timeline, Work

LEGACY_STREAM = 1
PER_THREAD_STREAM = 2
FIRST_HANDLE = 0x10000
PRINT_ADDRESS = 0x2A00_0000_0000  # the host's view of texts, below all allocations
TEXTS_ADDRESS = PRINT_ADDRESS + (1 << 32)
TEXT_BYTES = 1 << 10
MAX_TEXTS = 1 << 10
STREAMS_FIX = (
    "record an event after the first, and have the other stream wait for it with `cudaStreamWaitEvent`; "
    "or put both in one stream."
)

Handled = TypeVar("Handled", Stream, Event, Unit)


class Saver(Protocol):
    seconds: float  # that it has taken

    def before(self, kernel: Kernel, memory: Memory) -> None: ...

    def after(self, kernel: Kernel, shape: Shape, args: Sequence[bytes], footprint: Footprint, site: Site) -> None: ...


@dataclass
class HostThread:
    stream: Stream = field(default_factory=lambda: Stream("a thread's default stream"))
    last_error: Code = Code.SUCCESS
    configurations: list[tuple[Dim3, Dim3, int, int]] = field(default_factory=list)  # between `<<<` and the launch


class Runtime:
    def __init__(self, peer: Peer, record: Record, saver: Saver | None) -> None:
        self.peer = peer
        self.record = record
        self.saver = saver
        self.interpreter = Interpreter()
        self.memory = Memory(self.interpreter.memory, peer)
        self.sites = Sites(peer.pid)
        self.timeline = Timeline()
        self.unfinished = Unfinished()
        self.guards = Guards(peer, self.unfinished)
        self.handles: dict[int, Stream | Event | Unit] = {}
        self.kernels: dict[int, Kernel] = {}  # by the address of the host's function
        self.symbols: dict[int, tuple[Unit, str]] = {}  # by the address of the host's variable
        self.settings: dict[str, int] = {}  # of the device, that the program has made
        self.streams_named: Counter[str] = Counter()
        self.given_to_kernels: set[Region] = set()
        self.lasting_error = Code.SUCCESS  # after a trap, as on a GPU
        self._threads: dict[int, HostThread] = {}
        self._numbers = itertools.count(FIRST_HANDLE, 16)
        self._texts: dict[bytes, int] = {}
        # Of the call that is being answered.
        self.message = Message(0, 0, (), ())
        self.call_name = ""
        self.default_stream = LEGACY_STREAM

    @property
    def thread(self) -> HostThread:
        if self.message.thread not in self._threads:
            self._threads[self.message.thread] = HostThread()
        return self._threads[self.message.thread]

    @property
    def site(self) -> Site:
        return self.sites.of(self.message.frames)

    @property
    def architecture(self) -> int:
        """The device is of the architecture that the program was compiled for."""
        units = [unit for unit in self.handles.values() if isinstance(unit, Unit)]
        return max((unit.embedded.architecture for unit in units if unit.embedded), default=USUAL_ARCHITECTURE)

    def put(self, address: int, layout: str, *values: float) -> None:
        """Gives the program a result, laid out as `struct` would."""
        self.memory.write(address, struct.pack(f"<{layout}", *values))

    def get(self, address: int, layout: str) -> tuple[int, ...]:
        return struct.unpack(f"<{layout}", self.memory.read(address, struct.calcsize(f"<{layout}")))

    def text(self, text: bytes) -> int:
        """The address of a string that lasts."""
        if text not in self._texts:
            if not self._texts:
                self.peer.share(TEXTS_ADDRESS, MAX_TEXTS * TEXT_BYTES)
            self._texts[text] = TEXTS_ADDRESS + TEXT_BYTES * len(self._texts)
            self.peer.write(self._texts[text], text[: TEXT_BYTES - 1])
        return self._texts[text]

    # Handles

    def new_handle(self, thing: Stream | Event | Unit) -> int:
        handle = next(self._numbers)
        self.handles[handle] = thing
        return handle

    def handled(self, handle: int, kind: type[Handled]) -> Handled:
        thing = self.handles.get(handle)
        if not isinstance(thing, kind):
            noun = kind.__name__.lower()
            message = f"is given {'an' if kind is Event else 'a'} {noun} that was never created, or was destroyed"
            raise Mistake(f"bad {noun}", message, "use it only between its creation and its end.", Code.INVALID_HANDLE)
        return thing

    def stream(self, handle: int) -> Stream:
        handle = handle or self.default_stream
        if handle == LEGACY_STREAM:
            return self.timeline.legacy
        if handle == PER_THREAD_STREAM:
            return self.thread.stream
        return self.handled(handle, Stream)

    def kernel(self, address: int) -> Kernel:
        if address not in self.kernels:
            fix = "pass a `__global__` function. A process that is forked after CUDA has started cannot use it."
            raise Mistake("no kernel", "is given something that is no kernel", fix, Code.INVALID_DEVICE_FUNCTION)
        return self.kernels[address]

    # Work and waits

    def enqueue(self, stream: int) -> Work:
        """For the call itself, as a copy or a fill is."""
        return self.timeline.enqueue(self.stream(stream), f"`{self.call_name}`", self.site)

    def did(self, work: Work, touches: Sequence[Touch]) -> None:
        for touch in touches:
            for conflict in self.unfinished.conflicts(touch, work.after):
                self._tell_of(conflict, work)
        self.unfinished.add(work, touches)
        self.guards.update({touch.region for touch in touches})

    def _tell_of(self, conflict: Conflict, later: Work) -> None:
        earlier = conflict.earlier.work
        name = conflict.touch.region.name
        lines = [f"data race between streams on `{name}`, from byte {conflict.offset:,}"]
        moments = []
        for side, (work, touch) in enumerate([conflict.earlier, (later, conflict.touch)]):
            actor = f"{work.name}, in {work.stream.name}"
            lines.append(f"{actor}, {touch.deed} it{work.site.quoted}")
            quote = ": ".join(filter(None, work.site))
            moments.append(Moment(side, actor, f"{touch.deed} `{name}`", quote, is_access=True))
        fix = STREAMS_FIX
        if earlier.stream is later.stream:
            fix = "call `cudaGridDependencySynchronize()` in the second kernel, which is allowed to start early."
        self.record.found(f"race between streams on {name}", lines, fix, earlier.site, later.site, moments=moments)

    def wait_for(self, clock: Clock | None = None) -> None:
        """By default, the host waits for the whole device."""
        if clock is None:
            self.timeline.host_waits_for_all()
        else:
            self.timeline.host_waits_for(clock)
        self.guards.update(self.unfinished.forget(self.timeline.host))
        self._print()

    def _print(self) -> None:
        printed = self.interpreter.memory.printed
        if not printed:
            return
        window = self.peer.share(PRINT_ADDRESS, len(printed))
        window[:] = printed
        self.peer.print(PRINT_ADDRESS, len(printed))
        self.peer.unshare(PRINT_ADDRESS, len(printed))
        printed.clear()

    def close(self) -> None:
        self.sites.close()
        self.peer.close()
        with suppress(OSError), open(1, "wb", closefd=False) as output:
            output.write(self.interpreter.memory.printed)
