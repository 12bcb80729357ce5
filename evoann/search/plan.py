"""What a search makes of a table. This is the one place that decides what its size, a cap, a spectrum or a design
change: the rest of the search reads the `Plan`.
"""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from evoann.data.table import Table
from evoann.families import FAMILIES
from evoann.families.dense.genome import DenseGenome
from evoann.families.genes import Limit
from evoann.families.genome import Genome, TargetCoding
from evoann.model.coding import Bins, Components, Products, parse_coding
from evoann.model.pretreatment import MIN_WINDOW, POINTS_PER_WIDEST_WINDOW, UNTREATED
from evoann.model.surface import has_surface, suits_quadratic
from evoann.search.eras import Eras
from evoann.search.masks import Masks, Rankings
from evoann.search.problem import Problem
from evoann.search.settings import Settings
from evoann.search.space import SearchSpace, Start, load_space
from evoann.search.treatments import Treatments
from evoann.search.variation import Variation

# The first candidate's allowance grows with the root of the rows: more rows need fewer passes over them.
SMALL_TABLE_SECONDS_PER_ROOT_ROW = 0.00015
LARGE_TABLE_SECONDS_PER_ROOT_ROW = 0.001  # few evaluations fit in any budget, so each must count
MIN_ALLOWANCE_ROWS = 100  # even a tiny table needs a few hundred steps
# Each time that this many candidates have been tried, the first allowance is added again.
SMALL_TABLE_GROWTH_EVALUATIONS = 50
LARGE_TABLE_GROWTH_EVALUATIONS = 8
MAX_GROWTH = 12  # past this, more candidates pay better than costlier ones

ALWAYS_ALLOWED_BINS = 24  # finer bins need many rows in each
MIN_ROWS_PER_FINE_BIN = 100
MAX_BINNED_COLUMNS = 1600  # more would use up a candidate's allowance in its first layer
MAX_BINNED_CELLS = 6e7  # 240 MB of coded rows for each fold
MIN_INPUTS_PER_COMPONENT = 1.5  # with fewer, the components reduce nothing
MAX_DECOMPOSITION_PRODUCTS = 3e8  # past this, finding the components costs more than training
PLS_PASSES = 40  # over the rows for each component, in the time of as many products


@dataclass(frozen=True, eq=False)
class Plan:
    """For the search of the ensemble. Where that only teaches the small network, it is the same for every strategy."""

    problem: Problem  # with the spectrum, and as a design, only if the search treats it so
    space: SearchSpace  # the part that suits the table
    starts: list[Genome]  # of the space, not yet moved into it
    strategy: str
    max_inputs: int
    eras: Eras
    window: int  # candidates in flight
    given: Genome | None  # the only candidate, which is trained just as it is
    small_may_pretreat: bool

    def variation(self, rankings: Rankings) -> Variation:
        problem, space = self.problem, self.space
        first = allowance(0, problem, space)
        odds = {family.kind: family.odds(first, problem, space) for family in space.families}
        treatments = Treatments(space, problem.spectrum) if problem.spectrum else None
        return Variation(space, Masks(problem.n_inputs, self.max_inputs, rankings), odds, treatments)


def suited_to(table: Table, settings: Settings) -> Settings:
    """A design has a space of its own, in place of the default one."""
    if has_surface(table.under_cap(settings.max_features)) and settings.space == load_space():
        return replace(settings, space=load_space("design"))
    return settings


def plan_for(table: Table, rows: np.ndarray, settings: Settings, rng: np.random.Generator) -> Plan:
    """`rng` draws the inner folds."""
    strategy, cap = ("genetic", None) if settings.only_small else (settings.strategy, settings.max_features)
    wants_few_inputs = settings.objective == "size" or table.is_capped_by(settings.max_features)
    max_inputs = min(cap or len(table.schema.names), len(table.schema.names))
    table = table.under_cap(cap)
    problem = Problem.build(table, rows, settings.metric, settings.space.folds, rng)
    space = _narrowed(settings.space, problem, max_inputs)
    # A small network counts each column that it reads as one input, which a derived one is not.
    if strategy == "grid" or settings.genome or (settings.only_small and wants_few_inputs):
        space = space.model_copy(update={"derived": 0})
    ruled_out = set(settings.space.codings) - set(space.codings)
    starts = [
        each.genome for each in space.start if each.genome.coding not in ruled_out and _suits(each, problem, space)
    ]
    # Under a cap the eras would choose different inputs, and the other strategies breed from no population.
    has_eras = strategy == "genetic" and not table.is_capped_by(cap) and space.ensemble > 1
    given = settings.genome.genome(table) if settings.genome else None
    return Plan(
        problem=problem,
        space=space,
        starts=_in_each_target_coding([each.as_start(problem, space) for each in starts], space.target_codings),
        strategy=strategy,
        max_inputs=max_inputs,
        eras=Eras.for_samples(len(np.unique(problem.groups))) if has_eras else Eras(),
        # A large table affords few evaluations, so each should learn from more of the last.
        window=max(1, space.parallel // 2) if problem.large else space.parallel,
        given=given and _within_limits(given, space),
        small_may_pretreat=not wants_few_inputs,  # a pretreatment reads the whole spectrum
    )


def _narrowed(space: SearchSpace, problem: Problem, max_inputs: int) -> SearchSpace:
    codings = tuple(name for name in space.codings if _is_worth_trying(name, problem, max_inputs))
    widest = max(len(problem.spectrum or ()) // POINTS_PER_WIDEST_WINDOW, MIN_WINDOW)
    keys = {
        "codings": codings or space.codings[:1],
        "target_codings": space.target_codings if problem.logarithm else ("standard",),
        "window": tuple(min(each, widest) for each in space.window),
    }
    for family in FAMILIES.values():
        keys |= family.narrowed(problem, space)
    return space.model_copy(update=keys)


def _is_small(problem: Problem) -> bool:
    """By the whole table, so that the outer folds search the same space as the model that they vouch for."""
    return problem.is_design or suits_quadratic(problem.schema.categorical, len(problem.values))


def _is_worth_trying(coding: str, problem: Problem, max_inputs: int) -> bool:
    recipe, count = parse_coding(coding)
    rows = problem.training_rows
    if recipe.expansion is Products:
        return _is_small(problem)
    if recipe.expansion is Bins:
        columns = problem.coded_width(DenseGenome(coding=coding)) * (max_inputs / problem.n_inputs)
        enough_rows = count <= max(ALWAYS_ALLOWED_BINS, rows / MIN_ROWS_PER_FINE_BIN)
        return enough_rows and columns <= MAX_BINNED_COLUMNS and columns * rows <= MAX_BINNED_CELLS
    if recipe.expansion is Components:
        products = (
            PLS_PASSES * count * rows * max_inputs if recipe.supervised else min(max_inputs, rows) ** 2 * max_inputs
        )
        return MIN_INPUTS_PER_COMPONENT * count < max_inputs and products <= MAX_DECOMPOSITION_PRODUCTS
    return True


def _suits(start: Start, problem: Problem, space: SearchSpace) -> bool:
    if start.small_table and not _is_small(problem):
        return False
    return space.offers(start.genome) and (problem.spectrum is not None or start.genome.treatment == UNTREATED)


def _in_each_target_coding(starts: list[Genome], codings: tuple[str, ...]) -> list[Genome]:
    """On logs first. A family that trains one network for all folds costs more, so its starts take turns."""
    found = []
    for number, start in enumerate(starts):
        own = codings[::-1] if start.network_per_fold else [codings[number % len(codings)]]
        found += [replace(start, target_coding=cast(TargetCoding, each)) for each in own]
    return found


def _within_limits(genome: Genome, space: SearchSpace) -> Genome:
    return replace(genome, **{name: getattr(space, each.key) for name, each in genome.distributions(Limit).items()})


def allowance(number: int, problem: Problem, space: SearchSpace) -> float:
    """What candidate `number` may cost on one fold, in seconds. It grows as the search goes on."""
    if problem.large:
        first = LARGE_TABLE_SECONDS_PER_ROOT_ROW * problem.training_rows**0.5
        growth = number / LARGE_TABLE_GROWTH_EVALUATIONS
    else:
        first = SMALL_TABLE_SECONDS_PER_ROOT_ROW * max(problem.training_rows, MIN_ALLOWANCE_ROWS) ** 0.5
        growth = number / SMALL_TABLE_GROWTH_EVALUATIONS
    return space.effort * first * min(1 + growth, MAX_GROWTH)
