"""Barriers of a warp, a workgroup or a cluster, and the mbarrier objects that live in shared memory."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lanediff.reference.races import Kind

from .forms import Form, Value
from .meanings import Collective, Computation, Default, Meaning, MemoryOperation, Order, Scope, Update, instruction
from .spaces import take_space

EVERYONE = 0  # as a barrier's count of lanes
PENDING_SHIFT = 1  # in the state that an arrival gives; the bit below is the parity of its phase
MBARRIER_UPDATE = Update("mbarrier", np.add, np.add, commutes=True)  # only for the checks to know it by
# Of the numbers of ayes and of voters.
VOTES: dict[str, Callable[[int, int], int]] = {
    "popc": lambda ayes, voters: ayes,
    "or": lambda ayes, voters: ayes > 0,
    "and": lambda ayes, voters: ayes == voters,
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Barrier(Meaning):
    """Warps arrive, and may wait for the rest. In a workgroup, its sources are a number, a count and perhaps a vote."""

    scope: Scope  # CTA or CLUSTER
    arrives: bool = True
    waits: bool = True
    order: Order = Order.ACQ_REL
    aligned: bool  # its lanes must run the very same instruction
    vote: Callable[[int, int], int] | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class MbarrierSetup(Meaning):
    """It makes an mbarrier that expects a count of arrivals. With no source, it ends one."""


@dataclass(frozen=True, kw_only=True, eq=False)
class MbarrierUpdate(Meaning):
    arrives: bool = False
    drops: bool = False  # later phases expect that many fewer
    bytes_sign: int = 0  # if not 0, its source is a number of bytes to expect, or to count as delivered
    for_copies: bool = False  # it stands for the lane's earlier `cp.async`, and not for the lane
    adds_pending: bool = False  # it is not among the arrivals that the mbarrier was told to expect
    order: Order = Order.RELAXED


@dataclass(frozen=True, kw_only=True, eq=False)
class MbarrierWait(Meaning):
    """Whether the phase has ended whose parity is the lowest bit of its first source."""

    order: Order


def mbarrier_use(kind: Kind, space: str = "shared", remote: bool = True) -> MemoryOperation:
    """Its operations are atomic among themselves, whatever scope they state."""
    return MemoryOperation(
        kind=kind,
        type="b64",
        space=space,
        remote=remote,
        order=Order.RELAXED,
        scope=Scope.SYS,
        update=MBARRIER_UPDATE if kind is Kind.UPDATE else None,
        is_mbarrier=True,
    )


def _is_aligned(form: Form) -> bool:
    form.take("cta")
    return bool(form.take("aligned")) or form.opcode == "bar"


@instruction("bar barrier", "")
def _barrier(form: Form) -> Barrier | Collective:
    if form.take("warp"):
        form.need("sync")
        return Collective(sources=["b32"], orders_memory=True)
    aligned = _is_aligned(form)
    if form.take("cluster"):
        waits = form.need("arrive", "wait") == "wait"
        order = Order(form.take("relaxed", "release", "acquire") or Order.ACQ_REL)
        return Barrier(scope=Scope.CLUSTER, arrives=not waits, waits=waits, order=order, aligned=aligned)
    waits = form.need("sync", "arrive") == "sync"
    return Barrier(scope=Scope.CTA, sources=["u32", "u32"], default=Default(1, EVERYONE), waits=waits, aligned=aligned)


@instruction("bar barrier", "u32|pred")
def _voting_barrier(form: Form) -> Barrier:
    form.need("red")
    mode = form.need(*VOTES)
    form.need_types("u32" if mode == "popc" else "pred")
    return Barrier(
        scope=Scope.CTA,
        sources=["u32", "u32", "pred"],
        default=Default(1, EVERYONE),
        results=[form.type],
        aligned=_is_aligned(form),
        vote=VOTES[mode],
    )


@instruction("mbarrier", "b64")
def _mbarrier(form: Form) -> Meaning:
    action = form.take("arrive", "arrive_drop") or form.need(*MBARRIER_ACTIONS)
    form.take("cta", "cluster")
    return MBARRIER_ACTIONS[action](form, action)


def _setup(form: Form, action: str) -> MbarrierSetup:
    write = MemoryOperation(kind=Kind.WRITE, type="b64", space=take_space(form)[0], is_mbarrier=True)
    return MbarrierSetup(sources=["u32"] if action == "init" else [], through=[write])


def _arrival(form: Form, action: str) -> MbarrierUpdate:
    form.take("noComplete")
    return MbarrierUpdate(
        results=["b64"],
        sources=["u32"],
        default=Default(0, 1),
        through=[mbarrier_use(Kind.UPDATE, *take_space(form))],
        arrives=True,
        drops=action == "arrive_drop",
        bytes_sign=1 if form.take("expect_tx") else 0,
        order=Order(form.take("relaxed", "release") or Order.RELEASE),
    )


def _transaction(form: Form, action: str) -> MbarrierUpdate:
    form.take("relaxed")
    use = mbarrier_use(Kind.UPDATE, *take_space(form))
    return MbarrierUpdate(sources=["u32"], through=[use], bytes_sign=1 if action == "expect_tx" else -1)


def _wait(form: Form, action: str) -> MbarrierWait:
    return MbarrierWait(
        results=["pred"],
        sources=["u32" if form.take("parity") else "b64", "u32"],
        default=Default(1, 0),  # how long it may sleep
        through=[mbarrier_use(Kind.READ, take_space(form)[0], remote=False)],
        order=Order(form.take("relaxed", "acquire") or Order.ACQUIRE),
    )


def _pending_count(form: Form, action: str) -> Computation:
    def compute(state: Value) -> Value:
        return (state >> PENDING_SHIFT).astype(np.uint32)

    return Computation(compute, sources=["b64"], results=["u32"])


MBARRIER_ACTIONS: dict[str, Callable[[Form, str], Meaning]] = {
    "init": _setup,
    "inval": _setup,
    "arrive": _arrival,
    "arrive_drop": _arrival,
    "expect_tx": _transaction,
    "complete_tx": _transaction,
    "test_wait": _wait,
    "try_wait": _wait,
    "pending_count": _pending_count,
}
