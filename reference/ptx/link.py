"""Turns an entry and the functions it calls into one list of basic blocks."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from typing import Any

from ..language.errors import Unsupported
from .parser import rename
from .syntax import Function, Group, Immediate, Instruction, Module, Name, Variable, names_in, width

MAX_INSTRUCTIONS = 1_000_000  # after calls are inlined
COLLECTIVE = frozenset({"bar", "barrier", "shfl", "vote", "redux", "match"})
LEAVING = frozenset({"bra", "ret", "exit", "trap"})
NO_RESULT = frozenset({"st", "red", "fence", "membar", "call", "nanosleep", "prefetch", *LEAVING})
CARRY = "%carry"
# Printing changes no buffer, and a failed assertion stops the kernel.
EXTERNAL = {"vprintf": "nanosleep.u32", "__assertfail": "trap"}


@dataclass(eq=False)
class Block:
    body: list[Instruction] = field(default_factory=list)
    end: Instruction | None = None  # a jump, an exit, or a collective instruction
    target: int = -1
    saved: set[str] = field(default_factory=set)  # registers that it writes and that outlive it
    retries: bool = False  # it jumps back over a read of what another lane may change
    yields: bool = False  # it has an atomic, so another warp may be scheduled after it
    steps: list[Any] | None = None  # decoded when first run


class Program:
    def __init__(self, module: Module, entry: Function) -> None:
        self.module, self.entry = module, entry
        self.widths: dict[str, int] = {CARRY: 32}
        self.variables: dict[str, Variable] = module.variables | {param.name: param for param in entry.params}
        self._code: list[Instruction] = []
        self._labels: dict[str, int] = {}
        self._calls = itertools.count(1)
        self._inline(entry, {}, [], ())
        self.used = {name for instruction in self._code for x in instruction.operands for name in names_in(x)}
        self.forms = {instruction.form for instruction in self._code}
        self.products = self._fusable_products()
        self.blocks = self._split()

    def _inline(self, function: Function, bound: dict[str, str], stack: list[str], caller: tuple[Any, ...]) -> None:
        suffix = f"@{next(self._calls)}" if stack else ""
        names = {name: name + suffix for name in function.labels}
        for name, variable in function.variables.items():
            # Shared memory belongs to the function, not to one call of it.
            names[name] = f"{name}@{function.name}" if variable.space == "shared" and stack else name + suffix
            self.variables[names[name]] = variable
        mentioned = {name for x in function.body for operand in (*x.operands, x.guard) for name in names_in(operand)}
        for name in mentioned | set(function.registers):
            if bits := function.registers.get(name) or function.registers.get(name.rstrip("0123456789") + "<"):
                names[name] = name + suffix
                self.widths[bound.get(name, names[name])] = bits
        names |= bound
        starts = []
        for instruction in function.body:
            starts.append(len(self._code))
            if stack:
                instruction = rename(instruction, names)._replace(locations=instruction.locations + caller)
                if instruction.opcode == "ret":
                    instruction = instruction._replace(form="bra", operands=(Name(f"return{suffix}"),))
            self._append(instruction, [*stack, function.name])
        starts.append(len(self._code))
        self._labels |= {names[label]: starts[at] for label, at in function.labels.items()}
        self._labels[f"return{suffix}"] = len(self._code)

    def _append(self, instruction: Instruction, stack: list[str]) -> None:
        if len(self._code) > MAX_INSTRUCTIONS:
            raise Unsupported(f"the kernel has over {MAX_INSTRUCTIONS:,} instructions", "test a smaller kernel.")
        guard = instruction.guard
        if guard and instruction.opcode != "bra":
            skip = f"skip@{next(self._calls)}"
            self._code.append(
                instruction._replace(form="bra", operands=(Name(skip),), guard=Name(guard.name, not guard.negated))
            )
            self._append(instruction._replace(guard=None), stack)
            self._labels[skip] = len(self._code)
        elif instruction.opcode == "call":
            self._call(instruction, stack)
        else:
            self._code.append(instruction)

    def _call(self, call: Instruction, stack: list[str]) -> None:
        name = next((x.name for x in call.operands if isinstance(x, Name)), "")
        callee = self.module.functions.get(name)
        if name in EXTERNAL and not callee:
            self._code.append(call._replace(form=EXTERNAL[name], operands=(Immediate(0),)))
            return
        actual = [item for x in call.operands if isinstance(x, Group) for item in x.items]
        if not callee or name in stack or len(actual) != len(callee.results + callee.params):
            self._code.append(call._replace(form=f"call ({'recursive, ' * (name in stack)}to {name})", operands=()))
            return
        bound, copies_out = {}, list[Instruction]()
        for formal, item in zip(callee.results + callee.params, actual, strict=True):
            if formal.space != "reg":
                bound[formal.name] = names_in(item)[0] if names_in(item) else formal.name
                continue
            bound[formal.name] = register = f"{formal.name}@{next(self._calls)}"
            self.widths[register] = width(formal.type)
            operands = (item, Name(register)) if formal in callee.results else (Name(register), item)
            (copies_out if formal in callee.results else self._code).append(
                call._replace(form=f"mov.{formal.type}", operands=operands)
            )
        self._inline(callee, bound, stack, call.locations)
        self._code += copies_out

    def _fusable_products(self) -> set[str]:
        """Registers that may hold a float product with no rounding of its own, which ptxas may fuse with a sum."""
        products = {name for x in self._code if is_unrounded(x, ("mul",)) for name in results_of(x)}
        copies = [x for x in self._code if x.opcode in ("mov", "neg")] if products else []
        while more := {name for x in copies if products & {*sources_of(x)} for name in results_of(x)} - products:
            products |= more
        return products

    def _split(self) -> list[Block]:
        code = self._code
        leaders = {0, len(code)} | {self._labels.get(names_in(x.operands[0])[0], 0) for x in code if _is_jump(x)}
        leaders |= {at + 1 for at, x in enumerate(code) if x.opcode in LEAVING | COLLECTIVE or _is_watching(x)}
        starts = sorted(leaders)
        number = {start: at for at, start in enumerate(starts)}
        blocks, exposed = [], {CARRY}
        for start, stop in itertools.pairwise(starts):
            block = Block(code[start:stop], yields=_is_watching(code[stop - 1]))
            for instruction in block.body:
                collective = instruction.opcode in COLLECTIVE
                exposed.update(name for name in sources_of(instruction) if name not in block.saved)
                block.saved.update(() if collective else results_of(instruction))
            if block.body[-1].opcode in LEAVING | COLLECTIVE:
                block.end = end = block.body.pop()
                if _is_jump(end) and (landing := self._labels.get(names_in(end.operands[0])[0])) is not None:
                    block.target = number[landing]
                    block.retries = any(map(_is_watching, code[landing:stop]))
            blocks.append(block)
        for block in blocks:
            block.saved = (block.saved & exposed) | {CARRY}
        return [*blocks, Block(end=Instruction("ret", (), None, 0, "ret"))]


def _is_jump(instruction: Instruction) -> bool:
    return instruction.opcode == "bra" and bool(instruction.operands and names_in(instruction.operands[0]))


def _is_watching(instruction: Instruction) -> bool:
    form = instruction.form
    return form.startswith("atom") or (form.startswith("ld") and any(x in form for x in ("volat", "relax", "acqui")))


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
