"""A process of the program, as lanediff reaches it. While a thread waits in a call, it runs functions on request."""

from __future__ import annotations

import mmap
import os
import socket
import struct
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lanediff.reference.errors import HostFailure
from lanediff.reference.types import Array

MAX_ARGUMENTS = 16
MAX_FRAMES = 40
# The numbers of messages that are no call from the table.
RESULT = 10_001
FAULT = 10_002
LACKING = 10_003
HELPERS = ("pread", "pwrite", "mmap", "munmap", "mprotect", "print", "dlsym", "strlen")
MAX_TRANSFER = 1 << 30
SHARED_FILE_BYTES = 1 << 47  # an address is its own offset, and the start of the file carries transfers
MAP_FIXED_NOREPLACE = 0x100000
WORD_MASK = 2**64 - 1
_MESSAGE = struct.Struct(f"<{2 + MAX_ARGUMENTS + MAX_FRAMES}Q")


class Message(NamedTuple):
    number: int
    thread: int
    args: tuple[int, ...]
    frames: tuple[int, ...]  # return addresses, the innermost first


class Gone(Exception):
    """The process has ended."""


class Unreachable(Exception):
    """The process has no such memory, or may not write it."""

    def __init__(self, address: int, size: int) -> None:
        self.address = address
        self.size = size


class Peer:
    """Raises TimeoutError once the deadline has passed."""

    def __init__(self, channel: socket.socket, deadline: Callable[[], float]) -> None:
        self.channel = channel
        self._deadline = deadline
        self.on_call: Callable[[Message], None] = lambda message: self.answer(0)  # for one made inside a callback
        self.pid, self._their_file, *helpers = self.receive().args
        self._helpers = dict(zip(HELPERS, helpers, strict=False))
        try:
            self._file = os.open(f"/proc/{self.pid}/fd/{self._their_file}", os.O_RDWR)
        except FileNotFoundError:
            raise Gone from None
        os.ftruncate(self._file, SHARED_FILE_BYTES)

    def close(self) -> None:
        self.channel.close()
        os.close(self._file)

    def receive(self) -> Message:
        self.channel.settimeout(max(self._deadline() - time.monotonic(), 0.001))
        try:
            data = self.channel.recv(_MESSAGE.size)
        except ConnectionError:
            raise Gone from None
        if len(data) != _MESSAGE.size:
            raise Gone
        words = _MESSAGE.unpack(data)
        return Message(words[0], words[1], words[2 : 2 + MAX_ARGUMENTS], words[2 + MAX_ARGUMENTS :])

    def _order(self, *words: int) -> None:
        try:
            self.channel.send(struct.pack(f"<{len(words)}Q", *(word & WORD_MASK for word in words)))
        except ConnectionError:
            raise Gone from None

    def answer(self, value: int) -> None:
        self._order(0, value)

    def call(self, function: int, *args: int) -> int:
        self._order(function, *args)
        while (message := self.receive()).number != RESULT:
            self.on_call(message)
        return message.args[0]

    def read(self, address: int, size: int) -> bytes:
        pieces = []
        for start in range(0, size, MAX_TRANSFER):
            length = min(size - start, MAX_TRANSFER)
            if self.call(self._helpers["pwrite"], self._their_file, address + start, length, 0) != length:
                raise Unreachable(address, size)
            pieces.append(os.pread(self._file, length, 0))
        return b"".join(pieces)

    def write(self, address: int, data: bytes) -> None:
        for start in range(0, len(data), MAX_TRANSFER):
            length = os.pwrite(self._file, memoryview(data)[start : start + MAX_TRANSFER], 0)
            if self.call(self._helpers["pread"], self._their_file, address + start, length, 0) != length:
                raise Unreachable(address, len(data))

    def read_string(self, address: int) -> str:
        return os.fsdecode(self.read(address, self.call(self._helpers["strlen"], address)))

    def has_mapped(self, address: int) -> bool:
        try:
            return bool(self.read(address, 1))
        except Unreachable:
            return False

    def share(self, address: int, size: int) -> Array:
        """Memory that the process has at this address, and that is also this array."""
        access = mmap.PROT_READ | mmap.PROT_WRITE
        flags = mmap.MAP_SHARED | MAP_FIXED_NOREPLACE
        if self.call(self._helpers["mmap"], address, size, access, flags, self._their_file, address) != address:
            message = f"the program cannot map {size:,} bytes of pinned or managed memory"
            raise HostFailure(message, "check `ulimit -v`, and build it without ThreadSanitizer.")
        return np.frombuffer(mmap.mmap(self._file, size, offset=address), np.uint8)

    def unshare(self, address: int, size: int) -> None:
        self.call(self._helpers["munmap"], address, size)
        with mmap.mmap(self._file, size, offset=address) as pages:
            pages.madvise(mmap.MADV_REMOVE)

    def protect(self, address: int, size: int, access: int) -> None:
        self.call(self._helpers["mprotect"], address, size, access)

    def print(self, address: int, size: int) -> None:
        """Through the process's own `stdout`, so that it takes its turn with what the host prints."""
        self.call(self._helpers["print"], address, size)

    def look_up(self, name: int) -> int:
        """The address of the function whose name is at this address, or 0."""
        return self.call(self._helpers["dlsym"], 0, name)
