"""The genetic algorithm: steady state, with parents from the best of each niche."""

import math
from bisect import bisect
from itertools import accumulate

import numpy as np

from evoann.genome import Evaluation, Genome
from evoann.search.population import Population, niche
from evoann.search.strategies import Proposal
from evoann.search.variation import T, Variation

OPERATORS = {  # and their odds
    "training": 4,
    "units": 2,
    "layers": 1.5,
    "activation": 1,
    "coding": 2,
    "inputs": 0.15,
    "weights": 1,
    "crossover": 5,
    "random": 0.7,
}


class Genetic:
    def __init__(self, variation: Variation) -> None:
        self.variation, space = variation, variation.space
        odds = dict(OPERATORS)
        if variation.masks.rankings:
            odds["inputs"] = 6 if variation.masks.any_size else 1
        idle = {
            "inputs": not (space.select_inputs or variation.masks.rankings),
            "coding": len(space.codings) == 1,
            "activation": len(space.activations) == 1,
            "layers": space.depth[0] == space.depth[1],
        }
        self.operators = [name for name in odds if not idle.get(name)]
        self.odds = [odds[name] for name in self.operators]
        self.standing = {True: 0.5, False: 0.5}  # how well inheriting children, and fresh ones, have lately ranked
        self.recent: list[float] = []

    def ask(self, number: int, population: Population, rng: np.random.Generator) -> Proposal | None:
        operator = _draw(self.operators, self.odds, rng)
        if operator == "random" or not population:
            return Proposal(self.variation.sample(rng), "random")
        parent = self._parent(population, rng)
        inherit, others = self._inherits(operator, rng), tuple(each for each in population if each is not parent)
        if operator == "crossover" and others:
            kin = tuple(each for each in others if inherit and _can_share_units(parent.genome, each.genome))
            mate = self._parent(kin or others, rng)
            first, second = (each.genome if kin else each.genome.afresh() for each in (parent, mate))
            return Proposal(self.variation.crossover(first, second, rng), operator, (parent.id, mate.id))
        operator = "training" if operator == "crossover" else operator
        genome = parent.genome if inherit or operator == "inputs" else parent.genome.afresh()
        child = self.variation.training(getattr(self.variation, operator)(genome, rng), rng, 0.15)
        return Proposal(child if inherit and _can_inherit(genome, child) else child.afresh(), operator, (parent.id,))

    def tell(self, evaluation: Evaluation) -> None:
        if evaluation.parents:
            fitness = evaluation.rank[0]
            beaten = sum(fitness < other for other in self.recent) / len(self.recent) if self.recent else 0.5
            self.standing[evaluation.inherited] += 0.1 * (beaten - self.standing[evaluation.inherited])
            self.recent = [*self.recent[-29:], fitness]

    def _inherits(self, operator: str, rng: np.random.Generator) -> bool:
        """Continuing helps on clean signal and overfits noise, so its chance follows how it has fared here."""
        chance = 0.5 + 2 * (self.standing[True] - self.standing[False])
        chance = min(max(chance, 0.1), 0.9) if self.variation.space.weights == "inherited" else 0.9
        return operator == "weights" or rng.random() < chance

    def _parent(self, population: Population, rng: np.random.Generator) -> Evaluation:
        if self.variation.masks.any_size and rng.random() < 0.6:
            return population[rng.integers(len(population))]
        families: dict[tuple[str, int], list[Evaluation]] = {}
        for each in population:
            families.setdefault(niche(each), []).append(each)
        # The more rows scored them, the surer it is that a niche behind the best really is worse.
        losses = [family[0].rank[1] + 1e-9 for family in families.values()]
        behind = [math.log(loss / min(losses)) ** 2 * self.variation.rows / 4 for loss in losses]
        family = _draw(list(families.values()), [0.7**place / (1 + gap) for place, gap in enumerate(behind)], rng)
        return family[(rng.geometric(0.6) - 1) % len(family)]


def _draw(choices: list[T], odds: list[float], rng: np.random.Generator) -> T:
    return choices[bisect(list(accumulate(odds[:-1])), rng.random() * sum(odds))]


def _can_inherit(parent: Genome, child: Genome) -> bool:
    """Components mean something else under another mask or coding, so their weights cannot carry over."""
    projected = any(each.coding.startswith(("pca", "whiten")) for each in (parent, child))
    return not projected or (parent.coding, parent.mask) == (child.coding, child.mask)


def _can_share_units(first: Genome, second: Genome) -> bool:
    return len(first.hidden) == len(second.hidden) and first.coding == second.coding and _can_inherit(first, second)
