"""Independent searches side by side: the folds of a run, the shuffles of a test, or the repeats of a comparison."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from evoann.data.table import Table
from evoann.search.libraries import single_blas_pool, single_blas_thread
from evoann.search.settings import Settings
from evoann.search.workers.base import Executor, Workers, result_of

SERIAL_SHARE = 0.2  # of a search, on one core whatever it is given: the small network, the ensemble, the baseline
MAX_CELLS_AT_ONCE = 20_000_000  # each search codes the table for itself, so a large one would fill the memory
MAX_CELLS_IN_PROCESSES = 250_000  # a larger table's time goes to compiled code, which threads share as well
PROCESS_WORTH_SECONDS = 4  # of work on one core: about what starting a process takes


class Store(Protocol):
    """Where the results of jobs are kept, so that work that was stopped can go on. A dict will do."""

    def __contains__(self, name: str, /) -> bool: ...

    def __setitem__(self, name: str, result: Any, /) -> None: ...


class Spread:
    """The workers of each of the `lanes`, in which so many `searches` take turns. They take about so many `seconds`."""

    def __init__(self, executor: Executor, searches: int, table: Table, settings: Settings, seconds: float) -> None:
        self.settings, self._stop = settings, threading.Event()
        cells = table.values.size
        is_worth_it = cells <= MAX_CELLS_IN_PROCESSES and seconds > PROCESS_WORTH_SECONDS
        lanes = count_lanes(executor.count, searches, cells, settings.space.parallel)
        # A user's function may count on the process that it was made in.
        self.lanes = executor.divided(lanes, self._check, is_worth_it and not callable(settings.metric))

    def warm_up(self, strategy: str | None = None) -> float:
        """Gives the seconds that this took, which are no part of any budget."""
        began = time.monotonic()
        self._in_each_lane(lambda _, workers: workers.warm_up(strategy or self.settings.strategy))
        return time.monotonic() - began

    def waves(self, searches: int) -> int:
        return math.ceil(searches / len(self.lanes))

    def resumable_map(self, job: Callable[[Any, Workers], Any], items: Mapping[str, Any], store: Store) -> None:
        """Do the job for each item that the store lacks, by name, and store each result as it comes.

        The first item goes to the first lane.
        """
        names = [name for name in items if name not in store]
        firsts, waiting, lock = names[: len(self.lanes)], deque(names[len(self.lanes) :]), threading.Lock()

        def work(lane: int, workers: Workers) -> None:
            name = firsts[lane] if lane < len(firsts) else None
            while name is not None:
                self._check()
                result = job(items[name], workers)
                with lock:
                    store[name] = result
                    name = waiting.popleft() if waiting else None

        self._in_each_lane(work)

    def _check(self) -> None:
        if self._stop.is_set():
            raise KeyboardInterrupt

    def _in_each_lane(self, work: Callable[[int, Workers], None]) -> None:
        """Ctrl-C, or an error in one search, reaches the others as Ctrl-C, so that each saves its work."""
        if len(self.lanes) == 1:
            work(0, self.lanes[0])
            return
        errors = list[BaseException]()

        def guarded(lane: int, workers: Workers) -> None:
            try:
                work(lane, workers)
            except BaseException as error:
                errors.append(error)
                self._stop.set()

        with single_blas_thread(), single_blas_pool(len(self.lanes), "evoann-search") as pool:
            try:
                for future in [pool.submit(guarded, *each) for each in enumerate(self.lanes)]:
                    result_of(future)
            except KeyboardInterrupt:
                self._stop.set()
                raise
        if errors:
            raise errors[0]


def count_lanes(workers: int, searches: int, cells: int, window: int) -> int:
    """The number that ends soonest, where a search keeps at most a `window` of workers busy."""

    def duration(lanes: int) -> float:
        return math.ceil(searches / lanes) * (SERIAL_SHARE + (1 - SERIAL_SHARE) / min(workers // lanes, window))

    return min(range(1, max(min(searches, workers, MAX_CELLS_AT_ONCE // cells), 1) + 1), key=duration)
