"""Searching one outer fold, and predicting its test rows. Runs, comparisons and permutation tests all do it here."""

import time
from dataclasses import dataclass, replace

import numpy as np

from evoann.data.table import Table
from evoann.model.ensemble import Model
from evoann.scoring.outer_folds import FINAL, OuterFold
from evoann.search.blas import single_blas_thread
from evoann.search.history import State
from evoann.search.search import Observer
from evoann.search.settings import Budget, Settings, SpentBudget
from evoann.search.sparse.record import EvolutionRecord
from evoann.search.whole import WholeSearch
from evoann.search.workers import Workers


@dataclass(frozen=True, eq=False)
class FoldResult:
    search: WholeSearch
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
    search = WholeSearch(table, fold.train, settings_for(fold, settings), budget, state, fold.number, saved)
    model, spent = search.run(workers, on_result, on_interrupt)
    seconds = time.monotonic() - search.began
    with single_blas_thread():
        return FoldResult(search, model, spent, seconds, model.evaluate(fold.test_values))
