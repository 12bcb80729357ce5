"""Selection: which evaluations become parents, which survive, and which are given up early."""

from bisect import bisect
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import accumulate
from typing import TypeVar

import numpy as np

from evoann.model.coding import QUADRATIC
from evoann.search.history import Evaluation, Population
from evoann.search.ranking import minimising, pareto_front

T = TypeVar("T")
Niche = tuple[str | int, int]

NICHE_SIZE = 3  # genomes in a niche; more would crowd out other kinds of network
DEEP = 2  # networks of this many hidden layers or more make much the same mistakes
TOURNAMENT = 3  # the best of 24 is then the parent of one child in eight

LEADERS, RADIAL_LEADERS = 7, 4  # about as many of each kind as get a place in the ensemble
DROP_MARGIN = 1.02  # a candidate this far behind every one of the leaders seldom catches up


def niche(evaluation: Evaluation) -> Niche:
    """Kinds of network that make different mistakes, which is what an ensemble needs."""
    genome = evaluation.genome
    # Radial networks differ less than dense ones, whatever their coding.
    return genome.derivative if genome.is_radial else genome.coding, min(len(genome.hidden), DEEP)


def pick(choices: Sequence[T], rng: np.random.Generator) -> T:
    return choices[int(rng.integers(len(choices)))]


def another(choices: Sequence[T], current: T, rng: np.random.Generator) -> T:
    return pick([choice for choice in choices if choice != current] or [current], rng)


def roulette(choices: Sequence[T], odds: Sequence[float], rng: np.random.Generator) -> T:
    return choices[bisect(list(accumulate(odds[:-1])), rng.random() * sum(odds))]


def tournament(population: Population, rng: np.random.Generator) -> Evaluation:
    return population[rng.integers(len(population), size=TOURNAMENT).min()]


def best_first(evaluations: Iterable[Evaluation]) -> Population:
    return tuple(sorted(evaluations, key=lambda each: (each.rank, each.id)))


def keep_by_niche(ranked: Population, size: int) -> list[Evaluation]:
    """First to go are those in a crowded niche, and then the worst."""
    counts: Counter[Hashable] = Counter()
    is_crowded = {}
    for each in ranked:
        counts[niche(each)] += 1
        is_crowded[each.id] = counts[niche(each)] > NICHE_SIZE
    return sorted(ranked, key=lambda each: is_crowded[each.id])[:size]


def is_surface(evaluation: Evaluation) -> bool:
    """Whether it is the plain quadratic among the starting genomes."""
    genome = evaluation.genome
    is_plain = (genome.coding, genome.hidden, genome.mask, genome.target_coding) == (QUADRATIC, (), None, "standard")
    return is_plain and genome.is_radial and evaluation.operator == "start"


def of_kind(population: Population, is_radial: bool) -> Population:
    return tuple(each for each in population if each.genome.is_radial == is_radial)


def drop_thresholds(population: Population, is_radial: bool) -> tuple[float, ...]:
    """For each fold but the last, the summed loss past which a candidate is unlikely to earn a place.

    It is held against its own kind. Dense networks start behind the radial ones, and often end ahead.
    """
    population, leaders = of_kind(population, is_radial), RADIAL_LEADERS if is_radial else LEADERS
    if len(population) <= leaders:
        return ()
    running_sums = [accumulate(each.fold_losses[:-1]) for each in population[:leaders]]
    return tuple(DROP_MARGIN * max(after_fold) for after_fold in zip(*running_sums, strict=True))


def front(history: Sequence[Evaluation]) -> list[Evaluation]:
    """The evaluations that no other matches in fitness, inputs and weights at once; the best first."""
    scored = sorted((each for each in history if each.status == "ok"), key=lambda each: each.rank)
    return pareto_front(minimising(each, each.rank[0], each.n_inputs, each.n_weights) for each in scored)
