import json

import pytest
import yaml
from typer.testing import CliRunner

from lanediff.cli import app
from lanediff.reference.errors import InputError
from lanediff.session import expectations
from lanediff.session.expectation_files import read_expectations

FAULT = ("--fault", "remainder-unsigned")
U32, I32, I64 = (f"rem[type={kind}]" for kind in ("u32", "i32", "i64"))


@pytest.fixture
def run(write, remainders, tmp_path, monkeypatch):
    """The command line in this process, which is quick. Gives the exit code, the output and the results by id."""
    monkeypatch.chdir(tmp_path)
    write(remainders, "rem.yaml")

    def invoke(*options):
        arguments = ["run", "rem.yaml", "--backend", "cpu", "--json", "run.json", *options]
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        return (
            done.exit_code,
            done.output,
            {x["id"]: x for x in json.loads((tmp_path / "run.json").read_text())["results"]},
        )

    return invoke


@pytest.fixture
def known(write):
    def save(*entries):
        write(yaml.safe_dump({"format": 1, "known": list(entries)}), "known.yaml")
        return "--expectations", "known.yaml"

    return save


@pytest.fixture
def rewrite(run, tmp_path):
    """Rewrites the file, and checks that the run then passes and that a second rewrite changes nothing."""

    def entries(*options):
        run(*options, "--write-expectations", "known.yaml")
        text = (tmp_path / "known.yaml").read_text()
        assert run(*options, "--expectations", "known.yaml", "--write-expectations", "known.yaml")[0] == 0
        assert (tmp_path / "known.yaml").read_text() == text
        return yaml.safe_load(text)["known"]

    return entries


def test_known_failures_pass_and_are_listed(run, known):
    assert run(*FAULT)[0] == 1
    code, output, results = run(*FAULT, *known({"id": [I32, I64], "reason": "ticket 12"}))
    assert code == 0
    assert "2  ticket 12" in output
    assert (results[I32]["status"], results[I32]["known"]) == ("diverged", "ticket 12")


def test_a_new_failure_is_red(run, known):
    code, output, _ = run(*FAULT, *known({"id": I32, "reason": "ticket 12"}))
    assert code == 1
    assert f"DIVERGED {I64}" in output
    assert f"DIVERGED {I32}" not in output


@pytest.mark.parametrize(
    ("scope", "code"),
    [
        ({"backend": "cpu"}, 0),
        ({"backend": ["ptx-O3", "cpu"]}, 0),
        ({"backend": "ptx-O3"}, 1),
        ({"backend": "cpu", "arch": "sm_90"}, 1),
        ({"backend": "cpu", "version": "13.0.88"}, 1),
    ],
)
def test_an_entry_holds_only_within_its_scope(run, known, scope, code):
    assert run(I32, *FAULT, *known({"id": I32, **scope, "reason": "ticket 12"}))[0] == code


def test_scopes_match_the_toolchain_that_ran(cli, write, add_mocks, known, tmp_path):
    add_mocks(tmp_path)
    path = write("""
        matrix: {n: [1, 2, 3]}
        program: |
          @kernel(workgroup=1)
          def wrong(out: Out[u32]):
              out[0] = 0
        lanes: 1
        args: {out: {count: 1}}
    """)
    options = known(
        {"id": "case[n=1]", "arch": "mock_90", "version": [1.4, 1.5], "reason": "matches"},
        {"id": "case[n=2]", "arch": "mock_80", "version": 1.5, "reason": "another architecture"},
        {"id": "case[n=3]", "arch": "mock_90", "version": 1, "reason": "another version"},
    )
    assert cli("run", path, "--backend", "mock_backends:Mock", *options, "--json", "run.json").returncode == 1
    assert [x["known"] for x in json.loads((tmp_path / "run.json").read_text())["results"]] == ["matches", "", ""]


def test_a_different_wrong_result_is_red(run, rewrite, write, remainders):
    rewrite(*FAULT)
    write(remainders.replace("-20", "-22"), "rem.yaml")
    code, output, _ = run(*FAULT, "--expectations", "known.yaml")
    assert code == 1
    assert "wrong in a different way than known.yaml:" in output


def test_another_way_to_fail_is_red(run, known):
    code, output, _ = run(I32, *FAULT, *known({"id": I32, "status": "crashed", "reason": "ticket 12"}))
    assert code == 1
    assert "is now `diverged`" in output


def test_an_unexpected_pass_is_red(run, known):
    code, output, _ = run(*known({"id": I32, "reason": "ticket 12"}))
    assert code == 1
    assert f"UNEXPECTED {I32}" in output
    assert "remove the entry" in output


@pytest.mark.parametrize("options", [(), FAULT])
def test_a_flaky_entry_accepts_a_pass_or_a_divergence(run, known, options):
    assert run(*options, *known({"id": "rem", "status": "flaky", "reason": "a bad card"}))[0] == 0


def test_the_most_specific_entry_decides(run, known):
    options = known(
        {"id": U32, "status": "pass", "reason": "unsigned is fine"},
        {"id": I32, "backend": "cpu", "reason": "scoped"},
        {"id": I32, "reason": "exact"},
        {"id": "rem", "reason": "wide"},
    )
    code, _, results = run(*FAULT, *options)
    assert (code, [x["known"] for x in results.values()]) == (0, ["", "scoped", "wide"])


def test_an_entry_that_expects_a_pass_excuses_nothing(run, known):
    options = known({"id": "rem", "status": "flaky", "reason": "wide"}, {"id": I32, "status": "pass", "reason": "no"})
    assert run(*FAULT, *options)[0] == 1


def test_no_entry_excuses_an_invalid_case(run, known, write, remainders):
    write(remainders.replace("count: 2", "count: 1"), "rem.yaml")
    assert run(*known({"id": "rem", "status": "flaky", "reason": "wide"}))[0] == 2


def test_an_entry_that_matches_nothing_is_reported(run, known):
    code, output, _ = run(*known({"id": "re", "reason": "not a whole prefix"}))
    assert code == 0
    assert "known.yaml:3: `re` matches no case" in output


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"id": I32}, "reason"),
        ({"id": I32, "reason": " "}, "the reason is empty"),
        ({"id": I32, "reason": "x", "backends": "cpu"}, "did you mean `backend`"),
        ({"id": I32, "reason": "x", "status": "invalid"}, "invalid"),
        ({"id": I32, "reason": "x", "digest": []}, "the list of digests is empty"),
    ],
)
def test_a_malformed_entry_is_refused(run, known, entry, said):
    with pytest.raises(InputError, match=said):
        run(*known(entry))


def test_a_written_file_pins_each_failure(rewrite):
    entries = rewrite(*FAULT)
    assert [(x["id"], x["backend"], x["status"]) for x in entries] == [(x, "cpu", "diverged") for x in (I32, I64)]
    assert all(x["digest"] and x["reason"] for x in entries)


def test_rewriting_keeps_what_the_run_does_not_refute(rewrite, known):
    entries = [
        {"id": "another/suite", "status": "timeout", "reason": "not selected"},
        {"id": U32, "backend": "ptx-O3", "version": ["13.0.88", "13.10"], "status": "diverged", "reason": "not run"},
        {"id": I32, "status": "flaky", "reason": "must not be pinned to one result"},
        {"id": I64, "status": "diverged", "reason": "upheld"},
    ]
    known(*entries)
    assert rewrite(*FAULT) == entries


def test_rewriting_drops_a_fixed_case_and_keeps_the_reason_of_a_changed_one(rewrite, known):
    known({"id": U32, "backend": "cpu", "reason": "fixed"}, {"id": I32, "digest": "0123", "reason": "ticket 12"})
    changed, new = rewrite(*FAULT)
    assert (changed["id"], changed["reason"], new["id"]) == (I32, "ticket 12", I64)
    assert changed["digest"] != "0123"


@pytest.mark.parametrize("wide", [{"id": "rem"}, {"id": U32, "backend": ["cpu", "ptx-O3"]}])
def test_rewriting_makes_an_exception_to_an_entry_that_may_hold_elsewhere(rewrite, known, wide):
    known(entry := {**wide, "status": "diverged", "reason": "ticket 12"})
    kept, exception = rewrite(U32)
    assert kept == entry
    assert (exception["id"], exception["backend"], exception["status"]) == (U32, "cpu", "pass")


def test_strict_keeps_the_users_own_entries(run, known):
    assert run("--strict", *FAULT, *known({"id": [I32, I64], "reason": "ticket 12"}))[0] == 0


def test_a_vendor_bug_fails_under_strict_and_is_not_copied(run, write, monkeypatch, tmp_path):
    # A fault implies --strict, so the failure here is a budget that cannot be met.
    write(yaml.safe_dump({"known": [{"id": "rem", "reason": "a vendor bug"}]}), "suites/toolchain/expectations.yaml")
    monkeypatch.setattr(expectations, "suites_folder", lambda: tmp_path / "suites")
    write("""
        program: |
          @kernel(workgroup=1)
          def main(out: Out[u32]):
              out[0] = 0
        lanes: 1
        args: {out: {count: 1}}
        budget: {kernel_launches: 0}
    """, "rem.yaml")  # fmt: skip
    code, output, _ = run("--write-expectations", "known.yaml")
    assert (code, yaml.safe_load((tmp_path / "known.yaml").read_text())["known"]) == (0, [])
    assert "1  a vendor bug" in output
    assert run("--strict")[0] == 1
    assert run(*FAULT)[0] == 1


def test_an_entry_for_a_name_that_only_stands_for_backends_is_refused(write):
    path = write("known:\n- {id: ops, backend: cuda, reason: seen}", "expectations.yaml")
    with pytest.raises(InputError, match=r"yaml:2: .*`cuda`\nFix: .*ptx-O3"):
        read_expectations(path)
