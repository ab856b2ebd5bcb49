"""Loads, stores, atomics and fences."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from lanediff.reference.races import Kind

from .forms import FLOAT, HALF, REAL, WIDE, WORD, Form, Unknown, Value, dtype, is_float
from .halves import assemble, elements
from .meanings import Fence, Hint, Meaning, MemoryOperation, Order, ProxyFence, Scope, Update, instruction
from .reals import addition
from .rounding import canonical, flush
from .spaces import SPACE_NAMES, take_space

CACHE_HINTS = r"ca|cg|cs|lu|cv|wb|wt|mmio|L1::\w+|L2::(evict_\w+|\d+B)"
SCOPES = {"cta": Scope.CTA, "cluster": Scope.CLUSTER, "gpu": Scope.GPU, "sys": Scope.SYS}
MEMBAR_LEVELS = {"cta": Scope.CTA, "gl": Scope.GPU, "sys": Scope.SYS}
VECTORS = {"v2": 2, "v4": 4, "v8": 8}

RARER = frozenset({"L2::cache_hint", "shared::cluster", "b128", "mmio"})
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
UPDATES = (*ASSOCIATIVE, *SEQUENTIAL)


def take_count(form: Form) -> int:
    return VECTORS.get(form.take(*VECTORS), 1)


def take_cache_hints(form: Form) -> int:
    """Gives the number of operands that they bring."""
    form.skip(CACHE_HINTS)
    return 1 if form.take("L2::cache_hint") else 0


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
    kind, count = ("b64", 2) if form.take("b128") else (form.type, take_count(form))
    order = Order(form.take(*Order) or Order.WEAK)
    space, remote = take_space(form)
    is_store = form.opcode == "st"
    return MemoryOperation(
        kind=Kind.WRITE if is_store else Kind.READ,
        results=[] if is_store else [kind] * count,
        sources=[kind] * count if is_store else [],
        ignored=take_cache_hints(form),
        type=kind,
        count=count,
        space=space,
        remote=remote,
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
    name = form.need(*UPDATES)
    count = take_count(form)
    order = Order(form.take("relaxed", "acquire", "release", "acq_rel") or Order.RELAXED)
    update = update_for(name, form.type)
    space, remote = take_space(form)
    form.take("noftz")
    return MemoryOperation(
        kind=Kind.UPDATE,
        results=[form.type] * count if form.opcode == "atom" else [],
        sources=[form.type] * (2 if update.compares else count),
        ignored=take_cache_hints(form),
        type=form.type,
        count=count,
        space=space,
        remote=remote,
        order=order,
        scope=_scope(form, order),
        update=update,
    )


@instruction("ld st", f"[bsu]8|{WORD}|")
def _rarer_transfer(form: Form) -> Meaning:
    """These take another operand, another workgroup or a wider register, so their forms are not listed."""
    if RARER.isdisjoint(form.modifiers):
        raise Unknown
    return _transfer(form)


@instruction("atom red", f"b16|[bsu](32|64)|{FLOAT}")
def _rarer_atomic(form: Form) -> Meaning:
    if RARER.isdisjoint(form.modifiers) and VECTORS.keys().isdisjoint(form.modifiers):
        raise Unknown
    return _atomic(form)


def update_for(name: str, kind: str) -> Update:
    if is_float(kind):
        return _float_update(name, kind)
    if name in SEQUENTIAL:
        change = SEQUENTIAL[name]
        commutes = name in ("inc", "dec")
        return Update(
            name, change, change, commutes, on_plain_numbers=True, replaces=name == "exch", compares=name == "cas"
        )
    combine = ASSOCIATIVE[name]
    if name in ("min", "max"):
        name = f"{name}.{kind}"  # a signed one does not commute with an unsigned one
    return Update(name, combine, combine, commutes=True, associative=combine)


def _float_update(name: str, kind: str) -> Update:
    if name == "add":
        add = np.add if dtype(kind).kind == "f" else addition(kind)
        return Update(name, add, _add_flushing if kind == "f32" else add, commutes=False)
    if name not in ("min", "max") or not re.fullmatch(HALF, kind):
        raise Unknown

    def extreme(a: Value, b: Value) -> Value:
        b_is_less = (b < a) | ((a == b) & np.signbit(b))
        takes_b = np.isnan(a) | ((b_is_less == (name == "min")) & ~np.isnan(b))
        return canonical(np.where(takes_b, b, a))

    def change(old: Value, value: Value) -> Value:
        return assemble(kind, list(map(extreme, elements(kind, old), elements(kind, value))))

    return Update(f"{name}.{kind}", change, change, commutes=True)


def _add_flushing(old: Value, value: Value) -> Value:
    return flush(flush(old) + flush(value))


@instruction("fence membar", "")
def _fence(form: Form) -> Fence | ProxyFence | Hint:
    if form.take("proxy"):
        return _proxy_fence(form)
    if form.opcode == "membar":
        return Fence(order=Order.SC, scope=MEMBAR_LEVELS[form.need(*MEMBAR_LEVELS)])
    form.skip(r"mbarrier_init|sync_restrict::.*")
    order = Order(form.take("sc", "acq_rel", "acquire", "release") or Order.ACQ_REL)
    return Fence(order=order, scope=SCOPES[form.need(*SCOPES)])


def _proxy_fence(form: Form) -> ProxyFence | Hint:
    proxy = form.need("async", "async::generic", "alias", "tensormap::generic")
    space = SPACE_NAMES.get(form.take(*SPACE_NAMES))
    form.skip(".*")
    if not proxy.startswith("async"):
        return Hint()  # no two addresses alias here, and tensor maps are read afresh each time
    return ProxyFence(spaces=frozenset([space] if space else ["global", "shared"]))
