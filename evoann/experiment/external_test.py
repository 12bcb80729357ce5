"""Test rows that the user chose: another file, another sheet, or some rows of the training file."""

from collections import Counter
from dataclasses import dataclass
from os import PathLike

import numpy as np
import pandas as pd

from evoann.data.spelling import usual_spellings
from evoann.data.table import Table
from evoann.errors import EvoANNError
from evoann.reading import Dataset, Source, load_test, targets
from evoann.reading.dataset import encode_like
from evoann.reading.labels import open_labelled
from evoann.reading.sheet import MAX_LISTED_PLACES
from evoann.scoring.overlap import find_overlap
from evoann.wording import counted, stretches


@dataclass(frozen=True)
class HoldOutChoice:
    """--test, --test-sheet and --test-where."""

    file: str | PathLike[str] | None = None
    sheet: str | None = None
    where: str | None = None

    def __post_init__(self) -> None:
        if self.where and (self.file or self.sheet):
            raise EvoANNError(
                "--test-where holds out rows of the training table. Give it without --test or --test-sheet."
            )

    def __bool__(self) -> bool:
        return bool(self.file or self.sheet or self.where)

    def training_source(self, source: Source) -> Source:
        """Without the rows of --test-where, and without its column, which is new in those rows."""
        if not self.where:
            return source
        sheet = open_labelled(source)
        if targets.rows_named(sheet, self.where, "--test-where").all():
            raise EvoANNError(f"--test-where {self.where!r} leaves no rows to train on. Name fewer.")
        column = sheet.spellings.find(targets.column_and_value(sheet, self.where, "--test-where")[0])
        is_kept = column in map(sheet.spellings.find, source.keep)
        return source.with_options(exclude=self.where, drop=None if is_kept or column is None else sheet.names[column])

    def read(self, dataset: Dataset) -> Dataset:
        source = Source.of(self.file) if self.file else dataset.source.changed(sheet=dataset.conventions.sheet)
        return load_test(source.with_options(sheet=self.sheet), dataset, self.where)


@dataclass(frozen=True, eq=False)
class ExternalTest:
    """The selected rows that share nothing with the training table."""

    choice: HoldOutChoice  # with the file's whole path
    table: Table  # under the training table's schema
    rows: np.ndarray  # each one's row number in the file
    ids: pd.Series | None
    group_names: np.ndarray | None
    notes: list[str]
    omissions: list[str]  # those of the notes that name rows or cells that were left out

    @classmethod
    def of(
        cls, choice: HoldOutChoice, test: Dataset, table: Table, kept: np.ndarray, groups: np.ndarray
    ) -> "ExternalTest":
        """The `kept` rows of `test`, whose `groups` these are. `table` is the training table."""
        values, y = encode_like(table, test)
        notes = [f"Test rows: {note}" for note in test.notes]
        omissions = [f"Test rows: {note}" for note in test.omissions]
        if left_out := test.rows[~kept].tolist():
            rows = stretches("row", left_out, MAX_LISTED_PLACES)
            omissions.append(f"Left out of the score: {counted(len(left_out), 'test row')} that {_OLD}: {rows}.")
            notes.append(omissions[-1])
        return cls(
            HoldOutChoice(str(test.source.path) if choice.file else None, choice.sheet, choice.where),
            Table(table.schema, table.outputs, values[kept], y[kept], groups, table.designed),
            test.rows[kept],
            None if test.ids is None else test.ids[kept],
            None if test.group_names is None else test.group_names[kept],
            notes,
            omissions,
        )


_OLD = "the training table has too, by id, by group, or as a copy or replicate"


def joint_groups(dataset: Dataset, test: Dataset) -> np.ndarray | None:
    """The training rows' groups, then the test rows', equal wherever they differ only in spelling."""
    if dataset.group_names is None or test.group_names is None:
        return None
    codes, names = pd.factorize(np.concatenate([dataset.group_names, test.group_names]))
    usual = usual_spellings(Counter(map(str, names)))
    return pd.factorize(np.array([usual[str(name)] for name in names], object))[0][codes]


def load_external_test(choice: HoldOutChoice, dataset: Dataset) -> ExternalTest:
    test, table = choice.read(dataset), dataset.table
    if dataset.group_names is not None and test.group_names is None:
        raise EvoANNError(
            f"The test rows have no column {dataset.source.group!r} (--group), so they cannot be kept apart from the "
            "training table's groups. Add it, under that name."
        )
    ids = [pd.concat(pair, ignore_index=True) for pair in zip(dataset.sample_ids, test.sample_ids, strict=True)]
    if dataset.label_ids is not None and test.label_ids is not None:
        ids.append(pd.concat([dataset.label_ids, test.label_ids], ignore_index=True))
    independent = dataset.source.independent
    overlap = find_overlap(table, *encode_like(table, test), joint_groups(dataset, test), ids, independent)
    if not overlap.is_new.any():
        other_fix = "" if independent else " If they are new samples that reuse the ids, add --independent."
        raise EvoANNError(f"Every test row is a sample that {_OLD}. Give other rows.{other_fix}")
    return ExternalTest.of(choice, test, table, overlap.is_new, overlap.groups[overlap.is_new])
