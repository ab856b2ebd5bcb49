"""What to do about a race. Each rule knows one situation, and the first that fits gives the cure."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import dropwhile

from lanediff.reference.ptx.isa.barriers import Barrier, MbarrierUpdate, MbarrierWait
from lanediff.reference.ptx.isa.copies import GroupWait
from lanediff.reference.ptx.isa.meanings import Channel, Collective, Fence, MemoryOperation, Order, Scope
from lanediff.reference.ptx.syntax.nodes import Address, Instruction
from lanediff.reference.ptx.syntax.source_map import SourceMap
from lanediff.reference.races import Kind

from .journal import Entry
from .manners import Manner, is_volatile_data, overlap_fully

FENCES = {
    Scope.CTA: "`__threadfence_block()`",
    Scope.CLUSTER: "`fence.acq_rel.cluster`",
    Scope.GPU: "`__threadfence()`",
}
SCOPE_NAMES = {Scope.CTA: "one workgroup", Scope.CLUSTER: "one cluster"}
WAITS = {
    Channel.COPY: "`cp.async.commit_group` and a `cp.async.wait_group` that leaves fewer groups pending",
    Channel.BULK_READ: "`cp.async.bulk.commit_group` and `cp.async.bulk.wait_group.read`",
    Channel.BULK_WRITE: "`cp.async.bulk.commit_group` and `cp.async.bulk.wait_group`, without `.read`",
    Channel.MATRIX: "`wgmma.commit_group` and a `wgmma.wait_group` that leaves fewer groups pending",
}


class Distance(IntEnum):
    """The least that holds both lanes."""

    LANE = 1
    WARP = 2
    WORKGROUP = 3
    CLUSTER = 4
    GRID = 5


SCOPES = {Distance.CLUSTER: Scope.CLUSTER, Distance.GRID: Scope.GPU}
BARRIERS = {Distance.WARP: "`__syncwarp()`", Distance.CLUSTER: "`cluster.sync()`"}


@dataclass
class Side:
    code: Instruction
    manner: Manner
    group: int
    local: int
    own: list[Entry]  # the synchronisation that its lane has run since the first access
    nearby: list[Entry]  # that any lane of its workgroup has


@dataclass
class Race:
    first: Side
    second: Side
    distance: Distance
    is_unacquired: bool  # the second lane has read a flag that was released after the first access
    source_map: SourceMap
    before: Sequence[Entry] = ()  # the synchronisation that the first lane's workgroup ran before its access

    @property
    def scope(self) -> Scope:
        return SCOPES.get(self.distance, Scope.CTA)

    @property
    def barrier(self) -> str:
        return BARRIERS.get(self.distance, "`__syncthreads()`")

    def at(self, code: Instruction) -> str:
        return self.source_map.place(code) + self.source_map.callers(code)


def _ran(entries: list[Entry], *kinds: type) -> list[Entry]:
    return [entry for entry in entries if isinstance(entry.meaning, kinds)]


def _ordering(entries: list[Entry], releasing: bool) -> list[tuple[Scope, Entry]]:
    """The fences and the accesses that release, or that acquire."""
    found = []
    for entry in entries:
        meaning = entry.meaning
        if isinstance(meaning, Fence | MemoryOperation) and (
            meaning.order.releases if releasing else meaning.order.acquires
        ):
            found.append((meaning.scope, entry))
    return found


def _strong(side: Side, other: Side, holds: Callable[[MemoryOperation], bool]) -> list[Entry]:
    """Accesses in a side's workgroup, apart from the two that race, that could be to a flag."""
    others = [entry for entry in side.nearby if entry.code is not side.code and entry.code is not other.code]
    return [entry for entry in others if isinstance(entry.meaning, MemoryOperation) and holds(entry.meaning)]


def _reads_a_flag(operation: MemoryOperation) -> bool:
    return operation.waits or (operation.observes and operation.order is not Order.VOLATILE)


def _stale(race: Race) -> str | None:
    if race.first.manner.coherent and race.second.manner.coherent:
        return None
    return (
        "read it with a plain load: drop the `__ldg`, or the `__restrict__` that let the compiler use `ld.global.nc`."
    )


def _in_flight(race: Race) -> str | None:
    first = race.first
    channel = first.manner.channel
    second = race.at(race.second.code)
    if channel is Channel.LANE:
        return None
    if channel is race.second.manner.channel is Channel.SIGNAL and race.second.manner.writes:
        return f"wait until the stage's readers have arrived at its other mbarrier, before {second} fills it again."
    if channel is Channel.SIGNAL:
        return f"wait on the copy's mbarrier before {second}, with the parity of that phase and all its bytes expected."
    waits = [x for x in first.own if isinstance(x.meaning, GroupWait) and channel in x.meaning.channels]
    if race.distance is Distance.LANE or not waits:
        then = "" if race.distance is Distance.LANE else ", and only then let other lanes go on"
        return f"before {second}, wait for it with {WAITS[channel]}{then}."
    if _ran(list(dropwhile(lambda entry: entry is not waits[0], first.own)), Barrier):
        return (
            f"see that the wait at {race.at(waits[0].code)} leaves no more groups pending than it may, "
            "that this work is committed before it, and that a barrier follows it."
        )
    handover = (
        "an arrival that the other lane waits for"
        if _ran(first.own, MbarrierUpdate, MbarrierWait)
        else f"a {race.barrier}"
    )
    return (
        f"a wait covers only its own lanes' work: put {handover} after the wait at {race.at(waits[0].code)}, "
        "and see that this wait leaves no more groups pending than it may."
    )


def _refilled(race: Race) -> str | None:
    if race.second.manner.channel is Channel.LANE or race.first.manner.writes:
        return None
    return (
        f"the stage is refilled too early: after {race.at(race.first.code)}, each reader must pass a {race.barrier}, "
        "or arrive at an mbarrier that the copying lane waits on."
    )


def _too_narrow(race: Race) -> str | None:
    first, second = (side.manner for side in (race.first, race.second))
    if not (first.is_strong and second.is_strong) or is_volatile_data(first, second):
        return None
    if not overlap_fully(first, second):
        return f"accesses of {first.size} and {second.size} bytes are not atomic with each other: use one size."
    narrow = min((race.first, race.second), key=lambda side: side.manner.scope)
    return (
        f"the atomic at {race.at(narrow.code)} is atomic only within {SCOPE_NAMES[narrow.manner.scope]}: "
        "give it the scope of the device, as `atomicAdd` has and `atomicAdd_block` has not."
    )


def _not_acquired(race: Race) -> str | None:
    if not race.is_unacquired:
        return None
    fence = FENCES[race.scope]
    for scope, entry in reversed(_ordering(race.second.nearby, releasing=False)):
        if scope < race.scope:
            return f"the reader's acquire at {race.at(entry.code)} is too narrow: give it the scope of {fence}."
    return f"the reader needs a fence too: put {fence} after it reads the flag, before {race.at(race.second.code)}."


def _not_released(race: Race) -> str | None:
    written = _strong(race.first, race.second, lambda operation: operation.kind is not Kind.READ)
    if not written or not _strong(race.second, race.first, _reads_a_flag):
        return None
    fence = FENCES[race.scope]
    first = race.at(race.first.code)
    releases = _ordering(race.first.nearby, releasing=True)
    flag = race.at(written[0].code)
    for scope, entry in releases:
        if scope < race.scope and entry.time <= written[0].time:
            return f"the writer's release at {race.at(entry.code)} is too narrow: give it the scope of {fence}."
    before_the_flag = [entry for entry in race.first.own if entry.code.line < written[0].code.line]
    is_own_flag = any(entry.code is written[0].code for entry in race.first.own)
    is_released = any(entry.time < written[-1].time or entry.code is written[-1].code for _, entry in releases)
    if not is_own_flag and not _ran(before_the_flag, Barrier):
        needed = "a `__syncthreads()`" if is_released else f"a `__syncthreads()` and then {fence}"
        return f"another lane sets the flag at {flag}: put {needed} between {first} and it."
    if is_released:
        return (
            f"the second lane can reach {race.at(race.second.code)} before the writer has set the flag at {flag}: "
            "make it wait, or decide by the value that it reads there."
        )
    cure = f"the writer needs a fence: put {fence} between {first} and the flag at {flag}"
    if not _ordering(race.second.nearby, releasing=False):
        cure += f", and the reader one before {race.at(race.second.code)}"
    return f"{cure}."


def _same_store(race: Race) -> str | None:
    if race.first.code is not race.second.code:
        return None
    return "give each lane its own element, let only one lane store, or use an atomic."


def _lost_update(race: Race) -> str | None:
    """A load and a store on one line, through one address."""
    codes = (race.first.code, race.second.code)
    addresses = {operand for code in codes for operand in code.operands if isinstance(operand, Address)}
    if race.at(codes[0]) != race.at(codes[1]) or len(addresses) > 1:
        return None
    return "lanes read and write the same element, so updates are lost: use an atomic, such as `atomicAdd`."


def _too_early(race: Race) -> str | None:
    flags = [x for x in race.before if isinstance(x.meaning, MemoryOperation) and _reads_a_flag(x.meaning)]
    if not flags or not _ordering(list(race.before), releasing=False):
        return None
    return (
        f"the first lane got past the flag at {race.at(flags[-1].code)} before the other had reached "
        f"{race.at(race.second.code)}: make it wait for the value that means this data is ready."
    )


def _far_apart(race: Race) -> str | None:
    if race.distance is not Distance.GRID:
        return None
    return "no barrier orders two workgroups: use atomics for both accesses, or put them in separate launches."


def _lost_arrival(race: Race) -> str | None:
    if not _ran(race.first.own + race.second.own, MbarrierUpdate, MbarrierWait):
        return None
    return (
        f"the first lane must arrive at an mbarrier after {race.at(race.first.code)}, and the second wait for that "
        f"phase before {race.at(race.second.code)}. Or put a {race.barrier} between them."
    )


def _no_barrier(race: Race) -> str:
    between = race.first.own + race.second.own
    sides = (race.first.manner, race.second.manner)
    cure = f"put a {race.barrier} between the two accesses"
    if fences := _ran(between, Fence):
        return f"the fence at {race.at(fences[0].code)} waits for no other lane: make it a {race.barrier}."
    if any(manner.is_volatile for manner in sides):
        return f"{cure}; `volatile` does not keep lanes in step."
    if any(manner.is_strong for manner in sides):
        return f"{cure}, or make both atomic."
    exchanges = [x for x in between if isinstance(x.meaning, Collective) and not x.meaning.orders_memory]
    if exchanges and race.distance is Distance.WARP:
        return f"{cure}; a shuffle or a vote orders no memory."
    return f"{cure}."


RULES = (
    _stale,
    _in_flight,
    _refilled,
    _too_narrow,
    _not_acquired,
    _not_released,
    _same_store,
    _lost_update,
    _too_early,
    _far_apart,
    _lost_arrival,
)


def cure_for(race: Race) -> str:
    return next(filter(None, (rule(race) for rule in RULES)), None) or _no_barrier(race)
