"""The samples to grade, and the columns to grade them on."""

import os
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.cell_text import Spellings
from evoann.errors import EvoANNError, suggest
from evoann.model.scaling import filled
from evoann.reading import load_dataset
from evoann.reading.questions import OpenQuestions
from evoann.reading.roles import names_samples
from evoann.wording import listed


class Ranges(tuple[str, ...]):
    """Several FIRST:LAST, as the command line gives them. In a plain list, C16:0 is one column's name."""


def from_file(
    path: str | os.PathLike[str], score: str | None, id: str | None, ranges: Any, reading: dict[str, Any]
) -> tuple[pd.DataFrame, pd.Series, list[str], bool]:
    keep = reading.pop("keep", None) or []
    keep = [*([keep] if isinstance(keep, str) else keep), *([score] if score else [])]
    try:
        data = load_dataset(path, require_target=False, id=id, columns=ranges, keep=keep, **reading)
    except OpenQuestions:
        raise
    except EvoANNError as error:
        # The score is read as a kept column, but the user asked for it by its own option.
        if score and repr(score) in str(error):
            raise EvoANNError(str(error).replace("--keep", "--score")) from None
        raise
    frame = data.inputs
    if score and Spellings(list(data.target.columns)).find(score) is not None:
        frame = frame.join(data.target)
    return frame, pd.Series(data.rows) if data.ids is None else data.ids, list(data.notes), data.simulated


def from_memory(table: Any, id: str | None) -> tuple[pd.DataFrame, pd.Series]:
    frame = pd.DataFrame(table, copy=False).infer_objects()
    if frame.columns.has_duplicates:
        raise EvoANNError(f"Two columns are called {frame.columns[frame.columns.duplicated()][0]!r}. Rename one.")
    if id is not None and id in frame.index.names and id not in frame:
        frame = frame.reset_index(id)
    name = next((name for name in frame if names_samples(str(name))), None) if id is None else _column(frame, id)
    return (frame, frame.index.to_series()) if name is None else (frame.drop(columns=name), frame[name])


def _column(frame: pd.DataFrame, name: Any) -> Any:
    if name in frame:
        return name
    found = Spellings([str(each) for each in frame]).find(str(name))
    if found is None:
        raise EvoANNError(f"There is no column {name!r}. {suggest(name, frame.columns)}")
    return frame.columns[found]


def choose(frame: pd.DataFrame, score: Any, columns: Any, score_alone: bool, notes: list[str]) -> tuple[list, Any]:
    """The indicators and the score, as the frame spells them."""
    numeric = {name for name, dtype in frame.dtypes.items() if dtype.kind in "iufb"}
    if score is not None and (score := _column(frame, score)) not in numeric:
        words = frame[score][pd.to_numeric(frame[score].astype(object), errors="coerce").isna()].dropna().unique()
        raise EvoANNError(f"The score {score!r} must hold numbers, not text such as {listed(list(words), 3)}.")
    if score is not None and score_alone:
        return [score], score
    if isinstance(columns, str) and ":" in columns and columns not in frame:
        first, last = (_column(frame, name) if name else None for name in columns.split(":", 1))
        names = list(frame.loc[:, first:last])
    elif columns is not None:
        names = list(
            dict.fromkeys(_column(frame, name) for name in ([columns] if isinstance(columns, str) else columns))
        )
    else:
        names = list(frame)
    if text := [name for name in names if name not in numeric]:
        notes.append(f"Not an indicator, being text: {listed(text)}.")
    indicators = [name for name in names if name in numeric and name != score]
    if not indicators and score is not None:
        indicators = [score]
    if not indicators:
        raise EvoANNError("Grading needs at least one column of numbers, and none was found.")
    return indicators, indicators[0] if score is None and len(indicators) == 1 else score


def one_row_a_sample(
    values: np.ndarray, ids: pd.Series, indicators: int, average: bool, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Averages the rows that share an id, and leaves out samples that have nothing to be graded on."""
    if (values == -np.inf).any():
        values = np.where(np.isnan(values), np.nan, filled(values))
    names = ids.to_numpy()
    if average and ids.duplicated().any():
        blank = (ids.isna() | (ids == "")).to_numpy()
        if blank.any():
            raise EvoANNError(f"{blank.sum()} rows have no id, so they belong to no sample. Give every row one.")
        means = pd.DataFrame(values).groupby(names, sort=False).mean()
        notes.append(f"Rows that share an id were averaged: {len(values):,} rows gave {len(means):,} samples.")
        values = means.to_numpy()
        names = means.index.to_numpy()
    elif ids.duplicated().any():
        notes.append(f"Each row is graded alone. To average the rows of each sample, use --id {ids.name}.")
    gaps = np.isnan(values[:, :indicators])
    empty = gaps.all(axis=1)
    if empty.any():
        notes.append(f"Not graded, having no values: {listed(names[empty].tolist())}.")
        values, names = values[~empty], names[~empty]
    if count := np.count_nonzero(gaps) - empty.sum() * indicators:
        notes.append(f"Missing values count as their column's median ({count:,} in all).")
    return values, names
