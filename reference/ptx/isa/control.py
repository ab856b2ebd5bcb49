"""Jumps, calls and exits, and the hints that do nothing."""

from __future__ import annotations

from .forms import ANY_TYPES, Form
from .meanings import Control, Flow, Hint, Print, instruction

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


@instruction("nanosleep prefetch prefetchu applypriority setmaxnreg griddepcontrol pmevent", ANY_TYPES)
def _hint(form: Form) -> Hint:
    form.skip(".*")
    return Hint()


@instruction("createpolicy", "b64")
def _cache_policy(form: Form) -> Hint:
    form.skip(".*")
    return Hint(results=["b64"])


@instruction("vprintf", "", is_untried=True)
def _print(form: Form) -> Print:
    """The linker writes this for a call of the function."""
    return Print(results=["u32"], sources=["u64", "u64"])
