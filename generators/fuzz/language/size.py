"""The measure that each step of a reduction must lessen."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lanediff.generators.fuzz.plainness import plainness
from lanediff.reference.language import nodes as n
from lanediff.reference.launch.plan import Buffer
from lanediff.reference.types import Type

from .program import Program, Value

FEW_LANES = 4  # at which single inputs are worth simplifying
BULK_WEIGHT = 999  # the weight of a word in a long buffer: more than the `plainness` of any number


class Size(NamedTuple):
    """Sizes compare field by field, so less code wins even if it needs more data."""

    code: int
    lanes: int
    dimensions: int
    constants: int
    data: int


def size_of(program: Program) -> Size:
    kernel = program.kernel
    return Size(
        code=sum(map(_node_weight, kernel.nodes)),
        lanes=program.lanes,
        dimensions=len([extent for extent in (*kernel.workgroup, *program.groups) if extent > 1]),
        constants=sum(plainness(node.type, node.bits) for node in kernel.of_type(n.Const)),
        data=sum(_data_weight(param.type, program.args[param.name]) for param in kernel.params),
    )


def _node_weight(node: n.Node) -> int:
    if isinstance(node, n.Apply | n.Atomic | n.Stmt):
        return 3
    if isinstance(node, n.Const):
        return 1
    return 2


def _data_weight(kind: Type, value: Value) -> int:
    if not isinstance(value, Buffer):
        return plainness(kind, int(value.view(kind.raw)))
    if value.blank:
        return 0
    raw = value.data.view(kind.raw)
    if len(raw) > FEW_LANES:
        return BULK_WEIGHT * int(np.count_nonzero(raw))
    return sum(plainness(kind, bits) for bits in raw.tolist())
