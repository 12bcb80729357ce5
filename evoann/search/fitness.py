"""The evaluator: train a candidate on each fold, and score it on the rows that the fold held back."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from evoann.errors import EvoANNError
from evoann.families.radial.network import RadialNetwork
from evoann.model.activations import softmax
from evoann.model.coding import Coding
from evoann.model.genome import Genome, Weights
from evoann.network.net import Net
from evoann.network.starting import random_start
from evoann.network.training import train
from evoann.scoring import metrics
from evoann.search.deadline import Check
from evoann.search.history import Evaluation
from evoann.search.operators.dense_weights import resize
from evoann.search.problem import Problem
from evoann.search.radial import fit_radial

DIVERGENCE_LIMIT = 1e8  # inputs and targets are near 1, so a larger weight or output means that training diverged
_DIVERGED = "training diverged. Lower the learning rate, or use a coding that scales the inputs"


class FittedNetwork(NamedTuple):
    predict: Callable[[np.ndarray], np.ndarray]  # from rows of the search to the last layer's outputs
    coding: Coding
    starting: Weights
    trained: Weights
    radial: RadialNetwork | None = None  # `trained` then holds only what a child may inherit

    @property
    def size(self) -> int:
        return (self.radial or self.trained).size


def fit_network(
    problem: Problem,
    genome: Genome,
    fold: int | None,
    rows: np.ndarray,
    parents: Sequence[Weights],
    weight_mode: str,
    rng: np.random.Generator,
    check: Check,
) -> FittedNetwork:
    """Train on these rows, in the fold's coding, afresh or from a parent. A radial network may have several."""
    coding, x = problem.coded(genome, fold, check)
    if genome.is_radial:
        radial, learnt = fit_radial(problem, genome, coding, x, rows, parents, rng, check)
        return FittedNetwork(lambda new: radial.apply(x[new, : len(coding.columns)]), coding, learnt, learnt, radial)
    units = (*genome.hidden, problem.outputs.count)
    net = Net((len(coding.columns), *units), genome.activations, problem.loss)
    start = (
        resize(parents[0], genome.hidden, rng).aligned(coding.columns).flat()
        if parents
        else random_start(net.sizes, rng)
    )
    gradient_free = weight_mode == "evolved"
    targets = problem.kernel_targets(problem.target_coding(genome))
    trained = train(net, genome, start.copy(), x, targets, rows, rng, check=check, gradient_free=gradient_free)
    _refuse_divergence(trained.weights)
    before, after = (Weights.from_flat(coding.columns, units, flat) for flat in (start, trained.weights))
    return FittedNetwork(partial(net.predict, trained.weights, x), coding, before, after)


@dataclass(frozen=True)
class EvaluationTask:
    candidate: Evaluation
    weight_mode: str  # the space's `weights`
    seed: tuple[int, ...]
    drop_thresholds: tuple[float, ...] = ()  # give up after fold k if the losses so far add up to more than the k-th

    def __call__(self, problem: Problem, check: Check) -> Evaluation:
        began = time.perf_counter()
        try:
            with np.errstate(all="ignore"):
                result = self._evaluate(problem, check)
        except EvoANNError as error:
            result = replace(self.candidate.without_arrays(), status="failed", error=str(error))
        return replace(result, seconds=round(time.perf_counter() - began, 5))

    def _evaluate(self, problem: Problem, check: Check) -> Evaluation:
        genome, rng = self.candidate.genome, np.random.default_rng(self.seed)
        fold_loss = metrics.log_loss if problem.classify else metrics.rmse
        starting, trained, sizes, predictions, losses = [], [], [], [], []
        for number, fold in enumerate(problem.folds):
            parent = genome.weights[number : number + 1]
            fitted = fit_network(problem, genome, number, fold.train, parent, self.weight_mode, rng, check)
            outputs = fitted.predict(fold.validation)
            _refuse_divergence(outputs)
            if logarithm := problem.target_coding(genome):
                outputs = logarithm.apply(outputs)
            starting.append(fitted.starting)
            trained.append(fitted.trained)
            sizes.append(fitted.size)
            predictions.append(softmax(outputs) if problem.classify else outputs)
            loss = fold_loss(problem.y[fold.validation], predictions[-1], problem.weights_of(fold.validation))
            losses.append(round(loss, 6))
            if number < len(self.drop_thresholds) and sum(losses) > self.drop_thresholds[number]:
                break
        n_inputs = len(genome.inputs(problem.n_inputs))
        result = replace(self.candidate, fold_losses=tuple(losses), n_inputs=n_inputs, n_weights=sizes[0])
        if len(losses) < len(problem.folds):
            return replace(result.without_arrays(), status="dropped")
        pooled = np.concatenate(predictions)
        heritable = starting if self.weight_mode == "initial" else trained
        return replace(
            result,
            genome=replace(genome, weights=tuple(heritable)),
            status="ok",
            fitness=_checked_fitness(problem, pooled),
            networks=tuple(trained),
            predictions=np.ascontiguousarray(pooled, np.float32),
        )


def _refuse_divergence(values: np.ndarray) -> None:
    if not np.all(np.abs(values) < DIVERGENCE_LIMIT):  # NaN fails this too
        raise EvoANNError(_DIVERGED)


def _checked_fitness(problem: Problem, predictions: np.ndarray) -> float:
    try:
        fitness = problem.fitness(predictions)
    except Exception as error:  # a user's metric may raise anything
        raise EvoANNError(f"the metric raised {error!r}") from error
    if not np.isfinite(fitness):
        raise EvoANNError(f"the metric gave {fitness}")
    return fitness
