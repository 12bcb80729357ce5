"""From a population to a model: which networks are in the ensemble, and how sure it may be."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evoann.errors import EvoANNError
from evoann.model.activations import sharpen
from evoann.model.coding import Coding
from evoann.model.ensemble import Member
from evoann.model.genome import Weights
from evoann.search.deadline import Check
from evoann.search.fitness import fit_network
from evoann.search.history import Evaluation, Population
from evoann.search.problem import Problem

BAGS = 24  # of greedy selection: enough for the shares to settle
PICKS_PER_BAG = 16  # with replacement, so a bag weighs a genome in sixteenths
LEFT_OUT_SHARE = 0.2  # of the population in each bag, so that no lucky genome leads them all
ROW_BLOCKS = 64  # rows are resampled in this many blocks, which keeps the cost of a bag independent of the rows
MIN_CLAIM = 0.25  # of an even share: a network that would weigh less is not worth its time in prediction

MAX_ERROR_DEGREES = 4  # repeated folds reuse their rows, so they narrow the standard error no further
# Floors of that standard error: separable classes leave no error at all, and one fold leaves none to measure.
MIN_LOG_LOSS_ERROR = 0.03
MIN_RELATIVE_RMSE_ERROR = 0.02

SHARPNESSES = np.exp(np.linspace(-0.7, 0.7, 15))  # from half to double; trained networks are seldom further off
SHARPNESS_PRIOR = 3  # the penalty on log(sharpness)², worth three rows' error, holds it near 1 where rows are few
MAX_CALIBRATION_ROWS = 5000  # plenty to fit one number


def within_cap(population: Population, max_inputs: int, n_inputs: int) -> Population:
    """The best genomes that together need no more than `max_inputs` of the table's `n_inputs`."""
    if max_inputs >= n_inputs:
        return population
    needed: set[int] = set()
    chosen = []
    for each in population:
        if len(joined := needed.union(each.genome.inputs(n_inputs))) <= max_inputs:
            needed = joined
            chosen.append(each)
    return tuple(chosen)


def as_good_as_best(population: Population, classify: bool) -> list[Evaluation]:
    """Those whose validation loss is within one standard error of the best's."""
    best = np.array(population[0].fold_losses)
    floor = MIN_LOG_LOSS_ERROR if classify else MIN_RELATIVE_RMSE_ERROR * best.mean()
    error = max(best.std() / np.sqrt(np.clip(len(best) - 1, 1, MAX_ERROR_DEGREES)), floor)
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
    blocks = [block.reshape(count, -1) for block in np.array_split(errors, min(len(y), ROW_BLOCKS), axis=1)]
    block_weights = rng.exponential(size=(BAGS, len(blocks)))  # the Bayesian bootstrap
    # With G the products of the genomes' errors, adding genome i to `picks` adds G[i, i] + 2 (G picks)[i].
    grams = np.tensordot(block_weights, np.array([block @ block.T for block in blocks]), 1)
    left_out = np.where(rng.random((BAGS, count)) < LEFT_OUT_SHARE, np.inf, 0)
    left_out[np.isinf(left_out).all(axis=1)] = 0
    picks, own_errors = np.zeros((BAGS, count)), np.einsum("bii->bi", grams) + left_out
    for _ in range(PICKS_PER_BAG):
        added_errors = own_errors + 2 * np.einsum("bij,bj->bi", grams, picks)
        picks[np.arange(BAGS), added_errors.argmin(axis=1)] += 1
    return picks.sum(axis=0) / picks.sum()


def choose_sharpness(probabilities: np.ndarray, problem: Problem) -> float:
    """Temperature scaling: the power of the validation probabilities that gives the lowest Brier score."""
    y, probabilities = problem.validation_y[:MAX_CALIBRATION_ROWS], probabilities[:MAX_CALIBRATION_ROWS]
    truth, weights = np.eye(problem.outputs.count)[y], problem.class_weights[y]
    losses = [weights @ ((sharpen(probabilities, power) - truth) ** 2).sum(axis=1) for power in SHARPNESSES]
    return float(SHARPNESSES[np.argmin(np.array(losses) + SHARPNESS_PRIOR * np.log(SHARPNESSES) ** 2)])


@dataclass(frozen=True)
class PlannedMember:
    """One network of the final model: a genome, the fold whose network it starts from, and its share."""

    evaluation: Evaluation
    fold: int
    share: float

    def as_validated(self, problem: Problem) -> Member:
        """The fold's network, with no further training."""
        genome, network = self.evaluation.genome, self.evaluation.networks[self.fold]
        coding = problem.coding(genome, self.fold)
        return self.member(problem, coding, network.aligned(coding.columns))

    def member(self, problem: Problem, coding: Coding, weights: Weights) -> Member:
        genome = self.evaluation.genome
        return Member(
            self.evaluation.id, self.share, coding, genome.activations, weights, problem.target_coding(genome)
        )


def plan_members(population: Sequence[Evaluation], shares: np.ndarray, size: int, folds: int) -> list[PlannedMember]:
    """At most `size` networks, apportioned by share (Sainte-Laguë), the largest shares first.

    A genome has one network for each fold, so it takes at most `folds` places.
    """
    places = np.zeros(len(shares), int)
    order = []
    for _ in range(size):
        claims = np.where(places < folds, shares / (2 * places + 1), 0)
        if claims.max() < MIN_CLAIM / size:
            break
        order.append(int(claims.argmax()))
        places[order[-1]] += 1
    total = shares[places > 0].sum()
    # Each genome begins at another fold, so that no rows are left out of every network.
    next_fold = {genome: fold for fold, genome in enumerate(dict.fromkeys(order))}
    members = []
    for genome in order:
        share = float(shares[genome] / total / places[genome])
        members.append(PlannedMember(population[genome], next_fold[genome] % folds, share))
        next_fold[genome] += 1
    return members


@dataclass(frozen=True)
class RefitTask:
    """Training a planned member on all the search's rows."""

    planned: PlannedMember
    weight_mode: str
    seed: tuple[int, ...]

    def __call__(self, problem: Problem, check: Check) -> Member | None:
        """None if it diverged, or outgrew its trainer."""
        evaluation, genome = self.planned.evaluation, self.planned.evaluation.genome
        # What a lineage has learnt cannot be had again from its genes, and a large table has no time to start over.
        fold = self.planned.fold if evaluation.inherited or problem.large else None
        parent = None if fold is None else genome.weights[fold]
        rows, rng = np.arange(len(problem.rows)), np.random.default_rng(self.seed)
        try:
            with np.errstate(all="ignore"):
                fitted = fit_network(problem, genome, fold, rows, parent, self.weight_mode, rng, check)
        except EvoANNError:
            return None
        return self.planned.member(problem, fitted.coding, fitted.trained)
