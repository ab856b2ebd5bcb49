"""Compilers that make PTX, on the interpreter: what would be wrong on a GPU fails, and what they declare does not."""

import re

import pytest

import lanediff
from lanediff import Accuracy, Edge, Liberty, Op, Support
from lanediff.backends.frontend import chosen
from lanediff.backends.frontend.chosen import chosen_compiler
from lanediff.backends.registry import engine_for
from lanediff.backends.spec import BackendSpec
from lanediff.diagnosis.results import results_for
from lanediff.isolation.runner import Runner
from lanediff.oracle.build import build_oracle
from lanediff.oracle.judge import Judge
from lanediff.session.suites import select_cases

CASE = """
    program: |
      @kernel(workgroup=4)
      def main(xs: In[{kind}], ys: In[{kind}], out: Out[{kind}]):
          i = global_id.x
          out[i] = {form}
    lanes: 4
    args: {{xs: [11, 23, 37, 401], ys: {ys}, out: {{count: 4}}}}
"""
NO_ZERO_DIVISOR = Support(edges=frozenset(Edge) - {Edge.DIVISION_BY_ZERO})
BARE_DIVISION = (r"selp.u32 (\S+), 0xffffffff, (\S+), \S+;", r"mov.b32 \1, \2;")
DEAD_HELPER = (r"(?=\.visible \.entry)", ".func unused()\n{\nmembar.gl;\nret;\n}\n")
CALL = (r"(?=st\.global)", "call unused;\n")


class InProcess(Runner):
    def _worker(self, spec, plans=()):
        return None


@pytest.fixture
def compiled(write, monkeypatch):
    """The result on a compiler that is lanediff's emitter, with each pattern replaced."""

    def result(form, *edits, kind="f32", ys=(17, 7, 33, 49), declared=None, extra=""):
        class Edited:
            support = declared or Support()
            describe = dict

            def ptx(self, kernels, target):
                ptx = lanediff.emit_ptx(kernels, target)
                for pattern, replacement in edits:
                    ptx, count = re.subn(pattern, replacement, ptx)
                    assert count
                return ptx

        monkeypatch.setattr(chosen, "factory_named", lambda name: Edited)
        chosen_compiler.cache_clear()
        engine_for.cache_clear()
        monkeypatch.setattr("lanediff.isolation.engine_calls._latest", {})
        [ref] = select_cases([str(write(CASE.format(kind=kind, form=form, ys=list(ys)) + extra))])
        judge = Judge(InProcess(), BackendSpec("compiler-cpu", compiler="edited:Edited"), 10)
        return next(results_for(judge, [build_oracle(ref.build(), judge)]))

    return result


@pytest.mark.parametrize(
    ("form", "exact", "approximate"),
    [
        ("xs[i] / ys[i]", "div.rn", "div.full"),
        ("xs[i] / ys[i]", "div.rn", "div.approx"),
        ("sqrt(xs[i])", "sqrt.rn", "sqrt.approx"),
    ],
)
def test_an_approximation_passes_for_an_exact_operation_only_if_it_is_declared(compiled, form, exact, approximate):
    assert compiled(form).status == "pass"
    assert compiled(form, (exact, approximate)).status == "diverged"
    loose = Support(accuracies=frozenset({Accuracy(Op.DIV, ulps=2.5), Accuracy(Op.SQRT, ulps=2.5)}))
    assert compiled(form, (exact, approximate), declared=loose).status == "pass"


def test_an_approximation_that_the_kernel_asks_for_is_left_alone(compiled):
    assert compiled("rsqrt(xs[i]) * 3", extra="    compare: {out: {rtol: 1e-9}}").status == "pass"


@pytest.mark.parametrize(("liberties", "status"), [((), "diverged"), ([Liberty.FUSE], "pass")])
def test_a_compiler_may_leave_fusing_to_the_assembler_if_it_says_so(compiled, liberties, status):
    unrounded = (r"(mul|add)\.rn", r"\1")
    assert compiled("xs[i] * ys[i] + xs[i]", unrounded, declared=Support(liberties=liberties)).status == status


def test_a_compiler_may_leave_division_by_zero_undefined_and_is_judged_on_the_other_lanes(compiled):
    def status(*edits, **options):
        return compiled("xs[i] / ys[i]", BARE_DIVISION, *edits, kind="u32", ys=(1, 0, 3, 4), **options).status

    assert status() == "diverged"
    assert status(declared=NO_ZERO_DIVISOR) == "pass"
    assert status(("div.u32", "rem.u32"), declared=NO_ZERO_DIVISOR) == "diverged"


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (("out_ptr\n", "out_ptr, .param .u32 more\n"), "parameters of [8, 8, 8, 4] bytes"),
        (("maxntid 4", "maxntid 2"), "bounds forbid"),
        (("maxntid 4, 1, 1", "reqntid 2, 2"), "bounds forbid"),
        pytest.param((r"\.version .*", ""), "does not assemble", marks=pytest.mark.toolchain),
        pytest.param(("address_size 64", "address_size 32"), "32-Bit ABI", marks=pytest.mark.toolchain),
        pytest.param(("ret;", ".shared .b8 big[99999]; ret;"), "too much", marks=pytest.mark.toolchain),
    ],
)
def test_an_entry_that_cannot_be_launched_is_the_compilers_fault(compiled, edit, said):
    result = compiled("xs[i]", edit)
    assert result.failure.kind == "compiler-crash"
    assert said in result.message


@pytest.mark.parametrize(
    ("demand", "dead", "called"),
    [
        ("contains: [membar]", "diverged", "pass"),
        ("lacks: [membar]", "pass", "diverged"),
        ("before_return: [st.global]", "pass", "pass"),
        ("before_return: [membar]", "diverged", "pass"),
    ],
)
def test_a_contract_speaks_of_the_entry_and_what_it_calls(compiled, demand, dead, called):
    contract = f"    contract: {{target: sm_90, {demand}}}"
    assert compiled("xs[i]", DEAD_HELPER, extra=contract).status == dead
    assert compiled("xs[i]", DEAD_HELPER, CALL, extra=contract).status == called
