"""The pipelined kernels of examples/hopper pass, and without any one of their waits, arrivals or fences they do not."""

import re
import shutil
from pathlib import Path

import pytest

import lanediff

pytestmark = pytest.mark.toolchain

EXAMPLES = Path(__file__).parents[2] / "examples" / "hopper"
FILES = {"gemm-mma": "gemm_mma.cu", "gemm-wgmma": "gemm_wgmma.cu", "attention": "attention.cu"}
PRODUCT = "multiply_add(sums,"
# The case, a statement and which of its kind it is, text on each line that must be reported, and what must be said.
REMOVALS = [
    ("gemm-mma", "wait_for_copies<STAGES - 2>();", 0, ["fill(stages[step]", "load_tiles"], "cp.async.wait_group"),
    ("gemm-mma", "__syncthreads();", 0, ["fill(stages[step]", "load_tiles"], "`__syncthreads()` after the wait"),
    ("gemm-mma", "commit_copies();", 0, ["fill(stages[step]", "load_tiles"], "pending"),
    ("gemm-mma", "commit_copies();", 1, ["fill(stages[", "load_tiles"], "pending"),
    ("attention", "wait_for_copies<0>();", 0, ["fill(queries", "load_tiles(a"], "cp.async.wait_group"),
    ("attention", "__syncthreads();", 0, ["fill(queries", "load_tiles(a"], "`__syncthreads()` after the wait"),
    ("attention", "commit_copies();", 0, ["fill(queries", "load_tiles(a"], "pending"),
    ("attention", "commit_copies();", 1, ["fill(keys[(step", "load_tiles(b"], "pending"),
    ("gemm-wgmma", "__syncthreads();", 0, ["init(&s.empty", "wait(&s.empty"], "data race"),
    (
        "gemm-wgmma",
        "wait(&s.empty[stage], step / STAGES % 2 ^ 1);",
        0,
        ["init(&s.full", "arrive_expecting("],
        "wait for each",
    ),
    ("gemm-wgmma", "arrive_expecting(&s.full[stage], sizeof s.a[0] + sizeof s.b[0]);", 0, ["wait(&s.full"], "deadlock"),
    ("gemm-wgmma", "wait(&s.full[stage], step / STAGES % 2);", 0, ["load_box(s.a", PRODUCT], "data race"),
    ("gemm-wgmma", 'ASM("wgmma.fence.sync.aligned;" ::);', 0, [PRODUCT], "no `wgmma.fence`"),
    ("gemm-wgmma", 'ASM("wgmma.commit_group.sync.aligned;" ::);', 0, [PRODUCT, "load_box(s.a"], "wgmma.commit_group"),
    ("gemm-wgmma", 'ASM("wgmma.wait_group.sync.aligned 1;" ::);', 0, [PRODUCT, "load_box(s.a"], "wgmma.wait_group"),
    ("gemm-wgmma", "arrive(&s.empty[(step - 1) % STAGES]);", 0, ["wait(&s.empty"], "still lacks 2 of 2 arrivals"),
    ("gemm-wgmma", 'ASM("wgmma.wait_group.sync.aligned 0;" ::);', 0, [PRODUCT, "= sums[i]"], "may still be adding"),
    ("gemm-wgmma", 'ASM("fence.proxy.async;" ::);', 0, ["= sums[i]", "store_box(c_map"], "no proxy fence"),
    ("gemm-wgmma", 'ASM("bar.sync %0, 128;" ::"r"(1 + role));', 0, ["= sums[i]", "store_box(c_map"], "data race"),
]


def judge(folder, name, backend="cpu"):
    lanediff.assert_conforms(lanediff.load_case(folder / "hopper.yaml", f"hopper/{name}"), backend)


@pytest.mark.full
@pytest.mark.parametrize("backend", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", FILES)
def test_kernel_agrees_with_its_model(name, backend):
    judge(EXAMPLES, name, backend)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["gemm-mma", "gemm-wgmma"])
def test_a_product_has_the_same_bits_on_a_gpu(tmp_path, name):
    cases = shutil.copytree(EXAMPLES, tmp_path / "hopper") / "hopper.yaml"
    cases.write_text(re.sub(r"model: .*\ncompare: .*", "needs: sm_90a", cases.read_text()))
    [result] = lanediff.run(cases, f"hopper/{name}", backend="ptx-O3").results
    assert result.status == "pass" and result.words_compared >= 24000


def lines_of_calls(hazard, file, source):
    """The text of each line that it quotes, and of the kernel's line where that is in a function that it calls."""
    numbers = map(int, re.findall(rf"{file}:(\d+)", hazard.message))
    return "\n".join(source.split("\n")[number - 1] for number in numbers)


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "statement", "which", "lines", "words"),
    [
        pytest.param(*row, id=f"{row[0]}: {row[1][:32]}", marks=[pytest.mark.full] if n % 6 else [])
        for n, row in enumerate(REMOVALS, 1)
    ],
)
def test_a_removed_wait_is_reported_at_its_lines(tmp_path, name, statement, which, lines, words):
    folder = shutil.copytree(EXAMPLES, tmp_path / "hopper")
    source = (folder / FILES[name]).read_text()
    start, stop = list(re.finditer(re.escape(statement), source))[which].span()
    (folder / FILES[name]).write_text(f"{source[:start]};{source[stop:]}")
    with pytest.raises(lanediff.Unsafe) as caught:
        judge(folder, name)
    told = [(lines_of_calls(x, FILES[name], source), str(x)) for x in (caught.value, *caught.value.others)]
    assert any(all(line in quoted for line in lines) and words in text for quoted, text in told), str(caught.value)
