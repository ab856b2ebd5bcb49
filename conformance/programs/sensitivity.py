"""How closely a GPU must match each buffer that a launch wrote.

Most must match by bits. One that depends on the order of lanes may vary. For one that approximate or fusable arithmetic
reaches, the launch is run again with each such result moved a little, and the tolerance is set by how far it moves.
"""

from __future__ import annotations

import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lanediff.reference.errors import LanediffError
from lanediff.reference.ptx.interpreter import Interpreter, load
from lanediff.reference.ptx.machine import taint
from lanediff.reference.ptx.machine.memory import Region
from lanediff.reference.ptx.machine.tile import Shape
from lanediff.reference.ptx.syntax.parser import parse_ptx
from lanediff.reference.types import Array

from .modules import Kernel

NUDGED_RUNS = 2
NUDGE_ULPS = 3
PATIENCE = 10  # times the launch's own time, since a nudged loop may never converge
MARGIN = 16  # times the furthest that any element moved
LOOSEST = 0.01  # of the largest answer; a buffer that needs more is not compared
RTOL = {4: 1e-5, 8: 1e-13}  # by the size of a float
_UNCERTAIN = re.compile(
    r"^\s*(?P<guard>@\S+\s+)?(?P<form>\w+\.(?:approx|full)[.\w]*|mul(?:\.ftz)?(?:\.sat)?)\.(?P<type>f32|f64)\s+"
    r"(?P<result>[%\w]+)\s*,[^;]*;",
    re.M,
)
_PRECISION = {"f32": 23, "f64": 52}
# These give about 20 bits whatever their type, and `sin`, `cos` and `lg2` promise only an absolute error.
_COARSE = ("rcp.approx.ftz", "rsqrt.approx.ftz")
_ABSOLUTE_ERRORS = {"sin": 2.0**-20, "cos": 2.0**-20, "lg2": 2.0**-22, "tanh": 2.0**-11}


class Launched(NamedTuple):
    kernel: Kernel
    shape: Shape
    args: Sequence[bytes]
    before: Mapping[Region, Array]  # of the regions that it touched
    stored_sizes: Mapping[Region, set[int]]
    seconds: float  # that it took


@dataclass(frozen=True)
class Rule:
    type: str
    rtol: float = 0.0
    atol: float = 0.0
    may_vary: bool = False

    @staticmethod
    def exact(size: int) -> Rule:
        return Rule(f"u{8 * size}")

    @property
    def dtype(self) -> str:
        return f"{self.type[0]}{int(self.type[1:]) // 8}"


def rules_for(launched: Launched, written: Sequence[Region]) -> dict[Region, Rule]:
    rules = {}
    inexact = []
    for region in written:
        size = math.gcd(region.size, *launched.stored_sizes[region], 8)
        rules[region] = Rule(f"u{8 * size}", may_vary=bool(region.flags))
        if region.flags and not region.flags & taint.ORDERED and size in RTOL:
            inexact.append(region)
    if inexact:
        runs = [_nudged_run(launched, seed) for seed in range(NUDGED_RUNS)]
        for region in inexact:
            size = np.dtype(rules[region].dtype).itemsize
            rules[region] = _tolerance(region.data, [run.get(region) for run in runs], size) or rules[region]
    return rules


def _tolerance(data: Array, others: Sequence[Array | None], size: int) -> Rule | None:
    """None unless the elements are floats that move only a little."""
    values = data.view(f"f{size}")
    is_finite = np.isfinite(values)
    magnitudes = abs(values[is_finite].astype(np.float64))
    is_tiny = (magnitudes > 0) & (magnitudes < np.finfo(values.dtype).tiny)
    if not magnitudes.any() or is_tiny.sum() * 100 > len(magnitudes):  # those are integers
        return None
    furthest = 0.0
    for other in others:
        if other is None or (np.isfinite(other.view(values.dtype)) != is_finite).any():
            return None
        moved = abs(other.view(values.dtype)[is_finite].astype(np.float64) - values[is_finite])
        furthest = max(furthest, moved.max())
    if not furthest or MARGIN * furthest > LOOSEST * magnitudes.max():
        return None
    return Rule(f"f{8 * size}", RTOL[size], float(f"{MARGIN * furthest:.2g}"))


def _nudged(ptx: str, seed: int) -> str:
    random = np.random.default_rng(seed)

    def nudge(found: re.Match[str]) -> str:
        kind = found["type"]
        is_coarse = kind == "f64" and found["form"] in _COARSE
        sign = random.choice([-1, 1])
        factor = 1 + sign * NUDGE_ULPS * 2.0 ** -(20 if is_coarse else _PRECISION[kind])
        shift = sign * _ABSOLUTE_ERRORS.get(found["form"].partition(".")[0], 0.0)
        numbers = ", ".join(_literal(number, kind) for number in (factor, shift))
        return f"{found[0]} {found['guard'] or ''}fma.rn.{kind} {found['result']}, {found['result']}, {numbers};"

    return _UNCERTAIN.sub(nudge, ptx)


def _literal(number: float, kind: str) -> str:
    if kind == "f32":
        return f"0f{np.float32(number).view(np.uint32):08X}"
    return f"0d{np.float64(number).view(np.uint64):016X}"


def _nudged_run(launched: Launched, seed: int) -> dict[Region, Array]:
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
        executable = load(parse_ptx(_nudged(kernel.ptx, seed)), kernel.symbol)
        interpreter.launch(executable, launched.shape, launched.args)
    except LanediffError:
        return {}
    return {} if interpreter.halted else {region: copy.data for region, copy in copies.items()}
