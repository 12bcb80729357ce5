"""Progress with the time left, for commands that make many searches."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from evoann.cli.output import note


@contextmanager
def countdown(title: str) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the share done. Off a terminal, it prints a line for each fifth."""
    console = Console(stderr=True)
    columns = BarColumn(24), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal, refresh_per_second=2)
    task, last_step = bar.add_task(title, total=1), -1
    first: tuple[float, float] | None = None  # the pace is taken from here on, leaving out the start-up

    def show(done: float) -> None:
        nonlocal first, last_step
        first = began, head_start = first or (time.monotonic(), done)
        if done > head_start:
            left = (time.monotonic() - began) / (done - head_start) * (1 - done)
            text = f"{done:4.0%} {title}, {timedelta(seconds=round(left))} left"
            bar.update(task, completed=done, description=text)
            if not console.is_terminal and (step := int(done * 5)) > last_step:
                last_step = step
                note(text)

    try:
        with bar:
            yield show
    except KeyboardInterrupt:
        note("Stopped before the end, so there is no result.")
        raise typer.Exit(130) from None
