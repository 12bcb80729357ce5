"""This computer's cores."""

from collections.abc import Callable
from concurrent import futures
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from evoann import processes
from evoann.errors import EvoANNError
from evoann.search.deadline import Check, never_stop
from evoann.search.workers.base import Workers, result_of
from evoann.search.workers.remote import Remote
from evoann.search.workers.threads import Threads


class Computer:
    def __init__(self, jobs: int | None = -1) -> None:
        """As in scikit-learn, None is one core."""
        if jobs == 0 or not isinstance(jobs, Integral | None):
            raise EvoANNError(f"The number of jobs must be 1 or more, or -1 for all cores, not {jobs!r}.")
        self.count = 1 if jobs is None else processes.cores_for(int(jobs))

    def divided(self, searches: int, check: Check = never_stop, in_processes: bool = False) -> list[Workers]:
        """Threads take turns at Python's part of a search, and processes need not. The first search stays here."""
        threads = max(self.count // searches, 1)
        others = [Process(each, threads, check) for each in processes.start(searches - 1 if in_processes else 0)]
        return [*[Threads(threads, check)] * (searches - len(others)), *others]


@dataclass
class Process(Remote):
    executor: Any
    count: int
    check: Check

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return result_of(self.executor.submit(function, *arguments), self.check)
        except futures.BrokenExecutor:
            processes.stop(self.executor)
            raise EvoANNError("A search's process was killed, perhaps for want of memory. Give fewer --jobs.") from None
        except KeyboardInterrupt:
            processes.stop(self.executor)
            raise
