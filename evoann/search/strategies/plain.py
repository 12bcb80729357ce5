"""Strategies that learn nothing from results."""

from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import cast

import numpy as np

from evoann.families.dense.genome import DenseGenome
from evoann.families.genes import RandomSampler
from evoann.families.genome import Genome
from evoann.search.history import Population
from evoann.search.strategies.base import Proposal, Strategy

MAX_GRID_WIDTHS = 20  # a range of up to this many widths is tried whole
SPARSE_GRID_WIDTHS = 5  # a longer one is tried at this many, evenly spaced on a log scale


class RandomSearch(Strategy):
    def ask(self, number: int, population: Population, rng: np.random.Generator) -> Proposal | None:
        return Proposal(self.variation.sample(RandomSampler(rng)), "random")


class GridSearch(Strategy):
    """Every coding, trainer, activation, depth and width once. Other genes come from the first dense start."""

    @cached_property
    def points(self) -> list[Genome]:
        space = self.variation.space
        first = next((start.genome for start in space.start if isinstance(start.genome, DenseGenome)), DenseGenome())
        base = replace(cast(DenseGenome, self.variation.admit(first)), mask=self.variation.masks.top())
        low, high = space.width
        widths = list(range(low, high + 1))
        if len(widths) > MAX_GRID_WIDTHS:
            widths = [space.value("width", position) for position in np.linspace(0, 1, SPARSE_GRID_WIDTHS).tolist()]
        depths = range(space.depth[0], space.depth[1] + 1)
        points = product(space.trainers, space.activations, depths, widths, space.codings)
        genomes = (
            replace(base, trainer=trainer, coding=coding, hidden=(width,) * depth, activations=(activation,))
            for trainer, activation, depth, width, coding in points
        )
        return list(dict.fromkeys(genomes))

    def ask(self, number: int, population: Population, rng: np.random.Generator) -> Proposal | None:
        return Proposal(self.points[number], "grid") if number < len(self.points) else None
