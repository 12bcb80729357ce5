"""A file's cells, before anything is known of its header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evoann.data.cell_text import numbers_among, tidy
from evoann.errors import EvoANNError
from evoann.reading.cells import TEXT, UNSURE, matches, scan

MAX_ROWS = 10_000_000
MAX_COLUMNS = 200_000
MAX_CELLS = 200_000_000
MAX_BYTES = 4 * 10**9
HEAD = 100  # The header is among this many rows.


@dataclass
class Grid:
    """Columns of text, in which position 0 is the file's row 1.

    Parquet and long clean files give their `names` apart instead, and may have columns of numbers.
    """

    columns: list[pa.ChunkedArray]
    notes: list[str] = field(default_factory=list)
    names: list[str] | None = None
    fields: np.ndarray | None = None  # How many cells each line of a text file has.
    separator: str | None = None
    worksheet: str | None = None
    categorical: frozenset[str] = frozenset()  # The columns that the file itself declares to be categories.

    @classmethod
    def of_rows(cls, rows: Sequence[Sequence[str | None]]) -> "Grid":
        cells = pa.array([cell or None for column in zip_longest(*rows) for cell in column], TEXT)
        return cls(_split(cells, len(rows)))

    def transposed(self) -> "Grid":
        columns = [column.cast(TEXT) for column in self.columns]
        if self.names:
            named = zip(self.names, columns, strict=True)
            columns = [pa.chunked_array([pa.array([name], TEXT), *column.chunks]) for name, column in named]
        cells = _joined(columns)
        order = np.arange(len(cells)).reshape(len(columns), -1).T.ravel()
        return Grid(
            _split(cells.take(order), len(columns)), self.notes, separator=self.separator, worksheet=self.worksheet
        )

    def blank_out(self, texts: Sequence[str], start: int, by_value: bool) -> dict[int, np.ndarray]:
        """From position `start` on, cells that hold one of these texts become gaps. Gives their positions, by column.

        `by_value`, a number counts however it is written, as it does for a model: -9.99e2 is -999.
        """
        if not texts:
            return {}
        pattern = rf"^\s*({'|'.join(re.escape(text.strip()) for text in texts)})([.,]0+)?\s*$"
        numbers = numbers_among(texts) if by_value else []
        blanked = {}
        for at, column in enumerate(self.columns):
            is_gap = matches(column.cast(TEXT), pattern).copy()
            if numbers:
                (values,), (flags,) = scan([column], marks=True)
                is_gap |= np.isin(values, numbers) & (flags & UNSURE == 0)
            is_gap[:start] = False
            if is_gap.any():
                self.columns[at] = pc.if_else(is_gap, None, column)
                blanked[at] = np.flatnonzero(is_gap)
        return blanked

    def row(self, position: int) -> list[str]:
        return [tidy(column[position].as_py()) for column in self.columns]


def check_size(name: str, rows: int, columns: int, max_cells: int = MAX_CELLS) -> None:
    for size, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, max_cells, "cells"),
    ):
        if size > limit:
            raise EvoANNError(f"{name} has more than {limit:,} {unit}, which is the limit. Save a part of it.")


def _joined(columns: list[pa.ChunkedArray]) -> pa.Array:
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], TEXT).combine_chunks()


def _split(cells: pa.Array, rows: int) -> list[pa.ChunkedArray]:
    whole = pa.chunked_array([cells])
    return [whole.slice(start, rows) for start in range(0, len(cells), max(rows, 1))]
