"""Which rows of a grid are its header, and the names that they give."""

import re
from collections.abc import Collection
from functools import cache
from itertools import dropwhile
from operator import not_

import numpy as np

from evoann.data.cell_text import key
from evoann.errors import EvoANNError
from evoann.reading.cells import VALUE, WORD, scan
from evoann.reading.grid import HEAD, Grid
from evoann.reading.roles import names_samples

_NUMBER_LIST = re.compile(r"[\d.,:;]+( [\d.,:;]+)+")


def given_rows(text: str, grid: Grid) -> range:
    """--header, as positions."""
    found = re.fullmatch(r"\s*(\d+)(?::(\d+))?\s*", text)
    rows = range(int(found[1]) - 1, int(found[2] or found[1])) if found else range(0)
    if not rows or rows.start < 0 or rows.stop > len(grid.columns[0]):
        raise EvoANNError(f"--header takes a row from 1 to {len(grid.columns[0]):,}, or FIRST:LAST, not {text!r}.")
    return rows


def with_neighbours(rows: range, grid: Grid, known: Collection[str]) -> range:
    """With a row above that names the columns better, and the rows that were `known` as header in training."""
    start, stop = rows.start, rows.stop
    own = grid.row(start)
    below = grid.row(stop) if stop < len(grid.columns[0]) else own
    names = list(dropwhile(not_, (name for name, cell in zip(own, below, strict=True) if name or cell)))
    is_whole = len(_names_among(names)) == len(names)  # It has no gaps and no repeats.
    for above in reversed(range(start)):
        cells = grid.row(above)
        if row_label(cells) in known or (not is_whole and _fit_as_names(cells) > _fit_as_names(own)):
            start = above
    while known and stop < len(grid.columns[0]) and row_label(grid.row(stop)) in known:
        stop += 1
    return range(start, stop)


def column_names(heading: list[list[str]], wanted: set[str]) -> list[str]:
    """From the row that suits best. The other rows fill its blanks, and give any name that was asked for."""
    if len(heading) == 1:
        return heading[0]
    columns = zip(max(heading, key=_fit_as_names), *heading, strict=True)
    return [max(cells, key=lambda cell: (key(cell) in wanted, bool(cell))) for cells in columns]


def row_label(cells: list[str]) -> str:
    """What tells a header row from a sample: its first word, or else its first few numbers."""
    filled = [cell for cell in cells[:20] if cell]
    return key(filled[0] if filled and any(map(str.isalpha, filled[0])) else " ".join(filled))


def _fit_as_names(cells: list[str]) -> int:
    """Names differ, and leave no gaps after the first."""
    first = next((at for at, cell in enumerate(cells) if cell), len(cells))
    return len(_names_among(cells)) - cells[first:].count("")


def _names_among(cells: list[str]) -> set[str]:
    """A list of numbers, such as a peak's fragments, is no name."""
    return {cell for cell in cells if cell and not _NUMBER_LIST.fullmatch(cell)}


def guessed_rows(grid: Grid, wanted: set[str]) -> range:
    """The header's position. Where there is none, the range is empty, and ends where the samples begin."""
    head = [column.slice(0, HEAD) for column in grid.columns[:300]]
    values, flags = (each.T for each in scan(head))
    texts = np.array([column.to_pylist() for column in head], object).T
    words, numbers = flags == WORD, flags & VALUE > 0
    filled = np.array([[bool(text and text.strip()) for text in row] for row in texts]).sum(axis=1)
    if not filled.any():
        return range(0)
    wide = np.flatnonzero(2 * filled > np.quantile(filled[filled > 0], 0.75)).tolist()
    later = wide[max(1, len(wide) // 3) :] or wide
    numeric = numbers[later].any(axis=0) & (numbers[later].sum(axis=0) >= words[later].sum(axis=0))

    def recurs(row: int) -> bool:
        """Whether a word in it comes again among the data, as labels do and names do not."""
        others = texts[min(row + 1, first) :]
        others = others[(others != texts[row]).sum(axis=1) > filled[row] // 4]
        return bool(((others == texts[row]).any(axis=0) & words[row] & ~numeric).any())

    def is_data(row: int) -> bool:
        if not numeric.any():
            return row != wide[0] and filled[row] <= filled[wide[0]]
        return numbers[row, numeric].sum() > words[row, numeric].sum()

    @cache
    def names_wanted(row: int) -> int:
        return len(wanted.intersection(map(key, grid.row(row)))) if wanted else 0

    first = next((row for row in wide if is_data(row)), wide[-1] + 1)
    candidates = [row for row in wide if row < first]
    if first in wide and not recurs(first):
        # Wavelengths or masses make a header of numbers.
        others = [row for row in wide if row > first]
        is_first_axis = is_axis(values[first, numeric]) and not any(
            is_axis(values[row, numeric]) for row in others[1:4] or others
        )
        repeating = any(0 < len(set(texts[others, at])) <= len(others) / 3 for at in np.flatnonzero(words[first]))
        if not candidates and (
            is_first_axis or repeating or words[first, numeric].any() or names_samples(texts[first, 0] or "")
        ):
            candidates = [first]
    # The names that were asked for outweigh all this.
    if not any(names_wanted(row) == len(wanted) for row in candidates):
        rows = [
            row
            for row in range(min(first + 10, len(filled)))
            if not (candidates and row > first and (is_data(row) or row >= wide[-1]))
        ]
        # Below an instrument's settings, the header is where the rows change their width, or grow wordier.
        wider = np.flatnonzero((np.diff(filled) != 0) | (np.diff(words.sum(axis=1)) > 0)) + 1
        candidates += [
            row for row in (*rows, *wider.tolist()) if filled[row] > 1 and names_wanted(row) and not recurs(row)
        ]
    if not candidates:
        return range(wide[0], wide[0])
    best = max(candidates, key=lambda row: (names_wanted(row), len(set(texts[row, words[row]])), -row))
    return range(best, best + 1)


def is_axis(values: np.ndarray) -> bool:
    steps = np.diff(values[np.isfinite(values)])
    ordered = (steps > 0).all() or (steps < 0).all()
    return bool(ordered and (len(steps) >= 7 or (len(steps) >= 2 and np.allclose(steps, steps[0]))))
