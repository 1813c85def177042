"""A Dask cluster on this machine, which behaves as a queue does."""

import json
import signal
import socket
from pathlib import Path

import pytest
from support import SWEEP, TINY, assert_same_tables, wait_until

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
IDEAS = """
import os, pathlib, time
import bpfix

def where(model):
    log = pathlib.Path(os.environ["LOG"])
    with log.open("a") as file:
        print(os.getpid(), "in", file=file, flush=True)
        time.sleep(0.02)
        print(os.getpid(), "out", file=file, flush=True)
    return model.couplings

def slow(model):
    with open(os.environ["LOG"], "a") as log:
        print(os.getpid(), file=log)
    while not os.path.exists(os.environ["LOG"] + ".go"):
        time.sleep(0.05)
    return model.couplings

def deadly(model):
    os._exit(1)
"""
IMPATIENT = """
from bpfix import cli
from bpfix.experiments import cluster

cluster._RESTART_SECONDS = 0
raise SystemExit(cli.main())
"""


class Cluster:
    def __init__(self, start, folder):
        self.start, self.folder = start, folder / "elsewhere"
        self.folder.mkdir()
        contact = self.folder / "scheduler.json"
        self.scheduler = start(
            "dask", "scheduler", *LOOPBACK, "--port", "0", "--scheduler-file", contact, cwd=self.folder
        )
        self.address = json.loads(wait_until(lambda: contact.exists() and contact.read_text()))["address"]
        self.overrides = ["parallel=dask", f"parallel.address={self.address}"]

    def add_worker(self, *flags, **environment):
        arguments = self.address, *flags, *LOOPBACK, "--nthreads", "1", "--no-nanny"
        return self.start(
            "dask", "worker", *arguments, cwd=self.folder, LOG=str(self.folder / "log"), **environment
        )


@pytest.fixture
def cluster(start, tmp_path):
    (tmp_path / "ideas.py").write_text(IDEAS)
    return Cluster(start, tmp_path)


def n_cached(folder):
    return len(list(folder.glob("cache/*/*.parquet")))


def test_a_cluster_that_grows_from_none_to_three_and_loses_one_gives_the_local_tables(
    cluster, start, tmp_path, unbroken
):
    from distributed import Client

    run = start("bpfix", "run", *SWEEP, *cluster.overrides, "--out", "run")
    assert any("waiting for workers" in line for line in run.stderr)
    assert not n_cached(tmp_path)
    workers = [cluster.add_worker() for _ in range(3)]
    with Client(cluster.address) as client:
        client.wait_for_workers(3, timeout=120)
    wait_until(lambda: n_cached(tmp_path))
    workers[0].kill()
    assert run.wait() == 0, run.stderr.read()
    assert_same_tables(tmp_path / "run", unbroken)
    assert not list(cluster.folder.rglob("*.parquet"))


def test_own_code_runs_on_the_workers_alone_on_late_ones_too_and_within_n_jobs(cluster, start, tmp_path):
    def callers():
        return {int(line.split()[0]) for line in log.read_text().splitlines()} if log.exists() else set()

    log, first = cluster.folder / "log", cluster.add_worker()
    command = "bpfix", "run", *TINY[:-1], "sweep.criterion=ideas.where", *cluster.overrides
    run = start(*command, "n_models=300")
    assert wait_until(callers) == {first.pid}
    late = cluster.add_worker()
    wait_until(lambda: callers() == {first.pid, late.pid})
    run.kill()

    limited = start(*command, "n_models=20", "seed=1", "parallel.n_jobs=1")
    assert limited.wait() == 0, limited.stderr.read()
    assert [line.split()[1] for line in log.read_text().splitlines()][-20:] == ["in", "out"] * 10


def test_a_task_that_kills_its_workers_ends_the_run(cluster, cli, monkeypatch):
    monkeypatch.setattr("bpfix.experiments.cluster._RESTART_SECONDS", 1)
    cluster.add_worker(), cluster.add_worker()
    status, _, err = cli("run", *TINY, "sweep.criterion=ideas.deadly", *cluster.overrides)
    assert (status, "workers keep dying on one task (graph=complete5" in err.splitlines()[-1]) == (2, True)


def test_the_end_of_a_job_that_takes_all_workers_is_blamed_on_no_task(cluster, start, tmp_path):
    """The workers freeze first, so that the scheduler hands each task from one dead worker to the next."""
    from distributed import Client

    log, workers = cluster.folder / "log", [cluster.add_worker() for _ in range(5)]
    with Client(cluster.address) as client:
        client.wait_for_workers(len(workers), timeout=120)
    (tmp_path / "impatient.py").write_text(IMPATIENT)
    run = start(
        "impatient", "run", *TINY, "sweep.criterion=ideas.slow", *cluster.overrides, "parallel.n_jobs=1"
    )
    wait_until(log.exists)
    for worker in workers:
        worker.send_signal(signal.SIGSTOP)

    async def lose_those_with_tasks(dask_scheduler):
        while holders := [address for address, worker in dask_scheduler.workers.items() if worker.processing]:
            await dask_scheduler.remove_worker(holders[0], stimulus_id="end")

    with Client(cluster.address) as client:
        client.run_on_scheduler(lose_those_with_tasks)
    for worker in workers:
        worker.kill()
    assert any("waiting for workers" in line for line in run.stderr)
    Path(f"{log}.go").touch()
    cluster.add_worker()
    assert run.wait() == 0, run.stderr.read()


def test_a_worker_keeps_to_its_own_memory_limit(cluster, cli):
    cluster.add_worker("--memory-limit", "1GB")
    status, _, err = cli("run", *TINY, "bp.n_runs=2000000", *cluster.overrides)
    assert (status, "GB of memory; this process has 0." in err.splitlines()[-1]) == (2, True)


def test_workers_without_bpfix_end_the_run(cluster, cli):
    (cluster.folder / "bpfix.py").write_text("raise ModuleNotFoundError('no bpfix')")
    cluster.add_worker()
    status, _, err = cli("run", *TINY, *cluster.overrides)
    assert (status, "cannot import bpfix" in err.splitlines()[-1]) == (2, True)


def test_a_lost_scheduler_ends_the_run_and_its_work_is_kept(cluster, start, tmp_path):
    cluster.add_worker()
    run = start("bpfix", "run", *SWEEP, "n_models=6400", *cluster.overrides)
    wait_until(lambda: n_cached(tmp_path))
    cluster.scheduler.kill()
    assert run.wait() == 2
    err = run.stderr.read()
    assert ("lost the Dask scheduler" in err.splitlines()[-1], "Traceback" in err) == (True, False)
    assert n_cached(tmp_path)


def test_an_unreachable_scheduler_is_a_clear_error(cli, monkeypatch):
    monkeypatch.setattr("bpfix.experiments.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        status, _, err = cli(
            "run", *TINY, "parallel=dask", f"parallel.address=tcp://127.0.0.1:{unused.getsockname()[1]}"
        )
    assert status == 2
    assert "cannot reach a Dask scheduler" in err.splitlines()[-1]
