"""Which accesses conflict, and which of those may be left unordered."""

from __future__ import annotations

from typing import NamedTuple

from lanediff.reference.ptx.isa.meanings import Channel, MemoryOperation, Order, Scope
from lanediff.reference.races import Kind


class Manner(NamedTuple):
    """All that matters to a race about how an access is made."""

    kind: Kind
    channel: Channel
    coherent: bool
    scope: Scope  # NONE for a plain access
    is_volatile: bool
    size: int  # of a strong access
    observes: bool
    waits: bool
    commuting: str  # the name of an update that commutes with its like

    @staticmethod
    def of(operation: MemoryOperation) -> Manner:
        update = operation.update
        return Manner(
            kind=operation.kind,
            channel=operation.channel,
            coherent=operation.coherent,
            scope=min(operation.scope, Scope.GPU),
            is_volatile=operation.order is Order.VOLATILE,
            size=0 if operation.order is Order.WEAK else operation.element_size,
            observes=operation.observes,
            waits=operation.waits,
            commuting=update.name if update and update.commutes else "",
        )

    @property
    def is_strong(self) -> bool:
        return self.scope is not Scope.NONE

    @property
    def writes(self) -> bool:
        return self.kind is not Kind.READ


def overlap_fully(first: Manner, second: Manner) -> bool:
    """Updates are atomic among themselves even where they do not."""
    return first.size == second.size or first.kind is second.kind is Kind.UPDATE


def is_volatile_data(first: Manner, second: Manner) -> bool:
    """The ISA allows these, and gives them no order. That serves a flag which a lane waits on, and never data."""
    if first.waits or second.waits:
        return False
    if first.writes and second.writes:
        return first.is_volatile or second.is_volatile
    return first.is_volatile and second.is_volatile


def tolerance(first: Manner, second: Manner) -> Scope:
    """Within this scope, two conflicting accesses are morally strong, and no race."""
    if not overlap_fully(first, second) or is_volatile_data(first, second):
        return Scope.NONE
    return min(first.scope, second.scope)
