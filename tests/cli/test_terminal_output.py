"""What users read, what they paste, and what happens when nobody reads."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CPU = ("--backend", "cpu")
FAULT = ("--fault", "lost-update")
COMMAND = shlex.join([sys.executable, "-m", "lanediff"])
OLD_VALUES = """
    name: old
    program: |
      @kernel(workgroup=8)
      def main(cells: InOut[i32], old: Out[i32]):
          old[global_id.x] = atomic_add(cells, global_id.x, -10)
    lanes: 8
    args:
      cells: {iota: 1, count: 8}
      old: {count: 8}
"""


def snapshot(name):
    return Path(__file__).with_name("snapshots").joinpath(f"{name}.txt").read_text()


def test_an_atomic_that_returns_the_new_value(lanediff, write):
    write(OLD_VALUES)
    done = lanediff("run", "case.yaml", *CPU, "--fault", "atomic-returns-new")
    assert (done.code, done.out) == (1, snapshot("atomic-returns-new"))


def test_a_lost_update(lanediff, counter):
    done = lanediff("run", "case.yaml", *CPU, *FAULT)
    # Registers and lines of the PTX are the emitter's business.
    shown = re.sub(r"`((?:ld|st)\.\S+) .*` \(line \d+", r"`\1 ...` (line _", done.out)
    assert (done.code, shown) == (1, snapshot("lost-update"))


def test_markup_and_control_characters_stay_text(lanediff, write, counter):
    odd, shown = "[/red][bold]:smile:\x1b[2J\u202e", r"[/red][bold]:smile:\x1b[2J\u202e"
    quoted = json.dumps(odd)
    program = f"@kernel(workgroup=4)\ndef main(n: InOut[u32]):\n    atomic_add(n, 0, 1)  # {odd}\n"
    write(f"{{name: {quoted}, program: {json.dumps(program)}, lanes: 4, args: {{n: [0]}}}}", "odd.yaml")
    write(f"def model():\n    raise ValueError({odd!r})\n", "host.py")
    write(counter.read_text() + "model: host.py:model\n")
    outputs = {
        f"DIVERGED odd/{shown} on cpu": lanediff("run", "odd.yaml", *CPU, *FAULT).out,
        f"| atomic_add(n, 0, 1)  # {shown}": lanediff("run", "odd.yaml", *CPU, *FAULT).out,
        f"raised ValueError: {shown}": lanediff("run", "case.yaml", *CPU).out,
        f"odd/{shown}\n": lanediff("list", "odd.yaml").out,
        f"# {shown}\n": lanediff("show", "odd.yaml").out,
        f"`{shown}` selects no case": lanediff("run", odd).err,
    }
    for expected, output in outputs.items():
        assert expected in output
        assert output.replace("\n", "").isprintable()


def test_an_id_with_a_line_break_is_listed_on_one_line(lanediff, counter):
    counter.write_text(counter.read_text().replace("name: count", r'name: "two\nlines"'))
    assert lanediff("list", counter).out == "case/two\\nlines\n"


def test_text_that_the_terminal_cannot_encode_is_escaped(cli, counter):
    counter.write_text(counter.read_text().replace("name: count", "name: café"), encoding="utf-8")
    done = cli("run", counter, *CPU, *FAULT, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 1 and r"DIVERGED case/caf\xe9" in done.stdout


@pytest.mark.sampled
@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("it's a $HOME *.yaml", '$(touch ran) `touch ran` "a\\b" ! é; [x=1,y]'),
        ("-dash.yaml", "count"),
        ("tab\t\udcff.yaml", "line\nbreak \x1b[31m'\u202e"),
    ],
    ids=["shell", "dash", "hidden"],
)
def test_the_repeat_command_repeats_that_failure_alone(lanediff, counter, tmp_path, file, name):
    case = counter.read_text()
    (tmp_path / file).write_text(f"{case.replace('count', json.dumps(name))}---\n{case.replace('count', 'other')}")
    first = lanediff("run", f"./{file}", *CPU, *FAULT).out
    command = re.search("Repeat: (.*)", first)[1]
    assert command.isprintable()
    script = f'lanediff() {{ {COMMAND} "$@"; }}\n{command}'
    again = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert again.returncode == 1, again.stderr
    assert again.stdout.partition("words of")[0] == first.partition("words of")[0]
    assert "\n1 failed in" in again.stdout and not (tmp_path / "ran").exists()


def test_the_repeat_command_keeps_the_settings_that_a_failure_may_depend_on(lanediff, counter):
    options = "--backend cpu --fault lost-update --repeat 3 --strict --timeout 90.5"
    assert (
        f"Repeat: lanediff run case.yaml case/count {options}\n" in lanediff("run", "case.yaml", *options.split()).out
    )


@pytest.fixture
def unread(counter, tmp_path):
    """Runs a command line whose output goes to a pipe with no reader."""

    def run(line):
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer) as pipe:
            return subprocess.run(
                f"{COMMAND} {line}", shell=True, cwd=tmp_path, stdout=pipe, stderr=subprocess.PIPE, text=True
            )

    return run


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("rest", "code", "status"),
    [("", 0, "pass"), ("--fault lost-update 2>&1", 1, "diverged"), (">&- 2>&-", 0, "pass")],
)
def test_a_closed_pipe_changes_neither_verdict_nor_report(unread, tmp_path, rest, code, status):
    done = unread(f"run case.yaml --backend cpu --json out.json {rest}")
    assert (done.returncode, done.stderr) == (code, "")
    assert json.loads((tmp_path / "out.json").read_text())["results"][0]["status"] == status


@pytest.mark.parametrize(("line", "code"), [("list case.yaml", 0), ("run missing.yaml 2>&1", 2)])
def test_a_closed_pipe_leaves_other_exit_codes_alone(unread, line, code):
    done = unread(line)
    assert (done.returncode, done.stderr) == (code, "")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_output_that_is_lost_to_a_full_disk_is_an_error(unread):
    done = unread("list case.yaml >/dev/full")
    assert done.returncode == 2
    assert done.stderr.startswith("error: cannot write the output: ") and done.stderr.count("\n") == 2
