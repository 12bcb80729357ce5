"""From a population to a model: who is in the ensemble, and how sure it may be."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evoann.errors import EvoANNError
from evoann.genome import Evaluation
from evoann.model import Member, sharpen
from evoann.search.fitness import Check, fit_network
from evoann.search.population import Population
from evoann.search.problem import Problem

BAGS, PICKS, LEFT_OUT = 24, 16, 0.2


def within_cap(population: Population, cap: int, count: int) -> Population:
    """The best genomes that together need no more than `cap` inputs."""
    if cap >= count:
        return population
    needed: set[int] = set()
    chosen = []
    for each in population:
        if len(joined := needed.union(each.genome.inputs(count))) <= cap:
            needed = joined
            chosen.append(each)
    return tuple(chosen)


def as_good_as_best(population: Population, classify: bool) -> list[Evaluation]:
    """Those whose validation loss is within one standard error of the best's."""
    best = np.array(population[0].fold_losses)
    # Separable classes leave no error at all, and one fold none to measure.
    error = max(best.std() / np.sqrt(np.clip(len(best) - 1, 1, 4)), 0.03 if classify else 0.02 * best.mean())
    return [each for each in population if np.mean(each.fold_losses) <= best.mean() + error]


def choose_shares(population: Population, problem: Problem, rng: np.random.Generator) -> np.ndarray:
    """Bagged greedy selection (Caruana et al. 2004) on the squared error of validation predictions.

    Each bag sees resampled rows and part of the population, so a genome that was merely lucky gets a small share.
    """
    y, count = problem.validation_y, len(population)
    truth = np.eye(problem.outputs.count, dtype=np.float32)[y] if problem.classify else y.astype(np.float32)
    errors = np.array([each.predictions for each in population]) - truth
    if problem.classify:
        errors *= np.sqrt(problem.class_weights[y])[:, None]
    blocks = [block.reshape(count, -1) for block in np.array_split(errors, min(len(y), 64), axis=1)]
    resampled = rng.exponential(size=(BAGS, len(blocks)))
    grams = np.tensordot(resampled, np.array([block @ block.T for block in blocks]), 1)
    left_out = np.where(rng.random((BAGS, count)) < LEFT_OUT, np.inf, 0)
    left_out[np.isinf(left_out).all(axis=1)] = 0
    picks, own = np.zeros((BAGS, count)), np.einsum("bii->bi", grams) + left_out
    for _ in range(PICKS):
        picks[np.arange(BAGS), (own + 2 * np.einsum("bij,bj->bi", grams, picks)).argmin(axis=1)] += 1
    return picks.sum(axis=0) / picks.sum()


def choose_sharpness(predictions: np.ndarray, problem: Problem) -> float:
    """The power of the probabilities that fits validation rows best, held near 1 where those rows are few."""
    y, powers = problem.validation_y[:5000], np.exp(np.linspace(-0.7, 0.7, 15))
    truth, weights = np.eye(problem.outputs.count)[y], problem.class_weights[y]
    losses = [weights @ ((sharpen(predictions[:5000], power) - truth) ** 2).sum(axis=1) for power in powers]
    return float(powers[np.argmin(np.array(losses) + 3 * np.log(powers) ** 2)])


@dataclass(frozen=True)
class Seat:
    """One network of the final model: a genome, the fold whose network it starts from, and its share."""

    evaluation: Evaluation
    fold: int
    share: float

    def member(self, problem: Problem) -> Member:
        """The fold's network as it was validated."""
        genome, network = self.evaluation.genome, self.evaluation.networks[self.fold]
        return Member(self.evaluation.id, self.share, problem.coding(genome, self.fold), genome.activations, network)


@dataclass(frozen=True)
class Refit:
    """Training a seat's network on all the search's rows."""

    seat: Seat
    mode: str
    seed: tuple[int, ...]

    def __call__(self, problem: Problem, check: Check) -> Member:
        evaluation, fold, rng = self.seat.evaluation, self.seat.fold, np.random.default_rng(self.seed)
        # What a lineage has learnt cannot be had again from its genes, and a large table has no time to start over.
        genome, fresh = evaluation.genome, not (evaluation.inherited or problem.large)
        coding, x = problem.coded(genome, None if fresh else fold, check)
        parent = None if fresh else genome.weights[fold]
        try:
            with np.errstate(all="ignore"):
                network = fit_network(problem, genome, coding, x, np.arange(len(x)), parent, self.mode, rng, check)[2]
        except EvoANNError:  # it diverged, or outgrew its trainer
            return self.seat.member(problem)
        return Member(evaluation.id, self.seat.share, coding, genome.activations, network)


def seat(population: Sequence[Evaluation], shares: np.ndarray, size: int, folds: int) -> list[Seat]:
    """At most `size` networks, dealt out by share (Sainte-Laguë), the largest shares first."""
    counts = np.zeros(len(shares), int)
    order = []
    for _ in range(size):
        claims = np.where(counts < folds, shares / (2 * counts + 1), 0)
        if claims.max() < 0.25 / size:
            break
        order.append(int(claims.argmax()))
        counts[order[-1]] += 1
    total = shares[counts > 0].sum()
    turn = {i: place for place, i in enumerate(dict.fromkeys(order))}
    return [
        Seat(population[i], (turn[i] + order[:place].count(i)) % folds, float(shares[i] / total / counts[i]))
        for place, i in enumerate(order)
    ]
