"""What orders the work of streams, as vector clocks. All the threads of the host count as one."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from .sites import Site

Clock: TypeAlias = "dict[Stream, int]"  # how many works of each stream are sure to have ended


def join(clock: Clock, other: Clock) -> None:
    for stream, count in other.items():
        if count > clock.get(stream, 0):
            clock[stream] = count


@dataclass(eq=False)
class Stream:
    name: str
    is_blocking: bool = True  # it takes turns with the legacy stream
    priority: int = 0
    clock: Clock = field(default_factory=dict)
    last_kernel: int = 0  # the number of its latest work that is a launch


@dataclass
class Event:
    flags: int
    clock: Clock | None = None
    seconds: float = 0.0


class Work(NamedTuple):
    """A launch, a copy or a fill."""

    name: str
    site: Site
    stream: Stream
    number: int  # in its stream, from 1
    after: Clock
    signals_the_host: bool = False  # through a flag, by which the host may know that its results are there

    def is_in(self, clock: Clock) -> bool:
        return clock.get(self.stream, 0) >= self.number


class Timeline:
    def __init__(self) -> None:
        self.legacy = Stream("the default stream")
        self.host: Clock = {}
        self._queried: Clock = {}
        self._busy: set[Stream] = set()  # since the host last waited for the whole device

    def reach(self, stream: Stream) -> Clock:
        """All that the stream's next work would wait for."""
        clock = dict(stream.clock)
        join(clock, self.host)
        if stream is self.legacy:
            for other in self._busy:
                if other.is_blocking:
                    join(clock, other.clock)
        elif stream.is_blocking:
            join(clock, self.legacy.clock)
        return clock

    def wait(self, stream: Stream, clock: Clock) -> None:
        """The stream's later work also waits for this."""
        stream.clock = self.reach(stream)
        join(stream.clock, clock)
        self._busy.add(stream)

    def enqueue(self, stream: Stream, name: str, site: Site) -> Work:
        after = self.reach(stream)
        number = after.get(stream, 0) + 1
        stream.clock = after | {stream: number}
        self._busy.add(stream)
        return Work(name, site, stream, number, after)

    def is_first_query(self, clock: Clock) -> bool:
        """Whether it has work that the host has neither waited for nor asked about."""
        join(self._queried, self.host)
        is_first = any(count > self._queried.get(stream, 0) for stream, count in clock.items())
        join(self._queried, clock)
        return is_first

    def host_waits_for(self, clock: Clock) -> None:
        join(self.host, clock)

    def host_waits_for_all(self) -> None:
        for stream in self._busy:
            join(self.host, stream.clock)
        self._busy.clear()
