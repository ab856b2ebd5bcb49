"""Copies between registers, and conversions between the addresses of different spaces and workgroups."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .forms import WORD, Form, Value, dtype
from .meanings import Computation, Fusion, Meaning, instruction, uniform
from .spaces import CLUSTER_SPACE, RANK_MASK, RANK_SHIFT, SPACE_NAMES, WINDOW_SHIFT, WINDOWS

OWN_RANK = "%cluster_ctarank"


@dataclass(frozen=True, eq=False)
class VectorMove(Meaning):
    """The linker turns it into a move for each element."""

    type: str


@dataclass(frozen=True, eq=False)
class ClusterAddress(Computation):
    """It makes an address in another workgroup's shared memory."""


@instruction("mov", f"pred|{WORD}", "")
def _move(form: Form) -> Computation:
    return replace(uniform(form.type, 1, lambda value: value), copies=True, fusion=Fusion.PASSES_ON, bitwise=(0,))


@instruction("mov", f"{WORD}|")
def _move_vector(form: Form) -> VectorMove:
    return VectorMove("b64" if form.need("v2", "v4", "v8", "b128") == "b128" else form.type)


@instruction("cvta", "u64")
def _convert_address(form: Form) -> Computation:
    window = np.uint64(WINDOWS[SPACE_NAMES[form.need(*SPACE_NAMES)]])
    move = np.subtract if form.take("to") else np.add
    return uniform("u64", 1, lambda address: move(address, window))


def _rank(address: Value, own_rank: Value) -> Value:
    marked = (address >> RANK_SHIFT & RANK_MASK).astype(np.uint32)
    return np.where(marked, marked - np.uint32(1), own_rank)


@instruction("isspacep", "")
def _is_in_space(form: Form) -> Computation:
    spelling = form.need(*SPACE_NAMES)
    space = SPACE_NAMES[spelling]

    def compute(address: Value, own_rank: Value) -> Value:
        inside = address >> WINDOW_SHIFT == WINDOWS[space] >> WINDOW_SHIFT
        if space == "shared" and spelling != CLUSTER_SPACE:
            return inside & (_rank(address, own_rank) == own_rank)
        return inside

    return Computation(compute, sources=["u64", "u32"], results=["pred"], implied=[OWN_RANK])


@instruction("mapa", "u(32|64)")
def _map_address(form: Form) -> Computation:
    form.take(CLUSTER_SPACE)
    number = dtype(form.type)
    rank_bits = number.type(RANK_MASK << RANK_SHIFT)

    def compute(address: Value, rank: Value) -> Value:
        marked = np.minimum(rank, RANK_MASK - 1).astype(number) + number.type(1)
        return address & ~rank_bits | marked << RANK_SHIFT

    return ClusterAddress(compute, sources=[form.type, "u32"], results=[form.type])


@instruction("getctarank", "u(32|64)")
def _rank_of_address(form: Form) -> Computation:
    form.take(CLUSTER_SPACE)
    return Computation(_rank, sources=[form.type, "u32"], results=["u32"], implied=[OWN_RANK])
