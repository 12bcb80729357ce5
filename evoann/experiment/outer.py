"""The outer folds, whose rows are kept from everything that a search does."""

import numpy as np

from evoann.data.folds import assign_folds
from evoann.data.table import Table
from evoann.errors import EvoANNError

FOLDS = 5
HOLD_OUT_ROWS = 4000
MOST_TEST_ROWS = 20_000
NEVER_TESTED = -1


def count_units(table: Table) -> int:
    if (units := int(table.units.max()) + 1) < 3:
        raise EvoANNError(
            f"A held-out score needs at least 3 groups or different rows, and the table has {units}. "
            "Add rows, group by another column, or give --test FILE."
        )
    return units


def outer_folds(table: Table, seed: int) -> np.ndarray:
    """Each row's fold. A large table has only fold 0, a hold-out; its other rows are NEVER_TESTED."""
    rows, units = len(table.y), count_units(table)
    hold_out = rows >= HOLD_OUT_ROWS and units >= 250
    count = max(FOLDS, rows // MOST_TEST_ROWS) if hold_out else FOLDS
    folds = assign_folds(table.units, table.y, count, np.random.default_rng((seed, 0, 99)))
    return np.where(folds == 0, 0, NEVER_TESTED) if hold_out else folds


def splits(folds: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The training and the test rows of each fold."""
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(folds.max() + 1)]
