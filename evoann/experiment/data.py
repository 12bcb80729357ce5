"""The data of a run: reading it, describing it, and reading it again with proof that it has not changed."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from evoann.data.table import Table
from evoann.errors import EvoANNError
from evoann.experiment.external_test import ExternalTest, HoldOutChoice
from evoann.model.surface import has_surface
from evoann.reading import Dataset, Source, load_dataset, reload_dataset
from evoann.runs import Run
from evoann.runs.data_files import file_fingerprint, locate
from evoann.runs.migration import format1_groups, without_slips
from evoann.runs.records import DataRecord, StoredGroups


@dataclass(frozen=True, eq=False)
class RunData:
    """`table` is the dataset's own when a run begins. From then on it has the groups that the run stored."""

    dataset: Dataset
    table: Table
    test: ExternalTest | None

    @property
    def groups(self) -> StoredGroups:
        if self.test is None:
            return StoredGroups(self.table.groups)
        return StoredGroups(self.table.groups, self.test.rows, self.test.table.groups)

    @property
    def fingerprints(self) -> list[str]:
        return [self.table.data_fingerprint(), *([self.test.table.data_fingerprint()] if self.test else [])]


def read_training_rows(data: Any, choice: HoldOutChoice, **reading: Any) -> Dataset:
    """`data` is a Dataset, or anything that `load_dataset` takes."""
    if isinstance(data, Dataset) and not choice.where:
        return data
    source = data.source if isinstance(data, Dataset) else Source.of(data, **reading)
    return load_dataset(choice.training_source(source))


def describe(data: RunData) -> DataRecord:
    dataset, table, test = data.dataset, data.table, data.test
    choice = test.choice if test else HoldOutChoice()
    record = DataRecord(
        name=dataset.name,
        task=dataset.task,
        rows=len(table.y),
        features=len(table.schema.names),
        names=list(table.schema.names),
        targets=list(table.outputs.names),
        units=table.n_groups,
        grouped=dataset.group_names is not None,
        designed=table.designed,
        drifts=table.drifts,
        replicates=table.replicates,
        spectrum=table.spectrum,
        has_surface=has_surface(table),
        simulated=dataset.simulated,
        credit=dataset.credit,
        notes=dataset.notes + table.notes + (_further_notes(dataset, test) if test else []),
        omissions=dataset.omissions + (test.omissions if test else []),
        source=dataset.source.to_dict(),
        reading=dataset.conventions,
        test=str(choice.file) if choice.file else None,
        test_sheet=choice.sheet,
        test_where=choice.where,
        fingerprints=data.fingerprints,
    )
    record.file_fingerprints = {role: file_fingerprint(path) for role, path in record.files.items()}
    return record


def _where_they_are_now(run: Run, table: str | PathLike[str] | None) -> DataRecord:
    record = run.record.data
    found = {} if table is None else {"path": Source.of(table).path}
    near = [*(path.parent for path in found.values()), run.folder, Path.cwd()]
    for role, stored in record.files.items():
        path = found.get(role) or locate(role, record, near)
        if not path:
            fix = "Point to it with --data FILE." if role == "path" else "Put it beside the table."
            raise EvoANNError(f"{run.folder} was made from {stored}, which is no longer there. {fix}")
        found[role] = path
    return record.with_files(found)


def reload_data(run: Run, table_file: str | PathLike[str] | None = None) -> tuple[RunData, DataRecord]:
    """Read the run's files again, and refuse them if they have changed. The record says where they were found.

    The run's own inputs and groups are used, whatever today's rules would choose: its saved weights depend on them.
    """
    record = _where_they_are_now(run, table_file)
    source = Source.from_dict(record.source).changed(task=record.task)
    dataset = without_slips(reload_dataset(source, record.reading, record.names))
    choice = HoldOutChoice(record.test, record.test_sheet, record.test_where)
    test_rows = without_slips(choice.read(dataset)) if choice else None
    groups = format1_groups(dataset, test_rows) if run.record.format == 1 else run.groups()
    table = dataset.table_with(
        groups.training, spectrum=record.spectrum, designed=record.has_surface, drifts=record.drifts
    )
    test = None
    if test_rows:
        kept = np.isin(test_rows.rows, groups.test_rows)
        test = ExternalTest.of(choice, test_rows, table, kept, groups.test)
    data = RunData(dataset, table, test)
    files = (record.source["path"], record.test or record.source["path"])
    for file, then, now in zip(files, record.fingerprints, data.fingerprints, strict=False):
        if then != now:
            raise EvoANNError(
                f"{file} has changed since {run.folder} began. Restore it, point to the original with --data FILE, "
                "or start a new search."
            )
    return data, record


def _further_notes(dataset: Dataset, test: ExternalTest) -> list[str]:
    """Without those that only say of the test rows what is known of the table already."""
    said = {f"Test rows: {note}" for note in dataset.notes}
    return [note for note in test.notes if note not in said or note in test.omissions]
