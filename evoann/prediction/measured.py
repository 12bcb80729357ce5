"""New samples that came with measured values: which of them are fit to score a model."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoann.data.replicates.groups import find_groups
from evoann.data.replicates.partitions import equal_rows
from evoann.data.schema import Schema
from evoann.errors import EvoANNError
from evoann.model.ensemble import Model
from evoann.prediction.basis import Basis
from evoann.scoring.overlap import near_copies

# Where more training samples than this share equal another, a new sample may do so too, and a match says nothing.
MAX_CHANCE_MATCHES = 0.05


class Samples(NamedTuple):
    """Those to predict, from a data frame or a file."""

    inputs: pd.DataFrame
    ids: pd.Series | None
    target: pd.DataFrame  # with no columns, if they have none
    group_names: np.ndarray | None
    path: Path | None = None
    rows: np.ndarray = np.zeros(0, int)  # their numbers in that file


@dataclass(frozen=True, eq=False)
class Measured:
    given: pd.DataFrame  # the targets that the samples have, under their training names
    numbers: np.ndarray  # [rows, targets]: values or class numbers, and NaN for any other cell
    is_unknown_class: np.ndarray

    @classmethod
    def of(cls, model: Model, given: pd.DataFrame) -> "Measured":
        outputs = model.outputs
        levels = None if outputs.classes is None else tuple(outputs.labels)
        # A target is read as an input is.
        percents = dict.fromkeys(outputs.names, 1.0)
        schema = Schema(outputs.names, (levels,) * len(outputs.names), {}, model.schema.gap_codes, percents)
        numbers = schema.matrix(given.reindex(columns=list(outputs.names)))
        numbers = np.where(np.isfinite(numbers), numbers, np.nan)
        is_unknown = np.zeros(len(given), bool)
        if levels:
            is_unknown = np.isnan(numbers[:, 0]) & ~schema.is_blank(given.iloc[:, 0])
        return cls(given, numbers, is_unknown)

    @property
    def is_complete(self) -> np.ndarray:
        return ~np.isnan(self.numbers).any(axis=1)

    def y(self, model: Model, rows: np.ndarray) -> np.ndarray:
        """As a table holds its target."""
        return self.numbers[rows] if model.classes_ is None else self.numbers[rows, 0].astype(np.int64)

    def columns(self, model: Model) -> dict[str, Any]:
        outputs = model.outputs
        if outputs.classes is None:
            return outputs.columns("measured", self.numbers)
        places = np.nan_to_num(self.numbers[:, 0]).astype(int)
        labels = pd.Series(outputs.classes).take(places).reset_index(drop=True)
        if not self.is_complete.all():
            others = np.where(self.is_unknown_class, self.given.iloc[:, 0].to_numpy(object), None)
            labels = labels.astype(object).where(self.is_complete, others)
        return {"measured": labels.array}


def were_trained_on(basis: Basis, inputs: pd.DataFrame, y: np.ndarray) -> np.ndarray | None:
    """Of each row: whether it is a training row again, perhaps rounded. None where its columns cannot tell."""
    model, sample = basis.model, basis.sample
    values, columns = model.matrix(inputs), model.support_
    with suppress(EvoANNError):
        values, columns = model.schema.matrix(inputs), np.ones_like(columns)
    training = np.column_stack([sample.values[:, columns], sample.y])
    rows = np.column_stack([values[:, columns], y])
    one_of_each = training[np.unique(sample.groups, return_index=True)[1]]
    if pd.Series(equal_rows(one_of_each)).duplicated(keep=False).mean() > MAX_CHANCE_MATCHES:
        return None
    if basis.is_design:  # a new run at an old setting is near a training row, and is new all the same
        return np.isin(sample.hash(values[:, columns], y), sample.hash(sample.values[:, columns], sample.y))
    found = near_copies(training, sample.groups, rows)
    if len(sample.hashes) and columns.all():
        found |= np.isin(sample.hash(values, y), sample.hashes)
    return found


def groups_of(basis: Basis, values: np.ndarray, y: np.ndarray, group_names: np.ndarray | None) -> np.ndarray:
    """Replicates err together, so they are one piece of evidence."""
    model = basis.model
    used = model.support_
    return find_groups(values[:, used], y, model.schema.categorical[used], group_names).numbers
