import base64
import json

import jsonschema
import numpy as np
import pytest

from lanediff import Type

CASE = """
    program: |
      @kernel(workgroup=4)
      def main(xs: In[f32], out: Out[f32], count: InOut[u32], tickets: Out[u32]):
          i = global_id.x
          out[i] = {form}
          tickets[i] = atomic_add(count, 0, 1)
    lanes: 4
    args:
      xs: [1, 0.1, 0, inf]
      out: {{count: 4}}
      count: [0]
      tickets: {{count: 4}}
"""
LAX_BACKEND = """
    from lanediff import Liberty, Support

    class Lax:
        support = Support(liberties=frozenset(Liberty))
        describe = dict
"""


@pytest.fixture
def export(cli, tmp_path):
    def cases(*args):
        done = cli("export", *args)
        assert done.returncode == 0, done.stdout
        return [json.loads(line) for line in (tmp_path / "cases.jsonl").read_text().splitlines()]

    return cases


def part(case, buffer, key):
    answer = next(x for x in case["answers"] if x["buffer"] == buffer)
    kind = Type.U8 if key == "unchecked" else Type(answer["type"])
    return np.frombuffer(base64.b64decode(answer[key]), kind.storage)


def test_a_sequence_has_its_steps_answers_and_budget_and_fits_the_schema(export, cli):
    [case] = export("closure/base/chain-5")
    jsonschema.validate(case, json.loads(cli("export", "--schema").stdout))
    assert [step["step"] for step in case["steps"][:5]] == ["upload", "launch", "clear", "launch", "launch"]
    assert part(case, "reached", "expected").tolist() == [0b11111]
    assert {"counter": "sync_points", "relation": "<", "amount": 16, "per": ""} in case["budget"]
    assert case["omitted"] == []


def test_what_the_order_of_atomics_decides_is_marked(export, write):
    [case] = export(write(CASE.format(form="xs[i]")))
    assert case["omitted"] == ["the order of atomics"]
    assert part(case, "tickets", "unchecked").tolist() == [1] * 4
    assert part(case, "count", "expected").tolist() == [4]


def test_a_tolerance_becomes_a_range(export, write):
    [case] = export(write(CASE.format(form="xs[i]") + "    compare: {out: {ulp: 2}}\n"))
    expected, lowest, highest = (part(case, "out", key) for key in ("expected", "lowest", "highest"))
    assert (expected.view(np.int32) - lowest.view(np.int32))[:2].tolist() == [2, 2]
    assert (highest.view(np.int32) - expected.view(np.int32))[:2].tolist() == [2, 2]
    assert np.isnan(lowest[3])  # nothing is near infinity


def test_a_backend_brings_what_it_leaves_open(export, write):
    write(LAX_BACKEND, "lax.py")
    [case] = export(write(CASE.format(form="xs[i] * 3")), "--backend", "lax:Lax")
    lowest, highest = (part(case, "out", key) for key in ("lowest", "highest"))
    assert part(case, "out", "unchecked").tolist() == [0, 0, 0, 1]
    assert (lowest <= highest)[:3].tolist() == [False, True, True]
    assert highest.view(np.int32)[1] - lowest.view(np.int32)[1] == 2
    assert (lowest[2], highest[2]) == (0, 0)


def test_a_case_says_that_a_target_may_trap_or_stray_on_it(export, write):
    write(LAX_BACKEND.replace("liberties=frozenset(Liberty)", "edges=frozenset()"), "lax.py")
    path = write("""
        matrix: {divisor: [0, 2]}
        program: |
          @kernel(workgroup=2)
          def main(xs: In[u32], out: Out[u32], marks: InOut[u32]):
              out[global_id.x] = 7
              marks[(2 / xs[global_id.x]) & 1] = 1
        lanes: 2
        args: {xs: [1, "{{ divisor }}"], out: {count: 2}, marks: [0, 0]}
    """)
    cases = export(path, "--backend", "lax:Lax")
    assert [(x["may_not_finish"], x["unguarded"]) for x in cases] == [(True, ["marks"]), (False, [])]


def test_an_invalid_case_leaves_no_file(cli, write, tmp_path):
    done = cli("export", write(CASE.format(form="xs[i + 1]")))
    assert (done.returncode, "outside its 4 elements" in done.stdout) == (2, True)
    assert not list(tmp_path.glob("*cases*"))


def test_an_own_kernel_is_left_out_with_the_reason(cli, examples):
    done = cli("export", examples / "own-kernel.yaml")
    assert (done.returncode, "has no JSON form" in done.stdout) == (2, True)
