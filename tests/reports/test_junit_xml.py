from itertools import product
from xml.etree import ElementTree

import pytest

from lanediff.reports.comparison import compare
from lanediff.reports.junit import to_junit
from lanediff.reports.records import Blame, Diff, Failure, Result, Run, Status, Toolchain, Word

PASSED = Result("s/fine", "cpu", Status.PASS)


# Of what lanediff writes, the attributes that Jenkins's junit-10.xsd requires, the others that it allows, and children.
JENKINS = {
    "testsuites": ("", "name time tests failures errors", "testsuite"),
    "testsuite": ("name tests failures errors", "time skipped", "properties testcase"),
    "properties": ("", "", "property"),
    "property": ("name value", "", ""),
    "testcase": ("name", "classname time", "failure error skipped system-out"),
    "system-out": ("", "", ""),
    **dict.fromkeys(["failure", "error", "skipped"], ("", "message type", "")),
}


def parsed(record):
    """Every test also holds its file to Jenkins's rules."""
    root = ElementTree.fromstring(to_junit(record).encode())
    for element in root.iter():
        required, optional, children = (set(names.split()) for names in JENKINS[element.tag])
        assert required <= element.attrib.keys() <= required | optional
        assert {child.tag for child in element} <= children
    return root


@pytest.mark.parametrize(
    ("status", "fields", "tag", "message"),
    [
        *((status, {}, "failure", f"{status}: why") for status in ("diverged", "crashed", "timeout", "flaky")),
        ("pass", {"surprise": "it passes now"}, "failure", "pass: it passes now"),
        ("diverged", {"known": "bug 1", "surprise": "other values"}, "failure", "diverged: other values"),
        ("invalid", {}, "error", "invalid: why"),
        ("unsupported", {"required": True}, "error", "unsupported: why"),
        ("unsupported", {}, "skipped", "unsupported: why"),
        ("diverged", {"known": "bug 1"}, "skipped", "known failure: bug 1"),
    ],
)
def test_each_kind_of_result(status, fields, tag, message):
    root = parsed(Run([PASSED, Result("s/case", "cpu", Status(status), failure=Failure("why", "how"), **fields)]))
    passed, case = root.iter("testcase")
    assert len(passed) == 0
    assert [(child.tag, child.get("message")) for child in case] == [(tag, message)]
    totals = [str(int(tag == each)) for each in ("failure", "error", "skipped")]
    assert [root[0].get(name) for name in ("tests", "failures", "errors", "skipped")] == ["2", *totals]
    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["2", *totals[:2]]


def test_the_file_is_red_exactly_when_the_run_is():
    for status, known, required, complete, others in product(Status, ("", "bug"), *[(False, True)] * 2, ([], [PASSED])):
        run = Run([Result("s/case", "cpu", status, known=known, required=required), *others], complete=complete)
        root = parsed(run)
        assert (root.get("failures") != "0") == (run.exit_code == 1)
        assert (root.get("failures") == root.get("errors") == "0") == (run.exit_code == 0)


@pytest.mark.parametrize(
    ("run", "complaint"),
    [
        (Run(), "No case ran"),
        (Run([PASSED], complete=False), "interrupted"),
        (Run([PASSED, Result("s/fine", "opencl", Status.UNSUPPORTED)]), "opencl compared nothing"),
    ],
)
def test_problems_of_the_whole_run_are_errors(run, complaint):
    (error,) = parsed(run).iter("error")
    assert complaint in error.get("message")


def test_a_failure_carries_its_diagnosis():
    diff = Diff("out", "i32", 2, 1, [Word(0, "0xd", "0x6", "13", "6", 0, 6)], "Only lane 0.")
    blame = Blame("optimiser", "ptxas 13.0.88", True, {"cpu": "pass"})
    failure = Failure("wrong", "use -O0", command="lanediff run s", diffs=[diff], blame=blame)
    assert parsed(Run([Result("s/case", "ptx-O3", Status.DIVERGED, failure=failure)])).findtext(".//failure") == (
        "wrong\nout: 1 of 2 differ. Only lane 0.\n  out[0]: expected 0xd (13), got 0x6 (6), lane 0, line 6\n"
        "Blame: optimiser (ptxas 13.0.88), steady\n  cpu: pass\nFix: use -O0\nRepeat: lanediff run s"
    )


def test_markup_and_control_characters_stay_text():
    text, shown = '"/><x>&amp;]]>\x00\x1b\udc80\uffffé', r'"/><x>&amp;]]>\x00\x1b\udc80\uffffé'
    result = Result(text, text, Status.CRASHED, failure=Failure(text, text))
    root = parsed(Run([result], {text: Toolchain(version=text, arch="sm_90")}))
    case = root.find(".//testcase")
    assert (case.get("name"), case.get("classname"), case[0].text) == (shown, shown, f"{shown}\nFix: {shown}")
    properties = {each.get("name"): each.get("value") for each in root.iter("property")}
    assert properties == {"version": shown, "arch": "sm_90", "shard": "1/1"}


def test_a_comparison_is_red_exactly_when_its_exit_code_is():
    def run(status):
        return Run([PASSED, Result("s/case", "cpu", status, known="bug")] if status else [PASSED])

    for old, new in product([None, *Status], repeat=2):
        comparison = compare(run(old), run(new))
        root = parsed(comparison)
        assert (root.get("failures") != "0") == (comparison.exit_code == 1)
        assert (root.get("failures") == root.get("errors") == "0") == (comparison.exit_code == 0)


def test_a_comparison_names_each_change_and_the_versions():
    def run(version, *statuses):
        results = [Result(name, "cpu", Status(status)) for name, status in zip("abc", statuses, strict=True)]
        return Run(results, {"cpu": Toolchain(version=version)})

    root = parsed(compare(run("1", "pass", "diverged", "crashed"), run("2", "diverged", "pass", "crashed")))
    assert [(case[0].tag, case[0].get("message") or case[0].text) for case in root.iter("testcase")] == [
        ("failure", "newly failing (pass -> diverged)"),
        ("system-out", "fixed (diverged -> pass)"),
        ("skipped", "still failing (crashed -> crashed)"),
    ]
    properties = {each.get("name"): each.get("value") for each in root.iter("property")}
    assert (properties["version before"], properties["version"]) == ("1", "2")
