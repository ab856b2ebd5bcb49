"""`--compiler`: a command or a plug-in that makes PTX gets suites, blame, contracts, the fuzzer and reproducers."""

import json
import re
import shlex
import shutil
import subprocess

import pytest

from lanediff.backends.frontend.nvcc import installed_nvcc

pytestmark = pytest.mark.toolchain
needs_clang = pytest.mark.skipif(not shutil.which("clang"), reason="needs clang")

# These flags suit every clang from 14 on.
CLANG = (
    "clang -x cuda --cuda-device-only --cuda-gpu-arch=sm_80 -Xclang -target-feature -Xclang +ptx75 "
    "-nocudainc -nocudalib -O3 -S {source} -o {ptx}"
)
# The cases that show each bug in docs/toolchain-bugs.md, and the oldest release that was seen without it.
LLVM_BUGS = {
    r"ops/boundaries\[op=rot[lr],type=[iu]64,source=(?!literal_b)": 19,
    r"ops/conversions/cast\[type=f(32|64),result=[iu]\d+,source=literal_a": 23,
}
ON_CPU = ("--backend", "compiler-cpu", "--jobs", 1)
CASE = """
    program: |
      @kernel(workgroup=4)
      def main(xs: In[i32], out: Out[i32]):
          half = xs[global_id.x] >> 1
          out[global_id.x] = half ^ 5
    lanes: 4
    args: {xs: [-7, -8, 9, 10], out: {count: 4}}
"""
PLUGIN = """
    import lanediff

    class Sound:
        support = lanediff.Support(operations=frozenset(lanediff.Op) - {lanediff.Op.REM})

        def describe(self):
            return {"compiler": "toy", "version": "0.3"}

        def ptx(self, kernels, target):
            return lanediff.emit_ptx(kernels, target)

    class Unsigned(Sound):
        def ptx(self, kernels, target):
            return super().ptx(kernels, target).replace("shr.s32", "shr.u32")
"""


def nvcc():
    return f"{shlex.quote(installed_nvcc('').path)} -ptx -arch={{arch}} {{source}} -o {{ptx}}"


@pytest.fixture
def tampering(write):
    """A compiler that is clang, and then does this with the PTX, which is at "$2"."""

    def build(afterwards):
        command = CLANG.format(source='"$1"', ptx='"$2"')
        write(f"{command} -ffp-contract=off || exit\n{afterwards}\n", "my compiler.sh")
        return "sh 'my compiler.sh' {source} {ptx}"

    return build


@pytest.fixture
def report(cli, tmp_path):
    def run(*args):
        done = cli(*args, "--json", "out.json")
        return done, json.loads((tmp_path / "out.json").read_text())

    return run


@pytest.mark.full
def test_nvcc_is_recorded_and_kept_from_fusing(report, write):
    done, saved = report("run", write(CASE), *ON_CPU, "--compiler", nvcc())
    toolchain = saved["toolchains"]["compiler-cpu"]
    assert done.returncode == 0
    assert f"{toolchain['compiler']} {toolchain['version']}" == installed_nvcc("").name
    assert toolchain["flags"].endswith("{source} -o {ptx} --fmad=false")


@pytest.mark.full
@needs_clang
def test_clang_needs_no_cuda_headers(report):
    done, saved = report("run", "warps/algorithms", "atomics/floats", "egraph/base", *ON_CPU, "--compiler", CLANG)
    assert done.returncode == 0 and {result["status"] for result in saved["results"]} == {"pass"}
    version = subprocess.run(["clang", "-dumpversion"], capture_output=True, text=True).stdout.strip()
    assert saved["toolchains"]["compiler-cpu"]["version"].startswith(version)


@needs_clang
@pytest.mark.full
def test_clang_has_every_operation(report):
    suites = ("ops/boundaries", "ops/conversions", "ops/atomic")
    _, saved = report("run", *suites, *ON_CPU, "--compiler", CLANG, "--target", "sm_80")
    release = int(saved["toolchains"]["compiler-cpu"]["version"].partition(".")[0])
    bugs = [cases for cases, fixed in LLVM_BUGS.items() if release < fixed]
    statuses = {result["id"]: result["status"] for result in saved["results"]}
    affected = {name for name in statuses if any(re.match(cases, name) for cases in bugs)}
    assert saved["complete"] and len(affected) == 16 * len(bugs)
    too_new = {name for name in statuses if "bf16" in name}  # for the sm_80 of these flags
    assert {statuses[name] for name in too_new} == {"unsupported"}
    assert {statuses[name] for name in statuses.keys() - affected - too_new} == {"pass"}
    assert {statuses[name] for name in affected} <= {"pass", "diverged"}


@pytest.mark.full
@needs_clang
def test_a_compiler_is_not_blamed_for_a_type_that_its_own_target_lacks(report):
    case = "ops/conversions/cast[type=u8,result=bf16,source=memory]"
    _, saved = report("run", case, *ON_CPU, "--compiler", CLANG)
    [result] = saved["results"]
    assert result["status"] == "unsupported" and "{arch}" in result["failure"]["fix"]


@pytest.mark.full
@needs_clang
def test_a_miscompile_is_blamed_reduced_and_reproduced(report, cli, write, tampering, tmp_path):
    compiler = tampering('sed -i s/shr.s32/shr.u32/ "$2"')
    done, saved = report("run", write(CASE), *ON_CPU, "--compiler", compiler)
    failure = saved["results"][0]["failure"]
    assert done.returncode == 1 and failure["blame"]["stage"] == "compiler" and "NVIDIA" not in failure["fix"]
    assert compiler in shlex.split(failure["command"])

    assert cli("reduce", "case.yaml", "--backend", "compiler-cpu", "--compiler", compiler).returncode == 0
    [script] = tmp_path.glob("findings/*/compile.sh")
    assert "^" not in script.with_name("README.txt").read_text()
    seen = script.with_name("kernel.ptx").read_text()
    script.with_name("kernel.ptx").unlink()
    subprocess.run(["sh", script], cwd=tmp_path, check=True)
    assert script.with_name("kernel.ptx").read_text() == seen and "shr.u32" in seen


@pytest.mark.sampled
@needs_clang
@pytest.mark.parametrize(
    ("afterwards", "said"),
    [
        ('! grep -q shr.s32 "$2" || kill -SEGV $$', "died of signal 11"),
        ('! grep -q shr.s32 "$2" || rm "$2"', "it wrote no file"),
        ('sed -i s/shr.s32/shr.s64/ "$2"', "PTX that does not assemble"),
        ('sed -i s/kernel0/other/ "$2"', "no entry `kernel0`"),
    ],
    ids=["signal", "no-output", "invalid-ptx", "no-entry"],
)
def test_a_compiler_that_fails_costs_one_case(report, write, tampering, afterwards, said):
    done, saved = report("run", write(CASE), *ON_CPU, "--compiler", tampering(afterwards))
    [result] = saved["results"]
    assert (done.returncode, result["status"]) == (1, "crashed") and said in result["failure"]["message"]


@pytest.mark.full
@pytest.mark.parametrize(("flag", "code"), [("", 0), ("-G", 0), ("-prec-div=false", 1), ("-prec-sqrt=false", 1)])
def test_fast_division_and_roots_are_seen_with_no_gpu(cli, flag, code):
    cases = [f"ops/boundaries[op={op},type=f32,source=memory]" for op in ("div", "sqrt")]
    assert cli("run", *cases, *ON_CPU, "--compiler", f"{nvcc()} {flag}").returncode == code


@pytest.mark.full
@pytest.mark.provokes("timeout")
@needs_clang
def test_a_compiler_that_hangs_is_tried_twice_and_no_more(cli, write, tampering, tmp_path):
    hanging = tampering('if grep -q shr.s32 "$2"; then echo >> hangs; sleep 30; fi')
    assert cli("run", write(CASE), *ON_CPU, "--compiler", hanging, "--timeout", 2).returncode == 1
    assert (tmp_path / "hangs").read_text() == "\n\n"


@pytest.mark.full
@needs_clang
def test_a_contract_is_held_against_the_compilers_ptx(cli, write, tampering):
    write(CASE + "    contract: [{target: sm_80, contains: [shr.s32], lacks: [membar]}]\n")
    assert cli("run", "case.yaml", *ON_CPU, "--compiler", CLANG).returncode == 0
    done = cli("run", "case.yaml", *ON_CPU, "--compiler", tampering('sed -i "s/ret;/membar.gl; ret;/" "$2"'))
    assert done.returncode == 1 and "has a `membar`" in done.stdout


@pytest.mark.full
def test_a_users_file_goes_through_the_command(cli, write):
    write("#define STEP 3", "inc/step.h")
    write('#include "step.h"\ntemplate <int N> __global__ void k(int* out) { *out = N * STEP + BASE + MINE; }', "k.cu")
    write("""
        cuda: {file: k.cu, entry: k<2>, workgroup: 1, include: inc, define: {BASE: 10}}
        lanes: 1
        args: {out: {type: i32, count: 1}}
        expect: {out: [116]}
    """)
    done = cli("run", "case.yaml", "--backend", "cpu", "--compiler", f"{nvcc()} -DMINE=100")
    assert done.returncode == 0 and "only own kernels go through `--compiler`" in done.stdout


@pytest.mark.full
def test_a_plugin_needs_only_public_names(report, cli, write, tmp_path):
    write(PLUGIN, "toy.py")
    cases = write(CASE), write(CASE.replace(">>", "%"), "remainder.yaml")
    done, saved = report("run", *cases, *ON_CPU, "--compiler", "toy:Sound")
    assert done.returncode == 0 and "toy 0.3" in done.stdout
    assert [result["status"] for result in saved["results"]] == ["pass", "unsupported"]
    limits = ("--seed", 1, "--programs", 200, "--max-findings", 1, "--no-reduce")
    assert cli("fuzz", *ON_CPU, "--compiler", "toy:Unsigned", *limits).returncode == 1
    assert "shr.u32" in next(tmp_path.glob("findings/*/kernel.ptx")).read_text()


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("args", "said"),
    [
        (("--backend", "compiler-cpu"), "this backend has no compiler"),
        ((*ON_CPU, "--compiler", "clang {source}"), "needs `{source}` and `{ptx}`"),
        ((*ON_CPU, "--compiler", "no-such-program {source} {ptx}"), "cannot run no-such-program"),
        ((*ON_CPU, "--compiler", "false {source} {ptx}"), "cannot compile a kernel of one line"),
        ((*ON_CPU, "--compiler", "touch {source} {ptx}"), "is not PTX with that kernel's entry"),
        ((*ON_CPU, "--compiler", "sh -c 'echo .entry probe {fma.rn.f32} > $1' {source} {ptx}"), "fuses a float"),
        ((*ON_CPU, "--compiler", "absent:Compiler"), "did not start"),
        (("--backend", "cpu", "--compiler", "toy:Sound"), "no backend of this run uses `--compiler`"),
    ],
    ids=["none", "no-output", "absent", "broken", "empty", "fusing", "no-plugin", "unused"],
)
def test_a_compiler_that_cannot_be_tested_is_refused(cli, write, args, said):
    done = cli("run", write(CASE), *args)
    assert done.returncode == 2 and said in done.stdout and "\nFix: " in done.stdout


@pytest.mark.gpu
def test_nvcc_passes_on_the_gpu(report):
    done, saved = report("run", "warps/algorithms", "egraph/base", "--compiler", nvcc())
    assert done.returncode == 0 and list(saved["toolchains"]) == ["compiler"]


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs the CUDA toolkit")
def test_a_reproducer_shows_the_miscompile_on_the_gpu(cli, write, tmp_path):
    write(f'{nvcc().format(arch="$3", source="$1", ptx="$2")} --fmad=false && sed -i s/shr.s32/shr.u32/ "$2"', "cc.sh")
    assert cli("reduce", write(CASE), "--time", 0, "--compiler", "sh cc.sh {source} {ptx} {arch}").returncode == 0
    [script] = tmp_path.glob("findings/*/run.sh")
    done = subprocess.run(["sh", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "WRONG" in done.stdout, done.stdout + done.stderr
