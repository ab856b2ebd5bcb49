"""All the faults that `--fault` can name. Each is of a kind that a real backend has shipped."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from lanediff.reference.errors import InputError, suggest
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.launch.plan import Launch, Plan

from . import arithmetic, effects
from .rules import Fault

FAULTS = {
    "narrowing-ignored": Fault(arithmetic.narrowing_ignored, "a narrowing cast leaves the high bits in the register"),
    "widening-fills-zeros": Fault(arithmetic.widening_fills_zeros, "a signed value is widened with zeros"),
    "high-word-lost": Fault(arithmetic.high_word_lost, "a cast from u64 to f32 loses the high word"),
    "remainder-unsigned": Fault(arithmetic.remainder_unsigned, "a signed remainder is done unsigned"),
    "division-unsigned": Fault(arithmetic.division_unsigned, "a signed division is done unsigned"),
    "zero-divisor-is-one": Fault(arithmetic.zero_divisor_is_one, "an integer divisor of 0 is treated as 1"),
    "self-division-folded": Fault(arithmetic.self_division_folded, "x / x is folded to 1"),
    "shift-not-reduced": Fault(arithmetic.shift_not_reduced, "a shift count is not taken modulo the width"),
    "shifts-merged": Fault(arithmetic.shifts_merged, "two shifts by constants are merged, and their sum is capped"),
    "cast-not-saturated": Fault(
        arithmetic.cast_not_saturated, "a float that is NaN or too large for an integer gives the top bit"
    ),
    "nan-test-folded": Fault(arithmetic.nan_test_folded, "x != x is folded to false for floats"),
    "fma-zero-folded": Fault(
        arithmetic.fma_zero_folded, "fma(0, b, c) is folded to c, even where b is infinite or NaN"
    ),
    "fma-rounded-twice": Fault(arithmetic.fma_rounded_twice, "fma is done as a product and a sum in f64"),
    "multiply-add-contracted": Fault(arithmetic.multiply_add_contracted, "a * b + c is contracted to fma"),
    "subnormals-flushed": Fault(arithmetic.subnormals_flushed, "float arithmetic flushes subnormal results to zero"),
    "round-ties-away": Fault(arithmetic.round_ties_away, "round takes ties away from zero"),
    "min-returns-nan": Fault(arithmetic.min_returns_nan, "min returns a NaN operand"),
    "guarded-store-hits-first": Fault(
        effects.guarded_store_hits_first, "a lane that a length guard turns away stores to element 0"
    ),
    "guarded-store-overruns": Fault(
        effects.guarded_store_overruns, "a lane that a length guard turns away stores past the end"
    ),
    "return-dropped": Fault(effects.return_dropped, "a `return` inside a branch is dropped"),
    "atomic-returns-new": Fault(effects.atomic_returns_new, "an atomic returns the new value"),
    "atomic-min-wrong-sign": Fault(effects.atomic_min_wrong_sign, "atomic_min compares with the wrong sign"),
    "lost-update": Fault(effects.lost_update, "an atomic is done as a load, a change and a store"),
    "reduction-only-in-lane-0": Fault(effects.reduction_only_in_lane_0, "a warp reduction is right only in lane 0"),
    "barrier-dropped": Fault(effects.barrier_dropped, "a barrier is dropped"),
    "shared-by-global-id": Fault(effects.shared_by_global_id, "a store to shared memory is indexed by the global id"),
    "live-store-removed": Fault(
        effects.live_store_removed,
        "a store is removed because a later one overwrites it, though that one reads it first",
    ),
    "stale-load-forwarded": Fault(
        effects.stale_load_forwarded, "a second load of an element reuses the first, across a store to it"
    ),
    "unrolled-value-reused": Fault(
        effects.unrolled_value_reused, "an inner loop, unrolled by two, reuses the counter of the trip before"
    ),
    "loop-loses-trip": Fault(effects.loop_loses_trip, "an inner loop loses its first trip"),
}


def fault_named(name: str) -> Fault:
    if name not in FAULTS:
        raise InputError(f"there is no fault `{name}`", suggest(name, FAULTS))
    return FAULTS[name]


def with_fault(plan: Plan, name: str) -> Plan:
    inject = cache(fault_named(name).inject)

    def faulty(launch: Launch) -> Launch:
        if isinstance(launch.kernel, Kernel):
            return replace(launch, kernel=inject(launch.kernel))
        return launch

    return plan.map_launches(faulty)
