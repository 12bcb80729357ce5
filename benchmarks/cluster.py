"""How busy a Dask cluster is kept, and what it costs, with workers on 127.0.0.1 and simulated tables.

python benchmarks/cluster.py [busy] [overhead]
"""

import logging
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import evoann
from evoann.comparison import permutation
from evoann.search.ensemble import RefitTask
from evoann.search.fitness import EvaluationTask

LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
EVALUATION_SECONDS, SEARCH_SECONDS = 2.0, 20.0  # of the stand-ins: long enough that two real cores can feed them


def simulated(rows, inputs):
    x = np.random.default_rng(0).normal(size=(rows, inputs + 1))
    return pd.DataFrame(x[:, 1:]).add_prefix("x").assign(y=x[:, 1] * x[:, 2] + np.sin(x[:, 3]) + 0.3 * x[:, 0])


@contextmanager
def cluster_of(workers, processes):
    options = LOCAL | {"processes": processes, "protocol": "tcp://", "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, memory_limit=None, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def busy(folder):
    """Real workers, in this process. Each task sleeps, and does only as much real work as it needs for a result."""
    slept, table, cheap = [], simulated(200, 5), {"effort": 0.02}

    def sleeping(real, seconds):
        def stand_in(*arguments):
            began = time.monotonic()
            time.sleep(length := seconds(*arguments))
            slept.append((began, began + length))
            return real(*arguments)

        return stand_in

    def share(workers, job):
        with cluster_of(workers, processes=False) as client:
            slept.clear()
            began = time.monotonic()
            job(client)
            each, whole = np.diff(slept).sum() / workers, time.monotonic() - began
            return (
                f"{each / np.ptp(slept):.0%} of {workers} from first task to last; {each / whole:.0%} of {whole:.0f} s"
            )

    spreads = {
        "equal": lambda _: 1,
        "from half to 1.5 times": lambda task: np.random.default_rng(task.seed).uniform(0.5, 1.5),
    }
    for name, spread in spreads.items():
        evaluate = sleeping(EvaluationTask.__call__, lambda task, *_, spread=spread: EVALUATION_SECONDS * spread(task))
        refit = sleeping(RefitTask.__call__, lambda *_: EVALUATION_SECONDS / 5)
        with patch.object(EvaluationTask, "__call__", evaluate), patch.object(RefitTask, "__call__", refit):
            options = {"target": "y", "search_space": cheap, "out": folder / name}
            print(
                f"a run, evaluations {name}:",
                share(40, lambda client, options=options: evoann.run_search(table, client=client, **options)),
            )
    found = evoann.open_run(folder / "equal").held_out()
    search = sleeping(
        lambda _, fold, *__: type("Found", (), {"predictions": found.y[fold.test]}), lambda *_: SEARCH_SECONDS
    )
    with patch.object(permutation, "search_fold", search):
        print("validate:", share(200, lambda client: evoann.validate(folder / "equal", client=client)))


def overhead(folder):
    """All the CPU time of client, scheduler and two worker processes, beside that of one local core."""
    run = evoann.run_search(simulated(100, 20), target="y", out=folder / "run")

    def measure(client=None, jobs=1):
        def clocks():
            theirs = sum(client.run(time.process_time).values()) if client else 0
            return np.array([time.monotonic(), time.process_time() + theirs])

        (run.folder / "shuffles.json").unlink(missing_ok=True)
        before, found = clocks(), evoann.validate(run, 7, n_jobs=jobs, client=client)
        return *(clocks() - before), found

    (alone, cpu, expected), (local, *_) = measure(), measure(jobs=2)
    with cluster_of(2, processes=True) as client:
        evoann.EvoANNRegressor(n_evaluations=16, client=client).fit(simulated(50, 4), np.arange(50))
        spread, spent, found = measure(client)
    assert found == expected
    print(f"validate, 100 × 20, 7 shuffles: one core {alone:.1f} s, two {local:.1f} s, two workers {spread:.1f} s")
    print(f"CPU: {cpu:.1f} s alone, {spent:.1f} s on the cluster, an overhead of {spent / cpu - 1:.1%}")


if __name__ == "__main__":
    for part in (busy, overhead):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))
