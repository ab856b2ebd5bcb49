"""The axioms, against the examples and statements in chapter 8 of the PTX ISA."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lanediff.generators.litmus.outcomes import Outcomes
from lanediff.generators.litmus.threads import PLACEMENTS, read_threads
from lanediff.reference.errors import InputError


def outcomes_of(*threads, placement="workgroups"):
    return Outcomes(read_threads(threads, PLACEMENTS[placement]))


def allows(outcomes, **wanted):
    named = (dict(zip(outcomes.test.observed, outcome, strict=True)) for outcome in outcomes.allowed)
    return any(wanted.items() <= values.items() for values in named)


def test_atomics_are_atomic_only_within_their_scopes():
    assert not allows(outcomes_of("atom.sys.add r0, [x], 1", "atom.sys.add r1, [x], 1"), x=1)
    narrow = ("atom.cta.add r0, [x], 1", "atom.gpu.add r1, [x], 1")
    assert {outcome[-1] for outcome in outcomes_of(*narrow).allowed} == {1, 2}
    assert not allows(outcomes_of(*narrow, placement="warps"), x=1)


def test_no_value_comes_out_of_thin_air():
    assert outcomes_of("ld r0, [x]; st [y], r0", "ld r1, [y]; st [x], r1").allowed == {(0, 0, 0, 0)}
    assert allows(outcomes_of("ld r0, [x]; st [y], r0", "ld r1, [y]; st [x], 1"), r0=1, r1=1)


@pytest.mark.parametrize(("order", "is_allowed"), [("relaxed.sys", False), ("relaxed.cta", True), ("weak", True)])
def test_only_morally_strong_loads_are_coherent(order, is_allowed):
    outcomes = outcomes_of("st.relaxed.sys [x], 1", f"ld.{order} r0, [x]; ld.{order} r1, [x]")
    assert allows(outcomes, r0=1, r1=0) == is_allowed


@pytest.mark.parametrize(
    ("send", "receive", "may_be_stale"),
    [
        ("fence.sys; st.relaxed.sys [flag], 1", "ld.relaxed.sys r0, [flag]; fence.sys", False),
        ("st.release [flag], 1", "ld.acquire r0, [flag]", False),
        ("st.release [flag], 0; st.relaxed [flag], 1", "ld.relaxed r0, [flag]; ld.acquire r2, [flag]", False),
        ("fence.release; red.add [flag], 1", "atom.add r0, [flag], 0; fence.acquire", False),
        ("st.release [other], 1; st.relaxed [flag], 1", "ld.acquire r0, [flag]", True),
        ("st.release [flag], 1", "ld.relaxed r0, [flag]; ld.acquire r2, [other]", True),
        ("st.release [flag], 1", "ld.relaxed r0, [flag]", True),
        ("st.relaxed [flag], 1", "ld.acquire r0, [flag]", True),
        ("st.relaxed [flag], 1; fence.acq_rel", "ld.acquire r0, [flag]", True),
        ("fence.acquire; st.relaxed [flag], 1", "ld.acquire r0, [flag]", True),
        ("fence.cta; st.relaxed [flag], 1", "ld.acquire r0, [flag]", True),
        ("fence.gpu; st [flag], 1", "ld.acquire r0, [flag]", True),
        ("fence.gpu; st.relaxed.cta [flag], 1", "ld.acquire r0, [flag]", True),
    ],
)
def test_a_message_needs_a_release_and_an_acquire_pattern(send, receive, may_be_stale):
    outcomes = outcomes_of(f"st [data], 1; {send}", f"{receive}; ld r1, [data]")
    assert allows(outcomes, r0=1, r1=0) == may_be_stale
    assert allows(outcomes, r0=1, r1=1)


@pytest.mark.parametrize(("fence", "is_allowed"), [("sc.sys", False), ("acq_rel.sys", True), ("sc.cta", True)])
def test_only_sc_fences_stop_store_buffering(fence, is_allowed):
    outcomes = outcomes_of(f"st [x], 1; fence.{fence}; ld r0, [y]", f"st [y], 1; fence.{fence}; ld r1, [x]")
    assert allows(outcomes, r0=0, r1=0) == is_allowed


@pytest.mark.parametrize(("update", "may_be_stale"), [("red.sys.add", True), ("atom.sys.add r0,", False)])
def test_a_reduction_forms_no_acquire_pattern(update, may_be_stale):
    outcomes = outcomes_of("st [x], 5; st.release.gpu [flag], 1", f"{update} [flag], 1; fence.acquire.gpu; ld r1, [x]")
    assert allows(outcomes, r1=0, flag=2) == may_be_stale


@pytest.mark.parametrize(("relay", "may_be_stale"), [("red.add [flag], 1", False), ("st.relaxed [flag], 2", True)])
def test_observation_passes_through_atomics_alone(relay, may_be_stale):
    outcomes = outcomes_of("st [x], 1; st.release [flag], 1", relay, "ld.acquire r0, [flag]; ld r1, [x]")
    assert allows(outcomes, r0=2, r1=0) == may_be_stale


@pytest.mark.parametrize(("order", "may_be_stale"), [("relaxed", False), ("weak", True)])
def test_a_release_covers_the_stores_that_its_thread_has_observed(order, may_be_stale):
    relay = f"ld.{order} r0, [x]; st.release [y], 1"
    outcomes = outcomes_of("st.relaxed [x], 1", relay, "ld.acquire r1, [y]; ld r2, [x]")
    assert allows(outcomes, r0=1, r1=1, r2=0) == may_be_stale


def test_causality_orders_plain_stores():
    outcomes = outcomes_of("st [x], 2; st.release [y], 1", "ld.acquire r0, [y]; st [x], 1")
    assert (allows(outcomes, r0=1, x=2), allows(outcomes, r0=0, x=2)) == (False, True)


def test_a_guarded_load_runs_only_once_its_register_is_set():
    outcomes = outcomes_of("st [x], 1; st.release [y], 1", "ld.acquire r0, [y]; @r0 ld r1, [x]")
    assert outcomes.allowed == {(0, 0, 1, 1), (1, 1, 1, 1)}


ACCESSES = ("ld.relaxed {r}, [{x}]", "st.relaxed [{x}], {n}", "atom.add {r}, [{x}], 1", "atom.exch {r}, [{x}], {n}")
THREADS = st.lists(st.tuples(st.sampled_from(ACCESSES), st.sampled_from("xy")), min_size=2, max_size=2)


@settings(max_examples=30)
@given(THREADS, THREADS)
def test_every_interleaving_is_allowed_and_sc_fences_allow_no_more(first, second):
    accesses = [text.format(r=f"r{n}", x=x, n=n % 2 + 1) for n, (text, x) in enumerate(first + second)]
    try:
        loose = outcomes_of("; ".join(accesses[:2]), "; ".join(accesses[2:]))
    except InputError:  # it only loads
        return
    fenced = outcomes_of("; fence.sc; ".join(accesses[:2]), "; fence.sc; ".join(accesses[2:]))
    assert fenced.allowed == fenced.sequential <= loose.allowed
