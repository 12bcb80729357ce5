"""Progress on standard error: a bar on a terminal, and a few plain lines anywhere else."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text


class Bar(Progress):
    above = ""  # lines that a terminal shows over the bar

    def __init__(self, title: str, lines: int) -> None:
        console = Console(stderr=True, force_jupyter=False)  # a notebook's bar would need widgets
        columns = BarColumn(24), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
        super().__init__(
            *columns, console=console, transient=True, disable=not console.is_terminal, refresh_per_second=5
        )
        self._task = self.add_task(title, total=1)
        self._lines = lines
        self._last_step = -1

    def __call__(self, done: float, text: str) -> None:
        """`done` is a share. Off a terminal, it prints at so many even steps as it has lines."""
        self.update(self._task, completed=done, description=text)
        step = int(done * self._lines)
        if self.disable and step > self._last_step:
            self._last_step = step
            print(f"{done:4.0%} {text}", file=sys.stderr, flush=True)

    def get_renderables(self) -> Iterable[RenderableType]:
        if self.above:
            yield Text(f"{self.above}\n", no_wrap=True, overflow="ellipsis")
        yield from super().get_renderables()


@contextmanager
def progress_bar(title: str, lines: int) -> Iterator[Bar]:
    bar = Bar(title, lines)
    with bar:
        yield bar
