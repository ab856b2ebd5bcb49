"""Arguments as kernels take them: by name, with the compiler's types, and as structs, pointers and variables."""

import re
from dataclasses import replace

import numpy as np
import pytest

import lanediff
from lanediff import Out, Type
from lanediff.backends.frontend.compile import compile_cuda
from lanediff.backends.frontend.debug_info import read_signatures
from lanediff.backends.frontend.files import CudaFile
from lanediff.backends.spec import BackendSpec
from lanediff.isolation.signatures import SignaturesOn
from lanediff.session.suites import select_case

pytestmark = pytest.mark.toolchain

CPU = "nvrtc-cpu"  # NVRTC is quicker than nvcc
BACKENDS = [CPU, *(pytest.param(name, marks=pytest.mark.gpu) for name in ("ptx-O3", "ptx-jit"))]
KERNELS = """
#define T threadIdx.x
enum class Sign : signed char { MINUS = -1, PLUS = 1 };
struct Base { int first; };
struct View : Base {
    const float* data;
    short steps[2][2];
    bool doubled;
    Sign sign;
    unsigned low : 3;
    int high : 5;
    union { int whole; float real; };
};
struct Node { Node* next; int value; };
struct Rows { int* rows[2]; };

__constant__ int table[4];
namespace tuning { __constant__ View view; }
static __device__ int calls = 100;
__device__ int* cursor;

__global__ void minus(const int* in, int* out, int by) { out[T] = in[T] - by; }
extern "C" __global__ void axpy(float* y, const float* x, float a) { y[T] = fmaf(a, x[T], y[T]); }
template <class N> __global__ void scaled(N* out, N by) { out[T] = T * by; }
__global__ void idle(const __grid_constant__ Base unused, int, int* out) { *out = 1; }
__global__ void affine(int* out, uint3 p) { out[T] = p.x + p.y * T + p.z; }
__device__ void show(float* out, const View& v) {
    out[0] = v.first; out[1] = v.data[1]; out[2] = v.steps[1][0]; out[3] = v.doubled;
    out[4] = int(v.sign); out[5] = v.low; out[6] = v.high; out[7] = v.real;
}
__global__ void by_value(float* out, View view) { show(out, view); }
__global__ void by_variable(float* out) { show(out, tuning::view); }
__global__ void optional(const int* bias, int* out) { out[T] = bias ? bias[T] : -1; }
__global__ void gather(int** rows, int* out) { out[T] = rows[T] ? *rows[T] : -1; }
__global__ void forget(int** rows, int* out) { *out = 1; rows[0] = nullptr; }
__global__ void scatter(Rows to) { to.rows[T][0] = T + 1; }
__global__ void walk(const Node* nodes, int* out) { for (auto n = nodes; n; n = n->next) *out++ = n->value; }
__global__ void look_up(int* out) { out[T] = table[T]; }
__global__ void count() { ++calls; }
__global__ void report(int* out) { *out = calls + table[0]; }
__global__ void through_cursor() { cursor[T] = 9; }
__global__ void shift(const int* from, int* to) { to[T] = from[T]; }
__global__ void reversed(int* out) {
    extern __shared__ int tile[];
    tile[16000 + T] = T;
    __syncthreads();
    out[T] = tile[16003 - T];
}
"""
VIEW = "{first: 1, data: xs, steps: [[0, 0], [-3, 0]], doubled: true, sign: -1, low: 5, high: -7, real: 0.5}"
SHOWN = "expect: {out: [1, 20, -3, 1, -1, 5, -7, 0.5]}"
FOUR = "out: {count: 4}"
# An entry, its lanes, and the rest of the case.
RIGHT = {
    "in any order": ("minus", 4, f"args: {{by: 1, {FOUR}, in: [1, 2, 3, 4]}}", "expect: {out: {iota: 0}}"),
    "by place": ("minus", 4, "args: {a: [1, 2, 3, 4], b: {count: 4}, c: 1}", "expect: {b: {iota: 0}}"),
    "extern C": ("axpy", 2, "args: {a: 0.5, x: [2, 4], y: [1, 1]}", "expect: {y: [2, 3]}"),
    "template": ("scaled<double>", 4, f"args: {{{FOUR}, by: 0.25}}", "expect: {out: {iota: 0, step: 0.25}}"),
    "cast": ("axpy", 1, "args: {y: {type: u32, value: [0], cast: true}, x: [1], a: 2}", "expect: {y: [0x40000000]}"),
    "unused": ("idle", 1, "args: {out: {count: 1}, unused: [1], parameter2: 0}", "expect: {out: [1]}"),
    "vector": ("affine", 4, f"args: {{{FOUR}, p: [0, 1, 0]}}", "expect: {out: {iota: 0}}"),
    "raw struct": ("affine", 4, f"args: {{{FOUR}, p: {{type: u32, value: [0, 1, 0]}}}}", "expect: {out: {iota: 0}}"),
    "struct to a model": ("affine", 4, f"args: {{{FOUR}, p: {{z: 2, y: 3, x: 1}}}}", "model: host.py:affine"),
    "struct": ("by_value", 1, f"args: {{out: {{count: 8}}, view: {VIEW}, xs: [10, 20]}}", SHOWN),
    "struct variable": ("by_variable", 1, f"args: {{out: {{count: 8}}, 'tuning::view': {VIEW}, xs: [10, 20]}}", SHOWN),
    "null": ("optional", 4, f"args: {{bias: null, {FOUR}}}", "expect: {out: {fill: -1}}"),
    "null as 0": ("optional", 4, f"args: {{bias: {{type: u64, value: 0}}, {FOUR}}}", "expect: {out: {fill: -1}}"),
    "in place": ("minus", 4, "args: {x: {iota: 1, count: 4}, out: x, by: 1}", "expect: {out: {iota: 0}}"),
    "offset": ("shift", 2, "args: {from: {pointer: to, start: 2}, to: [1, 2, 3, 4]}", "expect: {to: [3, 4, 3, 4]}"),
    "table": (
        "gather", 3, "args: {rows: [xs, null, {pointer: xs, start: 1}], out: {count: 3}, xs: [7, 8]}",
        "expect: {out: [7, -1, 8]}",
    ),
    "raw table": (
        "gather", 2, "args: {rows: {type: u8, fill: 0, count: 16, cast: true, pointers: {8: xs}}, out: {count: 2}, "
        "xs: {type: i32, value: [7]}}", "expect: {out: [-1, 7]}",
    ),
    "written through a struct": (
        "scatter", 2, "args: {to: {rows: [a, b]}, a: {count: 1}, b: [0]}", "expect: {a: [1], b: [2]}",
    ),
    "linked list": (
        "walk", 1, "args: {nodes: [{next: {pointer: nodes, start: 16}, value: 5}, [null, 6]], out: {count: 2}}",
        "expect: {out: [5, 6]}",
    ),
    "constant": ("look_up", 4, f"args: {{{FOUR}, table: {{iota: 0}}}}", "expect: {out: {iota: 0}}"),
    "part of a constant": ("look_up", 4, f"args: {{table: [5, 6], {FOUR}}}", "expect: {out: [5, 6, 0, 0]}"),
    "device variable": ("count", 1, "args: {calls: 7}", "expect: {calls: [8]}"),
    "pointer variable": ("through_cursor", 4, f"args: {{cursor: out, {FOUR}}}", "expect: {out: {fill: 9}}"),
    "inputs": ("minus", 2, "inputs: host.py:inputs", "expect: {out: [4, 5]}"),
}  # fmt: skip
WRONG = {
    "`x` holds f64, and the kernel takes it for f32": ("axpy", "y: [1], x: {type: f64, value: [1]}, a: 1"),
    "`xs` holds f32, and the kernel takes it for i32": ("gather", f"rows: [xs], {FOUR}, xs: {{type: f32, value: [1]}}"),
    "`a` is i32 here, and f32 in the kernel": ("axpy", "y: [1], x: [1], a: {type: i32, value: 1}"),
    "nothing is given for `a`": ("axpy", "y: [1], x: [1]"),
    "`x` would be in another's place": ("axpy", "x: [1], why: [1], a: 1"),
    "no kernel takes `b`": ("axpy", "y: [1], x: [1], a: 1, b: 2"),
    "`p` has no `z`": ("affine", f"{FOUR}, p: {{x: 1, y: 2}}"),
    "`w` has no meaning": ("affine", f"{FOUR}, p: {{x: 1, y: 2, z: 3, w: 4}}"),
    "has 3 members, and this has 2": ("affine", f"{FOUR}, p: [1, 2]"),
    "12 bytes in the kernel, and 8 here": ("affine", f"{FOUR}, p: {{type: u32, value: [1, 2]}}"),
    "is a `uint3` in the kernel": ("affine", f"{FOUR}, p: 1"),
    "from 0 to 7": ("by_value", f"{FOUR}, view: {VIEW.replace('low: 5', 'low: 8')}, xs: [1]"),
    "names no buffer": ("optional", f"bias: 0, {FOUR}"),
    "points to itself": ("shift", "from: to, to: from"),
    "has 16 bytes, and is given 5": ("look_up", f"{FOUR}, table: [1, 2, 3, 4, 5]"),
    "which is `__constant__`": ("shift", "from: table, to: [1], table: [1]"),
    "do not fit in 8 bytes": ("gather", f"rows: {{fill: 0, count: 1, pointers: {{4: out}}}}, {FOUR}"),
    "`nodes` has no type": ("walk", f"nodes: {{fill: 0, count: 4}}, {FOUR}"),
}
HOST = """
import numpy as np
def affine(p): return {"out": p.x + p.y * np.arange(4) + p["z"]}
def inputs(): return {"by": 1, "out": [0, 0], "in": [5, 6]}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arguments")
    (folder / "k.cu").write_text(KERNELS)
    (folder / "host.py").write_text(HOST)
    return folder


@pytest.fixture
def load(folder):
    def build(*lines):
        (folder / "case.yaml").write_text("\n".join(lines))
        return lanediff.load_case(folder / "case.yaml")

    return build


def launch(entry, lanes):
    return f'cuda: {{file: k.cu, entry: "{entry}", workgroup: {lanes}}}\nlanes: {lanes}'


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", RIGHT)
def test_a_kernel_gets_what_the_case_describes(load, name, backend):
    entry, lanes, *rest = RIGHT[name]
    lanediff.assert_conforms(load(launch(entry, lanes), *rest), backend)


@pytest.mark.parametrize("message", WRONG)
def test_what_the_kernel_cannot_take_is_refused(load, message):
    entry, args = WRONG[message]
    with pytest.raises(lanediff.InputError, match=rf"case\.yaml:3: .*{re.escape(message)}"):
        load(launch(entry, 1), f"args: {{{args}}}")


def test_one_buffer_for_two_parameters_can_race(load):
    case = load(launch("shift", 4), "args: {from: {pointer: to, start: 1}, to: {iota: 0, count: 5}}", "compare: none")
    with pytest.raises(lanediff.Unsafe, match="data race"):
        lanediff.assert_conforms(case, CPU)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_pointer_that_the_kernel_clears_is_a_change(load, backend):
    case = load(launch("forget", 1), "args: {rows: [out], out: [0]}", "expect: {out: [1]}")
    with pytest.raises(lanediff.InvalidProgram, match="changed `rows`"):
        lanediff.assert_conforms(case, backend)


SEQUENCE = """
cuda: {file: k.cu, workgroup: 1}
args: {calls: 0, table: [10], out: {count: 4}, more: {count: 4}}
steps:
  - {repeat: 3, steps: [{launch: count, lanes: 1}]}
  - read: {calls: {expect: [3]}}
  - {launch: reversed, lanes: 4, workgroup: 4, shared_bytes: 65536}
  - upload: {table: {start: 0, value: [20]}}
  - {launch: report, lanes: 1}
  - {launch: minus, lanes: 4, workgroup: 4, args: [out, more, 1]}
  - {launch: optional, lanes: 1, args: {bias: null, out: {pointer: more, start: 3}}}
expect: {out: [23, 2, 1, 0], more: [22, 1, 0, -1]}
"""


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_kernels_of_a_sequence_share_the_files_variables(load, backend):
    lanediff.assert_conforms(load(SEQUENCE), backend)


@pytest.mark.parametrize("backend", BACKENDS)
def test_what_one_case_set_is_gone_in_the_next(load, backend):
    for args, answer in (("calls: 1, table: [2], ", 3), ("", 100)):
        case = load(launch("report", 1), f"args: {{{args}out: {{count: 1}}}}", f"expect: {{out: [{answer}]}}")
        lanediff.assert_conforms(case, backend)


def test_python_binds_keywords_by_name_and_types_plain_numbers(folder):
    axpy = lanediff.cuda_kernel(folder / "k.cu", "axpy", 2, CPU)
    assert axpy.run(2, x=np.float32([2, 4]), a=0.5, y=np.float32([1, 1]))["y"].tolist() == [2, 3]
    with pytest.raises(lanediff.InputError, match="`x` holds float64, and the kernel takes it for float32"):
        axpy.run(2, y=np.float32([1, 1]), x=np.ones(2), a=1)
    with pytest.raises(lanediff.InputError, match="`a` is f64 here"):
        axpy.run(2, y=np.float32([1, 1]), x=np.float32([1, 1]), a=np.float64(1))
    with pytest.raises(lanediff.InputError, match="another's place"):
        axpy.run(2, x=np.float32([1, 1]), why=np.float32([1, 1]), a=1)


def test_python_passes_null_and_the_bytes_of_a_struct(folder):
    optional = lanediff.cuda_kernel(folder / "k.cu", "optional", 1, CPU)
    assert optional.run(1, bias=None, out=Out(np.int32, 1))["out"].tolist() == [-1]
    affine = lanediff.cuda_kernel(folder / "k.cu", "affine", 2, CPU)
    affine.check(2, {"out": [4, 6]}, out=Out(np.int32, 2), p=np.uint32([1, 2, 3]).tobytes())


def test_python_makes_one_buffer_of_arrays_that_share_memory(folder):
    shift = lanediff.cuda_kernel(folder / "k.cu", "shift", 2, CPU)
    axpy = lanediff.cuda_kernel(folder / "k.cu", "axpy", 2, CPU)
    both = np.float32([1, 2])
    assert axpy.run(2, y=both, x=both, a=1)["x"].tolist() == [2, 4]
    row = np.arange(5, dtype=np.int32)
    shift.check(2, {"target": [0, 1, 4]}, source=row[:3], target=row[2:])
    with pytest.raises(lanediff.Unsafe, match="data race"):
        shift.run(2, source=row[:-1], target=row[1:])
    with pytest.raises(lanediff.InputError, match="overlap"):
        shift.run(2, source=row, target=row[::2])
    assert row.tolist() == [0, 1, 2, 3, 4]


def test_the_pages_first_example(write, examples):
    page = (examples.parent / "docs/arguments.md").read_text()
    source, case, *_ = re.findall(r"```\w+\n(.*?)```", page, re.S)
    write(source, "weigh.cu")
    lanediff.assert_conforms(lanediff.load_case(write(case)), CPU)


def test_a_file_that_only_nvcc_compiles_has_signatures_too(write):
    source = """
        #ifdef __CUDACC_RTC__
        #error not for NVRTC
        #endif
        #include <cuda.h>
        namespace { __device__ short hidden[2]; }
        static __global__ void k(const __grid_constant__ CUtensorMap map, short* out) { *out = hidden[1]; }
    """
    write(source, "k.cu")
    args = "map: {tensor_map: out, extents: [8], box: [8]}, hidden: [1, 2], out: {fill: 0, count: 8}"
    case = f"{launch('k', 1)}\nargs: {{{args}}}\nexpect: {{out: {{start: 0, value: [2]}}}}"
    lanediff.assert_conforms(lanediff.load_case(write(case)), "cpu")


def test_nvcc_reads_the_signatures_when_nvrtc_takes_too_long(write, tmp_path, monkeypatch):
    monkeypatch.setenv("LANEDIFF_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("lanediff.isolation.signatures.NVRTC_PATIENCE", 0.001)
    kernel = lanediff.cuda_kernel(write("__global__ void k(short* out, short x) { *out = x; }", "k.cu"), "k", 1, CPU)
    assert kernel.run(1, x=-2, out=Out(np.int16, 1))["out"].tolist() == [-2]


def test_a_base_as_cuda_13_0_shows_it_gives_the_members_that_it_gives_later():
    """13.0 shows a base as a member `__b_4Base`. Later releases drop such a member, so it is renamed in the PTX."""
    source = """
        struct Base { int first; };
        struct Derived : Base { short second; };
        struct Shown { Base the_4Base; short second; };
        __global__ void k(Derived derived, Shown shown) {}
    """
    compiled = compile_cuda(replace(CudaFile.of_text(source), flags=("-G",)), ["k"])
    spelled = r"(?:,|\s+\.b8)\s*".join(map(str, b"the_4Base"))
    ptx, renamed = re.subn(spelled, ",".join(map(str, b"__b_4Base")), re.sub("//.*", "", compiled.ptx))
    assert renamed == 1
    derived, shown = read_signatures(ptx, compiled.entries).kernels["k"]
    assert shown.layout.members == derived.layout.members
    assert [(member.name, member.offset) for member in shown.layout.members] == [("first", 0), ("second", 4)]


# It should give a - b. Taken in their order, the arguments would hide that it does not.
BACKWARDS = "__global__ void k(const int* a, const int* b, int* out) { *out = (*b - *a) * SCALE; }"
BACKWARDS_CASE = """
cuda: {file: k.cu, entry: k, workgroup: 1, SETTINGS}
lanes: 1
args: {b: {type: i32, value: [2]}, a: {type: i32, value: [7]}, out: {type: i32, count: 1}}
expect: {out: [5]}
"""


@pytest.mark.full
@pytest.mark.parametrize(
    ("settings", "flag", "exit_code", "said"),
    [
        ("", "--pre-include=headers/scale.h", 2, "its signature cannot be read"),
        ("define: {SCALE: 1}", "--pre-include=headers/scale.h", 1, "DIVERGED"),
        ("", "-DSCALE=1", 1, "DIVERGED"),
    ],
    ids=["refused", "after the fix", "a macro"],
)
def test_a_file_that_needs_the_command_line_does_not_pass_unchecked(cli, write, settings, flag, exit_code, said):
    write(BACKWARDS, "k.cu")
    write("#define SCALE 1\n", "headers/scale.h")
    done = cli("run", write(BACKWARDS_CASE.replace("SETTINGS", settings)), "--backend", CPU, f"--nvrtc-flag={flag}")
    assert (done.returncode, said in done.stdout) == (exit_code, True), done.stdout


@pytest.mark.parametrize(
    "settings",
    [
        {"nvrtc_flags": ("--define-macro=ITEM=Wide", "--include-path=headers")},
        {"compiler": "clang++ -D ITEM=Wide -Iheaders {source} -o {ptx}"},
    ],
)
def test_the_command_lines_macros_and_folders_decide_a_parameters_type(write, tmp_path, monkeypatch, settings):
    monkeypatch.chdir(tmp_path)
    write("typedef double Wide;\n", "headers/wide.h")
    source = '#ifndef ITEM\n#define ITEM int\n#else\n#include "wide.h"\n#endif\n__global__ void k(ITEM* out) {}'
    write(source, "k.cu")
    ref = select_case([write(f"{launch('k', 1)}\nargs: {{out: [1]}}\nexpect: {{out: [1]}}")])
    case = replace(ref, signatures=SignaturesOn(BackendSpec("cpu", **settings))).build()
    assert (ref.build().subject.buffers["out"].type, case.subject.buffers["out"].type) == (Type.I32, Type.F64)


@pytest.mark.full
def test_python_refuses_a_file_that_does_not_compile_for_debugging(write):
    path = write(f"#ifndef __CUDACC_DEBUG__\n#define SCALE 1\n#endif\n{BACKWARDS}", "k.cu")
    with pytest.raises(lanediff.InputError, match="its signature cannot be read"):
        lanediff.cuda_kernel(path, "k", 1, CPU).run(1, b=np.int32([2]), a=np.int32([7]), out=Out(np.int32, 1))


def test_optimised_debugging_hides_no_signature(write):
    kernel = lanediff.cuda_kernel(write(BACKWARDS, "k.cu"), "k", 1, CPU, define={"SCALE": 1}, flags=["--dopt=on"])
    assert kernel.run(1, b=np.int32([2]), a=np.int32([7]), out=Out(np.int32, 1))["out"].tolist() == [-5]
