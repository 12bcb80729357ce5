"""Runs of format 1 did not store their units. This works them out again, by the rule that those runs were made by."""

import numpy as np
import pandas as pd

from evoann.data.replicates.partitions import equal_rows, joined
from evoann.experiment.external_test import encode_like
from evoann.reading import Dataset
from evoann.runs.records import StoredUnits


def format1_units(dataset: Dataset, test: Dataset | None) -> StoredUnits:
    table = dataset.table_with(np.zeros(0, int))
    units = _units(table.values, dataset.groups)
    if test is None:
        return StoredUnits(units)
    groups = None
    if dataset.groups is not None and test.groups is not None:
        groups = np.concatenate([dataset.groups, test.groups]).astype(str)
    trained, tested = np.split(_units(np.vstack([table.values, encode_like(table, test)[0]]), groups), [len(units)])
    is_new = ~np.isin(tested, trained)
    return StoredUnits(units, test.rows[is_new], tested[is_new])


def _units(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Copies and groups. Copies were split where few combinations, each repeated, filled a tenth of their grid."""
    units = equal_rows(values)
    combinations = int(units.max()) + 1
    if combinations <= 100 and len(values) >= 2 * combinations:
        levels = [len(np.unique(column)) for column in values[np.unique(units, return_index=True)[1]].T]
        if combinations < 5 or np.log(levels).sum() <= np.log(10 * combinations):
            units = np.arange(len(values))
    return units if groups is None else joined(units, pd.factorize(groups, use_na_sentinel=False)[0])
