"""The genetic algorithm: steady state, with parents from the best of each niche."""

from dataclasses import replace

import numpy as np

from evoann.genome import Evaluation
from evoann.search.population import Population, niche
from evoann.search.strategies import Proposal
from evoann.search.tune import T
from evoann.search.variation import Variation

OPERATORS = {
    "training": 4,
    "units": 2,
    "layers": 1.5,
    "activation": 1,
    "coding": 2,
    "inputs": 0.15,
    "weights": 1,
    "crossover": 3,
    "random": 1,
}


class Genetic:
    def __init__(self, variation: Variation) -> None:
        self.variation, space = variation, variation.space
        odds = OPERATORS | T.get("odds", {})
        if variation.masks.rankings:
            odds["inputs"] = 6 if variation.masks.any_size else 1
        idle = {
            "inputs": not (space.select_inputs or variation.masks.rankings),
            "coding": len(space.codings) == 1,
            "activation": len(space.activations) == 1,
            "layers": space.depth[0] == space.depth[1],
        }
        self.operators = [name for name in odds if not idle.get(name)]
        self.thresholds = np.cumsum([odds[name] for name in self.operators])
        self.standing = {True: 0.5, False: 0.5}  # how well inheriting children, and fresh ones, have lately ranked
        self.recent: list[float] = []

    def ask(self, number: int, population: Population, rng: np.random.Generator) -> Proposal | None:
        operator = self.operators[np.searchsorted(self.thresholds, rng.random() * self.thresholds[-1])]
        if operator == "random" or not population:
            return Proposal(self.variation.sample(rng), "random")
        parent = self._parent(population, rng)
        inherit = operator == "weights" or rng.random() < self._inheritance()
        if T.get("inherit") == 0:
            inherit = False
        genome = parent.genome if inherit or operator == "inputs" else replace(parent.genome, weights=())
        others = [each for each in population if each is not parent]
        if operator == "crossover" and others:
            kin = [each for each in others if _can_share_units(parent, each)] if inherit else []
            mate = self._parent(tuple(kin or others), rng)
            if inherit and not kin:
                genome = replace(genome, weights=())
            child = self.variation.crossover(genome, mate.genome if kin else replace(mate.genome, weights=()), rng)
            return Proposal(child, operator, (parent.id, mate.id))
        operator = "training" if operator == "crossover" else operator
        child = self.variation.training(getattr(self.variation, operator)(genome, rng), rng, T.get("also", 0.15))
        same_columns = not _projected(parent.genome.coding, child.coding) or (child.coding, child.mask) == (
            genome.coding,
            genome.mask,
        )
        return Proposal(child if inherit and same_columns else replace(child, weights=()), operator, (parent.id,))

    def tell(self, evaluation: Evaluation) -> None:
        if evaluation.parents:
            fitness = evaluation.rank[0]
            beaten = sum(fitness < other for other in self.recent) / len(self.recent) if self.recent else 0.5
            self.standing[evaluation.inherited] += 0.1 * (beaten - self.standing[evaluation.inherited])
            self.recent = [*self.recent[-29:], fitness]

    def _inheritance(self) -> float:
        """Continuing helps on clean signal and overfits noise, so its chance follows how it has fared here."""
        if self.variation.space.weights != "inherited":
            return 0.9
        if "inherit" in T:
            return T["inherit"]
        return float(np.clip(0.5 + 2 * (self.standing[True] - self.standing[False]), 0.1, T.get("maxinherit", 0.9)))

    def _parent(self, population: Population, rng: np.random.Generator) -> Evaluation:
        if self.variation.masks.any_size and rng.random() < 0.6:
            return population[rng.integers(len(population))]
        families: dict[tuple[str, int], list[Evaluation]] = {}
        for each in population:
            families.setdefault(niche(each) if T.get("niche", 3) < 99 else each.id, []).append(each)
        # The more rows scored them, the surer it is that a niche behind the best really is worse.
        losses = np.array([sum(family[0].fold_losses) for family in families.values()])
        behind = np.log((losses + 1e-9) / (losses.min() + 1e-9)) * self.variation.rows**0.5
        odds = np.cumsum((1 - T.get("pressure", 0.3)) ** np.arange(len(losses)) / (1 + (behind / T.get("tol", 2)) ** 2))
        family = list(families.values())[np.searchsorted(odds, rng.random() * odds[-1])]
        return family[(rng.geometric(0.6) - 1) % len(family)]


def _projected(*codings: str) -> bool:
    """Components mean something else under another mask or coding, so their weights cannot carry over."""
    return any(coding.startswith(("pca", "whiten")) for coding in codings)


def _can_share_units(first: Evaluation, second: Evaluation) -> bool:
    mine, theirs = first.genome, second.genome
    return len(mine.hidden) == len(theirs.hidden) and mine.coding == theirs.coding
