"""Evaluates expressions for all the lanes of a tile at once, under a mask of those that are active."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import APPROXIMATE, WARP, Op
from lanediff.reference.language.support import Edge
from lanediff.reference.races import Kind
from lanediff.reference.types import BOOL, F32, F64, Array

from .approximations import approximate
from .atomics import in_lane_order
from .edges import edges_of
from .meaning import MEANINGS
from .state import Access, Memory, Observer, Tile
from .warps import WARP_MEANINGS

STEP_LIMIT = 2_000_000  # for one lane; see `trip_cost`
# A mask is one of these two, or an array in which some lanes are active and some are not.
EVERYONE, NOBODY = np.True_, np.False_
# Hardware gives a computed NaN whatever bits it likes. Here it gets these, so that a bitcast can recognise it.
COMPUTED_NAN = {F32: F32.from_bits(0x7FD3A96B), F64: F64.from_bits(0x7FFA_752D_63C1_94E7)}
MOVES = frozenset({Op.SELECT, Op.BITCAST, Op.SHUFFLE, Op.SHUFFLE_UP, Op.SHUFFLE_DOWN, Op.SHUFFLE_XOR})


@dataclass
class Conditions:
    """The choices that the language leaves to a run, and who watches it."""

    observers: Sequence[Observer] = ()
    atomics: Callable[[Access, Op, list[Array], bool], Array | None] = in_lane_order
    step_limit: int = STEP_LIMIT
    side: int = 0  # of the error bound, for approximate functions
    track_nans: bool = False
    computed_a_nan: bool = False
    edges: set[Edge] | None = None  # collects those that the run meets


def settled(mask: Any) -> Any:
    count = np.count_nonzero(mask)
    return NOBODY if count == 0 else EVERYONE if count == mask.size else mask


def both(mask: Any, condition: Any) -> Any:
    return settled(condition if mask is EVERYONE else mask & condition)


def either(first: Any, second: Any) -> Any:
    return second if first is NOBODY else first if second is NOBODY else settled(first | second)


def without(mask: Any, part: Any) -> Any:
    return mask if part is NOBODY else NOBODY if part is mask or part is EVERYONE else settled(mask ^ part)


class Lanes(ABC):
    def __init__(self, tile: Tile, memory: dict[str, Memory], conditions: Conditions) -> None:
        self.tile, self.memory, self.conditions = tile, memory, conditions
        self.variables: dict[str, Any] = {}
        self.active: Any = EVERYONE
        self._listed: tuple[Any, Array] | None = None
        self._readers: dict[type, Callable[[Any], Any]] = {
            n.Const: lambda node: node.type.from_bits(node.bits),
            n.Var: lambda node: self.variables[node.name],
            n.Id: lambda node: tile.id(node.name, node.axis),
            n.Len: lambda node: np.uint32(memory[node.buffer].count),
            n.Load: self._load,
            n.Apply: self._apply,
            n.Atomic: self.atomic,
            n.Choose: self._choose,
            n.Call: self.call,
        }

    def value(self, node: n.Expr) -> Any:
        return self._readers[type(node)](node)

    @abstractmethod
    def call(self, node: n.Call) -> Any: ...

    def release(self) -> None:
        """The readers refer to this object, which would keep a tile's values alive until a collection."""
        self._readers.clear()
        self.tile.ids.clear()

    def first(self, mask: Any) -> str:
        return self.tile.name(np.argmax(mask))

    def _apply(self, node: n.Apply) -> Any:
        op, kind, readers = node.op, node.type, self._readers
        operands = [readers[type(arg)](arg) for arg in node.args]
        if meaning := MEANINGS.get(op):
            result = meaning(kind, *operands)
        else:
            side = self.conditions.side
            result = approximate(op, operands[0], side) if op in APPROXIMATE else self._warp(node, operands)
        if (met := self.conditions.edges) is not None:
            met.update(edge for edge, on in edges_of(node, result, operands).items() if np.any(on & self.active))
        return self._track_nans(node, operands[0], result) if self.conditions.track_nans else result

    def _track_nans(self, node: n.Apply, operand: Any, result: Any) -> Any:
        source = node.args[0].type
        if node.op is Op.BITCAST and source.is_float and self.conditions.computed_a_nan:
            guilty = both(self.active, operand.view(source.raw) == COMPUTED_NAN[source].view(source.raw))
            if guilty is not NOBODY:
                message = f"{self.first(guilty)} uses the bits of a computed NaN, which differ between devices"
                raise self.tile.invalid(node, message, "replace it first, as in `select(isnan(x), 0.0, x)`.")
        return self.computed(result) if node.type.is_float and node.op not in MOVES else result

    def computed(self, value: Any) -> Any:
        nans = np.isnan(value)
        if not nans.any():
            return value
        self.conditions.computed_a_nan = True
        return np.where(nans, COMPUTED_NAN[F32 if value.dtype == F32.dtype else F64], value)

    def _warp(self, node: n.Apply, operands: list[Any]) -> Any:
        tile = self.tile
        whole = tile.group_size // WARP * WARP
        if whole < tile.group_size and (ragged := both(self.active, tile.local >= whole)) is not NOBODY:
            message = f"{self.first(ragged)} reaches `{node.op}` in a warp of only {tile.group_size - whole} lanes"
            raise tile.invalid(node, message, f"make the workgroup a multiple of {WARP}.")

        def by_warp(value: Any) -> Any:
            return self.spread(value).reshape(tile.groups, -1)[:, :whole].reshape(-1, WARP)

        if self.active is not EVERYONE:
            self.require_together(node, f"`{node.op}`", "warp", by_warp(self.active), by_warp(tile.lanes))
        rows = WARP_MEANINGS[node.op](node.type, *map(by_warp, operands))
        result = np.zeros((tile.groups, tile.group_size), node.type.dtype)
        result[:, :whole] = np.broadcast_to(rows, (len(rows), WARP)).reshape(tile.groups, whole)
        return result.ravel()

    def require_together(self, node: n.Node, what: str, unit: str, arrived: Array, lanes: Array) -> None:
        split = arrived.any(axis=1) & ~arrived.all(axis=1)
        if split.any():
            row = split.argmax()
            here, away = (self.tile.name(lanes[row, pick(arrived[row])]) for pick in (np.argmax, np.argmin))
            cause = self.parted_at(lanes[row, arrived[row].argmin()]) or node.line
            message = f"{here} reaches {what} and {away}, of the same {unit}, does not"
            error = self.tile.invalid(
                node, message, f"move it out of the branch, loop or early exit that splits the {unit}."
            )
            error.message += f"\n  they part at {self.tile.kernel.source.quote(cause)}"
            raise type(error)(error.message, error.fix, error.where, (node.line, cause))

    @abstractmethod
    def parted_at(self, lane: int) -> int:
        """The line at which an inactive lane left the active ones."""

    def _choose(self, node: n.Choose) -> Any:
        condition, outer = self.value(node.condition), self.active
        taken = both(outer, condition)
        other = without(outer, taken)
        if NOBODY is taken or NOBODY is other:
            return self.value(node.otherwise if taken is NOBODY else node.then)
        self.active = taken
        then = self.value(node.then)
        self.active = other
        otherwise = self.value(node.otherwise)
        self.active = outer
        return np.where(condition, then, otherwise)

    def spread(self, value: Any) -> Any:
        return value if value.ndim else np.full(self.tile.size, value)

    def _active_lanes(self) -> Array:
        if self.active is EVERYONE:
            return self.tile.lanes
        if self._listed is None or self._listed[0] is not self.active:
            self._listed = (self.active, self.active.nonzero()[0])
        return self._listed[1]

    def _gather(self, value: Any, lanes: Array) -> Any:
        if not value.ndim:
            return np.full(len(lanes), value)
        return value if self.active is EVERYONE else value[lanes]

    def _scatter(self, values: Array, lanes: Array) -> Array:
        if self.active is EVERYONE:
            return values
        full = np.zeros(self.tile.size, values.dtype)
        full[lanes] = values
        return full

    def _access(self, kind: Kind, node: n.Load | n.Store | n.Atomic, position: Any) -> Access:
        memory, lanes, tile = self.memory[node.buffer], self._active_lanes(), self.tile
        wanted = self._gather(position, lanes)
        index = wanted.astype(np.intp)
        outside = index.view(np.uintp) >= memory.count
        if np.count_nonzero(outside):
            at = outside.argmax()
            message = f"{tile.name(lanes[at])} {kind} {node.buffer}[{wanted[at]}], outside its {memory.count} elements"
            fix = f"guard it with `if i < len({node.buffer})`: lanes are rounded up to whole workgroups."
            raise tile.invalid(node, message, fix)
        if memory.shared and tile.groups > 1:
            index += memory.starts if self.active is EVERYONE else memory.starts[lanes]
        access = Access(kind, node, memory, index, lanes, tile)
        for observer in self.conditions.observers:
            observer.access(access)
        return access

    def _load(self, node: n.Load) -> Any:
        access = self._access(Kind.READ, node, self.value(node.index))
        values = self._scatter(access.memory.data[access.index], access.lanes)
        return values != 0 if node.type is BOOL else values

    def store(self, node: n.Store) -> None:
        value = self.value(node.value)
        access = self._access(Kind.WRITE, node, self.value(node.index))
        access.memory.data[access.index] = self._gather(value, access.lanes)

    def atomic(self, node: n.Atomic, used: bool = True) -> Any:
        position, operands = self.value(node.index), [self.value(arg) for arg in node.args]
        access = self._access(Kind.PEEK if node.op is Op.ATOMIC_LOAD else Kind.UPDATE, node, position)
        old = self.conditions.atomics(access, node.op, [self._gather(x, access.lanes) for x in operands], used)
        if node.type.is_float and self.conditions.track_nans:
            access.memory.data[access.index] = self.computed(access.memory.data[access.index])
            old = old if old is None else self.computed(old)
        return old if old is None else self._scatter(old, access.lanes)
