"""Progress on standard error: a bar on a terminal, and a few plain lines anywhere else."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn


@contextmanager
def progress_bar(title: str, lines: int) -> Iterator[Callable[[float, str], None]]:
    """Gives a function to call with the share done and a text. Off a terminal, it prints at `lines` even steps."""
    console = Console(stderr=True, force_jupyter=False)  # a notebook's bar would need widgets
    columns = BarColumn(24), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal, refresh_per_second=5)
    task, last_step = bar.add_task(title, total=1), -1

    def show(done: float, text: str) -> None:
        nonlocal last_step
        bar.update(task, completed=done, description=text)
        if not console.is_terminal and (step := int(done * lines)) > last_step:
            last_step = step
            print(f"{done:4.0%} {text}", file=sys.stderr, flush=True)

    with bar:
        yield show
