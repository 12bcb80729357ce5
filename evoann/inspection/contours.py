"""A design's response over pairs of its factors."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from evoann.data.hull import FIRM, TOLERANCE, Hull
from evoann.model.ensemble import Model
from evoann.model.scaling import filled

GRID_POINTS = 31
MAX_CORRELATION = 0.99  # two parts that make a whole leave only a line to draw
MAX_FACTORS = 4  # the most sensitive: they make six pairs


class Slice(NamedTuple):
    names: tuple[str, str]
    x: np.ndarray
    y: np.ndarray
    responses: np.ndarray  # [y, x, targets]
    outline: np.ndarray  # [corners, 2], of the blends of the runs
    runs: np.ndarray  # [rows, 2]
    in_plane: np.ndarray  # for each run, whether its other factors are at the values held here


def slices(model: Model, training: np.ndarray, ranked: list[str]) -> list[Slice]:
    """Other factors are held at their medians, and move only as far as a blend of the runs needs, as in a mixture."""
    from scipy.spatial import ConvexHull

    rows, names, numeric = filled(training), model.schema.names, ~model.schema.categorical
    usual = np.quantile(rows, 0.5, axis=0, method="lower")
    hull = Hull.of(rows[:, numeric])
    factors = [at for at in map(names.index, ranked) if numeric[at] and np.ptp(rows[:, at])][:MAX_FACTORS]

    def in_plane(pair: list[int], points: np.ndarray) -> np.ndarray:
        settings = np.tile(usual, (len(points), 1))
        weights = np.ones(len(names))
        settings[:, pair], weights[pair] = points, FIRM
        settings[:, numeric] = hull.nearest(settings[:, numeric], weights[numeric])
        return settings

    found = []
    for pair in map(list, combinations(sorted(factors), 2)):
        runs = rows[:, pair]
        if abs(np.corrcoef(runs.T)[0, 1]) > MAX_CORRELATION:
            continue
        x, y = (np.linspace(each.min(), each.max(), GRID_POINTS) for each in runs.T)
        grid = np.column_stack([each.ravel() for each in np.meshgrid(x, y)])
        responses = model.evaluate(in_plane(pair, grid)).reshape(GRID_POINTS, GRID_POINTS, -1)
        is_in_plane = (np.abs(in_plane(pair, runs) - rows) <= TOLERANCE * np.ptp(rows, axis=0)).all(axis=1)
        outline = runs[ConvexHull(runs).vertices]
        found.append(Slice((names[pair[0]], names[pair[1]]), x, y, responses, outline, runs, is_in_plane))
    return found
