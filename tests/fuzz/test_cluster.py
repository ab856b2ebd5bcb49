import json
from contextlib import closing
from dataclasses import replace

import pytest

from lanediff import Unavailable
from lanediff.fuzzing import cluster
from lanediff.fuzzing.generators import Generators
from lanediff.fuzzing.jobs import Check, Recipe
from lanediff.generators.fuzz.language.vocabulary import Vocabulary
from lanediff.session.backends import Request, ResolvedBackends

distributed = pytest.importorskip("distributed")
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
REQUEST = Request(["cpu"])


@pytest.fixture
def local(tmp_path):
    settings = {"n_workers": 1, "threads_per_worker": 1, "processes": False, "protocol": "tcp://", **LOOPBACK}
    with distributed.LocalCluster(local_directory=tmp_path, **settings) as started:
        yield started


def perform_one(remote):
    return list(remote.stream([Check(Recipe(1, Generators(Vocabulary()), "unused"), range(1), remote.backends.specs)]))


@pytest.mark.full
def test_a_cluster_finds_what_one_machine_does(cli, tmp_path):
    def campaign(out, *options):
        args = ("--backend", "cpu", "--fault", "remainder-unsigned", "--seed", 1, "--programs", 34)
        cli("fuzz", *args, "--out", out, "--json", f"{out}.json", *options)
        record = json.loads((tmp_path / f"{out}.json").read_text())
        assert record["programs"] == 34
        return [(x["program"], x["result"]["failure"]["source"]) for x in record["findings"]]

    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, local_directory=tmp_path, **LOOPBACK) as started:
        remote = campaign("remote", "--scheduler", started.scheduler_address)
    assert remote and remote == campaign("local", "--jobs", 1)
    assert len(list(tmp_path.glob("remote/*.yaml"))) == len(remote)


def test_a_worker_with_another_toolchain_is_refused(local):
    with closing(cluster.Cluster(local.scheduler_address, REQUEST)) as remote:
        [(spec, toolchain)] = remote.backends.toolchains.items()
        remote.backends = ResolvedBackends({spec: replace(toolchain, version="0.1")})
        with pytest.raises(Unavailable, match="toolchains differ"):
            perform_one(remote)


def test_losing_every_worker_ends_the_campaign(local, monkeypatch):
    monkeypatch.setattr(cluster, "DESERTED_SECONDS", 0)
    with closing(cluster.Cluster(local.scheduler_address, REQUEST)) as remote:
        local.sync(local.workers[0].close)
        with pytest.raises(Unavailable, match="no workers"):
            perform_one(remote)


def test_losing_the_scheduler_ends_the_campaign(local, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    with closing(cluster.Cluster(local.scheduler_address, REQUEST)) as remote:
        local.close()
        with pytest.raises(Unavailable, match="the Dask cluster failed"):
            perform_one(remote)
