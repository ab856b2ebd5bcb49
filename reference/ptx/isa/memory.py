"""Loads, stores, atomics and fences."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from lanediff.reference.races import Kind

from .forms import HALF, REAL, WIDE, WORD, Form, Value, dtype, is_float
from .meanings import Fence, Hint, MemoryOperation, Order, Scope, Update, instruction
from .reals import addition
from .rounding import flush
from .spaces import SPACE_NAMES

CACHE_HINTS = r"ca|cg|cs|lu|cv|wb|wt|L1::\w+|L2::(evict_\w+|\d+B)"
SCOPES = {"cta": Scope.CTA, "cluster": Scope.CLUSTER, "gpu": Scope.GPU, "sys": Scope.SYS}
MEMBAR_LEVELS = {"cta": Scope.CTA, "gl": Scope.GPU, "sys": Scope.SYS}
VECTORS = {"": 1, "v2": 2, "v4": 4, "v8": 8}

UP_TO_32 = "[bsu](8|16)|[bsuf]32"
SCOPE = "|".join(SCOPES)
SHARED = "shared|shared::cta"
EVICTION = "L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate"
L2_EVICTION = "<L2::evict_normal|L2::evict_first|L2::evict_last>"
PREFETCH = "<L2::64B|L2::128B|L2::256B>"
LOADS = [
    f"{{weak}} {{global}} <ca|cg|cs|lu|cv|{EVICTION}> {PREFETCH}",
    f"{{weak}} {SHARED}|local|const|param|param::func|param::entry <ca|cg|cs|lu|cv>",
    f"global <ca|cg|cs|{EVICTION}> nc {PREFETCH}",
    f"volatile {{global}} {PREFETCH}",
    f"volatile {SHARED}",
    f"relaxed|acquire {SCOPE} {{global}} <{EVICTION}> {PREFETCH}",
    f"relaxed|acquire {SCOPE} {SHARED}",
]
STORES = [
    f"{{weak}} {{global}} <wb|cg|cs|wt|{EVICTION}>",
    f"{{weak}} {SHARED}|local|param|param::func <wb|cg|cs|wt>",
    f"volatile {{global|{SHARED}}}",
    f"relaxed|release {SCOPE} {{global}} <{EVICTION}>",
    f"relaxed|release {SCOPE} {SHARED}",
]
ATOM = f"{{relaxed|acquire|release|acq_rel}} <{SCOPE}> {{global|{SHARED}}}"
RED = f"{{relaxed|release}} <{SCOPE}> {{global|{SHARED}}}"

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


def _with_vectors(vectors: str, lines: list[str]) -> list[str]:
    return [f"{line} {vectors}" for line in lines]


@instruction("ld", UP_TO_32, *_with_vectors("{v2|v4}", LOADS))
@instruction("ld", "[bsuf]64", *_with_vectors("{v2}", LOADS))
@instruction("ldu", UP_TO_32, "{global} {v2|v4}")
@instruction("ldu", "[bsuf]64", "{global} {v2}")
@instruction("st", UP_TO_32, *_with_vectors("{v2|v4}", STORES))
@instruction("st", "[bsuf]64", *_with_vectors("{v2}", STORES))
@instruction("ld st", "[bsu](8|16)", "{global} v8", is_untried=True)
@instruction("ld st", f"[bsu]8|{WORD}", "volatile local {v2|v4}", is_untried=True)
@instruction("ld", "[bsuf]32", *_with_vectors(f"v8 {L2_EVICTION}", LOADS), is_untried=True)
@instruction("ld", "[bsuf]64", *_with_vectors(f"v4 {L2_EVICTION}", LOADS), is_untried=True)
@instruction("st", "[bsuf]32", *_with_vectors(f"v8 {L2_EVICTION}", STORES), is_untried=True)
@instruction("st", "[bsuf]64", *_with_vectors(f"v4 {L2_EVICTION}", STORES), is_untried=True)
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


@instruction("atom", "b(32|64)", f"{ATOM} and|or|xor|exch|cas")
@instruction("atom", "b16", f"{ATOM} cas")
@instruction("atom", WIDE, f"{ATOM} min|max")
@instruction("atom", "u32", f"{ATOM} inc|dec")
@instruction("atom", f"[su]32|u64|{REAL}", f"{ATOM} add")
@instruction("atom", HALF, f"{ATOM} add noftz")
@instruction("red", "b(32|64)", f"{RED} and|or|xor")
@instruction("red", WIDE, f"{RED} min|max")
@instruction("red", "u32", f"{RED} inc|dec")
@instruction("red", f"[su]32|u64|{REAL}", f"{RED} add")
@instruction("red", HALF, f"{RED} add noftz")
def _atomic(form: Form) -> MemoryOperation:
    name = form.need(*ASSOCIATIVE, *SEQUENTIAL)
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
