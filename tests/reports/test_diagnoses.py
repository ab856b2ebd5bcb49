"""A diagnosis says no more than its evidence shows, and the commands in its fix run."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import lanediff
from lanediff.backends.spec import BackendSpec
from lanediff.diagnosis.blame import ADVICE
from lanediff.diagnosis.commands import fill_in_commands
from lanediff.diagnosis.matrices import matrix_of
from lanediff.diagnosis.patterns import Evidence, recognise
from lanediff.reference.errors import InputError
from lanediff.reference.types import BY_DTYPE_NAME
from lanediff.reports.json_file import to_json
from lanediff.reports.records import Failure, Result, Run, Status


def pattern(dtype, expected, actual, **more):
    arrays = (np.array(values, dtype) for values in (expected, actual, [99] * len(actual)))
    return recognise(Evidence(BY_DTYPE_NAME[dtype], *arrays, started_blank=True, **more))[0]


@pytest.mark.parametrize(
    ("dtype", "expected", "actual", "seen"),
    [
        ("float32", [-0.0, 0.0], [0.0, -0.0], "only the sign of zero differs"),
        ("float32", [1e-40], [0.0], "subnormals became zero"),
        ("float32", [1e-40, -0.0], [0.0, 0.0], ""),
        ("float32", [2.5], [-2.5], "each has the wrong sign"),
        ("float64", [1.0], [2.0], ""),
        ("uint64", [5 << 32 | 7], [7], "only the high word differs"),
        ("int32", [-3], [253], "the sign is lost"),
        ("int32", [512, 1024], [-512, -1024], "each has the wrong sign"),
        ("int32", [-1], [1], ""),
    ],
)
def test_patterns_of_values(dtype, expected, actual, seen):
    assert pattern(dtype, expected, actual) == seen


@pytest.mark.parametrize(
    ("lanes", "seen"),
    [
        (range(31, 128, 32), "one lane in each warp is wrong"),
        ([5, 37], ""),
        (range(120, 128), "only the tail is wrong"),
        (range(3, 128), ""),
    ],
)
def test_patterns_of_lanes(lanes, seen):
    values = np.array(lanes)
    assert pattern("int32", values, values + 7, lanes=values, all_lanes=np.arange(128), group_size=64) == seen


def case_with(write, out, launch="lanes: 64", m=1, n=1, more=""):
    return lanediff.load_case(
        write(f"""
            program: |
              @kernel(workgroup=(8, 8))
              def main(out: InOut[u32], m: u32, n: u32):
                  out[0] = m + n
            {launch}
            args: {{out: {out}, m: {m}, n: {n}}}
            {more}
        """)
    )


def tile(rows, columns, width):
    return np.array([row * width + column for row in rows for column in columns])


@pytest.mark.parametrize(
    ("fields", "wrong", "shape"),
    [
        ({"out": "{fill: 0, shape: [2, 24, 80]}"}, [5], (48, 80, "")),
        ({"out": "{file: data.npy}"}, [5], (48, 80, "")),
        ({"out": "{python: host.py:zeros}"}, [5], (48, 80, "")),
        ({"more": "model: host.py:model"}, [5], (48, 80, "")),
        ({"launch": "groups: [10, 6]"}, [5], (48, 80, "the grid")),
        ({"m": 80, "n": 48}, tile(range(8), range(8), 80), (48, 80, "`m` and `n`")),
        ({"m": 48, "n": 80}, tile([47], range(80), 80), (48, 80, "`m` and `n`")),
        ({}, tile(range(3, 9), range(8, 16), 80), (48, 80, "the period of the wrong words")),
        ({}, range(0, 3840, 32), None),
        ({}, [1, 70, 200, 900], None),
    ],
)
def test_a_shape_is_stated_or_inferred_or_absent(write, tmp_path, fields, wrong, shape):
    np.save(tmp_path / "data.npy", np.zeros((48, 80), np.uint32))
    write("def zeros():\n    return [[0] * 80] * 48\ndef model():\n    return {'out': zeros()}", "host.py")
    case = case_with(write, **{"out": "{fill: 0, count: 3840}", "launch": "groups: 1", **fields})
    matrix = matrix_of(case, "out", np.array(wrong))
    assert (matrix and (matrix.rows, matrix.columns, matrix.inferred_from)) == shape


def test_a_large_matrix_has_a_small_picture_in_which_one_word_shows(write):
    case = case_with(write, "{fill: 0, shape: [1001, 300]}", "groups: 1")
    matrix = matrix_of(case, "out", np.array([0, *tile([1000], range(296, 300), 300)]))
    assert (matrix.cell, len(matrix.picture), len(matrix.picture[0])) == ([8, 4], 126, 75)
    assert "".join(matrix.picture) == "1" + "0" * (126 * 75 - 2) + "9"


@pytest.mark.parametrize("out", ["{fill: 0, shape: [2, 3], count: 5}", "{fill: 0, shape: []}", "{shape: [1e9, 1e9]}"])
def test_a_shape_must_fit(write, out):
    with pytest.raises(InputError, match="shape"):
        case_with(write, out, "groups: 1")


def test_the_commands_in_fixes_run_as_they_stand(write, cli):
    write(
        """
        name: "it's"
        program: |
          @kernel(workgroup=1)
          def main(xs: In[i32], out: Out[i32]):
              out[0] = xs[0] % 7
        lanes: 1
        args: {xs: [-20], out: {count: 1}}
        """,
        "a b.yaml",
    )
    failure = Failure("", f"{ADVICE['emitter']} {ADVICE['optimiser']}")
    spec = BackendSpec("cpu", fault="remainder-unsigned", target="sm_80")
    fill_in_commands(failure, ("a b.yaml", "a b/it's"), spec, is_own=False)
    shown, reduced = (cli(*shlex.split(command)) for command in re.findall("`lanediff (.*?)`", failure.fix))
    assert "rem.u32" in shown.stdout and ".target sm_80" in shown.stdout
    assert "1 statement became 1" in reduced.stdout


@pytest.mark.parametrize(("selector", "is_own"), [((), False), (("k.yaml", "k"), True)])
def test_no_command_is_advised_that_would_refuse(selector, is_own):
    failure = Failure("", ADVICE["optimiser"])
    fill_in_commands(failure, selector, BackendSpec("cpu"), is_own)
    assert failure.fix.endswith("it is right at -O0. Try another release.")


def test_an_own_kernels_ptx_is_shown_as_the_same_compiler_made_it():
    failure = Failure("", ADVICE["emitter"])
    fill_in_commands(failure, ("k.yaml", "k"), BackendSpec("cpu", nvrtc_flags=("-G",), device=1), is_own=True)
    assert "`lanediff show k.yaml k --ptx --front-end nvrtc --nvrtc-flag=-G`" in failure.fix


def test_the_manual_shows_a_failure_as_it_is_printed(cli):
    page = (Path(__file__).parents[2] / "docs" / "diagnosis.md").read_text()
    command, shown = re.search(r"```console\n\$ lanediff (.*?)\n(.*?) in [\d.]+ s;", page, re.S).groups()
    assert cli(*command.split()).stdout.startswith(shown)


def test_a_glob_after_an_option_overwrites_no_saved_results(cli, tmp_path):
    def save(name, case, shard):
        (tmp_path / name).write_text(to_json(Run([Result(case, "cpu", Status.PASS)], shard=shard)))

    save("a.json", "old", [1, 1])
    save("b.json", "new", [1, 1])
    save("s1.json", "first", [1, 2])
    save("s2.json", "second", [2, 2])
    kept = (tmp_path / "a.json").read_text()
    for args in ("--json a.json b.json", "--html a.json b.json", "--json a.json s1.json s2.json"):
        done = cli("report", *args.split())
        assert (done.returncode, (tmp_path / "a.json").read_text()) == (2, kept)
        assert "would overwrite the results" in done.stdout
    for case in ("second", "edited"):
        save("s2.json", case, [2, 2])
        assert cli("report", "s1.json", "s2.json", "--json", "all.json").returncode == 0
    assert "edited" in (tmp_path / "all.json").read_text()
