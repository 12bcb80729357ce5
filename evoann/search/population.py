"""Survival: which evaluations keep their weights, as parents and as candidates for the ensemble."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from deap import base, tools

from evoann.genome import Evaluation
from evoann.search.masks import Mask

Population = tuple[Evaluation, ...]  # the best first
NICHE_SIZE = 3
LEADERS, MARGIN = 7, 1.02  # a candidate is dropped when it is this far behind every one of the leaders


class _Fitness(base.Fitness):
    """Three values to minimise: in order for selBest, all at once for NSGA-II."""

    weights = (-1.0, -1.0, -1.0)


class _Individual(NamedTuple):
    evaluation: Evaluation
    fitness: _Fitness


def niche(evaluation: Evaluation) -> tuple[str, int]:
    """Families that make different mistakes, which is what an ensemble needs."""
    return evaluation.genome.coding, min(len(evaluation.genome.hidden), 2)


def survivors(evaluations: Sequence[Evaluation], size: int, objective: str, consensus: Mask = None) -> Population:
    """About `size` of these scored evaluations. The best always stays."""
    individuals = [_Individual(each, _Fitness((*each.rank, each.id))) for each in evaluations]
    ranked = [individual.evaluation for individual in tools.selBest(individuals, len(individuals))]
    if objective == "size":
        kept = _by_loss_and_size(ranked, size)
    else:
        kept = _by_niche(ranked, size)
        if consensus is not None:  # the final model may fall back on screening's own mask
            kept += [each for each in ranked if each.genome.mask == consensus][: size // 3]
    ids = {each.id for each in kept}
    return tuple(each for each in ranked if each.id in ids)


def _by_niche(ranked: list[Evaluation], size: int) -> list[Evaluation]:
    """First to go are those with a better relative in their niche, then those in a crowded one, then the worst."""
    lineages: dict[tuple[str, int], set[int]] = defaultdict(set)

    def redundancy(each: Evaluation) -> tuple[bool, bool]:
        better = lineages[niche(each)]
        related = each.lineage in better
        better.add(each.lineage)
        return related, len(better) > NICHE_SIZE

    return sorted(ranked, key=redundancy)[:size]


def _by_loss_and_size(ranked: list[Evaluation], size: int) -> list[Evaluation]:
    # The best for each number of inputs is what users read, so it never loses out to crowding.
    frontier: list[Evaluation] = []
    rest = []
    for each in ranked:
        if not frontier or each.n_inputs < frontier[-1].n_inputs:
            frontier.append(each)
        else:
            rest.append(_Individual(each, _Fitness((each.fitness, each.n_inputs, each.n_weights))))
    return frontier + [
        individual.evaluation for individual in (tools.selNSGA2(rest, size) if len(rest) > size else rest)
    ]


def bars(population: Population) -> tuple[float, ...]:
    """For each fold but the last, the summed loss past which a candidate is unlikely to earn a place."""
    if len(population) <= LEADERS:
        return ()
    sums = zip(*(accumulate(each.fold_losses[:-1]) for each in population[:LEADERS]), strict=True)
    return tuple(MARGIN * max(each) for each in sums)
