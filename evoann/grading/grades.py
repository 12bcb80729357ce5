"""From a table to numbered grades."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evoann.errors import EvoANNError, suggest
from evoann.grading.clusters import MAX_LINKAGE_ROWS, average_linkage, kmeans, principal_components, require_distinct
from evoann.grading.indicators import Ranges, choose, from_file, from_memory, one_row_a_sample
from evoann.model.scaling import filled
from evoann.wording import listed

METHODS = ("kmeans", "linkage")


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
        ranges, columns_left = (columns, None) if isinstance(columns, str | Ranges) else (None, columns)
        frame, ids, notes, simulated = from_file(table, score, id, ranges, reading)
    elif reading:
        raise EvoANNError(f"{listed(list(reading))} is not an option for a table in memory. Select with pandas.")
    else:
        (frame, ids), notes, simulated, columns_left = from_memory(table, id), [], False, columns
    score_alone = method == "linkage" and columns is None
    indicators, score = choose(frame, score, columns_left, score_alone, notes)

    used = frame[indicators if score is None or score in indicators else [*indicators, score]]
    values = used.to_numpy(dtype=float, na_value=np.nan)
    infinite = values == np.inf
    if infinite.any():
        raise EvoANNError(f"{used.columns[infinite.any(axis=0)][0]!r} holds infinity. Correct or clear it.")
    values, ids = one_row_a_sample(values, ids, len(indicators), id is not None, notes)
    scaled = values[:, : len(indicators)]
    require_distinct(scaled, grades)
    scaled = scaled if np.isfinite(scaled).all() else filled(scaled)
    scaled = scaled - scaled.min(axis=0)
    span = scaled.max(axis=0)
    scaled /= np.where(span > 0, span, 1)
    require_distinct(scaled, grades)  # again, since filling gaps can make samples equal

    places, loadings, explained = principal_components(scaled, components)
    composite = places @ explained / explained.sum()
    scores = composite if score is None else values[:, used.columns.get_loc(score)]
    if score is None:
        notes.append("The composite score takes higher indicators to be better. To order by a column, use --score.")
    method = method or ("linkage" if len(indicators) == 1 and len(scaled) <= MAX_LINKAGE_ROWS else "kmeans")
    if method == "kmeans":
        clusters, tree = kmeans(places, grades, seed), None
    else:  # one indicator needs no scaling, and its tree reads best in its own units
        clusters, tree = average_linkage(values[:, :1] if len(indicators) == 1 else scaled, grades)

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
