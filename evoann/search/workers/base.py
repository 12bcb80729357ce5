"""What a search asks of the place where its tasks run."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

from evoann.search.deadline import Check
from evoann.search.problem import Problem

Task = Callable[[Problem, Check], Any]
# submit(task, estimated seconds, deadline) returns a function that waits for the task's result.
# That function raises Stopped once `time.monotonic()` passes the deadline.
Submit = Callable[[Task, float, float], Callable[[], Any]]

POLL_SECONDS = 0.1  # waits are cut into pieces this long, because on Windows an endless wait ignores Ctrl-C


class Workers(Protocol):
    @property
    def count(self) -> int:
        """How many tasks can run at once."""

    def on(self, problem: Problem) -> AbstractContextManager[Submit]:
        """Make the workers ready for tasks on this problem. Leaving the context abandons unfinished tasks."""
