import json

import pytest


@pytest.fixture
def results_on(cli, tmp_path):
    """Runs cases on a backend, and gives the finished command and the results by id."""

    def run(backend, *args):
        done = cli("run", *args, "--backend", backend, "--json", "run.json", "--jobs", 1)
        assert (tmp_path / "run.json").exists(), done.stdout
        return done, {x["id"]: x for x in json.loads((tmp_path / "run.json").read_text())["results"]}

    return run
