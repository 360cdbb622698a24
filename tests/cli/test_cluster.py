import json
import pickle
import shutil

import numpy as np
import pytest
from distributed import Client, LocalCluster

import bittrue
from bittrue.report.running import run_files


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as started, Client(started) as client:
        yield client


def test_a_pickled_model_chooses_anew_only_what_was_left_open(project, monkeypatch):
    pinned = pickle.dumps(bittrue.load(project.file, isa="portable", threads=3))
    free = pickle.dumps(bittrue.load(project.file))
    monkeypatch.setattr("bittrue.model.engine.usable_cpus", lambda: 5)
    monkeypatch.setattr("bittrue.model.selfcheck.host_isas", lambda: ["portable"])
    for content, threads in (pinned, 3), (free, 5):
        model = pickle.loads(content)
        assert (model.isa, model.threads, model.classes) == (
            "portable",
            threads,
            project.model.classes,
        )
        assert np.array_equal(model.run(None, {"x": project.x})[0], project.logits)


def test_run_and_eval_print_what_they_do_alone(cli, project, cluster, tmp_path):
    shutil.copytree(project.photos, tmp_path / "photos")
    (tmp_path / "photos/photo03a.jpg").write_text("no photo")
    np.save(tmp_path / "x.npy", np.concatenate([project.x] * 3))
    for command in (
        ("run", project.file, tmp_path / "x.npy", tmp_path / "photos", "--json"),
        ("eval", project.file, tmp_path / "photos", "--against", project.source, "--json"),
    ):
        alone, shared = cli(*command), cli(*command, "--cluster", cluster.scheduler.address)
        assert (alone.code, bool(json.loads(alone.out.splitlines()[0]))) == (1, True)
        assert shared == alone
    plugins = cluster.run(lambda dask_worker: list(dask_worker.plugins))
    assert not [name for names in plugins.values() for name in names if "bittrue" in name]


def test_no_image_is_lost_or_doubled_when_a_worker_is_killed(project, cluster):
    paths, rows = project.images * 60, []
    victim = next(iter(cluster.cluster.workers.values()))
    for result in run_files(project.model, paths, pytest.fail, cluster=cluster.scheduler.address):
        rows.append(result.outputs[0])
        if len(rows) == 50:
            process = victim.process.process
            cluster.sync(process.kill)
    assert process.exitcode
    assert np.array_equal(np.concatenate(rows), np.tile(project.logits, (60, 1)))


def test_a_bad_array_is_named(cli, project, cluster, tmp_path):
    np.save(tmp_path / "bad.npy", project.x * np.nan)
    result = cli("run", project.file, tmp_path / "bad.npy", "--cluster", cluster.scheduler.address)
    assert (result.code, "bad.npy" in result.err, "NaN" in result.err) == (2, True, True)


def test_a_cluster_without_workers_and_a_closed_one_are_named(cli, project, monkeypatch):
    monkeypatch.setattr("bittrue.report.cluster.PATIENCE", 1)
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as empty:
        arguments = "run", project.file, project.photos, "--cluster", empty.scheduler_address
        assert "has no worker" in cli(*arguments).err
    assert "cannot reach a Dask scheduler" in cli(*arguments).err
