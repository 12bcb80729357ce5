"""Selection: which evaluations become parents, which survive, and which are given up early."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import accumulate

import numpy as np

from evoann.families.genome import Genome
from evoann.search.history import Evaluation, Population
from evoann.search.ranking import minimising, pareto_front

NICHE_SIZE = 3  # genomes in a niche; more would crowd out other kinds of network

DROP_MARGIN = 1.02  # a candidate this far behind every one of the leaders seldom catches up


def tournament(population: Population, size: int, rng: np.random.Generator) -> Evaluation:
    return population[rng.integers(len(population), size=size).min()]


def best_first(evaluations: Iterable[Evaluation]) -> Population:
    return tuple(sorted(evaluations, key=lambda each: (each.rank, each.id)))


def by_niche(ranked: Population) -> list[Evaluation]:
    """The best first, but those in a crowded niche after all others."""
    counts: Counter[Hashable] = Counter()
    is_crowded = {}
    for each in ranked:
        counts[each.genome.niche] += 1
        is_crowded[each.id] = counts[each.genome.niche] > NICHE_SIZE
    return sorted(ranked, key=lambda each: is_crowded[each.id])


def is_surface(evaluation: Evaluation) -> bool:
    """Whether it is the plain quadratic among the starting genomes."""
    return evaluation.genome.is_surface and evaluation.operator == "start"


def of_family(population: Population, family: type[Genome]) -> Population:
    return tuple(each for each in population if isinstance(each.genome, family))


def drop_thresholds(population: Population, family: type[Genome]) -> tuple[float, ...]:
    """For each fold but the last, the summed loss past which a candidate is unlikely to earn a place.

    It is held against its own family, since one that starts behind another often ends ahead.
    """
    population, leaders = of_family(population, family), family.leaders
    if len(population) <= leaders:
        return ()
    running_sums = [accumulate(each.fold_losses[:-1]) for each in population[:leaders]]
    return tuple(DROP_MARGIN * max(after_fold) for after_fold in zip(*running_sums, strict=True))


def front(history: Sequence[Evaluation]) -> list[Evaluation]:
    """The evaluations that no other matches in fitness, inputs and weights at once; the best first."""
    scored = sorted((each for each in history if each.status == "ok"), key=lambda each: each.rank)
    return pareto_front(minimising(each, each.rank[0], each.n_inputs, each.n_weights) for each in scored)


def survivors(ranked: Population, size: int, elite: int) -> Population:
    """About `size` of a population and its scored child stay: the `elite`, and the youngest. So does the best.

    Every strategy keeps its population by this rule, so that all choose their ensembles alike.
    """
    ordered = by_niche(ranked)
    kept = ordered[: min(max(elite, 1), size)]
    youngest_first = sorted(ordered[len(kept) :], key=lambda each: -each.id)
    kept += youngest_first[: size - len(kept)]
    kept += filter(is_surface, ranked)  # a design's model departs from it only on evidence
    ids = {each.id for each in kept}
    return tuple(each for each in ranked if each.id in ids)
