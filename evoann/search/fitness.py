"""The evaluator: train a candidate on each fold, and score it on the rows that the fold held back."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from evoann import metrics
from evoann.data.coding import Coding
from evoann.errors import EvoANNError
from evoann.genome import Evaluation, Genome, Weights
from evoann.network.net import Net
from evoann.network.starting import random_start
from evoann.network.training import train
from evoann.search.problem import Problem

Check = Callable[[], None]


class Stopped(Exception):
    """Raised by a check, to abandon work in hand."""


@dataclass(frozen=True)
class Job:
    candidate: Evaluation
    mode: str  # the space's `weights`
    seed: tuple[int, ...]
    bars: tuple[float, ...] = ()  # give up when the losses so far add up to more than the fold's bar

    def __call__(self, problem: Problem, check: Check) -> Evaluation:
        began = time.perf_counter()
        try:
            with np.errstate(all="ignore"):
                result = self._evaluate(problem, check)
        except EvoANNError as error:
            result = replace(self.candidate.light(), status="failed", error=str(error))
        return replace(result, seconds=round(time.perf_counter() - began, 5))

    def _evaluate(self, problem: Problem, check: Check) -> Evaluation:
        genome, rng = self.candidate.genome, np.random.default_rng(self.seed)
        starts, networks, predictions, losses = [], [], [], []
        for number, fold in enumerate(problem.folds):
            coding, x = problem.coded(genome, number, check)
            parent = genome.weights[number] if genome.weights else None
            net, start, network = fit_network(problem, genome, coding, x, fold.train, parent, self.mode, rng, check)
            outputs = net.predict(network.flat(), x, fold.validation)
            if not np.all(np.abs(outputs) < 1e8):
                raise EvoANNError(_DIVERGED)
            predicted = metrics.softmax(outputs) if problem.classify else outputs
            losses.append(
                round(
                    (metrics.log_loss if problem.classify else metrics.rmse)(problem.y[fold.validation], predicted), 6
                )
            )
            starts.append(start)
            networks.append(network)
            predictions.append(predicted)
            if number < len(self.bars) and sum(losses) > self.bars[number]:
                break
        sizes = {"n_inputs": len(genome.inputs(problem.n_inputs)), "n_weights": networks[0].size}
        if len(losses) < len(problem.folds):
            return replace(self.candidate.light(), status="dropped", fold_losses=tuple(losses), **sizes)  # type: ignore[arg-type]
        pooled = np.concatenate(predictions)
        try:
            fitness = problem.fitness(pooled)
        except Exception as error:  # a user's metric may raise anything
            raise EvoANNError(f"the metric raised {error!r}") from error
        if not np.isfinite(fitness):
            raise EvoANNError(f"the metric gave {fitness}")
        return replace(
            self.candidate,
            genome=replace(genome, weights=tuple(starts if self.mode == "initial" else networks)),
            status="ok",
            fitness=fitness,
            fold_losses=tuple(losses),
            networks=tuple(networks),
            predictions=np.ascontiguousarray(pooled, np.float32),
            **sizes,  # type: ignore[arg-type]
        )


_DIVERGED = "training diverged. Lower the learning rate, or use a coding that scales the inputs"


def fit_network(
    problem: Problem,
    genome: Genome,
    coding: Coding,
    x: np.ndarray,
    rows: np.ndarray,
    parent: Weights | None,
    mode: str,
    rng: np.random.Generator,
    check: Check,
) -> tuple[Net, Weights, Weights]:
    """Train on these rows, from the parent's weights or afresh. Gives the starting and the trained weights."""
    units = (*genome.hidden, problem.outputs.count)
    net = Net((len(coding.columns), *units), genome.activations, problem.loss)
    start = random_start(net.sizes, rng) if parent is None else parent.aligned(coding.columns).flat()
    trained = train(
        net, genome, start.copy(), x, problem.targets, rows, rng, check=check, gradient_free=mode == "evolved"
    )
    if not np.abs(trained.weights).max() < 1e8:
        raise EvoANNError(_DIVERGED)
    return (
        net,
        Weights.from_flat(coding.columns, units, start),
        Weights.from_flat(coding.columns, units, trained.weights),
    )
