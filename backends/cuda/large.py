"""Large buffers on a GPU. The device fills them and finds what changed, so that only those pages are copied."""

from __future__ import annotations

from functools import cache

import numpy as np

from lanediff.backends.engine import GUARD_BYTES, Slot
from lanediff.reference.errors import Unsupported
from lanediff.reference.launch.plan import MAX_BUFFER_BYTES
from lanediff.reference.launch.sparse import PAGE_BYTES, Part, page_ranges, pages_under
from lanediff.reference.types import Array

from .driver import Driver
from .modules import LoadedModule

WORD_BYTES = 8
GROUPS = 4096
GROUP_SIZE = 256

_FOR_EACH_WORD = """
.visible .entry {name}(.param .u64 base, .param .u64 words, .param .u64 pattern, .param .u64 flags) {{
    .reg .pred %p;
    .reg .u32 %group, %size, %lane, %groups, %one;
    .reg .u64 %base, %words, %pattern, %flags, %index, %stride, %at, %word;
    ld.param.u64 %base, [base];
    ld.param.u64 %words, [words];
    ld.param.u64 %pattern, [pattern];
    ld.param.u64 %flags, [flags];
    mov.u32 %group, %ctaid.x;
    mov.u32 %size, %ntid.x;
    mov.u32 %lane, %tid.x;
    mov.u32 %groups, %nctaid.x;
    mov.u32 %one, 1;
    cvt.u64.u32 %index, %lane;
    mad.wide.u32 %index, %group, %size, %index;
    mul.wide.u32 %stride, %groups, %size;
next:
    setp.ge.u64 %p, %index, %words;
    @%p ret;
    mad.lo.u64 %at, %index, 8, %base;
    {body}
    add.u64 %index, %index, %stride;
    bra next;
}}
"""
_FILL = "st.global.u64 [%at], %pattern;"
_MARK = f"""ld.global.u64 %word, [%at];
    setp.ne.u64 %p, %word, %pattern;
    div.u64 %at, %index, {PAGE_BYTES // WORD_BYTES};
    add.u64 %at, %at, %flags;
    @%p st.relaxed.gpu.global.u8 [%at], %one;"""
# `fill` stores the pattern in every word, and `mark` sets a byte for each page that holds anything else.
SWEEPS = (
    ".version 8.0\n.target sm_75\n.address_size 64\n"
    + _FOR_EACH_WORD.format(name="fill", body=_FILL)
    + _FOR_EACH_WORD.format(name="mark", body=_MARK)
)


@cache
def _sweeps(driver: Driver) -> LoadedModule:
    module = LoadedModule(driver, SWEEPS)
    module.entry("fill", shared_bytes=0)
    module.entry("mark", shared_bytes=0)
    return module


class LargeAllocation:
    """It uses the default stream, which the plan's own stream waits for."""

    def __init__(self, driver: Driver, slot: Slot, image: Array) -> None:
        assert slot.buffer.sparse
        self.driver = driver
        self.sparse = slot.buffer.sparse
        self.size = slot.buffer.data.nbytes
        self.address = int(driver.call("cuMemAlloc", self.size + 2 * GUARD_BYTES)) + GUARD_BYTES
        # By their addresses. In the image they lie side by side.
        self.guards = {
            self.address - GUARD_BYTES: image[slot.offset - GUARD_BYTES : slot.offset],
            self.address + self.size: image[slot.end : slot.end + GUARD_BYTES],
        }

    def fill(self) -> None:
        self._sweep("fill", words=-(-self.size // WORD_BYTES))
        for part in self.sparse.parts:
            self.driver.copy_in(self.address + part.start * part.data.itemsize, np.ascontiguousarray(part.data))
        for address, guard in self.guards.items():
            self.driver.copy_in(address, guard)

    def collect(self) -> list[Part]:
        """The bytes that may have changed. It also brings the guards in the image up to date, and frees itself."""
        ranges = page_ranges(self._suspect_pages(), self.size)
        if sum(found.stop - found.start for found in ranges) > MAX_BUFFER_BYTES:
            message = f"the kernel changed over {MAX_BUFFER_BYTES:,} bytes of a large buffer"
            raise Unsupported(message, "launch it on a few rows, near the offsets that matter.")
        parts = [Part(found.start, np.empty(found.stop - found.start, np.uint8)) for found in ranges]
        for part in parts:
            self.driver.copy_out(part.data, self.address + part.start)
        for address, guard in self.guards.items():
            self.driver.copy_out(guard, address)
        self.driver.call("cuMemFree", self.address - GUARD_BYTES)
        return parts

    def _suspect_pages(self) -> list[int]:
        flags = np.zeros(len(pages_under(0, self.size)), np.uint8)
        address = int(self.driver.call("cuMemAlloc", flags.nbytes))
        self.driver.copy_in(address, flags)
        self._sweep("mark", words=self.size // WORD_BYTES, flags=address)
        self.driver.copy_out(flags, address)
        self.driver.call("cuMemFree", address)
        pages: list[int] = np.flatnonzero(flags).tolist()
        pages.append(len(flags) - 1)  # which may end in less than a word
        for part in self.sparse.parts:  # which the kernel may have overwritten with the pattern
            pages += pages_under(part.start * part.data.itemsize, part.data.nbytes)
        return pages

    def _sweep(self, name: str, words: int, flags: int = 0) -> None:
        element = self.sparse.fill.tobytes()
        pattern = int.from_bytes(element * (WORD_BYTES // len(element)), "little")
        args = np.array([self.address, words, pattern, flags], np.uint64)
        pointers = np.array([args.ctypes.data + WORD_BYTES * place for place in range(len(args))], np.uint64)
        function = _sweeps(self.driver).function(name)
        self.driver.call("cuLaunchKernel", function, GROUPS, 1, 1, GROUP_SIZE, 1, 1, 0, 0, pointers.ctypes.data, 0)
