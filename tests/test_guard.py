"""A test that meets a timeout or lanediff's own exception fails, in whichever process that happens."""

import shutil
from pathlib import Path

import pytest

# Each of these asserts only that something goes wrong, which it does.
CARELESS = """
    import subprocess, sys
    import pytest
    import lanediff
    from lanediff.isolation.worker import Worker
    from lanediff.reference.errors import InputError, LanediffError

    SWALLOWED = "from lanediff.reference.errors import CompilerTimeout; CompilerTimeout('too late', 'wait.')"

    @pytest.fixture
    def broken_interpreter(monkeypatch):
        monkeypatch.setattr("lanediff.backends.cpu.CpuEngine.compile", None)

    def test_here(broken_interpreter):
        with pytest.raises(Exception):
            lanediff.assert_conforms(lanediff.load_case("closure/base/chain-5"), "cpu")

    def test_in_a_worker():
        with pytest.raises(LanediffError):
            list(Worker().stream(divmod, 1, 0))

    def test_in_a_process_that_says_nothing():
        subprocess.run([sys.executable, "-c", SWALLOWED], check=True)

    @pytest.mark.provokes("internal")
    def test_asks_for_another_kind():
        exec(SWALLOWED)

    @pytest.mark.provokes("timeout")
    def test_asks_for_it():
        exec(SWALLOWED)

    def test_meets_an_ordinary_error():
        with pytest.raises(InputError):
            lanediff.run("absent.yaml", backend="cpu")

    def test_through_the_command_line(cli, request):
        case = request.path.with_name("slow.yaml")
        assert cli("run", case, "--backend", "cpu", "--timeout", 0.1).returncode != 0
"""
SLOW = """
    cuda: {file: slow.ptx, entry: slow, workgroup: 1}
    lanes: 1
    args: {out: {type: u32, count: 1}}
    expect: {out: [0]}
"""
ENDLESS = ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry slow(.param .u64 out) { again: bra again; }"


@pytest.mark.full
def test_the_guard_fails_what_went_wrong_for_the_wrong_reason(pytester, monkeypatch):
    shutil.copy(Path(__file__).with_name("conftest.py"), pytester.path)
    pytester.makepyfile(CARELESS)
    pytester.makefile(".yaml", slow=SLOW)
    pytester.makefile(".ptx", slow=ENDLESS)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    done = pytester.runpytest_subprocess()
    done.assert_outcomes(failed=5, passed=2)
    done.stdout.fnmatch_lines(
        [
            "*_ test_here _*",
            "*the kind `internal`*TypeError*",
            "*_ test_in_a_worker _*",
            "*the kind `internal`*ZeroDivisionError*",
            "*_ test_in_a_process_that_says_nothing _*",
            "*the kind `timeout`*too late*",
            "*_ test_asks_for_another_kind _*",
            "*the kind `timeout`*",
            "*_ test_through_the_command_line _*",
            "*the kind `timeout`*deadline*",
        ]
    )
