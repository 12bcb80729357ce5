"""Independent searches side by side: the folds of a run, the shuffles of a test, or the repeats of a comparison."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from evoann.search.blas import single_blas_pool, single_blas_thread
from evoann.search.workers.base import Job, Workers
from evoann.search.workers.threads import result_of

SERIAL_SHARE = 0.2  # of a search, on one core whatever it is given: the small network, the ensemble, the baseline
MAX_WHOLE_CELLS = 250_000  # a table this small travels in a moment, and its evaluations are too short to send singly
MAX_CELLS_AT_ONCE = 20_000_000  # each search codes the table for itself, so a large one would fill the memory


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

    def results(self, job: Job, shared: Any, items: Sequence[Any]) -> closing[Any]:
        """A context that gives the job's result for each item, in order. Leaving it ends the searches."""
        return closing(self._results(job, shared, items))

    def _results(self, job: Job, shared: Any, items: Sequence[Any]) -> Any:
        if self.whole:
            yield from self.workers.whole(job, shared, items, self.lanes)
        elif self.lanes == 1:
            yield from (job(shared, item, self.workers) for item in items)
        else:
            yield from self._in_threads(job, shared, items)

    def _in_threads(self, job: Job, shared: Any, items: Sequence[Any]) -> Iterator[Any]:
        """Ctrl-C, or an error in one search, reaches the others as Ctrl-C, so that each saves its work."""
        stop, errors = threading.Event(), list[BaseException]()

        def check() -> None:
            if stop.is_set():
                raise KeyboardInterrupt

        def search(item: Any) -> Any:
            try:
                check()
                return job(shared, item, self.workers.share(self.workers.count // self.lanes, check))
            except BaseException as error:
                errors.append(error)
                stop.set()
                return None

        with single_blas_thread(), single_blas_pool(self.lanes, "evoann-search") as pool:
            try:
                for future in [pool.submit(search, item) for item in items]:
                    result = result_of(future)
                    if errors:
                        raise errors[0]
                    yield result
            finally:
                stop.set()
