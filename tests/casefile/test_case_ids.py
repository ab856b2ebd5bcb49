"""Matrices, their ids, and what selects them."""

import pytest
from casefile_kit import holding, ids

import lanediff
from lanediff.reference.errors import InputError

SEVERAL = "---\n".join(
    holding("[0]", rest=rest)
    for rest in ("name: add\nmatrix: {op: [or, order], n: [1, 0x10]}", "name: add_sat", "name: deep/er")
)
ALL = [
    *(f"mine/add[op={op},n={n}]" for op in ("or", "order") for n in ("1", "0x10")),
    "mine/add_sat",
    "mine/deep/er",
]


def test_ids_do_not_depend_on_the_working_directory(write, tmp_path, monkeypatch):
    path = write(SEVERAL, "sub/mine.yaml")
    monkeypatch.chdir(tmp_path)
    assert ids(path) == ids("sub/mine.yaml") == ids(".") == ids("sub", path) == ALL


@pytest.mark.parametrize(
    ("prefix", "chosen"),
    [
        ("mine", ALL),
        ("mine/", ALL),
        ("mine/add", ALL[:4]),
        ("mine/add[", ALL[:4]),
        ("mine/add[op=or", ALL[:2]),
        ("mine/add[op=or,", ALL[:2]),
        (ALL[3], ALL[3:4]),
        ("mine/deep", ALL[5:]),
    ],
)
def test_a_prefix_selects(write, prefix, chosen):
    assert ids(write(SEVERAL, "mine.yaml"), prefix) == chosen


@pytest.mark.parametrize("selector", ["mine/ad", "mine/add[op=o", "mine/add[n=1", "", "absent.yaml", "atomic"])
def test_a_selector_that_matches_nothing_is_an_error_even_beside_others(write, selector):
    with pytest.raises(InputError, match=r"selects no case|no file"):
        ids(write(SEVERAL, "mine.yaml"), selector)


def test_shipped_ids_start_with_their_suite():
    [first, *_] = found = ids("atomics/reduce")
    assert all(case_id.startswith("atomics/reduce") for case_id in found)
    assert lanediff.load_case(first).id == first


@pytest.mark.parametrize("selectors", [("egraph/base", "egraph"), ("egraph", "egraph/base")])
def test_a_narrow_selector_takes_nothing_from_a_wider_one(selectors):
    assert sorted(ids(*selectors)) == sorted(ids("egraph"))


def test_a_folder_stands_for_its_case_files(write, tmp_path):
    for name in ("b.yml", "x/a.yaml", "c.lanediff.yaml", ".hidden/d.yaml", "notes.txt"):
        write(holding("[0]"), name)
    write("known: []", "gpu-expectations.yaml")
    assert ids(tmp_path) == ["b", "c", "a"]
    write(holding("[0]"), "x/b.yaml")
    with pytest.raises(InputError, match=r"`b` is also a case of .*b\.yml"):
        ids(tmp_path)


@pytest.mark.parametrize("text", ["", "# nothing yet\n---\n"])
def test_a_file_with_no_cases_is_not_a_pass(write, text):
    with pytest.raises(InputError, match="no cases"):
        ids(write(text))


def test_named_values_and_axes_that_depend_on_others(write):
    matrix = """
matrix:
  op: "{{ operations | selectattr('name', 'in', ['sqrt', 'not']) | list }}"
  type: "{{ op.types }}"
  size: [{name: small, count: 3}]
let: {code: "{{ spell(op.name, 'a[0]') }}"}"""
    text = holding('{fill: "{{ boundaries(type)[1] }}", count: "{{ size.count }}"}', "{{ type }}", matrix)
    path = write(text.replace("pass", "x = {{ code }}"))
    roots = [f"sqrt,type={kind}" for kind in ("f32", "f64", "f16", "bf16")]
    wanted = [f"case[op={op},size=small]" for op in ("not,type=bool", *roots)]
    assert ids(path) == wanted
    plan = lanediff.load_case(path, wanted[2]).subject
    assert "x = sqrt(a[0])" in plan.kernels[0].source.text
    assert repr(plan.buffers["a"].data.tolist()) == "[-0.0, -0.0, -0.0]"
    with pytest.raises(InputError, match="selects 5 cases"):
        lanediff.load_case(path)


def test_templates_include_and_import_their_neighbours(write):
    write("{% macro twice(x) %}{{ x }} + {{ x }}{% endmacro %}", "macros.j2")
    write("", "body.j2").write_text("\ufeff    a[0] = {{ m.twice(n) }}\r\n")
    head = "{% import 'macros.j2' as m %}\n@kernel(workgroup=1)\ndef main(a: Out[u32]):\n"
    write(head + "{% include 'body.j2' %}", "kernel.j2")
    case = lanediff.load_case(write("template: kernel.j2\nlet: {n: 4}\nlanes: 1\nargs: {a: {count: 1}}"))
    assert case.specification.kernels[0].source.text.endswith("):\n    a[0] = 4 + 4\n")
