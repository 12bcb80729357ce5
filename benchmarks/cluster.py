"""What a Dask cluster costs, with workers on 127.0.0.1 and simulated tables.

python benchmarks/cluster.py
"""

import logging
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import evoann

LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


def simulated(rows, inputs):
    x = np.random.default_rng(0).normal(size=(rows, inputs + 1))
    return pd.DataFrame(x[:, 1:]).add_prefix("x").assign(y=x[:, 1] * x[:, 2] + np.sin(x[:, 3]) + 0.3 * x[:, 0])


@contextmanager
def cluster_of(workers):
    options = LOCAL | {"processes": True, "protocol": "tcp://", "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, memory_limit=None, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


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
    with cluster_of(2) as client:
        evoann.EvoANNRegressor(n_evaluations=16, client=client).fit(simulated(50, 4), np.arange(50))
        spread, spent, found = measure(client)
    assert found == expected
    print(f"validate, 100 × 20, 7 shuffles: one core {alone:.1f} s, two {local:.1f} s, two workers {spread:.1f} s")
    print(f"CPU: {cpu:.1f} s alone, {spent:.1f} s on the cluster, an overhead of {spent / cpu - 1:.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        overhead(Path(folder))
