"""A backend in any language: a command that reads requests and writes replies, a line of JSON each."""

from __future__ import annotations

import itertools
import os
from collections.abc import Mapping, Sequence
from importlib.resources import files

import numpy as np

from lanediff.backends import steps
from lanediff.backends.steps import Memory
from lanediff.reference.errors import CompilerCrash, Crash, Unavailable
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.types import Array

from . import messages
from .kernels import encoded_kernel
from .messages import PROTOCOL
from .peer import Peer


class Pipe:
    def __init__(self, command: str) -> None:
        self.command = command
        self.ids = itertools.count(1)
        self.kernels: Sequence[Kernel] = []
        self.ready = self._start()
        self.support = self.ready.support.decoded()

    def _start(self) -> messages.Ready:
        self.peer = Peer(self.command)
        self.peer_has_kernels = False
        ready = self.peer.greet(messages.Hello(next(self.ids), PROTOCOL))
        if ready.protocol != PROTOCOL:
            self.peer.stop()
            message = f"the peer speaks protocol {ready.protocol}, and this lanediff speaks {PROTOCOL}"
            raise Unavailable(message, "use a release of lanediff that matches the peer.")
        return ready

    def _running_peer(self) -> Peer:
        if self.peer.is_stopped:
            self._start()
        return self.peer

    def describe(self) -> Mapping[str, str]:
        return self.ready.toolchain

    def code(self, kernel: Kernel) -> str:
        return self._running_peer().ask(messages.Show(next(self.ids), encoded_kernel(kernel)), messages.Code).text

    def compile(self, kernels: Sequence[Kernel]) -> range:
        self.kernels = kernels
        if kernels:
            self._send_kernels()
        return range(len(kernels))

    def _send_kernels(self) -> None:
        peer = self._running_peer()
        try:
            peer.ask(messages.Compile(next(self.ids), list(map(encoded_kernel, self.kernels))), messages.Compiled)
        except Crash as problem:
            raise problem.recast(CompilerCrash) from None
        self.peer_has_kernels = True

    def run(self, memories: Sequence[Memory], all_steps: Sequence[steps.Step]) -> Mapping[str, int]:
        peer = self._running_peer()
        if not self.peer_has_kernels:
            self._send_kernels()
        reads = [step.into for step in all_steps if isinstance(step, steps.Read)]
        encoded_steps = list(map(messages.encoded_step, all_steps))
        request = messages.Run(next(self.ids), messages.encoded_buffers(memories), encoded_steps)
        ran = peer.ask(request, messages.Ran, reply_bytes=sum(map(len, reads)))
        self._fill("images", [memory.image for memory in memories], ran.images)
        self._fill("reads", reads, ran.reads)
        return ran.counts

    def _fill(self, field: str, targets: Sequence[Array], replies: Sequence[bytes]) -> None:
        if len(replies) != len(targets):
            raise self.peer.nonsense(f"`{field}` has {len(replies)} entries, not {len(targets)}")
        for position, (target, data) in enumerate(zip(targets, replies, strict=True)):
            if len(data) != len(target):
                raise self.peer.nonsense(f"`{field}[{position}]` has {len(data):,} bytes, not {len(target):,}")
            target[:] = np.frombuffer(data, np.uint8)

    def reproducer(self, kernel: Kernel) -> Mapping[str, str]:
        device = (files(__package__) / "device.py.txt").read_text()
        return {"device.py": device, "command.txt": self.command, "folder.txt": os.getcwd()}
