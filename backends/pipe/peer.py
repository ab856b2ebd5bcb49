"""The process at the other end of a pipe. If it breaks the protocol it is ended, to be replaced by a new one."""

from __future__ import annotations

import shlex
import signal
import subprocess
from contextlib import suppress
from typing import TypeVar

import msgspec

from lanediff.reference.errors import Crash, Unavailable, Unsupported

from . import messages

SomeReply = TypeVar("SomeReply", bound=messages.Message)

SPARE_BYTES = 16 << 20  # that a reply may have beyond twice its data
EXIT_SECONDS = 2
QUOTED_BYTES = 80
PROTOCOL_FIX = "correct the peer: its standard output is for replies alone, in the form of `lanediff export --schema`."
FAILURE_FIX = "correct the peer, or leave what the kernel uses out of its `support`. Its standard error is shown above."


class Peer:
    def __init__(self, command: str) -> None:
        try:
            self.process = subprocess.Popen(shlex.split(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except (OSError, ValueError, IndexError) as problem:
            fix = "write a program and its arguments after `pipe:`, as in `--backend 'pipe:node peer.js'`."
            raise Unavailable(f"`{command}` cannot be run: {problem}", fix) from None

    @property
    def is_running(self) -> bool:
        return self.process.poll() is None

    def stop(self) -> None:
        self.process.kill()
        with suppress(OSError), self.process:
            pass  # leaving it closes the pipes, and waits

    def ask(self, request: messages.Request, wanted: type[SomeReply], reply_bytes: int = 0) -> SomeReply:
        """`reply_bytes` is how much data the reply must carry, beyond what the request does."""
        action = f"`{type(request).__name__.lower()}`"
        reply = self._reply(msgspec.json.encode(request), action, reply_bytes)
        if reply.id != request.id:
            raise self.nonsense(f"its reply to {action} has the `id` of another request")
        match reply:
            case messages.Unsupported():
                raise Unsupported(reply.reason, "implement it in the peer.")
            case messages.Failed():
                raise Crash(f"the peer failed at {action}: {reply.reason}", FAILURE_FIX, detail="failed")
        if not isinstance(reply, wanted):
            raise self.nonsense(f"it answered {action} with `{type(reply).__name__.lower()}`")
        return reply

    def nonsense(self, what: str) -> Crash:
        """Ends the peer, since its next line could belong to any request."""
        self.stop()
        return Crash(f"the peer broke the protocol: {what}", PROTOCOL_FIX, detail="protocol")

    def _reply(self, request: bytes, action: str, reply_bytes: int) -> messages.Reply:
        assert self.process.stdin and self.process.stdout
        with suppress(BrokenPipeError):  # the end of its output says more
            self.process.stdin.write(request + b"\n")
            self.process.stdin.flush()
        most = 2 * (len(request) + reply_bytes) + SPARE_BYTES
        line = self.process.stdout.readline(most)
        if len(line) == most:
            raise self.nonsense(f"its reply to {action} is over {most:,} bytes long")
        if not line.endswith(b"\n"):
            ending = self._ending()
            raise Crash(f"the peer {ending} at {action}", FAILURE_FIX, detail=ending)
        try:
            reply: messages.Reply = msgspec.json.decode(line, type=messages.Reply)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as problem:
            start = line[:QUOTED_BYTES].decode(errors="replace").rstrip()
            raise self.nonsense(f"{problem}, in the reply to {action} that starts {start!r}") from None
        return reply

    def _ending(self) -> str:
        try:
            status = self.process.wait(EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            return "closed its output"
        finally:
            self.stop()
        if status < 0:
            return f"was killed by a signal ({signal.strsignal(-status)})"
        return f"exited with status {status}"
