"""Columns of a design's sheet that are no factors: coded copies of them, and other responses."""

import numpy as np
import pandas as pd

from evoann.data.replicates.designs import MAX_LEVELS, MIN_UNREPEATED_RUNS, is_designed
from evoann.data.replicates.partitions import count_of, equal_rows
from evoann.reading.sheet import Sheet

MAX_ROWS, MAX_COLUMNS = 600, 20  # A larger table is no design's sheet.
COPY_CORRELATION = 0.9999  # Coded levels such as 1.682 are rounded.
MIN_REGULAR_SHARE = 2 / 3  # Of a design's settings have the same number of rows. A survey's do not.


def coded_copies(sheet: Sheet, columns: list[int]) -> list[int]:
    """Those that give another's few levels again, as -1, 0 and 1."""
    if len(sheet) > MAX_ROWS or len(columns) > MAX_COLUMNS:
        return []
    factors = {at: sheet.values[at] for at in columns if np.isfinite(sheet.values[at]).all()}
    factors = {at: values for at, values in factors.items() if 1 < len(np.unique(values)) <= MAX_LEVELS}
    coded = [at for at, values in factors.items() if values.min() == -values.max() and 1 in values]
    actual = [values for at, values in factors.items() if at not in coded]
    return [at for at in coded if any(np.corrcoef(factors[at], values)[0, 1] > COPY_CORRELATION for values in actual)]


def measured_beside_factors(inputs: dict[str, np.ndarray | pd.Categorical]) -> list[str]:
    """The columns with many values, if all the others make a design of at least two numeric factors."""
    if len(inputs) > MAX_COLUMNS or len(next(iter(inputs.values()))) > MAX_ROWS:
        return []
    numbers = {name: column for name, column in inputs.items() if isinstance(column, np.ndarray)}
    measured = [name for name, values in numbers.items() if len(np.unique(values)) > MAX_LEVELS]
    factors = [values for name, values in numbers.items() if name not in measured]
    if not measured or len(factors) < 2 or _is_design(list(numbers.values())) or not _is_design(factors):
        return []
    sizes = np.bincount(equal_rows(np.column_stack(factors)))
    return measured if np.bincount(sizes).max() >= MIN_REGULAR_SHARE * len(sizes) else []


def _is_design(columns: list[np.ndarray]) -> bool:
    values = np.column_stack(columns)
    settings = equal_rows(values)
    return count_of(settings) >= MIN_UNREPEATED_RUNS and is_designed(values, settings, np.zeros(len(columns), bool))
