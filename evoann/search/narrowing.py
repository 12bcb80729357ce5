"""The part of a search space that makes sense for a table of a given size."""

import math

from evoann.model.coding import Bins, Components, Products, parse_coding
from evoann.model.genome import Genome
from evoann.model.pretreatment import MIN_WINDOW, POINTS_PER_WIDEST_WINDOW, UNTREATED
from evoann.model.surface import suits_quadratic
from evoann.search.problem import Problem
from evoann.search.space import SearchSpace, Start

MAX_BATCHES = 100  # in an epoch: smaller batches would cost time and gain nothing
MIN_BATCHES = 4  # in an epoch: larger batches would leave too few updates
USUAL_BATCH_SIZE = 32  # allowed however few the rows are
MIN_STEPS = 100  # fewer updates train no network

ALWAYS_ALLOWED_BINS = 24  # finer bins need many rows in each
MIN_ROWS_PER_FINE_BIN = 100
MAX_BINNED_COLUMNS = 1600  # more would use up a candidate's allowance in its first layer
MAX_BINNED_CELLS = 6e7  # 240 MB of coded rows for each fold
MIN_INPUTS_PER_COMPONENT = 1.5  # with fewer, the components reduce nothing
MAX_DECOMPOSITION_PRODUCTS = 3e8  # past this, finding the components costs more than training

PLS_PASSES = 40  # over the rows for each component, in the time of as many products
TUNED_ROWS = 1500  # the starting genomes' regularisation suits tables up to this size
# How fast each penalty falls beyond that, as a power of 1 / √rows.
# Sparsity biases most, so it falls fastest.
RELAXATION_POWERS = {"weight_decay": 1, "sparsity": 2, "dropout": 1, "noise": 1}
LINEAR_STEPS = 3000  # a linear model has settled by then


def narrow_space(space: SearchSpace, problem: Problem, max_inputs: int) -> SearchSpace:
    rows = problem.training_rows
    smallest_batch = space.clamp("batch_size", rows // MAX_BATCHES)
    largest_batch = space.clamp("batch_size", max(USUAL_BATCH_SIZE, rows // MIN_BATCHES))
    steps_per_epoch = math.ceil(rows / smallest_batch)
    codings = tuple(name for name in space.codings if _suits(name, problem, max_inputs)) or space.codings[:1]
    ruled_out = set(space.codings) - set(codings)
    starts = (
        _relaxed(start, rows, steps_per_epoch)
        for start in space.start
        if start.coding not in ruled_out
        and (not start.small_table or _is_small(problem))
        and start.radial in (None, *space.radial)
        and (problem.spectrum or start.treatment == UNTREATED)
    )
    widest = max(len(problem.spectrum or ()) // POINTS_PER_WIDEST_WINDOW, MIN_WINDOW)
    target_codings = space.target_codings if problem.logarithm else ("standard",)
    both_ways = (
        start.model_copy(update={"target_coding": each})
        for number, start in enumerate(starts)
        # Where the target is skewed, a dense start is tried on logs first. Radial ones cost more, and take turns.
        for each in ([target_codings[number % len(target_codings)]] if start.radial else target_codings[::-1])
    )
    return space.model_copy(
        update={
            "batch_size": (smallest_batch, largest_batch),
            "epochs": (space.clamp("epochs", math.ceil(MIN_STEPS / steps_per_epoch)), space.epochs[1]),
            "codings": codings,
            "centres": min(space.centres, len(problem.rows)),
            "window": tuple(min(each, widest) for each in space.window),
            "target_codings": target_codings,
            "start": tuple(both_ways),
        }
    )


def _is_small(problem: Problem) -> bool:
    """By the whole table, so that the outer folds search the same space as the model that they vouch for."""
    return problem.is_design or suits_quadratic(problem.schema.categorical, len(problem.values))


def _suits(coding: str, problem: Problem, max_inputs: int) -> bool:
    recipe, count = parse_coding(coding)
    rows = problem.training_rows
    if recipe.expansion is Products:
        return _is_small(problem)
    if recipe.expansion is Bins:
        columns = problem.coded_width(Genome(coding=coding)) * (max_inputs / problem.n_inputs)
        enough_rows = count <= max(ALWAYS_ALLOWED_BINS, rows / MIN_ROWS_PER_FINE_BIN)
        return enough_rows and columns <= MAX_BINNED_COLUMNS and columns * rows <= MAX_BINNED_CELLS
    if recipe.expansion is Components:
        products = (
            PLS_PASSES * count * rows * max_inputs if recipe.supervised else min(max_inputs, rows) ** 2 * max_inputs
        )
        return MIN_INPUTS_PER_COMPONENT * count < max_inputs and products <= MAX_DECOMPOSITION_PRODUCTS
    return True


def _relaxed(start: Start, rows: int, steps_per_epoch: int) -> Start:
    """More rows need less regularisation, and a linear model fewer epochs."""
    factor = min(1.0, (TUNED_ROWS / rows) ** 0.5)
    genes = {gene: float(f"{getattr(start, gene) * factor**power:.3g}") for gene, power in RELAXATION_POWERS.items()}
    if not start.hidden and start.trainer == "adam" and rows > TUNED_ROWS:
        genes["epochs"] = min(start.epochs, math.ceil(LINEAR_STEPS / steps_per_epoch))
    return start.model_copy(update=genes)
