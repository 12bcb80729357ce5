"""The time left, for commands that make many searches."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import typer

from evoann.cli.output import note
from evoann.progress import progress_bar

INTERRUPTED = 130  # the shell's exit code for Ctrl-C
PACE_SECONDS = 1  # searches that end together say nothing of the pace


@contextmanager
def countdown(title: str) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the share done, and shows the time left."""
    first: tuple[float, float] | None = None  # the pace is taken from the first call on, leaving out the start-up

    def show_time_left(done: float) -> None:
        nonlocal first
        first = first or (time.monotonic(), done)
        began, done_then = first
        if done > done_then and (done == 1 or time.monotonic() > began + PACE_SECONDS):
            left = (time.monotonic() - began) / (done - done_then) * (1 - done)
            show(done, f"{title}, {timedelta(seconds=round(left))} left")

    try:
        with progress_bar(title, lines=5) as show:
            yield show_time_left
    except KeyboardInterrupt:
        note("Stopped. What was finished is saved, and the same command goes on from there.")
        raise typer.Exit(INTERRUPTED) from None
