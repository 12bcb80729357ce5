"""The experiments to do next: promising, uncertain, and unlike each other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evoann.model.ensemble import Model
from evoann.optimization.landscape import Balance, Candidates, Landscape
from evoann.runs import Run

CANDIDATES, CANDIDATES_PER_EXPERIMENT = 1000, 20  # from all over the region, and as many again near the optimum
NEAR = 0.2  # the deviation of those, as a share of each range
MIN_VOICES, MAX_VOICES = 4, 8  # networks whose disagreement is measured
OPTIMISM = 1.0  # a setting is credited with so many deviations of that disagreement
SPACING = 0.15  # as `Region.distances` measures it: an experiment this near to another adds little
MAX_COMPARED_ROWS = 200


def committee(run: Run, model: Model) -> list[Model]:
    """The model's networks, each alone. Where they are too few to disagree, the search's best genomes join them."""
    voices = [replace(model, members=(replace(member, share=1.0),)) for member in model.members]
    if len(voices) < MIN_VOICES:
        kept = set(run.kept_genomes())
        voices += [run.model(each.id) for each in run.state().population[:MAX_VOICES] if each.id in kept]
    return voices


def propose(
    landscape: Landscape,
    optimum: Candidates,
    balance: Balance,
    voices: Sequence[Model],
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """The optimum comes first, to confirm it. There may be fewer than `count`, where few settings are possible."""
    region, size = landscape.region, CANDIDATES + CANDIDATES_PER_EXPERIMENT * count
    near = optimum.settings + NEAR * region.width * rng.normal(size=(size, len(region.low)))
    pool = landscape.rate(np.unique(region.blended(np.vstack([region.sample(size, rng), near])), axis=0))
    pool = optimum.joined(
        pool.take(np.flatnonzero((pool.excess <= optimum.excess) & (pool.outside <= optimum.outside)))
    )
    opinions = [balance(landscape.losses(landscape.table(pool.settings, voice))) for voice in voices]
    measured = np.min([region.distances(pool.settings, row) for row in region.rows[:MAX_COMPARED_ROWS]], axis=0)
    losses = balance(pool.losses)
    doubt = np.std(opinions, axis=0) * (1 - _nearness(measured))
    worth, penalty = OPTIMISM * doubt - losses, np.ptp(losses) + doubt.max() + 1e-12
    chosen, nearest = [0], region.distances(pool.settings, pool.settings[0])
    while len(chosen) < count and nearest.any():
        chosen.append(int(np.where(nearest > 0, worth - penalty * _nearness(nearest), -np.inf).argmax()))
        nearest = np.minimum(nearest, region.distances(pool.settings, pool.settings[chosen[-1]]))
    return np.vstack([optimum.settings, region.rounded(pool.settings[chosen[1:]])])


def _nearness(distances: np.ndarray) -> np.ndarray:
    return np.exp(-np.square(distances / SPACING))
