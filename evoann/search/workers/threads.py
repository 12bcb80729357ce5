"""Workers on this computer's cores."""

import os
import threading
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import joblib

from evoann.errors import EvoANNError
from evoann.search.deadline import Check, never_stop, until
from evoann.search.libraries import single_blas_pool
from evoann.search.problem import Problem
from evoann.search.workers.base import POLL_SECONDS, Job, Submit, Task

PROCESS_WORTH_SECONDS = 30


class Threads:
    """The kernel releases the GIL, so threads share the data and still run side by side."""

    def __init__(self, jobs: int | None = -1, check: Check = never_stop) -> None:
        """As in scikit-learn, None is one thread, -1 is all cores, and -2 is all but one."""
        if jobs == 0 or not isinstance(jobs, Integral | None):
            raise EvoANNError(f"The number of jobs must be 1 or more, or -1 for all cores, not {jobs!r}.")
        jobs = 1 if jobs is None else int(jobs)
        self.check = check
        self.count = jobs if jobs > 0 else max(1, _usable_cores() + 1 + jobs)

    @contextmanager
    def on(self, problem: Problem) -> Iterator[Submit]:
        def run_when_awaited(task: Task, _: float, deadline: float) -> Callable[[], Any]:
            return lambda: task(problem, until(deadline, also=self.check))

        if self.count == 1:
            yield run_when_awaited
            return
        abandoned = threading.Event()
        pool = single_blas_pool(self.count, "evoann")

        def submit(task: Task, _: float, deadline: float) -> Callable[[], Any]:
            future = pool.submit(task, problem, until(deadline, abandoned, self.check))
            return lambda: result_of(future)

        try:
            yield submit
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)

    def share(self, count: int, check: Check) -> "Threads":
        return Threads(count, check)

    def takes_whole(self, searches: int, seconds: float) -> bool:
        """Threads take turns at Python's part of a search, and processes need not; but they take seconds to start."""
        return self.count > 1 and seconds > PROCESS_WORTH_SECONDS

    def whole(self, job: Job, shared: Any, items: Sequence[Any], lanes: int) -> Generator[Any, None, None]:
        calls = (joblib.delayed(job)(shared, item, Threads(self.count // lanes)) for item in items)
        results = joblib.Parallel(lanes, backend="loky", return_as="generator", batch_size=1, max_nbytes=None)(calls)
        try:
            for _ in items:
                yield next(results)
        except futures.BrokenExecutor:
            raise EvoANNError("A search's process was killed, perhaps for want of memory. Give fewer --jobs.") from None
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns of the searches that are given up
                results.close()


def result_of(future: futures.Future) -> Any:
    while not futures.wait([future], POLL_SECONDS).done:
        pass
    return future.result()


def _usable_cores() -> int:
    cores = joblib.cpu_count()  # it knows the process's affinity and a container's quota
    # A joblib worker is told its share of the cores through this variable.
    share = os.environ.get("NUMBA_NUM_THREADS", "")
    return min(cores, int(share)) if share.isdigit() else cores
