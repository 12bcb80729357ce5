"""Numbers that lie far from the rest of their column: slips of the keyboard, codes for a gap, or real extremes."""

import re

import numpy as np

FAR = 2  # the gap to the next value, in ranges of the others. Dixon's test at 99% asks for less, from eight values
TAIL_FACTOR = 1.5  # a long tail is nothing odd: on logs, the gap must be this many times the way up from the median
MIN_LEVELS = 8  # fewer different values do not show a column's range
MAX_FAR_VALUES = 3  # at each end of a column: more are a kind of sample
SCREENED_ROWS = 2000  # enough to tell which columns deserve a closer look
_NINES = re.compile(r"-99+(\.9+)?|999+(\.9+)?")


def suspects(columns: dict[str, np.ndarray]) -> list[str]:
    """Those of the columns that could hold a code or a far value. This spares a wide table the closer look."""
    if not columns:
        return []
    step = 1 + len(next(iter(columns.values()))) // SCREENED_ROWS
    ordered = np.sort([each[::step] for each in columns.values()], axis=1)
    counts = np.count_nonzero(~np.isnan(ordered), axis=1)
    lower, upper = (ordered[np.arange(len(columns)), (share * counts).astype(int)] for share in (0.25, 0.75))
    low, high = (np.array([end.reduce(each) for each in columns.values()]) for end in (np.fmin, np.fmax))
    with np.errstate(invalid="ignore"):
        has_room = np.maximum(high - upper, lower - low) > FAR * (upper - lower)
    return [name for name, is_suspect in zip(columns, has_room | (low <= -99), strict=True) if is_suspect]


def gap_codes(values: np.ndarray) -> list[float]:
    """Numbers such as -999, however often they come: the only negative value, or one far from the others."""
    values = values[np.isfinite(values)]
    codes = []
    for end in (values.min(initial=0), values.max(initial=0)):
        if not _NINES.fullmatch(f"{end:.10g}") or len(others := np.unique(values[values != end])) < 2:
            continue
        gap = max(others[0] - end, end - others[-1])
        if end < 0 <= others[0] or gap > FAR * np.ptp(others):
            codes.append(float(end))
    return codes


def far_rows(values: np.ndarray) -> np.ndarray:
    """The positions of the few values that a wide gap parts from all the others."""
    ordered = np.sort(values[np.isfinite(values)])
    if np.count_nonzero(np.diff(ordered)) + 1 < MIN_LEVELS:
        return np.zeros(0, int)
    most = min(MAX_FAR_VALUES, len(ordered) // MIN_LEVELS)
    usual_size = np.median(np.abs(ordered[ordered != 0]))
    is_far = np.zeros(len(values), bool)
    for outwards in (ordered, ordered[::-1]):
        inner, outer = outwards[-most - 1 : -1], outwards[-most:]
        is_wide = np.abs(outer - inner) > FAR * np.abs(inner - outwards[most])
        with np.errstate(all="ignore"):
            log_gap = np.log(np.abs(outer / inner))
            is_tail = (log_gap > 0) & (log_gap < TAIL_FACTOR * np.log(np.abs(inner) / usual_size))
        gaps = np.flatnonzero(is_wide & ~is_tail)
        if len(gaps):
            is_far |= np.isin(values, outer[gaps[0] :])
    return np.flatnonzero(is_far)
