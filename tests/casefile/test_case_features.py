"""Answers, host functions, sequences, budgets and contracts, run as a user runs them."""

import re
from pathlib import Path

import pytest
from casefile_kit import holding, judged, refusal

import lanediff
from lanediff.generators.casefile.build import KEYS
from lanediff.generators.casefile.case import COUNTERS, Rule
from lanediff.generators.casefile.data import SOURCES

PAGE = (Path(__file__).parents[2] / "docs/case-files.md").read_text()
BLOCKS = re.findall(r"```yaml\n(.*?)```", PAGE, re.S)
SCALE = """\
program: |
  @kernel(workgroup=4)
  def main(values: In[u32], out: Out[u32], n: u32):
      if global_id.x < len(values):
          out[global_id.x] = values[global_id.x] * n
lanes: 3
"""
ARGS = "args: {values: [1, 2, 3], out: {count: 3}, n: {value: 2}}\n"
HOST = """
import sys
from os import system

import numpy as np

def counting(count): return np.arange(1, count + 1)
def both(n): return {"values": [1, 2, 3], "n": n}
def model(values, n, extra=0): return {"out": values * n + extra}
def vandal(values): values[:] = 0; return {"out": [2, 4, 6]}
def short(): return {"out": [2]}
def agrees(actual, expected, outputs, n): return (actual == expected).all() and outputs["values"][0] * n == actual[0]
def says_no(): return False
def explains(): return "too even"
def asserts(actual): assert actual[0] == 7
def raises(): raise ValueError("malformed graph")
def exits(): sys.exit(0)
"""
CLOSURE = """\
program: |
  @kernel(workgroup=1)
  def expand(reached: In[u32], found: InOut[u32]):
      atomic_or(found, 0, reached[0] << 1 & 31)
  @kernel(workgroup=1)
  def merge(found: In[u32], into: InOut[u32], changed: InOut[u32]):
      if found[0] & ~into[0] != 0:
          into[0] |= found[0]
          changed[0] = 1
args: {reached: [0], found: [0], changed: [0]}
"""
STEPS = """\
steps:
  - upload: {reached: [1]}
  - repeat: 16
    until_clear: changed
    steps:
      - {launch: expand, lanes: 5}
      - {launch: merge, lanes: 1, args: {into: reached}}
  - read: {reached: {start: 0, count: 1, expect: [0b11111]}}
budget:
  readback_bytes: 8
  sync_points: "< 16"
  param_upload_bytes: "< 4 * kernel_launches"
"""
SEQUENCE = CLOSURE + STEPS


def outcome(result):
    return f"{result.status}: {result.failure.message}" if result.failure else "pass"


def test_the_page_names_every_key():
    assert [key for key in (*KEYS, *COUNTERS, *SOURCES) if not re.search(rf"`\{{?{key}[`:]", PAGE)] == []


def test_the_page_s_first_example(write):
    results = lanediff.run(write(BLOCKS[0], "bucketed.yaml"), backend="cpu").results
    assert (results[0].id, [x.status for x in results]) == ("bucketed/bucketed[op=add,lanes=512]", ["pass"] * 4)


def test_the_page_s_model_sequence_and_contract(write):
    first, _, sequence, contract = BLOCKS
    write(re.search(r"```python\n(.*?)```", PAGE, re.S)[1], "sums.py")
    modelled = first.replace("[add, max]", "[add]") + "model: sums.py:bucketed\n"
    files = write(modelled + contract, "bucketed.yaml"), write(sequence, "halving.yaml")
    assert [result.status for result in lanediff.run(*files, backend="cpu").results] == ["pass"] * 3


@pytest.mark.parametrize(("launch", "groups"), [("lanes: 5", (2, 1, 1)), ("groups: [1, 2]", (1, 2, 1))])
def test_launches(write, launch, groups):
    assert lanediff.load_case(write(SCALE.replace("lanes: 3", launch) + ARGS)).subject.launches[0].groups == groups


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("rest", "wanted"),
    [
        ("format: 1\nexpect: {}", "pass"),
        ("expect: {out: {iota: 2, step: 2}, values: [1, 2, 3]}", "pass"),
        ("expect: {out: {start: 1, value: [4]}}", "pass"),
        ("expect: {out: {start: 1, value: [5]}}", r"invalid: .*disagree.*out\[1\]"),
        ("expect: {out: [6, 2, 4]}\ncompare: {out: unordered}", "pass"),
        ("expect: {out: [3, 4, 6]}\ncompare: {out: {atol: 1}}", "pass"),
        ("expect: {out: [4, 4, 6]}\ncompare: {out: {atol: 1}}", "invalid"),
        ("model: host.py:model", "pass"),
        ("model: {python: host.py:model, with: {extra: 1}}", "invalid: .*the model `model`.*3 of 3"),
        ("model: host.py:vandal", "pass"),
        ("model: host.py:short", "invalid: .*1 elements for `out`, which has 3"),
        ("model: host.py:says_no", "invalid: .*gave no answers"),
        ("model: host.py:raises", r"invalid: .*host\.py:15: .*malformed graph"),
        ("model: host.py:exits", "invalid: .*SystemExit"),
        ("compare: {out: host.py:agrees}", "pass"),
        ("compare: {out: host.py:says_no}", "invalid: .*rejects `out`"),
        ("compare: {out: host.py:explains}", "invalid: .*too even"),
        ("compare: {out: host.py:asserts}", r"invalid: .*actual\[0\] == 7"),
        ("budget: {kernel_launches: 1, param_upload_bytes: 8, readback_bytes: 0, words_compared: '>= 3'}", "pass"),
        ("budget: {param_upload_bytes: '< 8 * kernel_launches'}", "diverged: .*is 8, and the budget is < 8"),
        ("contract: {target: [sm_75, sm_90], entry: main, contains: [setp, st.global], lacks: div}", "pass"),
        ("contract: {target: sm_0, refused: true}", "pass"),
        ("contract: {target: sm_90, refused: true}", "diverged"),
        ("contract: {target: sm_90, lacks: [ld.global]}", "diverged: .*ld.global"),
    ],
)
def test_criteria(write, rest, wanted):
    write(HOST, "host.py")
    assert re.match(wanted, outcome(judged(write(SCALE + ARGS + rest))), re.S)


@pytest.mark.sampled
@pytest.mark.parametrize(
    "args",
    [
        "args: {values: {python: host.py:counting, with: {count: 3}}, out: {count: 3}, n: 2}",
        "inputs: {python: host.py:both, with: {n: 2}}\nargs: {out: {count: 3}}",
        "inputs: {python: host.py:both, with: {n: 9}}\nargs: {out: {count: 3}, n: 2}",
    ],
)
def test_inputs_from_python(write, args):
    write(HOST, "host.py")
    assert outcome(judged(write(f"{SCALE}{args}\nexpect: {{out: [2, 4, 6]}}"))) == "pass"


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("exact", Rule()),
        ("{unordered: 2}", Rule(unordered=2)),
        ("{ulp: 3, rtol: 1e-5, atol: 2}", Rule(ulp=3, rtol=1e-5, atol=2)),
    ],
)
def test_compare_rules(write, text, rule):
    assert lanediff.load_case(write(holding("[0, 0]", rest=f"compare: {{a: {text}}}"))).rules == {"a": rule}


def test_the_page_s_sequence_and_what_it_costs(write):
    result = judged(write(SEQUENCE))
    assert outcome(result) == "pass"
    counters = ("kernel_launches", "upload_bytes", "readback_bytes", "sync_points", "live_allocations")
    assert [result.telemetry[counter] for counter in counters] == [32, 4, 8, 1, 0]


@pytest.mark.parametrize(
    ("old", "new", "wanted"),
    [
        ("repeat: 16", "repeat: 5", "pass"),
        ("repeat: 16", "repeat: 4", "invalid: .*did not converge"),
        ("0b11111", "0b1111", "invalid: .*disagree"),
        ("readback_bytes: 8", "readback_bytes: 4", "diverged: .*`readback_bytes` is 8"),
    ],
)
def test_variants_of_the_sequence(write, old, new, wanted):
    assert re.match(wanted, outcome(judged(write(SEQUENCE.replace(old, new)))), re.S)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("launch: merge", "launch: merg", "did you mean `merge`"),
        ("launch: merge", "lunch: merge", "did you mean `launch`"),
        ("into: reached", "into: found", "passed twice"),
        ("into: reached", "into: nope", "nothing in `args`"),
        ("expand, lanes: 5", "expand", "either `lanes` or `groups`"),
        ("{reached: [1]}", "{reached: [1, 2]}", "gives 2 elements"),
        ("start: 0, count: 1", "start: 0, count: 2", "from 1 to 1"),
        ("until_clear: changed", "until_clear: chnged", "nothing in `args`"),
        ("repeat: 16", "repeat: 0", "from 1 to"),
    ],
)
def test_mistakes_in_a_sequence(write, old, new, cause):
    path = write(SEQUENCE.replace(old, new))
    error, line = refusal(path), SEQUENCE[: SEQUENCE.index(old)].count("\n") + 1
    assert cause in str(error)
    assert error.where == f"{path}:{line}"
