import os
import pickle
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from importlib import import_module

import numpy as np
import pytest
from sklearn.base import clone

from evoann import EvoANNError, EvoANNRegressor

pytestmark = pytest.mark.usefixtures("few_folds")

distributed = pytest.importorskip("distributed")
cluster, connection, remote = (
    import_module(f"evoann.search.workers.{name}") for name in ("cluster", "connection", "remote")
)

X = np.random.default_rng(0).normal(size=(60, 4))
Y = X[:, 0] * X[:, 1] + X[:, 2]
WORKER = """
import asyncio, sys, distributed
async def work():
    async with distributed.Worker(sys.argv[1], host="127.0.0.1", nthreads=1, dashboard_address="127.0.0.1:0") as worker:
        await worker.finished()
asyncio.run(work())
"""


@contextmanager
def scheduler(**options):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=0, **{"protocol": "tcp://"} | local | options) as started:
        yield started


@pytest.fixture(scope="module")
def dask():
    """A client of a real scheduler with two worker processes; and a function that starts another."""
    with ExitStack() as stack:
        address = stack.enter_context(scheduler()).scheduler_address
        client = stack.enter_context(distributed.Client(address, set_as_default=False))

        def start_worker():
            process = subprocess.Popen([sys.executable, "-c", WORKER, address], stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            client.processes.append(process)

        client.processes, client.start_worker = [], start_worker
        start_worker(), start_worker()
        client.wait_for_workers(2, timeout=120)
        yield client


def fit(**options):
    return EvoANNRegressor(n_evaluations=20, random_state=1, n_jobs=1, **options).fit(X, Y)


def test_result_equals_the_local_one_with_a_lambda_metric(dask):
    metric = lambda y, predicted: np.abs(y - predicted).max()  # noqa: E731
    local, sent = fit(metric=metric), fit(metric=metric, client=dask)
    np.testing.assert_array_equal(local.history_["fitness"], sent.history_["fitness"])
    np.testing.assert_array_equal(local.predict(X), sent.predict(X))
    assert dask.status == "running"


def test_command_line_gives_the_local_result(dask, cli, tmp_path, no_reports):
    np.savetxt(tmp_path / "t.csv", np.c_[X, Y], delimiter=",", header="a,b,c,d,y", comments="")
    search = ("search", tmp_path / "t.csv", "--target", "y", "--evaluations", 2, "--json", "--out")
    sent = cli(*search, tmp_path / "remote", "--cluster", dask.scheduler.address).json
    assert sent["test"] == cli(*search, tmp_path / "local", "--jobs", 1).json["test"]
    assert (
        cli("resume", tmp_path / "remote", "--evaluations", 3).code
        == cli("resume", tmp_path / "local", "--evaluations", 3).code
        == 0
    )
    test = ("--permutations", 1, "--json")
    assert (
        cli("validate", tmp_path / "remote", *test, "--cluster", dask.scheduler.address).json
        == cli("validate", tmp_path / "local", *test).json
    )


def test_a_search_runs_on_a_worker_and_an_error_there_comes_home(dask):
    here = os.getpid()
    assert fit(metric=lambda *_: float(os.getpid() != here), client=dask).best_fitness_ == 1
    with pytest.raises(EvoANNError, match="the metric gave nan"):
        fit(metric=lambda *_: np.nan, client=dask)


def test_client_survives_clone_and_pickle(dask):
    estimator = EvoANNRegressor(client=dask)
    assert clone(estimator).client is dask
    assert pickle.loads(pickle.dumps(estimator)).client == dask.scheduler.address


def test_another_version_is_refused(dask, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "99.0")
    with pytest.raises(EvoANNError, match=r"has evoann .* Install evoann 99\.0"):
        fit(client=dask)


def test_another_python_is_refused_before_any_code_is_sent(dask, monkeypatch):
    monkeypatch.setattr(connection.platform, "python_version_tuple", lambda: ("3", "1", "0"))
    monkeypatch.delattr(distributed.Client, "run_on_scheduler")
    with pytest.raises(EvoANNError, match=r"scheduler runs Python 3\.\d\d\. Start it with Python 3\.1,"):
        fit(client=dask)


def test_an_adaptive_tls_cluster_starts_and_gives_the_local_result():
    with scheduler(protocol="tls://", security=True, processes=False, threads_per_worker=1) as secure:
        secure.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
        np.testing.assert_array_equal(fit(client=secure).predict(X), fit().predict(X))
        assert secure.status.name == "running"


def test_killing_every_worker_loses_nothing_once_another_joins(dask, monkeypatch):
    local, wait, trips = fit(), cluster.result_of, []

    def kill_then_wait(*arguments):
        trips.append(1)
        if len(trips) == 2:
            for process in dask.processes:
                process.kill()
            dask.start_worker()
        return wait(*arguments)

    monkeypatch.setattr(remote, "TRIP_SECONDS", 0)
    monkeypatch.setattr(remote, "MAX_LOST_SHARE", np.inf)
    monkeypatch.setattr(cluster, "result_of", kill_then_wait)
    np.testing.assert_array_equal(local.predict(X), fit(client=dask).predict(X))
    assert len(dask.nthreads()) == 1


def test_unreachable_scheduler(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        outcome = cli("search", "wine", "--cluster", f"127.0.0.1:{closed.getsockname()[1]}", "--out", tmp_path / "run")
    assert outcome.code == 1
    assert "No Dask scheduler answers" in outcome.err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("address", ["", 8786, "127.0.0.1:port"])
def test_what_is_no_address(address):
    with pytest.raises(EvoANNError, match="scheduler's address"):
        fit(client=address)


def test_cluster_without_workers(monkeypatch):
    monkeypatch.setattr(connection, "FIRST_WORKER_SECONDS", 0.1)
    with scheduler() as empty, pytest.raises(EvoANNError, match="no workers"):
        fit(client=empty)


def test_without_dask(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(EvoANNError, match="needs the dask extra"):
        fit(client=object())
