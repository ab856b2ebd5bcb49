"""Evaluates expressions for all the lanes of a tile at once, under a mask of those that are active.

Arithmetic ignores the mask. Every operation is defined for all operands, so it is cheapest to compute it in every lane,
and an inactive lane just holds a value that nothing will use.

The mask matters wherever a lane could have an effect or be at fault. A memory access *gathers* the indexes and values
of the active lanes into short arrays, and *scatters* what it read back to an element for each lane. A warp operation
checks that the mask splits no warp. `a if c else b` narrows the mask for each side, as an `if` statement does.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lanediff.reference.errors import InvalidProgram
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import APPROXIMATE, WARP, Op
from lanediff.reference.language.support import Edge
from lanediff.reference.races import Kind
from lanediff.reference.types import BOOL, Array, Type

from .approximations import Side, approximate
from .atomics import ApplyAtomics, in_lane_order
from .edges import edges_of
from .floats import COMPUTED_NAN
from .meaning import MEANINGS
from .state import Access, Memory, Observer, Tile
from .values import EVERYONE, NOBODY, Mask, Value, narrowed, without
from .warps import WARP_MEANINGS

STEP_LIMIT = 2_000_000  # for one lane; see `trip_cost`
# These pass a NaN on with its bits unchanged.
MOVES = frozenset({Op.SELECT, Op.BITCAST, Op.SHUFFLE, Op.SHUFFLE_UP, Op.SHUFFLE_DOWN, Op.SHUFFLE_XOR})


@dataclass
class Conditions:
    """The choices that the language leaves to a run, and who watches it."""

    observers: Sequence[Observer] = ()
    atomics: ApplyAtomics = in_lane_order
    step_limit: int = STEP_LIMIT
    side: Side = Side.NEAREST  # of the error bound, for approximate functions
    track_nans: bool = False  # whether to refuse a bitcast of a computed NaN
    computed_a_nan: bool = False  # set by the run
    edges: set[Edge] | None = None  # collects those that the run meets


def atomic_kind(node: n.Atomic) -> Kind:
    if node.op is Op.ATOMIC_LOAD:
        return Kind.PEEK
    return Kind.UPDATE


class Lanes(ABC):
    def __init__(self, tile: Tile, memory: dict[str, Memory], conditions: Conditions) -> None:
        self.tile = tile
        self.memory = memory
        self.conditions = conditions
        self.variables: dict[str, Value] = {}
        self.active: Mask = EVERYONE
        # The last mask whose lanes were listed, and that list. The accesses of one branch share it.
        self._listed_mask: Mask = EVERYONE
        self._listed_lanes = tile.lanes

    @abstractmethod
    def call(self, node: n.Call) -> Value:
        """Runs a helper's statements."""

    @abstractmethod
    def parted_at(self, lane: int) -> int:
        """The line at which an inactive lane left the active ones, or 0 if no statement parted them."""

    def value(self, node: n.Expr) -> Value:
        return _EXPRESSIONS[type(node)](self, node)

    def spread(self, value: Value) -> Array:
        """With an element for each lane, even if they all share it."""
        if value.ndim:
            return value
        return np.full(self.tile.size, value)

    # Operations

    def _apply(self, node: n.Apply) -> Value:
        operands = [_EXPRESSIONS[type(arg)](self, arg) for arg in node.args]  # `value`, less the cost of a call
        conditions = self.conditions
        meaning = MEANINGS.get(node.op)
        if meaning is not None:
            result = meaning(node.type, *operands)
        elif node.op in APPROXIMATE:
            result = approximate(node.op, node.type, operands[0], conditions.side)
        else:
            result = self._across_warps(node, operands)

        if conditions.edges is not None:
            conditions.edges.update(edges_of(node, result, operands, self.active))
        if conditions.track_nans:
            return self._track_nans(node, operands[0], result)
        return result

    def _choose(self, node: n.Choose) -> Value:
        return self.choose_by(self.value(node.condition), node)

    def choose_by(self, condition: Value, node: n.Choose) -> Value:
        entered = self.active
        taken = narrowed(entered, condition)
        if taken is NOBODY:
            return self.value(node.otherwise)
        others = without(entered, taken)
        if others is NOBODY:
            return self.value(node.then)

        self.active = taken
        then = self.value(node.then)
        self.active = others
        otherwise = self.value(node.otherwise)
        self.active = entered
        return np.where(condition, then, otherwise)

    # Computed NaNs

    def _track_nans(self, node: n.Apply, operand: Value, result: Value) -> Value:
        if node.op is Op.BITCAST and node.operand_type.is_float and self.conditions.computed_a_nan:
            self._refuse_computed_nans(node, operand)
        if node.type.is_float and node.op not in MOVES:
            return self._mark_nans(node.type, result)
        return result

    def _mark_nans(self, kind: Type, value: Value) -> Value:
        marker = kind.from_bits(COMPUTED_NAN[kind])
        nans = np.isnan(value)
        if not nans.any():
            return value
        self.conditions.computed_a_nan = True
        return np.where(nans, marker, value)

    def _refuse_computed_nans(self, node: n.Apply, operand: Value) -> None:
        kind = node.operand_type
        guilty = narrowed(self.active, operand.view(kind.raw) == COMPUTED_NAN[kind])
        if guilty is not NOBODY:
            lane = self.tile.first_lane_name(guilty)
            message = f"{lane} uses the bits of a computed NaN, which differ between devices"
            raise self.tile.invalid(node, message, "replace it first, as in `select(isnan(x), 0.0, x)`.")

    # Warps

    def _across_warps(self, node: n.Apply, operands: list[Value]) -> Value:
        tile = self.tile
        in_full_warps = tile.group_size // WARP * WARP  # lanes, of each workgroup
        if in_full_warps < tile.group_size:
            self._refuse_partial_warp(node, in_full_warps)

        def by_warp(value: Value) -> Array:
            by_group = self.spread(value).reshape(tile.groups, -1)
            return by_group[:, :in_full_warps].reshape(-1, WARP)

        if self.active is not EVERYONE:
            self.require_together(node, f"`{node.op}`", "warp", by_warp(self.active), by_warp(tile.lanes))
        rows = WARP_MEANINGS[node.op](node.type, *map(by_warp, operands))
        result = np.zeros((tile.groups, tile.group_size), node.type.dtype)
        result[:, :in_full_warps] = np.broadcast_to(rows, (len(rows), WARP)).reshape(tile.groups, in_full_warps)
        return result.ravel()

    def _refuse_partial_warp(self, node: n.Apply, in_full_warps: int) -> None:
        tile = self.tile
        guilty = narrowed(self.active, tile.local >= in_full_warps)
        if guilty is not NOBODY:
            left_over = tile.group_size - in_full_warps
            message = f"{tile.first_lane_name(guilty)} reaches `{node.op}` in a warp of only {left_over} lanes"
            raise tile.invalid(node, message, f"make the workgroup a multiple of {WARP}.")

    def require_together(self, node: n.Node, what: str, unit: str, arrived: Array, lanes: Array) -> None:
        """`arrived` and `lanes` have a row for each warp or workgroup. Each must arrive whole, or not at all."""
        split = arrived.any(axis=1) & ~arrived.all(axis=1)
        if not split.any():
            return
        row = split.argmax()
        present = lanes[row, arrived[row].argmax()]
        absent = lanes[row, arrived[row].argmin()]
        cause = self.parted_at(absent) or node.line

        tile = self.tile
        source = tile.kernel.source
        message = (
            f"{tile.lane_name(present)} reaches {what} and {tile.lane_name(absent)}, of the same {unit}, does not\n"
            f"  {source.quote(node.line)}\n"
            f"  they part at {source.quote(cause)}"
        )
        fix = f"move it out of the branch, loop or early exit that splits the {unit}."
        raise InvalidProgram(message, fix, source.where(node.line), (node.line, cause))

    # Memory

    def _active_lanes(self) -> Array:
        if self.active is EVERYONE:
            return self.tile.lanes
        if self._listed_mask is not self.active:
            self._listed_mask = self.active
            self._listed_lanes = self.active.nonzero()[0]
        return self._listed_lanes

    def _gather(self, value: Value, lanes: Array) -> Array:
        if not value.ndim:
            return np.full(len(lanes), value)
        if self.active is EVERYONE:
            return value
        return value[lanes]

    def _scatter(self, values: Array, lanes: Array) -> Array:
        if self.active is EVERYONE:
            return values
        full = np.zeros(self.tile.size, values.dtype)
        full[lanes] = values
        return full

    def _access(self, kind: Kind, node: n.MemoryAccess, position: Value) -> Access:
        """Checks an access's bounds, and shows it to the observers."""
        memory = self.memory[node.buffer]
        lanes = self._active_lanes()
        wanted = self._gather(position, lanes)
        index = wanted.astype(np.intp)
        outside = index.view(np.uintp) >= memory.count  # unsigned, so a negative index is too large
        if np.count_nonzero(outside):
            first = outside.argmax()
            lane = self.tile.lane_name(lanes[first])
            message = f"{lane} {kind} {node.buffer}[{wanted[first]}], outside its {memory.count} elements"
            fix = f"guard it with `if i < len({node.buffer})`: lanes are rounded up to whole workgroups."
            raise self.tile.invalid(node, message, fix)
        if memory.starts is not None:
            index += self._gather(memory.starts, lanes)

        access = Access(kind, node, memory, index, lanes, self.tile)
        for observer in self.conditions.observers:
            observer.access(access)
        return access

    def _load(self, node: n.Load) -> Value:
        access = self._access(Kind.READ, node, self.value(node.index))
        values = self._scatter(access.memory.data[access.index], access.lanes)
        if node.type is BOOL:
            return values != 0
        return values

    def store(self, node: n.Store) -> None:
        value = self.value(node.value)
        access = self._access(Kind.WRITE, node, self.value(node.index))
        access.memory.data[access.index] = self._gather(value, access.lanes)

    def atomic(self, node: n.Atomic, used: bool = True) -> Value | None:
        """What each lane saw. It may be None if it is not `used`."""
        position = self.value(node.index)
        operands = [self.value(arg) for arg in node.args]
        access = self._access(atomic_kind(node), node, position)
        gathered = [self._gather(operand, access.lanes) for operand in operands]
        old = self.conditions.atomics(access, node.op, gathered, used)

        if node.type.is_float and self.conditions.track_nans:
            data = access.memory.data
            data[access.index] = self._mark_nans(node.type, data[access.index])
            if old is not None:
                old = self._mark_nans(node.type, old)
        if old is None:
            return None
        return self._scatter(old, access.lanes)


# Each takes the lanes, and a node of its class.
_EXPRESSIONS: dict[type[n.Expr], Callable[..., Value]] = {
    n.Const: lambda lanes, node: node.type.from_bits(node.bits),
    n.Var: lambda lanes, node: lanes.variables[node.name],
    n.Id: lambda lanes, node: lanes.tile.id(node.name, node.axis),
    n.Len: lambda lanes, node: np.uint32(lanes.memory[node.buffer].count),
    n.Load: Lanes._load,
    n.Apply: Lanes._apply,
    n.Atomic: Lanes.atomic,
    n.Choose: Lanes._choose,
    n.Call: lambda lanes, node: lanes.call(node),
}
