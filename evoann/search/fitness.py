"""The evaluator: train a candidate on each fold, and score it on the rows that the fold held back."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evoann.errors import EvoANNError
from evoann.families.genome import Genome, Trained, Training, refuse_divergence
from evoann.model.activations import softmax
from evoann.model.weights import Weights
from evoann.scoring import metrics
from evoann.search.deadline import Check
from evoann.search.history import Evaluation
from evoann.search.problem import Problem
from evoann.search.space import SearchSpace


def train(
    genome: Genome,
    problem: Problem,
    space: SearchSpace,
    fold: int | None,
    rows: np.ndarray,
    parents: Sequence[Weights],
    rng: np.random.Generator,
    check: Check,
) -> Trained:
    """On these rows, in the fold's coding. The result can predict."""
    coding, x = problem.coded(genome, fold, check)
    targets = problem.targets(problem.target_coding(genome))
    training = Training(problem, space, coding, x, targets, rows, parents, rng, check)
    trained = genome.train(training)
    return trained._replace(predict=trained.predict or (lambda new: trained.network.apply(training.inputs(new))))


@dataclass(frozen=True)
class EvaluationTask:
    candidate: Evaluation
    space: SearchSpace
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
        logarithm = problem.target_coding(genome)
        networks, heritable, predictions, losses = [], [], [], []
        for number, fold in enumerate(problem.folds):
            parents = genome.weights[number : number + 1]
            network, weights, predict = train(genome, problem, self.space, number, fold.train, parents, rng, check)
            assert predict
            outputs = predict(fold.validation)
            refuse_divergence(outputs)
            if logarithm:
                outputs = logarithm.apply(outputs)
            if genome.network_per_fold or not number:
                networks.append(network)
            if weights:
                heritable.append(weights)
            predictions.append(softmax(outputs) if problem.classify else outputs)
            loss = fold_loss(problem.y[fold.validation], predictions[-1], problem.weights_of(fold.validation))
            losses.append(round(loss, 6))
            if number < len(self.drop_thresholds) and sum(losses) > self.drop_thresholds[number]:
                break
        n_inputs = len(genome.inputs(problem.n_inputs))
        result = replace(self.candidate, fold_losses=tuple(losses), n_inputs=n_inputs, n_weights=networks[0].size)
        if len(losses) < len(problem.folds):
            return replace(result.without_arrays(), status="dropped")
        pooled = np.concatenate(predictions)
        return replace(
            result,
            genome=replace(genome, weights=tuple(heritable)),
            status="ok",
            fitness=_checked_fitness(problem, pooled),
            networks=tuple(networks) if genome.network_per_fold else (),
            predictions=np.ascontiguousarray(pooled, np.float32),
        )


def _checked_fitness(problem: Problem, predictions: np.ndarray) -> float:
    try:
        fitness = problem.fitness(predictions)
    except Exception as error:  # a user's metric may raise anything
        raise EvoANNError(f"the metric raised {error!r}") from error
    if not np.isfinite(fitness):
        raise EvoANNError(f"the metric gave {fitness}")
    return fitness
