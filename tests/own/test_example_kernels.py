"""The kernels of examples/kernels pass, and each one's classic mistakes are found at their lines without a GPU."""

import re
import shutil
from pathlib import Path

import pytest

import lanediff
from lanediff.reference.errors import InvalidProgram

EXAMPLES = Path(__file__).parents[2] / "examples" / "kernels"
DOCUMENTS = {
    re.search(r"^name: (.*)", text, re.M)[1]: text for text in (EXAMPLES / "kernels.yaml").read_text().split("---\n")
}

# By case: the text to change, what it becomes, and text on the line that must be reported.
OFF_BY_ONE = {
    "reduce-shuffle": ("i < n;", "i <= n;", "sum += values[i]"),
    "reduce-shared": ("i < n ?", "i <= n ?", "values[i]"),
    "reduce-syncwarp": ("i < n ?", "i <= n ?", "values[i]"),
    "reduce-last-block": ("block < gridDim.x", "block <= gridDim.x", "partial[block]"),
    "scan": ("base + k < n; k", "base + k <= n; k", "prefix[base + k]"),
    "histogram": ("bin < BINS; bin += blockDim.x) local", "bin <= BINS; bin += blockDim.x) local", "local[bin] = 0"),
    "transpose": ("y + j < width", "y + j <= width", "flipped[("),
    "matmul": ("start + ty < k", "start + ty <= k", "right[ty][tx] ="),
    "stencil": ("0, height - 1)", "0, height)", "now[y * width + x]"),
    "convolve": ("min(i + 2, n - 1)", "min(i + 3, n - 1)", "WEIGHTS[j - i + 2]"),
    "layer-norm": ("i < columns; i += blockDim.x) y[i]", "i <= columns; i += blockDim.x) y[i]", "gain[i]"),
    "bitonic-sort": ("if (i < n) keys", "if (i <= n) keys", "keys[i] = held[tid]"),
    "compact": ("i < n ?", "i <= n ?", "values[i]"),
    "count-keys": ("if (i < n)", "if (i <= n)", "keys[i]"),
    "hash-insert": ("i >= n", "i > n", "keys[i]"),
    "bfs-step": ("i >= size", "i > size", "frontier[i]"),
    "spin-lock": ("i >= n", "i > n", "scores[i]"),
    "saxpy": ("i >= quads", "i > quads", "u = x[i]"),
    "grayscale": ("i >= n", "i > n", "pixels[i]"),
    "half-relu": ("i < n / 2", "i <= n / 2", "(x)[i]"),
    "bfloat-residual": ("i < pairs", "i <= pairs", "stream[i]"),
    "median": ("window[15]", "window[14]", "window[at] ="),
    "fractions": ("i >= n", "i > n", "{tops[i], bottoms[i]}"),
    "math-library": ("i >= n", "i > n", "inputs[i]"),
    "wide-integers": ("i >= n", "i > n", "x = a[i]"),
    "spmv": ("i < n", "i <= n", "rows[i]"),
    "reverse": ("setp.lt.u32 inside", "setp.le.u32 inside", "ld.b32 value"),
}
# These take seconds to compile, so the bound is changed in the case and not in the source.
BOUND_RAISED = {
    "reduce-groups": ("value: 300", "value: 301", "a[i] * b[i]"),
    "softmax": ("groups: [5,", "groups: [6,", "std::fmax(top, row[i])"),
    "cub-reduce": ("value: 300", "value: 301", "values[i]"),
    "cub-scan": ("value: 700", "value: 701", ".Load(values + start"),
    "cub-sort": ("value: 450", "value: 451", "? keys[first + k]"),
}
# The case, which of its barriers goes, and text on each of the two lines that must be reported.
BARRIERS = [
    ("reduce-shuffle", 0, "partial[warp] = sum", "partial[lane]"),
    ("reduce-shared", 0, "tree[tid] = i", "tree[tid] +="),
    ("reduce-shared", 1, "tree[tid] +=", "tree[tid] +="),
    ("reduce-syncwarp", 0, "mine[lane] = i", "mine[lane] = max"),
    ("reduce-last-block", 0, "tree[tid] = i", "tree[tid] +="),
    ("reduce-last-block", 1, "is_last = atomicInc", "if (is_last)"),
    ("reduce-groups", 0, "partial[tile.meta_group_rank()] =", "partial[tile.thread_rank()]"),
    ("scan", 0, "tree[k] = base", "tree[right] += tree"),
    ("scan", 2, "tree[right", "prefix[base + k]"),
    ("histogram", 0, "local[bin] = 0", "atomicAdd(&local"),
    ("histogram", 1, "atomicAdd(&local", "if (local[bin])"),
    ("transpose", 0, "= matrix[", "flipped[("),
    ("matmul", 0, "[ty][tx] =", "sum += left"),
    ("matmul", 1, "sum += left", "[ty][tx] ="),
    ("stencil", 0, "tile[j][i] = now", "next[y * width + x]"),
    ("layer-norm", 0, "partial[threadIdx.x / 32] =", "partial[threadIdx.x % 32]"),
    ("layer-norm", 1, "partial[threadIdx.x % 32]", "partial[threadIdx.x / 32] ="),
    ("bitonic-sort", 0, "held[tid] = i", "float low = held"),
    ("bitonic-sort", 1, "held[tid] = high", "float low = held"),
    ("cub-scan", 0, ".Load(values + start", ".InclusiveSum("),
    ("reverse", 0, "st.shared", "ld.shared"),
]
# The case, which of its fences goes, text on the two lines, and the side that the cure must name.
FENCES = [
    ("reduce-last-block", 0, "partial[blockIdx.x] =", "partial[block]", "writer"),
    ("reduce-last-block", 1, "partial[blockIdx.x] =", "partial[block]", "reader"),
    ("spin-lock", 0, "best[0]", "best[0]", "reader"),
    ("spin-lock", 1, "best[0]", "best[0]", "writer"),
]
BARRIER = re.compile(r"__syncthreads\(\);|__syncwarp\(\);|block\.sync\(\);|bar\.sync 0;")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(EXAMPLES, tmp_path_factory.mktemp("own") / "kernels")


def file_of(name):
    return re.search(r"file: ([\w.]+)", DOCUMENTS[name])[1]


def judge(folder, name, document=None, source=None, backend="cpu", kind="f32"):
    (folder / file_of(name)).write_text(source or (EXAMPLES / file_of(name)).read_text())
    (folder / "variant.yaml").write_text(document or DOCUMENTS[name])
    matrix = [f"variant/{name}[type={kind}]"] * ("\nmatrix:" in DOCUMENTS[name])
    lanediff.assert_conforms(lanediff.load_case(folder / "variant.yaml", *matrix), backend)


def reported(folder, name, **changes):
    """The message, and the text of the lines that it points to."""
    with pytest.raises(InvalidProgram) as caught:
        judge(folder, name, **changes)
    lines = (folder / file_of(name)).read_text().split("\n")
    assert caught.value.where.endswith(f"{file_of(name)}:{caught.value.lines[-1]}")
    return caught.value.message, [lines[number - 1] for number in caught.value.lines]


def changed(text, old, new):
    assert text.count(old) == 1
    return text.replace(old, new)


def test_every_kernel_has_its_variants():
    assert DOCUMENTS.keys() == OFF_BY_ONE.keys() | BOUND_RAISED.keys()
    with_barriers = {name for name in DOCUMENTS if BARRIER.search((EXAMPLES / file_of(name)).read_text())}
    assert with_barriers == {name for name, *_ in BARRIERS}
    fences = sum((EXAMPLES / file_of(name)).read_text().count("__threadfence") for name in DOCUMENTS)
    assert fences == len(FENCES)


def tiered(name, *rest, **options):
    """Of those that take seconds to compile, the quick tier has one."""
    is_slow = name in BOUND_RAISED and name != "cub-reduce"
    return pytest.param(name, *rest, marks=[pytest.mark.full] if is_slow else [], **options)


@pytest.mark.sampled
@pytest.mark.toolchain
@pytest.mark.parametrize("backend", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("name", "kind"), [*(tiered(name, "f32") for name in DOCUMENTS), ("math-library", "f64")])
def test_kernel_agrees_with_its_model(folder, name, kind, backend):
    judge(folder, name, backend=backend, kind=kind)


@pytest.mark.sampled
@pytest.mark.toolchain
@pytest.mark.parametrize("name", [tiered(name) for name in DOCUMENTS])
def test_bound_off_by_one_is_reported_at_its_line(folder, name):
    old, new, culprit = (OFF_BY_ONE | BOUND_RAISED)[name]
    if name in BOUND_RAISED:
        message, [line] = reported(folder, name, document=changed(DOCUMENTS[name], old, new))
    else:
        message, [line] = reported(folder, name, source=changed((EXAMPLES / file_of(name)).read_text(), old, new))
    assert "out of bounds" in message
    assert culprit in line


@pytest.mark.sampled
@pytest.mark.toolchain
@pytest.mark.parametrize("instead", ["nothing", pytest.param("a fence", marks=pytest.mark.full)])
@pytest.mark.parametrize(("name", "which", "first", "second"), [tiered(*x, id=f"{x[0]}-{x[1]}") for x in BARRIERS])
def test_missing_barrier_is_reported_at_both_lines(folder, name, which, first, second, instead):
    source = (EXAMPLES / file_of(name)).read_text()
    start, stop = list(BARRIER.finditer(source))[which].span()
    fence = "membar.cta;" if file_of(name).endswith(".ptx") else "__threadfence_block();"
    message, lines = reported(folder, name, source=source[:start] + {"a fence": fence}.get(instead, "") + source[stop:])
    assert message.startswith("data race on shared")
    assert any(first in a and second in b for a, b in (lines, lines[::-1])), message


@pytest.mark.full
@pytest.mark.toolchain
@pytest.mark.parametrize("instead", ["", "__threadfence_block();"], ids=["nothing", "a narrower one"])
@pytest.mark.parametrize(("name", "which", "first", "second", "side"), FENCES)
def test_missing_fence_is_reported_at_both_lines_and_on_its_side(folder, name, which, first, second, side, instead):
    source = (EXAMPLES / file_of(name)).read_text()
    start, stop = list(re.finditer(r"__threadfence\(\);", source))[which].span()
    with pytest.raises(InvalidProgram, match=f"Fix: the {side}") as caught:
        judge(folder, name, source=source[:start] + instead + source[stop:])
    lines = [source.split("\n")[number - 1] for number in caught.value.lines]
    assert first in lines[0] and second in lines[1]


def atomics_between_workgroups():
    """Those on `local` are in shared memory, and only the last block adds to `total` in its kernel."""
    for name in DOCUMENTS:
        source = (EXAMPLES / file_of(name)).read_text()
        for found in re.finditer(r"atomic(Add|CAS|Exch|Inc|Min|Max)(?=\((?!&local|total, partial))", source):
            yield tiered(name, found.end(), id=f"{name}-{found[0]}")


@pytest.mark.sampled
@pytest.mark.toolchain
@pytest.mark.parametrize(("name", "position"), list(atomics_between_workgroups()))
def test_narrowed_atomic_is_reported_at_its_line(folder, name, position):
    source = (EXAMPLES / file_of(name)).read_text()
    line = source.count("\n", 0, position) + 1
    cure = rf"the atomic at \S+:{line}( \(called at \S+\))? is atomic only within one workgroup"
    with pytest.raises(InvalidProgram, match=cure):
        judge(folder, name, source=f"{source[:position]}_block{source[position:]}")
