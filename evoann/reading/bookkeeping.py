"""Whole numbers that record the handling of samples, and measure nothing. Each test takes a column, with its gaps."""

from datetime import datetime

import numpy as np
import pandas as pd

CHANCE = 0.01  # A measurement may look like a counter this often.
MAX_SLIPS = 0.1  # The share of a counter's rows that may be typed twice, or out of order.
MIN_ORDERED_ROWS = 8  # A shorter run of 1, 2, 3 … is as likely to be a factor's levels.
MIN_ROWS_IN_CLASS = 10  # Likewise for the largest class, where a counter begins afresh in each.
MIN_NUMBERED_SAMPLES, MAX_ROWS_A_SAMPLE = 15, 6  # A factor seldom has so many levels with so few rows at each.

# Numbers of one length are serial numbers from this many digits: if in order, if their first two agree, or anyhow.
ORDERED_DIGITS, PREFIXED_DIGITS, BAR_CODE_DIGITS = 5, 8, 12

_DATE_FORMATS = {
    6: ["%y%m%d", "%d%m%y"],
    8: ["%Y%m%d", "%d%m%Y", "%m%d%Y"],
    12: ["%Y%m%d%H%M"],
    14: ["%Y%m%d%H%M%S"],
}
YEARS = (1950, 2060)
MIN_DATES = 5  # Fewer numbers than this may all be valid dates by chance, unless they spell out the year.
DAY_NUMBERS = (36_526, 55_153)  # A spreadsheet's, for the years 2000 to 2050.


def count_rows(values: np.ndarray, rivals: int) -> bool:
    """Measurements tie, and a counter does not: gaps, blanks and a shuffled order make no difference to that.

    `rivals` is the number of columns, any of which might look like a counter by chance.
    """
    values = values[np.isfinite(values)]
    if (rows := len(values)) < MIN_ORDERED_ROWS or (span := values.max() - values.min() + 1) > rows**2:
        return False  # Values spread so widely would seldom tie anyway.
    if not _is_distinct(values[:1000]) or _has_planned_step(values):
        return False
    ties = rows - len(pd.unique(values))
    if ties > MAX_SLIPS * rows:
        return False
    # Values spread evenly over their range tie least. This is the log of their chance of so few ties.
    apart = np.log1p(-np.arange(rows - ties) / span).sum()
    log_chance = apart + ties * np.log(max(rows**2 / (2 * span), 1) * np.e / max(ties, 1))
    has_few_gaps = span <= (1 + MAX_SLIPS) * rows
    return bool(log_chance < np.log(CHANCE if has_few_gaps or _is_ordered(values) else CHANCE / rivals))


def count_within(values: np.ndarray, classes: np.ndarray) -> bool:
    """1, 2, 3 … afresh in each class. With classes of one size that is how a designed dose looks, and does no harm."""
    if not (values == 1).any():
        return False
    sizes = np.bincount(classes)
    if np.count_nonzero(values == 1) != len(sizes) or sizes.min() == sizes.max() or sizes.max() < MIN_ROWS_IN_CLASS:
        return False
    return all(count_rows(values[classes == label], 1) for label in np.flatnonzero(sizes >= MIN_ROWS_IN_CLASS))


def number_samples(values: np.ndarray) -> bool:
    """1, 1, 2, 2, 3, 3 …: a counter of samples that have a few rows each."""
    if (values[1:100] < values[: min(len(values), 100) - 1]).any():
        return False
    steps = np.diff(values[np.isfinite(values)])
    samples = 1 + np.count_nonzero(steps)
    if (steps < 0).any() or samples < MIN_NUMBERED_SAMPLES or not 1.5 <= len(values) / samples <= MAX_ROWS_A_SAMPLE:
        return False
    sizes = np.diff(np.flatnonzero(np.r_[True, steps > 0, True]))
    is_regular = np.bincount(sizes).max() >= 0.75 * samples  # A sorted measurement ties unevenly.
    return bool(is_regular and np.mean(steps[steps > 0] == 1) > 0.5)


def are_serial_numbers(values: np.ndarray) -> bool:
    """Lab numbers and bar codes: long, and all of one length."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if low < 10 ** (ORDERED_DIGITS - 1) or (digits := _digits(low)) != _digits(high):
        return False
    values = values[np.isfinite(values)]
    if len(values) < MIN_ORDERED_ROWS or not (values % 10).any():  # Round numbers were measured or planned.
        return False
    has_prefix = digits >= PREFIXED_DIGITS and high - low < low / 100
    return (
        digits >= BAR_CODE_DIGITS
        or has_prefix
        or (_is_ordered(values) and len(pd.unique(values)) >= MIN_NUMBERED_SAMPLES)
    )


def are_dates(values: np.ndarray) -> bool:
    """Typed as 20240131 or the like, or left as a spreadsheet's day numbers."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if low < 10_000:
        return False
    values = values[np.isfinite(values)]
    distinct = pd.unique(values)
    if DAY_NUMBERS[0] <= low and high <= DAY_NUMBERS[1] and not _has_planned_step(values):
        # A measurement may lie here too. But it is not in order, and not the same for many rows.
        is_repeated = 2 * len(distinct) <= min(len(values), high - low)
        if len(values) >= MIN_ORDERED_ROWS and (is_repeated or _is_ordered(values)):
            return True
    length = _digits(high) + _digits(high) % 2  # A first zero may have been lost.
    if length not in _DATE_FORMATS or (length == 6 and len(distinct) < MIN_DATES):
        return False
    texts = [f"{value:0{length}.0f}" for value in distinct[:200]]
    return any(all(_is_date(text, form) for text in texts) for form in _DATE_FORMATS[length])


def _is_date(text: str, form: str) -> bool:
    try:
        return YEARS[0] <= datetime.strptime(text, form).year <= YEARS[1]
    except ValueError:
        return False


def _digits(value: float) -> int:
    return len(f"{value:.0f}")


def _is_distinct(values: np.ndarray) -> bool:
    return len(set(values.tolist())) >= (1 - MAX_SLIPS) * len(values)


def _is_ordered(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool(min(np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)) <= MAX_SLIPS * np.count_nonzero(steps))


def _has_planned_step(values: np.ndarray) -> bool:
    """All are multiples of one number, as the levels 0, 5, 10 … of a factor are."""
    return bool(np.abs(values).max() < 2**62 and np.gcd.reduce(values.astype(np.int64)) > 1)
