"""A design's response over pairs of its factors."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from evoann.model.coding import filled
from evoann.model.ensemble import Model
from evoann.model.mixtures import find_mixtures

GRID_POINTS = 41
MAX_FACTORS = 4  # the most sensitive: they make six pairs


class Slice(NamedTuple):
    names: tuple[str, str]
    x: np.ndarray
    y: np.ndarray
    responses: np.ndarray  # [y, x, targets]; NaN where a mixture's parts would pass its sum
    runs: np.ndarray  # [rows, 2]
    in_plane: np.ndarray  # for each run, whether its other factors are at the values held here


def slices(model: Model, training: np.ndarray, ranked: list[str]) -> list[Slice]:
    """Other factors are held at their medians, except that the other parts of a mixture make up its sum."""
    rows, names, categorical = filled(training), model.schema.names, model.schema.categorical
    usual, mixtures = np.quantile(rows, 0.5, axis=0, method="lower"), find_mixtures(rows, categorical)
    factors = [at for at in map(names.index, ranked) if not categorical[at] and np.ptp(rows[:, at])][:MAX_FACTORS]
    found = []
    for pair in map(list, combinations(sorted(factors), 2)):
        x, y = (np.linspace(rows[:, at].min(), rows[:, at].max(), GRID_POINTS) for at in pair)
        grid, is_held = np.tile(usual, (GRID_POINTS**2, 1)), ~np.isin(np.arange(len(names)), pair)
        grid[:, pair] = np.column_stack([each.ravel() for each in np.meshgrid(x, y)])
        is_possible = np.ones(len(grid), bool)
        for parts, total in mixtures:
            others = parts[is_held[parts]]
            rest, shares = total - grid[:, np.setdiff1d(parts, others)].sum(axis=1), rows[:, others].mean(axis=0)
            grid[:, others], is_held[others] = np.outer(rest, shares / shares.sum()), False
            is_possible &= (rest >= -1e-9) & bool(len(others))
        responses = np.where(is_possible[:, None], model.evaluate(grid), np.nan).reshape(GRID_POINTS, GRID_POINTS, -1)
        in_plane = (rows == usual)[:, is_held].all(axis=1)
        found += [Slice((names[pair[0]], names[pair[1]]), x, y, responses, rows[:, pair], in_plane)] * bool(
            is_possible.any()
        )
    return found
