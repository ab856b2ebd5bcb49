"""The process at the other end of a pipe. If it breaks the protocol it is ended, to be replaced by a new one."""

from __future__ import annotations

import shlex
import signal
import subprocess
import threading
import time
from contextlib import suppress
from typing import TypeVar

import msgspec

from lanediff.backends.plugin_claims import gist_of
from lanediff.backends.protocol import BrokenProtocol
from lanediff.reference.errors import Crash, Unavailable, Unsupported

from . import messages

SomeReply = TypeVar("SomeReply", bound=messages.Message)

SPARE_BYTES = 16 << 20  # that a reply may have beyond twice its data
EXIT_SECONDS = 2
HELLO_SECONDS = 60
QUOTED_BYTES = 80
PROTOCOL_FIX = "correct the peer: its standard output is for replies alone, in the form of `lanediff export --schema`."
FAILURE_FIX = "correct the peer, or leave what the kernel uses out of its `support`. Its standard error is shown above."
SILENCE_FIX = "end each reply with a newline, and flush it. If the command builds the peer, build it beforehand."
LEFTOVER_FIX = "If this case passes alone, look at what the peer does after an earlier reply."


class Peer:
    def __init__(self, command: str) -> None:
        try:
            self.process = subprocess.Popen(shlex.split(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except (OSError, ValueError, IndexError) as problem:
            fix = "write a program and its arguments after `pipe:`, as in `--backend 'pipe:node peer.js'`."
            raise Unavailable(f"`{command}` cannot be run: {problem}", fix) from None
        self.is_stopped = False  # one that has died by itself is not, until a request has shown it
        self._has_run_a_case = False

    def greet(self, hello: messages.Hello) -> messages.Ready:
        """A peer that holds its reply in a buffer would keep the run waiting, with no case to time out."""
        timer = threading.Timer(HELLO_SECONDS, self.process.kill)
        timer.daemon = True
        deadline = time.monotonic() + HELLO_SECONDS
        timer.start()
        try:
            return self.ask(hello, messages.Ready)
        except (Crash, Unsupported) as problem:
            if time.monotonic() >= deadline:
                raise Unavailable(f"the peer did not answer `hello` within {HELLO_SECONDS} s", SILENCE_FIX) from None
            raise problem.recast(Unavailable) from None
        finally:
            timer.cancel()

    def stop(self) -> None:
        self.is_stopped = True
        self.process.kill()
        with suppress(OSError), self.process:
            pass  # leaving it closes the pipes, and waits

    def ask(self, request: messages.Request, wanted: type[SomeReply], reply_bytes: int = 0) -> SomeReply:
        """`reply_bytes` is how much data the reply must carry, beyond what the request does."""
        action = f"`{type(request).__name__.lower()}`"
        reply = self._reply(msgspec.json.encode(request), action, reply_bytes)
        if reply.id != request.id:
            raise self.nonsense(f"its reply to {action} has the `id` of another request", may_be_left_over=True)
        match reply:
            case messages.Unsupported():
                raise Unsupported(reply.reason, "implement it in the peer.")
            case messages.Failed():
                detail = f"failed: {gist_of(reply.reason)}"
                raise Crash(f"the peer failed at {action}: {reply.reason}", FAILURE_FIX, detail=detail)
        if not isinstance(reply, wanted):
            raise self.nonsense(f"it answered {action} with `{type(reply).__name__.lower()}`")
        self._has_run_a_case |= isinstance(reply, messages.Ran)
        return reply

    def nonsense(self, what: str, may_be_left_over: bool = False) -> BrokenProtocol:
        """Ends the peer, since its next line could belong to any request."""
        self.stop()
        fix = self._with_leftovers(PROTOCOL_FIX) if may_be_left_over else PROTOCOL_FIX
        detail = f"protocol: {gist_of(what.replace('`', ''))}"
        return BrokenProtocol(f"the peer broke the protocol: {what}", fix, detail=detail)

    def _with_leftovers(self, fix: str) -> str:
        """What a peer does after a reply shows only at the next request."""
        return f"{fix} {LEFTOVER_FIX}" if self._has_run_a_case else fix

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
            raise Crash(f"the peer {ending} at {action}", self._with_leftovers(FAILURE_FIX), detail=ending)
        try:
            reply: messages.Reply = msgspec.json.decode(line, type=messages.Reply)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as problem:
            start = line[:QUOTED_BYTES].decode(errors="replace").rstrip()
            what = f"{problem}, in the reply to {action} that starts {start!r}"
            raise self.nonsense(what, may_be_left_over=True) from None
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
