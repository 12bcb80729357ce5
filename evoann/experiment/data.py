"""The data of a run: its table, any separate test file, and the proof that neither has changed."""

from dataclasses import dataclass
from os import PathLike

import numpy as np
import pandas as pd

from evoann.errors import EvoANNError
from evoann.model.folds import find_units
from evoann.model.table import Table
from evoann.reading import Dataset, Source, load_dataset, load_test
from evoann.runs import Run
from evoann.runs.records import DataRecord


@dataclass(frozen=True, eq=False)
class ExternalTest:
    """The rows of a test file that share nothing with the training table."""

    path: str
    table: Table  # under the training table's schema
    rows: np.ndarray  # each one's row number in the file
    ids: pd.Series | None
    notes: list[str]


def load_external_test(path: str | PathLike[str], dataset: Dataset) -> ExternalTest:
    test, table = load_test(path, dataset), dataset.table
    values, y = table.schema.matrix(test.inputs), test.target.to_numpy()
    if table.outputs.classes is not None:
        y = pd.Index(table.outputs.classes).get_indexer(test.target.iloc[:, 0])
    groups = None
    if dataset.groups is not None and test.groups is not None:
        groups = np.concatenate([dataset.groups, test.groups]).astype(str)
    training_units, units = np.split(find_units(np.vstack([table.values, values]), groups)[0], [len(table.y)])
    new = np.flatnonzero(~np.isin(units, training_units))
    if not len(new):
        raise EvoANNError("Every row of the test file is a copy of a training row, or in its group. Give other rows.")
    notes = []
    if shared := len(y) - len(new):
        notes.append(
            f"{shared} test rows are left out of the score: each is a copy of a training row, or in its group."
        )
    new_table = Table(table.schema, table.outputs, values[new], y[new], units[new], table.designed)
    ids = None if test.ids is None else test.ids.iloc[new]
    return ExternalTest(str(test.source.path), new_table, test.rows[new], ids, notes)


def describe(dataset: Dataset, test: ExternalTest | None = None) -> DataRecord:
    table, notes = dataset.table, list(dataset.notes)
    if table.designed:
        notes.append("The inputs take only a few combinations, as in a designed experiment, so folds split equal rows.")
    return DataRecord(
        name=dataset.name,
        task=dataset.task,
        rows=len(table.y),
        features=len(table.schema.names),
        names=list(table.schema.names),
        targets=list(table.outputs.names),
        units=table.n_units,
        grouped=dataset.groups is not None,
        designed=table.designed,
        simulated=dataset.simulated,
        credit=dataset.credit,
        notes=notes + (test.notes if test else []),
        source=dataset.source.to_dict(),
        reading=dataset.conventions,
        test=test.path if test else None,
        fingerprints=[each.table.fingerprint() for each in (dataset, test) if each],
    )


def reload_data(run: Run) -> tuple[Dataset, ExternalTest | None]:
    """Read the run's files again, and refuse them if they have changed."""
    data = run.record.data
    dataset = load_dataset(Source.from_dict(data.source))
    test = load_external_test(data.test, dataset) if data.test else None
    files = (data.source["path"], data.test)
    for file, then, now in zip(files, data.fingerprints, (dataset, test), strict=False):
        if now and now.table.fingerprint() != then:
            raise EvoANNError(f"{file} has changed since {run.folder} began. Restore it, or start a new search.")
    return dataset, test
