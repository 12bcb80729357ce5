"""Whole numbers that may only count the rows. No rule can tell a tube's number from a storage day."""

import numpy as np
import pandas as pd

MIN_LEVELS = 8  # fewer, in order, are a planned factor
MAX_STEPS_BACK = 0.15  # of a counter's steps: it may begin again in each class, or have a slip
MIN_AVOIDED_TIES = 7  # a measurement that should tie this often escapes every tie less than once in a thousand
MIN_SERIAL_NUMBER, MAX_SERIAL_SPREAD = 10_000, 0.05  # few measurements have five digits and vary so little
CRITICAL_Z = 2.33  # a counter that has nothing to do with the target passes this once in a hundred times
FIRST_LOOK_ROWS = 200  # they rule out nearly every measurement


def is_whole(values: np.ndarray) -> bool:
    """Whether no value has decimals. The first few nearly always settle it."""
    return not any(each % 1 > 0 for each in values[:8].tolist()) and not (np.floor(values) < values).any()


def countable(values: np.ndarray) -> np.ndarray | None:
    """Those that are known, if they could be a counter's: enough, and all whole. Each sign of a counter takes these."""
    if not is_whole(values):
        return None
    known = values[~np.isnan(values)]
    return known if len(known) >= MIN_LEVELS and np.abs(known).max() < 2**53 else None


def climbs(values: np.ndarray) -> bool:
    """Whether they rise along the rows, and in no planned step such as 0, 5, 10."""
    return _rises(values[:FIRST_LOOK_ROWS]) and _rises(values) and _has_many_unplanned_levels(values)


def never_ties(values: np.ndarray) -> bool:
    """Whether they all differ, though they lie so close that measurements would not."""
    if len(values) ** 2 < 2 * MIN_AVOIDED_TIES * (np.ptp(values) + 1):
        return False
    head = values[:FIRST_LOOK_ROWS]
    return len(pd.unique(head)) == len(head) and len(pd.unique(values)) == len(values)


def are_serial(values: np.ndarray) -> bool:
    """Whether they are long and begin alike, as lab numbers and a spreadsheet's dates do."""
    if values.min() < MIN_SERIAL_NUMBER:
        return False
    return bool(np.ptp(values) < MAX_SERIAL_SPREAD * values.min()) and len(pd.unique(values)) >= MIN_LEVELS


def predicts(counter: np.ndarray, target: np.ndarray) -> bool:
    """Whether the target, [rows, columns], has a trend along the counter, or is alike for neighbouring numbers."""
    rows = np.flatnonzero(~np.isnan(counter))
    # Ties are broken at random, or the order of the file would count as well.
    rows = np.random.default_rng(0).permutation(rows)
    rows = rows[np.argsort(counter[rows], kind="stable")]
    ranks = _standardised(pd.DataFrame(target[rows]).rank().to_numpy())
    trend = np.abs(_standardised(np.arange(len(rows))) @ ranks) / len(rows)
    serial_correlation = np.mean(ranks[1:] * ranks[:-1], axis=0)
    return bool(max(trend.max(), serial_correlation.max()) * np.sqrt(len(rows)) > CRITICAL_Z)


def _rises(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool(np.count_nonzero(steps < 0) <= MAX_STEPS_BACK * np.count_nonzero(steps))


def _has_many_unplanned_levels(values: np.ndarray) -> bool:
    levels = pd.unique(values).astype(np.int64)
    return len(levels) >= MIN_LEVELS and bool(np.gcd.reduce(levels) == 1)


def _standardised(values: np.ndarray) -> np.ndarray:
    spread = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)
