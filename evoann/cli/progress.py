"""Progress on standard error: a bar on a terminal, and a few plain lines anywhere else."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from evoann.cli.output import note

INTERRUPTED = 130  # the shell's exit code for Ctrl-C
PACE_SECONDS = 1  # searches that end together say nothing of the pace


@contextmanager
def progress_bar(title: str, lines: int) -> Iterator[Callable[[float, str], None]]:
    """Gives a function to call with the share done and a text. Off a terminal, it prints at `lines` even steps."""
    console = Console(stderr=True)
    columns = BarColumn(24), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal, refresh_per_second=5)
    task, last_step = bar.add_task(title, total=1), -1

    def show(done: float, text: str) -> None:
        nonlocal last_step
        bar.update(task, completed=done, description=text)
        if not console.is_terminal and (step := int(done * lines)) > last_step:
            last_step = step
            note(f"{done:4.0%} {text}")

    with bar:
        yield show


@contextmanager
def countdown(title: str) -> Iterator[Callable[[float], None]]:
    """For commands that make many searches: gives a function to call with the share done, and shows the time left."""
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
