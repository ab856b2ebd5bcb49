from dataclasses import replace

import pytest

from lanediff.reports.comparison import LISTED, NOTABLE, Shift, VersionChange, compare, describe
from lanediff.reports.records import Diff, Failure, Hazard, Result, Run, Status, Toolchain


def result(status, name="s/case", backend="ptx-O3", digest="", **fields):
    failure = None if status == "pass" else Failure("out[0] is wrong\nmore", "fix", digest=digest)
    return Result(name, backend, Status(status), failure=failure, **fields)


def run(*results, version="13.0", **fields):
    return Run([result("pass", "s/steady"), *results], {"ptx-O3": Toolchain("ptxas", version)}, **fields)


def changes(comparison):
    return [change.shift.name.lower() for change in comparison.changes if change.shift in NOTABLE]


@pytest.mark.parametrize(
    ("old", "new", "kinds", "exit_code"),
    [
        ("pass", "pass", [], 0),
        ("unsupported", "unsupported", [], 0),
        *(("pass", status, ["newly_failing"], 1) for status in ("diverged", "crashed", "timeout", "flaky")),
        ("unsupported", "diverged", ["newly_failing"], 1),
        ("pass", "unsupported", ["newly_unsupported"], 1),
        ("diverged", "unsupported", ["newly_unsupported"], 1),
        ("pass", "invalid", ["newly_invalid"], 2),
        ("diverged", "pass", ["fixed"], 0),
        ("unsupported", "pass", ["newly_judged"], 0),
        ("diverged", "diverged", ["still_failing"], 0),
        ("diverged", "crashed", ["failing_differently"], 1),
    ],
)
def test_each_transition(old, new, kinds, exit_code):
    comparison = compare(run(result(old)), run(result(new)))
    assert (changes(comparison), comparison.exit_code) == (kinds, exit_code)


@pytest.mark.parametrize(
    ("digest", "kind"), [("a", "still_failing"), ("", "still_failing"), ("b", "failing_differently")]
)
def test_digests_tell_wrong_results_apart(digest, kind):
    assert changes(compare(run(result("diverged", digest="a")), run(result("diverged", digest=digest)))) == [kind]


def failing(status, *buffers, hazards="", besides=None, **fields):
    diffs = [Diff(buffer, "u32", 1, 1, []) for buffer in buffers]
    found = [Hazard("race", "fix", digest) for digest in hazards]
    failure = Failure("wrong", "fix", diffs=diffs, hazards=found, besides=besides, **fields)
    return Result("s/case", "ptx-O3", Status(status), failure=failure)


WRONG = failing("diverged", "out", digest="a", outline="out")
OTHERWISE_WRONG = failing("diverged", "out", digest="b", outline="out")


@pytest.mark.parametrize(
    ("before", "after", "exit_code"),
    [
        (WRONG, OTHERWISE_WRONG, 1),
        (failing("flaky", digest="out", outline="out"), WRONG, 0),
        (failing("flaky", digest="sums", outline="sums"), WRONG, 1),
        (failing("diverged", "out"), WRONG, 0),
        (failing("diverged", "sums"), WRONG, 1),
        (failing("unsafe", hazards="12", digest="x"), failing("unsafe", hazards="1", digest="y"), 0),
        (failing("unsafe", hazards="1", besides=WRONG), WRONG, 0),
        (failing("unsafe", hazards="1", besides=WRONG), failing("unsafe", hazards="1", besides=result("pass")), 0),
        (failing("unsafe", hazards="1", besides=WRONG), failing("unsafe", hazards="1", besides=OTHERWISE_WRONG), 1),
        (failing("unsafe", hazards="1"), WRONG, 1),
    ],
)
def test_an_old_failure_excuses_itself_and_no_other(before, after, exit_code):
    assert compare(run(before), run(after)).exit_code == exit_code


def test_expectations_are_ignored():
    assert compare(run(result("pass")), run(result("diverged", known="vendor bug"))).exit_code == 1
    assert compare(run(result("pass")), run(result("pass", surprise="unexpected pass"))).exit_code == 0


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        (run(complete=False), run(), "before is incomplete"),
        (run(), run(complete=False), "after is incomplete"),
        (run(result("pass")), run(), "lacks 1 result"),
        (Run(), run(), "no judged result in common"),
        (Run([result("unsupported")]), Run([result("unsupported")]), "no judged result in common"),
        (run(), Run([result("pass", "s/steady", "cpu")]), "no judged result in common"),
    ],
)
def test_no_verdict(before, after, reason):
    comparison = compare(before, after)
    assert comparison.exit_code == 2
    assert reason in describe(comparison)


def test_a_regression_outranks_missing_results():
    after = run(result("diverged"), complete=False)
    assert compare(run(result("pass"), result("pass", "s/gone")), after).exit_code == 1


def test_a_failure_with_no_baseline_is_not_green():
    comparison = compare(run(), run(result("diverged")))
    assert comparison.exit_code == 2
    assert "the run before lacks 1 failing or invalid result" in describe(comparison)
    assert compare(run(), run(result("pass"))).exit_code == 0


def labelled(versions, status):
    toolchains = {label: Toolchain("ptxas", version) for label, version in versions.items()}
    return Run([result(status, backend=label) for label in versions], toolchains)


@pytest.mark.parametrize(
    ("old", "new", "pairs"),
    [
        ({"p@1": "1", "p@2": "2"}, {"p@1": "1", "p@3": "3"}, [("p@1", "p@1"), ("p@2", "p@3")]),
        ({"p": "1"}, {"p@1": "1", "p@2": "2"}, [("p", "p@1"), ("p", "p@2")]),
        ({"p@1": "1", "p@2": "2"}, {"p": "2"}, [("p@2", "p")]),
        ({"p@1": "1", "p@2": "2"}, {"p@3": "3"}, []),
    ],
)
def test_labels_pair_across_version_suffixes(old, new, pairs):
    comparison = compare(labelled(old, "pass"), labelled(new, "diverged"))
    assert [(change.before.backend, change.result.backend) for change in comparison.of(Shift.NEWLY_FAILING)] == pairs


def test_another_card_of_the_same_kind_is_no_version_change():
    after = run(version="13.5")
    after.toolchains["ptx-O3"] = replace(after.toolchains["ptx-O3"], uuid="GPU-2")
    assert compare(run(), after).versions == [VersionChange("ptx-O3", "version", "13.0", "13.5")]


def test_the_description_leads_with_the_versions():
    before = run(result("pass"), result("diverged", "s/old"))
    after = run(result("diverged"), result("pass", "s/old"), version="13.5")
    assert describe(compare(before, after)).split("\n\n") == [
        "Versions that differ\n  ptx-O3 version: 13.0 -> 13.5",
        "Newly failing (1)\n  s/case on ptx-O3: pass -> diverged (out[0] is wrong)",
        "Fixed (1)\n  s/old on ptx-O3: diverged -> pass",
        "Regressed: 1 newly failing, 0 newly unsupported.",
    ]


def test_long_lists_are_cut_and_names_stay_text():
    text = describe(compare(run(), run(*(result("pass", f"\x1b[2J\n{n}") for n in range(LISTED + 3)))))
    assert r"  \x1b[2J\n0 on ptx-O3: pass" in text.splitlines()
    assert "  and 3 more" in text.splitlines()
