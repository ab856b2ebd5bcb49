import pytest

import lanediff
from lanediff.backends.cuda.assemblers import Assembler
from lanediff.backends.lowering import Lowerer
from lanediff.backends.registry import descriptor_of
from lanediff.backends.spec import BackendSpec
from lanediff.fuzzing.generators import Generators
from lanediff.fuzzing.shrink import PASSING, Bench
from lanediff.generators.fuzz.choices import Seeded
from lanediff.generators.fuzz.ptx import reduce
from lanediff.generators.fuzz.ptx.forms import families, family_of
from lanediff.generators.fuzz.ptx.palette import Vocabulary, draw_palette
from lanediff.generators.fuzz.ptx.program import Branch, Instruction, Keep, Program, instructions, move
from lanediff.generators.fuzz.ptx.specimen import PtxSpecimen
from lanediff.generators.fuzz.ptx.validity import is_well_formed
from lanediff.generators.fuzz.steering import Worn
from lanediff.isolation.runner import shared_runner
from lanediff.oracle.judge import Judge

INTERPRETER = Bench(Judge(shared_runner(), BackendSpec("cpu"), 20), PASSING)


def drawn(count, vocabulary=None):
    return [Generators(ptx=vocabulary or Vocabulary()).draw(1, number) for number in range(count)]


def variants(specimens):
    """Each whole, with its links hidden, and as some of the reducer's edits leave it."""
    found = []
    for specimen in specimens:
        found += [specimen, specimen.hiding(specimen.links)]
        for edits in (*reduce.CODE_PASSES, *reduce.DATA_PASSES):
            some = list(edits(specimen.program))[-2:]
            found += map(PtxSpecimen, filter(None, (reduce.candidate(edit(), specimen.program) for edit in some)))
    return found


@pytest.mark.parametrize("count", [6, pytest.param(300, marks=pytest.mark.full)])
def test_the_interpreter_agrees_and_finds_no_hazard(count):
    assert set(INTERPRETER.outcomes(drawn(count))) == {PASSING}


@pytest.mark.full
def test_even_the_shortest_programs_keep_a_result():
    assert all(is_well_formed(specimen.program) for specimen in drawn(3000, Vocabulary(statements=1)))


@pytest.mark.full
def test_a_lane_that_takes_the_inputs_of_another_takes_its_results():
    for specimen in drawn(300):
        again = PtxSpecimen(specimen.program)  # which is evaluated anew
        assert again.case().answers[0].data.tolist() == specimen.case().answers[0].data.tolist()


@pytest.mark.full
def test_edited_programs_are_valid_too():
    assert set(INTERPRETER.outcomes(variants(drawn(12)))) == {PASSING}


@pytest.mark.full
@pytest.mark.toolchain
def test_the_assembler_takes_them_all():
    specimens = drawn(128) + variants(drawn(8))
    lowerer = Lowerer(descriptor_of("cpu"), BackendSpec("cpu"))
    [unit] = lowerer.units([specimen.case().subject.kernels[0] for specimen in specimens])
    assert Assembler("sm_90", 0).objection(unit.ptx) == ""


def test_hiding_links_changes_no_result():
    for specimen in drawn(24):
        hidden = specimen.hiding(specimen.links)
        assert hidden.program != specimen.program
        assert hidden.case().answers[0].data.tolist() == specimen.case().answers[0].data.tolist()


@pytest.mark.full
def test_a_short_campaign_reaches_every_family():
    used = {family_of(x.form) for specimen in drawn(1000) for x in instructions(specimen.program.body)}
    assert used >= families().keys()


def test_what_is_excluded_is_not_drawn():
    specimens = drawn(40, Vocabulary().without(["floats", "neg", "if"]))
    words = {word for each in specimens for x in instructions(each.program.body) for word in x.form.split(".")}
    assert words.isdisjoint({"neg", "f32", "f16"}) and "shl" in words
    assert not any("a branch" in specimen.constructs for specimen in specimens)


def test_worn_operations_seldom_meet_but_each_is_still_drawn():
    pair = {"neg.i32", "min/max.i32"}

    def count(vocabulary):
        palettes = [draw_palette(Seeded(1, turn), vocabulary, turn) for turn in range(300)]
        drawn = [{family_of(form) for forms in palette.makers.values() for form in forms} for palette in palettes]
        return sum(pair <= each for each in drawn), sum("neg.i32" in each for each in drawn)

    together, negations = count(Vocabulary())
    steered_together, steered_negations = count(Vocabulary(worn=(Worn(frozenset(pair), 100),)))
    assert 4 * steered_together < together and 2 * steered_negations > negations


TEST = Instruction("setp.eq.s32", ("p0",), ("%tid.x", 0))


@pytest.mark.parametrize(
    "body",
    [
        (Keep("r1"),),
        (TEST, move("r1", 1, guard="p0"), Keep("r1")),
        (TEST, Branch("p0", (move("r1", 1),)), Keep("r1")),
        (Instruction("addc.u32", ("r1",), (1, 2)), Keep("r1")),
        (Instruction("sub.cc.u32", ("r2",), (1, 2)), Instruction("addc.u32", ("r1",), (1, 2)), Keep("r1")),
        (move("r1", 1),),
    ],
)
def test_a_program_that_reads_what_it_never_wrote_or_keeps_nothing_is_refused(body):
    assert not is_well_formed(Program(body, 32, 1))


@pytest.mark.toolchain
def test_a_saved_program_is_a_case_with_the_same_answers(tmp_path):
    for specimen in drawn(3):
        for name, content in specimen.files("saved", ["A comment."], {}).items():
            (tmp_path / name).write_bytes(content)
        lanediff.assert_conforms(lanediff.load_case(tmp_path / "saved.yaml"), "cpu")
        assert PtxSpecimen.beside(tmp_path / "saved.ptx") == specimen
    (tmp_path / "saved.ptx").write_text("// edited")
    assert PtxSpecimen.beside(tmp_path / "saved.ptx") is None
