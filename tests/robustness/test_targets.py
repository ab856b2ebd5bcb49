"""The interpreter and the GPU get the same code, and what a GPU cannot take is never a vendor's fault."""

import shutil

import numpy as np
import pytest

import lanediff
from lanediff.backends.cuda.assemblers import Assembler
from lanediff.backends.cuda.images import Images
from lanediff.backends.cuda.ptx_text import PtxVersion, version_of, with_bodies_of
from lanediff.backends.emit.targets import runs_on
from lanediff.backends.lowering import Lowerer, Unit
from lanediff.backends.registry import descriptor_of
from lanediff.backends.spec import BackendSpec
from lanediff.reference.errors import InputError, Unsupported
from lanediff.reference.launch.code import CodeKind, OwnKernel
from lanediff.reference.source import Source

pytestmark = pytest.mark.toolchain

# The fake driver stores each lane's number, whatever the kernel is.
CASE = """
    cuda: {{file: {file}, entry: k, workgroup: 32}}
    lanes: 32
    args:
      out: {{type: u32, count: 32}}
      action: {{type: u32, value: 0}}
    expect: {{out: {{iota: 0, count: 32}}}}
"""
NUMBERING = "__global__ void k(unsigned* out, unsigned action) { out[threadIdx.x] = threadIdx.x + action; }\n"
RACY_BEFORE_HOPPER = """
    __global__ void k(unsigned* out, unsigned action) {
        __shared__ unsigned mirror[32];
        mirror[31 - threadIdx.x] = 31 - threadIdx.x + action;
    #if __CUDA_ARCH__ >= 900
        __syncthreads();
    #endif
        out[threadIdx.x] = mirror[threadIdx.x];
    }
"""
FOR_BLACKWELL = f"#if __CUDA_ARCH__ < 1000\n#error too old\n#endif\n{NUMBERING}"
COUNTING_ITS_RUNS = """
    __device__ unsigned runs[32];
    __global__ void k(unsigned* out, unsigned action) { out[threadIdx.x] = threadIdx.x + runs[threadIdx.x]++; }
"""
WITH_WGMMA = f'__global__ void fence() {{ asm volatile("wgmma.fence.sync.aligned;"); }}\n{NUMBERING}'
TELLING_ITS_TARGET = """
    __device__ unsigned runs[32];
    #ifdef __CUDA_ARCH_FEAT_SM90_ALL
    __global__ void fence() { asm volatile("wgmma.fence.sync.aligned;"); }
    #endif
    __global__ void k(unsigned* out) { out[threadIdx.x] = __CUDA_ARCH__ + runs[threadIdx.x]++; }
"""
EMITTING_PLUGIN = """
    import lanediff

    class Emitter:
        describe = dict
        ptx = staticmethod(lanediff.emit_ptx)
"""
PTX = """\
.version {version}
.target {target}
.address_size 64
.visible .entry k(.param .u64 out, .param .u32 action) {{
    .reg .b32 lane;
    .reg .b64 at;
    ld.param.u64 at, [out];
    mov.u32 lane, %tid.x;
    mad.wide.u32 at, lane, 4, at;
    st.u32 [at], lane;
    {extra}
    ret;
}}
"""


def ptx(version="8.0", target="sm_90a", extra=""):
    return PTX.format(version=version, target=target, extra=extra)


@pytest.fixture
def case(write):
    def save(text, file="k.cu", more=""):
        write(text, file)
        return write(CASE.format(file=file) + more)

    return save


@pytest.mark.full
def test_the_checks_see_the_path_that_the_device_takes(fake, case):
    case(RACY_BEFORE_HOPPER)
    assert fake.run("--backend", "cpu", "--backend", "ptx-O3", FAKE_MAJOR=8) != 0
    assert all("race" in result["failure"]["message"] for result in fake.report["results"])
    assert "--backend cpu --target sm_80" in fake.output
    assert fake.run("--backend", "ptx-jit", FAKE_MAJOR=8) != 0
    assert "race" in fake.output


@pytest.mark.full
def test_target_chooses_the_path_with_no_gpu(lab, case):
    case(RACY_BEFORE_HOPPER)
    assert lab.run("--backend", "cpu") == 0
    assert lab.run("--backend", "cpu", "--target", "sm_80") != 0
    assert "race" in lab.output


@pytest.mark.full
def test_a_file_for_a_newer_gpu_passes_on_it(fake, case):
    case(FOR_BLACKWELL)
    assert fake.run(FAKE_MAJOR=10) == 0


@pytest.mark.full
def test_types_are_read_from_a_file_for_a_newer_gpu(cli, write):
    write(FOR_BLACKWELL, "k.cu")
    write(CASE.format(file="k.cu").replace("type: u32, ", ""))
    assert cli("run", "case.yaml", "--backend", "cpu", "--target", "sm_100").returncode == 0


@pytest.mark.sampled
@pytest.mark.parametrize(("text", "file"), [(WITH_WGMMA, "k.cu"), (ptx(), "k.ptx")], ids=["cuda", "ptx"])
def test_hopper_takes_its_own_instructions_with_no_setting(fake, case, text, file):
    case(text, file)
    assert fake.run("--backend", "cuda", "--backend", "cpu") == 0


def test_ptx_for_another_gpu_is_refused_and_nobody_is_blamed(fake, case):
    case(ptx(), "k.ptx")
    assert fake.run(FAKE_MAJOR=10) == 2
    assert "is for sm_90a, which a GPU of sm_100 cannot run" in fake.output and "Blame" not in fake.output


def test_a_target_that_the_device_cannot_run_is_refused(fake, case):
    case(NUMBERING)
    assert fake.run("--target", "sm_100") == 2
    assert "the GPU is sm_90, and cannot run code for sm_100" in fake.output


@pytest.mark.full
def test_each_case_and_repeat_starts_with_fresh_variables(fake, case):
    case(COUNTING_ITS_RUNS, more="    matrix: {n: [1, 2]}\n")
    assert fake.run("--backend", "ptx-jit", "--backend", "cpu", "--repeat", 2) == 0
    calls = [call for *_, call in fake.log("calls.log") if call in ("cuModuleLoadDataEx", "cuLaunchKernel")]
    assert calls == ["cuModuleLoadDataEx", "cuLaunchKernel"] * 4


@pytest.mark.sampled
@pytest.mark.parametrize(("driver", "newest"), [(12000, (8, 0)), (12060, (8, 5)), (12080, (8, 7)), (13000, (9, 0))])
def test_a_driver_gets_a_version_that_it_reads(write, driver, newest):
    backend = descriptor_of("ptx-jit")
    spec = BackendSpec(backend.name)
    kernel = OwnKernel("k", (32, 1, 1), (), Source(NUMBERING), str(write(NUMBERING, "k.cu")))
    unit = Unit(CodeKind.CUDA, Lowerer(backend, spec, "sm_90").code(kernel), {})
    image = Images(backend, spec, "sm_90", driver).of(unit)
    assert version_of(image) == newest
    assert Assembler("sm_90", 0).objection(image) == ""


def test_what_an_older_assembler_lacks_is_unsupported_and_no_crash():
    images = Images(descriptor_of("ptx-O3"), BackendSpec("ptx-O3"), "sm_90", 13000)
    images.assembler.newest_ptx = PtxVersion(8, 0)
    assert images.of(Unit(CodeKind.CUDA, ptx("9.0"), {}))
    needs_more = Unit(CodeKind.CUDA, ptx("9.0", extra="fence.proxy.tensormap::generic.release.gpu;"), {})
    with pytest.raises(Unsupported, match=r"reads up to 8\.0"), images.explaining(needs_more):
        images.of(needs_more)


@pytest.mark.parametrize(
    ("text", "error", "said"),
    [
        (ptx(extra="add.u32 at, lane, 1;"), InputError, r"k\.ptx:11: no GPU would take this PTX: Arguments mismatch"),
        (ptx(target="sm_75", extra="redux.sync.add.u32 lane, lane, -1;"), InputError, r"requires \.target sm_80"),
        (ptx(target="sm_999"), InputError, "no GPU would take"),
        (ptx(version="80.0"), Unsupported, r"of version 80\.0"),
    ],
    ids=["operand", "instruction-too-new", "target", "version"],
)
def test_ptx_that_does_not_assemble_does_not_pass_on_the_interpreter(write, text, error, said):
    with pytest.raises(error, match=said):
        kernel = lanediff.cuda_kernel(write(text, "k.ptx"), "k", 32, "cpu")
        kernel.run(32, out=lanediff.Out(np.uint32, 32), action=np.uint32(0))


@pytest.mark.parametrize(
    ("target", "runs", "does_not"),
    [("sm_80", "sm_120", "sm_75"), ("sm_90a", "sm_90", "sm_100"), ("sm_100f", "sm_103", "sm_120")],
)
def test_which_gpus_run_a_target(target, runs, does_not):
    assert runs_on(target, runs) and not runs_on(target, does_not)


@pytest.mark.gpu
@pytest.mark.parametrize("options", [(), ("--ptxas", "ptxas"), ("--target", "sm_80"), ("--front-end", "nvrtc")])
def test_a_real_gpu_and_the_interpreter_get_the_same_code(cli, write, options):
    if "--ptxas" in options and not shutil.which("ptxas"):
        pytest.skip("needs the CUDA toolkit")
    write(TELLING_ITS_TARGET, "k.cu")
    write("{cuda: {file: k.cu, entry: k, workgroup: 32}, lanes: 32, args: {out: {type: u32, count: 32}}}")
    done = cli("run", "case.yaml", "--repeat", 2, *options)
    assert done.returncode == 0 and "4 passed" in done.stdout, done.stdout


def test_other_entries_are_emptied_and_lines_stay():
    text = ".entry a();\n.entry a() { // }\n{ x; }\n}\n/* .entry c() { */\n.entry b() {\ny;\n}"
    assert with_bodies_of(text, ["b"]) == ".entry a();\n.entry a() {\n\n}\n/* .entry c() { */\n.entry b() {\ny;\n}"


def test_a_compilers_ptx_reaches_the_gpu_and_the_assembler_takes_the_blame_for_its_own_part(fake, write):
    write(EMITTING_PLUGIN, "toy.py")
    fake.cases("behave", "miscount")
    assert fake.run("--compiler", "toy:Emitter") == 1
    assert fake.statuses == {"behave": "pass", "miscount": "diverged"}
    blame = fake.failure("miscount")["blame"]
    assert (blame["stage"], blame["evidence"]["compiler-cpu"]) == ("assembler or hardware", "pass")
    assert blame["tool"].startswith("nvJitLink") and "assembled by nvJitLink" in fake.output
