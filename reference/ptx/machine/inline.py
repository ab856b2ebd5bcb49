"""Turns an entry and the functions that it calls into one list of instructions.

What is left has no calls and no jump tables. An instruction that waits or leaves is never guarded, unless it is a jump.
"""

from __future__ import annotations

import itertools
from functools import cached_property

from lanediff.reference.errors import Unsupported
from lanediff.reference.ptx.isa.meanings import Control, Flow
from lanediff.reference.ptx.isa.moves import VectorMove
from lanediff.reference.ptx.isa.table import meaning_of
from lanediff.reference.ptx.syntax.nodes import (
    Address,
    Function,
    Group,
    Immediate,
    Instruction,
    Location,
    Module,
    Name,
    Operand,
    Variable,
    names_in,
    rename,
    width,
)

from .statement import CARRY, Stopping

MAX_INSTRUCTIONS = 1_000_000
MAX_CALL_DEPTH = 64
# Registers of the interpreter's own.
CASE = "%case"
SCRATCH = tuple(f"%scratch{number}" for number in range(8))


def flow_of(instruction: Instruction) -> Flow | None:
    meaning = meaning_of(instruction.form)
    return meaning.flow if isinstance(meaning, Control) else None


def _check_count(count: int) -> None:
    if count > MAX_INSTRUCTIONS:
        raise Unsupported(f"the kernel has over {MAX_INSTRUCTIONS:,} instructions", "test a smaller kernel.")


class Inlined:
    """Each call gets its own copy of the callee's registers, labels and local variables, by a suffix on their names."""

    def __init__(self, module: Module, entry: Function) -> None:
        self.module = module
        self.code: list[Instruction] = []
        self.labels: dict[str, int] = {}
        self.widths = {CARRY: 32, CASE: 1} | dict.fromkeys(SCRATCH, 64)
        self.variables: dict[str, Variable] = module.variables | {param.name: param for param in entry.params}
        self._serials = itertools.count(1)
        self._stack: list[str] = []
        self._inline(entry, {}, ())

    def _fresh(self, name: str) -> str:
        serial = next(self._serials)
        _check_count(serial)
        return f"{name}@{serial}"

    def _declare(self, function: Function, bound: dict[str, str], suffix: str) -> dict[str, str]:
        """Gives the new name of each of the function's own."""
        names = {name: name + suffix for name in function.labels}
        for name, variable in function.variables.items():
            # Shared memory belongs to the function, not to one call of it.
            names[name] = f"{name}@{function.name}" if variable.space == "shared" and suffix else name + suffix
            self.variables[names[name]] = variable
        mentioned = {name for code in function.body for name in names_in(*code.operands, code.guard)}
        for name in mentioned | set(function.registers):
            if bits := function.registers.get(name) or function.registers.get(name.rstrip("0123456789") + "<"):
                names[name] = name + suffix
                self.widths[bound.get(name, names[name])] = bits
        return names | bound

    def _inline(self, function: Function, bound: dict[str, str], caller: tuple[Location, ...]) -> None:
        is_callee = bool(self._stack)
        suffix = self._fresh("") if is_callee else ""
        names = self._declare(function, bound, suffix)
        end = f"return#{suffix}"
        starts = []  # where each of its instructions now is
        self._stack.append(function.name)
        for instruction in function.body:
            starts.append(len(self.code))
            if is_callee:
                instruction = rename(instruction, names)._replace(locations=instruction.locations + caller)
            if is_callee and flow_of(instruction) is Flow.RETURN:
                instruction = instruction._replace(form="bra", operands=(Name(end),))
            self._append(instruction)
        self._stack.pop()
        _check_count(len(self.code))
        starts.append(len(self.code))
        self.labels |= {label + suffix: starts[position] for label, position in function.labels.items()}
        self.labels[end] = len(self.code)

    def _emit(self, origin: Instruction, form: str, *operands: Operand, guard: Name | None = None) -> None:
        self.code.append(origin._replace(form=form, operands=operands, guard=guard))

    def _append(self, instruction: Instruction) -> None:
        meaning = meaning_of(instruction.form)
        flow = meaning.flow if isinstance(meaning, Control) else None
        needs_a_block = isinstance(meaning, Stopping | VectorMove) or meaning.together > 1
        if instruction.guard and needs_a_block and flow is not Flow.JUMP:
            self._jump_around(instruction, instruction.guard)
        elif isinstance(meaning, VectorMove):
            self._move_vector(instruction, meaning.type)
        elif flow is Flow.CALL:
            self._call(instruction)
        elif flow is Flow.JUMP_BY_INDEX:
            self._jump_by_index(instruction)
        else:
            self.code.append(instruction)

    def _jump_around(self, instruction: Instruction, guard: Name) -> None:
        skip = self._fresh("skip#")
        self._emit(instruction, "bra", Name(skip), guard=Name(guard.name, not guard.negated))
        self._append(instruction._replace(guard=None))
        self.labels[skip] = len(self.code)

    def _move_vector(self, move: Instruction, kind: str) -> None:
        """Through other registers, since the two sides may share some."""
        match move.operands:
            case (Group(items=targets), Group(items=sources)) if len(targets) == len(sources) <= len(SCRATCH):
                for scratch, source in zip(SCRATCH, sources, strict=False):
                    self._emit(move, f"mov.{kind}", Name(scratch), source)
                for scratch, target in zip(SCRATCH, targets, strict=False):
                    self._emit(move, f"mov.{kind}", target, Name(scratch))
            case _:
                self._emit(move, f"{move.form} (of these operands)")

    def _jump_by_index(self, instruction: Instruction) -> None:
        match instruction.operands:
            case (index, Group(items=targets)):
                for number, target in enumerate(targets):
                    self._emit(instruction, "setp.eq.u32", Name(CASE), index, Immediate(number))
                    self._emit(instruction, "bra", target, guard=Name(CASE))
                self._emit(instruction, "trap")
            case _:
                self._emit(instruction, "brx (with no list of targets)")

    def _call(self, call: Instruction) -> None:
        """A call that cannot be inlined becomes a form that no row has, and that says why."""
        name = next((operand.name for operand in call.operands if isinstance(operand, Name)), "")
        actuals = [item for operand in call.operands if isinstance(operand, Group) for item in operand.items]
        callee = self.module.functions.get(name)
        if not callee and name == "__assertfail":
            self._emit(call, "trap")
        elif not callee and name == "vprintf" and len(actuals) == 3:
            self._print(call, *("".join(names_in(actual)) for actual in actuals))
        elif name in self._stack or len(self._stack) > MAX_CALL_DEPTH:
            self._emit(call, f"call (recursive, to {name})")
        elif name in self.widths:
            self._call_through(call, name, actuals)
        elif not callee or len(actuals) != len(callee.results + callee.params):
            self._emit(call, f"call (to {name})")
        else:
            self._enter(call, callee, actuals)

    def _print(self, call: Instruction, result: str, format_text: str, values: str) -> None:
        first, second = map(Name, SCRATCH[:2])
        self._emit(call, "ld.param.u64", first, Address(format_text, 0))
        self._emit(call, "ld.param.u64", second, Address(values, 0))
        self._emit(call, "vprintf", first, first, second)
        self._emit(call, "st.param.u32", Address(result, 0), first)

    @cached_property
    def _pointed_to(self) -> list[Function]:
        """The functions whose addresses the module takes."""
        bodies = (function.body for function in self.module.functions.values())
        moves = (code for body in bodies for code in body if code.opcode != "call")
        names = {name for code in moves for name in names_in(*code.operands)}
        names |= {name for variable in self.module.variables.values() for name in names_in(*variable.initial or ())}
        return [x for name, x in self.module.functions.items() if name in names and not x.is_entry]

    def _call_through(self, call: Instruction, pointer: str, actuals: list[Operand]) -> None:
        """Tries each function that could take these arguments. A pointer to none of them traps."""
        sizes = [self._size_of(actual) for actual in actuals]
        done = self._fresh("called#")
        direct = [x for x in call.operands if isinstance(x, Group)]
        for callee in self._pointed_to:
            if [formal.size for formal in callee.results + callee.params] != sizes:
                continue
            other = self._fresh("other#")
            self._emit(call, "setp.ne.u64", Name(CASE), Name(pointer), Name(callee.name))
            self._emit(call, "bra", Name(other), guard=Name(CASE))
            self._call(call._replace(operands=(Name(callee.name), *direct)))
            self._emit(call, "bra", Name(done))
            self.labels[other] = len(self.code)
        self._emit(call, "trap")
        self.labels[done] = len(self.code)

    def _size_of(self, actual: Operand) -> int:
        name = "".join(names_in(actual))
        return self.variables[name].size if name in self.variables else self.widths.get(name, 32) // 8

    def _enter(self, call: Instruction, callee: Function, actuals: list[Operand]) -> None:
        """A `.param` stands for the caller's variable, while a `.reg` is copied in or out."""
        bound = {}
        copies_out = []
        for formal, actual in zip(callee.results + callee.params, actuals, strict=True):
            if formal.space != "reg":
                bound[formal.name] = next(iter(names_in(actual)), formal.name)
                continue
            register = self._fresh(formal.name)
            bound[formal.name] = register
            self.widths[register] = width(formal.type)
            if formal in callee.results:
                copies_out.append((f"mov.{formal.type}", actual, Name(register)))
            else:
                self._emit(call, f"mov.{formal.type}", Name(register), actual)
        self._inline(callee, bound, call.locations)
        for copy in copies_out:
            self._emit(call, *copy)
