import re
import runpy
from pathlib import Path

import pytest

BLOCKS = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs" / "python.md").read_text(), re.S)


@pytest.mark.sampled
@pytest.mark.toolchain
@pytest.mark.filterwarnings("ignore:TRITON_DEFAULT_FP_FUSION")
@pytest.mark.parametrize(
    "block",
    [pytest.param(x, id=str(n), marks=[pytest.mark.full] if "triton" in x else []) for n, x in enumerate(BLOCKS)],
)
def test_the_examples_of_the_page_run(block, write):
    if "triton" in block:
        pytest.importorskip("triton")
    names = runpy.run_path(write(block, "example.py"))
    tests = [test for name, test in names.items() if name.startswith("test_")]
    assert tests
    for test in tests:
        test()
