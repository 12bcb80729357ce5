"""Groups: the sets of rows that always share a fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.replicates.clusters import by_clusters
from evoann.data.replicates.designs import is_designed, runs_of
from evoann.data.replicates.ids import by_ids, by_whole_id
from evoann.data.replicates.likeness import Scaler, views
from evoann.data.replicates.partitions import are_equal, count_of, equal_rows, joined
from evoann.data.replicates.rhythm import by_rhythm
from evoann.data.spectrum import Spectrum
from evoann.errors import EvoANNError
from evoann.wording import in_prose

MIN_SAMPLES = 3  # a sign that would leave fewer, too few to score, is about something larger than a sample
_TIMES = {2: "in duplicate", 3: "in triplicate", 4: "in quadruplicate"}


@dataclass(frozen=True, eq=False)
class Groups:
    numbers: np.ndarray  # for each row
    designed: bool = False  # equal rows are separate runs of an experiment
    replicates: str = ""  # what was found, in words, if any were


def find_groups(
    values: np.ndarray,
    y: np.ndarray,
    categorical: np.ndarray,
    group_names: Any = None,
    ids: Sequence[pd.Series] = (),
    independent: bool = False,
    spectrum: Spectrum | None = None,
) -> Groups:
    """Copies, replicates, the assays of a design's run and rows with the same one of `group_names` belong together.

    `y` holds class numbers, or is [rows, targets]. `ids` are the columns that name the rows. If the rows are declared
    `independent`, no replicates are looked for, and only rows that are equal in their targets too count as copies.
    """
    settings = equal_rows(values)
    designed = is_designed(values, settings, categorical)
    signs: list[str] = []
    if independent:
        numbers = np.arange(len(y)) if designed else equal_rows(np.column_stack([settings, y]).astype(float))
    elif designed:
        numbers = runs_of(settings, categorical)
        signs = ["their equal settings"] if count_of(numbers) < len(numbers) else []
        # An id such as ++0 only names the setting, so it says nothing of the runs.
        ids = [column for column in ids if not are_equal(by_whole_id(column), settings)]
        numbers = _with_replicates(numbers, signs, values, y, ids, designed)
    else:
        numbers = settings
        for view in views(values, spectrum):
            numbers = _with_replicates(numbers, signs, view, y, ids, designed)
    replicates = _describe(numbers, signs) if signs else ""
    if group_names is not None:
        group_names = np.asarray(group_names)
        if group_names.shape != (len(values),):
            raise EvoANNError(
                f"groups has shape {group_names.shape}, but there are {len(values)} rows. Give one for each row."
            )
        numbers = joined(numbers, pd.factorize(group_names, use_na_sentinel=False)[0])
    return Groups(numbers, designed, replicates)


def _with_replicates(
    numbers: np.ndarray, signs: list[str], values: np.ndarray, y: np.ndarray, ids: Sequence[pd.Series], designed: bool
) -> np.ndarray:
    """The numbering with replicates joined. The signs that showed them are added in words, the surest first."""
    scaler = Scaler.fit(values)

    def follow(sign: str, samples: np.ndarray | None) -> None:
        nonlocal numbers
        if samples is None or count_of(samples := pd.factorize(samples)[0]) == len(samples):
            return
        merged = joined(numbers, samples)
        if MIN_SAMPLES <= count_of(merged) < count_of(numbers) and not _are_the_classes(merged, y):
            numbers = merged
            signs.append(sign)

    for column in ids:
        for samples in by_ids(column, values, y, scaler):
            follow(f"their ids in {column.name!r}", samples)
    if not designed:  # its runs are in a rhythm, and close together, by plan
        if not signs or np.mean(np.bincount(numbers)[numbers] > 1) < 0.5:  # else it could only contradict the ids
            follow("the rhythm of the rows", by_rhythm(values, y, scaler))
        follow("tight clusters in the inputs", by_clusters(values, y, numbers, scaler))
    return numbers


def _are_the_classes(samples: np.ndarray, y: np.ndarray) -> bool:
    """Whether most rows are of a class that has only one sample. Ids such as north-1, and distinct classes, do that."""
    if y.ndim == 2:
        return False
    pairs = pd.unique(samples.astype(np.int64) * (y.max() + 1) + y)
    return bool(np.mean(np.bincount(pairs % (y.max() + 1))[y] == 1) > 0.5)


def _describe(samples: np.ndarray, signs: list[str]) -> str:
    sizes = np.bincount(samples)
    if sizes.min() < sizes.max():
        times = f"measured {sizes.min():,} to {sizes.max():,} times"
    else:
        times = _TIMES.get(int(sizes[0]), f"measured {sizes[0]:,} times each")
    return f"{len(samples):,} rows are {len(sizes):,} samples {times}, judged by {in_prose(list(dict.fromkeys(signs)))}"
