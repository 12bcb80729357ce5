"""Inputs that give the target away: the target again under other names, in other units, or by batch."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from evoann.reading.counters import is_whole
from evoann.reading.roles import names_quantity

CHANCE = 0.01  # Codes may agree with the target by chance this often.
# A few slips do not hide a copy: one in twenty rows up to three, or one in 200 of a long table.
SLIP_SHARE, MAX_SLIPS, LONG_TABLE_SLIP_SHARE = 0.05, 3, 0.005
MAX_SLIPS_AMONG_RARE = 0.15  # Of the rows outside the commonest class; else any column would copy a rare class.
MAX_SCATTERED_CODES = 50  # Whole numbers with more values, unless each is one block of rows, are a measurement.

COMPARED_ROWS, FIRST_LOOK_ROWS = 2000, 24  # Of a measured target. The first look rules out nearly every column.
MIN_COMPARED_ROWS = 8
MIN_ROUNDED_VALUES = 15  # A target with fewer values holds exact standards, which no rounding can have blurred.
MAX_BLUR = 0.02  # Of the target's range: where rounding is coarser than this, any good measurement would match.
Transform = Callable[[np.ndarray], np.ndarray]
# Other units are in proportion or offset, as °C and °F are; or logarithms, as pH is; or reciprocals, as nm and cm⁻¹.
_CONVERSIONS: list[tuple[Transform, Transform]] = [
    (np.positive, np.positive),
    (np.log, np.positive),
    (np.positive, np.log),
    (np.reciprocal, np.positive),
]


def find_leaks(
    inputs: dict[str, np.ndarray | pd.Categorical], target: pd.DataFrame, classes: np.ndarray | None
) -> dict[str, str]:
    """Each such input, with the target that it gives away."""
    leaks = {}
    for goal in target:
        if classes is None:
            values = target[goal].to_numpy()
            outcomes = pd.factorize(values)[0]
            suspects = _moving_with(values, inputs)
            converted = {name for name in suspects if _is_converted(np.asarray(inputs[name]), values)}
        else:
            outcomes, converted = classes, set()
        for name, column in inputs.items():
            if name in converted or _renames(name, column, outcomes, classes is not None):
                leaks[name] = str(goal)
    return leaks


def _renames(name: str, column: np.ndarray | pd.Categorical, outcomes: np.ndarray, classify: bool) -> bool:
    """Whether the column holds labels or codes, each of which goes with one value of the target."""
    if isinstance(column, pd.Categorical):
        codes = column.codes.astype(np.int64)
        if classify and _decides_but_for_one_class(codes + 1, outcomes):
            return True
    else:
        if not is_whole(column) or _is_all_but_distinct(column) or np.isinf(column).any():
            return False
        codes, levels = pd.factorize(column)
        one_for_each_class = classify and len(levels) == outcomes.max() + 1
        if not one_for_each_class and (names_quantity(name) or not _are_codes(np.sort(levels), codes)):
            return False
    known = codes >= 0
    return _decides(codes + 1, outcomes) or (not known.all() and _decides(codes[known], outcomes[known]))


def _is_all_but_distinct(column: np.ndarray) -> bool:
    """A quick way out for the thousands of peak areas in a wide table."""
    head = column[:1000].tolist()
    return len(set(head)) > 0.8 * len(head)


def _are_codes(levels: np.ndarray, codes: np.ndarray) -> bool:
    """As opposed to a factor's levels or a count, which may separate the classes and be no leak."""
    in_blocks = np.count_nonzero(np.diff(codes[codes >= 0])) < len(levels) + MAX_SLIPS
    if len(levels) < 2 or (len(levels) > MAX_SCATTERED_CODES and not in_blocks):
        return False
    if (np.diff(levels) == 1).all():
        return True
    if np.gcd.reduce(np.diff(levels).astype(np.int64)) > 1 and not levels[0] % np.diff(levels).min():
        return False  # 0, 4, 8 …
    is_round = (levels < 10) | (levels % 5 == 0) | (np.log2(np.maximum(levels, 1)) % 1 == 0)  # 1, 2, 5, 10, 16 …
    only_small = levels[0] >= 100 and 10 * len(levels) < np.ptp(levels)  # 4711, 5832 …
    return not is_round.all() and bool(in_blocks or only_small)


def _decides_but_for_one_class(codes: np.ndarray, classes: np.ndarray) -> bool:
    """Countries that split home from abroad, blurred only by a smallest class of unknowns or QC samples."""
    sizes = np.bincount(classes)
    rest = classes != sizes.argmin()
    return len(sizes) > 2 and len(pd.unique(codes[rest])) >= len(sizes) and _decides(codes[rest], classes[rest])


def _decides(codes: np.ndarray, outcomes: np.ndarray) -> bool:
    """Each code has one outcome, but for a few slips, and so many rows agree that chance is no explanation."""
    rows = len(codes)
    kinds = int(outcomes.max(initial=0)) + 1
    if not rows:
        return False
    shares = np.bincount(outcomes) / rows
    allowed = max(min(SLIP_SHARE * rows, MAX_SLIPS), LONG_TABLE_SLIP_SHARE * rows, 1)
    allowed = min(allowed, MAX_SLIPS_AMONG_RARE * rows * (1 - shares.max()))
    pairs, counts = np.unique(codes * kinds + outcomes, return_counts=True)
    commonest_first = np.argsort(-counts, kind="stable")
    usual = commonest_first[np.unique(pairs[commonest_first] // kinds, return_index=True)[1]]  # For each code.
    slips = rows - counts[usual].sum()
    if slips > allowed:
        return False
    log_chance = (counts[usual] - 1) @ np.log(shares[pairs[usual] % kinds]) + slips * np.log(rows)
    return bool(log_chance < np.log(CHANCE))


def _moving_with(target: np.ndarray, inputs: dict[str, np.ndarray | pd.Categorical]) -> list[str]:
    """The numeric inputs that rise or fall with the target, from its lowest to its highest, in nearly every step."""
    rows = np.argsort(target[:COMPARED_ROWS], kind="stable")
    rows = rows[:: max(1, len(rows) // FIRST_LOOK_ROWS)]
    names = [name for name, column in inputs.items() if isinstance(column, np.ndarray)]
    with np.errstate(invalid="ignore"):
        steps = np.diff(np.array([inputs[name][rows] for name in names]).reshape(len(names), len(rows)))
    against = np.minimum(np.count_nonzero(steps > 0, axis=1), np.count_nonzero(steps < 0, axis=1))
    return [name for name, count in zip(names, against, strict=True) if count <= MAX_SLIPS]


def _is_converted(column: np.ndarray, target: np.ndarray) -> bool:
    """Whether a change of units gives the target as exactly as both were typed. A real measurement has noise."""
    rows = np.flatnonzero(np.isfinite(column))[:COMPARED_ROWS]
    rows = rows[np.argsort(target[rows], kind="stable")]
    x, y = column[rows], target[rows]
    if len(rows) < MIN_COMPARED_ROWS or len(np.unique(y)) < 3:
        return len(rows) == len(column) and np.array_equal(x, y)
    x_blur = _rounding(x)
    y_blur = _rounding(y) if len(np.unique(y)) >= MIN_ROUNDED_VALUES else 0
    with np.errstate(all="ignore"):
        return any(
            _is_on_line(f(x), np.abs(f(x + x_blur) - f(x)), g(y), np.abs(g(y + y_blur) - g(y))) for f, g in _CONVERSIONS
        )


def _is_on_line(x: np.ndarray, x_blur: np.ndarray, y: np.ndarray, y_blur: np.ndarray) -> bool:
    """Of points in the order of y. The line is found by medians, so that a slip cannot tilt it."""
    if not np.isfinite([x, x_blur, y, y_blur]).all():
        return False
    half = len(x) // 2
    rises, runs = y[-half:] - y[:half], x[-half:] - x[:half]
    if not runs.any():
        return False
    slope = np.median(rises[runs != 0] / runs[runs != 0])
    misses, blur = y - slope * x, abs(slope) * x_blur + y_blur
    is_slip = np.abs(misses - np.median(misses)) > 2 * blur + 1e-9 * np.ptp(y)  # The line has its own error.
    if is_slip.sum() > max(1, SLIP_SHARE * len(x)) or np.median(blur) > MAX_BLUR * np.ptp(y):
        return False
    return _some_line_fits(x[~is_slip], misses[~is_slip], blur[~is_slip] + 1e-9 * np.ptp(y))


def _some_line_fits(x: np.ndarray, y: np.ndarray, tolerance: np.ndarray) -> bool:
    """Whether any line passes every point within its tolerance."""
    from scipy.optimize import linprog

    terms = np.column_stack([(x - x.mean()) / np.ptp(x), np.ones(len(x))]) * (np.median(tolerance) / tolerance)[:, None]
    scaled = (y - np.median(y)) / tolerance
    return linprog([0, 0], np.vstack([terms, -terms]), np.r_[1 + scaled, 1 - scaled], bounds=(None, None)).success


def _rounding(values: np.ndarray) -> np.ndarray:
    """Half of each value's last digit, whether the column keeps to a number of decimals or of significant digits."""
    mantissas, exponents = zip(*(f"{abs(value):.11e}".split("e") for value in values), strict=True)
    digits = np.array([len(each.rstrip("0")) - 1 for each in mantissas])
    first = np.array(exponents, int)
    last = (first - digits + 1)[values != 0].min(initial=0)
    return 0.5 * 10.0 ** np.maximum(last, first - digits.max() + 1)
