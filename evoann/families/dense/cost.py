"""What training a dense network costs, in products. The constants approximate the kernel's times on one core."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

from evoann.families.genome import SECONDS_PER_PRODUCT

if TYPE_CHECKING:
    from evoann.families.dense.genome import DenseGenome
    from evoann.search.problem import Problem
    from evoann.search.space import SearchSpace

PADDING_INPUTS = 8  # a unit's inputs are filled up to whole vectors
ACTIVATION_PRODUCTS = 12  # one unit's activation on one row
ROW_PRODUCTS = 100  # gathering one row and comparing its outputs
UPDATE_PRODUCTS = 12  # updating one weight
STEP_PRODUCTS = 3000  # the fixed cost of one minibatch
GRADIENT_CALL_PRODUCTS = 4e5  # the Python around one full-batch gradient
LINE_SEARCH_GRADIENTS = 3  # that an epoch of conjugate gradients takes
MUTATIONS_PER_EPOCH = 12  # tried without gradients: eight rounds, half of which also try the mirrored step
FORWARD_SPEEDUP = 2.5  # of a forward pass alone, over one that also goes back
LOSS_CALL_PRODUCTS = 2e5  # the Python around one forward pass
JACOBIAN_PRODUCTS = 40  # filling one cell of Levenberg-Marquardt's Jacobian
MARQUARDT_CALL_PRODUCTS = 3e6  # the NumPy around one of its steps

ENOUGH_STEPS = 200  # with fewer updates a network is undertrained, and a narrower one does better
FULL_BATCH_STEP_WORTH = 8  # a full-batch epoch gets about as far as this many minibatch steps
NARROWING = 0.8  # of each width at a time: small enough steps to land near the allowance
MIN_NARROWED_WIDTH = 8  # a narrower layer still fills one vector, so it saves nothing


def epoch_cost(genome: "DenseGenome", problem: "Problem", space: "SearchSpace") -> float:
    """In seconds, of one epoch on one fold."""
    rows = problem.training_rows
    sizes = (problem.coded_width(genome), *genome.hidden, problem.outputs.count)
    padded_weights = sum(units * (inputs + PADDING_INPUTS) for inputs, units in pairwise(sizes))
    one_pass = rows * (padded_weights + ACTIVATION_PRODUCTS * sum(sizes) + ROW_PRODUCTS)
    if space.weights == "evolved":
        products = MUTATIONS_PER_EPOCH * (one_pass / FORWARD_SPEEDUP + LOSS_CALL_PRODUCTS)
    elif genome.trainer == "lm":
        weights = sum(units * (inputs + 1) for inputs, units in pairwise(sizes))
        short, long = sorted((weights, rows * sizes[-1]))  # the Jacobian's sides; the shorter sets the system solved
        products = short * long * (short / 3 + JACOBIAN_PRODUCTS) + short**3 / 2 + MARQUARDT_CALL_PRODUCTS
    elif genome.trainer == "cgf":
        products = (one_pass + GRADIENT_CALL_PRODUCTS) * LINE_SEARCH_GRADIENTS
    elif genome.trainer == "gdx":
        products = one_pass + GRADIENT_CALL_PRODUCTS
    else:
        products = one_pass + math.ceil(rows / genome.batch_size) * (UPDATE_PRODUCTS * padded_weights + STEP_PRODUCTS)
    return products * SECONDS_PER_PRODUCT


def cut_to_fit(genome: "DenseGenome", limit: float, problem: "Problem", space: "SearchSpace") -> "DenseGenome":
    """Cut the epochs to fit the limit. Once too few would be left to learn from, narrow the layers."""
    if genome.trainer in ("adam", "sgd"):
        steps_per_epoch = math.ceil(problem.training_rows / genome.batch_size)
    else:
        steps_per_epoch = FULL_BATCH_STEP_WORTH
    enough_epochs = space.clamp("epochs", min(genome.epochs, math.ceil(ENOUGH_STEPS / steps_per_epoch)))
    while (epochs := int(limit / epoch_cost(genome, problem, space))) < enough_epochs:
        narrower = tuple(
            space.clamp("width", max(int(width * NARROWING), min(width, MIN_NARROWED_WIDTH))) for width in genome.hidden
        )
        if narrower == genome.hidden:
            break
        genome = replace(genome, hidden=narrower)
    return replace(genome, epochs=space.clamp("epochs", min(genome.epochs, epochs)))
