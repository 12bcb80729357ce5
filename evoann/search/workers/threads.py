"""Threads, which serve the evaluations of one search. The kernel releases the GIL, so they run side by side."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from evoann.search.deadline import Check, never_stop, until
from evoann.search.libraries import single_blas_pool
from evoann.search.problem import Problem
from evoann.search.workers.base import result_of

if TYPE_CHECKING:
    from evoann.search.search import Observer, Search

Task = Callable[[Problem, Check], Any]
# submit(task, deadline) returns a function that waits for the task's result.
# That function raises Stopped once `time.monotonic()` passes the deadline.
Submit = Callable[[Task, float], Callable[[], Any]]


@dataclass
class Threads:
    count: int = 1
    check: Check = never_stop

    def run(self, search: "Search", on_result: "Observer | None") -> None:
        search.run_stages(self, on_result)

    def warm_up(self, strategy: str) -> None:
        """They need nothing that their own process has not."""

    @contextmanager
    def on(self, problem: Problem) -> Iterator[Submit]:
        """Leaving the context abandons unfinished tasks."""

        def run_when_awaited(task: Task, deadline: float) -> Callable[[], Any]:
            return lambda: task(problem, until(deadline, also=self.check))

        if self.count == 1:
            yield run_when_awaited
            return
        abandoned = threading.Event()
        pool = single_blas_pool(self.count, "evoann")

        def submit(task: Task, deadline: float) -> Callable[[], Any]:
            future = pool.submit(task, problem, until(deadline, abandoned, self.check))
            return lambda: result_of(future)

        try:
            yield submit
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)
