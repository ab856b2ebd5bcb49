"""`lanediff.load`: launches in place, on arrays and tensors as they lie in memory."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import lanediff

SOURCE = r"""
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
__global__ void axpy(float* y, const float* x, float a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = fmaf(a, x[i], y[i]);
}
__global__ void copy(int* to, long to_row, long to_column, const int* from, long from_row, long from_column) {
    long row = blockIdx.x, column = threadIdx.x;
    to[row * to_row + column * to_column] = from[row * from_row + column * from_column];
}
__global__ void narrow(__half* h, __nv_bfloat16* b, __half by, bool* odd) {
    h[threadIdx.x] = __hadd_rn(h[threadIdx.x], by);
    b[threadIdx.x] = __hneg(b[threadIdx.x]);
    odd[threadIdx.x] = threadIdx.x & 1;
}
__global__ void wide(float4* v) { v[0] = make_float4(1, 2, 3, 4); }
__global__ void reverse(int* v) {
    extern __shared__ int tile[];
    tile[threadIdx.x] = v[threadIdx.x];
    __syncthreads();
    v[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}
struct Rows { const int* data; int2 size; unsigned shift : 3; };
struct Pair { char tag; int value; };
__global__ void gather(Rows rows, int** more, Pair* pairs, int* out) {
    *out = (rows.data[rows.size.y] + more[1][rows.size.x] + !more[0]) << rows.shift;
    pairs[1].value += pairs[1].tag;
}
__constant__ int steps[2] = {1, 2};
__device__ int total = 100;
__global__ void count(int which) { total += steps[which]; }
__global__ void report(int* out) { *out = total; }
__global__ void bits(float* f, unsigned char* b) { b[0] = 1; f[1] = f[0]; }
__global__ void rank(int* out) { asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(out[blockIdx.x])); }
__device__ void store_box(const CUtensorMap& map, int x, int y) {
    __shared__ alignas(128) int tile[8];
    for (int i = 0; i < 8; ++i) tile[i] = i + 1;
    asm volatile("fence.proxy.async;" ::: "memory");
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                 :: "l"(&map), "r"(x), "r"(y), "r"((unsigned)__cvta_generic_to_shared(tile)) : "memory");
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}
__global__ void store_tile(const __grid_constant__ CUtensorMap map, int x, int y) { store_box(map, x, y); }
__global__ void store_tile_by_pointer(const CUtensorMap* map, int x, int y) { store_box(*map, x, y); }
"""
pytestmark = pytest.mark.toolchain


@pytest.fixture(scope="module")
def module(backend):
    return lanediff.load(SOURCE, backend)


def line_of(text):
    return f"source.cu:{SOURCE[: SOURCE.index(text)].count(chr(10)) + 1}"


def copy(module, to, source):
    strides = [[stride // 4 for stride in array.strides] for array in (to, source)]
    module["copy"][to.shape[0], to.shape[1]](to, *strides[0], source, *strides[1])


@pytest.mark.full
def test_it_works_in_place_under_hypothesis(module):
    @settings(max_examples=20)
    @given(arrays(np.float32, st.integers(0, 70), elements=st.integers(-99, 99)), st.integers(1, 3))
    def check(x, warps):
        y = np.ones_like(x)
        module["axpy"][3, 32 * warps](y, x, n=len(x), a=2)
        lanediff.assert_equal(y, 2 * x + 1)

    check()


VIEWS = {
    "offset": lambda a: a[1:4, 2:6],
    "transposed": lambda a: a.T[:3, :4],
    "stepped": lambda a: a[::3, ::2],
    "reversed": lambda a: a[2::-1, 7:3:-1],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_view_is_written_through_its_strides_and_nothing_else_changes(module, view):
    whole = np.arange(64, dtype=np.int32).reshape(8, 8)
    wanted = whole.copy()
    source = np.broadcast_to(np.int32([-1, -2, -3, -4]), (3, 4))
    view(wanted)[...] = source
    copy(module, view(whole), source)
    assert whole.tolist() == wanted.tolist()


def test_an_access_in_a_gap_or_beyond_a_slice_is_unsafe_and_changes_nothing(module):
    whole = np.zeros(16, np.float32)
    with pytest.raises(lanediff.Unsafe, match=rf"{line_of('fmaf')}: lane 1 reads x\[1\], which is in a gap"):
        module["axpy"][1, 4](whole[:4], np.ones(8, np.float32)[::2], 1, 4)
    with pytest.raises(lanediff.Unsafe, match=r"lane 4 reads y\[4\], out of bounds: it has 16 bytes"):
        module["axpy"][1, 5](whole[3:7], np.ones(5, np.float32), 1, 5)
    assert not whole.any()


def test_an_access_before_a_slice_or_in_its_neighbour_is_unsafe(module):
    whole = np.zeros((2, 8), np.int32)
    with pytest.raises(lanediff.Unsafe, match=r"writes to\[-1\], out of bounds"):
        module["copy"][1, 2](whole[0, 3:], 0, -1, whole[1], 0, 1)
    with pytest.raises(lanediff.Unsafe, match=r"writes to\[4\], which is in a gap"):
        module["copy"][1, 5](whole[:, :4], 0, 1, whole[:, 4:], 0, 0)


def test_arguments_that_overlap_are_one_memory(module):
    square = np.arange(9, dtype=np.int32).reshape(3, 3)
    with pytest.raises(lanediff.Unsafe, match="data race"):
        copy(module, square, square.T)
    floats = np.zeros(2, np.float32)
    module["bits"][1, 1](floats, floats.view(np.uint8))
    assert floats.view(np.uint32).tolist() == [1, 1]


def test_a_slice_keeps_its_misalignment(module):
    whole = np.zeros(9, np.float32)
    with pytest.raises(lanediff.Unsafe, match=r"misaligned address: v starts 4 bytes(.|\n)*pass a copy"):
        module["wide"][1, 1](whole[1:])
    module["wide"][1, 1](whole[4:])
    assert whole.tolist() == [0, 0, 0, 0, 1, 2, 3, 4, 0]


def test_halves_and_bools(module):
    halves = np.float16([1, 2])
    brains = np.array([3, 4], ml_dtypes.bfloat16)
    odd = np.array([True, False])
    module["narrow"][1, 2](halves, brains, 0.5, odd)
    assert (halves.tolist(), brains.tolist(), odd.tolist()) == ([1.5, 2.5], [-3, -4], [False, True])


@pytest.mark.full
def test_tensors_are_views_too(module, torch, place):
    whole = torch.arange(16, dtype=torch.int32, device=place).reshape(4, 4)
    module["copy"][2, 2](whole[2:, 1::2], 4, 2, whole[:2, :2].T, 1, 4)
    assert whole[2:].tolist() == [[8, 0, 10, 4], [12, 1, 14, 5]]
    with pytest.raises(lanediff.Unsafe, match="data race"):
        module["copy"][4, 4](whole, 4, 1, whole.T, 1, 4)
    with pytest.raises(lanediff.Unsafe, match="in a gap"):
        module["reverse"][1, 4, 16](whole[:, 0])

    halves = torch.ones(2, dtype=torch.float16, device=place, requires_grad=True)
    brains = torch.ones(2, dtype=torch.bfloat16, device=place)
    module["narrow"][1, 2](halves, brains, 1, torch.zeros(2, dtype=torch.bool, device=place))
    assert halves.tolist() == [2, 2]
    lanediff.assert_equal(brains, -torch.ones_like(brains))


def test_shared_bytes(module):
    values = np.arange(4, dtype=np.int32)
    module["reverse"][1, 4, 16](values)
    assert values.tolist() == [3, 2, 1, 0]
    with pytest.raises(lanediff.Unsafe, match="raise `shared_bytes`"):
        module["reverse"][1, 4](values)


def test_structs_tables_and_records(module):
    data = np.int32([10, 20, 30])
    pairs = np.array([(0, 0), (2, 5)], np.dtype("i1,i4", align=True))
    out = np.zeros((), np.int32)
    module["gather"][1, 1]({"data": data, "size": (1, 2), "shift": 1}, [None, data[1:]], pairs, out)
    assert (out, pairs.tolist()) == (122, [(0, 0), (2, 7)])
    with pytest.raises(lanediff.InputError, match="records of 5 bytes"):
        module["gather"][1, 1]((data, (1, 2), 1), [None, data], pairs.astype("i1,i4"), out)
    with pytest.raises(lanediff.InputError, match="has the members data, size, shift"):
        module["gather"][1, 1]((data, (1, 2)), [None, data], pairs, out)


def test_variables_last_from_launch_to_launch(backend):
    module = lanediff.load(SOURCE, backend)
    out = np.zeros(1, np.int32)
    module["count"][1, 1](1)
    module.variables["steps"][0] = 30
    module["count"][1, 1](0)
    module["report"][1, 1](out)
    assert out[0] == module.variables["total"] == 132
    with pytest.raises(lanediff.InputError, match="did you mean `total`"):
        module.variables["totl"]


STATE = """
__device__ int* saved;
__device__ int backing[2];
__device__ int* cursor = backing;
__global__ void keep(int* p) { saved = p; }
__global__ void use(int* other) { *saved = 5; }
__global__ void push(int* out) { *out = ++cursor - backing; }
__global__ void poke(int* out) { *out = ++*cursor; }
__global__ void calls(int* out) { static int so_far; *out = ++so_far; }
__global__ void point(int** table, int* to) { *table = to; }
"""


@pytest.mark.parametrize(
    ("first", "second", "lost"), [("keep", "use", "saved"), ("push", "push", "cursor"), ("calls", "calls", "so_far")]
)
def test_a_variable_that_cannot_last_is_not_quietly_reset(backend, first, second, lost):
    module = lanediff.load(STATE, backend)
    module[first][1, 1](np.zeros(1, np.int32))
    with pytest.raises(lanediff.Unsupported, match=f"an earlier launch changed `.*{lost}`"):
        module[second][1, 1](np.zeros(1, np.int32))


def test_a_variable_lasts_when_it_is_reached_through_another(backend):
    module = lanediff.load(STATE, backend)
    out = np.zeros(1, np.int32)
    module["poke"][1, 1](out)
    module["poke"][1, 1](out)
    assert out[0] == module.variables["backing"][0] == 2


def test_addresses_are_not_carried_to_another_launch_or_dropped():
    point = lanediff.load(STATE, "cpu")["point"][1, 1]
    table = np.zeros(1, np.uint64)
    point(table, np.zeros(1, np.int32))
    with pytest.raises(lanediff.InputError, match="`table` holds addresses"):
        point(table, np.zeros(1, np.int32))
    with pytest.raises(lanediff.InputError, match="changed `table`, which is a list"):
        point([None], np.zeros(1, np.int32))


def test_clusters_and_tensor_maps(module):
    ranks = np.zeros(4, np.int32)
    module["rank"].options(cluster=2)[4, 1](ranks)
    assert ranks.tolist() == [0, 1, 0, 1]
    for entry in ("store_tile", "store_tile_by_pointer"):
        whole = np.zeros((3, 12), np.int32)
        module[entry][1, 1](lanediff.tensor_map(whole[:, 4:], (2, 4)), 4, 1)
        assert (whole[1:, 8:].ravel().tolist(), whole.sum()) == ([1, 2, 3, 4, 5, 6, 7, 8], 36)


def test_a_file_of_ptx_and_its_text(examples, backend):
    path = examples / "kernels" / "reverse.ptx"
    for module in (lanediff.load(path, backend), lanediff.load(path.read_text(), backend)):
        with pytest.raises(lanediff.InputError, match="no entry `absent`"):
            module["absent"]
        values = -np.arange(64, dtype=np.int32)
        module["reverse"][1, 64](values, 64)
        assert values.tolist() == list(range(64))[::-1]


ONES = np.broadcast_to(np.float32(1), 1)
MISTAKES = {
    "takes y, x, a, n, and was given 3": lambda axpy, y: axpy[1, 1](y, y, 1),
    "`x` holds float64": lambda axpy, y: axpy[1, 1](y, np.ones(1), 1, 1),
    "`x` is a pointer": lambda axpy, y: axpy[1, 1](y, [1.0], 1, 1),
    "`n` does not fit i32": lambda axpy, y: axpy[1, 1](y, y, 1, 2**31),
    "`n` is a buffer": lambda axpy, y: axpy[1, 1](y, y, 1, y),
    "which a GPU cannot read": lambda axpy, y: axpy[1, 1](y, y.astype(">f4"), 1, 1),
    "changed `y`, which is read-only": lambda axpy, y: axpy[1, 1](ONES, y, 1, 1),
    "works in place": lambda axpy, y: axpy[1, 1](lanediff.Out(np.float32, 1), y, 1, 1),
    "no grid or block": lambda axpy, y: axpy(y, y, 1, 1),
    "not a launch": lambda axpy, y: axpy[1],
    "not a grid": lambda axpy, y: axpy[1.0, 1],
    "no GPU launches a grid": lambda axpy, y: axpy[0, 1](y, y, 1, 1),
    "no GPU launches a workgroup": lambda axpy, y: axpy[1, (64, 32)](y, y, 1, 1),
    "not a buffer of this launch": lambda axpy, y: axpy.options(compare={"z": "none"})[1, 1](y, y, 1, 1),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_refused(message):
    with pytest.raises(lanediff.InputError, match=message):
        MISTAKES[message](lanediff.load(SOURCE, "cpu")["axpy"], np.ones(1, np.float32))
