"""Carrying an estimator's search on from its last fit."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from evoann.data.table import Table
from evoann.search.history import State
from evoann.search.search import default_evaluations, should_begin_again
from evoann.search.settings import Budget, Settings
from evoann.search.sparse.record import EvolutionRecord
from evoann.search.whole import WholeSearch


@dataclass(frozen=True, eq=False)
class LastSearch:
    rows: np.ndarray
    fingerprint: str  # of the table
    settings: Settings
    evaluations: int | None  # that it was to reach
    state: State
    evolution: EvolutionRecord | None

    @classmethod
    def of(cls, search: WholeSearch, table: Table) -> "LastSearch":
        evaluations, evolution = search.whole_budget.evaluations, search.evolution_record()
        return cls(search.rows, table.fingerprint(), search.whole_settings, evaluations, search.state, evolution)


def next_search(
    table: Table, rows: np.ndarray, settings: Settings, budget: Budget, last: LastSearch | None
) -> WholeSearch:
    """Weights and fitness belong to their folds, so a search of other rows or settings takes over structures alone."""
    if last is None:
        return WholeSearch(table, rows, settings, budget)
    if (
        (last.fingerprint, last.settings) != (table.fingerprint(), _like(settings, last.settings))
        or not np.array_equal(last.rows, rows)
        or should_begin_again(last.state, budget, len(rows), table.values.shape[1])
    ):
        return WholeSearch(table, rows, replace(settings, starts=last.state.best_structures()), budget)
    done = max(last.evaluations or 0, len(last.state.history)) if settings.is_sparse else len(last.state.history)
    if budget.evaluations and budget.evaluations <= done:
        warnings.warn(f"n_evaluations is the total, and {done} are done. Raise it to search further.", stacklevel=3)
    elif not (budget.evaluations or budget.seconds):
        budget = Budget(done + default_evaluations(len(rows), settings.space))
    return WholeSearch(table, rows, last.settings, budget, last.state, saved=last.evolution)


def _like(settings: Settings, last: Settings) -> Settings:
    """A search keeps the seed and the starts that it began with."""
    return replace(settings, seed=last.seed, starts=last.starts)
