import numpy as np
import pytest
from broken_variants import BACKENDS, refusal, run_variant

import lanediff
from lanediff.backends.cuda.assemblers import Assembler
from lanediff.backends.emit.ptx import emit_ptx
from lanediff.backends.emit.targets import PTX_VERSIONS
from lanediff.cases.egraph import planner

KERNEL = "equivalence.py.j2"
EXACT_COMPARE = "same_structure(a, b, row_language_op_ids, row_children_offsets, row_children_lens, children)"


@pytest.mark.toolchain
@pytest.mark.parametrize("target", PTX_VERSIONS)
def test_it_assembles_for_every_target(target):
    [kernel] = lanediff.load_case("egraph/base").subject.kernels
    cubin = Assembler(target, 3).assemble(emit_ptx({"main": kernel}, target))
    assert cubin.startswith(b"\x7fELF")
    assert b".text.main\0" in cubin


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("file", "edits", "breach"),
    [
        (KERNEL, {"def main": "def other"}, "has entry other, not main"),
        (KERNEL, {"slot < output_count[1]": "slot < u64(len(output_pairs))"}, "pair_count output_pairs_len, not"),
        (KERNEL, {"output_count: InOut[u64]": "output_count: InOut[u32]"}, "has no `atom.global.add.u64`"),
        ("contract.yaml", {'version: "8.7"': 'version: "8.0"'}, "sm_120 has version 8.7, not 8.0"),
        ("contract.yaml", {"target: sm_0": "target: sm_80"}, "sm_80 is not refused"),
        ("contract.yaml", {"target: sm_120": "target: sm_12"}, "sm_12 is refused"),
        ("contract.yaml", {"[ld.global]": "[ld.shared]"}, "has no `ld.shared` before its first `ret`"),
    ],
)
def test_a_broken_contract_is_caught_without_a_device(file, edits, breach):
    [result] = run_variant("egraph/contract", {file: edits}, "reference")
    assert result.status == "diverged"
    assert breach in result.failure.message


@pytest.mark.parametrize(
    ("resident", "reason"),
    [
        ([[1, 1, 709, 0]], "row count: image 2, view 1"),
        ([[1, 1, 709, 0], [2, 1, 390]], "child count: image 4, view 3"),
        ([[1, 1, 709, 0], [1, 1, 390, 2048]], "e-class count: image 2, view 1"),
    ],
)
def test_the_planner_refuses_a_view_that_differs_from_the_image(resident, reason):
    edits = {"matches.yaml": {'{rows: "{{': f'{{resident: {resident}, rows: "{{{{'}}
    assert reason in refusal("egraph/matches/one-bucket[bucket=collision]", edits)


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("case", "old", "new"),
    [
        ("one-bucket[bucket=collision]", EXACT_COMPARE, "True"),
        ("one-bucket[bucket=operator-collision]", "op_ids[a] != op_ids[b] or ", ""),
        ("one-bucket[bucket=arity-collision]", " or lens[a] != lens[b]", ""),
        ("one-bucket[bucket=first-child-collision]", "range(lens[a])", "range(1, lens[a])"),
        ("one-bucket[bucket=later-child-collision]", "range(lens[a])", "range(1)"),
        ("one-bucket[bucket=one-class]", " or row_eclass_ids[a] == row_eclass_ids[b]", ""),
        ("split[cut=39,room=800]", "first_pair + u64(global_id.x)", "u64(global_id.x)"),
        ("split[cut=39,room=800]", "u64(global_id.x) >= pair_count or ", ""),
        ("wide-ordinals", "u64(bucket_words[record + 4]) << 32 | ", ""),
    ],
)
def test_a_wrong_match_is_caught(case, old, new):
    assert "disagree" in refusal(f"egraph/matches/{case}", {KERNEL: {old: new}})


def test_a_pair_written_larger_first_is_caught():
    edits = {KERNEL: {"min(row_eclass_ids[a], row_eclass_ids[b])": "row_eclass_ids[a]"}}
    assert "holds the pair (7, 7)" in refusal("egraph/matches/one-bucket[bucket=collision-and-match]", edits)


@pytest.mark.parametrize(
    ("case", "complaint"),
    [("tight-output[room=5]", "output_pairs[10]"), ("split[cut=39,room=100]", "a slot past the first 100")],
)
def test_an_overrun_of_the_output_is_caught(case, complaint):
    assert complaint in refusal(f"egraph/matches/{case}", {KERNEL: {"slot < output_count": "slot <= output_count"}})


def test_the_split_cases_both_overflow_and_fit():
    [answer] = lanediff.load_case("egraph/matches/split[cut=39,room=100]").answers
    assert 100 < answer.data[0] < 800


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_small_output_is_reported_by_the_count(backend):
    source = lanediff.load_case("egraph/base").subject.kernels[0].source.text
    launch = {"bucket_index": 0, "first_pair": 0, "pair_count": 45, "output_pairs": np.full(8, planner.EMPTY)}
    outputs = lanediff.kernel(source, backend).run(45, output_count=[0, 3], **planner.identical(10), **launch)
    assert outputs["output_count"].tolist() == [45, 3]
    assert (outputs["output_pairs"] == planner.EMPTY).tolist() == [False] * 6 + [True] * 2
