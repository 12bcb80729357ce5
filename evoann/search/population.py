"""Survival: which evaluations keep their weights, as parents and as candidates for the ensemble."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from deap import base, tools

from evoann.genome import Evaluation
from evoann.search.masks import Mask
from evoann.search.tune import T

Population = tuple[Evaluation, ...]  # the best first
NICHE_SIZE = 3


class _LossAndSize(base.Fitness):
    weights = (-1.0, -1.0, -1.0)


@dataclass(eq=False)
class _Individual:
    evaluation: Evaluation
    fitness: _LossAndSize


def niche(evaluation: Evaluation) -> tuple[str, int]:
    """Families that make different mistakes, which is what an ensemble needs."""
    return evaluation.genome.coding, min(len(evaluation.genome.hidden), 2)


def survivors(evaluations: Sequence[Evaluation], size: int, objective: str, consensus: Mask = None) -> Population:
    """The best that fit. A crowded niche gives way first; with the size objective, NSGA-II decides."""
    ranked = sorted((each for each in evaluations if each.status == "ok"), key=lambda each: (each.rank, each.id))
    if objective == "size":
        kept = {each.id for each in _by_loss_and_size(ranked, size)}
    else:
        seen: Counter[tuple[str, int]] = Counter()
        crowded, lineages = {}, set()
        for each in ranked:
            twin = (niche(each), each.lineage) in lineages and T.get("twins", 1)
            lineages.add((niche(each), each.lineage))
            seen[niche(each)] += not twin
            crowded[each.id] = (twin, seen[niche(each)] > T.get("niche", NICHE_SIZE))
        kept = set(sorted(crowded, key=crowded.__getitem__)[:size])
        if consensus is not None:  # the final model may fall back on these
            kept |= set([each.id for each in ranked if each.genome.mask == consensus][: size // 3])
    return tuple(each for each in ranked if each.id in kept)


def _by_loss_and_size(ranked: list[Evaluation], size: int) -> list[Evaluation]:
    # The best for each number of inputs is what users read, so it never loses out to crowding.
    frontier: list[Evaluation] = []
    for each in ranked:
        if not frontier or each.n_inputs < frontier[-1].n_inputs:
            frontier.append(each)
    taken = {each.id for each in frontier}
    rest = [_Individual(e, _LossAndSize((e.fitness, e.n_inputs, e.n_weights))) for e in ranked if e.id not in taken]
    chosen = tools.selNSGA2(rest, size) if len(rest) > size else rest
    return frontier + [individual.evaluation for individual in chosen]


def bars(population: Population) -> tuple[float, ...]:
    """For each fold but the last, the summed loss past which a candidate is most unlikely to earn a place."""
    if len(population) < 8:
        return ()
    leaders = population[: max(6, int(len(population) * T.get("lead", 0.5)))]
    folds = len(leaders[0].fold_losses)
    return tuple(
        T.get("margin", 1.03) * max(sum(each.fold_losses[:count]) for each in leaders) for count in range(1, folds)
    )
