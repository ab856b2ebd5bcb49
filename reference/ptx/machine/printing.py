"""Runs `printf`. What it prints is kept in the device's memory, lane after lane."""

from __future__ import annotations

import re
import struct

import numpy as np

from lanediff.reference.ptx.isa.meanings import MemoryOperation, Print
from lanediff.reference.ptx.syntax.nodes import Address
from lanediff.reference.races import Kind

from .addressing import Addressing
from .operands import bind
from .program import Program
from .state import Frame, Machine, Step
from .statement import Statement
from .transfers import load

MAX_PRINTED_BYTES = 1 << 24  # a GPU's buffer has an end too
READ = MemoryOperation(kind=Kind.READ, type="b8")
_FIELD = re.compile(
    rb"%(?P<look>[-+ #0]*(?:\d{1,4}|\*)?(?:\.(?:\d{0,4}|\*))?)(?P<length>hh?|ll?|[zjt])?(?P<kind>[a-zA-Z%])"
)
_INTEGER_BITS = {b"hh": 8, b"h": 16, None: 32}


class _Call:
    """One lane's."""

    def __init__(self, machine: Machine, memory: Addressing, lane: int, values: int) -> None:
        self._machine = machine
        self._memory = memory
        self._lane = lane
        self._next = values
        self.count = 0

    def _value(self, code: str) -> int | float:
        size = struct.calcsize(code)
        self._next += -self._next % size
        lanes = np.array([self._lane])
        accesses = self._memory.at(self._machine, lanes, np.array([self._next]), size)
        bits, stain = load(self._machine, accesses, (1, 1), size)
        self._machine.require_defined(lanes, stain, "`printf`", self._memory.code)
        self._next += size
        self.count += 1
        value: int | float = struct.unpack(code, bits.tobytes())[0]
        return value

    def string(self, address: int) -> bytes:
        region, start = self._machine.grid.locate("", address) or (None, 0)
        if not region or not 0 <= address - start < region.size:
            return b"(null)"
        [access] = self._memory.at(self._machine, np.array([self._lane]), np.array([address]), 1)
        first = int(access.index(1)[0])
        length = min(region.size - (address - start), 1 << 16)
        return region.data[first : first + length].tobytes().partition(b"\0")[0]

    def field(self, found: re.Match[bytes]) -> bytes:
        look: bytes = re.sub(rb"\*", lambda _: b"%d" % min(self._value("<i"), 9999), found["look"])
        kind: bytes = found["kind"]
        pattern: bytes = b"%" + look + kind
        if kind in b"eEfFgG":
            return pattern % self._value("<d")
        if kind in b"diuoxXc":
            bits = _INTEGER_BITS.get(found["length"], 64)
            number = int(self._value("<q" if bits == 64 else "<i")) % 2 ** (8 if kind == b"c" else bits)
            if kind in b"di" and number >> bits - 1:
                number -= 2**bits
            return bytes(pattern % number)
        if kind == b"s":
            return pattern % self.string(int(self._value("<Q")))
        if kind == b"p":
            return b"%#x" % int(self._value("<Q"))
        if kind in b"aA":
            return re.sub(rb"\.?0*p", b"p", float(self._value("<d")).hex().encode())
        return b"%" if kind == b"%" else found[0]


def print_step(statement: Statement, meaning: Print, program: Program) -> Step:
    [write], readers, _ = bind(statement, program.widths)
    memory = Addressing(statement.code, READ, Address("", 0), program)

    def step(frame: Frame) -> None:
        printed = frame.machine.grid.memory.printed
        formats, values = (frame.defined(read(frame), "an address", statement.code).tolist() for read in readers)
        counts = np.zeros(len(frame.lanes), np.uint32)
        for position, lane in enumerate(frame.lanes.tolist()):
            if len(printed) < MAX_PRINTED_BYTES:
                call = _Call(frame.machine, memory, lane, values[position])
                printed += _FIELD.sub(call.field, call.string(formats[position]))
                counts[position] = call.count
        write(frame, counts, None)

    return step
