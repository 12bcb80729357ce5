"""How much arithmetic a candidate may use. Counted from its genes, never from the clock, so results repeat."""

import math
from dataclasses import replace
from itertools import pairwise

from evoann.data.coding import parse_coding
from evoann.genome import Genome
from evoann.search.problem import Problem
from evoann.space import SearchSpace, Start

_SECONDS_A_PRODUCT = 4e-11  # one weight on one row, forward and back; costs are in seconds of a nominal core
_FEWEST_STEPS = 100


def fit_space(space: SearchSpace, problem: Problem, cap: int) -> SearchSpace:
    """The part of the space that makes sense for a table of this size."""
    rows = len(problem.folds[0].train)
    batch = (space.clamp("batch_size", rows // 100), space.clamp("batch_size", max(32, rows // 4)))
    fewest = space.clamp("epochs", math.ceil(_FEWEST_STEPS / math.ceil(rows / batch[0])))
    share = cap / problem.n_inputs

    def suits(coding: str) -> bool:
        kind, count = parse_coding(coding)
        width = problem.coded_width(coding, None) * share
        if kind == "bins":
            return count <= max(24, rows / 100) and width <= 1600 and width * rows <= 6e7
        if kind in ("pca", "whiten"):
            return 1.5 * count < cap and min(cap, rows) ** 2 * cap <= 3e8
        return True

    codings = tuple(filter(suits, space.codings)) or space.codings[:1]
    usable = (start for start in space.start if start.coding in codings or start.coding not in space.codings)
    starts = [_eased(start, rows, math.ceil(rows / batch[0])) for start in usable]
    narrowed = {"batch_size": batch, "epochs": (fewest, space.epochs[1]), "codings": codings, "start": tuple(starts)}
    return space.model_copy(update=narrowed)


def _eased(start: Start, rows: int, steps: int) -> Start:
    """More rows need less holding back, and a linear model settles within a few thousand steps."""
    ease = min(1.0, (1500 / rows) ** 0.5)
    powers = {"weight_decay": 1, "sparsity": 2, "dropout": 1, "noise": 1}
    genes = {gene: float(f"{getattr(start, gene) * ease**power:.3g}") for gene, power in powers.items()}
    if not start.hidden and start.trainer == "adam" and rows > 1500:
        genes["epochs"] = min(start.epochs, math.ceil(3000 / steps))
    return start.model_copy(update=genes)


def epoch_cost(genome: Genome, problem: Problem, space: SearchSpace) -> float:
    """Of one epoch on one fold."""
    rows = len(problem.folds[0].train)
    sizes = (problem.coded_width(genome.coding, genome.mask), *genome.hidden, problem.outputs.count)
    weights = sum(units * (inputs + 8) for inputs, units in pairwise(sizes))
    row = weights + 12 * sum(sizes) + 100
    if space.weights == "evolved":
        products = 12 * (rows * row / 2.5 + 2e5)
    elif genome.trainer == "lm":
        small, large = sorted((sum(u * (i + 1) for i, u in pairwise(sizes)), rows * sizes[-1]))
        products = small * large * (small / 3 + 40) + small**3 / 2 + 3e6
    elif genome.trainer in ("gdx", "cgf"):
        products = (rows * row + 4e5) * (3 if genome.trainer == "cgf" else 1)
    else:
        products = rows * row + math.ceil(rows / genome.batch_size) * (12 * weights + 3000)
    return products * _SECONDS_A_PRODUCT


def cost(genome: Genome, problem: Problem, space: SearchSpace) -> float:
    """Of training on one fold."""
    return genome.epochs * epoch_cost(genome, problem, space)


def allowance(number: int, problem: Problem, space: SearchSpace) -> float:
    """For one fold of candidate `number`. It grows as the search goes on, so any budget is spent well."""
    rows = len(problem.folds[0].train)
    if problem.large:  # few evaluations fit in any budget, so each must count
        first, doubling = 0.001 * rows**0.5, 8
    else:
        first, doubling = 0.00015 * max(rows, 100) ** 0.5, 50
    return space.effort * first * min(1 + number / doubling, 12)


def afford(genome: Genome, limit: float, problem: Problem, space: SearchSpace) -> Genome:
    """Cut the epochs to fit the limit; once too few would be left to learn from, narrow the layers."""
    minibatch = genome.trainer in ("adam", "sgd")
    steps = math.ceil(len(problem.folds[0].train) / genome.batch_size) if minibatch else 8
    enough = space.clamp("epochs", min(genome.epochs, math.ceil(2 * _FEWEST_STEPS / steps)))
    while (epochs := int(limit / epoch_cost(genome, problem, space))) < enough:
        narrower = tuple(space.clamp("width", max(int(width * 0.8), min(width, 8))) for width in genome.hidden)
        if narrower == genome.hidden:
            break
        genome = replace(genome, hidden=narrower)
    return replace(genome, epochs=space.clamp("epochs", min(genome.epochs, epochs)))
