"""Independent searches side by side: the folds of a run, the shuffles of a test, or the repeats of a comparison."""

import math
import threading
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Protocol

from evoann.search.libraries import single_blas_pool, single_blas_thread
from evoann.search.workers.base import Job, Workers
from evoann.search.workers.threads import result_of

SERIAL_SHARE = 0.2  # of a search, on one core whatever it is given: the small network, the ensemble, the baseline
MAX_WHOLE_CELLS = 250_000  # a table this small travels in a moment, and its evaluations are too short to send singly
MAX_CELLS_AT_ONCE = 20_000_000  # each search codes the table for itself, so a large one would fill the memory


class Store(Protocol):
    """Where the results of jobs are kept, so that work that was stopped can go on. A dict will do."""

    def __contains__(self, name: str, /) -> bool: ...

    def __setitem__(self, name: str, result: Any, /) -> None: ...


@dataclass(frozen=True)
class Spread:
    """So many searches run at once: in threads that share the workers, or each sent `whole` to another process."""

    workers: Workers
    lanes: int
    whole: bool = False

    @classmethod
    def of(cls, workers: Workers, searches: int, cells: int, window: int, seconds: float | None = None) -> "Spread":
        """A search keeps at most `window` workers busy. With `seconds`, their time on one core, they may go whole."""
        count = workers.count
        if seconds is not None and cells <= MAX_WHOLE_CELLS and workers.takes_whole(searches, seconds):
            return cls(workers, max(min(searches, count), 1), whole=True)

        def duration(lanes: int) -> float:
            return math.ceil(searches / lanes) * (SERIAL_SHARE + (1 - SERIAL_SHARE) / min(count // lanes, window))

        return cls(workers, min(range(1, max(min(searches, count, MAX_CELLS_AT_ONCE // cells), 1) + 1), key=duration))

    def waves(self, searches: int) -> int:
        return math.ceil(searches / self.lanes)

    def resumable_map(self, job: Job, shared: Any, items: Mapping[str, Any], store: Store) -> None:
        """Do the job for each item that the store lacks, by name, and store each result as it comes."""
        waiting = {name: item for name, item in items.items() if name not in store}
        lock = threading.Lock()

        def do(name: str, workers: Workers) -> None:
            result = job(shared, waiting[name], workers)
            with lock:
                store[name] = result

        if self.whole and waiting:
            with closing(self.workers.whole(job, shared, list(waiting.values()), self.lanes)) as results:
                for name, result in zip(waiting, results, strict=True):
                    store[name] = result
        elif self.lanes == 1:
            for name in waiting:
                do(name, self.workers)
        else:
            self._in_threads(do, list(waiting))

    def _in_threads(self, do: Callable[[str, Workers], None], names: list[str]) -> None:
        """Ctrl-C, or an error in one search, reaches the others as Ctrl-C, so that each saves its work."""
        stop = threading.Event()
        errors = list[BaseException]()

        def check() -> None:
            if stop.is_set():
                raise KeyboardInterrupt

        def search(name: str) -> None:
            try:
                check()
                do(name, self.workers.share(self.workers.count // self.lanes, check))
            except BaseException as error:
                errors.append(error)
                stop.set()

        with single_blas_thread(), single_blas_pool(self.lanes, "evoann-search") as pool:
            try:
                for future in [pool.submit(search, name) for name in names]:
                    result_of(future)
                    if errors:
                        raise errors[0]
            finally:
                stop.set()
