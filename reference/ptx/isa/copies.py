"""Asynchronous copies, and the commit groups through which a lane waits for them."""

from __future__ import annotations

from dataclasses import dataclass, replace

from lanediff.reference.races import Kind

from .barriers import MbarrierUpdate, mbarrier_use
from .forms import ANY_TYPES, Form, Unknown
from .meanings import Channel, Default, Hint, Meaning, MemoryOperation, Order, Scope, instruction
from .memory import UPDATES, take_cache_hints, take_count, update_for
from .spaces import take_space

WHOLE_SOURCE = 2**32 - 1  # as the size that `cp.async` reads
BY_MBARRIER = "mbarrier::complete_tx::bytes"
RANKS = {f"{rank}d": rank for rank in range(1, 6)}


@dataclass(frozen=True, kw_only=True, eq=False)
class AsyncCopy(Meaning):
    """To its first address from its second. Its sources are the size, and how much of that is read and not zero."""


@dataclass(frozen=True, kw_only=True, eq=False)
class BulkCopy(Meaning):
    """To its first address from its second, with a third for an mbarrier.

    Its sources are a size or a tensor's coordinates, and then any mask of the workgroups that get the data.
    """

    rank: int  # 0 if no tensor map describes the global side
    multicast: bool
    reduction: str
    type: str  # of a reduction's elements, if no tensor map gives it


@dataclass(frozen=True, kw_only=True, eq=False)
class AsyncStore(Meaning):
    """It stores or adds its sources at its first address, and tells the mbarrier at its second."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Commit(Meaning):
    """It closes a group of all that the lane has started on these channels."""

    channels: tuple[Channel, ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class GroupWait(Meaning):
    """It waits for all but the latest few groups, as many as its operand says."""

    channels: tuple[Channel, ...]
    commits: bool = False  # first, and then waits for all


@instruction("cp", ANY_TYPES)
def _copy(form: Form) -> Meaning:
    form.need("async")
    if form.take("prefetch"):
        form.skip(".*")
        return Hint()
    if form.take("bulk"):
        return _bulk(form)
    if form.take("commit_group"):
        return Commit(channels=(Channel.COPY,))
    if wait := form.take("wait_group", "wait_all"):
        return GroupWait(channels=(Channel.COPY,), commits=wait == "wait_all")
    if form.take("mbarrier"):
        form.need("arrive")
        use = mbarrier_use(Kind.UPDATE, *take_space(form))
        return MbarrierUpdate(through=[use], arrives=True, for_copies=True, adds_pending=not form.take("noinc"))
    form.need("shared", "shared::cta")
    form.need("global")
    write = MemoryOperation(kind=Kind.WRITE, type="b32", space="shared", channel=Channel.COPY)
    return AsyncCopy(
        sources=["u32", "u32"],
        default=Default(1, WHOLE_SOURCE),
        ignored=take_cache_hints(form),
        through=[write, replace(write, kind=Kind.READ, space="global")],
    )


def _bulk(form: Form) -> Meaning:
    both = (Channel.BULK_READ, Channel.BULK_WRITE)
    if form.take("commit_group"):
        return Commit(channels=both)
    if form.take("wait_group"):
        return GroupWait(channels=(Channel.BULK_READ,) if form.take("read") else both)

    rank = RANKS[form.need(*RANKS)] if form.take("tensor") else 0
    form.take("tile")
    reduction = form.need(*UPDATES) if form.take("reduce") else ""
    form.take("noftz")
    multicast = bool(form.take("multicast::cluster"))
    sources = ["s32"] * rank or ["u32"]
    if multicast:
        sources.append("b16")
    return BulkCopy(
        sources=sources,
        ignored=take_cache_hints(form),
        through=_bulk_accesses(form, bool(reduction)),
        rank=rank,
        multicast=multicast,
        reduction=reduction,
        type=form.type if reduction and not rank else "",
    )


def _bulk_accesses(form: Form, reduces: bool) -> list[MemoryOperation]:
    def side(kind: Kind) -> MemoryOperation:
        space, remote = take_space(form)
        if space not in ("global", "shared"):
            raise Unknown
        return MemoryOperation(kind=kind, type="b8", space=space, remote=remote, in_async_proxy=True)

    write = side(Kind.WRITE)
    read = side(Kind.READ)
    if reduces:
        write = replace(write, kind=Kind.UPDATE, order=Order.RELAXED, scope=Scope.GPU)
    if write.space == "global":
        form.need("bulk_group")
        return [replace(write, channel=Channel.BULK_WRITE), replace(read, channel=Channel.BULK_READ)]
    form.need(BY_MBARRIER)
    return [replace(write, channel=Channel.SIGNAL), replace(read, channel=Channel.SIGNAL), mbarrier_use(Kind.UPDATE)]


@instruction("st.async red.async", "[bsuf](32|64)")
def _async_store(form: Form) -> AsyncStore:
    form.need(BY_MBARRIER)
    form.skip("weak|relaxed|cluster")
    count = take_count(form)
    space, _ = take_space(form)
    write = MemoryOperation(kind=Kind.WRITE, type=form.type, count=count, space=space, remote=True)
    if form.opcode == "red.async":
        update = update_for(form.need(*UPDATES), form.type)
        write = replace(write, kind=Kind.UPDATE, update=update, order=Order.RELAXED, scope=Scope.CLUSTER)
    through = [replace(write, channel=Channel.SIGNAL), mbarrier_use(Kind.UPDATE, space)]
    return AsyncStore(sources=[form.type] * count, takes_vectors=True, through=through)
