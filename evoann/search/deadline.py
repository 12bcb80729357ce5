"""Giving up work when its time is over. Compiled code cannot be interrupted, so long tasks call a check."""

import threading
import time
from collections.abc import Callable

Check = Callable[[], None]  # raises Stopped when the task should give up


class Stopped(Exception):
    """The deadline has passed, or nobody wants the result any more."""


def never_stop() -> None:
    """The check for work that has no deadline."""


def until(deadline: float, abandoned: threading.Event | None = None, also: Check = never_stop) -> Check:
    """A check that stops once `time.monotonic()` passes the deadline, or once `abandoned` is set."""

    def check() -> None:
        also()
        if time.monotonic() > deadline or (abandoned and abandoned.is_set()):
            raise Stopped

    return check
