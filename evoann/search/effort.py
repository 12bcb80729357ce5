"""How much arithmetic a candidate may use. It is estimated from its genes, never from the clock, so results repeat.

Costs are in estimated seconds. The constants of `epoch_cost` approximate the kernel's times on one core.
"""

import math
from dataclasses import replace
from itertools import pairwise

from evoann.model.genome import Genome
from evoann.search.problem import Problem
from evoann.search.space import RADIAL_ROWS, SearchSpace, radial_genome

# The unit of arithmetic is the product: one weight on one row, forward and back.
SECONDS_PER_PRODUCT = 4e-11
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

# A radial network works in float64, on whole matrices.
ANSWER_PRODUCTS = 150  # one unit's answer to one row
EVIDENCE_CELL_PRODUCTS = 100  # the passes over one cell of the covariance, apart from its units' answers
EVIDENCE_CALL_PRODUCTS, SOLVE_CALL_PRODUCTS = 4e6, 2e7  # the NumPy and SciPy around one step, and around the solve

# The first candidate's allowance grows with the root of the rows: more rows need fewer passes over them.
SMALL_TABLE_SECONDS_PER_ROOT_ROW = 0.00015
LARGE_TABLE_SECONDS_PER_ROOT_ROW = 0.001  # few evaluations fit in any budget, so each must count
MIN_ALLOWANCE_ROWS = 100  # even a tiny table needs a few hundred steps
# Each time that this many candidates have been tried, the first allowance is added again.
SMALL_TABLE_GROWTH_EVALUATIONS = 50
LARGE_TABLE_GROWTH_EVALUATIONS = 8
MAX_GROWTH = 12  # past this, more candidates pay better than costlier ones

# A radial network may cost several allowances: it is no use half trained, and a few of them are enough.
SMALL_TABLE_RADIAL_ALLOWANCES, LARGE_TABLE_RADIAL_ALLOWANCES = 8, 1.5
RADIAL_SHARE, RADIAL_SHARE_ON_SPECTRA = 0.2, 0.6  # of the arithmetic; on spectra they also find the pretreatment
SOLVE_SHARE = 0.7  # of that, at most; the rest is for learning its scales
MIN_EVIDENCE_ROWS, MIN_CENTRES = 60, 30

ENOUGH_STEPS = 200  # with fewer updates a network is undertrained, and a narrower one does better
FULL_BATCH_STEP_WORTH = 8  # a full-batch epoch gets about as far as this many minibatch steps
NARROWING = 0.8  # of each width at a time: small enough steps to land near the allowance
MIN_NARROWED_WIDTH = 8  # a narrower layer still fills one vector, so it saves nothing


def epoch_cost(genome: Genome, problem: Problem, space: SearchSpace) -> float:
    """Of one epoch on one fold."""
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


def cost(genome: Genome, problem: Problem, space: SearchSpace) -> float:
    """Of training on one fold."""
    if genome.is_radial:
        return genome.epochs * _evidence_cost(genome, problem) + _solve_cost(genome, problem)
    return genome.epochs * epoch_cost(genome, problem, space)


def allowance(number: int, problem: Problem, space: SearchSpace) -> float:
    """What candidate `number` may cost on one fold. It grows as the search goes on, so any budget is spent well."""
    if problem.large:
        first = LARGE_TABLE_SECONDS_PER_ROOT_ROW * problem.training_rows**0.5
        growth = number / LARGE_TABLE_GROWTH_EVALUATIONS
    else:
        first = SMALL_TABLE_SECONDS_PER_ROOT_ROW * max(problem.training_rows, MIN_ALLOWANCE_ROWS) ** 0.5
        growth = number / SMALL_TABLE_GROWTH_EVALUATIONS
    return space.effort * first * min(1 + growth, MAX_GROWTH)


def radial_chance(problem: Problem, space: SearchSpace) -> float:
    """That a candidate is radial, so that those get their share of the arithmetic."""
    if not space.radial or problem.is_design:  # its runs lie on a shell, inside which a radial unit can only guess
        return 0
    share, limit = RADIAL_SHARE_ON_SPECTRA if problem.spectrum else RADIAL_SHARE, allowance(0, problem, space)
    usual = cut_to_fit(space.admit(radial_genome(Genome(), "matern", 1, 1)), limit, problem, space)
    odds = share / (1 - share) * limit / cost(usual, problem, space)
    return odds / (1 + odds)


def cut_to_fit(genome: Genome, limit: float, problem: Problem, space: SearchSpace) -> Genome:
    """Cut the epochs to fit the limit. Once too few would be left to learn from, narrow the layers."""
    if genome.is_radial:
        return _cut_radial(genome, limit, problem, space)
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


def _evidence_cost(genome: Genome, problem: Problem) -> float:
    """Of one step of learning a radial network's scales."""
    rows, columns = min(genome.batch_size, problem.training_rows), problem.coded_width(genome)
    per_cell = 1.5 * columns + rows + EVIDENCE_CELL_PRODUCTS + 2 * ANSWER_PRODUCTS * len(genome.hidden)
    return (rows**2 * per_cell + EVIDENCE_CALL_PRODUCTS) * SECONDS_PER_PRODUCT


def _solve_cost(genome: Genome, problem: Problem) -> float:
    rows, columns = problem.training_rows, problem.coded_width(genome)
    units = min(sum(genome.hidden), rows)
    short, long = sorted((rows, units + columns))
    answers = (rows + 2 * units) * units * (columns + ANSWER_PRODUCTS)
    return (answers + (rows + units) * units**2 / 2 + short**2 * long + SOLVE_CALL_PRODUCTS) * SECONDS_PER_PRODUCT


def _cut_radial(genome: Genome, limit: float, problem: Problem, space: SearchSpace) -> Genome:
    """Fewer centres, and then fewer rows to learn its scales on."""
    limit *= LARGE_TABLE_RADIAL_ALLOWANCES if problem.large else SMALL_TABLE_RADIAL_ALLOWANCES
    centres, rows = (space.centres,) * len(genome.hidden), min(RADIAL_ROWS, len(problem.rows))
    genome = replace(genome, hidden=centres, batch_size=rows)
    while sum(genome.hidden) > MIN_CENTRES and _solve_cost(genome, problem) > SOLVE_SHARE * limit:
        genome = replace(genome, hidden=(int(genome.hidden[0] * NARROWING),))
    while genome.batch_size > MIN_EVIDENCE_ROWS and cost(genome, problem, space) > limit:
        genome = replace(genome, batch_size=int(genome.batch_size * NARROWING))
    return genome
