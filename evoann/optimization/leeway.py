"""How far each input can move from the optimum at little cost, and whether the optimum lies on an edge."""

from typing import Any, NamedTuple

import numpy as np

from evoann.optimization.landscape import Balance, Landscape, Rated

SWEPT_VALUES = 201


class Leeway(NamedTuple):
    allowed: list[Any]  # the lowest and the highest value; or for a category, its levels that are as good
    edge: str | None  # "low" or "high", at an end of its range; "domain", where the domain check stops it


def leeway(landscape: Landscape, optimum: Rated, input: int, tolerances: np.ndarray, balance: Balance) -> Leeway:
    """With the other inputs held. No goal may lose more than its tolerance, and every limit must hold."""
    region, own = landscape.region, optimum.settings[0]
    settings = np.tile(own, (SWEPT_VALUES + 1, 1))
    settings[1:, input] = np.linspace(region.low[input], region.high[input], SWEPT_VALUES)
    if levels := landscape.request.model.schema.levels[input]:
        settings = np.tile(own, (len(levels), 1))
        settings[:, input] = np.arange(len(levels))
    settings = region.repaired(settings, held=input)
    settings = settings[np.unique(settings[:, input], return_index=True)[1]]
    swept = landscape.rate(settings[region.keeps_sums(settings)])
    values, is_within = swept.settings[:, input], swept.excess <= optimum.excess
    is_good = is_within & (swept.outside <= optimum.outside) & (swept.losses <= optimum.losses + tolerances).all(axis=1)
    if levels:
        return Leeway([levels[int(level)] for level in values[is_good]], None)
    at, poor = int(np.abs(values - own[input]).argmin()), np.flatnonzero(~is_good)
    first, last = poor[poor < at].max(initial=-1) + 1, poor[poor > at].min(initial=len(values)) - 1
    is_barred = is_within & (swept.outside > optimum.outside) & (balance(swept.losses) < balance(optimum.losses))
    edge = "domain" if is_barred[max(at - 1, 0) : at + 2].any() else None
    edge = "low" if own[input] == region.low[input] else "high" if own[input] == region.high[input] else edge
    return Leeway([float(values[first]), float(values[last])], edge)
