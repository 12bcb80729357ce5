"""Selection: which evaluations become parents, which survive, and which are given up early."""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple, TypeVar

import numpy as np
from deap import base, tools

from evoann.search.history import Evaluation, Population

T = TypeVar("T")
Niche = tuple[str, int]

NICHE_SIZE = 3  # unrelated genomes in a niche; more would crowd out other kinds of network
DEEP = 2  # networks of this many hidden layers or more make much the same mistakes
NICHE_RANK_DECAY = 0.7  # each niche is this much less likely to give a parent than the next better one
ROWS_PER_EVIDENCE = 4  # a niche whose loss is behind by 2 / √rows, about two standard errors, has its odds halved
BEST_IN_NICHE_CHANCE = 0.6  # of taking a niche's best as the parent, and else its next
ANY_PARENT_CHANCE = 0.6  # under the size objective, whose small genomes would never be chosen for their loss

LEADERS = 7  # about as many genomes as get a place in the ensemble
DROP_MARGIN = 1.02  # a candidate this far behind every one of the leaders seldom catches up


class _Fitness(base.Fitness):
    """Three values to minimise: in order for selBest, all at once for NSGA-II."""

    weights = (-1.0, -1.0, -1.0)


class _Individual(NamedTuple):
    evaluation: Evaluation
    fitness: _Fitness


def niche(evaluation: Evaluation) -> Niche:
    """Kinds of network that make different mistakes, which is what an ensemble needs."""
    return evaluation.genome.coding, min(len(evaluation.genome.hidden), DEEP)


def roulette(choices: Sequence[T], odds: Sequence[float], rng: np.random.Generator) -> T:
    return choices[bisect(list(accumulate(odds[:-1])), rng.random() * sum(odds))]


def choose_parent(population: Population, scored_rows: int, any_size: bool, rng: np.random.Generator) -> Evaluation:
    """A good niche, and then one of its best. The more rows scored them, the surer it is which niche is better."""
    if any_size and rng.random() < ANY_PARENT_CHANCE:
        return population[rng.integers(len(population))]
    niches: dict[Niche, list[Evaluation]] = defaultdict(list)
    for each in population:
        niches[niche(each)].append(each)
    losses = [sum(members[0].fold_losses) + 1e-9 for members in niches.values()]
    evidence = [math.log(loss / min(losses)) ** 2 * scored_rows / ROWS_PER_EVIDENCE for loss in losses]
    odds = [NICHE_RANK_DECAY**place / (1 + against) for place, against in enumerate(evidence)]
    members = roulette(list(niches.values()), odds, rng)
    return members[(rng.geometric(BEST_IN_NICHE_CHANCE) - 1) % len(members)]


def best_first(evaluations: Sequence[Evaluation]) -> list[Evaluation]:
    individuals = [_Individual(each, _Fitness((*each.rank, each.id))) for each in evaluations]
    return [individual.evaluation for individual in tools.selBest(individuals, len(individuals))]


def keep_by_niche(ranked: list[Evaluation], size: int) -> list[Evaluation]:
    """First to go are those with a better relative in their niche, then those in a crowded one, then the worst."""
    lineages: dict[Niche, set[int]] = defaultdict(set)
    redundancy = {}
    for each in ranked:
        seen = lineages[niche(each)]
        has_better_relative = each.lineage in seen
        seen.add(each.lineage)
        redundancy[each.id] = has_better_relative, len(seen) > NICHE_SIZE
    return sorted(ranked, key=lambda each: redundancy[each.id])[:size]


def keep_by_loss_and_size(ranked: list[Evaluation], size: int) -> list[Evaluation]:
    """NSGA-II. The best for each number of inputs is what users read, so those are kept besides."""
    frontier: list[Evaluation] = []
    rest = []
    for each in ranked:
        if not frontier or each.n_inputs < frontier[-1].n_inputs:
            frontier.append(each)
        else:
            rest.append(_Individual(each, _Fitness((each.fitness, each.n_inputs, each.n_weights))))
    if len(rest) > size:
        rest = tools.selNSGA2(rest, size)
    return frontier + [individual.evaluation for individual in rest]


def drop_thresholds(population: Population) -> tuple[float, ...]:
    """For each fold but the last, the summed loss past which a candidate is unlikely to earn a place."""
    if len(population) <= LEADERS:
        return ()
    running_sums = [accumulate(each.fold_losses[:-1]) for each in population[:LEADERS]]
    return tuple(DROP_MARGIN * max(after_fold) for after_fold in zip(*running_sums, strict=True))
