"""The `isa` suite and the sweep, with the interpreter standing in for a device, and a wrong one for a broken device."""

from dataclasses import replace

import numpy as np
import pytest

import lanediff
from lanediff.backends.cuda.assemblers import Assembler
from lanediff.backends.execute import Attempt
from lanediff.backends.spec import BackendSpec
from lanediff.diagnosis.digests import verdict_digest
from lanediff.generators.isa.exhaustive import Stretch, select_forms
from lanediff.generators.isa.operands import is_left_open
from lanediff.generators.isa.shapes import has_shape
from lanediff.generators.isa.suite import from_literals, from_registers
from lanediff.generators.isa.verdict import objection
from lanediff.isolation.runner import shared_runner
from lanediff.oracle.build import build_oracle
from lanediff.oracle.judge import Judge
from lanediff.oracle.oracle import observed
from lanediff.oracle.verdict import Verdict
from lanediff.reference.errors import LanediffError
from lanediff.reference.launch.code import CodeKind
from lanediff.reference.ptx.isa.listing import types_of
from lanediff.reference.ptx.isa.meanings import ROWS
from lanediff.reference.ptx.isa.table import listed_forms, meaning_of, row_of
from lanediff.reference.ptx.syntax.parser import parse_ptx
from lanediff.reports.records import Toolchain
from lanediff.session.suites import select_cases
from lanediff.session.sweep import SweepJob

CPU = BackendSpec("cpu")
ADD = "isa/forms[opcode=add,types=f32,operands=registers]"


def judge():
    return Judge(shared_runner(), CPU, 60)


def results_of(writer, old="", new=""):
    """From the interpreter, with some text of the kernel changed."""
    plan = writer.plan("kernel")
    kernel = plan.kernels[0]
    assert old in kernel.source.text
    changed = replace(kernel, source=replace(kernel.source, text=kernel.source.text.replace(old, new)))
    plan = plan.map_launches(lambda launch: replace(launch, kernel=changed))
    [ending] = judge().run([Attempt(plan)])
    assert ending.hazards == []
    return observed(plan, ending).buffers["results"].reshape(-1, writer.lanes)


@pytest.mark.full
@pytest.mark.toolchain
def test_every_row_has_a_case():
    covered = set()
    for row in ROWS:
        if row.modifiers and not row.is_untried:
            listed = listed_forms(row.opcodes[0], types_of(row.types)[0])
            covered |= {row for form in listed if has_shape(meaning_of(form)) and row_of(form) is row}
    for ref in select_cases(["isa"]):
        if not ref.id.startswith("isa/forms"):
            plan = ref.build().subject
            text = plan.kernels[0].source.text if plan.kinds == {CodeKind.PTX} else shared_runner().code(CPU, plan)
            covered |= {row_of(code.form) for x in parse_ptx(text).functions.values() for code in x.body}
    assert [(row.opcodes, row.types) for row in ROWS if row not in covered and not row.is_untried] == []


@pytest.mark.full
def test_the_interpreter_never_passes_itself():
    for backend in ("cpu", "reference"):
        run = lanediff.run("isa/forms[opcode=popc", "isa/protocols[entry=calls]", backend=backend)
        assert ({result.status for result in run.results}, run.exit_code) == ({"unsupported"}, 2)
    run = lanediff.run(ADD, "launch/ids", backend="cpu")
    assert (run.results[0].status, run.exit_code) == ("unsupported", 0)


@pytest.mark.parametrize(
    ("arch", "needs", "runs"),
    [("sm_90", "sm_90", True), ("sm_80", "sm_90", False), ("sm_120", "sm_90", True), ("sm_120", "sm_90a", False)],
)
def test_a_case_runs_only_on_a_gpu_that_has_its_instructions(monkeypatch, arch, needs, runs):
    monkeypatch.setattr(shared_runner(), "toolchain", lambda spec: Toolchain(arch=arch))
    assert (replace(judge(), spec=BackendSpec("ptx-O3")).unmet(needs) is None) == runs


@pytest.mark.parametrize(
    ("form", "wrong"),
    [
        ("add.rz.f32", "add.rm.f32"),
        ("mul.rn.ftz.f32", "mul.rn.f32"),
        ("cvt.rna.tf32.f32", "cvt.rn.tf32.f32"),
        ("max.NaN.bf16x2", "max.bf16x2"),
        ("mad.hi.sat.s32", "mad.hi.s32"),
        ("vmin.sat.u32.s32.s32", "vmin.u32.s32.s32"),
        ("setp.lt.and.f16x2", "setp.le.and.f16x2"),
        ("sin.approx.f32", "tanh.approx.f32"),
        ("ex2.approx.f32", "ex2.approx.ftz.f32"),
        ("atom.shared.min.s32", "atom.shared.min.u32"),
        ("red.global.inc.u32", "red.global.add.u32"),
        ("ld.volatile.shared.s8", "ld.volatile.shared.u8"),
        ("st.local.u8", "st.local.u16"),
        ("vote.sync.uni.pred", "vote.sync.all.pred"),
        ("shfl.sync.up.b32", "shfl.sync.down.b32"),
    ],
)
def test_a_device_that_mistakes_one_form_for_another_is_caught(form, wrong):
    writer = from_registers([form])
    right = results_of(writer)
    assert objection(writer.uses, right, right) is None
    assert f"`{form} " in objection(writer.uses, right, results_of(writer, f"{form} ", f"{wrong} "))


def test_a_failure_names_its_form_and_operands():
    writer = from_literals(["abs.s32"])
    message = objection(writer.uses[:9], results_of(writer), results_of(writer, "abs.s32", "mov.s32"))
    first = next(use for use in writer.uses if use.operands[0].bits[0] >> 31)
    bits = int(first.operands[0].bits[0])
    assert f"`{first.text}` of {bits:#010x} gives {bits:#010x}, not {2**32 - bits:#010x}" in message


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("forms: {opcode: plus, types: f32, operands: registers}", "not a choice for `opcode`"),
        ("forms: {opcode: ld, types: b32, operands: literals}", "takes no literals"),
        ("forms: {opcode: add, types: f32, operands: registers}\nlanes: 4", "`lanes` has no meaning"),
        ("needs: hopper\nprogram: x", "not an architecture"),
    ],
)
def test_a_mistaken_case_is_refused(write, text, message):
    [ref] = select_cases([write(text)])
    with pytest.raises(LanediffError, match=message):
        ref.needs()
        ref.build()


def test_a_known_failure_covers_no_other_wrong_instruction():
    [ref] = select_cases(["isa/forms[opcode=not,types=b32,operands=registers]"])
    oracle = build_oracle(ref.build(), judge())
    verdicts = [Verdict([LanediffError(f"{count} of 2 instructions are wrong", "")]) for count in (1, 2)]
    assert len({verdict_digest(oracle, verdict, is_repeatable=False) for verdict in verdicts}) == 2


@pytest.mark.parametrize(("form", "allowed"), [("ex2.approx.f32", 2), ("rcp.approx.f32", 1), ("div.full.f32", 2)])
def test_an_approximation_may_be_as_far_off_as_the_isa_says_and_no_more(form, allowed):
    meaning = meaning_of(form)
    operands = [np.float32([0.3, 1.7, -2.9])] * (len(meaning.sources) - 1) + [np.float32([0.7, 1.1, 5.3])]
    nearest = meaning.compute(*operands).view(np.int32)
    for steps in range(-allowed - 1, allowed + 2):
        verdicts = meaning.allows((nearest + steps).view(np.float32), *operands)
        assert set(verdicts.tolist()) == {abs(steps) <= allowed}


@pytest.mark.parametrize(("form", "passes"), [("add.f32", True), ("selp.f32", False), ("copysign.f32", False)])
def test_only_arithmetic_may_change_a_nan(form, passes):
    writer = from_registers([form])
    right = results_of(writer)
    other_nans = np.where(np.isnan(right.view(np.float32)), np.uint32(0xFFC12345), right)
    assert (objection(writer.uses, right, other_nans) is None) == passes


@pytest.mark.parametrize("write", [from_registers, from_literals])
@pytest.mark.parametrize("form", ["div.s32", "rem.s16", "fns.b32", "bfi.b64", "cos.approx.f32"])
def test_no_lane_rests_on_what_the_isa_leaves_open(write, form):
    for use in write([form]).uses:
        assert not is_left_open(use.meaning, [operand.bits for operand in use.operands]).any()


@pytest.mark.full
@pytest.mark.toolchain
def test_a_case_of_each_opcode_assembles_and_is_clean_on_the_interpreter():
    refs = select_cases(["isa"])
    for ref in {ref.id.split(",")[0]: ref for ref in refs}.values():
        oracle = build_oracle(ref.build(), judge())
        assert not oracle.hazards and not oracle.fault, ref.id
        assert Assembler("sm_90a", 0).assemble(shared_runner().code(CPU, oracle.case.subject))


@pytest.mark.parametrize("file", ["instructions", "floats", "integers", "memory", "predicates"])
def test_the_interpreter_gives_the_isas_answer_where_the_toolchain_does_not(file):
    for ref in select_cases([f"toolchain/{file}"]):
        oracle = build_oracle(ref.build(), judge())
        assert judge().verdict(oracle).status == "pass", ref.id


@pytest.mark.parametrize(
    "form", ["cvt.s64.s8", "cvt.rzi.s8.f16", "cvt.rn.f16x2.e4m3x2", "setp.lt.s16", "and.pred", "div.u16"]
)
def test_a_sweep_counts_the_inputs_that_have_a_result(form):
    count = 2 ** {"cvt.s64.s8": 8, "and.pred": 2}.get(form, 16)
    [swept] = SweepJob(form, range(count), CPU).perform()
    assert (swept.error, swept.wrong, swept.compared) == (None, 0, 0 if form == "div.u16" else count)


def test_a_sweep_finds_one_wrong_input():
    stretch = Stretch("cvt.rn.f16.f32", range(0x3F800000, 0x3F802000))
    results = results_of(stretch.writer).copy()
    results[0, 0x1000] += 1
    example = "`cvt.rn.f16.f32 %h1, %r1` of 0x3f801000 (1.0004883) gives 0x3c01 (1.001), not 0x3c00 (1.0)"
    assert stretch.judge(results) == (1, example)


def test_a_sweep_takes_small_forms_and_needs_a_device(cli):
    assert select_forms(["ex2.approx.ftz"]) == ["ex2.approx.ftz.bf16", "ex2.approx.ftz.bf16x2", "ex2.approx.ftz.f32"]
    too_wide = cli("sweep", "add.f32")
    on_the_cpu = cli("sweep", "not.b16", "--backend", "cpu")
    assert (too_wide.returncode, on_the_cpu.returncode) == (2, 2)
    assert "32 bits or fewer" in too_wide.stdout
    assert "it tests a GPU of sm_90 or later" in on_the_cpu.stdout


@pytest.mark.gpu
def test_the_gpu_passes_a_sweep_of_halves(cli):
    assert cli("sweep", "ex2.approx.f16", "cvt.f32.f16", "cvt.rn.f16x2.e4m3x2").returncode == 0
