"""Searches in another process.

A search travels whole, and comes back every few seconds. So its owner can save it, show it and stop it just as if it
ran at home, and no other process writes to a run.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from evoann import processes
from evoann.search.warmup import warm_up
from evoann.search.workers.threads import Threads

if TYPE_CHECKING:
    from evoann.search.search import Observer, Search

TRIP_SECONDS = 4.0  # the work that Ctrl-C or a kill loses,
MAX_LOST_SHARE = 0.05  # or more, where travelling and the evaluations in flight would take over this share


class _Paused(Exception):
    """It is time for a search to go home."""


class Remote(ABC):
    count: int  # threads there

    @abstractmethod
    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """In the other process."""

    def run(self, search: "Search", on_result: "Observer | None") -> None:
        seconds = TRIP_SECONDS
        while search.stages:
            left_at = time.monotonic()
            results, worked = self.call(_carry_on, search, left_at - search.began, self.count, seconds)
            seconds = max(TRIP_SECONDS, (time.monotonic() - left_at - worked) / MAX_LOST_SHARE)
            vars(search).update(results)
            if on_result:
                on_result(search)

    def warm_up(self, strategy: str) -> None:
        self.call(processes.warm_up, strategy)


def _carry_on(search: "Search", age: float, threads: int, seconds: float) -> tuple[dict[str, Any], float]:
    """For about so many seconds. Gives its results so far, and the time that they took."""
    arrived = time.monotonic()
    warm_up(search.settings.strategy, search.settings.evolves_small)  # a cluster's worker may have only just joined
    search.began = time.monotonic() - age  # the clocks of two computers share no origin
    first_result = math.inf

    def pause_when_due(_: "Search") -> None:
        nonlocal first_result
        in_flight = search.state.history[-1].seconds if threads > 1 else 0
        if search.can_pause and time.monotonic() - first_result > max(seconds, in_flight / MAX_LOST_SHARE):
            raise _Paused
        first_result = min(first_result, time.monotonic())  # which may be one that it had already

    with suppress(_Paused):
        Threads(threads).run(search, pause_when_due)
    return search.results(), time.monotonic() - arrived
