"""The genetic algorithm, in steady state: each step breeds one child, which competes for a place once it is scored."""

import numpy as np

from evoann.families.genes import RandomSampler, roulette
from evoann.search.history import Evaluation, Population
from evoann.search.selection import of_family, tournament
from evoann.search.strategies.base import Proposal, Strategy

# Beside the odds of the mutations. Crossover leads, since it keeps a structure that works.
CROSSOVER_ODDS, RANDOM_ODDS = 5, 0.7


class Genetic(Strategy):
    def ask(self, number: int, population: Population, rng: np.random.Generator) -> Proposal | None:
        variation, sampler = self.variation, RandomSampler(rng)
        if not population:
            return Proposal(variation.sample(sampler), "random")
        parent = tournament(of_family(population, variation.family(sampler)) or population, rng)
        family = type(parent.genome)
        mates = tuple(each for each in of_family(population, family) if each is not parent)
        mutations = variation.mutations(family)
        odds = {name: each.odds for name, each in mutations.items()}
        odds |= {"crossover": CROSSOVER_ODDS if mates else 0, "random": RANDOM_ODDS}
        operator = roulette(list(odds), list(odds.values()), rng)
        if operator == "random":
            return Proposal(variation.sample(sampler), "random")
        inherits = rng.random() < family.inheritance(variation.space) or operator == "weights"
        if operator == "crossover":
            return self._cross(parent, mates, inherits, rng)
        child = mutations[operator].mutate(parent.genome.continued(), variation, rng)
        if not (inherits and child.can_inherit(parent.genome)):
            child = child.afresh()
        return Proposal(child, operator, (parent.id,))

    def _cross(self, parent: Evaluation, mates: Population, inherits: bool, rng: np.random.Generator) -> Proposal:
        compatible = tuple(each for each in mates if inherits and parent.genome.can_share_weights(each.genome))
        mate = tournament(compatible or mates, rng)
        first, second = (each.genome.continued() if compatible else each.genome.afresh() for each in (parent, mate))
        child = first.crossover(second, self.variation, rng)
        return Proposal(child if child.can_inherit(first) else child.afresh(), "crossover", (parent.id, mate.id))
