"""Runs of format 2 took slips out of their tables unasked. Their weights depend on that, so this rule never changes."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from evoann.reading import Dataset

FAR = 5  # widths of the range of the other values
MIN_OTHER_VALUES = 10  # different ones; fewer do not show a column's range
TAIL_FACTOR = 1.5  # on logs, a slip's jump is longer than the whole way from the median to the next value
MIN_RATIO = 8  # a misplaced decimal mark divides by ten at the least
MAX_SLIPS = 2  # at each end of a column: more are a kind of sample. A long table may have one in ROWS_PER_SLIP
ROWS_PER_SLIP = 500
SCREENED_ROWS = 2000  # enough to tell which columns deserve a closer look
_GAP_CODE = re.compile(r"-99+(\.9+)?|999+(\.9+)?")


def without_slips(dataset: Dataset) -> Dataset:
    """A slip in an input becomes a gap, and a row with one in its target is left out."""
    if not dataset.source.format2_rules or dataset.source.as_typed:
        return dataset
    inputs, target = dataset.inputs.copy(), dataset.target
    classes = pd.factorize(target.iloc[:, 0])[0] if dataset.task == "classification" else None
    numbers = inputs.select_dtypes(float)
    if classes is None:
        numbers = numbers.join(target)
    kept = np.ones(len(inputs), bool)
    for at, rows in _find_slips(list(numbers.to_numpy().T), classes).items():
        if numbers.columns[at] in target:
            kept[rows] = False
        else:
            inputs.loc[rows, numbers.columns[at]] = np.nan
    return replace(
        dataset,
        inputs=inputs[kept],
        target=target[kept],
        rows=dataset.rows[kept],
        ids=None if dataset.ids is None else dataset.ids[kept],
        groups=None if dataset.groups is None else dataset.groups[kept],
    )


def _find_slips(columns: list[np.ndarray], classes: np.ndarray | None) -> dict[int, np.ndarray]:
    """The rows of the slips in each column that has any.

    A code such as -999 is one however often it comes. Another far value is one only if nothing bears it out:
    neither a second far value in its row, nor the other samples of its class.
    """
    codes, far = {}, {}
    for at in _suspect_columns(columns):
        values = np.where(np.isfinite(columns[at]), columns[at], np.nan)
        codes[at] = _gap_codes(values)
        values[codes[at]] = np.nan
        far[at] = _far_values(values)
    in_row = np.bincount(np.concatenate([np.zeros(0, int), *far.values()]))
    slips = {}
    for at, rows in far.items():
        rows = rows[in_row[rows] == 1]
        if classes is not None:
            rows = rows[2 * np.bincount(classes[rows])[classes[rows]] < np.bincount(classes)[classes[rows]]]
        if len(rows := np.union1d(rows, codes[at])):
            slips[at] = rows
    return slips


def _suspect_columns(columns: list[np.ndarray]) -> list[int]:
    """Those that could hold a code, or have a value a good way from their middle ones."""
    if not columns or len(columns[0]) <= MIN_OTHER_VALUES:
        return []
    step = 1 + len(columns[0]) // SCREENED_ROWS
    ordered = np.sort(np.array([each[::step] for each in columns]), axis=1)
    counts = np.count_nonzero(~np.isnan(ordered), axis=1)
    first, last = (ordered[np.arange(len(columns)), (share * counts).astype(int)] for share in (0.3, 0.7))
    low, high = (np.array([end.reduce(each) for each in columns]) for end in (np.fmin, np.fmax))
    with np.errstate(invalid="ignore"):
        is_wide = (high - low > FAR * (last - first)) | (low <= -99) | (high >= 999)
    return np.flatnonzero(is_wide).tolist()


def _gap_codes(values: np.ndarray) -> np.ndarray:
    is_code = np.zeros(len(values), bool)
    for end in (np.fmin.reduce(values), np.fmax.reduce(values)):
        if _GAP_CODE.fullmatch(f"{end:.10g}") and len(others := np.unique(values[abs(values - end) > 0])) > 3:
            jump = max(others[0] - end, end - others[-1])
            is_code |= (values == end) & (end < 0 <= others[0] or jump > FAR * (others[-1] - others[0]))
    return np.flatnonzero(is_code)


def _far_values(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values[~np.isnan(values)])
    most = max(MAX_SLIPS, len(ordered) // ROWS_PER_SLIP)
    usual = ordered[most:-most]
    if np.count_nonzero(np.diff(usual)) + 2 * most < MIN_OTHER_VALUES or usual[0] == usual[-1]:
        return np.zeros(0, int)
    middle, is_far = np.median(abs(usual[usual != 0])), np.zeros(len(values), bool)
    for outwards, other_end in ((ordered[-most - 1 :], usual[0]), (ordered[most::-1], usual[-1])):
        inner, outer = outwards[:-1], outwards[1:]
        with np.errstate(all="ignore"):
            widths, log_jump = abs((outer - inner) / (inner - other_end)), np.log(abs(outer / inner))
            too_large = (widths > FAR) & (log_jump > TAIL_FACTOR * np.log(abs(inner) / middle))
            too_small = (outer * inner > 0) & (
                -log_jump > np.maximum(FAR * abs(np.log(inner / other_end)), np.log(MIN_RATIO))
            )
        if len(jumps := np.flatnonzero(too_large | too_small)):
            is_far |= np.isin(values, outer[jumps[0] :])
    return np.flatnonzero(is_far)
