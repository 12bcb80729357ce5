"""What lives on each Dask worker during a search.

Data travels in worker plugins, not as Dask futures: the scheduler gives a plugin to each worker exactly once, also to
one that joins later, and never drops a copy to save memory.
"""

import asyncio
import threading
import time
from typing import Any

import cloudpickle
import distributed
import numpy as np

from evoann import __version__
from evoann.errors import EvoANNError
from evoann.search.deadline import Stopped, until
from evoann.search.libraries import single_blas_thread
from evoann.search.warmup import warm_up


class TablePlugin(distributed.WorkerPlugin):
    """The table's values, which all the searches of a run share."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values


class SearchPlugin(distributed.WorkerPlugin):
    """One search's problem, with its cache of coded inputs, and the name of its TablePlugin.

    Or, with no such name, what whole searches share.
    """

    def __init__(self, problem: Any, table: str = "") -> None:
        self.problem, self.table, self.version = problem, table, __version__

    async def setup(self, worker: distributed.Worker) -> None:
        self.abandoned = threading.Event()
        await asyncio.to_thread(warm_up)  # a worker that joins late gets no tasks until it has compiled

    def teardown(self, worker: distributed.Worker) -> None:
        self.abandoned.set()

    def run(self, worker: Any, tasks: bytes) -> list[bytes | None]:
        """Each task's result, or None where it was stopped."""
        require_version(worker.address, __version__, self.version)
        if self.table:
            table = worker.plugins.get(self.table)
            if not table:
                return []
            self.problem.values = table.values
        offset = time.time() + worker.scheduler_delay - time.monotonic()
        results: list[bytes | None] = []
        with single_blas_thread():
            for task, deadline in cloudpickle.loads(tasks):
                try:
                    results.append(cloudpickle.dumps(task(self.problem, until(deadline - offset, self.abandoned))))
                except Stopped:
                    results.append(None)
        return results


def require_version(worker: str, found: str | None, wanted: str) -> None:
    if found != wanted:
        has = f"evoann {found}" if found else "no evoann"
        raise EvoANNError(f"The Dask worker {worker} has {has}. Install evoann {wanted} there, and restart it.")
