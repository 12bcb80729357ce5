"""A labelled table as numbers, ready for a search."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

from evoann.data.replicates import find_groups
from evoann.data.replicates.drift import blocks_of_time
from evoann.data.schema import Schema, coded_levels
from evoann.data.spectrum import Spectrum, find_spectrum, named_spectrum
from evoann.errors import EvoANNError
from evoann.plain import ListedArray

MAX_CLASSES = 1000
MAX_LEVEL_CELLS = 500_000_000  # each level takes a coded column, so these are 2 GB


@dataclass(frozen=True, eq=False)
class Outputs:
    """What the last layer means: `classes`, or else targets standardised by `center` and `scale`."""

    names: tuple[str, ...]
    classes: ListedArray | None = None
    center: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()
    never_negative: tuple[bool, ...] = ()  # for each target, as in training; a model of format 1 has none

    @property
    def count(self) -> int:
        return len(self.names if self.classes is None else self.classes)

    @property
    def needed(self) -> int:
        """The fewest that a network can do with: two classes need one."""
        return self.count - (self.classes is not None and self.count == 2)

    @property
    def labels(self) -> list[str]:
        """The name of each output."""
        return [str(name) for name in (self.names if self.classes is None else self.classes)]

    def column(self, prefix: str, target: str) -> str:
        """The heading of a result's column, which names its target only where there are several."""
        return f"{prefix}_{target}" if len(self.names) > 1 else prefix

    def columns(self, prefix: str, values: np.ndarray) -> dict[str, np.ndarray]:
        """Of [rows, targets], under those headings."""
        return {self.column(prefix, name): values[:, i] for i, name in enumerate(self.names)}

    @property
    def task(self) -> str:
        return "regression" if self.classes is None else "classification"

    def standardise(self, y: np.ndarray) -> tuple["Outputs", np.ndarray]:
        center = y.mean(axis=0)
        scale = y.std(axis=0)
        constant = scale <= 1e-14 * np.abs(center)
        scaled = np.where(constant, 0, y - center) / np.where(constant, 1, scale)
        facts = (center, np.where(constant, 0, scale), y.min(axis=0) >= 0)
        return Outputs(self.names, None, *(tuple(each.tolist()) for each in facts)), scaled

    @property
    def floor(self) -> np.ndarray:
        """The least that a prediction of each target may be."""
        return np.where(self.never_negative or [False] * self.count, 0, -np.inf)

    def restore(self, standardised: np.ndarray) -> np.ndarray:
        """Predictions in the targets' own units."""
        return np.maximum(standardised * self.scale + self.center, self.floor)


@dataclass(frozen=True, eq=False)
class Table:
    schema: Schema
    outputs: Outputs
    values: np.ndarray  # [rows, inputs]
    y: np.ndarray  # class numbers, or [rows, targets]
    groups: np.ndarray  # rows with the same number are copies, replicates or of one --group, and always share a fold
    designed: bool = False  # equal rows are separate runs of an experiment, and may be split
    replicates: str = ""  # those that were found, in words
    spectrum: Spectrum | None = None
    weights: np.ndarray | None = None  # how much each row counts; all are above zero
    drifts: bool = False  # its inputs and target wander, so its groups are blocks of time, numbered in order

    @classmethod
    def build(
        cls,
        inputs: Any,
        target: Any,
        task: str,
        group_names: Any = None,
        ids: Sequence[pd.Series] = (),
        independent: bool = False,
        spectrum: Sequence[int] | None = None,
        times: Sequence[np.ndarray] = (),
    ) -> "Table":
        """Rows belong together as `find_units` says, or in blocks if the table drifts along one of the `times`.

        `spectrum` has its positions, or none; None looks for one.
        """
        schema = Schema.infer(inputs)
        values = schema.matrix(inputs)
        levels = {schema.names[i]: len(coded_levels(values[:, i])) for i in np.flatnonzero(schema.categorical)}
        if sum(levels.values()) * len(values) > MAX_LEVEL_CELLS:
            name = max(levels, key=levels.__getitem__)
            raise EvoANNError(
                f"The rows times the levels of all categories may be {MAX_LEVEL_CELLS:,} at most, and {name!r} alone "
                f"has {levels[name]:,} levels. Drop it, or merge the rare ones."
            )
        outputs, y = encode_target(target, task)
        if spectrum is None:
            ordered = find_spectrum(values, schema.names, schema.categorical)
        else:
            ordered = named_spectrum(spectrum, schema.names, schema.categorical) if len(spectrum) else None
        groups = find_groups(values, y, schema.categorical, group_names, ids, independent, ordered)
        table = cls(schema, outputs, values, y, groups.numbers, groups.designed, groups.replicates, ordered)
        if independent or groups.designed:
            return table
        blocks = blocks_of_time(values, y, groups.numbers, times)
        return table if blocks is None else replace(table, groups=blocks, drifts=True)

    def is_capped_by(self, max_inputs: int | None) -> bool:
        return bool(max_inputs and max_inputs < len(self.schema.names))

    def under_cap(self, max_inputs: int | None) -> "Table":
        """As a model of so few inputs sees it. A pretreatment reads the whole spectrum, and a surface every factor."""
        return replace(self, spectrum=None, designed=False) if self.is_capped_by(max_inputs) else self

    @property
    def n_groups(self) -> int:
        return len(pd.unique(self.groups))

    @property
    def notes(self) -> list[str]:
        """What a reader should know of its groups and its spectrum."""
        notes = []
        if self.spectrum:
            notes.append(
                f"The {len(self.spectrum):,} inputs {self.spectrum.words(self.schema.names)} are taken as a spectrum; "
                "--spectrum FIRST:LAST or --spectrum none says otherwise."
            )
        if self.replicates:
            notes.append(
                f"{self.replicates}. Replicates share a fold; --independent says that the rows are separate samples."
            )
        if self.designed:
            notes.append("The inputs are a designed experiment, so folds may split the runs that were repeated.")
        if self.drifts:
            notes.append(
                "The inputs and the target wander from row to row, as in a log, so the folds are blocks of time; "
                "--independent says that the order means nothing."
            )
        return notes

    def fingerprint(self) -> str:
        """Changes whenever a search of the table could."""
        return f"{self.data_fingerprint()} {self.spectrum} {self.designed} {self.drifts}"

    def data_fingerprint(self) -> str:
        """Of its names, values and groups alone. A run records what else it took the table for."""
        digest = crc32(repr((self.schema, self.outputs.names, np.asarray(self.outputs.classes).tolist())).encode())
        for array in (self.values, self.y, self.groups, *([] if self.weights is None else [self.weights])):
            for start in range(0, len(array), 10_000):
                block = array[start : start + 10_000].astype("<f8", order="C")
                block[np.isnan(block)] = np.nan
                digest = crc32(block.data, digest)
        return f"{digest:08x}"


def encode_target(target: Any, task: str) -> tuple[Outputs, np.ndarray]:
    """From a DataFrame, a Series or an array."""
    values = np.asarray(target).reshape(len(target), -1)
    given = target.columns if isinstance(target, pd.DataFrame) else range(values.shape[1])
    names = tuple(name if isinstance(name, str) else f"y{name}" for name in given)
    if values.dtype.kind not in "biu" and pd.isna(values).any():
        raise EvoANNError("The target contains NaN or None. Leave out the rows that have no target.")
    if task == "regression":
        y = values.astype(np.float64)
        if not np.all(np.abs(y) < 1e150):
            raise EvoANNError("The target contains infinity or a value too large to square. Correct or rescale it.")
        return Outputs(names), y
    y, classes = _numbered(values[:, 0])
    if any(isinstance(label, str) and not label.strip() for label in classes):
        raise EvoANNError("The target contains empty text. Leave out the rows that have no target.")
    if len(classes) < 2:
        raise EvoANNError(f"The target has only one class, {classes.tolist()[0]!r}. Add rows of another class.")
    if len(classes) > MAX_CLASSES:
        raise EvoANNError(f"The target has {len(classes):,} classes; the limit is {MAX_CLASSES:,}. Is it a regression?")
    return Outputs(names, classes), y.astype(np.int64)


def _numbered(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each label's place among the sorted classes, and those. Counting is far quicker than pandas, where it serves."""
    if labels.dtype.kind != "i" or not len(labels) or labels.min() < 0 or labels.max() > MAX_CLASSES:
        return pd.factorize(labels, sort=True)
    is_class = np.bincount(labels) > 0
    return (is_class.cumsum() - 1)[labels], np.flatnonzero(is_class).astype(labels.dtype)
