"""What a Dask cluster costs for each evaluation, on simulated tables, with two worker processes on 127.0.0.1.

python benchmarks/cluster.py
"""

import time

import numpy as np
from distributed import Client, LocalCluster

from evoann.model.table import Table
from evoann.search.search import Search
from evoann.search.settings import Budget, Settings
from evoann.search.warmup import warm_up
from evoann.search.workers import make_workers

CASES = [(100, 20, 300), (1_500, 20, 150), (20_000, 30, 24)]  # rows, inputs, evaluations


def simulated(rows, inputs):
    x = np.random.default_rng(0).normal(size=(rows, inputs + 1))
    return Table.build(x[:, 1:], x[:, 1] * x[:, 2] + np.sin(x[:, 3]) + 0.3 * x[:, 0], "regression")


def measure(table, evaluations, jobs, client=None):
    """Seconds by the clock; CPU seconds of this process; CPU seconds of the workers; the history."""

    def clocks():
        return np.array(
            [time.monotonic(), time.process_time(), sum(client.run(time.process_time).values()) if client else 0]
        )

    with make_workers(jobs, client) as workers:
        before = clocks()
        search = Search(table, np.arange(len(table.y)), Settings.checked("regression"), Budget(evaluations))
        search.run(workers)
        return *(clocks() - before), search.state.history


def main():
    warm_up()
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        measure(simulated(100, 5), 16, 1, client)
        print("Milliseconds an evaluation. The scheduler runs in the client's process.")
        print("table        CPU: local  client+scheduler  workers  overhead   clock: 1 core  2 threads  2 workers")
        for rows, inputs, evaluations in CASES:
            table, scale = simulated(rows, inputs), 1000 / evaluations
            alone, cpu, _, history = measure(table, evaluations, 1)
            threads = measure(table, evaluations, 2)[0]
            spread, own, theirs, remote_history = measure(table, evaluations, 1, client)
            assert remote_history == history
            figures = cpu, own, theirs, own + theirs - cpu, alone, threads, spread
            cells = (
                f"{each * scale:{width}.1f}" for each, width in zip(figures, (10, 18, 9, 10, 16, 11, 11), strict=True)
            )
            print(f"{rows:>6} x {inputs:<4}" + "".join(cells), flush=True)


if __name__ == "__main__":
    main()
