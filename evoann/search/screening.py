"""Rankings of the inputs, by recursive elimination with small networks. Masks under a cap start from these."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evoann.genome import Genome, Weights
from evoann.search.effort import afford, allowance
from evoann.search.fitness import Check, fit_network
from evoann.search.masks import input_strengths
from evoann.search.problem import Problem
from evoann.space import load_space

Rankings = tuple[tuple[int, ...], ...]

# One for straight effects, one for curved ones, one for interactions.
PROBES = (
    Genome(coding="asinh", epochs=60, learning_rate=0.02, weight_decay=0.3, sparsity=0.01, noise=0.3),
    Genome(coding="bins3", epochs=60, learning_rate=0.02, weight_decay=0.3, sparsity=0.03, noise=0.3),
    Genome(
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
    kept = count
    while kept > 1:
        for order, probe in zip(orders, PROBES, strict=True):
            mask = np.sort(order[:kept])
            probe = replace(probe, mask=tuple(mask.tolist()), batch_size=int(np.clip(len(problem.rows) // 50, 32, 512)))
            probe = afford(probe, 3 * allowance(0, problem, space), problem, space)
            networks = []
            for number, fold in enumerate(problem.folds):
                coding, x = problem.coded(probe, number, check)
                networks.append(fit_network(problem, probe, coding, x, fold.train, None, "inherited", rng, check)[2])
            order[:kept] = mask[np.argsort(-input_strengths(networks, count)[mask], kind="stable")]
        yield _with_consensus(orders)
        kept = int(kept * (0.5 if kept > 200 else 0.75))


def _by_correlation(problem: Problem) -> np.ndarray:
    coding, x = problem.coded(Genome(coding="robust"), 0)
    step = 1 + len(x) // 5000
    x, y = x[::step, : len(coding.columns)], problem.targets[::step]
    effects = (y - y.mean(axis=0)).T @ x / (x.std(axis=0) + 1e-6)
    linear = Weights(coding.columns, (np.pad(effects, ((0, 0), (0, 1))),))
    return np.argsort(-input_strengths([linear], problem.n_inputs), kind="stable")


def _with_consensus(orders: list[np.ndarray]) -> Rankings:
    places = np.array([np.argsort(order) for order in orders])
    consensus = np.argsort(np.log(places + 2).mean(axis=0), kind="stable")
    return tuple(tuple(order.tolist()) for order in (consensus, *orders))
