import os
import pickle
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from importlib import import_module

import numpy as np
import pytest
from sklearn.base import clone

from evoann import EvoANNError, EvoANNRegressor
from evoann.data.table import Table
from evoann.search.deadline import Stopped
from evoann.search.problem import Problem
from evoann.search.workers import Spread

distributed = pytest.importorskip("distributed")
cluster, connection, dispatch = (
    import_module(f"evoann.search.workers.{name}") for name in ("cluster", "connection", "dispatch")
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


@pytest.fixture
def problem():
    return Problem.build(Table.build(X, Y, "regression"), np.arange(60), "rmse", 3, np.random.default_rng(0))


def fit(**options):
    return EvoANNRegressor(n_evaluations=20, random_state=1, n_jobs=1, **options).fit(X, Y)


def plugins(client):
    names = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.worker_plugins))
    return [name for name in names if name.startswith("evoann")]


def test_result_equals_the_local_one_with_a_lambda_metric(dask):
    metric = lambda y, predicted: np.abs(y - predicted).max()  # noqa: E731
    local, remote = fit(metric=metric), fit(metric=metric, client=dask)
    np.testing.assert_array_equal(local.history_["fitness"], remote.history_["fitness"])
    np.testing.assert_array_equal(local.predict(X), remote.predict(X))
    assert dask.status == "running"
    assert not plugins(dask)


def test_command_line_gives_the_local_result(dask, cli, tmp_path, no_reports):
    np.savetxt(tmp_path / "t.csv", np.c_[X, Y], delimiter=",", header="a,b,c,d,y", comments="")
    search = ("search", tmp_path / "t.csv", "--target", "y", "--evaluations", 2, "--json", "--out")
    remote = cli(*search, tmp_path / "remote", "--cluster", dask.scheduler.address).json
    assert remote["test"] == cli(*search, tmp_path / "local", "--jobs", 1).json["test"]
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
    assert not plugins(dask)


def test_a_small_tables_search_is_one_task_and_a_large_ones_are_many(dask, problem):
    def job(shared, item, workers):
        with workers.on(problem) as submit:
            return shared + item, os.getpid(), submit(lambda *_: os.getpid(), 1, np.inf)()

    with cluster.connected(dask) as workers:
        for cells, is_whole in ((1000, True), (1_000_000, False)):
            found = {}
            Spread.of(workers, 4, cells, 8, seconds=1).resumable_map(
                job, 10, dict(zip("abcd", range(4), strict=True)), found
            )
            sums, searched, evaluated = zip(*sorted(found.values()), strict=True)
            assert sums == (10, 11, 12, 13) and (searched == evaluated) == is_whole and os.getpid() not in evaluated


def test_each_worker_gets_the_table_once_and_small_tasks_share_a_trip(dask, problem):
    def task(problem, check):
        return os.getpid(), id(problem.values), distributed.get_worker().get_current_task()

    seen = []
    with cluster.connected(dask) as workers:
        for _ in range(2):
            with workers.on(problem) as submit:
                seen += [wait() for wait in [submit(task, 1e-4, np.inf) for _ in range(8)]]
    assert len({(pid, table) for pid, table, _ in seen}) == len({pid for pid, *_ in seen})
    assert len({trip for *_, trip in seen}) == 4


@pytest.mark.parametrize("seconds", [0.05, np.inf])
def test_tasks_stop_at_the_deadline_or_when_abandoned(dask, problem, seconds):
    def endless(problem, check):
        while True:
            check()
            time.sleep(0.005)

    with cluster.connected(dask) as workers:
        with workers.on(problem) as submit:
            waits = [submit(endless, 1, time.monotonic() + seconds) for _ in range(4)]
            if seconds < np.inf:
                with pytest.raises(Stopped):
                    waits[0]()
                assert submit(lambda *_: "free", 1, time.monotonic() + 60)() == "free"
        with workers.on(problem) as submit:
            assert submit(lambda *_: "free", 1, time.monotonic() + 60)() == "free"


def test_task_that_a_closing_worker_gives_up_is_sent_again(dask, problem, tmp_path):
    def task(problem, check):
        if not (tmp_path / "tried").exists():
            (tmp_path / "tried").touch()
            raise Stopped
        return "done"

    with cluster.connected(dask) as workers, workers.on(problem) as submit:
        assert submit(task, 1, np.inf)() == "done"


def test_client_survives_clone_and_pickle(dask):
    estimator = EvoANNRegressor(client=dask)
    assert clone(estimator).client is dask
    assert pickle.loads(pickle.dumps(estimator)).client == dask.scheduler.address


def test_data_left_by_a_dead_client_is_removed(dask):
    dask.register_plugin(cluster.TablePlugin(X), name="evoann/Client-gone/0")
    with cluster.connected(dask):
        assert not plugins(dask)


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
    local, send, sent = fit(), dispatch.Dispatcher._send, []

    def send_then_kill(self, batches):
        send(self, batches)
        sent.append(batches)
        if len(sent) == 2:
            for process in dask.processes:
                process.kill()
            dask.start_worker()

    monkeypatch.setattr(dispatch.Dispatcher, "_send", send_then_kill)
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
