"""The race detector, the axioms and a GPU share no code, and must agree on which messages can be stale."""

import re

import pytest

import lanediff
from lanediff.backends.spec import BackendSpec
from lanediff.isolation.runner import shared_runner
from lanediff.oracle.build import build_oracles
from lanediff.oracle.judge import Judge
from lanediff.session.suites import select_cases, suites_folder

STALE = "weak raised=1 got=0"
# The suite cannot have these, since in some even the flag is in a race.
MORE_VARIANTS = """
name: narrow
matrix:
  placement: [workgroups, warps-shared]
  send: ["st.release.cta [flag], 1", "fence.gpu; st.relaxed.cta [flag], 1", "fence.sc.sys; st.relaxed.gpu [flag], 1"]
  receive: ["ld.acquire.cta raised, [flag]", "ld.relaxed.sys raised, [flag]; fence.sc.gpu"]
litmus:
  placement: "{{ placement }}"
  threads: ["st [data], 1; {{ send }}", "{{ receive }}; @raised ld got, [data]"]
"""


@pytest.fixture
def with_plain_data(write):
    """The suite's variants that wait for a flag, with data as programs have it."""
    text = (suites_folder() / "litmus" / "messages.yaml").read_text()
    text = re.sub(r"st\.relaxed[^;\[]* \[data\]", "st [data]", text)
    text = re.sub(r"ld\.relaxed[^;\[]* got, \[data\]", "@raised ld got, [data]", text)
    documents = [document for document in text.split("---\n") if "name: reductions" not in document]
    return select_cases([write("---\n".join([*documents, MORE_VARIANTS]), "messages.yaml")])


def oracles_of(refs):
    return build_oracles([ref.build() for ref in refs], Judge(shared_runner(), BackendSpec("cpu"), 60))


@pytest.mark.full
@pytest.mark.parametrize("step", [7, pytest.param(1, marks=pytest.mark.full)])
def test_plain_data_is_unsafe_exactly_where_the_model_lets_it_be_stale(with_plain_data, step):
    unsafe = {}
    may_be_stale = {}
    for oracle in oracles_of(with_plain_data[::step]):
        case = oracle.case
        unsafe[case.id] = bool(oracle.hazards)
        may_be_stale[case.id] = STALE in case.count({"outcomes": case.subject.buffers["outcomes"].data})
        assert all(hazard.message.startswith("data race on") for hazard in oracle.hazards)
    assert unsafe == may_be_stale
    assert set(unsafe.values()) == {True, False}


@pytest.mark.gpu
def test_every_variant_that_shows_stale_data_is_unsafe_with_plain_data(with_plain_data):
    run = lanediff.run("litmus/messages", backend="ptx-O3")
    assert run.exit_code == 0
    stale = {result.id.removeprefix("litmus/") for result in run.results if result.counts.get(STALE)}
    assert len(stale) > 1
    oracles = oracles_of([ref for ref in with_plain_data if ref.id in stale])
    assert {oracle.case.id for oracle in oracles if oracle.hazards} == stale
