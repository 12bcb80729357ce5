"""The genetic algorithm, in steady state: each step breeds one child, which competes for a place once it is scored."""

import numpy as np

from evoann.search.history import Evaluation, Population
from evoann.search.operators.radial import with_steps
from evoann.search.operators.variation import Variation
from evoann.search.selection import is_surface, keep_by_niche, of_kind, roulette, tournament
from evoann.search.strategies.base import Proposal

# The operators and their odds. Crossover and the training genes lead, since they keep a structure that works.
DENSE_OPERATORS = {"training": 4, "units": 2, "layers": 1.5, "activation": 1, "weights": 1}
RADIAL_OPERATORS = {"training": 4, "activation": 2.5, "weights": 3}
OPERATORS = {
    "coding": 2,
    "target_coding": 0.7,
    "inputs": 0.15,
    "pretreatment": 6,
    "bands": 3,
    "crossover": 5,
    "random": 0.7,
}
INPUT_ODDS_UNDER_CAP = 1  # the choice of inputs is then part of what the user asked for


class Genetic:
    def __init__(self, variation: Variation) -> None:
        self.variation = variation

    def tell(self, evaluation: Evaluation) -> None:
        pass

    def ask(self, number: int, population: Population, rng: np.random.Generator) -> Proposal | None:
        """The first half of a step: choose a parent and an operator, and breed a child."""
        if not population:
            return Proposal(self.variation.sample(rng), "random")
        parent = tournament(of_kind(population, self.variation.is_radial_turn(rng)) or population, rng)
        genome, variation = parent.genome, self.variation.of(parent.genome)
        odds = _operator_odds(self.variation, genome.is_radial)
        mates = tuple(each for each in of_kind(population, genome.is_radial) if each is not parent)
        if not mates:
            del odds["crossover"]
        operator = roulette(list(odds), list(odds.values()), rng)
        if operator == "random":
            return Proposal(self.variation.sample(rng), "random")
        chance = 1 if genome.is_radial else 0.5 if variation.space.weights == "inherited" else 0.9
        inherits = rng.random() < chance or operator == "weights"
        parents: tuple[int, ...] = (parent.id,)
        if operator == "crossover":
            compatible = tuple(each for each in mates if inherits and variation.can_share_weights(genome, each.genome))
            mate, inherits = tournament(compatible or mates, rng), bool(compatible)
            first, second = (each.genome if inherits else each.genome.without_weights() for each in (parent, mate))
            child, parents = variation.crossover(first, second, rng), (parent.id, mate.id)
        else:
            child = getattr(variation, operator)(genome, rng)
        if not (inherits and variation.can_inherit(genome, child)):
            child = child.without_weights()
        return Proposal(with_steps(child, operator), operator, parents)


def survivors(ranked: Population, size: int) -> Population:
    """The second half: about `size` of a population and its scored child stay, the best always among them.

    The other strategies keep their populations by this rule too, so that all choose their ensembles alike.
    """
    kept = keep_by_niche(ranked, size)
    kept += filter(is_surface, ranked)  # a design's model departs from it only on evidence
    ids = {each.id for each in kept}
    return tuple(each for each in ranked if each.id in ids)


def _operator_odds(variation: Variation, is_radial: bool) -> dict[str, float]:
    """Without the operators that can change nothing in this space."""
    space, masks, odds = (
        variation.space,
        variation.masks,
        (RADIAL_OPERATORS if is_radial else DENSE_OPERATORS) | OPERATORS,
    )
    if masks.rankings:
        odds["inputs"] = INPUT_ODDS_UNDER_CAP
    useless = {
        "inputs": not (space.select_inputs or masks.rankings) or variation.treatments,
        "pretreatment": not variation.treatments,
        "bands": not (variation.treatments and space.select_bands),
        "coding": len(space.radial_codings if is_radial else space.codings) == 1,
        "target_coding": len(space.target_codings) == 1,
        "activation": len(space.radial if is_radial else space.activations) == 1,
        "layers": space.depth[0] == space.depth[1],
    }
    return {name: each for name, each in odds.items() if not useless.get(name)}
