"""`lanediff init`, and the how-to that starts with it."""

import re
import shlex

import pytest

pytestmark = pytest.mark.toolchain

EVERY_KIND = r"""
#include <cuda.h>
#include <cuda_fp16.h>
struct Rows { const float* data; int2 size; unsigned shift : 3; union { int bits; float value; }; };
struct Pair { char tag; int value; };
struct Tally { int count; };
struct Node { Node* next; int value; };
struct Empty {};
__constant__ float weights[4];
namespace ns { __global__ void __launch_bounds__(64) bounded(__half* y, const float4* null, bool on, char c) {
    int i = blockIdx.x * 64 + threadIdx.x;
    y[i] = on ? null[i].w * weights[0] : c;
} }
__global__ void tiled(float* out, const int* index, int rows, size_t columns) {
    extern __shared__ float tile[];
    int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
    tile[threadIdx.y * 16 + threadIdx.x] = index[index[y * columns + x]];
    __syncthreads();
    out[x * rows + y] = tile[threadIdx.x];
}
__global__ void nested(Rows rows, float** table, Pair* pairs, Tally* tally, Node* nodes, void* raw, Empty) {
    ((float*)raw)[threadIdx.x] = rows.data[1] + table[1][2] + pairs[3].value + tally[4].count + nodes[1].value;
}
__global__ void mapped(const __grid_constant__ CUtensorMap map, const CUtensorMap* other, double* map_data) {}
__global__ void __cluster_dims__(4, 1, 1) overloaded() {}
__global__ void overloaded(int* out, int n) { if (threadIdx.x < n) out[threadIdx.x] = 1; }
template <class T> __global__ void twice(T* v) { v[threadIdx.x] *= 2; }
template <int N> __global__ void unused(int* v) { v[threadIdx.x] = N; }
void launch() { twice<<<1, 1>>>((int*)0); twice<<<1, 1>>>((float*)0); }
"""


def follow(cli, said):
    return cli(*shlex.split(said.stdout.rpartition("Next: lanediff ")[2]))


@pytest.mark.full
def test_every_kind_of_parameter_gets_a_value_that_runs(cli, write):
    write(EVERY_KIND, "all.cu")
    done = cli("init", "all.cu")
    assert done.returncode == 0, done.stdout
    assert "has 9 kernels" in done.stdout and "variables: weights" in done.stdout
    assert len(re.findall(r"^  (?:twice<\w+>|unused)  \(no case", done.stdout, re.M)) == 2
    run = follow(cli, done)
    assert run.returncode == 0 and "7 passed" in run.stdout, run.stdout


@pytest.mark.full
def test_options_reach_the_case_as_text(cli, write, tmp_path):
    write("#define ONE 1", "{{ 1 }}: inc/one.h")
    source = '#include "one.h"\ntemplate <int N> __global__ void k(int* v) { v[0] = N + ONE + TWO + threadIdx.x; }'
    write(source, "{% x #/a b.cu")
    (tmp_path / "cases").mkdir()
    options = ["{% x #/a b.cu", "-I", "{{ 1 }}: inc", "-DTWO=int{2}", "--out", "cases/k.yaml"]
    assert "--entry 'k<float>'" in cli("init", *options).stdout
    run = follow(cli, cli("init", *options, "--entry", "k<3>", "--workgroup", "2,1", "--flag", "--use_fast_math"))
    assert run.returncode == 1 and "data race on v[0]" in run.stdout, run.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["kept.cu"], "kept.yaml exists already"),
        (["absent.cu"], "absent.cu"),
        (["host.cu"], "has no kernel"),
        (["host.cu", "--workgroup", "64,x"], "not a workgroup"),
        (["host.cu", "-I", "absent"], "not a folder"),
    ],
)
def test_a_mistake_is_refused_and_writes_nothing(cli, write, tmp_path, arguments, message):
    write("int main() {}", "host.cu")
    kept = write("mine", "kept.yaml")
    done = cli("init", *arguments)
    assert done.returncode == 2 and message in done.stdout and "Fix:" in done.stdout
    assert list(tmp_path.glob("*.yaml")) == [kept] and kept.read_text().strip() == "mine"


@pytest.mark.full
def test_the_how_to_finds_the_race_and_then_passes(cli, write, examples, tmp_path, monkeypatch):
    page = (examples.parent / "docs" / "own-kernels.md").read_text()
    [kernel] = re.findall(r"```cpp\n(.*?)```", page, re.S)
    model, test = re.findall(r"```python\n(.*?)```", page, re.S)
    write(kernel, "reverse.cu")
    for command, shown in re.findall(r"^\$ lanediff (.*)\n((?:[^$`].*\n)*)", page, re.M):
        assert shown in cli(*shlex.split(command)).stdout
    case = (tmp_path / "reverse.yaml").read_text()
    assert re.findall(r"```yaml\n(.*?)```", page, re.S)[0] in case

    write(kernel.replace("values[i];", "values[i]; __syncthreads();"), "reverse.cu")
    write(model, "model.py")
    write(re.sub("compare: none.*", "model: model.py:reverse", case), "reverse.yaml")
    assert cli("run", "reverse.yaml", "--backend", "cpu").returncode == 0
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(test, names)
    names["test_reverse"]()
