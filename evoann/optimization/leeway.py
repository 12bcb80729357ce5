"""How far each input can move from the optimum at little cost, and whether the optimum lies on an edge."""

from typing import Any, NamedTuple

import numpy as np

from evoann.optimization.landscape import Balance, Candidates, Landscape

SWEPT_VALUES = 101
OUTWARDS = 1.02  # a setting is on the edge of the runs if so much further from their centre is beyond them


class Leeway(NamedTuple):
    allowed: list[Any]  # the lowest and the highest value; or for a category, its levels that are as good
    edge: str | None  # "low" or "high", at an end of its range; "domain", where the data end before that


def leeway(landscape: Landscape, optimum: Candidates, input: int, tolerances: np.ndarray, balance: Balance) -> Leeway:
    """The other inputs move only as a blend needs. No goal may lose more than its tolerance, and every limit holds."""
    region, own = landscape.region, optimum.settings[0]
    levels = landscape.request.model.schema.levels[input]
    tried = np.linspace(region.low[input], region.high[input], len(levels) if levels else SWEPT_VALUES)
    settings = np.tile(own, (len(tried), 1))
    settings[:, input] = tried.round(region.decimals[input])
    settings = np.vstack([own, region.blended(settings, held=input)])
    settings[:, input] = settings[:, input].round(region.decimals[input])
    swept = landscape.rate(settings[np.unique(settings[:, input], return_index=True)[1]])
    values, is_within = swept.settings[:, input], swept.excess <= optimum.excess
    is_good = is_within & (swept.outside <= optimum.outside) & (swept.losses <= optimum.losses + tolerances).all(axis=1)
    if levels:
        return Leeway([levels[int(level)] for level in values[is_good]], None)
    at = int(np.abs(values - own[input]).argmin())
    poor = np.flatnonzero(~is_good)
    first = poor[poor < at].max(initial=-1) + 1
    last = poor[poor > at].min(initial=len(values)) - 1
    is_barred = is_within & (swept.outside > optimum.outside) & (balance(swept.losses) < balance(optimum.losses))
    edge = "domain" if is_barred[max(at - 1, 0) : at + 2].any() or _is_on_hull(landscape, own) else None
    edge = "low" if own[input] == region.low[input] else "high" if own[input] == region.high[input] else edge
    return Leeway([float(values[first]), float(values[last])], edge)


def _is_on_hull(landscape: Landscape, setting: np.ndarray) -> bool:
    """And not merely at the end of some input's range, which is named by itself."""
    region = landscape.region
    hull, numbers = region.hull, setting[~region.categorical]
    centre = hull.rows.mean(axis=0)
    further = np.clip(centre + OUTWARDS * (numbers - centre), hull.low, hull.high)
    is_at_end = (numbers == hull.low) | (numbers == hull.high)
    return not is_at_end.any() and not hull.holds(further[None])[0]
