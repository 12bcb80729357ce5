"""Where jobs run. Results never depend on it."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from importlib import import_module
from typing import Any, Protocol

from threadpoolctl import ThreadpoolController

from evoann.errors import EvoANNError
from evoann.search.fitness import Check, Stopped
from evoann.search.problem import Problem

Task = Callable[[Problem, Check], Any]
Submit = Callable[[Task, float, float], Callable[[], Any]]


class Workers(Protocol):
    count: int

    def on(self, problem: Problem) -> AbstractContextManager[Submit]:
        """Gives submit(task, nominal seconds, deadline), which returns a function that waits for the task's result.

        That function raises Stopped once `time.monotonic()` passes the deadline. Leaving abandons unfinished tasks.
        """


def until(deadline: float, abandoned: threading.Event | None = None) -> Check:
    def check() -> None:
        if time.monotonic() > deadline or (abandoned and abandoned.is_set()):
            raise Stopped

    return check


class Threads:
    """This computer's cores. The kernel releases the GIL, so threads share the data and still run side by side."""

    def __init__(self, jobs: int | None = -1) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        if jobs == 0 or not isinstance(jobs, int | None):
            raise EvoANNError(f"The number of jobs must be 1 or more, or -1 for all cores, not {jobs!r}.")
        # A joblib worker is told its share of the cores through this variable.
        if (share := os.environ.get("NUMBA_NUM_THREADS", "")).isdigit():
            cores = min(cores, int(share))
        self.count = 1 if jobs is None else jobs if jobs > 0 else max(1, cores + 1 + jobs)

    @contextmanager
    def on(self, problem: Problem) -> Iterator[Submit]:
        if self.count == 1:
            yield lambda task, _, deadline: lambda: task(problem, until(deadline))
            return
        abandoned, pool = threading.Event(), futures.ThreadPoolExecutor(self.count, "evoann")

        def submit(task: Task, _: float, deadline: float) -> Callable[[], Any]:
            future = pool.submit(task, problem, until(deadline, abandoned))

            def wait() -> Any:
                while not futures.wait([future], 0.1).done:  # on Windows, an endless wait ignores Ctrl-C
                    pass
                return future.result()

            return wait

        try:
            yield submit
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)


@contextmanager
def make_workers(jobs: int | None = -1, client: Any = None) -> Iterator[Workers]:
    """This computer's cores; or a Dask cluster, given its client or its scheduler's address."""
    if client is None:
        yield Threads(jobs)
    else:
        with import_module("evoann.search.cluster").connected(client) as cluster:
            yield cluster


_blas = cache(ThreadpoolController)
_limits: list[Any] = []
_limits_lock = threading.Lock()


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """BLAS's own threads would fight the workers and change sums. Searches that overlap share one limit."""
    with _limits_lock:
        _limits.append(None if _limits else _blas().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _limits_lock:
            if limit := _limits.pop():
                limit.restore_original_limits()
