import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, find, given, settings
from hypothesis import strategies as st
from hypothesis.database import InMemoryExampleDatabase

import lanediff
from lanediff import strategies


@settings(max_examples=25)
@given(strategies.programs())
def test_drawn_programs_conform_on_the_cpu(case):
    lanediff.assert_conforms(case, "cpu")


@settings(max_examples=15)
@given(strategies.ptx_programs(exclude=["floats"]))
def test_drawn_ptx_conforms_on_the_cpu_and_is_shown_as_its_files(case):
    lanediff.assert_conforms(case, "cpu")
    assert ".visible .entry program" in repr(case) and "expect:" in repr(case)


@pytest.mark.full
def test_hypothesis_finds_and_shrinks_a_fault(write):
    seen, plain = [], ["floats", "for", "while", "if", "shared", "warps", "atomics", "helpers", "memory"]
    plain += ["scalars", "ids", "grids", "short_circuit"]

    @settings(max_examples=500, phases=[Phase.generate, Phase.shrink])
    @given(strategies.programs(exclude=plain, statements=1))
    def check(case):
        seen.append(case)
        lanediff.assert_conforms(case, "cpu", fault="widening-fills-zeros")

    with pytest.raises(lanediff.Divergence, match="Fix:"):
        check()
    assert len(seen[-1].subject.kernels[0].nodes) <= 30
    saved = lanediff.load_case(write(repr(seen[-1]).strip('"')))
    with pytest.raises(lanediff.Divergence):
        lanediff.assert_conforms(saved, "cpu", fault="widening-fills-zeros")


def test_a_failing_program_is_replayed_from_the_database():
    """A seed turns the database off, so this fails on any program but the first, whichever are drawn."""
    seen, failures, database = [], [], InMemoryExampleDatabase()

    def check(case):
        seen.append(repr(case))
        assert seen[-1] == seen[0]

    for phases in ([Phase.reuse, Phase.generate], [Phase.reuse]):
        with pytest.raises(AssertionError):
            settings(database=database, derandomize=False, phases=phases)(given(strategies.programs())(check))()
        failures.append(seen[-1])
    assert failures[0] == failures[1] != seen[0]


@pytest.mark.parametrize("kind", list(lanediff.Type))
@settings(max_examples=5)
@given(data=st.data())
def test_buffers_have_the_type_and_size_asked_for(kind, data):
    array = data.draw(strategies.buffers(kind, 7))
    assert (array.dtype, array.shape) == (kind.dtype, (7,))


def test_a_long_buffer_is_varied_and_shrinks_to_a_few_elements():
    assert find(strategies.buffers("u32", 100_000), lambda array: len(set(array[:99])) > 50).shape == (100_000,)
    assert np.count_nonzero(find(strategies.buffers("u32", 5000), lambda array: array.max() > 9)) <= 3


def test_buffers_reach_nan():
    assert np.isnan(find(strategies.buffers("f32", 1), lambda array: np.isnan(array).any())[0])


@settings(max_examples=30)
@given(strategies.csr_graphs(max_nodes=9))
def test_graphs_are_well_formed(graph):
    assert graph.offsets[0] == 0 and graph.offsets[-1] == len(graph.targets)
    assert (np.diff(graph.offsets.astype(int)) >= 0).all() and (graph.targets < graph.nodes).all()


@settings(max_examples=25)
@given(strategies.expressions("i32", {"x": "i32", "y": "u16", "z": "f32"}))
def test_expressions_type_check_and_run(text):
    source = f"@kernel(workgroup=1)\ndef main(x: i32, y: u16, z: f32, out: Out[i32]):\n    out[0] = {text}"
    args = {"x": -5, "y": 3, "z": 0.5, "out": lanediff.Out(np.int32, 1)}
    results = [lanediff.kernel(source, backend).run(1, **args)["out"] for backend in ("reference", "cpu")]
    lanediff.assert_equal(*results)


GATHER = """
    program: |
      @kernel(workgroup=4)
      def main(xs: In[i32], at: In[u8], out: Out[i32], by: i32):
          out[global_id.x] = xs[at[global_id.x]] % by
    lanes: 4
    args: {xs: [1, 2, 3, 4], at: [3, 2, 1, 0], out: {count: 4}, by: 3}
    expect: {out: [1, 0, 2, 1]}
"""


def test_new_inputs_expose_a_fault_that_the_stored_ones_miss(write):
    case = lanediff.load_case(write(GATHER))
    lanediff.assert_conforms(case, "cpu", fault="remainder-unsigned")

    @settings(phases=[Phase.generate])
    @given(strategies.inputs_of(case, xs=None, by=strategies.values("i32")))
    def check(variant):
        lanediff.assert_conforms(variant, "cpu", fault="remainder-unsigned")

    with pytest.raises(lanediff.Divergence):
        check()


def test_inputs_that_make_the_program_invalid_are_skipped(write):
    indexes = st.lists(st.integers(0, 4), min_size=4, max_size=4)

    @settings(max_examples=15)
    @given(strategies.inputs_of(lanediff.load_case(write(GATHER)), at=indexes))
    def check(variant):
        assert variant.subject.buffers["at"].data.max() < 4
        lanediff.assert_conforms(variant, "cpu")

    check()


def test_a_model_is_run_again_on_new_inputs(write):
    write("def model(xs):\n    return {'out': abs(xs[::-1]) % 3}", "host.py")
    case = lanediff.load_case(write(GATHER + "    model: host.py:model\n"))
    negative = find(strategies.inputs_of(case, xs=st.just([-1, 2, 3, 4])), bool)
    with pytest.raises(lanediff.InvalidProgram, match="the model `model`"):
        lanediff.assert_conforms(negative, "cpu")


@pytest.mark.parametrize(
    "case_id",
    [
        "ops/boundaries[op=add,type=u8,source=memory]",  # long buffers
        "control/branches[shape=if,split=none]",  # its model assumes what `out` starts as
        "closure/base/chain-5",  # most data is no graph
        "barriers/flow[shape=for,size=48]",  # its inputs are numbers of trips
        "egraph/base",  # its `compare` functions assume the stored inputs
    ],
)
def test_unnamed_inputs_change_within_what_a_case_allows(case_id):
    case, seen = lanediff.load_case(case_id), set()

    def inputs(case):
        return repr(case.scalars), *(buffer.data.tobytes() for buffer in case.subject.buffers.values())

    @settings(max_examples=5, suppress_health_check=[HealthCheck.too_slow])
    @given(strategies.inputs_of(case))
    def check(variant):
        seen.add(inputs(variant))
        lanediff.assert_conforms(variant, "cpu")

    check()
    assert len(seen) > 1 and inputs(case) not in seen


@pytest.mark.full
def test_unnamed_inputs_expose_a_fault_and_shrink_toward_the_stored_ones(write):
    case, seen = lanediff.load_case(write(GATHER)), []

    @settings(phases=[Phase.generate, Phase.shrink])
    @given(strategies.inputs_of(case))
    def check(variant):
        seen.append(variant)
        lanediff.assert_conforms(variant, "cpu", fault="remainder-unsigned")

    with pytest.raises(lanediff.Divergence):
        check()
    assert repr(seen[-1]).count(":") == 1


def test_a_case_without_inputs_is_refused():
    with pytest.raises(lanediff.InputError, match="no inputs to vary"):
        strategies.inputs_of(lanediff.load_case("control/helpers/scopes"))
