"""Turns an entry and the functions it calls into one list of instructions, in which only `bra` has a guard."""

from __future__ import annotations

import itertools

from lanediff.reference.errors import Unsupported

from .syntax import (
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

MAX_INSTRUCTIONS = 1_000_000
MAX_CALL_DEPTH = 64
CARRY, CASE = "%carry", "%case"  # registers of the interpreter's own
# Printing changes no buffer, and a failed assertion stops the kernel.
EXTERNAL = {"vprintf": "nanosleep.u32", "__assertfail": "trap"}


class Inlined:
    """Each call gets its own copy of the callee's registers, labels and local variables, by a suffix on their names."""

    def __init__(self, module: Module, entry: Function) -> None:
        self.module = module
        self.code: list[Instruction] = []
        self.labels: dict[str, int] = {}
        self.widths = {CARRY: 32, CASE: 1}
        self.variables: dict[str, Variable] = module.variables | {param.name: param for param in entry.params}
        self._serials = itertools.count(1)
        self._stack: list[str] = []
        self._inline(entry, {}, ())

    def _fresh(self, name: str) -> str:
        return f"{name}@{self._counted(next(self._serials))}"

    def _counted(self, count: int) -> int:
        if count > MAX_INSTRUCTIONS:
            raise Unsupported(f"the kernel has over {MAX_INSTRUCTIONS:,} instructions", "test a smaller kernel.")
        return count

    def _declare(self, function: Function, bound: dict[str, str], suffix: str) -> dict[str, str]:
        names = {name: name + suffix for name in function.labels}
        for name, variable in function.variables.items():
            # Shared memory belongs to the function, not to one call of it.
            names[name] = f"{name}@{function.name}" if variable.space == "shared" and suffix else name + suffix
            self.variables[names[name]] = variable
        mentioned = {name for x in function.body for operand in (*x.operands, x.guard) for name in names_in(operand)}
        for name in mentioned | set(function.registers):
            if bits := function.registers.get(name) or function.registers.get(name.rstrip("0123456789") + "<"):
                names[name] = name + suffix
                self.widths[bound.get(name, names[name])] = bits
        return names | bound

    def _inline(self, function: Function, bound: dict[str, str], caller: tuple[Location, ...]) -> None:
        suffix = self._fresh("") if self._stack else ""
        names, end, starts = self._declare(function, bound, suffix), f"return#{suffix}", []
        self._stack.append(function.name)
        for instruction in function.body:
            starts.append(self._counted(len(self.code)))
            if suffix:
                instruction = rename(instruction, names)._replace(locations=instruction.locations + caller)
            if suffix and instruction.opcode == "ret":
                instruction = instruction._replace(form="bra", operands=(Name(end),))
            self._append(instruction)
        self._stack.pop()
        starts.append(len(self.code))
        self.labels |= {label + suffix: starts[at] for label, at in function.labels.items()} | {end: starts[-1]}

    def _emit(self, origin: Instruction, form: str, *operands: Operand, guard: Name | None = None) -> None:
        self.code.append(origin._replace(form=form, operands=operands, guard=guard))

    def _append(self, instruction: Instruction) -> None:
        match instruction:
            case Instruction(guard=Name() as guard) if instruction.opcode != "bra":
                skip = self._fresh("skip#")
                self._emit(instruction, "bra", Name(skip), guard=Name(guard.name, not guard.negated))
                self._append(instruction._replace(guard=None))
                self.labels[skip] = len(self.code)
            case Instruction(opcode="call"):
                self._call(instruction)
            case Instruction(opcode="brx", operands=(index, Group(items=targets))):
                for number, target in enumerate(targets):
                    self._emit(instruction, "setp.eq.u32", Name(CASE), index, Immediate(number))
                    self._emit(instruction, "bra", target, guard=Name(CASE))
                self._emit(instruction, "trap")
            case _:
                self.code.append(instruction)

    def _call(self, call: Instruction) -> None:
        name = next((x.name for x in call.operands if isinstance(x, Name)), "")
        actuals = [item for x in call.operands if isinstance(x, Group) for item in x.items]
        callee = self.module.functions.get(name)
        if not callee and name in EXTERNAL:
            self._emit(call, EXTERNAL[name], Immediate(0))
        elif name in self._stack or len(self._stack) > MAX_CALL_DEPTH:
            self._emit(call, f"call (recursive, to {name})")
        elif not callee or len(actuals) != len(callee.results + callee.params):
            self._emit(call, "call (through a pointer)" if name in self.widths else f"call (to {name})")
        else:
            self._enter(call, callee, actuals)

    def _enter(self, call: Instruction, callee: Function, actuals: list[Operand]) -> None:
        """A `.param` stands for the caller's variable, while a `.reg` is copied in or out."""
        bound, copies_out = {}, []
        for formal, actual in zip(callee.results + callee.params, actuals, strict=True):
            if formal.space != "reg":
                bound[formal.name] = next(iter(names_in(actual)), formal.name)
                continue
            bound[formal.name] = register = self._fresh(formal.name)
            self.widths[register] = width(formal.type)
            if formal in callee.results:
                copies_out.append((f"mov.{formal.type}", actual, Name(register)))
            else:
                self._emit(call, f"mov.{formal.type}", Name(register), actual)
        self._inline(callee, bound, call.locations)
        for copy in copies_out:
            self._emit(call, *copy)
