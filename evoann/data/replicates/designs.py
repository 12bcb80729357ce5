"""Designed experiments, whose equal rows may be separate runs at one setting, and no copies of a sample."""

import numpy as np

from evoann.data.replicates.partitions import count_of

MAX_SETTINGS = 200  # a central composite of seven factors has 143
TOO_FEW_SETTINGS = 4  # so few could not be scored apart, so all that can be asked is how well each is known
MIN_UNREPEATED_RUNS = 8  # with no repeated run to show a design, fewer may look planned by chance
MAX_LEVELS = 7  # of a factor, unless the settings fill a grid; a Doehlert design has the most
MIN_SETTINGS_PER_LEVEL = 1.25  # planned levels are used again, and measured values are not
MIN_GRID_SHARE = 0.5  # of all combinations of levels, for a factorial
MAX_CORRELATION = 0.5  # of what chance would give: a design is balanced
MAX_UNBALANCED_SETTINGS = 20  # one lost run upsets the balance of so few, so their levels alone must show the plan
MAX_SUM_ERROR = 0.02  # of a mixture, since thirds are typed as 0.33


def is_designed(values: np.ndarray, settings: np.ndarray, categorical: np.ndarray) -> bool:
    """`settings` numbers the rows by their inputs."""
    count = count_of(settings)
    if count > MAX_SETTINGS or (count == len(values) and not MIN_UNREPEATED_RUNS <= count > 2 * values.shape[1] > 2):
        return False
    first = np.unique(settings, return_index=True)[1]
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


def runs_of(settings: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """Numbers the rows of a design by their run.

    Where the usual setting has several rows, they may be assays of one run, and stay together. Only a setting with
    more rows than that, such as the centre, was surely run again.
    """
    sizes = np.bincount(settings)
    rows = np.arange(len(settings))
    assays = int(np.quantile(sizes, 0.5, method="higher"))
    # Nothing could predict a level of a lone category that it has never seen.
    if assays == 1 or len(sizes) <= TOO_FEW_SETTINGS or categorical.tolist() == [True]:
        return rows
    # Only the order of the file can tell which of the centre's assays are of one run.
    in_turn = settings[rows - rows % assays]
    return rows // assays if np.array_equal(settings, in_turn) else settings


def _level_counts(settings: np.ndarray) -> np.ndarray:
    return 1 + np.count_nonzero(np.diff(np.sort(settings, axis=0), axis=0), axis=0)


def _is_plan(distinct: np.ndarray) -> bool:
    """Of several factors: a grid, or few levels that are balanced or make a mixture."""
    count = len(distinct)
    levels = _level_counts(distinct)
    if count > 2 and np.log(levels).sum() <= np.log(count / MIN_GRID_SHARE) + 1e-9:
        return True
    if levels.max() > min(MAX_LEVELS, count / MIN_SETTINGS_PER_LEVEL) or count <= len(levels):
        return False
    return count <= MAX_UNBALANCED_SETTINGS or _is_balanced(distinct) or _is_mixture(distinct)


def _is_planned(levels: np.ndarray) -> bool:
    """A single factor's levels, where steps or ratios recur, as in 10, 20, 30 or 1, 2, 5, 10, 20."""
    positive = levels[levels > 0]
    for steps in (np.diff(levels), np.diff(np.log(positive))):
        if len(steps) > 2 and 2 * len(np.unique(np.round(steps / steps.max(), 4))) <= len(steps):
            return True
    return False


def _is_balanced(settings: np.ndarray) -> bool:
    with np.errstate(all="ignore"):
        correlations = np.corrcoef(settings.T)[np.triu_indices(settings.shape[1], 1)]
    return bool(np.sqrt(np.mean(correlations**2) * len(settings)) < MAX_CORRELATION)


def _is_mixture(settings: np.ndarray) -> bool:
    """By its usual row, so that one typing slip does not hide it."""
    totals = settings.sum(axis=1)
    usual = np.median(totals)
    return bool(np.quantile(np.abs(totals - usual), 0.9) <= MAX_SUM_ERROR * abs(usual))
