"""Splits an entry, with its calls inlined, into basic blocks, and works out what the checks need to know."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .inline import CARRY, Inlined
from .syntax import Function, Instruction, Module, names_in

COLLECTIVE = frozenset({"bar", "barrier", "shfl", "vote", "redux", "match"})
LEAVING = frozenset({"bra", "ret", "exit", "trap"})
ENDING = COLLECTIVE | LEAVING
NO_RESULT = frozenset({"st", "red", "fence", "membar", "call", "nanosleep", "prefetch", *LEAVING})
_WATCHING = re.compile(r"atom\.|ld\b.*\.(volatile|relaxed|acquire)")  # reads what another lane may change


@dataclass(eq=False)
class Block:
    body: list[Instruction] = field(default_factory=list)
    end: Instruction | None = None  # a jump, an exit, or a collective instruction
    target: int = -1
    saved: set[str] = field(default_factory=set)  # registers that it writes and that outlive it
    retries: bool = False  # it jumps back over a read of what another lane may change
    yields: bool = False  # it ends with such a read, so another warp may be scheduled after it
    steps: list[Any] | None = None  # decoded when first run


class Program:
    def __init__(self, module: Module, entry: Function) -> None:
        inlined = Inlined(module, entry)
        self.module, self.entry, code = module, entry, inlined.code
        self.widths, self.variables = inlined.widths, inlined.variables
        self.used = {name for instruction in code for x in instruction.operands for name in names_in(x)}
        self.forms = {instruction.form for instruction in code}
        # Registers that may hold a float product with no rounding of its own, which ptxas may fuse with a sum.
        products = {name for x in code if is_unrounded(x, ("mul",)) for name in results_of(x)}
        self.products = _spread(products, code, ("mov", "neg"), sources_of, results_of)
        # Registers that hold a guess at the value which a compare-and-swap will find.
        guesses = {name for x in code if ".cas" in x.form for operand in x.operands[2:3] for name in names_in(operand)}
        self.guesses = _spread(guesses, code, ("mov",), results_of, sources_of)
        self.blocks = _split(code, inlined.labels)
        self.retries = any(block.retries for block in self.blocks)


Side = Callable[[Instruction], list[str]]


def _spread(registers: set[str], code: list[Instruction], opcodes: tuple[str, ...], start: Side, end: Side) -> set[str]:
    """Adds the registers that copies lead to, from one side of them to the other."""
    copies = [x for x in code if x.opcode in opcodes] if registers else []
    while more := {name for x in copies if not registers.isdisjoint(start(x)) for name in end(x)} - registers:
        registers |= more
    return registers


def _split(code: list[Instruction], labels: dict[str, int]) -> list[Block]:
    watching = [bool(_WATCHING.match(x.form)) for x in code]
    landings = {at: labels[name] for at, x in enumerate(code) if (name := _jump_label(x)) in labels}
    after_ends = {at + 1 for at, x in enumerate(code) if x.opcode in ENDING or watching[at]}
    starts = sorted({0, len(code), *landings.values(), *after_ends})
    number = {start: at for at, start in enumerate(starts)}
    blocks = [Block(code[start:stop], yields=watching[stop - 1]) for start, stop in itertools.pairwise(starts)]
    _find_saved(blocks)
    for block, stop in zip(blocks, starts[1:], strict=True):
        if block.body[-1].opcode in ENDING:
            block.end = block.body.pop()
        if (landing := landings.get(stop - 1)) is not None:
            block.target, block.retries = number[landing], any(watching[landing:stop])
    return [*blocks, Block(end=Instruction("ret", (), None, 0, "ret"))]


def _find_saved(blocks: list[Block]) -> None:
    exposed = set[str]()  # read in some block before that block writes them
    for block in blocks:
        for instruction in block.body:
            exposed.update(name for name in sources_of(instruction) if name not in block.saved)
            block.saved.update(() if instruction.opcode in COLLECTIVE else results_of(instruction))
    for block in blocks:
        block.saved = (block.saved & exposed) | {CARRY}


def _jump_label(instruction: Instruction) -> str:
    is_jump = instruction.form in ("bra", "bra.uni") and len(instruction.operands) == 1
    return "".join(names_in(instruction.operands[0])) if is_jump else ""


def is_unrounded(instruction: Instruction, opcodes: tuple[str, ...]) -> bool:
    return instruction.opcode in opcodes and "f" in instruction.form.rpartition(".")[2] and ".r" not in instruction.form


def _has_result(instruction: Instruction) -> bool:
    plain_barrier = instruction.opcode in ("bar", "barrier") and ".red" not in instruction.form
    return bool(instruction.operands) and instruction.opcode not in NO_RESULT and not plain_barrier


def results_of(instruction: Instruction) -> list[str]:
    return names_in(instruction.operands[0]) if _has_result(instruction) else []


def sources_of(instruction: Instruction) -> list[str]:
    operands = (*instruction.operands[_has_result(instruction) :], instruction.guard)
    return [name for operand in operands for name in names_in(operand)]
