"""The genetic algorithm, in steady state: each step breeds one child, which competes for a place once it is scored."""

import numpy as np

from evoann.search.history import Evaluation, Population
from evoann.search.operators.masks import Mask
from evoann.search.operators.radial import with_steps
from evoann.search.operators.variation import Variation
from evoann.search.selection import choose_parent, is_surface, keep_by_niche, of_kind, roulette
from evoann.search.strategies.base import Proposal

# The operators and their odds. Crossover and the training genes lead, since they keep a structure that works.
OPERATORS = {
    "training": 4,
    "units": 2,
    "layers": 1.5,
    "activation": 1,
    "coding": 2,
    "target_coding": 0.7,
    "inputs": 0.15,
    "pretreatment": 6,
    "bands": 3,
    "weights": 1,
    "crossover": 5,
    "random": 0.7,
}
INPUT_ODDS_UNDER_CAP = 1  # the choice of inputs is then part of what the user asked for
# Radial genomes cost the most, so they breed only while one is among the best so many; or to find a pretreatment.
RADIAL_PLACES = 3
SIDE_MUTATION_CHANCE = 0.15  # for each training gene after any mutation: a new structure may want new settings
CONSENSUS_PLACES_DIVISOR = 3  # a third of the population again is kept for screening's mask, to make an ensemble of

# Continuing from a parent's weights helps on clean signal and overfits noise, so its chance follows its success.
RECENT_CHILDREN = 30  # a child's success is the share of these that it beats
SUCCESS_SMOOTHING = 0.1  # so that about the last ten children of each kind count
INHERITANCE_GAIN = 2  # a lead of a fifth in success takes the chance to its bound
MIN_INHERITANCE, MAX_INHERITANCE = 0.1, 0.9  # neither kind of child may die out, or its success would be unknown


class Genetic:
    def __init__(self, variation: Variation, scored_rows: int) -> None:
        self.variation, self.scored_rows = variation, scored_rows
        self.odds = _operator_odds(variation)
        self.success = {True: 0.5, False: 0.5}  # of children that inherited weights, and of those that did not
        self.recent_fitness: list[float] = []

    def tell(self, evaluation: Evaluation) -> None:
        if evaluation.parents:
            fitness, recent = evaluation.rank[0], self.recent_fitness
            beaten = sum(fitness < other for other in recent) / len(recent) if recent else 0.5
            self.success[evaluation.inherited] += SUCCESS_SMOOTHING * (beaten - self.success[evaluation.inherited])
            self.recent_fitness = [*recent, fitness][-RECENT_CHILDREN:]

    def _inherits(self, operator: str, rng: np.random.Generator) -> bool:
        chance = MAX_INHERITANCE
        if self.variation.space.weights == "inherited":
            lead = self.success[True] - self.success[False]
            chance = min(max(0.5 + INHERITANCE_GAIN * lead, MIN_INHERITANCE), MAX_INHERITANCE)
        return operator == "weights" or rng.random() < chance

    def _parent(self, population: Population, rng: np.random.Generator) -> Evaluation:
        return choose_parent(population, self.scored_rows, rng)

    def ask(self, number: int, population: Population, rng: np.random.Generator) -> Proposal | None:
        """The first half of a step: choose an operator and its parents, and breed a child."""
        operator = roulette(list(self.odds), list(self.odds.values()), rng)
        if operator == "random" or not population:
            return Proposal(self.variation.sample(rng), "random")
        is_worthwhile = bool(self.variation.treatments) or any(
            each.genome.is_radial for each in population[:RADIAL_PLACES]
        )
        kind = of_kind(population, self.variation.is_radial_turn(rng) and is_worthwhile) or population
        parent, inherit = self._parent(kind, rng), self._inherits(operator, rng)
        inherit |= parent.genome.is_radial  # its scales are too few to overfit, and costly to learn again
        if operator == "crossover":
            if others := tuple(each for each in population if each is not parent):
                return self._cross(parent, others, inherit, rng)
            operator = "training"
        # Mutations of the mask and the bands read the parent's weights, even for a child that will not keep them.
        genome = parent.genome if inherit or operator in ("inputs", "bands") else parent.genome.without_weights()
        variation = self.variation.of(genome)
        child = variation.training(getattr(variation, operator)(genome, rng), rng, SIDE_MUTATION_CHANCE)
        if not (inherit and variation.can_inherit(genome, child)):
            child = child.without_weights()
        return Proposal(with_steps(child, operator), operator, (parent.id,))

    def _cross(self, parent: Evaluation, others: Population, inherit: bool, rng: np.random.Generator) -> Proposal:
        variation = self.variation.of(parent.genome)
        compatible = tuple(
            each for each in others if inherit and variation.can_share_weights(parent.genome, each.genome)
        )
        mate = self._parent(compatible or others, rng)
        first, second = (each.genome if compatible else each.genome.without_weights() for each in (parent, mate))
        if first.is_radial == second.is_radial:
            child = variation.crossover(first, second, rng)
        else:
            child = variation.borrow_inputs(first, second)
        child = child if variation.can_inherit(first, child) else child.without_weights()
        return Proposal(with_steps(child, "crossover"), "crossover", (parent.id, mate.id))


def survivors(ranked: Population, size: int, consensus: Mask) -> Population:
    """The second half: about `size` of a population and its scored child stay, the best always among them.

    The other strategies keep their populations by this rule too, so that all choose their ensembles alike.
    """
    kept = keep_by_niche(ranked, size)
    if consensus is not None:  # the final model may fall back on screening's own mask
        kept += [each for each in ranked if each.genome.mask == consensus][: size // CONSENSUS_PLACES_DIVISOR]
    kept += filter(is_surface, ranked)  # a design's model departs from it only on evidence
    ids = {each.id for each in kept}
    return tuple(each for each in ranked if each.id in ids)


def _operator_odds(variation: Variation) -> dict[str, float]:
    """Without the operators that can change nothing in this space."""
    space, masks, odds = variation.space, variation.masks, dict(OPERATORS)
    if masks.rankings:
        odds["inputs"] = INPUT_ODDS_UNDER_CAP
    useless = {
        "inputs": not (space.select_inputs or masks.rankings) or variation.treatments,
        "pretreatment": not variation.treatments,
        "bands": not (variation.treatments and space.select_bands),
        "coding": len(space.codings) == 1,
        "target_coding": len(space.target_codings) == 1,
        "activation": len(space.activations) == 1,
        "layers": space.depth[0] == space.depth[1],
    }
    return {name: each for name, each in odds.items() if not useless.get(name)}
