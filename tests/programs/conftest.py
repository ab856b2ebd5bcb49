from pathlib import Path

import pytest

from lanediff.programs import glue
from lanediff.programs.building import build
from lanediff.programs.checking import ProgramCheck, check_program
from lanediff.session.session import Settings


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Builds each program once, as `lanediff exec` would."""
    folder = tmp_path_factory.mktemp("programs")
    glue.install(folder)

    def executable(source, *flags):
        path = folder / source.stem
        if not path.exists():
            build([str(source), *flags], path, folder, "")
        return path

    return executable


@pytest.fixture(scope="session")
def runtime(built):
    return built(Path(__file__).with_name("runtime.cu"), "-lcuda")


@pytest.fixture
def check():
    """Checks an executable in this process."""

    def run(executable, *args, timeout=120, **options):
        return check_program(ProgramCheck([str(executable)], args, "", None, Settings(timeout=timeout), **options))

    return run
