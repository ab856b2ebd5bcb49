"""Loads, stores, atomics and fences."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from lanediff.reference.races import Kind

from .forms import FLOAT, WORD, Form, Value, dtype, is_float
from .meanings import Fence, Hint, MemoryOperation, Order, Scope, Update, instruction
from .reals import addition
from .rounding import flush
from .spaces import SPACE_NAMES

CACHE_HINTS = r"ca|cg|cs|lu|cv|wb|wt|L1::\w+|L2::(evict_\w+|\d+B)"
SCOPES = {"cta": Scope.CTA, "cluster": Scope.CLUSTER, "gpu": Scope.GPU, "sys": Scope.SYS}
MEMBAR_LEVELS = {"cta": Scope.CTA, "gl": Scope.GPU, "sys": Scope.SYS}
VECTORS = {"": 1, "v2": 2, "v4": 4, "v8": 8}
ASSOCIATIVE: dict[str, np.ufunc] = {
    "add": np.add,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "min": np.minimum,
    "max": np.maximum,
}
# These choose by arithmetic and not by `np.where`, so that they work on arrays and on plain numbers alike.
SEQUENTIAL: dict[str, Callable[..., Value]] = {
    "exch": lambda old, value: value,
    "cas": lambda old, expected, value: old ^ (old ^ value) * (old == expected),
    "inc": lambda old, limit: (old + 1) * (old < limit),
    "dec": lambda old, limit: limit + (old - 1 - limit) * ((old != 0) & (old <= limit)),
}


def _space(form: Form) -> str:
    return SPACE_NAMES.get(form.take(*SPACE_NAMES), "")


def _scope(form: Form, order: Order) -> Scope:
    stated = SCOPES.get(form.take(*SCOPES), Scope.GPU)
    return {Order.WEAK: Scope.NONE, Order.VOLATILE: Scope.SYS}.get(order, stated)


@instruction("ld ldu st", f"[bsu]8|{WORD}")
def _transfer(form: Form) -> MemoryOperation:
    count = VECTORS[form.take(*VECTORS)]
    elements = [form.type] * count
    order = Order(form.take(*Order) or Order.WEAK)
    form.skip(CACHE_HINTS)
    is_store = form.opcode == "st"
    return MemoryOperation(
        kind=Kind.WRITE if is_store else Kind.READ,
        results=[] if is_store else elements,
        sources=elements if is_store else [],
        type=form.type,
        count=count,
        space=_space(form),
        order=order,
        scope=_scope(form, order),
        coherent=not form.take("nc") and form.opcode != "ldu",
    )


@instruction("atom red", f"b16|[bsu](32|64)|{FLOAT}")
def _atomic(form: Form) -> MemoryOperation:
    name = form.need(*ASSOCIATIVE, *SEQUENTIAL)
    form.need_types(f"{FLOAT}|[su](32|64)" if name == "add" else "b16|[bsu](32|64)")
    order = Order(form.take("relaxed", "acquire", "release", "acq_rel") or Order.RELAXED)
    update = _update(name, form.type)
    form.take("noftz")
    form.skip(CACHE_HINTS)
    return MemoryOperation(
        kind=Kind.UPDATE,
        results=[form.type] if form.opcode == "atom" else [],
        sources=[form.type] * (2 if update.compares else 1),
        type=form.type,
        space=_space(form),
        order=order,
        scope=_scope(form, order),
        update=update,
    )


def _update(name: str, kind: str) -> Update:
    if is_float(kind):
        add = np.add if dtype(kind).kind == "f" else addition(kind)
        return Update(name, add, _add_flushing if kind == "f32" else add, commutes=False)
    if name in SEQUENTIAL:
        change = SEQUENTIAL[name]
        commutes = name in ("inc", "dec")
        return Update(name, change, change, commutes, on_plain_numbers=True, compares=name == "cas")
    combine = ASSOCIATIVE[name]
    if name in ("min", "max"):
        name = f"{name}.{kind}"  # a signed one does not commute with an unsigned one
    return Update(name, combine, combine, commutes=True, associative=combine)


def _add_flushing(old: Value, value: Value) -> Value:
    return flush(flush(old) + flush(value))


@instruction("fence membar", "")
def _fence(form: Form) -> Fence | Hint:
    if form.take("proxy", "mbarrier_init"):
        form.skip(".*")
        return Hint()  # it orders only what instructions outside the table do
    if form.opcode == "membar":
        return Fence(order=Order.SC, scope=MEMBAR_LEVELS[form.need(*MEMBAR_LEVELS)])
    order = Order(form.take("sc", "acq_rel", "acquire", "release") or Order.ACQ_REL)
    return Fence(order=order, scope=SCOPES[form.need(*SCOPES)])
