"""Selection: which evaluations become parents, which survive, and which are given up early."""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import TypeVar

import numpy as np

from evoann.model.coding import QUADRATIC
from evoann.search.history import Evaluation, Population
from evoann.search.ranking import best, minimising, pareto_front

T = TypeVar("T")
Niche = tuple[str | int, int]

NICHE_SIZE = 3  # unrelated genomes in a niche; more would crowd out other kinds of network
DEEP = 2  # networks of this many hidden layers or more make much the same mistakes
NICHE_RANK_DECAY = 0.7  # each niche is this much less likely to give a parent than the next better one
ROWS_PER_EVIDENCE = 4  # a niche whose loss is behind by 2 / √rows, about two standard errors, has its odds halved
TOURNAMENT = 2  # within a niche: its best of three is then the parent a little over half of the time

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


def choose_parent(population: Population, scored_rows: int, rng: np.random.Generator) -> Evaluation:
    """A good niche, and then a tournament in it. The more rows scored them, the surer it is which niche is better."""
    niches: dict[Niche, list[Evaluation]] = defaultdict(list)
    for each in population:
        niches[niche(each)].append(each)
    losses = [sum(members[0].fold_losses) + 1e-9 for members in niches.values()]
    evidence = [math.log(loss / min(losses)) ** 2 * scored_rows / ROWS_PER_EVIDENCE for loss in losses]
    odds = [NICHE_RANK_DECAY**place / (1 + against) for place, against in enumerate(evidence)]
    members = roulette(list(niches.values()), odds, rng)
    return best_first([members[place] for place in rng.integers(len(members), size=TOURNAMENT)])[0]


def best_first(evaluations: Sequence[Evaluation]) -> Population:
    return tuple(best((minimising(each, *each.rank, each.id) for each in evaluations), len(evaluations)))


def keep_by_niche(ranked: Population, size: int) -> list[Evaluation]:
    """First to go are those with a better relative in their niche, then those in a crowded one, then the worst."""
    lineages: dict[Niche, set[int]] = defaultdict(set)
    redundancy = {}
    for each in ranked:
        seen = lineages[niche(each)]
        has_better_relative = each.lineage in seen
        seen.add(each.lineage)
        redundancy[each.id] = has_better_relative, len(seen) > NICHE_SIZE
    return best((minimising(each, *redundancy[each.id], *each.rank, each.id) for each in ranked), size)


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
