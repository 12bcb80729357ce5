"""Where searches run."""

from collections.abc import Callable
from concurrent import futures
from typing import TYPE_CHECKING, Any, Protocol

from evoann.search.deadline import Check, never_stop

if TYPE_CHECKING:
    from evoann.search.search import Observer, Search

POLL_SECONDS = 0.1  # waits are cut into pieces this long, because on Windows an endless wait ignores Ctrl-C


class Workers(Protocol):
    """Those of one search."""

    def run(self, search: "Search", on_result: "Observer | None") -> None:
        """Do the stages that the search has left."""

    def warm_up(self, strategy: str) -> None:
        """Pay the one-time costs of any other process."""


class Executor(Protocol):
    """All that there are: this computer's cores, or a cluster's."""

    @property
    def count(self) -> int:
        """How many evaluations can run at once."""

    def divided(self, searches: int, check: Check = never_stop, in_processes: bool = False) -> list[Workers]:
        """For so many at once. `check` raises once they should end, as after Ctrl-C, which reaches only one thread."""


def result_of(future: futures.Future, check: Callable[[], object] = never_stop) -> Any:
    while not futures.wait([future], POLL_SECONDS).done:
        check()
    return future.result()
