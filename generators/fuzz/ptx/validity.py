"""What the generator ensures by construction, and an edit may break."""

from __future__ import annotations

from .forms import shape_of, subtracts
from .program import (
    Block,
    Branch,
    Call,
    Instruction,
    Keep,
    Loop,
    Program,
    blocks_of,
    is_register,
    parameters_of,
    reads_of,
    result_of,
    rewrite,
    walk,
    width_of,
    writes_of,
)


class _Malformed(Exception):
    pass


def is_well_formed(program: Program) -> bool:
    """It keeps something, and no path reads a register or a carry that it has not written."""
    try:
        _defined_after(program.body, frozenset())
    except _Malformed:
        return False
    return any(isinstance(statement, Keep) for statement in walk(program.body))


def _require(condition: object) -> None:
    if not condition:
        raise _Malformed


def _defined_after(block: Block, before: frozenset[str]) -> frozenset[str]:
    defined = before
    carry = None  # whether the flag is a borrow, if there is one
    for statement in block:
        if isinstance(statement, Loop):
            defined = _defined_after(statement.body, defined)
        _require(all(read in defined for read in reads_of(statement) if is_register(read)))
        if isinstance(statement, Branch):
            defined = _defined_after(statement.then, defined) & _defined_after(statement.otherwise, defined)
        elif isinstance(statement, Call):
            _check_function(statement, defined)
            defined |= {result_of(statement)}
        elif not (isinstance(statement, Instruction) and statement.guard):
            defined |= set(writes_of(statement))

        if blocks_of(statement):
            carry = None
        elif isinstance(statement, Instruction):
            shape = shape_of(statement.form)
            _require(not shape.reads_carry or carry is subtracts(statement.form))
            if shape.writes_carry:
                carry = subtracts(statement.form)
    return defined


def _check_function(call: Call, defined: frozenset[str]) -> None:
    _require(call.body and all(isinstance(statement, Instruction) for statement in call.body))
    _require(len(writes_of(call.body[-1])) == 1)
    _require(all(width_of(register) >= 32 for register in (result_of(call), *parameters_of(call))))
    _defined_after(call.body, defined.intersection(parameters_of(call)))


def without_dead_code(program: Program) -> Program:
    """Whatever nothing that is kept could depend on goes."""
    live: set[str] = set()
    needed: set[int] = set()
    count = -1
    while count < len(needed):
        count = len(needed)
        _mark(program.body, live, needed)
    return program.with_body(rewrite(program.body, lambda statement: None if id(statement) in needed else ()))


def _mark(block: Block, live: set[str], needed: set[int]) -> bool:
    """Whether the block has a statement that is needed. A cell is live by the name of its space."""
    wants_carry = False
    for statement in reversed(block):
        is_needed = isinstance(statement, Keep) or not live.isdisjoint(writes_of(statement))
        for inner in blocks_of(statement):
            is_needed |= _mark(inner, live, needed)
        if isinstance(statement, Instruction):
            shape = shape_of(statement.form)
            is_needed |= statement.cell in live and not statement.form.startswith("ld")
            is_needed |= wants_carry and shape.writes_carry
            wants_carry = (wants_carry and not shape.writes_carry) or (is_needed and shape.reads_carry)
            if is_needed and statement.cell and statement.targets:
                live.add(statement.cell)
        if is_needed:
            needed.add(id(statement))
            live.update(reads_of(statement))
    return any(id(statement) in needed for statement in block)
