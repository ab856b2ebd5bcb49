"""Past a limit comes a refusal, under a cap on memory and time. YAML and templates alone never run code."""

import json
import os
import subprocess
import sys

import pytest
from casefile_kit import holding, refusal

# Each file is loaded in a fork with its own caps, so that one that escapes them fails alone.
CAPPED = """
import json, os, resource, sys
from lanediff import InputError
from lanediff.generators.casefile import allowance, templates
from lanediff.generators.casefile.selection import select
from lanediff.session.suites import suites_folder
allowance.MAX_SECONDS = 0.1
for path in sys.argv[1:]:
    if not os.fork():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (15, 15))
        try:
            [ref.build() for ref in select([path], suites_folder())]
        except InputError as error:
            print(json.dumps([path, str(error)]), flush=True)
        finally:
            os._exit(0)
    os.wait()
"""
PLAIN = holding("[0]")
TWO = PLAIN.replace("a: InOut[u32]", "a: InOut[u32], b: InOut[u64]")
STEPS = "steps:\n  - {launch: main, lanes: 1}\n"


def value(template):
    return PLAIN + f"let:\n  x: {json.dumps(template)}"


def body(text):
    return PLAIN.replace("pass", text)


def doubling(count, pattern):
    return "".join(pattern.format(this=level + 1, last=level) for level in range(count))


def nested(pattern, times, core):
    return core if not times else pattern.format(nested(pattern, times - 1, core))


LIMITS = {
    "file size": (PLAIN + "#" * (4 << 20), "over 4,194,304 bytes"),
    "included file size": (value("{% include 'large.j2' %}"), "over 4,194,304 bytes"),
    "a pipe for a file": ("template: pipe\nlanes: 1", "not a regular file"),
    "a pipe for an array": (holding("{file: pipe}"), "not a regular file"),
    "aliases": (
        PLAIN + "let:\n  x0: &x0 [0]\n" + doubling(60, "  x{this}: &x{this} [*x{last}, *x{last}]\n"),
        "2,000,000 values",
    ),
    "nesting": (holding("[" * 100_000), "32 deep"),
    "nesting by alias": (PLAIN + "let:\n  x0: &x0 [0]\n" + doubling(60, "  x{this}: &x{this} [*x{last}]\n"), "32 deep"),
    "nesting by template": (PLAIN + "let:\n  x0: 0\n" + doubling(60, "  x{this}: '{{{{ [x{last}] }}}}'\n"), "32 deep"),
    "axes": (PLAIN + "matrix:\n" + doubling(33, "  x{this}: [0]\n"), "32 axes"),
    "cases": (PLAIN + "matrix:\n" + doubling(30, "  x{this}: [0, 1]\n"), "100,000 cases"),
    "cases by template": (PLAIN + "matrix:\n" + doubling(3, "  x{this}: '{{{{ range(999) }}}}'\n"), "100,000 cases"),
    "a range": (value("{{ range(100001) }}"), "Range too big"),
    "a repeated string": (value("{{ 'x' * 10**12 }}"), "1,048,576"),
    "a doubled string": (
        value("{% set x0 = 'x' %}" + doubling(60, "{{% set x{this} = x{last} ~ x{last} %}}")),
        "1,048,576",
    ),
    "a doubled list": (
        value("{% set x0 = 'x' * 999 %}" + doubling(60, "{{% set x{this} = [x{last}, x{last}] %}}")),
        "1,048,576",
    ),
    "rendered size": (body("{% for i in range(9999) %}{{ 'x' * 9999 }}{% endfor %}"), "1,048,576"),
    "many rendered values": (PLAIN + "let:\n  x: [&x \"{{ 'x' * 999999 }}\"" + ", *x" * 9999 + "]", "67,108,864"),
    "a format's width": (value("{{ '%9999999999d' % 1 }}"), "1,048,576"),
    "a format in a test": (value("{{ '%9999999999d' is odd }}"), "1,048,576"),
    "a format of brackets": (value("{{ (')' * 999999) % 1 }}"), "in the template"),
    "an indent": (value("{{ ('\\r' * 99999) | indent(999999, blank=true) }}"), "1,048,576"),
    "a join": (value("{{ range(9999) | join('x' * 999999) }}"), "1,048,576"),
    "a power": (value("{{ 9 ** (9 ** 12) }}"), "4096 bits"),
    "a parsed number": (value("{{ ('f' * 99999) | int(base=16) }}"), "4096 bits"),
    "a literal number": (value("{{ 0x" + "f" * 3000 + " }}"), "4096 bits"),
    "loops": (value(nested("{{% for i in range(999) %}}{}{{% endfor %}}", 4, "")), "runs for more than"),
    "a search": (value("{% set x = range(99999) | list %}{{ x | reject('in', x) | list }}"), "in the template"),
    "a macro's recursion": (value("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}"), "recursion"),
    "branching includes": (value("{% with n = 60 %}{% include 'forks.j2' %}{% endwith %}"), "runs for more than"),
    "tags": (body("{{1}}" * 800_000), "tokens"),
    "a kernel's depth": (body("x = " + "-" * 100_000 + "1"), "100 deep"),
    "inlining": (
        body("h40()\n  def h0(): pass\n" + doubling(40, "  def h{this}(): h{last}(); h{last}()\n")),
        "100,000 nodes",
    ),
    "inlining in many kernels": (
        body(
            "pass\n  def h0(): pass\n"
            + doubling(13, "  def h{this}(): h{last}(); h{last}()\n")
            + doubling(999, "  @kernel(workgroup=1)\n  def k{this}(): h13()\n")
        ),
        "100,000 nodes",
    ),
    "chained comparisons": (body("x = " + nested("(True == {} == True)", 40, "True")), "100,000 nodes"),
    "float literals": (body("x = 0.5\n      " * 60_000), "100,000 nodes"),
    "lanes": (PLAIN.replace("lanes: 2", "lanes: 134217729"), "134,217,728"),
    "groups": (PLAIN.replace("lanes: 2", "groups: [9999, 9999, 9999]"), "134,217,728"),
    "one buffer": (holding("{fill: 0, count: 536870913}"), "536,870,912"),
    "two buffers": (TWO.replace("[0]", "{random: 1, count: 5e8}\n  b: {fill: 0, count: 2e8}"), "2,147,483,648 bytes"),
    "steps": (
        PLAIN.replace("lanes: 2\n", STEPS + "  - " + nested("{{repeat: 999, steps: [{}]}}", 5, "{read: a}") + "\n"),
        "100,000 steps",
    ),
    "reads": (
        holding("{fill: 0, count: 1e6}").replace("lanes: 2\n", STEPS + "  - {repeat: 9999, steps: [{read: a}]}\n"),
        "2,147,483,648 bytes",
    ),
}


# These do a second's work or so before they reach their limit.
SLOW = ["cases by template", "inlining", "inlining in many kernels", "float literals"]


def refusals_of(names, folder):
    (folder / "large.j2").write_text("{# " + "x" * (4 << 20) + " #}")
    (folder / "forks.j2").write_text(
        "{% if n %}{% with n = n - 1 %}" + "{% include 'forks.j2' %}" * 2 + "{% endwith %}{% endif %}"
    )
    os.mkfifo(folder / "pipe")
    for name in names:
        (folder / name).write_text(LIMITS[name][0])
    command = [sys.executable, "-c", CAPPED, *names]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True, timeout=600)
    return dict(map(json.loads, done.stdout.splitlines()))


@pytest.mark.full
@pytest.mark.parametrize(
    "names",
    [[name for name in LIMITS if name not in SLOW], pytest.param(SLOW, marks=pytest.mark.full)],
    ids=["quick", "slow"],
)
def test_each_limit_refuses_within_the_caps(names, tmp_path):
    refusals = refusals_of(names, tmp_path)
    said = {name: refusals.get(name, "it was accepted, crashed, or met a cap") for name in names}
    assert {name: text for name, text in said.items() if LIMITS[name][1] not in text} == {}


@pytest.mark.parametrize(
    "rest",
    [
        "name: !!python/object/apply:os.mkdir [MARK]",
        "name: \"{{ spell.__globals__['__builtins__'].open('MARK', 'w') }}\"",
        "name: \"{{ ''.__class__.__mro__ }}\"",
        "name: \"{{ '{0.__globals__}'.format(spell) }}\"",
        "name: \"{{ [spell] | map(attribute='__globals__') | join }}\"",
        "name: \"{{ spell | attr('__globals__') }}\"",
        'name: "{{ cycler.__init__ }}"',
        'name: "{{ namespace() }}"',
        'name: "{{ dict.mro() }}"',
        'name: "{{ types.pop() }}"',
        "name: \"{% include '../outside.py' %}\"",
        "inputs: {python: 'os:mkdir', with: {path: MARK}}",
        "inputs: {python: 'beside.py:mkdir', with: {path: MARK}}",
        "inputs: ../outside.py:f",
        "inputs: link.py:f",
    ],
)
def test_yaml_and_templates_reach_no_code(write, tmp_path, rest):
    mark = tmp_path / "mark"
    outside = write(f"open({str(mark)!r}, 'w')\ndef f(): return {{}}", "outside.py")
    write("from os import mkdir", "cases/beside.py").with_name("link.py").symlink_to(outside)
    path = write(holding("[0]", rest=rest.replace("MARK", str(mark))), "cases/case.yaml")
    assert refusal(path).where == f"{path}:8"
    assert not mark.exists()
