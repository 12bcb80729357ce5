"""Searching one outer fold, and predicting its test rows. Runs, comparisons and permutation tests all do it here."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from evoann.data.table import Table
from evoann.model.ensemble import Model
from evoann.runs.records import SMALL, SearchOutcome
from evoann.scoring.baselines import linear_predictions
from evoann.scoring.metrics import DEFAULT_METRIC
from evoann.scoring.outer_folds import FINAL, OuterFold
from evoann.search.budget import Budget, SpentBudget
from evoann.search.history import State
from evoann.search.libraries import single_blas_thread
from evoann.search.search import Observer, Search
from evoann.search.settings import Settings
from evoann.search.small.population import EvolutionRecord
from evoann.search.workers import Workers

SIZES = (2, 3, 4, 6, 8, 10, 15, 20, 30, 50, 100, 200)  # round numbers of weights, for the size objective's table


@dataclass(frozen=True, eq=False)
class FoldResult:
    search: Search
    model: Model
    spent: SpentBudget
    seconds: float
    predictions: np.ndarray  # of the fold's test rows


def settings_for(fold: OuterFold, settings: Settings) -> Settings:
    """An earlier run's structures were chosen on an outer fold's test rows."""
    return settings if fold.name == FINAL else replace(settings, starts=())


def search_fold(
    table: Table,
    fold: OuterFold,
    settings: Settings,
    budget: Budget | SpentBudget,
    workers: Workers,
    state: State | None = None,
    on_result: Observer | None = None,
    on_interrupt: Observer | None = None,
    saved: EvolutionRecord | None = None,
) -> FoldResult:
    search = Search(table, fold.train, settings_for(fold, settings), budget, state, fold.number, saved)
    model, spent = search.run(workers, on_result, on_interrupt)
    seconds = time.monotonic() - search.began
    with single_blas_thread():
        return FoldResult(search, model, spent, seconds, model.evaluate(fold.test_values))


def outcome_of(table: Table, fold: OuterFold, found: FoldResult, small: dict[str, Model]) -> SearchOutcome:
    outcome = SearchOutcome(found.spent, found.seconds, found.model.support_)
    if not len(fold.test):
        return outcome
    settings, rows, values = found.search.settings, found.search.plan.problem.rows, fold.test_values
    metric = DEFAULT_METRIC[table.outputs.task] if callable(settings.metric) else settings.metric
    with single_blas_thread():
        return replace(
            outcome,
            predictions=found.predictions,
            linear=linear_predictions(table, rows, values, metric, settings.max_features),
            small_predictions={name: model.evaluate(values) for name, model in small.items()},
            small_supports={name: model.support_ for name, model in small.items()},
        )


def small_models(search: Search) -> dict[str, Model]:
    """By name: the small network and, under the size objective, the best within each round number of weights."""
    evolution = search.evolution
    if not evolution:
        return {}
    settings, outputs = search.settings, search.plan.problem.outputs
    most = settings.weight_limit(outputs)
    limits = sorted({*(outputs.needed - 1 + size for size in SIZES), most})
    sizes = {f"{SMALL}-{limit}": limit for limit in limits if limit <= most and settings.objective == "size"}
    with single_blas_thread():
        return {name: evolution.model(limit) for name, limit in ({SMALL: math.inf} | sizes).items()}
