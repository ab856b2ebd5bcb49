"""docs/language.md says what the code does."""

import re
import runpy
from pathlib import Path

import lanediff
from lanediff.reference.interpreter.lanes import STEP_LIMIT
from lanediff.reference.interpreter.step_limit import MEMORY_STEPS, TRIP_STEPS
from lanediff.reference.language.ops import Op
from lanediff.reference.language.parser import parse
from lanediff.reference.types import Type

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "language.md").read_text(encoding="utf-8")


def test_the_tables_are_current_and_have_every_operation():
    script = runpy.run_path(str(DOCS / "generate.py"))
    assert script["current"](PAGE) == PAGE, "run `python docs/generate.py`"
    assert [op for op in Op if f"`{script['spelling'](op)}`" not in PAGE.replace("\\|", "|")] == []


def test_the_example_parses():
    assert list(parse(re.search(r"```python\n(.*?)```", PAGE, re.S)[1])) == ["tickets"]


def test_the_literals_have_their_stated_types_and_values():
    rows = re.findall(r"^\| `(.*)` \| `(\w+)` \| ([-\d.]+) \|$", PAGE, re.M)
    assert rows
    for expression, kind, value in rows:
        source = f"@kernel(workgroup=1)\ndef main(out: Out[{kind}]):\n    x = {expression}\n    out[0] = x"
        got = lanediff.kernel(source, "reference").run(1, out=lanediff.Out(Type(kind).dtype, 1))
        assert str(got["out"].item()) == value


def test_the_step_limit():
    assert f"{STEP_LIMIT:,} steps in loops. A trip costs {TRIP_STEPS}, plus {MEMORY_STEPS} for" in PAGE
