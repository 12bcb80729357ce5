"""Which rows of a test set are not new: they belong with a training row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evoann.data.replicates.groups import find_groups
from evoann.data.replicates.ids import by_whole_id
from evoann.data.replicates.likeness import Scaler, views
from evoann.data.replicates.neighbours import Neighbourhood, close_pairs
from evoann.data.replicates.partitions import equal_rows
from evoann.data.table import Table

# A lone test row repeats a training row if it is so much nearer than neighbours usually are that a new sample would
# be with this chance, and at least this many times nearer.
CHANCE_OF_NEARNESS, MIN_NEARNESS = 1e-4, 5
MIN_TRAINING_GROUPS = 10  # to tell how near neighbours usually are


@dataclass(frozen=True, eq=False)
class Overlap:
    is_new: np.ndarray  # for each test row
    groups: np.ndarray  # of the test rows


def find_overlap(
    table: Table,
    values: np.ndarray,
    y: np.ndarray,
    group_names: np.ndarray | None = None,
    ids: Sequence[pd.Series] = (),
    independent: bool = False,
) -> Overlap:
    """Of test rows with these `values` and `y`. `group_names` and `ids` have the training rows' first."""
    rows = len(table.y)
    both = np.vstack([table.values, values])
    both_y = np.concatenate([table.y, y])
    groups = find_groups(both, both_y, table.schema.categorical, group_names, ids, independent, table.spectrum).numbers
    is_old = _shares_a_number(groups, rows)
    if not independent:
        # Unlike a fold, a test set does not need enough samples to be left, so every shared id counts.
        for column in ids:
            is_old |= _shares_a_number(by_whole_id(column), rows)
        if not table.designed:
            for view in views(both, table.spectrum):
                is_old |= near_copies(view[:rows], groups[:rows], view[rows:])
    return Overlap(~np.isin(groups[rows:], groups[rows:][is_old]), groups[rows:])


def near_copies(training: np.ndarray, groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Whether each row of `values` is a training row again, perhaps rounded or measured once more."""
    found = _shares_a_number(equal_rows(np.vstack([training, values])), len(training))
    distinct = np.unique(groups, return_index=True)[1]
    if len(distinct) >= MIN_TRAINING_GROUPS:
        scaler = Scaler.fit(training)
        near = Neighbourhood.of(training, distinct, scaler)
        radius = np.median(near.distances[near.judged, 0]) / max(MIN_NEARNESS, near.gap_of_chance(CHANCE_OF_NEARNESS))
        found[close_pairs(scaler.points(values), scaler.points(training), radius, 1)[0]] = True
    return found


def _shares_a_number(numbers: np.ndarray, training_rows: int) -> np.ndarray:
    return np.isin(numbers[training_rows:], numbers[:training_rows])
