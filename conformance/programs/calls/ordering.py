"""Streams, events and waits."""

from __future__ import annotations

import re
import time

from lanediff.programs.mistakes import Code, Declined, Mistake
from lanediff.programs.runtime import Runtime
from lanediff.programs.streams import Clock, Event, Stream

from .table import Int, call

NON_BLOCKING = 1
WITHOUT_TIMING = 2
PRIORITIES = (0, -5)  # the least and the greatest
_NAME = re.compile(r"StreamCreate\w*\s*\(\s*&\s*\(?\s*([\w.>-]+)\s*[,)]")


@call("cudaStreamCreateWithPriority", without="cudaStreamCreate")
def create_stream(runtime: Runtime, result: int, flags: Int = 0, priority: Int = 0) -> None:
    named = _NAME.search(runtime.site.text)
    name = f"stream `{named[1]}`" if named else "stream"
    runtime.streams_named[name] += 1
    if not named or runtime.streams_named[name] > 1:
        name += f" {runtime.streams_named[name]}"
    stream = Stream(name, not flags & NON_BLOCKING, min(max(priority, PRIORITIES[1]), PRIORITIES[0]))
    runtime.put(result, "Q", runtime.new_handle(stream))


@call("cudaStreamCreateWithFlags")
def create_stream_with_flags(runtime: Runtime, result: int, flags: Int) -> None:
    create_stream(runtime, result, flags)


@call("cudaStreamDestroy")
def destroy_stream(runtime: Runtime, stream: int) -> None:
    runtime.handled(stream, Stream)
    del runtime.handles[stream]


@call("cudaStreamSynchronize", has_stream=True)
def wait_for_stream(runtime: Runtime, stream: int) -> None:
    runtime.wait_for(runtime.timeline.reach(runtime.stream(stream)))


def _query(runtime: Runtime, clock: Clock) -> Code:
    """Work is not ready the first time that it is asked about, so a program that ignores the answer has not waited."""
    if runtime.timeline.is_first_query(clock):
        return Code.NOT_READY
    runtime.wait_for(clock)
    return Code.SUCCESS


@call("cudaStreamQuery", has_stream=True)
def query_stream(runtime: Runtime, stream: int) -> Code:
    return _query(runtime, runtime.timeline.reach(runtime.stream(stream)))


@call("cudaEventQuery")
def query_event(runtime: Runtime, event: int) -> Code:
    return _query(runtime, runtime.handled(event, Event).clock or {})


@call("cudaDeviceSynchronize")
def wait_for_device(runtime: Runtime) -> None:
    runtime.wait_for()


@call("cudaStreamGetFlags", has_stream=True)
def stream_flags(runtime: Runtime, stream: int, result: int) -> None:
    runtime.put(result, "I", 0 if runtime.stream(stream).is_blocking else NON_BLOCKING)


@call("cudaStreamGetPriority", has_stream=True)
def stream_priority(runtime: Runtime, stream: int, result: int) -> None:
    runtime.put(result, "i", runtime.stream(stream).priority)


@call("cudaStreamGetId", has_stream=True)
def stream_id(runtime: Runtime, stream: int, result: int) -> None:
    runtime.put(result, "Q", id(runtime.stream(stream)))


@call("cudaStreamGetDevice cudaStreamIsCapturing", has_stream=True)
def stream_zero(runtime: Runtime, stream: int, result: int) -> None:
    """There is one device, and nothing can begin a capture."""
    runtime.stream(stream)
    runtime.put(result, "i", 0)


@call("cudaStreamSetAttribute", has_stream=True)
def tune_stream(runtime: Runtime, stream: int) -> None:
    """Cache policies and priorities change no result."""
    runtime.stream(stream)


@call("cudaDeviceGetStreamPriorityRange")
def priority_range(runtime: Runtime, least_result: int, greatest_result: int) -> None:
    for result, priority in zip((least_result, greatest_result), PRIORITIES, strict=True):
        if result:
            runtime.put(result, "i", priority)


def _call_back(runtime: Runtime, stream: int, function: int, *args: int) -> None:
    """It may tell another thread that the stream has got this far, so the host counts as having waited."""
    runtime.record.unchecked("callback", "the host is taken to wait for this function", runtime.site)
    wait_for_stream(runtime, stream)
    runtime.peer.call(function, *args)


@call("cudaLaunchHostFunc", has_stream=True)
def call_back(runtime: Runtime, stream: int, function: int, data: int) -> None:
    _call_back(runtime, stream, function, data)


@call("cudaStreamAddCallback", has_stream=True)
def call_back_with_status(runtime: Runtime, stream: int, function: int, data: int) -> None:
    _call_back(runtime, stream, function, stream, Code.SUCCESS, data)


@call("cudaEventCreateWithFlags", without="cudaEventCreate")
def create_event(runtime: Runtime, result: int, flags: Int = 0) -> None:
    runtime.put(result, "Q", runtime.new_handle(Event(flags)))


@call("cudaEventDestroy")
def destroy_event(runtime: Runtime, event: int) -> None:
    runtime.handled(event, Event)
    del runtime.handles[event]


@call("cudaEventRecord cudaEventRecordWithFlags", has_stream=True)
def record_event(runtime: Runtime, handle: int, stream_handle: int) -> None:
    event = runtime.handled(handle, Event)
    stream = runtime.stream(stream_handle)
    runtime.timeline.wait(stream, {})
    event.clock = dict(stream.clock)
    event.seconds = time.monotonic()


@call("cudaStreamWaitEvent", has_stream=True)
def wait_in_stream(runtime: Runtime, stream: int, event: int) -> None:
    runtime.timeline.wait(runtime.stream(stream), runtime.handled(event, Event).clock or {})


@call("cudaEventSynchronize")
def wait_for_event(runtime: Runtime, event: int) -> None:
    runtime.wait_for(runtime.handled(event, Event).clock or {})


@call("cudaEventElapsedTime")
def elapsed_time(runtime: Runtime, result: int, first: int, second: int) -> None:
    """It is the interpreter's time. Asking for it is no wait."""
    start = runtime.handled(first, Event)
    stop = runtime.handled(second, Event)
    if (start.flags | stop.flags) & WITHOUT_TIMING:
        raise Declined(Code.INVALID_HANDLE)
    if start.clock is None or stop.clock is None:
        raise Mistake("bad event", "is given an event that was never recorded", "record both.", Code.INVALID_HANDLE)
    runtime.put(result, "f", 1000 * (stop.seconds - start.seconds))
