"""The data of a run: its table, any separate test file, and the proof that neither has changed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from evoann.data.folds import find_units
from evoann.data.table import Table
from evoann.errors import EvoANNError
from evoann.run import Run
from evoann.tables import Dataset, Source, load_dataset, load_test


@dataclass(frozen=True, eq=False)
class Subject:
    dataset: Dataset
    table: Table
    test_dataset: Dataset | None = None
    test_table: Table | None = None  # only the test rows that share nothing with the training table,
    test_positions: np.ndarray | None = None  # which are these of `test_dataset`

    @classmethod
    def of(cls, dataset: Dataset, test: Dataset | None = None) -> "Subject":
        dataset.require_variety()
        pa.default_memory_pool().release_unused()  # Arrow keeps what reading the file needed: as much as the table
        table = Table.build(dataset.inputs, dataset.target, dataset.task, dataset.groups)
        if test is None:
            return cls(dataset, table)
        values, y = table.schema.matrix(test.inputs), test.target.to_numpy()
        if (classes := table.outputs.classes) is not None:
            y = pd.Index(classes).get_indexer(test.target.iloc[:, 0])
            if (y < 0).any():
                label = test.target.iloc[:, 0].tolist()[int(y.argmin())]
                raise EvoANNError(
                    f"The test file has the class {label!r}, which the training table lacks. Remove its rows."
                )
        grouped = dataset.groups is not None and test.groups is not None
        groups = np.concatenate([dataset.groups, test.groups]).astype(str) if grouped else None  # type: ignore[list-item]
        units = find_units(np.vstack([table.values, values]), groups)[0]
        new = np.flatnonzero(~np.isin(units[len(table.y) :], units[: len(table.y)]))
        if not len(new):
            raise EvoANNError(
                "Every row of the test file is a copy of a training row, or in its group. Give other rows."
            )
        test_table = Table(table.schema, table.outputs, values[new], y[new], units[len(table.y) :][new], table.designed)
        return cls(dataset, table, test, test_table, new)

    @classmethod
    def of_run(cls, run: Run) -> "Subject":
        """Read the run's files again, and refuse them if they have changed."""
        data = run.info["data"]
        dataset = load_dataset(Source.from_dict(data["source"]))
        subject = cls.of(dataset, data["test"] and load_test(data["test"], dataset))
        files = (data["source"]["path"], data["test"])
        for file, then, now in zip(files, data["fingerprints"], subject.fingerprints(), strict=False):
            if then != now:
                raise EvoANNError(f"{file} has changed since {run.folder} began. Restore it, or start a new search.")
        return subject

    def fingerprints(self) -> list[str]:
        return [table.fingerprint() for table in (self.table, self.test_table) if table]

    def facts(self) -> dict[str, Any]:
        dataset, table, notes = self.dataset, self.table, list(self.dataset.notes)
        if table.designed:
            notes.append(
                "The inputs take only a few combinations, as in a designed experiment, so folds split equal rows."
            )
        if self.test_dataset and self.test_table and (shared := len(self.test_dataset.rows) - len(self.test_table.y)):
            notes.append(
                f"{shared} test rows are left out of the score: each is a copy of a training row, or in its group."
            )
        return {
            "name": dataset.name,
            "task": dataset.task,
            "rows": len(table.y),
            "features": len(table.schema.names),
            "names": table.schema.names,
            "targets": table.outputs.names,
            "units": int(table.units.max()) + 1,
            "grouped": dataset.groups is not None,
            "designed": table.designed,
            "simulated": dataset.simulated,
            "credit": dataset.credit,
            "notes": notes,
            "source": dataset.source.to_dict(),
            "reading": dataset.reading,
            "test": self.test_dataset and str(self.test_dataset.source.path),
            "fingerprints": self.fingerprints(),
        }
