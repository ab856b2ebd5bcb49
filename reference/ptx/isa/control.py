"""Jumps, calls and exits, and the hints that do nothing."""

from __future__ import annotations

from .forms import ANY_TYPES, Form
from .meanings import Control, Flow, Hint, instruction

FLOWS = {"bra": Flow.JUMP, "call": Flow.CALL, "ret": Flow.RETURN, "exit": Flow.EXIT, "trap": Flow.TRAP}


@instruction(" ".join(FLOWS), "")
def _control(form: Form) -> Control:
    form.take("uni")
    return Control(FLOWS[form.opcode])


@instruction("brx", "")
def _jump_by_index(form: Form) -> Control:
    form.need("idx")
    form.take("uni")
    return Control(Flow.JUMP_BY_INDEX)


@instruction("nanosleep prefetch", ANY_TYPES)
def _hint(form: Form) -> Hint:
    form.skip(".*")
    return Hint()
