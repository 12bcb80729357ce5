"""Logs whose inputs and target wander in time. Neighbouring rows give each other away, whatever the inputs mean."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from evoann.data.replicates.partitions import count_of

BLOCKS = 10  # two for each outer fold. Fewer could not calibrate a 90% interval
MIN_SAMPLES = 30  # with fewer, a serial correlation of one half is within chance
MIN_SERIAL_CORRELATION = 0.5  # a row then tells a quarter of the next one's variance
MAX_JUDGED_SAMPLES, MAX_JUDGED_INPUTS = 2000, 50  # plenty to measure it
MIN_RETURNS = 0.1  # the share of a sorted column's steps that may go back
TARGET_BANDS = 20  # within each, what the target explains of an input is nearly constant


def blocks_of_time(
    values: np.ndarray, y: np.ndarray, groups: np.ndarray, times: Iterable[np.ndarray]
) -> np.ndarray | None:
    """Each row's block, in order; or None if the table wanders along none of these `times`. Groups stay whole."""
    if count_of(groups) < MIN_SAMPLES:
        return None
    first_rows = np.unique(groups, return_index=True)[1]
    for time in times:
        rows = first_rows[np.argsort(time[first_rows], kind="stable")]
        judged = rows[:MAX_JUDGED_SAMPLES]
        if _wanders(values[judged, :: 1 + values.shape[1] // MAX_JUDGED_INPUTS], y[judged]):
            block_of_group = np.empty(len(rows), int)
            block_of_group[groups[rows]] = np.arange(len(rows)) * BLOCKS // len(rows)
            return block_of_group[groups]
    return None


def _wanders(values: np.ndarray, y: np.ndarray) -> bool:
    """Sorting by the target also makes neighbours alike, but only in what the target explains."""
    if y.ndim == 1:
        targets, bands = pd.get_dummies(y, dtype=float), y
        is_sorted = np.count_nonzero(np.diff(y)) < 2 * targets.shape[1]
    else:
        targets = pd.DataFrame(y).rank(pct=True)
        bands = np.ceil(targets[0].to_numpy() * min(TARGET_BANDS, len(y) // 10))
        is_sorted = _are_sorted(y).any()
    if is_sorted or not _serial_correlations(targets).max() > MIN_SERIAL_CORRELATION:
        return False
    # A setting that keeps its value from row to row is planned, and does not wander.
    is_measured = (values[1:] != values[:-1]).mean(axis=0) > 0.5
    ranks = pd.DataFrame(values).rank(pct=True)
    unexplained = ranks - ranks.groupby(bands).transform("mean")
    wander = is_measured & ~_are_sorted(values) & (_serial_correlations(unexplained) > MIN_SERIAL_CORRELATION)
    return bool(wander.mean() >= 0.5)


def _are_sorted(columns: np.ndarray) -> np.ndarray:
    rises = (columns[1:] > columns[:-1]).sum(axis=0)
    falls = (columns[1:] < columns[:-1]).sum(axis=0)
    return np.minimum(rises, falls) <= MIN_RETURNS * (rises + falls)


def _serial_correlations(columns: pd.DataFrame) -> np.ndarray:
    centred = (columns - columns.mean()).fillna(0).to_numpy()
    return (centred[1:] * centred[:-1]).sum(axis=0) / np.maximum(np.square(centred).sum(axis=0), 1e-300)
