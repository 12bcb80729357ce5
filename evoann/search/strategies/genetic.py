"""The genetic algorithm, in steady state: each step breeds one child, which competes for a place once it is scored."""

import numpy as np

from evoann.families.genes import RandomSampler, roulette
from evoann.search.history import Evaluation, Population
from evoann.search.selection import of_family, tournament
from evoann.search.strategies.base import Proposal, Strategy
from evoann.search.variation import mutations_of


class Genetic(Strategy):
    def ask(self, number: int, population: Population, rng: np.random.Generator) -> Proposal | None:
        variation, sampler = self.variation, RandomSampler(rng)
        if not population:
            return Proposal(variation.sample(sampler), "random")
        parent = self._select(of_family(population, variation.family(sampler)) or population, rng)
        family = type(parent.genome)
        mates = tuple(each for each in of_family(population, family) if each is not parent)
        inherits = rng.random() < family.inheritance(variation.space)
        if mates and rng.random() < variation.space.evolution.crossover:
            return self._cross(parent, mates, inherits, rng)
        return self._mutate(parent, inherits, rng)

    def _select(self, population: Population, rng: np.random.Generator) -> Evaluation:
        return tournament(population, self.variation.space.evolution.tournament, rng)

    def _mutate(self, parent: Evaluation, inherits: bool, rng: np.random.Generator) -> Proposal:
        odds = self.variation.mutation_odds(parent.genome) or {"copy": 1}
        operator = roulette(list(odds), list(odds.values()), rng)
        if operator == "random":
            return Proposal(self.variation.sample(RandomSampler(rng)), "random")
        child = parent.genome.continued()
        if operator != "copy":
            child = mutations_of(type(child))[operator].mutate(child, self.variation, rng)
        keeps_weights = (inherits or operator == "weights") and child.can_inherit(parent.genome)
        return Proposal(child if keeps_weights else child.afresh(), operator, (parent.id,))

    def _cross(self, parent: Evaluation, mates: Population, inherits: bool, rng: np.random.Generator) -> Proposal:
        compatible = tuple(each for each in mates if inherits and parent.genome.can_share_weights(each.genome))
        mate = self._select(compatible or mates, rng)
        first, second = (each.genome.continued() if compatible else each.genome.afresh() for each in (parent, mate))
        child = first.crossover(second, self.variation, rng)
        return Proposal(child if child.can_inherit(first) else child.afresh(), "crossover", (parent.id, mate.id))
