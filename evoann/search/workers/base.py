"""What a search asks of the place where its tasks run."""

from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from evoann.search.deadline import Check
from evoann.search.problem import Problem

Task = Callable[[Problem, Check], Any]
# submit(task, estimated seconds, deadline) returns a function that waits for the task's result.
# That function raises Stopped once `time.monotonic()` passes the deadline.
Submit = Callable[[Task, float, float], Callable[[], Any]]
# job(what all its searches share, what tells one from the others, its workers) does one whole search.
Job = Callable[[Any, Any, "Workers"], Any]

POLL_SECONDS = 0.1  # waits are cut into pieces this long, because on Windows an endless wait ignores Ctrl-C


class Workers(Protocol):
    check: Check  # raises once the search should end, as after Ctrl-C, which reaches only the main thread

    @property
    def count(self) -> int:
        """How many tasks can run at once."""

    def on(self, problem: Problem) -> AbstractContextManager[Submit]:
        """Make the workers ready for tasks on this problem. Leaving the context abandons unfinished tasks."""

    def share(self, count: int, check: Check) -> "Workers":
        """So many of them, for one of several searches."""

    def takes_whole(self, searches: int, seconds: float) -> bool:
        """Whether so many searches of a small table, of so many seconds in all on one core, had best be sent whole."""

    def whole(self, job: Job, shared: Any, items: Sequence[Any], lanes: int) -> Generator[Any, None, None]:
        """The job's result for each item, in order, from other processes."""
