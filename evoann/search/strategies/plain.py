"""Strategies that learn nothing from results."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from evoann.model.genome import Genome
from evoann.search.history import Evaluation, Population
from evoann.search.operators.variation import Variation
from evoann.search.strategies.base import Proposal

MAX_GRID_WIDTHS = 20  # a range of up to this many widths is tried whole
SPARSE_GRID_WIDTHS = 5  # a longer one is tried at this many, evenly spaced on a log scale


@dataclass
class RandomSearch:
    variation: Variation

    def ask(self, number: int, population: Population, rng: np.random.Generator) -> Proposal | None:
        return Proposal(self.variation.sample(rng), "random")

    def tell(self, evaluation: Evaluation) -> None:
        pass


class GridSearch(RandomSearch):
    """Every coding, trainer, activation, depth and width once. Other genes come from the first dense start."""

    @cached_property
    def points(self) -> list[Genome]:
        space = self.variation.space
        first = next((start.genome() for start in space.start if not start.radial), Genome())
        base = replace(self.variation.admit(first), mask=self.variation.masks.top())
        low, high = space.width
        widths = list(range(low, high + 1))
        if len(widths) > MAX_GRID_WIDTHS:
            widths = [space.value("width", position) for position in np.linspace(0, 1, SPARSE_GRID_WIDTHS).tolist()]
        depths = range(space.depth[0], space.depth[1] + 1)
        points = product(space.trainers, space.activations, depths, widths, space.codings)
        genomes = (
            replace(base, trainer=trainer, coding=coding, hidden=(width,) * depth, activations=(activation,) * depth)
            for trainer, activation, depth, width, coding in points
        )
        return list(dict.fromkeys(genomes))

    def ask(self, number: int, population: Population, rng: np.random.Generator) -> Proposal | None:
        return Proposal(self.points[number], "grid") if number < len(self.points) else None
