"""Designed experiments, whose equal rows are separate runs at one setting, and no copies of a sample."""

import numpy as np

from evoann.model.replicates.partitions import count_of

MAX_SETTINGS = 200  # a central composite of seven factors has 143
TOO_FEW_SETTINGS = 4  # so few could not be scored apart, so all that can be asked is how well each is known
MIN_UNREPEATED_RUNS = 8  # with no repeated run to show a design, fewer may look planned by chance
MAX_LEVELS = 7  # of a factor, unless the settings fill a grid; a Doehlert design has the most
MIN_SETTINGS_PER_LEVEL = 1.5  # planned levels are used again, and measured values are not
MIN_GRID_SHARE = 0.5  # of all combinations of levels, for a factorial
MAX_CORRELATION = 0.5  # of what chance would give: a design is balanced, unless it has lost a run
# If every setting comes this few times and always with one answer, each is a sample, and the answer was copied too.
COPY_COUNTS = (2, 6)
MIN_COPIED_SAMPLES = 8


def is_designed(values: np.ndarray, y: np.ndarray, settings: np.ndarray, categorical: np.ndarray) -> bool:
    """`settings` numbers the rows by their inputs."""
    count = count_of(settings)
    if count > MAX_SETTINGS or (count == len(values) and not MIN_UNREPEATED_RUNS <= count > 2 * values.shape[1] > 2):
        return False
    first = np.unique(settings, return_index=True)[1]
    one_answer_each = np.array_equal(y, y[first][settings])
    if one_answer_each and count >= MIN_COPIED_SAMPLES and COPY_COUNTS[0] <= len(values) / count <= COPY_COUNTS[1]:
        return False
    distinct = np.nan_to_num(values[first], nan=-1, neginf=-1)
    varies = (distinct != distinct[0]).any(axis=0)
    distinct = distinct[:, varies]
    if distinct.shape[1] < 2:
        return count <= TOO_FEW_SETTINGS or categorical[varies].all() or _is_planned(np.sort(distinct[:, 0]))
    # Runs that were added later, as to confirm an optimum, have levels of their own.
    is_planned = np.all(
        [np.bincount(each := np.unique(column, return_inverse=True)[1])[each] > 1 for column in distinct.T], 0
    )
    is_extended = max(MIN_UNREPEATED_RUNS, count / 3) <= is_planned.sum() < count
    return _is_plan(distinct) or (is_extended and _is_plan(distinct[is_planned]))


def _level_counts(settings: np.ndarray) -> np.ndarray:
    return 1 + np.count_nonzero(np.diff(np.sort(settings, axis=0), axis=0), axis=0)


def _is_plan(distinct: np.ndarray) -> bool:
    """Of several factors: a grid, or few levels that are balanced or make a mixture."""
    count, levels = len(distinct), _level_counts(distinct)
    if count > 2 and np.log(levels).sum() <= np.log(count / MIN_GRID_SHARE) + 1e-9:
        return True
    few_levels = levels.max() <= min(MAX_LEVELS, count / MIN_SETTINGS_PER_LEVEL)
    return bool(few_levels and (_is_balanced(distinct) or _is_mixture(distinct)))


def _is_planned(levels: np.ndarray) -> bool:
    """A single factor's levels, where steps or ratios recur, as in 10, 20, 30 or 1, 2, 5, 10, 20."""
    positive = levels[levels > 0]
    for steps in (np.diff(levels), np.diff(np.log(positive))):
        if len(steps) > 2 and 2 * len(np.unique(np.round(steps / steps.max(), 4))) <= len(steps):
            return True
    return False


def _is_balanced(settings: np.ndarray) -> bool:
    if settings.shape[1] >= len(settings):
        return False
    with np.errstate(all="ignore"):
        correlations = np.corrcoef(settings.T)[np.triu_indices(settings.shape[1], 1)]
    return bool(np.sqrt(np.mean(correlations**2) * len(settings)) < MAX_CORRELATION)


def _is_mixture(settings: np.ndarray) -> bool:
    totals = settings.sum(axis=1)
    return bool(np.ptp(totals) <= 0.02 * abs(totals[0]))  # thirds are typed as 0.33
