"""Grades samples without labels, by PCA and K-means or by average linkage (after Huang et al., 2017)."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.coding import filled
from evoann.errors import EvoANNError, suggest
from evoann.tables import load_dataset
from evoann.tables.roles import names_samples
from evoann.tables.spelling import Spellings
from evoann.wording import listed

METHODS = ("kmeans", "linkage")
MAX_LINKAGE_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Grading:
    """Grade 1 has the highest mean score."""

    samples: pd.DataFrame  # id, grade, score, composite, PC1, …; in the table's order
    summary: pd.DataFrame  # grade, samples, mean_score, lowest, highest
    loadings: pd.DataFrame  # indicators × components
    explained: pd.Series  # each component's share of the variance
    linkage: np.ndarray | None  # SciPy's matrix of merges; None for K-means
    method: str
    score_name: str
    notes: list[str]
    simulated: bool


def grade(
    table: Any,
    grades: int,
    *,
    method: str | None = None,
    score: str | None = None,
    id: str | None = None,
    columns: str | Sequence[str] | None = None,
    components: int = 2,
    seed: int = 0,
    **reading: Any,
) -> Grading:
    """Sorts the samples of a DataFrame, array or file into `grades` groups, numbered from the highest score down.

    The indicators are the numeric columns, or `columns` (names, or "FIRST:LAST"), min-max scaled. "kmeans" clusters
    their first principal `components`. "linkage" clusters the indicators, or `score` alone if no `columns` are
    named. The default is "linkage" for a single column, else "kmeans". Without `score`, the components' composite
    orders the grades. Rows that share an `id` are averaged.
    """
    if method is not None and method not in METHODS:
        raise EvoANNError(f"There is no method {method!r}. {suggest(method, METHODS)}")
    for name, value, least in (("grades", grades, 2), ("components", components, 1), ("seed", seed, 0)):
        if not isinstance(value, int | np.integer) or not least <= value < 2**32:
            raise EvoANNError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if isinstance(table, str | os.PathLike):
        frame, ids, notes, simulated = _from_file(table, score, id, columns, reading)
        columns_left = None if isinstance(columns, str) else columns
    elif reading:
        raise EvoANNError(f"{listed(list(reading))} is not an option for a table in memory. Select with pandas.")
    else:
        (frame, ids), notes, simulated, columns_left = _from_memory(table, id), [], False, columns
    score_alone = method == "linkage" and columns is None
    indicators, score = _choose(frame, score, columns_left, score_alone, notes)

    used = frame[indicators if score is None or score in indicators else [*indicators, score]]
    values = used.to_numpy(dtype=float, na_value=np.nan)
    if (infinite := values == np.inf).any():
        raise EvoANNError(f"{used.columns[infinite.any(axis=0)][0]!r} holds infinity. Correct or clear it.")
    values, ids = _one_row_a_sample(values, ids, len(indicators), id is not None, notes)
    _require_distinct(scaled := values[:, : len(indicators)], grades)
    scaled = scaled if np.isfinite(scaled).all() else filled(scaled)
    scaled = scaled - scaled.min(axis=0)
    scaled /= np.where((span := scaled.max(axis=0)) > 0, span, 1)
    _require_distinct(scaled, grades)  # again, since filling gaps can make samples equal

    places, loadings, explained = _principal_components(scaled, components, seed)
    composite = places @ explained / explained.sum()
    scores = composite if score is None else values[:, used.columns.get_loc(score)]
    if score is None:
        notes.append("The composite score takes higher indicators to be better. To order by a column, use --score.")
    method = method or ("linkage" if len(indicators) == 1 and len(scaled) <= MAX_LINKAGE_ROWS else "kmeans")
    if method == "kmeans":
        clusters, tree = _kmeans(places, grades, seed), None
    else:  # one indicator needs no scaling, and its tree reads best in its own units
        clusters, tree = _linkage(values[:, :1] if len(indicators) == 1 else scaled, grades)

    means = pd.DataFrame({"score": scores, "composite": composite}).groupby(clusters).mean()
    if means["score"].isna().any():
        raise EvoANNError(f"One group has no {score!r} at all, so it cannot be ranked. Fill some in, or omit --score.")
    order = means.sort_values(["score", "composite"], ascending=False).index
    names = [f"PC{number + 1}" for number in range(len(explained))]
    samples = pd.DataFrame(
        {"id": ids, "grade": order.get_indexer(clusters) + 1, "score": scores, "composite": composite}
        | dict(zip(names, places.T, strict=True))
    )
    summary = samples.groupby("grade")["score"].agg(samples="size", mean_score="mean", lowest="min", highest="max")
    return Grading(
        samples,
        summary.reset_index(),
        pd.DataFrame(loadings, pd.Index(indicators, name="indicator"), names),
        pd.Series(explained, names, name="explained"),
        tree,
        method,
        "composite score" if score is None else str(score),
        notes,
        simulated,
    )


def _from_file(
    path: str | os.PathLike[str], score: str | None, id: str | None, columns: Any, reading: dict[str, Any]
) -> tuple[pd.DataFrame, pd.Series, list[str], bool]:
    keep = reading.pop("keep", None) or []
    keep = [*([keep] if isinstance(keep, str) else keep), *([score] if score else [])]
    span = columns if isinstance(columns, str) else None
    try:
        data = load_dataset(path, require_target=False, id=id, columns=span, keep=keep, **reading)
    except EvoANNError as error:
        # The score is read as a kept column, but the user asked for it by its own option.
        if score and repr(score) in str(error):
            raise EvoANNError(str(error).replace("--keep", "--score")) from None
        raise
    frame = data.inputs
    if score and Spellings(list(data.target.columns)).find(score) is not None:
        frame = frame.join(data.target)
    return frame, pd.Series(data.rows) if data.ids is None else data.ids, list(data.notes), data.simulated


def _from_memory(table: Any, id: str | None) -> tuple[pd.DataFrame, pd.Series]:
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
    if (found := Spellings([str(each) for each in frame]).find(str(name))) is None:
        raise EvoANNError(f"There is no column {name!r}. {suggest(name, frame.columns)}")
    return frame.columns[found]


def _choose(frame: pd.DataFrame, score: Any, columns: Any, score_alone: bool, notes: list[str]) -> tuple[list, Any]:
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
    indicators = [name for name in names if name in numeric and name != score] or [score] * (score is not None)
    if not indicators:
        raise EvoANNError("Grading needs at least one column of numbers, and none was found.")
    return indicators, indicators[0] if score is None and len(indicators) == 1 else score


def _one_row_a_sample(
    values: np.ndarray, ids: pd.Series, indicators: int, average: bool, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Averages the rows that share an id, and leaves out samples that have nothing to be graded on."""
    if (values == -np.inf).any():
        values = np.where(np.isnan(values), np.nan, filled(values))
    names = ids.to_numpy()
    if average and ids.duplicated().any():
        if (blank := (ids.isna() | (ids == "")).to_numpy()).any():
            raise EvoANNError(f"{blank.sum()} rows have no id, so they belong to no sample. Give every row one.")
        means = pd.DataFrame(values).groupby(names, sort=False).mean()
        notes.append(f"Rows that share an id were averaged: {len(values):,} rows gave {len(means):,} samples.")
        values, names = means.to_numpy(), means.index.to_numpy()
    elif ids.duplicated().any():
        notes.append(f"Each row is graded alone. To average the rows of each sample, use --id {ids.name}.")
    gaps = np.isnan(values[:, :indicators])
    if (empty := gaps.all(axis=1)).any():
        notes.append(f"Not graded, having no values: {listed(names[empty].tolist())}.")
        values, names = values[~empty], names[~empty]
    if count := np.count_nonzero(gaps) - empty.sum() * indicators:
        notes.append(f"Missing values count as their column's median ({count:,} in all).")
    return values, names


def _require_distinct(points: np.ndarray, grades: int) -> None:
    seen = set()
    for row in points:
        seen.add(row.tobytes())
        if len(seen) == grades:
            return
    raise EvoANNError(f"{grades} grades need as many different samples, but there are {len(seen)}. Ask for fewer.")


def _principal_components(scaled: np.ndarray, components: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The samples' places, the loadings and the shares of variance."""
    from sklearn.decomposition import PCA

    analysis = PCA(min(components, len(scaled) - 1, scaled.shape[1]), random_state=seed).fit(scaled)
    # A component's sign is arbitrary. Turn each so that it rises with the indicators taken together.
    loadings = analysis.components_.T * np.where(analysis.components_.sum(axis=1) < -1e-9, -1, 1)
    return scaled @ loadings - analysis.mean_ @ loadings, loadings, analysis.explained_variance_ratio_


def _kmeans(places: np.ndarray, grades: int, seed: int) -> np.ndarray:
    from sklearn.cluster import KMeans

    _require_distinct(places.round(12) + 0.0, grades)
    # Sorted, so that the order of the rows cannot change a grade. Few samples give many local optima.
    ordered = places[np.argsort(places[:, 0])]
    starts = 40 if len(places) <= 500 else 10 if len(places) <= 20_000 else 3
    return KMeans(grades, n_init=starts, random_state=seed).fit(ordered).predict(places)


def _linkage(points: np.ndarray, grades: int) -> tuple[np.ndarray, np.ndarray]:
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(points) > MAX_LINKAGE_ROWS:
        raise EvoANNError(
            f"Average linkage takes at most {MAX_LINKAGE_ROWS:,} samples, not {len(points):,}. Use --method kmeans."
        )
    tree = linkage(points, "average")
    # Cut by the merges' order: by their heights, ties would give fewer groups than were asked for.
    by_order = np.column_stack([tree[:, :2], np.arange(len(tree)) + 1, tree[:, 3]])
    return fcluster(by_order, len(points) - grades, "distance"), tree
