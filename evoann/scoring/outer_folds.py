"""The outer folds, whose rows are kept from everything that a search does."""

from dataclasses import dataclass

import numpy as np

from evoann.data.folds import assign_folds
from evoann.data.table import Table
from evoann.errors import EvoANNError

FOLDS = 5
# With this many rows and groups, one fold scores closely enough, and five would only cost time.
HOLD_OUT_ROWS, HOLD_OUT_GROUPS = 4000, 250
# A table this small cannot spare a fifth of its samples, and a search for each of them is still quick.
LEAVE_ONE_OUT_GROUPS, LEAVE_ONE_OUT_ROWS = 20, 100
MAX_TEST_ROWS = 20_000  # further rows are better spent on training
MIN_GROUPS = 3  # one to test, one to validate and one to train on
NEVER_TESTED = -1
RANDOM_STREAM = 99  # apart from those of the searches
FINAL = "final"  # the name of the search on all rows


@dataclass(frozen=True, eq=False)
class OuterFold:
    """The rows that one search may see, and the rows that score it. Number 0 is the final search, on all rows."""

    number: int
    train: np.ndarray
    test: np.ndarray  # rows of `tested`
    tested: Table  # the training table itself, or a test file's

    @property
    def name(self) -> str:
        return f"outer-{self.number}" if self.number else FINAL

    @property
    def test_values(self) -> np.ndarray:
        return self.tested.values[self.test]


def require_enough_groups(table: Table) -> None:
    if table.n_groups < MIN_GROUPS:
        raise EvoANNError(
            f"A held-out score needs at least {MIN_GROUPS} groups or samples, and the table has {table.n_groups}. "
            "Add rows, group by another column, or give --test FILE."
        )


def assign_outer_folds(table: Table, seed: int, count: int | None = None) -> np.ndarray:
    """Each row's fold, from 0. A large table has only fold 0, a hold-out; its other rows are NEVER_TESTED."""
    require_enough_groups(table)
    rows = len(table.y)
    rng = np.random.default_rng((seed, 0, RANDOM_STREAM))
    if table.drifts:  # blocks that follow each other, so that few test rows have a training row beside them
        return table.groups * (count or FOLDS) // table.n_groups
    if rows >= HOLD_OUT_ROWS and table.n_groups >= HOLD_OUT_GROUPS:
        folds = assign_folds(table.groups, table.y, max(FOLDS, rows // MAX_TEST_ROWS), rng)
        return np.where(folds == 0, 0, NEVER_TESTED)
    is_tiny = table.n_groups <= LEAVE_ONE_OUT_GROUPS and rows <= LEAVE_ONE_OUT_ROWS
    return assign_folds(table.groups, table.y, count or (table.n_groups if is_tiny else FOLDS), rng)


def outer_folds(table: Table, assigned: np.ndarray) -> list[OuterFold]:
    return [
        OuterFold(fold + 1, np.flatnonzero(assigned != fold), np.flatnonzero(assigned == fold), table)
        for fold in range(assigned.max() + 1)
    ]


def final_fold(table: Table, test: Table | None) -> OuterFold:
    """Only a test file can score the search on all rows."""
    return OuterFold(0, np.arange(len(table.y)), np.arange(len(test.y) if test else 0), test or table)


def tested_rows(folds: list[OuterFold]) -> np.ndarray:
    """In the order of the folds' predictions, put end to end."""
    return np.concatenate([fold.test for fold in folds])


def method_name(folds: list[OuterFold]) -> str:
    """How these folds hold rows out, in words."""
    if len(folds) > 1:
        return f"{len(folds)} outer folds"
    return "test file" if folds[0].name == FINAL else "hold-out"
