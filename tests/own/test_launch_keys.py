"""Tensor maps, clusters and cooperative launches, from a case file to the device."""

import pytest

import lanediff
from lanediff.backends import cpu
from lanediff.backends.execute import Attempt
from lanediff.backends.spec import BackendSpec
from lanediff.isolation import engine_calls
from lanediff.reference.launch.plan import Pointer, TensorMap
from lanediff.reference.launch.tensor_map import TensorLayout, decode_tensor_map
from lanediff.reference.ptx.syntax.parser import parse_ptx
from lanediff.reference.ptx.syntax.signature import synchronises_its_grid, variable_name

pytestmark = pytest.mark.toolchain

BACKENDS = ["nvrtc-cpu", *(pytest.param(name, marks=pytest.mark.gpu) for name in ("ptx-O3", "ptx-jit"))]
KERNELS = r"""
struct alignas(64) CUtensorMap_st { unsigned long long opaque[16]; };
struct Maps { int spare; CUtensorMap_st map; };
__constant__ CUtensorMap_st kept;

__device__ void use(const CUtensorMap_st* map, float* out) {
#ifdef COPY
    __shared__ alignas(128) float tile[8];
    __shared__ unsigned long long arrived;
    unsigned to = __cvta_generic_to_shared(tile), barrier = __cvta_generic_to_shared(&arrived);
    asm volatile("{ .reg .pred done; mbarrier.init.shared.b64 [%1], 1; fence.proxy.async;"
                 "mbarrier.arrive.expect_tx.shared.b64 _, [%1], 32;"
                 "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%2, {4, 1}], [%1];"
                 "again: mbarrier.try_wait.parity.shared.b64 done, [%1], 0; @!done bra again; }"
                 :: "r"(to), "r"(barrier), "l"(map) : "memory");
    for (int i = 0; i < 8; ++i) out[i] = tile[i];
#else
    for (int i = 0; i < 32; ++i) out[i] = ((const float*)map)[i];
#endif
}
__global__ void by_value(const __grid_constant__ CUtensorMap_st map, float* out) { use(&map, out); }
__global__ void by_pointer(const CUtensorMap_st* map, float* out) { use(map, out); }
__global__ void in_struct(const __grid_constant__ Maps maps, float* out) { use(&maps.map, out); }
__global__ void in_constant(float* out) { use(&kept, out); }
"""
MAP = "{tensor_map: {pointer: matrix, start: 8}, extents: [8, 3], box: [4, 2]}"
MATRIX = "matrix: {type: f32, iota: 0, count: 32}"
WAYS = {
    "by_value": f"map: {MAP}",
    "by_pointer": f"map: {MAP}",
    "in_struct": f"maps: {{spare: 0, map: {MAP}}}",
    "in_constant": f"kept: {MAP}",
}
LAYOUT = TensorLayout("f32", extents=(8, 3), strides=(32,), box=(4, 2), steps=(1, 1))
PTX = """
.version 8.0
.target sm_90
.address_size 64
.visible .entry k(.param .u64 out) { ret; }
.visible .entry takes_a_map(.param .align 64 .b8 map[128]) { ret; }
.func workspace() { .reg .u32 %r; mov.u32 %r, %envreg1; ret; }
.visible .entry waits() { call workspace; ret; }
"""


@pytest.fixture
def load(write):
    def build(cuda, rest):
        write(KERNELS, "k.cu")
        write(PTX, "k.ptx")
        return lanediff.load_case(write(f"cuda: {{workgroup: 1, {cuda}}}\n{rest}"))

    return build


@pytest.mark.parametrize("entry", WAYS)
def test_the_interpreter_gets_its_own_encoding_wherever_the_map_is(load, entry):
    rest = f"lanes: 1\nargs: {{{WAYS[entry]}, out: {{count: 32}}, {MATRIX}}}\ncompare: none"
    plan = load(f"file: k.cu, entry: {entry}", rest).subject
    ending = interpret(plan)
    address, layout = decode_tensor_map(ending.changed["out"].tobytes())
    assert layout == LAYOUT
    assert address % 256 == 32


def interpret(plan):
    """In this process."""
    *_, ending = engine_calls.run(BackendSpec("nvrtc-cpu"), [Attempt(plan)], 60, False)
    assert not ending.hazards
    return ending


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("entry", WAYS)
def test_a_kernel_copies_the_box_that_the_map_describes(load, entry, backend):
    rest = f"lanes: 1\nargs: {{{WAYS[entry]}, out: {{count: 8}}, {MATRIX}}}\n"
    answer = "expect: {out: [20, 21, 22, 23, 28, 29, 30, 31]}"
    lanediff.assert_conforms(load(f"file: k.cu, entry: {entry}, define: {{COPY: 1}}", rest + answer), backend)


def mapped(load, keys, kind="f16"):
    args = f"args: {{map: {{{keys}}}, x: {{type: {kind}, fill: 0, count: 64}}}}"
    [launch] = load("file: k.ptx, entry: takes_a_map", f"lanes: 1\n{args}").subject.launches
    return launch.args["map"].links[0]


def test_every_key_reaches_the_layout(load):
    keys = "extents: [8, 2], strides: [64], box: [8, 2], steps: [1, 2], swizzle: 32, element: tf32, outside: nan"
    layout = TensorLayout("tf32", (8, 2), (64,), (8, 2), (1, 2), swizzle=32, fills_nan=True)
    assert mapped(load, f"tensor_map: x, {keys}") == TensorMap(Pointer("x"), layout)


@pytest.mark.parametrize(
    ("keys", "fix"),
    [
        ("extents: [], box: []", "1 to 5"),
        ("extents: [16, 2], box: [16]", "a number for each extent"),
        ("extents: [16], strides: [16], box: [16]", "but the first"),
        ("extents: [0], box: [16]", "from 1 to 2"),
        ("extents: [20, 2], box: [16, 1]", r"now \[20\] bytes"),
        ("extents: [16], box: [272]", "from 1 to 256"),
        ("extents: [16], box: [16], steps: [9]", "from 1 to 8"),
        ("extents: [16], box: [8]", "now 8 bytes, a multiple"),
        ("extents: [16, 1, 1], box: [256, 256, 4]", "fit in shared memory"),
        ("extents: [16], box: [16], swizzle: 16", "32, 64 or 128"),
        ("extents: [16], box: [64], swizzle: 32", "fit in its `swizzle`"),
        ("extents: [16], box: [16], outside: nan", "are floats"),
    ],
)
def test_what_the_driver_would_refuse_is_refused(load, keys, fix):
    with pytest.raises(lanediff.InputError, match=f"driver would refuse this tensor map\nFix: .*{fix}"):
        mapped(load, f"tensor_map: x, {keys}", "u8")


def test_a_map_starts_at_an_aligned_address(load):
    with pytest.raises(lanediff.InputError, match="multiple of 16 bytes"):
        mapped(load, "tensor_map: {pointer: x, start: 4}, extents: [8], box: [8]")


def test_the_interpreter_is_told_how_to_launch(load, monkeypatch):
    shapes = []
    monkeypatch.setattr(cpu.Interpreter, "launch", lambda self, code, shape, *_: shapes.append(shape))
    steps = "steps: [{launch: k, groups: [4, 2]}, {launch: k, lanes: 1, cluster: 1, cooperative: true}]"
    interpret(load("file: k.ptx, cluster: [2, 2]", f"args: {{out: {{type: u8, value: [0]}}}}\n{steps}").subject)
    assert [(shape.cluster, shape.cooperative) for shape in shapes] == [((2, 2, 1), False), ((1, 1, 1), True)]


@pytest.mark.parametrize(("cluster", "message"), [("2", "whole clusters"), ("[3, 6]", "up to 16")])
def test_a_cluster_that_cannot_be_launched_is_refused(load, cluster, message):
    with pytest.raises(lanediff.InputError, match=message):
        load(f"file: k.ptx, entry: k, cluster: {cluster}", "lanes: 3\nargs: {out: {type: u8, value: [0]}}")


def test_a_kernel_that_reads_the_grids_workspace_is_cooperative():
    module = parse_ptx(PTX)
    assert [entry for entry in module.entries if synchronises_its_grid(module, entry)] == ["waits"]


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("table", "table"),
        ("_ZL5table", "table"),
        ("_ZN2ns4sizeE", "ns::size"),
        ("_ZN12_INTERNAL_ab2nsL4MODEE", "ns::MODE"),
        ("_ZZ1kvE5local", "_ZZ1kvE5local"),
        ("_Z5tableIfE", "_Z5tableIfE"),
    ],
)
def test_a_variable_has_its_name_in_the_source(symbol, name):
    assert variable_name(symbol) == name


GROUPS = r"""
#include <cooperative_groups.h>
__global__ void ranks(unsigned* out) { asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(out[blockIdx.x])); }
__global__ void rotate(unsigned* first, unsigned* out) {
    first[blockIdx.x] = blockIdx.x;
    cooperative_groups::this_grid().sync();
    out[blockIdx.x] = first[(blockIdx.x + 1) % gridDim.x];
}
"""
LAUNCHES = {
    "cluster": ("entry: ranks, cluster: 2", "", "{out: [0, 1, 0, 1]}"),
    "told": ("entry: ranks, cooperative: true", "", "{out: {fill: 0}}"),
    "not told": ("entry: rotate", "first: {count: 4}, ", "{first: {iota: 0}, out: [1, 2, 3, 0]}"),
}


@pytest.mark.full
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", LAUNCHES)
def test_clusters_and_cooperative_grids_are_launched_as_such(write, load, name, backend):
    write(GROUPS, "groups.cu")
    keys, args, answers = LAUNCHES[name]
    rest = f"groups: [4]\nargs: {{{args}out: {{count: 4}}}}\nexpect: {answers}\ncompare: {{out: exact}}"
    lanediff.assert_conforms(load(f"file: groups.cu, {keys}", rest), backend)
