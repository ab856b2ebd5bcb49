"""The type and the rule of each buffer of a saved launch. A program's memory has no types, so they are inferred."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lanediff.reference.errors import LanediffError
from lanediff.reference.ptx.interpreter import Interpreter
from lanediff.reference.ptx.machine import taint
from lanediff.reference.ptx.machine.memory import Region
from lanediff.reference.ptx.machine.tile import Shape
from lanediff.reference.types import BF16, F16, F32, F64, U8, U16, U32, U64, Array, Type

from .modules import Kernel

UNSIGNED = {1: U8, 2: U16, 4: U32, 8: U64}
OTHER_SCHEDULES = (1, 2, 3)  # as seeds
PATIENCE = 10  # times the launch's own time


class Launched(NamedTuple):
    kernel: Kernel
    shape: Shape
    args: Sequence[bytes]
    before: Mapping[Region, Array]  # of the regions that it touched
    stored_sizes: Mapping[Region, set[int]]  # of those that it wrote
    seconds: float  # that it took


class BufferRule(NamedTuple):
    type: Type
    compare: str = ""  # as a case file says it; by bits if empty


def rules_for(launched: Launched) -> dict[Region, BufferRule]:
    rules = {region: BufferRule(UNSIGNED[math.gcd(region.size, 4)]) for region in launched.before}
    written = [region for region in launched.before if region in launched.stored_sizes]
    for region in written:
        size = math.gcd(region.size, *launched.stored_sizes[region], 8)
        rules[region] = BufferRule(UNSIGNED[size])
        if region.flags:
            rules[region] = BufferRule(_float_type(launched, region, size) or UNSIGNED[size], "auto")
    ordered = [region for region in written if region.flags & taint.ORDERED]
    for seed in OTHER_SCHEDULES:
        other = _run_again(launched, seed) if ordered else {}
        for region in list(ordered):
            if _has_moved(region.data, other.get(region), rules[region].type) or launched.kernel.reads_the_clock:
                rules[region] = rules[region]._replace(compare="none")
                ordered.remove(region)
    return rules


def _float_type(launched: Launched, region: Region, size: int) -> Type | None:
    """The widest that the kernel computes with. One store may hold several."""
    used = (kind for kind in (F64, F32, BF16, F16) if f".{kind}" in launched.kernel.ptx)
    return next((kind for kind in used if kind.size <= size and _looks_like(kind, region)), None)


def _looks_like(kind: Type, region: Region) -> bool:
    """Integers look like NaNs or subnormals, and comparing them as such would let wrong ones pass."""
    usual_nan = kind.mask >> 1
    one_exponent = 1 << kind.float_format.mantissa_bits
    infinity = usual_nan - (one_exponent - 1)
    magnitudes = region.words(kind.size) & kind.raw.type(usual_nan)
    has_odd_nan = ((magnitudes > infinity) & (magnitudes != usual_nan)).any()
    subnormals = np.count_nonzero((magnitudes > 0) & (magnitudes < one_exponent))
    return not has_odd_nan and bool(subnormals <= np.count_nonzero(magnitudes >= one_exponent))


def _has_moved(data: Array, other: Array | None, kind: Type) -> bool:
    """Whether another schedule changes more than the rounding of a sum."""
    if other is None or not kind.is_float:
        return other is None or bool((data != other).any())
    differing = np.flatnonzero(data.view(kind.raw) != other.view(kind.raw))
    first, second = (side.view(kind.dtype)[differing].astype(np.float64) for side in (data, other))
    rounding = abs(first).max(initial=0) * 2 ** (-kind.float_format.mantissa_bits / 2)
    return not (abs(first - second) <= rounding).all()


def _run_again(launched: Launched, seed: int) -> dict[Region, Array]:
    """What each region then holds. Nothing, if the launch then takes another course."""
    kernel = launched.kernel
    interpreter = Interpreter(seed, time.monotonic() + PATIENCE * (1 + launched.seconds))
    memory = interpreter.memory
    copies = {}
    for region in {*launched.before, *kernel.unit.variables.values()}:
        data = launched.before.get(region, region.data).copy()
        copies[region] = Region(region.name, region.size, region.address, space=region.space, data=data)
    for copy in sorted(copies.values(), key=lambda region: region.address, reverse=True):
        memory.spaces[copy.space].allocations.insert(0, copy)
    memory.variables = {symbol: copies[region] for symbol, region in kernel.unit.variables.items()}
    try:
        interpreter.launch(kernel.executable, launched.shape, launched.args)
    except LanediffError:
        return {}
    return {} if interpreter.halted else {region: copy.data for region, copy in copies.items()}
