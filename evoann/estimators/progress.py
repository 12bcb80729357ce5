"""The estimators' progress bar. It is plain text, so a notebook shows it with no widgets installed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from evoann.search.whole import WholeSearch


@contextmanager
def progress_bar(verbose: int) -> Iterator[Callable[[WholeSearch], None]]:
    """Gives a function to call with the search, as it goes on."""
    if not verbose:
        yield lambda _: None
        return
    with tqdm(total=1.0, bar_format="{percentage:3.0f}% |{bar:24}| {elapsed} {desc}", miniters=0) as bar:

        def show(search: WholeSearch) -> None:
            bar.set_description_str(search.progress_words, refresh=False)
            bar.update(search.progress - bar.n)

        yield show
        bar.n = bar.total
