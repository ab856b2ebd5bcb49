"""The instruction table has the forms that ptxas accepts for sm_90a, and no others."""

import random
import re
from functools import partial

import pytest

from lanediff.backends.cuda import assemblers
from lanediff.reference.ptx.isa.forms import TYPE_NAMES, Form
from lanediff.reference.ptx.isa.listing import forms_of, types_of
from lanediff.reference.ptx.isa.meanings import ROWS, Computation, MemoryOperation, Missing
from lanediff.reference.ptx.isa.table import all_listed_forms, meaning_of, row_of
from lanediff.reference.ptx.syntax.nodes import width
from lanediff.reference.ptx.syntax.selectors import as_written

pytestmark = pytest.mark.toolchain

# The last instruction is refused, so that ptxas stops once it has checked them all.
FRAME = """.version 9.0
.target sm_90a
.address_size 64
.entry k(.param .b64 given) {{ .reg .pred r1; .reg .b8 r8; .reg .b16 r16; .reg .b32 r32; .reg .b64 r64;
.param .b64 passed;
{}
popc.f32 r32, r32; }}
"""
FIRST_LINE = 6
AT_ONCE = 400  # the time to write a log grows with the square of its length
# From the ISA's syntax of its computational instructions, whatever the table makes of them.
MODIFIERS = """rn rna rz rm rp rs
rni rzi rmi rpi approx full ftz noftz sat satfinite relu oob NaN xorsign abs hi lo wide cc
shiftamt clamp wrap po shr7 shr15 add min max and or xor eq ne lt le gt ge ls hs equ neu ltu leu gtu geu num nan f4e b4e
rc8 ecl ecr rc16"""
# ptxas lets these through, but the ISA gives them no meaning. It also ignores `testp`'s modifiers on any instruction.
MEANINGLESS = re.compile(
    r"testp\.f\d+ | (addc|subc|madc)\.(sat\.s32|(lo\.|hi\.)?[su]16) | vset.*\.(lo|ls|hi|hs)\. | fma.*\.r[zmp]\..*bf16",
    re.VERBOSE,
)


@pytest.fixture
def refusals(monkeypatch):
    """What ptxas has against each of some instructions, or nothing."""
    monkeypatch.setattr(assemblers, "log_text", partial(assemblers.log_text, lines=None))

    def ask(instructions):
        starts = range(0, len(instructions), AT_ONCE)
        return [why for start in starts for why in ask_once(instructions[start : start + AT_ONCE])]

    def ask_once(instructions):
        with pytest.raises(assemblers.Rejected) as refused:
            assemblers.Assembler("sm_90a", 0).assemble(FRAME.format("\n".join(f"{x};" for x in instructions)))
        errors = dict(re.findall(r"line (\d+); error\s*: (.*)", refused.value.log))
        assert str(FIRST_LINE + len(instructions)) in errors, refused.value.log[-500:]
        return [errors.get(str(FIRST_LINE + place), "") for place in range(len(instructions))]

    return ask


def written(form, meaning, retype=lambda kind, is_result: kind):
    """With the operands that `meaning` takes."""
    results = [f"r{width(retype(kind, True))}" for kind in meaning.results]
    sources = [f"r{width(retype(kind, False))}" for kind in meaning.sources]
    if isinstance(meaning, MemoryOperation):
        if meaning.count > 1:
            results, sources = (["{" + ", ".join(side) + "}"] if side else [] for side in (results, sources))
        address = "[passed]" if "param::func" in form else "[r64]"
        return as_written(form, [*results, address, *sources])
    if isinstance(meaning, Computation):
        results = results[: len(results) - meaning.writes_carry]
        sources = sources[: len(sources) - meaning.reads_carry]
        sources = ["1" if place in meaning.immediates else source for place, source in enumerate(sources)]
    return as_written(form, ["|".join(results), *sources] if results else sources)


@pytest.mark.full
def test_ptxas_accepts_every_form_that_the_table_lists(refusals):
    forms = all_listed_forms()
    assert [form for form in forms if isinstance(meaning_of(form), Missing)] == []
    instructions = [written(form, meaning_of(form)) for form in forms]
    assert [(x, why) for x, why in zip(instructions, refusals(instructions), strict=True) if why] == []


def near_misses(form, modifiers):
    """Forms with one modifier more, less or other, or with another type, each with likely operands."""
    meaning = meaning_of(form)
    parts = Form(form)
    words = [parts.opcode, *parts.modifiers]
    shorter = [words[:place] + words[place + 1 :] for place in range(1, len(words))]
    longer = [[*some, modifier] for some in (words, *shorter[-1:]) for modifier in modifiers if modifier not in some]
    for changed in shorter + longer:
        other = ".".join(changed + parts.types)
        yield other, partial(written, other, meaning)
    for place, old in enumerate(parts.types):
        for new in TYPE_NAMES:
            if new[1:] in ("2", "4"):  # no register has these
                continue
            other = ".".join([*words, *parts.types[:place], new, *parts.types[place + 1 :]])

            def retype(kind, is_result, old=old, new=new, place=place):
                is_meant = len(parts.types) == 1 or is_result == (place == 0)
                return new if kind == old and is_meant else kind

            yield other, partial(written, other, meaning, retype)


@pytest.mark.full
def test_the_table_lacks_no_near_miss_that_ptxas_accepts(refusals):
    choose = random.Random(0).choice
    lacking = {}
    for row in ROWS:
        for opcode in row.opcodes if not row.is_untried else ():
            for line in row.modifiers:
                own_words = [word for word in re.findall(r"[\w:]+", " ".join(row.modifiers)) if word[1:3] != "::"]
                modifiers = sorted({*MODIFIERS.split(), *own_words})
                forms = list(forms_of(opcode, line, choose(types_of(row.types))))
                for form in {forms[0], choose(forms), choose(forms)}:
                    lacking |= {other: write for other, write in near_misses(form, modifiers) if not row_of(other)}
    instructions = [write() for write in lacking.values()]
    assert len(instructions) > 10_000
    accepted = [x for x, why in zip(instructions, refusals(instructions), strict=True) if not why]
    assert [x for x in accepted if not MEANINGLESS.match(x)] == []
