"""What each input is, and how a table becomes a matrix with one column for each."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.cell_text import Spellings, is_gap_code, level_text, numbers_among, read_number, tidy
from evoann.data.dates import ISO, date_formats, holds_dates, read_dates
from evoann.data.spelling import match_columns, missing_columns_advice, usual_spellings
from evoann.errors import EvoANNError
from evoann.wording import listed

MANY_LEVELS = 1000  # among more levels than this, one that comes only once is an id, and counts as unseen


@dataclass(frozen=True)
class Schema:
    """In the matrix a category is its level's number, and a date its day number.

    A gap or an unseen level is NaN, and a non-detect is -inf.
    """

    names: tuple[str, ...]
    levels: tuple[tuple[str, ...] | None, ...]  # None for a numeric input
    # The usual format of each input that is a date. A table's fingerprint holds the repr, and the day numbers.
    dates: dict[str, str] = field(default_factory=dict, repr=False, hash=False)
    gap_codes: tuple[str, ...] = field(default=(), repr=False)  # as --missing declared them
    # What 1% stands for, in each input that may be written with the sign.
    one_percent: dict[str, float] = field(default_factory=dict, repr=False, hash=False)

    @classmethod
    def infer(cls, table: pd.DataFrame | np.ndarray) -> "Schema":
        if isinstance(table, np.ndarray):
            names = tuple(f"x{i}" for i in range(table.shape[1]))
            if table.dtype.kind in "biuf":
                return cls(names, (None,) * len(names))
            table = pd.DataFrame(table, columns=names)
        names = tuple(map(str, table.columns))
        if len(set(names)) < len(names):
            raise EvoANNError(f"The column name {max(names, key=names.count)!r} is repeated. Rename one of them.")
        others = {names[i]: table.iloc[:, i] for i, kind in enumerate(table.dtypes) if kind.kind not in "biuf"}
        dates = {name: form for name, column in others.items() if (form := _date_format(column))}
        levels = {name: _levels(column) for name, column in others.items() if name not in dates}
        return cls(names, tuple(map(levels.get, names)), dates)

    @cached_property
    def categorical(self) -> np.ndarray:
        return np.array([levels is not None for levels in self.levels])

    @cached_property
    def _is_number(self) -> np.ndarray:
        return ~self.categorical & np.array([name not in self.dates for name in self.names])

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.names, dtype=object)

    def matrix(self, table: Any, needed: np.ndarray | None = None) -> np.ndarray:
        """The table as float64 [rows, inputs]. A data frame is matched by name, and only `needed` inputs are read."""
        needed = np.arange(len(self.names)) if needed is None else np.asarray(needed, int)
        table = as_pandas(table)
        if not isinstance(table, pd.DataFrame):
            table = np.asarray(table, dtype=None if self._is_number.all() else object)
            if table.ndim != 2 or table.shape[1] != len(self.names):
                raise EvoANNError(f"Expected rows of {len(self.names)} inputs, got an array of shape {table.shape}.")
            if table.dtype.kind in "biuf":
                return self._checked(np.asarray(table, np.float64), needed)
            table = pd.DataFrame(table, columns=self.names)
        places = self.places(table, needed)
        is_plain = np.array([kind.kind in "biuf" for kind in table.dtypes.tolist()])[places] & self._is_number[needed]
        is_whole = np.array_equal(places[is_plain], np.arange(table.shape[1]))
        numbers = (table if is_whole else table.take(places[is_plain], axis=1)).to_numpy(np.float64, na_value=np.nan)
        if is_plain.sum() == len(self.names):
            return self._checked(numbers, needed)
        values = np.full((len(table), len(self.names)), np.nan, order="F")
        values[:, needed[is_plain]] = numbers
        for i, place in zip(needed[~is_plain], places[~is_plain], strict=True):
            values[:, i] = self._read_column(i, table.iloc[:, place])
        return self._checked(values, needed)

    def is_blank(self, column: pd.Series) -> np.ndarray:
        """Of each cell: whether it is empty, or holds a gap code."""
        codes, cells = pd.factorize(column)
        return np.array([*(is_gap_code(cell, ("", *self.gap_codes)) for cell in cells), True])[codes]

    def places(self, table: pd.DataFrame, needed: np.ndarray) -> np.ndarray:
        """Of these inputs among the table's columns. Names are nearly always spelt exactly, which is quick to find."""
        columns = pd.Index(table.columns.to_numpy(object), dtype=object)
        inputs = self._index.get_indexer(columns)
        places = np.full(len(self.names), -1)
        known = np.flatnonzero(inputs >= 0)
        places[inputs[known]] = known
        if (places[needed] >= 0).all() and np.count_nonzero(places >= 0) == len(known):
            return places[needed]
        names = [str(name) for name in columns]
        wanted = [self.names[i] for i in needed]
        position = match_columns(wanted, names, set(self.names))
        counts = Counter(names)
        if repeated := [name for name in position if counts[name] > 1]:
            raise EvoANNError(f"The column name {repeated[0]!r} is repeated. Rename one of them.")
        if absent := [name for name in wanted if name not in position]:
            advice = missing_columns_advice(absent, sorted(set(names) - set(self.names)))
            raise EvoANNError(f"The table lacks the input {listed(absent, 8)}. {advice}")
        return np.array([position[name] for name in wanted], int)

    def frame(self, values: np.ndarray) -> pd.DataFrame:
        """The table that `matrix` would turn into these values."""
        table = pd.DataFrame(values, columns=self.names)
        for i, levels in enumerate(self.levels):
            if levels is not None:
                table[self.names[i]] = pd.Categorical.from_codes(
                    np.nan_to_num(values[:, i], nan=-1).astype(int), levels
                )
        return table

    def _read_column(self, input: int, column: pd.Series) -> np.ndarray:
        name, levels = self.names[input], self.levels[input]
        if name in self.dates:
            return read_dates(column.mask(self.is_blank(column)) if self.gap_codes else column, self.dates[name])
        _refuse_times(column)
        if levels is None:
            with suppress(ValueError):  # plain numbers are far quicker all at once
                return column.astype(object).where(column.notna(), np.nan).to_numpy().astype(np.float64)
        codes, cells = pd.factorize(column)
        if levels is not None:
            known = Spellings(levels)
            return np.array([*(known.find(level_text(cell)) for cell in cells), None], float)[codes]
        try:
            numbers = [read_number(cell, self.gap_codes, self.one_percent.get(name)) for cell in cells]
        except ValueError as error:
            raise EvoANNError(f"Input {name!r} is numeric, but {error}. Correct that value.") from None
        return np.array([*numbers, np.nan])[codes]

    def _checked(self, values: np.ndarray, needed: np.ndarray) -> np.ndarray:
        """With gaps in place of their codes. Infinity is refused."""
        for code in numbers_among(self.gap_codes):
            values = np.where((values == code) & ~self.categorical, np.nan, values)
        infinite = values == np.inf
        if infinite.any() and len(cells := np.argwhere(infinite[:, needed])):
            row, name = cells[0, 0], self.names[needed[cells[0, 1]]]
            raise EvoANNError(f"Input {name!r} is infinity in row {row}. Give a number, or NaN for a missing value.")
        return values


def _date_format(column: pd.Series) -> str | None:
    """Of dates, or of text that can be read as dates in only one way. Digits alone are a number."""
    if holds_dates(column):
        return ISO
    if pd.api.types.infer_dtype(column) != "string" or not len(texts := column.dropna()) or texts.iloc[0].isdecimal():
        return None
    formats = date_formats([text.strip() for text in texts.unique() if text.strip()])
    return formats[0] if len(formats) == 1 else None


def _levels(column: pd.Series) -> tuple[str, ...] | None:
    _refuse_times(column)
    if not isinstance(column.dtype, pd.CategoricalDtype):
        if pd.api.types.infer_dtype(column) != "string" and not any(isinstance(value, str) for value in column):
            return None
        counts = column.value_counts()
        words = np.isnan(pd.to_numeric(counts.index, errors="coerce").to_numpy(float, na_value=np.nan))
        if counts[words].sum() <= 0.2 * counts.sum() and (len(counts) > 10 or not words.any()):
            return None  # numbers; `_read_column` names any stray word among them
    spellings: Counter[str] = Counter()
    for value, count in column.value_counts(sort=False).items():
        if count and (text := tidy(level_text(value))):
            spellings[text] += count
    return tuple(sorted(set(usual_spellings(spellings).values())))


def _refuse_times(column: pd.Series) -> None:
    """Durations and times of day have no one scale, and nor has a date where training had a number."""
    kind = pd.api.types.infer_dtype(column)
    if column.dtype.kind in "mMc" or kind.startswith(("date", "time", "period")):
        raise EvoANNError(f"Input {column.name!r} holds {kind} values. Drop it, or turn it into numbers.")


def as_pandas(table: Any) -> Any:
    """What has no named columns, such as a plain array, is given back as it is."""
    if type(table) is dict or (isinstance(table, np.ndarray) and table.dtype.names):
        return pd.DataFrame(table)
    if isinstance(table, pd.DataFrame | pd.Series | np.ndarray | list | tuple):
        return table
    import narwhals  # only those who use another library wait for it

    found = narwhals.from_native(table, pass_through=True, allow_series=True)
    found = found.collect() if isinstance(found, narwhals.LazyFrame) else found
    return found.to_pandas() if isinstance(found, narwhals.DataFrame | narwhals.Series) else table


def coded_levels(column: np.ndarray) -> np.ndarray:
    """The levels of a category that get a column each. A gap is level -1."""
    counts = np.bincount(np.nan_to_num(column, nan=-1).astype(int) + 1)
    return np.flatnonzero(counts > (np.count_nonzero(counts) > MANY_LEVELS)) - 1
