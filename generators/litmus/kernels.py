"""Writes the PTX that runs a litmus test many times at once, and counts its outcomes.

A round has as many instances of the test as lanes. Each lane plays every thread in turn, each in another instance, and
starts with a thread that a hash picks, so that the threads of an instance meet at many distances in time. Partners and
addresses are scattered, so that a warp's accesses queue up for many parts of the memory system and overtake each other.
A second kernel then counts each instance's outcome, and clears its memory.
"""

from __future__ import annotations

import numpy as np

from lanediff.reference.launch.code import OwnKernel, Param, Role
from lanediff.reference.launch.plan import Buffer, Launch, Plan, Pointer, Window
from lanediff.reference.source import Source
from lanediff.reference.types import U32

from . import OLDEST_TARGET
from .outcomes import Outcomes
from .threads import MAX_THREADS, Litmus, Operation

HISTOGRAM = "outcomes"
WORKGROUP = 256
LANES = 65_536  # in a round on a device
FEWEST_LANES = MAX_THREADS * WORKGROUP
FILE = "litmus.ptx"
PRIMES = (1031, 419, 2741, 6151, 911, 3571, 1543, 7919, 199, 4099, 5351, 2053)  # one scatters each location
# Partners lie a multiple of the first number of lanes apart, within an aligned block of the second.
SPACINGS = {"workgroups": (WORKGROUP, "%lanes"), "warps": (32, WORKGROUP), "lanes": (1, 32)}
PTX_VERSIONS = {OLDEST_TARGET: "6.3", "sm_90": "8.6"}

MODULE = """.version {version}
.target {target}
.address_size 64

{variables}

.visible .entry play()
{{
    {prologue}
    and.b32 %stride, %lane, {within_unit};
    mad.lo.u32 %stride, %stride, {two_units}, {unit};
    sub.u32 %block, {block}, 1;
    div.u32 %first, %lane, {together};
    mul.lo.u32 %first, %first, 0x9E3779B1;
    shr.u32 %first, %first, 20;
    mov.u32 %turn, 0;
    {before}
TURN:
    add.u32 %thread, %first, %turn;
    rem.u32 %thread, %thread, {count};
    mul.lo.u32 %instance, %thread, %stride;
    add.u32 %instance, %instance, %lane;
    xor.b32 %instance, %instance, %lane;
    and.b32 %instance, %instance, %block;
    xor.b32 %instance, %instance, %lane;
    {threads}
PLAYED:
    add.u32 %turn, %turn, 1;
    setp.lt.u32 %go, %turn, {count};
    @%go bra TURN;
    {after}
    ret;
}}

.visible .entry count(.param .u64 histogram)
{{
    {prologue}
    mov.u32 %bin, 0;
    {digits}
    ld.param.u64 %address, [histogram];
    cvta.to.global.u64 %address, %address;
    mad.wide.u32 %address, %bin, 4, %address;
    red.global.add.u32 [%address], 1;
    ret;
}}
"""


def target_for(test: Litmus) -> str:
    """Fences that only acquire or only release came late."""
    is_recent = any(each.opcode == "fence" and each.order in ("acquire", "release") for each in test.operations)
    return "sm_90" if is_recent else OLDEST_TARGET


def kernels_for(outcomes: Outcomes) -> tuple[OwnKernel, OwnKernel]:
    source = Source(_module(outcomes), FILE)
    play = OwnKernel("play", (WORKGROUP, 1, 1), (), source, FILE)
    count = OwnKernel("count", (WORKGROUP, 1, 1), (Param(HISTOGRAM, U32, Role.INOUT),), source, FILE)
    return play, count


def plan_for(outcomes: Outcomes, lanes: int, rounds: int) -> Plan:
    """`lanes` is a power of two, from `FEWEST_LANES` to `LANES`."""
    play, count = kernels_for(outcomes)
    groups = (lanes // WORKGROUP, 1, 1)
    launches = (Launch(play, groups, {}), Launch(count, groups, {HISTOGRAM: Pointer(HISTOGRAM)}))
    return Plan({HISTOGRAM: Buffer(U32, np.zeros(outcomes.bins, np.uint32))}, (Window(rounds, launches),))


def _module(outcomes: Outcomes) -> str:
    test = outcomes.test
    unit, block = SPACINGS[test.placement.between]
    variables = [f".global .align 4 .u32 global_{name}[{LANES}];" for name in test.observed]
    before: list[str] = []
    after: list[str] = []
    if test.placement.space == "shared":
        variables += [f".shared .align 4 .u32 shared_{name}[{WORKGROUP}];" for name in test.locations]
        before = _clear_shared(test)
        after = _publish_shared(test)
    return MODULE.format(
        version=PTX_VERSIONS[target_for(test)],
        target=target_for(test),
        variables="\n".join(variables),
        prologue=_lines(_prologue(test)),
        unit=unit,
        within_unit=unit - 1,
        two_units=2 * unit,
        block=block,
        together=min(unit, 32),  # so a warp diverges only if the test is between its lanes
        count=len(test.threads),
        before=_lines(before),
        threads=_lines(_threads(test)),
        after=_lines(after),
        digits=_lines(_digits(outcomes)),
    )


def _lines(lines: list[str]) -> str:
    return "\n    ".join(lines)


def _prologue(test: Litmus) -> list[str]:
    return [
        ".reg .pred %go;",
        ".reg .u32 %lane, %lanes, %stride, %block, %first, %turn, %thread, %instance, %index, %word, %bin;",
        ".reg .u64 %address;",
        *(f".reg .u64 %at_{name};" for name in test.locations),
        *(f".reg .u32 %got_{name};" for name in test.registers),
        "mov.u32 %lanes, %nctaid.x;",
        f"mul.lo.u32 %lanes, %lanes, {WORKGROUP};",
        "mov.u32 %index, %ctaid.x;",
        "mov.u32 %lane, %tid.x;",
        f"mad.lo.u32 %lane, %index, {WORKGROUP}, %lane;",
    ]


def _point(pointer: str, test: Litmus, name: str, space: str, instance: str) -> list[str]:
    """Points at an instance's own word for a location or a register."""
    prime = PRIMES[test.locations.index(name)] if name in test.locations else 1
    words = WORKGROUP if space == "shared" else LANES
    return [
        f"mul.lo.u32 %index, {instance}, {prime};",
        f"and.b32 %index, %index, {words - 1};",
        f"mov.u64 {pointer}, {space}_{name};",
        f"mad.wide.u32 {pointer}, %index, 4, {pointer};",
    ]


def _threads(test: Litmus) -> list[str]:
    space = test.placement.space
    lines = []
    for name in test.locations:
        lines += _point(f"%at_{name}", test, name, space, "%instance")
    for number in range(len(test.threads)):
        lines += [f"setp.eq.u32 %go, %thread, {number};", f"@%go bra THREAD_{number};"]
    for number, thread in enumerate(test.threads):
        lines.append(f"THREAD_{number}:")
        for operation in thread:
            lines += _instruction(operation, space)
        for name in (operation.register for operation in thread if operation.register):
            lines += _point("%address", test, name, "global", "%instance")
            lines.append(f"st.global.u32 [%address], %got_{name};")
        lines.append("bra PLAYED;")
    return lines


def _instruction(operation: Operation, space: str) -> list[str]:
    if operation.opcode == "fence":
        return [f"fence.{operation.order}.{operation.scope};"]
    kind = "b32" if operation.update == "exch" else "u32"
    form = ".".join(filter(None, [operation.opcode, operation.order, operation.scope, space, operation.update, kind]))
    operands = [f"[%at_{operation.location}]"]
    if operation.register:
        operands.insert(0, f"%got_{operation.register}")
    if operation.writes:
        operands.append(f"%got_{operation.value}" if isinstance(operation.value, str) else str(operation.value))
    text = f"{form} {', '.join(operands)};"
    if not operation.guard:
        return [text]
    return [f"mov.u32 %got_{operation.register}, 0;", f"setp.ne.u32 %go, %got_{operation.guard}, 0;", f"@%go {text}"]


def _clear_shared(test: Litmus) -> list[str]:
    lines = []
    for name in test.locations:
        lines += [*_point("%address", test, name, "shared", "%lane"), "st.shared.u32 [%address], 0;"]
    return [*lines, "bar.sync 0;"]


def _publish_shared(test: Litmus) -> list[str]:
    lines = ["bar.sync 0;"]
    for name in test.locations:
        lines += [*_point("%address", test, name, "shared", "%lane"), "ld.shared.u32 %word, [%address];"]
        lines += [*_point("%address", test, name, "global", "%lane"), "st.global.u32 [%address], %word;"]
    return lines


def _digits(outcomes: Outcomes) -> list[str]:
    """A register's word is left at a forbidden value, so that a thread which does not run in the next round shows."""
    test = outcomes.test
    too_large = outcomes.base - 1
    lines = []
    for name in test.observed:
        lines += [
            *_point("%address", test, name, "global", "%lane"),
            "ld.global.u32 %word, [%address];",
            f"st.global.u32 [%address], {too_large if name in test.registers else 0};",
            f"min.u32 %word, %word, {too_large};",
            f"mad.lo.u32 %bin, %bin, {outcomes.base}, %word;",
        ]
    return lines
