"""Rankings of the inputs, by recursive elimination with small networks. Masks under a cap start from these."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from evoann.families.dense.genome import DenseGenome
from evoann.model.weights import Weights
from evoann.search.deadline import Check
from evoann.search.fitness import train
from evoann.search.masks import Rankings, input_strengths
from evoann.search.plan import allowance
from evoann.search.problem import Problem
from evoann.search.space import load_space

PROBE_ALLOWANCES = 3  # a probe sees every input at first, so it may cost more than a first candidate
PROBE_BATCHES = 50  # in an epoch, within the range of sizes below
PROBE_BATCH_SIZES = (32, 512)
MANY_INPUTS = 200  # above this, most inputs are noise, and each round can drop more of them
KEPT_OF_MANY, KEPT_OF_FEW = 0.5, 0.75
CORRELATION_ROWS = 5000  # plenty for a first ranking
RANK_OFFSET = 2  # added before taking logs, so that one probe's first place cannot outvote the others

# One for straight effects, one for curved ones, one for interactions.
PROBES = (
    DenseGenome(coding="asinh", epochs=60, learning_rate=0.02, weight_decay=0.3, sparsity=0.01, noise=0.3),
    DenseGenome(coding="bins3", epochs=60, learning_rate=0.02, weight_decay=0.3, sparsity=0.03, noise=0.3),
    DenseGenome(
        coding="asinh",
        hidden=(32,),
        activations=("relu",),
        epochs=100,
        learning_rate=0.02,
        weight_decay=0.1,
        sparsity=0.1,
        noise=0.1,
    ),
)


def screen(problem: Problem, seed: tuple[int, ...], check: Check) -> Iterator[Rankings]:
    """Ever better rankings: first by correlation, then after each round of elimination. The consensus comes first."""
    rng, count = np.random.default_rng(seed), problem.n_inputs
    space = load_space()
    orders = list(np.tile(_by_correlation(problem), (len(PROBES), 1)))
    yield _with_consensus(orders)
    batch_size = int(np.clip(len(problem.rows) // PROBE_BATCHES, *PROBE_BATCH_SIZES))
    for kept in _kept_in_each_round(count):
        for order, probe in zip(orders, PROBES, strict=True):
            mask = np.sort(order[:kept])
            probe = replace(probe, mask=tuple(mask.tolist()), batch_size=batch_size)
            probe = probe.cut_to_fit(PROBE_ALLOWANCES * allowance(0, problem, space), problem, space)
            networks = [
                cast(Weights, train(probe, problem, space, number, fold.train, (), rng, check).heritable)
                for number, fold in enumerate(problem.folds)
            ]
            order[:kept] = mask[np.argsort(-input_strengths(networks, count)[mask], kind="stable")]
        yield _with_consensus(orders)


def count_rounds(inputs: int) -> int:
    """How many rankings `screen` yields, if it is not stopped."""
    return 1 + len(list(_kept_in_each_round(inputs)))


def _kept_in_each_round(kept: int) -> Iterator[int]:
    while kept > 1:
        yield kept
        kept = int(kept * (KEPT_OF_MANY if kept > MANY_INPUTS else KEPT_OF_FEW))


def _by_correlation(problem: Problem) -> np.ndarray:
    coding, x = problem.coded(DenseGenome(coding="robust"), 0)
    step = 1 + len(x) // CORRELATION_ROWS
    x = x[::step, : len(coding.columns)]
    y = problem.targets()[::step]
    effects = (y - y.mean(axis=0)).T @ x / (x.std(axis=0) + 1e-6)
    linear = Weights(coding.columns, (np.pad(effects, ((0, 0), (0, 1))),))
    return np.argsort(-input_strengths([linear], problem.n_inputs), kind="stable")


def _with_consensus(orders: list[np.ndarray]) -> Rankings:
    """The orders, after their consensus: the order by geometric mean of places."""
    places = np.array([np.argsort(order) for order in orders])
    consensus = np.argsort(np.log(places + RANK_OFFSET).mean(axis=0), kind="stable")
    return tuple(tuple(order.tolist()) for order in (consensus, *orders))
