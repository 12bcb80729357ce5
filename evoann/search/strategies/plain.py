"""Strategies that learn nothing from results."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from evoann.genome import Evaluation, Genome
from evoann.search.population import Population
from evoann.search.strategies import Proposal
from evoann.search.variation import Variation


@dataclass
class Random:
    variation: Variation

    def ask(self, number: int, population: Population, rng: np.random.Generator) -> Proposal | None:
        return Proposal(self.variation.sample(rng), "random")

    def tell(self, evaluation: Evaluation) -> None:
        pass


class Grid(Random):
    """Every coding, trainer, activation, depth and width once. Other genes come from the first starting genome."""

    @cached_property
    def points(self) -> list[Genome]:
        space = self.variation.space
        base = replace(
            space.admit(space.start[0].genome() if space.start else Genome()), mask=self.variation.masks.top()
        )
        low, high = space.width
        widths = range(low, high + 1) if high - low < 20 else [space.value("width", step / 4) for step in range(5)]
        depths = range(space.depth[0], space.depth[1] + 1)
        points = product(space.trainers, space.activations, depths, widths, space.codings)
        genomes = (
            replace(base, trainer=trainer, coding=coding, hidden=(width,) * depth, activations=(activation,) * depth)
            for trainer, activation, depth, width, coding in points
        )
        return list(dict.fromkeys(genomes))

    def ask(self, number: int, population: Population, rng: np.random.Generator) -> Proposal | None:
        return Proposal(self.points[number], "grid") if number < len(self.points) else None
