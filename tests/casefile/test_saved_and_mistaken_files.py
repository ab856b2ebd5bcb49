"""A file as people save it means the same as a clean one. A mistaken one is refused with its line and cause."""

import random
import re
import textwrap
from collections import Counter

import pytest
from casefile_kit import holding, refusal

import lanediff
from lanediff.generators.casefile.selection import select
from lanediff.oracle.build import build_oracle
from lanediff.reference.errors import LanediffError
from lanediff.session.suites import suites_folder

PROGRAM = """\
@kernel(workgroup=4)
def main(a: InOut[f32], n: u32):

    if global_id.x < n:  # größe
        a[global_id.x] += {{ step }}
"""
REST = """\
matrix: {step: [0.1]}
lanes: 4
args:
  a: {fill: 0.001, count: 1000}
  n: 255
"""
CLEAN = f"name: café\nprogram: |\n{textwrap.indent(PROGRAM, '  ')}{REST}"
SAVED = {
    "a BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "trailing spaces": CLEAN.replace("\n", "  \n"),
    "trailing tabs": CLEAN.replace("\n", "\t\n"),
    "no last newline": CLEAN.rstrip(),
    "all indented": textwrap.indent(CLEAN, "    "),
    "a deep program": f"name: café\nprogram: |\n{textwrap.indent(PROGRAM, ' ' * 8)}{REST}",
    "tabs in the program": CLEAN.replace("\n      ", "\n  \t").replace("\t    ", "\t\t"),
    "a program all in tabs": f"name: café\n{REST}program: |-  # tabs\n"
    + textwrap.indent(PROGRAM, "\t").replace("    ", "\t"),
    "a stated margin": f"name: café\nprogram: |2\n{textwrap.indent(PROGRAM, ' ' * 6)}{REST}",
    "an outdented comment": f"name: café\nprogram: |\n{textwrap.indent(PROGRAM, ' ' * 4)}  # the launch\n{REST}",
    "other spellings": CLEAN.replace("255", "0XFF").replace("1000", "1_000").replace("0.001", "1e-3"),
    "quoted numbers": CLEAN.replace("255", "'255'").replace("lanes: 4", 'lanes: "4"'),
    "no-break spaces": CLEAN.replace(": ", ":\xa0"),
    "empty documents": f"---\n# none\n---\n{CLEAN}...\n---\n",
}


def meaning(path):
    case = lanediff.load_case(path)
    [launch] = case.specification.launches
    return case.id, launch.kernel, launch.groups, launch.args, case.specification.buffers["a"].data.tobytes()


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_the_same_as_a_clean_file(write, text):
    path = write(CLEAN)
    clean = meaning(path)
    path.write_bytes(text.encode())
    assert meaning(path) == clean


PLAIN = holding("[0]")
# `#!` marks the line to be named.
MISTAKES = [
    (holding("[1,\n    010] #!"), "leading zero"),
    (PLAIN + "matrix: {n: [010]} #!", "leading zero"),
    (PLAIN + "lanes: 4 #!", "given twice, here and on line 5"),
    (holding("{fill: 0, count: 4*8} #!"), "compute it in a template"),
    (PLAIN + "expcet: {} #!", "did you mean `expect`"),
    (holding("\n    fill: 0\n    cuont: 2 #!"), "did you mean `count`"),
    (PLAIN + "  b: [0] #!", "no kernel takes `b`"),
    (PLAIN + "expect:\n  b: [0] #!", "`b` has no meaning"),
    (PLAIN + "---\n" + PLAIN.replace("|", "| #!"), "is also the id"),
    ("matrix: {n: [1, 1]} #!\n" + PLAIN, "is also the id"),
    (PLAIN + "matrix:\n  n: [] #!", "is empty"),
    (PLAIN + "matrix:\n  n: #!", "must be a list"),
    (PLAIN + "matrix:\n  n: [[1, 2]] #!", "no name for the id"),
    (holding("{{ x }} #!"), "put quotes around"),
    (holding("{{ x }} + 1 #!"), "put quotes around"),
    (holding("{fill: 0, count: {{ x }}} #!"), "put quotes around"),
    (holding('["{{ sise }}"] #!\nlet: {size: 1}'), "did you mean `size`"),
    (holding('["{{ sise * 2 }}"] #!\nlet: {size: 1}'), "did you mean `size`"),
    (holding('["{{ m.b }}"] #!\nlet: {m: {a: 1}}'), "no attribute 'b'"),
    (holding('["{{ 1 + }}"] #!'), "in the template"),
    (holding("[256] #!", "u8"), "from 0 to 255"),
    (holding("[-1] #!"), "does not fit u32"),
    (holding("[1.5] #!"), "does not fit u32"),
    (holding("[nan] #!"), "does not fit u32"),
    (holding("[0x100] #!", "i8"), "does not fit i8"),
    (holding("[1e39] #!", "f32"), "largest finite"),
    (holding("[-0x1] #!", "f32"), "no sign"),
    (holding("[yes] #!", "bool"), "true or false"),
    (holding("[1 2] #!"), "is not a u32"),
    (holding("{iota: 250, count: 9} #!", "u8"), "end of the sequence"),
    (holding("{random: 1, count: 1, range: [9, 1]} #!"), "lower first"),
    (holding("{fill: 0} #!"), "no `count`"),
    (holding("{fill: 0, iota: 0, count: 1} #!"), "both `fill` and `iota`"),
    (holding("{value: [1], count: 2} #!"), "make them agree"),
    (holding("{value: [1], type: i32} #!"), "holds u32 in the kernel"),
    (holding("{count: 2} #!"), "has no data"),
    (holding("7 #!"), "is a buffer"),
    (holding("{file: absent.npy} #!"), "no file"),
    (holding(f"{{python: {'x' * 300}.py:f}} #!"), "does not name a Python file"),
    (holding("*nothing #!"), "names no finished anchor"),
    (holding("&loop [*loop] #!"), "names no finished anchor"),
    (PLAIN + "expect: {a: [0, 0]} #!", "gives 2 elements"),
    (PLAIN + "compare: {a: unorderd} #!", "did you mean `unordered`"),
    (PLAIN + "compare: {a: {rtol: -1}} #!", "not negative"),
    (PLAIN + "compare: none #!", "would ignore"),
    (
        PLAIN.replace("lanes: 2", "steps: [{launch: main, lanes: 2, upload: {}, read: a, repeat: 2}] #!"),
        "`upload` has no meaning",
    ),
    (PLAIN + "budget: {sync_points: few} #!", "not a budget"),
    (PLAIN + "format: 2 #!\nnew_key: 1", "upgrade"),
    (PLAIN + "template: x.j2 #!", "both `program` and `template`"),
    (PLAIN.replace("lanes: 2", "lanes: 0 #!"), "from 1 to"),
    (PLAIN.replace("|", "> #!"), "program: |"),
    (PLAIN.replace("  a: [0]", "\ta: [0] #!"), "not tabs"),
    (PLAIN + "name: \x07 #!", "control character"),
    (f"```yaml #!\n{PLAIN}```", "Markdown fence"),
    ("lanes: 1 #!", "nothing to run"),
    ("- a list #!", "must be a mapping"),
]


@pytest.mark.parametrize(("text", "cause"), MISTAKES, ids=[cause for _, cause in MISTAKES])
def test_a_mistake_is_named_with_its_line(write, text, cause):
    path = write(text)
    error, line = refusal(path), text[: text.index("#!")].count("\n") + 1
    assert cause in str(error)
    assert error.where == f"{path}:{line}"


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_another_encoding_is_refused(write, encoding):
    path = write("")
    path.write_bytes(CLEAN.encode(encoding))
    assert "save it as UTF-8" in str(refusal(path))


def test_the_command_exits_with_2(write, cli):
    done = cli("run", write(holding("[010]")).name, "--backend", "cpu")
    assert done.returncode == 2
    assert "case.yaml:7:" in done.stdout
    assert "Fix:" in done.stdout


RICH = """\
name: rich
matrix: {n: [2], size: [{name: s, count: 4}]}
let: {twice: "{{ n * 2 }}"}
program: |
  @kernel(workgroup=2)
  def main(a: InOut[u32], f: InOut[f32], out: Out[i8], k: u32):
      {% for i in range(n) %}
      out[global_id.x] = i8(atomic_add(a, {{ i }}, k))
      {% endfor %}
args:
  a: &data {iota: 0, step: 1, count: "{{ size.count }}"}
  f: {random: 1, range: [0, 1], count: "{{ twice }}"}
  out: {count: 2, type: i8}
  m: {value: 1}
steps:
  - upload: {a: *data, f: {start: 1, fill: [0.5], count: 2}}
  - {repeat: 2, steps: [{launch: main, groups: [1], args: {k: m}}]}
  - read: {a: {start: 0, count: 1, expect: [4]}}
expect: {a: {start: 2, value: [2]}}
compare: {f: {ulp: 1, rtol: 0.1}, out: {unordered: 2}}
budget: {sync_points: "< 2 * kernel_launches"}
contract: [{target: sm_90, contains: [atom], refused: false}]
"""
TOKENS = re.findall(r"\w+|\s+|.", RICH)
WORDS = [token for token in TOKENS if token[0].isalnum()]
STRANGERS = [
    "", "[]", "{}", "[[]]", "~", "-1", "0", "nan", "inf", "1e9999", "9" * 5000, "0x", "true", "\0", "\t", "\ufeff",
    "é", "\u2028", '"\\0"', '"\\x1e"', "\n---\n", "!!set", "*data", "<<", "? ", '"{{ none }}"', '"{{ spell }}"',
    '"{{ {} }}"', '"{{ [[]] }}"', '"{% if %}"', "boundary", "file", "python", "model", "inputs", "cuda", "template",
    "until_clear", "bool", "f64", "bits", "lanes", "x.py:f", "..", "/",
]  # fmt: skip


@pytest.mark.full
@pytest.mark.filterwarnings("error")
def test_mangled_files_never_give_a_traceback(write):
    endings = Counter()
    for seed in range(700):
        chance, tokens = random.Random(seed), list(TOKENS)
        for at in chance.sample(range(len(tokens)), chance.choice([1, 1, 2])):
            pools = [WORDS, STRANGERS] if tokens[at][0].isalnum() else [TOKENS, STRANGERS, [tokens[at]]]
            tokens[at] = chance.choice(chance.choice(pools))
        try:
            for ref in select([str(write("".join(tokens)))], suites_folder()):
                build_oracle(ref.build(), judge=None)
            endings["accepted"] += 1
        except LanediffError as error:
            endings[error.fix] += 1
    assert endings["accepted"] > 25
    assert len(endings) > 40
